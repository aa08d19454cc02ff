//! Each command's flags, and the exit status that follows from its report. `run` has its own file.

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use clap::{Args, Subcommand, ValueEnum};

use super::flags::{
    DesignFlags, KernelFlags, LocationFlags, SelectionFlags, ToolFlags, ValueFlags, one_of, parsed,
};
use super::output::Output;
use super::progress::{Progress, Verbosity};
use super::{FAILED, UNAVAILABLE, UNDECIDED, status};
use crate::cache::{Cache, parse_size};
use crate::ops::{self, DesignOptions, InspectOptions, Notation, SetupOptions};
use crate::{Extra, PowerMode, Result, Verdict};

#[derive(Debug, Args)]
pub(super) struct Build {
    /// Where the outputs go [default: build]
    #[arg(short, long = "out-dir", value_name = "DIR")]
    out_dir: Option<PathBuf>,

    /// Also write these: pdi, elf, full-elf
    #[arg(long, value_name = "KIND", value_delimiter = ',', value_parser = parsed::<Extra>)]
    emit: Vec<Extra>,

    /// Print the commands of a full build, and run none
    #[arg(short = 'n', long)]
    dry_run: bool,

    #[command(flatten)]
    design: DesignFlags,

    #[command(flatten)]
    values: ValueFlags,

    #[command(flatten)]
    tools: ToolFlags,
}

impl Build {
    pub fn run(self, output: &Output) -> Result<ExitCode> {
        let start = Instant::now();
        let options = ops::BuildOptions {
            design: self.values.add_to(self.design.options()?),
            out_dir: self.out_dir,
            emit: self.emit,
        };
        let toolchain = self.tools.toolchain(output);
        if self.dry_run {
            return output.success(&ops::build_dry_run(&options, &toolchain)?);
        }
        let report = ops::build(&options, &toolchain)?;
        if !self.tools.verbosity.quiet {
            output.status("Finished", report.summary(start.elapsed()));
        }
        output.success(&report)
    }
}

#[derive(Debug, Args)]
#[command(mut_arg("no_check", |it| it.hide(true)))]
pub(super) struct Check {
    /// Also fail if there are warnings, or if the check is undecided
    #[arg(long, value_name = "WHAT", value_delimiter = ',')]
    deny: Vec<Deniable>,

    #[command(flatten)]
    design: DesignFlags,

    #[command(flatten)]
    values: ValueFlags,

    #[command(flatten)]
    tools: ToolFlags,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub(super) enum Deniable {
    Warnings,
    Undecided,
}

impl Check {
    pub fn run(self, output: &Output) -> Result<ExitCode> {
        let options = self.values.add_to(self.design.options()?);
        let toolchain = self.tools.toolchain(output);
        ops::describe_for_editors(&options, &toolchain);
        let report = ops::check(&options, &toolchain)?;
        // A design's devices mostly have the same findings.
        let mut printed = HashSet::new();
        output.diagnostics(
            report
                .diagnostics()
                .filter(|it| printed.insert(it.to_string())),
        );
        output.result(&report)?;
        let is_denied = self.deny.iter().any(|denied| match denied {
            Deniable::Warnings => report.has_warning(),
            Deniable::Undecided => report.verdict == Verdict::Undecided,
        });
        Ok(match report.verdict == Verdict::Failed || is_denied {
            true => FAILED.into(),
            false => status(!report.lacks_verdict(), UNDECIDED),
        })
    }
}

#[derive(Debug, Args)]
pub(super) struct Inspect {
    /// A design as for `run`, an xclbin, a PDI, control code, a saved trace, a build record or its folder [default: the nearest npu.toml]
    file: Option<PathBuf>,

    #[command(flatten)]
    kernels: KernelFlags,

    /// Arguments for a design.py
    #[arg(last = true, value_name = "SCRIPT_ARGS")]
    script_arguments: Vec<OsString>,

    /// List every instruction of control code, with the words that can be patched
    #[arg(long)]
    instructions: bool,

    /// Draw a design's dataflow
    #[arg(long, value_name = "NOTATION", num_args = 0..=1, require_equals = true, default_missing_value = "dot")]
    #[arg(value_parser = one_of([("dot", Notation::Dot), ("mermaid", Notation::Mermaid)]))]
    graph: Option<Notation>,

    /// For a saved trace: the design, control code or build record that made it
    #[arg(long, value_name = "FILE")]
    design: Option<PathBuf>,

    /// For a saved trace: write its timeline, for Perfetto
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,

    #[command(flatten)]
    selection: SelectionFlags,
}

impl Inspect {
    pub fn run(self, output: &Output) -> Result<ExitCode> {
        let report = ops::inspect(&InspectOptions {
            design: DesignOptions {
                script_arguments: self.script_arguments,
                selection: self.selection.into(),
                ..self.kernels.options()?
            },
            file: self.file,
            instructions: self.instructions,
            graph: self.graph,
            traced_design: self.design,
            timeline: self.trace,
        })?;
        output.diagnostics(report.warnings());
        output.success(&report)
    }
}

#[derive(Debug, Args)]
pub(super) struct Doctor {
    /// Check only the NPU, and run a small design on it; this needs no toolchain
    #[arg(long)]
    selftest: bool,

