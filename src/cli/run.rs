//! The flags of `npu-build run`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::Args;

use super::flags::{BackendFlags, DesignFlags, ToolFlags, seconds};
use super::output::Output;
use super::{FAILED, INTERRUPTED, status};
use crate::manifest::{Reference, ValueRange};
use crate::ops::{self, Ran, RunEvent, RunOptions};
use crate::{Result, Tolerance};

const MAX_LAUNCHES: i64 = 10_000_000;

#[derive(Debug, Args)]
#[command(
    after_help = "DESIGN may also be a build record, or an xclbin followed by its instructions.
ARG is a position from 0, or a name; for --out and --expect, also a FIFO, as @NAME.
FILE is .npy, .npz, .safetensors, .csv, .tsv, .txt, or raw little-endian bytes;
`-` is stdin or stdout."
)]
pub(super) struct Run {
    #[command(flatten)]
    backend: BackendFlags,

    /// Launch N times on one loaded design, and report the median and p99
    #[arg(long, value_name = "N", default_value = "1")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=MAX_LAUNCHES))]
    repeat: u32,

    /// Give up on a launch after this long
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,

    /// Execute this control code in place of the design's sequence
    #[arg(long, value_name = "FILE")]
    insts: Option<PathBuf>,

    /// Choose a kernel in an xclbin with several, or `DEVICE:SEQUENCE` in a full ELF
    #[arg(long, value_name = "NAME")]
    xclbin_kernel: Option<String>,

    /// Fill an argument from a file [default: random data]
    #[arg(
        long = "in",
        alias = "input",
        value_name = "ARG=FILE",
        help_heading = "Data"
    )]
    inputs: Vec<OsString>,

    /// Save an argument after the run
    #[arg(
        long = "out",
        alias = "output",
        value_name = "ARG=FILE",
        help_heading = "Data"
    )]
    outputs: Vec<OsString>,

    /// Compare an output with a file, and fail if they differ
    #[arg(long = "expect", value_name = "ARG=FILE", help_heading = "Data")]
    expectations: Vec<OsString>,

    /// Compare the outputs with what this Python function makes of the inputs
    #[arg(long, value_name = "FILE.py:FUNCTION", value_parser = reference, help_heading = "Data")]
    reference: Option<Reference>,

    /// Give a scalar argument its value
    #[arg(long = "arg", value_name = "ARG=VALUE", help_heading = "Data")]
    scalars: Vec<OsString>,

    /// The seed of the random data
    #[arg(long, value_name = "N", default_value = "0", help_heading = "Data")]
    seed: u64,

    /// The range of the random data, for one input or for all
    #[arg(long = "range", value_name = "[NAME=]LOW..HIGH", value_parser = range, allow_hyphen_values = true, help_heading = "Data")]
    ranges: Vec<ValueRange>,

    /// Run on the NPU and on the simulator, and compare their outputs
    #[arg(long, value_name = "WITH", value_parser = ["sim"], help_heading = "Comparing")]
    compare: Option<String>,

    /// Accept a float that is at most N representable values from the expected one [default: 1, unless --atol or --rtol is given]
    #[arg(long, value_name = "N", help_heading = "Comparing")]
    ulps: Option<u64>,

    /// Accept a float within X + RTOL * |expected|
    #[arg(long, value_name = "X", value_parser = margin, help_heading = "Comparing")]
    atol: Option<f64>,

    /// Accept a float within ATOL + X * |expected|
    #[arg(long, value_name = "X", value_parser = margin, help_heading = "Comparing")]
    rtol: Option<f64>,

    /// Judge an output as a whole: its errors' norm may be X times the reference's
    #[arg(long, value_name = "X", value_parser = margin, help_heading = "Comparing")]
    rel_l2: Option<f64>,

    /// Judge an output as a whole: its cosine to the reference must be at least X
    #[arg(long, value_name = "X", value_parser = margin, help_heading = "Comparing")]
    cosine: Option<f64>,

    /// Check every access that a kernel makes to memory, which is the default
    #[arg(
        long,
        overrides_with = "no_sanitize",
        hide_short_help = true,
        help_heading = "Simulator"
    )]
    sanitize: bool,

    /// Leave out `assert` and the checks on memory, to speed up a very large run
    #[arg(long, overrides_with = "sanitize", help_heading = "Simulator")]
    no_sanitize: bool,

    /// Let cores and DMAs take turns in another legal order, to expose races
    #[arg(long, value_name = "N", help_heading = "Simulator")]
    schedule_seed: Option<u64>,

    /// Write a timeline that Perfetto opens, of the hardware trace on an NPU. The simulator can also draw an .svg
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,

    /// Stop under gdb at each call of a kernel
    #[arg(long, help_heading = "Simulator")]
    gdb: bool,

    #[command(flatten)]
    design: DesignFlags,

    #[command(flatten)]
    tools: ToolFlags,
}

