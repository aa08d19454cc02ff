//! The flags that several commands share.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueEnum};

use super::output::Output;
use super::progress::{Progress, Verbosity};
use crate::build::CompileOptions;
use crate::design::Selection;
use crate::ops::DesignOptions;
use crate::runtime::NpuChoice;
use crate::tools::{Launcher, Settings};
use crate::{Device, Error, ErrorKind, Kernel, Result, Target, Toolchain};

// Which design is meant, and how it is to be compiled.
#[derive(Debug, Args)]
#[command(next_help_heading = "Design")]
pub(super) struct DesignFlags {
    /// A .mlir or .py file, a design of npu.toml, or a project's folder [default: the nearest npu.toml]
    #[arg(value_name = "DESIGN", help_heading = None)]
    design: Option<PathBuf>,

    #[command(flatten)]
    kernels: KernelFlags,

    /// Arguments for a design.py
    #[arg(last = true, value_name = "SCRIPT_ARGS", help_heading = None)]
    script_arguments: Vec<OsString>,

    /// Look DESIGN up in this npu.toml
    #[arg(long, value_name = "FILE")]
    manifest: Option<PathBuf>,

    #[command(flatten)]
    selection: SelectionFlags,

    /// Pass a flag to aiecc, the design's compiler
    #[arg(long = "aiecc-flag", value_name = "FLAG", allow_hyphen_values = true)]
    aiecc_flags: Vec<String>,

    /// Do not look for faults in the design
    #[arg(long)]
    no_check: bool,

    /// Do not report findings with this code
    #[arg(long, value_name = "CODE", value_delimiter = ',')]
    allow: Vec<String>,
}

// The scalars that a sequence is built for. `run` has a flag of the same name.
#[derive(Debug, Args)]
#[command(next_help_heading = "Design")]
pub(super) struct ValueFlags {
    /// Build the sequence for this value of a scalar argument
    #[arg(long = "arg", value_name = "ARG=VALUE", value_parser = assignment)]
    values: Vec<(String, String)>,
}

#[derive(Debug, Args)]
pub(super) struct KernelFlags {
    /// C++ or C sources, objects or archives
    #[arg(value_name = "KERNEL", help_heading = None)]
    kernels: Vec<PathBuf>,

    /// Define a macro for every kernel
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    defines: Vec<String>,

    /// Search a folder for the kernels' headers
    #[arg(short = 'I', value_name = "DIR")]
    includes: Vec<PathBuf>,

    /// A kernel with flags of its own, as in 'mm.cc -DDIM_M=32 -o mm_32.o'
    #[arg(long = "kernel", value_name = "'FILE FLAG...'")]
    described_kernels: Vec<String>,

    /// Pass a flag to Peano, the kernels' compiler, for every kernel
    #[arg(long = "kernel-flag", value_name = "FLAG", allow_hyphen_values = true)]
    kernel_flags: Vec<String>,
}

#[derive(Debug, Args)]
pub(super) struct SelectionFlags {
    /// Use this device in place of the design's, or of a placeholder such as NPUDEVICE
    #[arg(long, value_name = "NAME", value_parser = parsed::<Device>)]
    device: Option<Device>,

    /// Choose an aie.device, in a module with several
    #[arg(long, value_name = "SYMBOL")]
    device_symbol: Option<String>,

    /// Choose a runtime sequence, in a device with several
    #[arg(long, value_name = "SYMBOL")]
    sequence: Option<String>,
}

// Where designs run.
#[derive(Debug, Args)]
pub(super) struct BackendFlags {
    /// Where to run; `auto` takes an NPU if the design fits one and can be built for it, and `xrt` is the NPU through XRT
    #[arg(long, value_enum, env = "NPU_BUILD_BACKEND", default_value = "auto")]
    backend: Backend,

