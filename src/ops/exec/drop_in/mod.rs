//! Drop-ins for aiecc and Peano's clang, whose outputs the virtual NPU can run.
//!
//! Each is toolchain/exec/drop_in.c, which sends its command line here.

mod aiecc;
mod clang;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs;
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::host::Host;
use crate::build::{Output, Piece};
use crate::diagnostic::from_here;
use crate::os::{Invocation, env, locked, write_file};
use crate::tools::Tools;
use crate::tools::find::{Installation, System, ThisMachine, drop_ins, names_in};
use crate::{Design, Diagnostic, Error, ErrorKind, Result, Toolchain};

/// The first byte that the client sends.
pub(super) const KIND: u8 = b'T';

const CLIENT: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/drop_in"));
/// Within the host's folder. It is laid out as mlir-aie and Peano both are.
const ROOT: &str = "tools";
const AIECC: [&str; 2] = ["aiecc", "aiecc.py"];
const CLANG: [&str; 2] = ["clang++", "clang"];

#[derive(Debug, Default)]
pub(super) struct DropIns {
    /// Those that lead to them. There are none if the command is to have only the real tools.
    variables: Vec<(&'static str, PathBuf)>,
    /// The simulator-only files that have been written.
    written: Mutex<BTreeSet<PathBuf>>,
}

/// One start of a drop-in.
#[derive(Clone, Copy)]
struct Request<'a> {
    host: &'a Host,
    drop_ins: &'a DropIns,
    /// Its working directory.
    folder: &'a Path,
    arguments: &'a [String],
}

/// What a drop-in is to run once our part is done.
type Sequel = Option<Invocation>;

impl DropIns {
    /// For a real NPU, they are of use only in front of the real tools.
    pub fn install(host: &Host, is_simulated: bool) -> Result<Self> {
        let tools = real_tools(host);
        let real = match tools.is_launched() {
            true => Installation::default(),
            false => tools.installation().cloned().unwrap_or_default(),
        };
        if !is_simulated && (real.aiecc.is_none() || real.peano.is_none()) {
            return Ok(Self::default());
        }
        let root = host.folder.path().join(ROOT);
        let client = host.folder.write(root.join("drop-in"), CLIENT)?;
        lay_out(&root, &client, &real).map_err(|cause| Error::io("create", &root, cause))?;

        let path = std::iter::once(root.join("bin")).chain(env::paths("PATH"));
        let mut variables = vec![
            (drop_ins::FOLDER, root.clone()),
            (
                "PATH",
                std::env::join_paths(path).unwrap_or_default().into(),
            ),
            ("AIECC_PATH", root.join("bin/aiecc")),
            ("PEANO_INSTALL_DIR", root.join("peano")),
        ];
        let was = |name| ThisMachine.var(name).unwrap_or_default().into();
        variables.extend(drop_ins::SAVED.map(|(name, saved)| (saved, was(name))));
        if env::var("MLIR_AIE_INSTALL_DIR").is_none() {
            variables.push((
                "MLIR_AIE_INSTALL_DIR",
                real.mlir_aie.map_or(root, |it| it.root),
            ));
        }
        Ok(Self {
            variables,
            ..Self::default()
        })
    }

    pub fn prepare(&self, command: Invocation) -> Invocation {
        (self.variables.iter()).fold(command, |command, (name, value)| command.env(name, value))
    }

    pub fn serve(&self, host: &Host, mut stream: &UnixStream) {
        let mut message = Vec::new();
        let _ = stream.read_to_end(&mut message);
        let (status, text, sequel) = match self.answer(host, message) {
            Ok(sequel) => ("0", String::new(), sequel.map(through_env)),
            Err(error) => {
                host.record(error.diagnostics());
                let reports = error.diagnostics().iter().map(|it| format!("{it}\n"));
                ("1", String::from_iter(reports).replace('\0', ""), None)
            }
        };
        let command = sequel.iter().flat_map(Invocation::words);
        let strings = [status, &text].map(OsStr::new).into_iter().chain(command);
        let reply: Vec<u8> = strings
            .flat_map(|it| [it.as_bytes(), b"\0"].concat())
            .collect();
        let _ = stream.write_all(&reply);
    }