    #[command(flatten)]
    location: LocationFlags,
}

impl Doctor {
    pub fn run(self, output: &Output) -> Result<ExitCode> {
        let report = match self.selftest {
            true => ops::selftest()?,
            false => ops::doctor(self.location.settings())?,
        };
        output.result(&report)?;
        let failure = if report.selftest_failed() {
            FAILED
        } else {
            UNAVAILABLE
        };
        Ok(status(report.healthy, failure))
    }
}

#[derive(Debug, Args)]
pub(super) struct Setup {
    /// The release of mlir-aie [default: the pinned one, or the only one in --wheels]
    #[arg(long, value_name = "VERSION")]
    release: Option<String>,

    /// The build of Peano [default: the one that the release pins]
    #[arg(long, value_name = "VERSION")]
    peano_version: Option<String>,

    /// Take the wheels from this folder, and not from the release pages
    #[arg(long, value_name = "DIR")]
    wheels: Option<PathBuf>,

    /// The Python to install for [default: the first suitable one on PATH]
    #[arg(long, value_name = "PROGRAM")]
    python: Option<PathBuf>,

    /// Reinstall a release that is already installed
    #[arg(long)]
    force: bool,

    /// Print the commands that would install into ./ironenv, and run none
    #[arg(short = 'n', long)]
    dry_run: bool,

    #[command(flatten)]
    verbosity: Verbosity,
}

impl Setup {
    pub fn run(self, output: &Output) -> Result<ExitCode> {
        let options = SetupOptions {
            release: self.release,
            peano: self.peano_version,
            wheels: self.wheels,
            python: self.python,
            force: self.force,
        };
        if self.dry_run {
            return output.success(&ops::setup_dry_run(&options)?);
        }
        let progress = Progress::new(*output, self.verbosity);
        let report = ops::setup(&options, move |event| progress.show(event))?;
        output.diagnostics(&report.warnings);
        output.success(&report)
    }
}

#[derive(Debug, Args)]
pub(super) struct Devices {
    /// Only the NPU with this index
    index: Option<usize>,

    /// Set the power mode, for all users; this needs root
    #[arg(long, value_name = "MODE")]
    #[arg(value_parser = one_of(["default", "low", "medium", "high", "turbo"].into_iter().zip(PowerMode::ALL)))]
    power_mode: Option<PowerMode>,
}

impl Devices {
    pub fn run(self, output: &Output) -> Result<ExitCode> {
        let report = ops::devices(self.index, self.power_mode)?;
        output.diagnostics(&report.failures);
        output.result(&report)?;
        Ok(status(report.has_usable(), UNAVAILABLE))
    }
}

#[derive(Debug, Subcommand)]
pub(super) enum CacheCommand {
    /// Show where the cache is, what it holds and how often it has had a result
    Stats,
    /// Evict the least recently used entries until the cache fits its limit
    Gc {
        /// The size to fit, such as 500M [default: NPU_BUILD_CACHE_SIZE, or 5G]
        #[arg(long, value_name = "SIZE", value_parser = parse_size)]
        max_size: Option<u64>,
    },
    /// Check every stored file, and delete the damaged ones; fails if there were any
    Verify,
    /// Delete every entry, but no other files in the cache's folder
    Clear,
}

impl CacheCommand {
    pub fn run(self, output: &Output) -> Result<ExitCode> {
        let cache = &Cache::from_env();
        output.diagnostics(&cache.take_warnings());
        match self {
            Self::Stats => output.success(&ops::cache::stats(cache)?),
            Self::Gc { max_size } => output.success(&ops::cache::gc(cache, max_size)?),
            Self::Clear => output.success(&ops::cache::store(cache)?.clear()?),
            Self::Verify => {
                let report = ops::cache::store(cache)?.verify()?;
                output.result(&report)?;
                Ok(status(report.damaged.is_empty(), FAILED))
            }
        }
    }
}

#[derive(Debug, Args)]
pub(super) struct New {
    /// The project's folder, which also names it
    #[arg(value_name = "NAME")]
    folder: PathBuf,

    /// Make it a Rust crate, with a build script and a test
    #[arg(long)]
    rust: bool,

    /// Take the npu-build crate from this folder or git URL [default: where this program came from]
    #[arg(long, value_name = "DIR|URL", requires = "rust")]
    library: Option<String>,
}

impl New {
    pub fn run(self, output: &Output) -> Result<ExitCode> {
        let report = ops::new(&self.folder, self.rust, self.library.as_deref())?;
        output.diagnostics(&report.warning);
        output.status("Created", &report.folder);
        output.success(&report)
    }
}