    /// Which NPU, as `npu-build devices` numbers them
    #[arg(long, value_name = "INDEX", default_value = "0")]
    npu: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Backend {
    // An empty variable counts as unset.
    #[value(alias = "")]
    Auto,
    Npu,
    Xrt,
    Sim,
}

// Where AMD's tools are, and how they are started.
#[derive(Debug, Args)]
#[command(next_help_heading = "Tools")]
pub(super) struct LocationFlags {
    /// mlir-aie's folder [default: $MLIR_AIE_INSTALL_DIR, or else searched for]
    #[arg(long, value_name = "DIR")]
    mlir_aie: Option<PathBuf>,

    /// The aiecc program [default: $AIECC_PATH, or else mlir-aie's]
    #[arg(long, value_name = "FILE")]
    aiecc: Option<PathBuf>,

    /// Peano's folder [default: $PEANO_INSTALL_DIR, or else searched for]
    #[arg(long, value_name = "DIR")]
    peano: Option<PathBuf>,

    /// Run every AMD tool as `CMD tool args...` [default: $IRON_TOOL_LAUNCHER]
    #[arg(long, value_name = "CMD", allow_hyphen_values = true)]
    launcher: Option<String>,

    /// Run every AMD tool in this Podman or Docker image
    #[arg(long, value_name = "IMAGE", conflicts_with = "launcher")]
    container: Option<String>,
}

// Which tools and cache are used, and how much is said.
#[derive(Debug, Args)]
#[command(next_help_heading = "Tools")]
pub(super) struct ToolFlags {
    #[command(flatten)]
    location: LocationFlags,

    /// Run at most N compilers at once, aiecc's own included [default: one for each CPU]
    #[arg(short, long, value_name = "N")]
    jobs: Option<usize>,

    /// Neither read nor write the cache
    #[arg(long)]
    no_cache: bool,

    /// Say why each step could not be taken from the cache
    #[arg(long)]
    explain: bool,

    #[command(flatten)]
    pub verbosity: Verbosity,
}

impl DesignFlags {
    pub fn options(self) -> Result<DesignOptions> {
        let options = DesignOptions {
            design: self.design,
            manifest: self.manifest,
            script_arguments: self.script_arguments,
            aiecc_flags: self.aiecc_flags,
            parameter_names: Vec::new(),
            no_check: self.no_check,
            allow: self.allow,
            selection: self.selection.into(),
            ..self.kernels.options()?
        };
        // With no command the program builds, so a misspelt command arrives as a design.
        if let (Some(word), None) = (&options.design, &options.manifest)
            && !word.exists()
            && let Some(name) = super::nearest_command(&word.to_string_lossy())
            && let Err(error) = options.designs()
        {
            let error = Error::new(ErrorKind::Usage, error.message());
            return Err(error.help(format!("did you mean `npu-build {name}`?")));
        }
        Ok(options)
    }
}

impl ValueFlags {
    pub fn add_to(self, options: DesignOptions) -> DesignOptions {
        let values = self.values;
        DesignOptions { values, ..options }
    }
}

impl KernelFlags {
    pub fn options(self) -> Result<DesignOptions> {
        let mut compile = CompileOptions {
            defines: self.defines,
            includes: self.includes,
            ..CompileOptions::default()
        };
        compile.extend(self.kernel_flags, Path::new(""));
        let plain = self.kernels.iter().map(|it| Ok(Kernel::new(it)));
        let described = self.described_kernels.iter().map(|it| described_kernel(it));
        Ok(DesignOptions {
            kernels: plain.chain(described).collect::<Result<_>>()?,
            compile,
            ..DesignOptions::default()
        })
    }
}

impl From<SelectionFlags> for Selection {
    fn from(flags: SelectionFlags) -> Self {
        Self {
            device: flags.device,
            device_symbol: flags.device_symbol,
            sequence: flags.sequence,
            ..Self::default()
        }
    }
}

impl BackendFlags {
    pub fn npu(&self) -> NpuChoice {
        NpuChoice {
            index: self.npu,
            through_xrt: self.backend == Backend::Xrt,
        }
    }

