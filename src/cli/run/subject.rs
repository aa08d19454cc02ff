//! What is to be run: a design, or what a build has left of one.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::artifact::KernelRecord;
use crate::build::Language;
use crate::cli::options::DesignOptions;
use crate::diagnostic::{Code, Diagnostic};
use crate::format::Kind;
use crate::{Artifact, Design, Error, ErrorKind, Result, Target, Toolchain};

#[derive(Debug)]
pub(super) enum Subject<'a> {
    /// One design, once for each of its devices.
    Designs(Vec<Design>),
    /// The options still give the kernels, for the simulator.
    Built(Box<Artifact>, &'a DesignOptions),
}

impl<'a> Subject<'a> {
    pub fn find(options: &'a DesignOptions) -> Result<Self> {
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
            (path, _) => match options.design_for_each_device() {
                Ok(designs) => return Ok(Self::Designs(designs)),
                Err(error) => (path.iter().filter(|path| path.is_dir()))
                    .find_map(|folder| Artifact::open(folder).ok())
                    .ok_or(error)?,
            },
        };
        match (options.device, artifact.device()) {
            (Some(asked), Some(built)) if asked != built => {
                let message = format!("`{}` is already built, for {built}", artifact.name());
                Err(Error::new(ErrorKind::Usage, message).help("give --device with its design"))
            }
            _ => Ok(Self::Built(Box::new(artifact), options)),
        }
    }

    /// An artifact for the simulator, and the control code to execute in place of its sequence.
    pub fn for_simulator(
        &self,
        toolchain: &Toolchain,
        adjust: impl Fn(Design) -> Design,
    ) -> Result<(Artifact, Option<&[u8]>)> {
        let build = |design| toolchain.build(&adjust(design), Target::Simulator);
        let (artifact, options) = match self {
            Self::Designs(designs) => return Ok((build(designs[0].clone())?, None)),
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
        let lacks_kernels = design.kernels.is_empty();
        let simulated = build(design).map_err(|error| match error.kind() {
            ErrorKind::Design if lacks_kernels => error.note(
                "the simulator cannot run an xclbin's machine code, and needs the kernels' sources",
            ),
            _ => error,
        });
        Ok((simulated?, artifact.instructions()))
    }

    /// Warns of each kernel in `running` that is not the one which the subject was built with.
    pub fn other_kernels(&self, running: &Artifact) -> Vec<Diagnostic> {
        let Self::Built(artifact, _) = self else {
            return Vec::new();
        };
        let built = &artifact.provenance.kernels;
        let given = running.provenance.kernels.iter();
        let warning = |kernel: &KernelRecord| {
            let original = built.iter().find(|it| it.name == kernel.name)?;
            let (name, design) = (&kernel.name, artifact.name());
            let finding = Diagnostic::warning(match original.sha256 == kernel.sha256 {
                true => format!(
                    "`{name}` is simulated with {}, but `{design}` was built with {}",
                    defines_of(kernel),
                    defines_of(original)
                ),
                false => format!("`{name}` has changed since `{design}` was built"),
            });
            let help = "give the build's own sources and flags, or its --manifest; or run the design itself";
            Some(finding.coded(Code::OtherKernel).help(help))
        };
        let others = given.filter(|it| !built.contains(it));
        others.filter_map(warning).collect()
    }
}

fn defines_of(kernel: &KernelRecord) -> String {
    let flags: Vec<_> = kernel.defines.iter().map(|it| format!("-D{it}")).collect();
    match flags.is_empty() {
        true => "no -D flag".to_owned(),
        false => format!("`{}`", flags.join(" ")),
    }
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