    fn answer(&self, host: &Host, message: Vec<u8>) -> Result<Sequel> {
        let unreadable = || {
            Error::new(
                ErrorKind::Usage,
                "the working directory and the arguments must be UTF-8",
            )
        };
        let message = String::from_utf8(message).map_err(|_| unreadable())?;
        let words: Vec<_> = message.split_terminator('\0').map(str::to_owned).collect();
        let [folder, program, arguments @ ..] = &words[..] else {
            return Err(unreadable());
        };
        let request = Request {
            host,
            drop_ins: self,
            folder: folder.as_ref(),
            arguments,
        };
        match program.rsplit('/').next() {
            Some(name) if CLANG.contains(&name) => clang::run(request, name),
            _ => aiecc::run(request),
        }
    }

    /// Builds the files of one design, and writes each to its path.
    pub fn assemble(
        &self,
        host: &Host,
        toolchain: &Toolchain,
        design: &Design,
        paths: &BTreeMap<Output, PathBuf>,
    ) -> Result<()> {
        let pieces =
            toolchain.assemble_pieces(design, &paths.keys().copied().collect(), &host.folder)?;
        host.report(&pieces.warnings);
        (pieces.made.iter()).try_for_each(|(output, piece)| self.write(&paths[output], piece))
    }

    fn write(&self, path: &Path, piece: &Piece) -> Result<()> {
        write_file(path, &piece.bytes)?;
        let (mut written, path) = (locked(&self.written), path.components().collect());
        match piece.is_simulator_only {
            true => written.insert(path),
            false => written.remove(&path),
        };
        Ok(())
    }

    /// Lists the simulator-only files that the command leaves behind.
    pub fn left_behind(&self) -> Option<Diagnostic> {
        let written = locked(&self.written);
        let mut files = written.iter().filter(|it| it.is_file()).peekable();
        files.peek()?;
        let note = Diagnostic::new_note(
            "these files are for the simulator only, since Peano or aiecc is missing",
        );
        let shown = files.map(|it| from_here(it).display().to_string());
        Some(
            shown
                .fold(note, Diagnostic::note)
                .help("delete them, as with `make clean`, before you build for an NPU"),
        )
    }
}

impl Request<'_> {
    /// A design with the command's options.
    fn configured(&self, mut design: Design) -> Design {
        self.host.options.design.apply(&mut design);
        design.sanitize(!self.host.options.no_sanitize)
    }

    /// Has a real tool take over, behind any launcher.
    fn hand_over(&self, tools: &Tools, tool: Invocation) -> Result<Sequel> {
        let access = crate::tools::launcher::Access::writing(self.folder);
        tools
            .launched(tool.current_dir(self.folder), access)
            .map(Some)
    }

    /// What a drop-in does with a command line that only `tools` could serve.
    fn refuse(&self, program: &str, what: &str, tools: &str) -> Result<Sequel> {
        if self.arguments.iter().any(|it| it == "--version") {
            let version = format!(
                "{program}: the drop-in of npu-build {}",
                env!("CARGO_PKG_VERSION")
            );
            return Ok(Some(Invocation::new("echo").arg(version)));
        }
        let message = format!("without {tools}, npu-build's {program} does not support {what}");
        Err(Error::new(ErrorKind::Unavailable, message)
            .help("`npu-build setup` installs AMD's tools"))
    }
}

fn real_tools(host: &Host) -> Tools {
    host.toolchain.tools(&Design::from_file(PathBuf::new()))
}

fn lay_out(root: &Path, client: &Path, real: &Installation) -> io::Result<()> {
    fs::set_permissions(client, fs::Permissions::from_mode(0o700))?;
    let (bin, peano) = (root.join("bin"), root.join("peano/bin"));
    for (folder, names) in [(&bin, AIECC), (&peano, CLANG)] {
        fs::create_dir_all(folder)?;
        names
            .iter()
            .try_for_each(|it| symlink(client, folder.join(it)))?;
    }
    let mut others = Vec::new();
    match &real.peano {
        Some(real) => {
            for (from, to) in [(real.root.clone(), root.join("peano")), (real.bin(), peano)] {
                others.extend(
                    names_in(&from)
                        .iter()
                        .map(|it| (from.join(it), to.join(it))),
                );
            }
        }
        // The objects are the host's then, and so its utilities serve.
        None => others.extend(
            ["ar", "nm", "objcopy"]
                .iter()
                .filter_map(|it| Some((env::program(it)?, peano.join(format!("llvm-{it}"))))),
        ),
    }
    others.retain(|(_, link)| !link.exists());
    others
        .iter()
        .try_for_each(|(target, link)| symlink(target, link))
}

/// As a list of words alone.
fn through_env(command: Invocation) -> Invocation {
    let set = |env: Invocation, (name, value): &(_, _)| env.joined(&format!("{name}="), value);
    command
        .variables
        .iter()
        .fold(Invocation::new("env"), set)
        .args(command.words())
}
