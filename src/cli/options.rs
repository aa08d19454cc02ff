//! The flags that `build`, `run` and `check` share.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::Args;

use super::output::Output;
use crate::build::CompileOptions;
use crate::{Design, Device, Error, ErrorKind, Kernel, Result, Toolchain};

/// Which design is meant, and how it is to be compiled.
#[derive(Debug, Args)]
pub(super) struct DesignOptions {
    /// A .mlir or .py file, a design of npu.toml, or a project's folder [default: all of npu.toml]
    #[arg(value_name = "DESIGN")]
    pub design: Option<PathBuf>,

    /// C++ or C sources, objects or archives
    #[arg(value_name = "KERNEL")]
    pub kernels: Vec<PathBuf>,

    /// Arguments for a design.py
    #[arg(last = true, value_name = "SCRIPT_ARGS")]
    script_arguments: Vec<OsString>,

    /// Define a macro for every kernel
    #[arg(short = 'D', value_name = "NAME[=VALUE]", help_heading = "Design")]
    defines: Vec<String>,

    /// Search a folder for the kernels' headers
    #[arg(short = 'I', value_name = "DIR", help_heading = "Design")]
    includes: Vec<PathBuf>,

    /// A kernel with flags of its own, as in 'mm.cc -DM=32 -o mm_32.o'
    #[arg(
        long = "kernel",
        value_name = "'FILE FLAG...'",
        help_heading = "Design"
    )]
    described_kernels: Vec<String>,

    /// Use this device in place of the design's, or of a placeholder such as NPUDEVICE
    #[arg(long, value_name = "NAME", value_parser = device, help_heading = "Design")]
    pub device: Option<Device>,

    /// Choose an aie.device, in a module with several
    #[arg(long, value_name = "SYMBOL", help_heading = "Design")]
    device_symbol: Option<String>,

    /// Choose a runtime sequence, in a device with several
    #[arg(long, value_name = "SYMBOL", help_heading = "Design")]
    sequence: Option<String>,

    /// Pass a flag to Peano for every kernel
    #[arg(long = "kernel-flag", value_name = "FLAG", allow_hyphen_values = true)]
    #[arg(help_heading = "Design")]
    kernel_flags: Vec<String>,

    /// Pass a flag to aiecc
    #[arg(long = "aiecc-flag", value_name = "FLAG", allow_hyphen_values = true)]
    #[arg(help_heading = "Design")]
    aiecc_flags: Vec<String>,

    /// Do not look for faults in the design
    #[arg(long, help_heading = "Design")]
    no_check: bool,

    /// Do not report findings with this code
    #[arg(
        long,
        value_name = "CODE",
        value_delimiter = ',',
        help_heading = "Design"
    )]
    allow: Vec<String>,
}

impl DesignOptions {
    /// The one design that is meant.
    pub fn design(&self) -> Result<Design> {
        let Some(path) = &self.design else {
            return Err(Error::new(ErrorKind::Usage, "no design was given"));
        };
        self.apply(Design::open(path)?)
    }

    fn apply(&self, mut design: Design) -> Result<Design> {
        design.kernels.extend(self.kernels.iter().map(Kernel::new));
        for description in &self.described_kernels {
            design.kernels.push(described_kernel(description)?);
        }
        let mut options = CompileOptions {
            defines: self.defines.clone(),
            includes: self.includes.clone(),
            flags: Vec::new(),
        };
        options.extend(&self.kernel_flags, Path::new(""));
        design.shared = options.over(&design.shared);

        let selection = &mut design.selection;
        selection.device = self.device.or(selection.device);
        selection.device_symbol = self
            .device_symbol
            .clone()
            .or(selection.device_symbol.take());
        selection.sequence = self.sequence.clone().or(selection.sequence.take());
        design.check &= !self.no_check;
        design.allowed.extend(self.allow.iter().cloned());
        let design = design.script_args(&self.script_arguments);
        Ok(design.aiecc_flags(&self.aiecc_flags))
    }
}

/// Which tools and cache to build with, and how much to say about it.
#[derive(Debug, Args)]
pub(super) struct ToolOptions {
    /// Run at most N compilers at once [default: one for each CPU]
    #[arg(short, long, value_name = "N", help_heading = "Tools")]
    jobs: Option<usize>,
}

impl ToolOptions {
    /// A toolchain that shows its progress and findings on `output`.
    pub fn toolchain(&self, _output: &Output) -> Result<Toolchain> {
        Ok(Toolchain::from_env().jobs(self.jobs.unwrap_or(0)))
    }
}

fn device(name: &str) -> Result<Device, String> {
    name.parse()
        .map_err(|error: Error| error.diagnostics()[0].help.concat())
}

/// Reads `FILE [-o OBJECT] [--prefix PREFIX] [--rename FROM=TO] [FLAG...]`.
fn described_kernel(description: &str) -> Result<Kernel> {
    let refuse = |why: &str| {
        Error::new(ErrorKind::Usage, format!("--kernel {description:?}: {why}"))
            .help("write it as for a compiler: --kernel 'mm.cc -DM=32 -o mm_32.o'")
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
