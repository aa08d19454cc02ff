//! Chooses a device, loads the design on it, and launches it.

use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;

use super::arguments::{Arguments, Buffers};
use super::report::Findings;
use super::save::Destination;
use super::subject::Subject;
use super::{Backend, Run};
use crate::cli::output::Output;
use crate::cli::progress::Verbosity;
use crate::design::{self, Reading};
use crate::diagnostic::{Code, Source};
use crate::sim::Settings;
use crate::toolchain::process::check_interrupt;
use crate::{Artifact, ControlCode, Design, Device, Diagnostic, Error, ErrorKind};
use crate::{LoadOptions, Program, Result, Session, Target, Toolchain};

#[derive(Debug, Args)]
#[command(next_help_heading = "Simulator")]
pub(super) struct SimulatorOptions {
    /// Check every access that a kernel makes to memory
    #[arg(long)]
    sanitize: bool,

    /// Let cores and DMAs take turns in another legal order, to expose races
    #[arg(long, value_name = "N")]
    schedule_seed: Option<u64>,

    /// Write a timeline that Perfetto opens
    #[arg(long, value_name = "FILE")]
    pub trace: Option<PathBuf>,

    /// Stop under gdb at each call of a kernel
    #[arg(long)]
    gdb: bool,
}

impl SimulatorOptions {
    pub fn first_given(&self) -> Option<&'static str> {
        let flags = [
            (self.sanitize, "--sanitize"),
            (self.schedule_seed.is_some(), "--schedule-seed"),
            (self.trace.is_some(), "--trace"),
            (self.gdb, "--gdb"),
        ];
        flags
            .into_iter()
            .find_map(|(given, flag)| given.then_some(flag))
    }

    fn instrument(&self, mut design: Design) -> Design {
        design.instrumentation.debug = self.gdb;
        design.sanitize(self.sanitize)
    }

    fn settings(&self, artifact: &Artifact) -> Settings {
        Settings {
            schedule_seed: self.schedule_seed,
            record: self.trace.is_some(),
            debugger: if self.gdb { gdb(artifact) } else { Vec::new() },
        }
    }
}

/// A gdb that starts the program after these words, with a breakpoint on every kernel.
fn gdb(artifact: &Artifact) -> Vec<OsString> {
    let functions = read(artifact).map_or(Vec::new(), |it| it.outline.functions);
    let is_name = |name: &&String| name.chars().all(|c| c.is_alphanumeric() || c == '_');
    let symbols = functions.iter().map(|it| &it.symbol).filter(is_name);
    let mut commands = vec![
        "set breakpoint pending on".into(),
        "set language c++".into(),
    ];
    commands.extend(symbols.map(|symbol| format!("break -qualified {symbol}")));
    commands.push("run".into());
    let commands = commands
        .into_iter()
        .flat_map(|command| ["-ex".into(), command.into()]);
    let start = ["gdb", "-q"].map(OsString::from).into_iter();
    start.chain(commands).chain(["--args".into()]).collect()
}

/// The artifact's design, if it has one.
pub(super) fn read(artifact: &Artifact) -> Option<Reading> {
    design::read(artifact.design.clone()?, &artifact.selection).ok()
}

/// A design on a device.
#[derive(Debug)]
pub(super) struct Launcher {
    pub session: Session,
    pub program: Program,
    pub artifact: Artifact,
    /// Why `auto` chose the simulator.
    pub reason: Option<String>,
}

#[derive(Debug)]
pub(super) struct Outcome {
    pub buffers: Buffers,
    /// Of each launch.
    pub times: Vec<Duration>,
}

impl Launcher {
    pub fn prepare(
        run: &Run,
        backend: Backend,
        subject: &Subject<'_>,
        toolchain: &Toolchain,
        output: &Output,
    ) -> Result<Self> {
        let on_npu = match (backend, run.simulator.first_given()) {
            (Backend::Npu, _) => Ok(for_npu(run.npu, subject, toolchain)?),
            (Backend::Sim, _) => Err(None),
            (Backend::Auto, Some(flag)) => Err(Some(format!("{flag} needs it"))),
            (Backend::Auto, None) => match for_npu(run.npu, subject, toolchain) {
                Err(error) if error.kind() == ErrorKind::Unavailable => {
                    Err(Some(error.message().to_owned()))
                }
                other => Ok(other?),
            },
        };
        let (session, artifact, insts, reason) = match on_npu {
            Ok((session, artifact)) => (session, artifact, None, None),
            Err(reason) => {
                let built = subject.for_simulator(toolchain, |it| run.simulator.instrument(it));
                let (artifact, insts) = built.map_err(|error| match &reason {
                    Some(why) if error.kind() == ErrorKind::Unavailable => {
                        error.note(format!("the simulator was chosen: {why}"))
                    }
                    _ => error,
                })?;
                let session = Session::simulator_with(run.simulator.settings(&artifact));
                (session, artifact, insts, reason)
            }
        };

        let options = run
            .xclbin_kernel
            .iter()
            .fold(LoadOptions::new(), LoadOptions::kernel);
        let mut program = session.load_with(&artifact, &options)?;
        let read = |path: &PathBuf| fs::read(path).map_err(|cause| Error::io("read", path, cause));
        if let Some(bytes) = run
            .insts
            .as_ref()
            .map(read)
            .transpose()?
            .as_deref()
            .or(insts)
        {
            program = program.variant(ControlCode::parse(bytes)?)?;
        }
        program.set_timeout(run.timeout);
        let launcher = Self {
            session,
            program,
            artifact,
            reason,
        };
        if run.tools.verbosity() > Verbosity::Quiet {
            output.status("Running", launcher.description());
        }
        Ok(launcher)
    }