impl Run {
    pub fn run(self, output: &Output) -> Result<ExitCode> {
        let (options, tools) = self.options(output)?;
        launch(&options, &tools, output)
    }

    pub fn options(self, output: &Output) -> Result<(RunOptions, ToolFlags)> {
        let options = RunOptions {
            design: self.design.options()?,
            backend: self.backend.target(),
            npu: self.backend.npu(),
            launches: self.repeat,
            timeout: self.timeout,
            insts: self.insts,
            xclbin_kernel: self.xclbin_kernel,
            inputs: self.inputs,
            outputs: self.outputs,
            expectations: self.expectations,
            scalars: self.scalars,
            reference: self.reference,
            seed: self.seed,
            ranges: self.ranges,
            stdout_is_reserved: output.json,
            compare_with_simulator: self.compare.is_some(),
            tolerance: Tolerance {
                ulps: self.ulps,
                atol: self.atol,
                rtol: self.rtol,
                relative_l2: self.rel_l2,
                cosine: self.cosine,
            },
            sanitize: (self.sanitize || self.no_sanitize).then_some(self.sanitize),
            schedule_seed: self.schedule_seed,
            trace: self.trace,
            gdb: self.gdb,
            ..RunOptions::default()
        };
        Ok((options, self.tools))
    }
}

pub(super) fn launch(options: &RunOptions, tools: &ToolFlags, output: &Output) -> Result<ExitCode> {
    let (output, quiet) = (*output, tools.verbosity.quiet);
    let toolchain = tools.toolchain(&output);
    ops::describe_for_editors(&options.design, &toolchain);
    let ran = ops::run(options, &toolchain, move |event| match event {
        RunEvent::Finding(finding) => output.diagnostics([finding]),
        RunEvent::Launching(_) if quiet => {}
        RunEvent::Launching(what) => output.status("Running", what),
    })?;
    match &ran {
        Ran::ByUs(report) if report.wrote_to_stdout => output.aside(report),
        Ran::ByUs(report) => output.result(report)?,
        Ran::ByScript(report) => output.result(report)?,
    }
    Ok(match ran {
        Ran::ByUs(report) => status(report.passed, FAILED),
        Ran::ByScript(report) if report.status == INTERRUPTED => INTERRUPTED.into(),
        Ran::ByScript(report) => status(report.passed, FAILED),
    })
}

fn reference(text: &str) -> Result<Reference, &'static str> {
    Reference::parse(text, "".as_ref())
        .ok_or("name a file and a function, as in reference.py:layer")
}

fn range(text: &str) -> Result<ValueRange, &'static str> {
    let (argument, ends) = text
        .split_once('=')
        .map_or((None, text), |it| (Some(it.0.into()), it.1));
    let ends = ends
        .split_once("..")
        .and_then(|(low, high)| Some([low.parse().ok()?, high.parse().ok()?]));
    Ok(ValueRange {
        argument,
        ends: ends.ok_or("write it as -1..1, or as x=0..255")?,
    })
}

fn margin(text: &str) -> Result<f64, &'static str> {
    let number = text
        .parse()
        .ok()
        .filter(|it: &f64| it.is_finite() && *it >= 0.0);
    number.ok_or("it must be a number, and not negative")
}