    pub fn target(&self) -> Option<Target> {
        match self.backend {
            Backend::Auto => None,
            Backend::Npu | Backend::Xrt => Some(Target::Npu),
            Backend::Sim => Some(Target::Simulator),
        }
    }
}

impl LocationFlags {
    pub fn settings(&self) -> Settings {
        let container = self.container.clone().map(Launcher::Container);
        Settings {
            aiecc: self.aiecc.clone(),
            mlir_aie: self.mlir_aie.clone(),
            peano: self.peano.clone(),
            launcher: container.or(self.launcher.clone().map(Launcher::Prefix)),
            ..Settings::default()
        }
    }
}

impl ToolFlags {
    /// A toolchain that shows its progress, and prints each warning as it comes.
    pub fn toolchain(&self, output: &Output) -> Toolchain {
        let progress = Progress::new(*output, self.verbosity);
        let mut toolchain = Toolchain::from_env().jobs(self.jobs.unwrap_or(0));
        toolchain.settings = self.location.settings();
        if self.no_cache {
            toolchain = toolchain.no_cache();
        }
        (toolchain.explain(self.explain)).observe(move |event| progress.show(event))
    }
}

/// Parses a flag's value. For one that is refused, clap shows the error's advice.
pub(super) fn parsed<T: std::str::FromStr<Err = Error>>(value: &str) -> Result<T, String> {
    let advice = |error: Error| error.diagnostics()[0].help.concat();
    value.parse().map_err(advice)
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let parts = text
        .split_once('=')
        .map(|(key, value)| (key.into(), value.into()));
    parts.ok_or("write a position or a name, `=`, and a value")
}

pub(super) fn seconds(text: &str) -> Result<Duration, &'static str> {
    let number = text.trim_end_matches('s').parse().ok();
    let time = number.and_then(|it| Duration::try_from_secs_f64(it).ok());
    time.filter(|it| !it.is_zero())
        .ok_or("it must be a number above 0")
}

/// Parses one of these names, which the help lists.
pub(super) fn one_of<T: Copy + Send + Sync + 'static>(
    choices: impl IntoIterator<Item = (&'static str, T)>,
) -> impl TypedValueParser<Value = T> {
    let (names, values): (Vec<_>, Vec<_>) = choices.into_iter().unzip();
    let index = move |names: &[&str], name: &str| names.iter().position(|&it| it == name);
    PossibleValuesParser::new(&names).map(move |name| values[index(&names, &name).unwrap_or(0)])
}

/// Reads `FILE [-o OBJECT] [--prefix PREFIX] [--rename FROM=TO] [FLAG...]`.
fn described_kernel(description: &str) -> Result<Kernel> {
    let refuse = |why: &str| {
        Error::new(ErrorKind::Usage, format!("--kernel {description:?}: {why}"))
            .help("write it as for a compiler: --kernel 'mm.cc -DDIM_M=32 -o mm_32.o'")
    };
    let words = shlex::split(description).ok_or_else(|| refuse("a quote is not closed"))?;
    let mut words = words.into_iter();
    let path = words.next().filter(|word| !word.starts_with('-'));
    let mut kernel = Kernel::new(path.ok_or_else(|| refuse("the file must come first"))?);
    let mut flags = Vec::new();
    while let Some(word) = words.next() {
        let (option, joined) = match word.split_once('=') {
            Some((option, value)) => (option, Some(value.to_owned())),
            None => (&*word, None),
        };
        let value = || {
            let value = joined.or_else(|| words.next());
            value.ok_or_else(|| refuse(&format!("`{option}` needs a value")))
        };
        match option {
            "-o" => kernel = kernel.object(value()?),
            "--prefix" => kernel = kernel.prefix(value()?),
            "--rename" => match value()?.split_once('=') {
                Some((from, to)) => kernel = kernel.rename(from, to),
                None => return Err(refuse("`--rename` takes FROM=TO")),
            },
            _ => flags.push(word),
        }
    }
    Ok(kernel.flags(flags))
}
