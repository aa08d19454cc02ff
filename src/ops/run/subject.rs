//! What is to be run: a design, or what a build has left of one.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::departures;
use crate::build::Language;
use crate::cli::files::FileGuard;
use crate::cli::options::DesignOptions;
use crate::format::Kind;
use crate::{Artifact, Design, Device, Diagnostic, Error, ErrorKind, Result, Target, Toolchain};

#[derive(Debug)]
pub(super) enum Subject<'a> {
    /// One design, once for each of its devices.
    Designs(Vec<Design>),
    /// The options still give the kernels, for the simulator.
    Built(Box<Artifact>, &'a DesignOptions),
}

impl<'a> Subject<'a> {
    pub fn find(options: &'a DesignOptions, guard: &FileGuard) -> Result<Self> {
        options.paths().for_each(|path| guard.protect(path));
        let artifact = match (&options.design, instructions(options)) {
            (Some(xclbin), Some(insts))
                if is_built(xclbin) || is_named_xclbin(xclbin) || is_built(insts) =>
            {
                Artifact::open_xclbin(xclbin, insts)?
            }
            (Some(path), _) if is_built(path) => Artifact::open(path).map_err(|error| {
                error
                    .help("an xclbin with no record needs its instructions: `X.xclbin X.insts.bin`")
            })?,
            (path, _) => match options.design_for_each_device(guard) {
                Ok(designs) => return Ok(Self::Designs(designs)),
                Err(error) => (path.iter().filter(|path| path.is_dir()))
                    .find_map(|folder| Artifact::open(folder).ok())
                    .ok_or(error)?,
            },
        };
        if let Some(path) = &options.design {
            let folder = if path.is_dir() {
                path.clone()
            } else {
                path.with_file_name("")
            };
            for (name, _) in artifact.to_files() {
                guard.protect(&folder.join(name));
            }
        }
        match (options.device, artifact.device()) {
            (Some(asked), Some(built)) if asked != built => {
                let message = format!("`{}` is already built, for {built}", artifact.name());
                Err(Error::new(ErrorKind::Usage, message).help("give --device with its design"))
            }
            _ => Ok(Self::Built(Box::new(artifact), options)),
        }
    }

    /// The devices that a project names for the design. `None` stands for the design's own.
    pub fn devices(&self) -> Vec<Option<Device>> {
        match self {
            Self::Designs(designs) => designs.iter().map(|it| it.selection.device).collect(),
            Self::Built(..) => vec![None],
        }
    }

    /// An artifact for the simulator, and the control code to execute in place of its sequence.
    pub fn for_simulator(
        &self,
        device: Option<Device>,
        toolchain: &Toolchain,
        adjust: impl Fn(Design) -> Design,
    ) -> Result<(Artifact, Option<&[u8]>)> {
        let build = |design| toolchain.build(&adjust(design), Target::Simulator);
        let (artifact, options) = match self {
            Self::Designs(designs) => {
                let design = designs.iter().find(|it| it.selection.device == device);
                return Ok((build(design.unwrap_or(&designs[0]).clone())?, None));
            }
            Self::Built(artifact, options) => (artifact, options),
        };
        if artifact.runs_on(Target::Simulator) && !options.gives_kernels() {
            return Ok((Artifact::clone(artifact), None));
        }
        let mut design = Design::placed(artifact)?;
        options.take_declared_kernels(&mut design)?;
        options.apply(&mut design)?;
        let insts = instructions(options);
        design.kernels.retain(|kernel| Some(&*kernel.path) != insts);
        let lacks_kernels = design.kernels.is_empty() && !artifact.provenance.kernels.is_empty();
        let simulated = build(design).map_err(|error| match error.kind() {
            ErrorKind::Design if lacks_kernels => without_kernels(artifact),
            _ => error,
        });
        Ok((simulated?, artifact.instructions()))
    }

    /// An error wherever the kernels in `running` are not those that the subject was built with.
    pub fn other_kernels(&self, running: &Artifact) -> Vec<Diagnostic> {
        match self {
            Self::Built(built, _) => departures::between(built, running),
            Self::Designs(_) => Vec::new(),
        }
    }
}

fn without_kernels(artifact: &Artifact) -> Error {
    let names: BTreeSet<_> = (artifact.provenance.kernels.iter())
        .map(|it| &*it.name)
        .collect();
    let message = format!(
        "the simulator needs the sources of the kernels of `{}`",
        artifact.name()
    );
    let error =
        Error::new(ErrorKind::Design, message).note("it cannot run an xclbin's machine code");
    let sources = Vec::from_iter(names).join(" ");
    error.help(format!(
        "add {sources} to the command line, with the build's flags; or give `--manifest npu.toml`"
    ))
}

/// The file after an xclbin, unless that is a kernel.
fn instructions(options: &DesignOptions) -> Option<&Path> {
    let next = options.kernels.first()?;
    Language::of(next).is_none().then_some(next)
}

/// One that is damaged is then refused for what it is.
fn is_named_xclbin(path: &Path) -> bool {
    path.extension().is_some_and(|it| it == "xclbin")
}

/// Whether a file is an xclbin or a build record. MLIR and Python begin like neither.
fn is_built(path: &Path) -> bool {
    let mut start = Vec::new();
    // Reading a pipe would use it up.
    path.is_file()
        && (File::open(path).and_then(|file| file.take(64).read_to_end(&mut start))).is_ok()
        && (Kind::of(&start) == Kind::Xclbin || {
            let text = String::from_utf8_lossy(&start);
            let inside = text.trim_start_matches('\u{feff}').strip_prefix('{');
            inside.is_some_and(|inside| inside.trim_start().starts_with('"'))
        })
}
