//! What is to be run: a design, or the files of an earlier build.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::design_options::DesignOptions;
use super::output_files::FileGuard;
use crate::artifact::KernelRecord;
use crate::build::{Language, check_kernel_file};
use crate::design::{self, Selection};
use crate::diagnostic::{Code, Source};
use crate::format::{Kind, simulator_only};
use crate::manifest::Manifest;
use crate::os::has_extension;
use crate::{
    Artifact, ControlCode, Design, Device, Diagnostic, Error, ErrorKind, Result, Session, Target,
    Toolchain,
};

#[derive(Clone, Debug)]
pub(super) enum Subject<'a> {
    /// One design, once for each of its devices.
    Designs(Vec<Design>),
    /// The options still give the kernels, for the simulator.
    Built(Box<Artifact>, &'a DesignOptions),
}

impl<'a> Subject<'a> {
    pub fn find(options: &'a DesignOptions, guard: &FileGuard) -> Result<Self> {
        let kernels = options.kernels.iter().map(|it| &it.path);
        (kernels.chain(&options.design).chain(&options.manifest)).for_each(|it| guard.protect(it));
        let artifact = match (&options.design, instructions(options)) {
            (Some(path), _) if Kind::of(&start_of(path)) == Kind::Elf => Artifact::open_elf(path)?,
            (Some(xclbin), Some(insts))
                if is_built(xclbin) || is_named_xclbin(xclbin) || is_built(insts) =>
            {
                Artifact::open_xclbin(xclbin, insts)?
            }
            (Some(path), _) if is_built(path) => Artifact::open(path).map_err(|error| {
                error
                    .help("an xclbin with no record needs its instructions: `X.xclbin X.insts.bin`")
            })?,
            (path, _) => match designs(options, guard) {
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
        let artifact = chosen_sequence(artifact, &options.selection)?;
        check_nothing_to_build(&artifact, options)?;
        Ok(Self::Built(Box::new(artifact), options))
    }

    /// The devices that a project names for the design. `None` stands for the design's own.
    pub fn devices(&self) -> Vec<Option<Device>> {
        match self {
            Self::Designs(designs) => designs.iter().map(|it| it.selection.device).collect(),
            Self::Built(..) => vec![None],
        }
    }

    /// The same, built for the scalars of `ARG=VALUE`. The simulator takes scalars as it runs, so for
    /// that only a design that has values already changes.
    pub fn with_values(&self, assignments: &[OsString], target: Target) -> Self {
        let mut subject = self.clone();
        if let Self::Designs(designs) = &mut subject {
            let texts = assignments
                .iter()
                .filter_map(|it| it.to_str()?.split_once('='));
            let values = texts.map(|(key, value)| (key.to_owned(), value.to_owned()));
            let is_fixed = |it: &&mut Design| target == Target::Npu || !it.values.is_empty();
            (designs.iter_mut().filter(is_fixed)).for_each(|it| it.values.extend(values.clone()));
        }
        subject
    }

    /// Fails with `Unavailable` if there is no NPU that fits, or no way to build for it.
    pub fn for_npu(&self, session: &Session, toolchain: &Toolchain) -> Result<Artifact> {
        let admit = |device: Option<Device>| {
            let admitted = device.map_or(Ok(()), |device| session.check_fits(device));
            admitted.map_err(|misfit| misfit.with_kind(ErrorKind::Unavailable))
        };
        let artifact = match self {
            Self::Built(artifact, _) if !artifact.runs_on(Target::Npu) => {
                let message = format!("`{}` was not built for an NPU", artifact.name());
                return Err(Error::new(ErrorKind::Unavailable, message));
            }
            Self::Built(artifact, _) => Artifact::clone(artifact),
            Self::Designs(designs) => {
                let fitting = session.best_fit(designs, named_device);
                let design = fitting.unwrap_or(&designs[0]);
                admit(named_device(design))?;
                toolchain.build(design, Target::Npu)?
            }
        };
        admit(artifact.device())?;
        Ok(artifact)
    }

    /// An artifact for the simulator, and the control code to execute in place of its sequence.
    pub fn for_simulator(
        &self,
        device: Option<Device>,
        build: impl Fn(Design) -> Result<Artifact>,
    ) -> Result<(Artifact, Option<ControlCode>)> {
        let (artifact, options) = match self {
            Self::Designs(designs) => {
                let design = designs.iter().find(|it| it.selection.device == device);
                return Ok((build(design.unwrap_or(&designs[0]).clone())?, None));
            }
            Self::Built(artifact, options) => (artifact, options),
        };
        if artifact.is_simulator_only() {
            return Err(simulator_only::refusal(&format!(
                "the xclbin of `{}`",
                artifact.name()
            )));
        }
        let gives_kernels = !options.kernels.is_empty() || options.manifest.is_some();
        if artifact.runs_on(Target::Simulator) && !gives_kernels {
            return Ok((Artifact::clone(artifact), None));
        }
        let mut design = Design::placed(artifact)?;
        if let Some(path) = &options.manifest {
            let declared = Manifest::open(path)?.entry(&design.name)?.design.clone();
            (design.kernels, design.shared) = (declared.kernels, declared.shared);
        }
        options.apply(&mut design);
        let insts = instructions(options);
        design.kernels.retain(|kernel| Some(&*kernel.path) != insts);
        let lacks_kernels = design.kernels.is_empty() && !artifact.provenance.kernels.is_empty();
        let simulated = build(design).map_err(|error| match error.kind() {
            ErrorKind::Design if lacks_kernels => without_kernels(artifact),
            _ => error,
        });
        Ok((simulated?, artifact.control_code()?))
    }

    /// Fails if `running` has other kernels than those that the subject was built with.
    pub fn check_same_kernels(&self, running: &Artifact) -> Result<()> {
        let Self::Built(built, options) = self else {
            return Ok(());
        };
        if options.allow.contains(&Code::OtherKernel.name().into()) {
            return Ok(());
        }
        Error::from_findings(ErrorKind::Invalid, kernel_changes(built, running)).map_or(Ok(()), Err)
    }
}

/// A full ELF has all the sequences of its design, so the options can still choose one.
fn chosen_sequence(artifact: Artifact, selection: &Selection) -> Result<Artifact> {
    match [&selection.device_symbol, &selection.sequence].map(Option::as_deref) {
        [None, None] => Ok(artifact),
        _ if !artifact.is_full_elf() => Ok(artifact),
        symbols => {
            let name = symbols.map(Option::unwrap_or_default).join(":");
            Ok(artifact.for_kernel(Some(&name))?.into_owned())
        }
    }
}

/// Refuses the options that only a new build could follow.
fn check_nothing_to_build(artifact: &Artifact, options: &DesignOptions) -> Result<()> {
    let refuse = |how: &str, option: &str| {
        let message = format!("`{}` is already built, {how}", artifact.name());
        Err(Error::new(ErrorKind::Usage, message).help(format!("give {option} with its design")))
    };
    if !options.parameter_names.is_empty() {
        return refuse("with its names", "`names`");
    }
    if !options.script_arguments.is_empty() {
        return refuse("so no script runs", "the script's arguments");
    }
    if !artifact.is_built_for(&options.selection) {
        return refuse("with one sequence", "--sequence and --device-symbol");
    }
    if let Some(asked) = options.selection.device {
        let other = match artifact.device() {
            Some(built) => (built != asked).then(|| built.to_string()),
            None => (artifact.control_code()?.and_then(|it| it.true_generation()))
                .filter(|&it| it != asked.generation())
                .map(|it| it.to_string()),
        };
        if let Some(built) = other {
            return refuse(&format!("for {built}"), "--device");
        }
    }
    // An NPU does not need the kernels, but a mistake among them should not depend on the device.
    let has_insts = instructions(options).is_some() && !artifact.is_full_elf();
    (options.kernels.iter().skip(has_insts.into())).try_for_each(|it| check_kernel_file(&it.path))
}

/// The design's device, if that can be told without running anything.
pub(super) fn named_device(design: &Design) -> Option<Device> {
    design.selection.device.or_else(|| {
        let source = match &design.printed {
            Some(printed) => printed.mlir.clone(),
            None => Source::read(design.path().filter(|path| path.is_file())?)
                .ok()?
                .into(),
        };
        let reading = design::read(source, &design.selection).ok()?;
        reading.device().ok()
    })
}

/// The project's only design, once for each of its devices.
fn designs(options: &DesignOptions, guard: &FileGuard) -> Result<Vec<Design>> {
    let project = options.project()?;
    project.manifest.iter().for_each(|path| guard.protect(path));
    Ok(project.only_entry()?.designs())
}

/// Files are matched by name, since a build may have been moved.
fn kernel_changes(built: &Artifact, simulated: &Artifact) -> Vec<Diagnostic> {
    let (design, before, now) = (built.name(), &built.provenance, &simulated.provenance);
    let files = now.files.iter().filter_map(|(path, digest)| {
        let name = Path::new(path).file_name();
        let mut same_name = before
            .files
            .iter()
            .filter(|it| Path::new(it.0).file_name() == name)
            .peekable();
        let has_changed = same_name.peek().is_some() && same_name.all(|it| it.1 != digest);
        has_changed.then(|| format!("`{path}` has changed since `{design}` was built"))
    });
    let others = now.kernels.iter().filter(|it| !before.kernels.contains(it));
    let defines = others.filter_map(|kernel| {
        let original = before.kernels.iter().find(|it| it.name == kernel.name)?;
        let (name, given, recorded) = (&kernel.name, defines_of(kernel), defines_of(original));
        Some(format!(
            "`{name}` is simulated with {given}, but `{design}` was built with {recorded}"
        ))
    });
    let error = |message| {
        (Diagnostic::error(message).coded(Code::OtherKernel))
            .help("this run says nothing of the xclbin: build again, or give the build's own sources and flags")
            .help("to simulate these kernels all the same, pass `--allow other-kernel`")
    };
    files.chain(defines).map(error).collect()
}

fn defines_of(kernel: &KernelRecord) -> String {
    let flags: Vec<_> = kernel.defines.iter().map(|it| format!("-D{it}")).collect();
    match flags.is_empty() {
        true => "no -D flag".to_owned(),
        false => format!("`{}`", flags.join(" ")),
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
    let next = &options.kernels.first()?.path;
    Language::of(next).is_none().then_some(next)
}

/// Lets a damaged xclbin be reported as one, and not as a faulty design.
fn is_named_xclbin(path: &Path) -> bool {
    has_extension(path, "xclbin")
}

/// Whether a file is an xclbin or a build record. MLIR and Python begin like neither.
fn is_built(path: &Path) -> bool {
    let start = start_of(path);
    let text = String::from_utf8_lossy(&start);
    let inside = text.trim_start_matches('\u{feff}').strip_prefix('{');
    Kind::of(&start) == Kind::Xclbin || inside.is_some_and(|it| it.trim_start().starts_with('"'))
}

/// A file's first bytes. There are none for a pipe, which reading would use up.
fn start_of(path: &Path) -> Vec<u8> {
    let mut start = Vec::new();
    if path.is_file() {
        let _ = File::open(path).and_then(|file| file.take(64).read_to_end(&mut start));
    }
    start
}
