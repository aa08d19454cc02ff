//! Chooses a device, loads the design on it, and launches it.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;

use super::arguments::{Arguments, Buffers};
use super::compare::Tolerance;
use super::report::Findings;
use super::subject::Subject;
use super::{Backend, Run};
use crate::artifact::read_file;
use crate::cli::files::Destination;
use crate::design::{self, Reading};
use crate::diagnostic::{Code, Source};
use crate::os::process::check_interrupt;
use crate::sim::Settings;
use crate::{Artifact, ControlCode, Design, Device, Diagnostic, Error, ErrorKind};
use crate::{LoadOptions, Npu, Program, Result, Session, Severity, Target, Toolchain};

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
    /// The same with its remedy, if the machine has an NPU.
    pub fallback: Option<Diagnostic>,
}

#[derive(Debug)]
pub(super) struct Outcome {
    pub buffers: Buffers,
    /// Of each launch.
    pub times: Vec<Duration>,
}

impl Launcher {
    /// The design on an NPU, or else on the simulator for each of the project's devices.
    pub fn prepare(
        run: &Run,
        backend: Backend,
        subject: &Subject<'_>,
        toolchain: &Toolchain,
    ) -> Result<Vec<Self>> {
        let (reason, fallback) = match (backend, run.simulator.first_given()) {
            (Backend::Sim, _) => (None, None),
            (Backend::Auto, Some(flag)) => (Some(format!("{flag} needs it")), None),
            _ => match for_npu(run.npu, subject, toolchain) {
                Ok((session, artifact)) => {
                    return Ok(vec![Self::load(run, session, artifact, None)?]);
                }
                Err(error)
                    if backend == Backend::Auto && error.kind() == ErrorKind::Unavailable =>
                {
                    (Some(error.message().to_owned()), fallback_warning(&error))
                }
                Err(error) => return Err(error),
            },
        };
        let mut devices = subject.devices();
        // Control code is for one device.
        if run.insts.is_some() {
            devices.truncate(1);
        }
        let simulate = |device| {
            let launcher = Self::simulated(run, subject, device, toolchain);
            let launcher = launcher.map_err(|error| match &reason {
                Some(why) if error.kind() == ErrorKind::Unavailable => {
                    error.note(format!("the simulator was chosen: {why}"))
                }
                _ => error,
            })?;
            Ok(Self {
                reason: reason.clone(),
                fallback: fallback.clone(),
                ..launcher
            })
        };
        devices.into_iter().map(simulate).collect()
    }

    pub fn simulated(
        run: &Run,
        subject: &Subject<'_>,
        device: Option<Device>,
        toolchain: &Toolchain,
    ) -> Result<Self> {
        let (artifact, insts) =
            subject.for_simulator(device, toolchain, |it| run.simulator.instrument(it))?;
        let session = Session::simulator_with(run.simulator.settings(&artifact));
        Self::load(run, session, artifact, insts)
    }

    fn load(run: &Run, session: Session, artifact: Artifact, insts: Option<&[u8]>) -> Result<Self> {
        let options = run
            .xclbin_kernel
            .iter()
            .fold(LoadOptions::new(), LoadOptions::kernel);
        let mut program = session.load_with(&artifact, &options)?;
        let given = run.insts.as_deref().map(read_file).transpose()?;
        if let Some(bytes) = given.as_deref().or(insts) {
            program = program.variant(ControlCode::parse(bytes)?)?;
        }
        program.set_timeout(run.timeout);
        Ok(Self {
            session,
            program,
            artifact,
            reason: None,
            fallback: None,
        })
    }

    pub fn backend_name(&self) -> &'static str {
        match self.session.target() {
            Target::Npu => "npu",
            Target::Simulator => "sim",
        }
    }

    pub fn description(&self) -> String {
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
        tolerance: Tolerance,
        findings: &mut Findings,
    ) -> Result<Outcome> {
        let mut buffers = arguments.allocate(&self.session)?;
        let (mut times, mut first_outputs) = (Vec::new(), None);
        // The outputs that were last compared, and the first that were wrong.
        let (mut compared, mut wrong) = (None, None);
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
            if launch < launches && (launch == 1 || arguments.expects_every_launch()) {
                let digest = arguments.digest_outputs(&buffers)?;
                first_outputs.get_or_insert(digest);
                if wrong.is_none() && compared.replace(digest) != Some(digest) {
                    let errors = arguments.mismatches(&buffers, tolerance)?;
                    wrong = (!errors.is_empty()).then_some((launch, errors));
                }
            }
        }
        let last_outputs = (launches > 1)
            .then(|| arguments.digest_outputs(&buffers))
            .transpose()?;
        // If the last launch is wrong in the same way, its own comparison says so.
        if let Some((launch, errors)) = wrong.filter(|_| compared != last_outputs) {
            let note = format!("this was launch {launch} of {launches}");
            findings.extend(errors.into_iter().map(|error| error.note(&note)));
        }
        if first_outputs != last_outputs {
            let message = format!("launch {launches} gave other outputs than the first");
            findings.extend([Diagnostic::warning(message)
                .coded(Code::Unrepeatable)
                .note("tile memory, kernels' statics and data left in FIFOs last between launches")
                .note("what is shown and saved is the last launch's")]);
        }
        Ok(Outcome { buffers, times })
    }

    /// Does nothing on an NPU, or after a kernel's fault.
    pub fn save_timeline(&self, destination: &Destination) -> Result<()> {
        let write = |json: String| destination.write(|file| file.write_all(json.as_bytes()));
        self.program.timeline().map_or(Ok(()), write)
    }
}

/// Why an NPU goes unused, and what to do about it. `None` on a machine that has none.
fn fallback_warning(error: &Error) -> Option<Diagnostic> {
    let cause = error.diagnostics()[0].clone();
    Npu::is_present().then(|| Diagnostic {
        severity: Severity::Warning,
        message: format!(
            "running on the simulator, not on the NPU: {}",
            cause.message
        ),
        ..cause
    })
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
