//! `npu-build run`: builds a design, launches it, and looks at what comes out.

mod arguments;
mod compare;
mod contents;
mod data_file;
mod departures;
mod files;
mod input;
mod launch;
mod location;
mod report;
mod save;
mod subject;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::{Args, ValueEnum};

use super::files::FileGuard;
use super::options::{DesignOptions, ToolOptions};
use super::output::Output;
use super::progress::Verbosity;
use crate::diagnostic::Code;
use crate::{Error, ErrorKind, Result};
use arguments::{ArgumentOptions, Arguments};
use compare::Tolerance;
use launch::{Launcher, SimulatorOptions};
use report::{DeviceReport, Findings, Report, Times};
use subject::Subject;

const MAX_LAUNCHES: i64 = 10_000_000;

#[derive(Debug, Args)]
#[command(
    after_help = "DESIGN may also be a build record, or an xclbin followed by its instructions.
ARG is a position from 0, or a name. FILE is .npy, .npz, .safetensors, .csv, .tsv, .txt,
or raw little-endian bytes; `-` is stdin or stdout."
)]
pub(super) struct Run {
    /// Where to run; `auto` takes an NPU if the design fits one and can be built for it
    #[arg(long, value_enum, env = "NPU_BUILD_BACKEND", default_value = "auto")]
    backend: Backend,

    /// Which NPU, as `npu-build devices` numbers them
    #[arg(long, value_name = "INDEX", default_value = "0")]
    npu: usize,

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

    /// Choose a kernel, in an xclbin with several
    #[arg(long, value_name = "NAME")]
    xclbin_kernel: Option<String>,

    #[command(flatten)]
    arguments: ArgumentOptions,

    /// Run on the NPU and on the simulator, and compare their outputs
    #[arg(long, value_name = "WITH", value_parser = ["sim"], help_heading = "Comparing")]
    compare: Option<String>,

    #[command(flatten)]
    tolerance: Tolerance,

    #[command(flatten)]
    simulator: SimulatorOptions,

    #[command(flatten)]
    design: DesignOptions,

    #[command(flatten)]
    tools: ToolOptions,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Backend {
    // An empty variable counts as unset.
    #[value(alias = "")]
    Auto,
    Npu,
    Sim,
}

impl Run {
    pub fn run(self, output: &Output) -> Result<ExitCode> {
        let backend = self.backend()?;
        let guard = FileGuard::default();
        self.insts.iter().for_each(|path| guard.protect(path));
        let subject = Subject::find(&self.design, &guard)?;
        let toolchain = self.tools.guarded_toolchain(output, &guard)?;
        let launchers = Launcher::prepare(&self, backend, &subject, &toolchain)?;
        let first = &launchers[0];
        let simulate =
            |_| Launcher::simulated(&self, &subject, first.artifact.device(), &toolchain);
        let model = self.compare.as_ref().map(simulate).transpose()?;

        let mut findings = Findings::new(*output, &self.design);
        (launchers.iter()).for_each(|it| findings.record(it.artifact.warnings()));
        findings.extend(first.fallback.clone());
        let mut changes = subject.other_kernels(&model.as_ref().unwrap_or(first).artifact);
        if !changes.is_empty() && !self.design.allow.contains(&Code::OtherKernel.name().into()) {
            return Err(Error::from_diagnostic(ErrorKind::Invalid, changes.remove(0)).and(changes));
        }
        let mut arguments = Arguments::resolve(&self.arguments, first, &guard, &mut findings)?;
        let saved = arguments.outputs(&guard)?;
        findings.extend(saved.iter().filter_map(|it| it.misnomer()));
        let trace = self.simulator.trace.as_deref().map(location::expand_home);
        let trace = trace.map(|path| guard.claim(&path)).transpose()?;
        let output = match guard.has_claimed_stdout() {
            true => output.without_stdout()?,
            false => *output,
        };

        let (mut devices, mut parameters) = (Vec::new(), first.program.parameters());
        for launcher in &launchers {
            let (device, is_first) = (launcher.artifact.device(), devices.is_empty());
            let context = device.filter(|_| launchers.len() > 1);
            let context = context.map(|device| format!("this was on {device}"));
            findings.context.clone_from(&context);
            // A script may print other arguments for another device.
            if launcher.program.parameters() != parameters {
                parameters = launcher.program.parameters();
                arguments = Arguments::resolve(&self.arguments, launcher, &guard, &mut findings)?;
            }
            let mut launch = |launcher: &Launcher| {
                if self.tools.verbosity() > Verbosity::Quiet {
                    output.status("Running", launcher.description());
                }
                let outcome =
                    launcher.launch(&mut arguments, self.repeat, self.tolerance, &mut findings);
                let trace = trace.as_ref().filter(|_| is_first || outcome.is_err());
                let traced = trace.map(|trace| launcher.save_timeline(trace));
                let outcome = outcome.map_err(|error| context.iter().fold(error, Error::note))?;
                traced.transpose().map(|_| outcome)
            };
            let outcome = launch(launcher)?;
            let simulated = model.as_ref().map(launch).transpose()?;
            if is_first {
                saved.iter().try_for_each(|it| it.save(&outcome.buffers))?;
            }
            let simulated = simulated.as_ref().map(|it| &it.buffers);
            devices.push(DeviceReport {
                device,
                args: arguments.examine(
                    &outcome.buffers,
                    simulated,
                    self.tolerance,
                    &mut findings,
                )?,
                time: Times::of(outcome.times),
            });
        }
        let report = Report {
            backend: first.backend_name(),
            reason: first.reason.clone(),
            first: devices.remove(0),
            other_devices: devices,
            passed: !findings.has_error(),
            diagnostics: findings.into_all(),
        };
        output.result(&report)?;
        Ok(ExitCode::from(u8::from(!report.passed)))
    }

    /// The back end, as far as the flags settle it.
    fn backend(&self) -> Result<Backend> {
        let refuse = |message: String| Err(Error::new(ErrorKind::Usage, message));
        match (self.backend, &self.compare, self.simulator.first_given()) {
            (Backend::Sim, Some(_), _) => refuse("--compare sim needs the back end `npu`".into()),
            (_, Some(_), _) => Ok(Backend::Npu),
            (Backend::Npu, None, Some(flag)) => refuse(format!("{flag} needs the back end `sim`")),
            (backend, None, _) => Ok(backend),
        }
    }
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let number = text.trim_end_matches('s').parse().ok();
    let time = number.and_then(|it| Duration::try_from_secs_f64(it).ok());
    time.filter(|it| !it.is_zero())
        .ok_or("it must be a number above 0")
}