    pub fn backend_name(&self) -> &'static str {
        match self.session.target() {
            Target::Npu => "npu",
            Target::Simulator => "sim",
        }
    }

    fn description(&self) -> String {
        let name = self.artifact.name();
        match (self.session.target(), &self.reason) {
            (Target::Npu, _) => format!("{name} on the NPU"),
            (_, None) => format!("{name} on the simulator"),
            (_, Some(reason)) => format!("{name} on the simulator ({reason})"),
        }
    }

    /// The first launch and the last both start from fresh buffers, so their outputs should agree.
    pub fn launch(
        &self,
        arguments: &mut Arguments,
        launches: u32,
        findings: &mut Findings,
    ) -> Result<Outcome> {
        let mut buffers = arguments.allocate(&self.session)?;
        let (mut times, mut first_outputs) = (Vec::new(), None);
        for launch in 1..=launches {
            check_interrupt()?;
            if launch == 1 || launch == launches {
                arguments.fill(&mut buffers)?;
            }
            let report = self.program.run(arguments.list(&mut buffers));
            let report = report.map_err(|error| match launch {
                1 => error,
                _ => error.note(format!("this was launch {launch} of {launches}")),
            })?;
            findings.extend(report.warnings().iter().cloned());
            times.push(report.elapsed());
            if launch == 1 && launches > 1 {
                first_outputs = Some(arguments.digest_outputs(&buffers)?);
            }
        }
        if let Some(first) = first_outputs
            && first != arguments.digest_outputs(&buffers)?
        {
            let message = format!("launch {launches} gave other outputs than the first");
            findings.extend([Diagnostic::warning(message)
                .coded(Code::Unrepeatable)
                .note("tile memory, kernels' statics and data left in FIFOs last between launches")
                .note("what is shown, saved and compared is the last launch's")]);
        }
        Ok(Outcome { buffers, times })
    }

    /// Does nothing on an NPU, or after a kernel's fault.
    pub fn save_timeline(&self, destination: &Destination) -> Result<()> {
        let write = |json: String| destination.write(|file| file.write_all(json.as_bytes()));
        self.program.timeline().map_or(Ok(()), write)
    }
}

/// Fails with `Unavailable` if there is no NPU that fits, or no way to build for it.
fn for_npu(
    index: usize,
    subject: &Subject<'_>,
    toolchain: &Toolchain,
) -> Result<(Session, Artifact)> {
    let session = Session::open(index)?;
    let admit = |device: Option<Device>| {
        let admitted = device.map_or(Ok(()), |device| session.admit(device));
        let unavailable =
            |it: &Diagnostic| Error::from_diagnostic(ErrorKind::Unavailable, it.clone());
        admitted.map_err(|misfit| unavailable(&misfit.diagnostics()[0]))
    };
    let artifact = match subject {
        Subject::Built(artifact, _) if !artifact.runs_on(Target::Npu) => {
            let message = format!("`{}` was not built for an NPU", artifact.name());
            return Err(Error::new(ErrorKind::Unavailable, message));
        }
        Subject::Built(artifact, _) => Artifact::clone(artifact),
        Subject::Designs(designs) => {
            let fitting = designs.iter().find(|it| admit(named_device(it)).is_ok());
            let design = fitting.unwrap_or(&designs[0]);
            admit(named_device(design))?;
            toolchain.build(design, Target::Npu)?
        }
    };
    admit(artifact.device())?;
    Ok((session, artifact))
}

/// The design's device, if that can be told without running anything.
fn named_device(design: &Design) -> Option<Device> {
    design.selection.device.or_else(|| {
        let source = Source::read(design.path().filter(|path| path.is_file())?).ok()?;
        design::read(source.into(), &design.selection)
            .ok()?
            .device()
            .ok()
    })
}
