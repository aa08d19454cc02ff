//! The flags that say what is to be built.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::Args;

use super::{Chosen, parsed};
use crate::build::CompileOptions;
use crate::cli::files::FileGuard;
use crate::manifest::{Entry, Manifest};
use crate::{Design, Device, Error, ErrorKind, Kernel, Result};

/// Which design is meant, and how it is to be compiled.
#[derive(Debug, Args)]
pub(in crate::cli) struct DesignOptions {
    /// A .mlir or .py file, a design of npu.toml, or a project's folder [default: the nearest npu.toml]
    #[arg(value_name = "DESIGN", help_heading = None)]
    pub design: Option<PathBuf>,

    /// C++ or C sources, objects or archives
    #[arg(value_name = "KERNEL", help_heading = None)]
    pub kernels: Vec<PathBuf>,

    /// Arguments for a design.py
    #[arg(last = true, value_name = "SCRIPT_ARGS", help_heading = None)]
    script_arguments: Vec<OsString>,

    /// Take DESIGN from this npu.toml
    #[arg(long, value_name = "FILE", help_heading = "Design")]
    manifest: Option<PathBuf>,

    /// Define a macro for every kernel
    #[arg(short = 'D', value_name = "NAME[=VALUE]", help_heading = "Design")]
    defines: Vec<String>,

    /// Search a folder for the kernels' headers
    #[arg(short = 'I', value_name = "DIR", help_heading = "Design")]
    includes: Vec<PathBuf>,

    /// A kernel with flags of its own, as in 'mm.cc -DDIM_M=32 -o mm_32.o'
    #[arg(
        long = "kernel",
        value_name = "'FILE FLAG...'",
        help_heading = "Design"
    )]
    described_kernels: Vec<String>,

    /// Use this device in place of the design's, or of a placeholder such as NPUDEVICE
    #[arg(long, value_name = "NAME", value_parser = parsed::<Device>, help_heading = "Design")]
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
    pub allow: Vec<String>,
}

impl DesignOptions {
    /// The designs that are meant, with these options applied.
    pub fn chosen(&self) -> Result<Chosen> {
        let mut chosen = Chosen::find(self.design.as_deref(), self.manifest.as_deref())?;
        for entry in &mut chosen.entries {
            self.apply(&mut entry.design)?;
            if let Some(device) = self.device {
                entry.devices = vec![device];
            }
        }
        Ok(chosen)
    }

    /// Every design that is meant, once for each of its devices.
    pub fn designs(&self) -> Result<Vec<Design>> {
        let chosen = self.chosen()?;
        Ok(chosen.entries.iter().flat_map(Entry::designs).collect())
    }

    /// The one design that is meant, once for each of its devices.
    pub fn design_for_each_device(&self, guard: &FileGuard) -> Result<Vec<Design>> {
        let chosen = self.chosen()?;
        chosen.manifest.iter().for_each(|path| guard.protect(path));
        match &chosen.entries[..] {
            [only] => Ok(only.designs()),
            several => {
                let names: Vec<_> = several.iter().map(|entry| &*entry.design.name).collect();
                Err(
                    Error::new(ErrorKind::Usage, "the project has several designs")
                        .help(format!("name one of {}", names.join(", "))),
                )
            }
        }
    }

    /// The files that the command line names.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        let paths = self
            .design
            .iter()
            .chain(&self.kernels)
            .chain(&self.manifest);
        paths.map(PathBuf::as_path)
    }

    pub fn gives_kernels(&self) -> bool {
        !self.kernels.is_empty() || !self.described_kernels.is_empty() || self.manifest.is_some()
    }

    /// Gives `design` the kernels that `--manifest` declares under its name.
    pub fn take_declared_kernels(&self, design: &mut Design) -> Result<()> {
        if let Some(path) = &self.manifest {
            let declared = Manifest::open(path)?.entry(&design.name)?.design.clone();
            (design.kernels, design.shared) = (declared.kernels, declared.shared);
        }
        Ok(())
    }

    pub fn apply(&self, design: &mut Design) -> Result<()> {
        let mut options = CompileOptions {
            defines: self.defines.clone(),
            includes: self.includes.clone(),
            ..CompileOptions::default()
        };
        options.extend(&self.kernel_flags, Path::new(""));
        design.shared = options.over(&design.shared);
        // The command line wins over npu.toml, also where that speaks of a single kernel.
        for kernel in &mut design.kernels {
            kernel.options.defines.retain(|it| !options.replaces(it));
        }
        let described = self.described_kernels.iter().map(|it| described_kernel(it));
        let given = self
            .kernels
            .iter()
            .map(|it| Ok(Kernel::new(it)))
            .chain(described);
        let declared = design.kernels.len();
        for kernel in given.collect::<Result<Vec<_>>>()? {
            let mut same = design.kernels[..declared]
                .iter_mut()
                .filter(|it| kernel.amends(it))
                .peekable();
            match same.peek() {
                Some(_) => same.for_each(|it| it.amend(&kernel)),
                None => design.kernels.push(kernel),
            }
        }

        let selection = &mut design.selection;
        selection.device_symbol = self
            .device_symbol
            .clone()
            .or(selection.device_symbol.take());
        selection.sequence = self.sequence.clone().or(selection.sequence.take());
        design
            .script_arguments
            .extend_from_slice(&self.script_arguments);
        design.aiecc_flags.extend_from_slice(&self.aiecc_flags);
        design.check &= !self.no_check;
        design.allowed.extend(self.allow.iter().cloned());
        Ok(())
    }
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
