//! Chooses a device, loads the design on it, and launches it.

use std::fs::File;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use super::arguments::{Arguments, Buffers};
use super::gdb;
use super::options::RunOptions;
use super::picture;
use super::report::FindingLog;
use super::taps::Tap;
use super::trace::is_traced;
use crate::artifact::read_file;
use crate::diagnostic::Code;
use crate::ops::output_files::Destination;
use crate::ops::subject::Subject;
use crate::os::process::check_interrupt;
use crate::runtime::{Chosen, fallback_warning};
use crate::sim::{NonFinite, Settings};
use crate::{Artifact, ControlCode, Device, Diagnostic, Error, ErrorKind};
use crate::{LoadOptions, Program, Result, Session, SimulatorOptions, Target, Timings, Toolchain};

/// A design that is ready to launch, on an NPU or on the simulator.
#[derive(Debug)]
pub(super) struct LoadedDesign {
    pub session: Session,
    pub program: Program,
    pub artifact: Artifact,
    /// In the order of the options' FIFOs.
    pub taps: Vec<Tap>,
    pub first_launch: OnceLock<Timings>,
}

/// Why the simulator was taken, if it was not asked for.
#[derive(Debug, Default)]
pub(super) struct Fallback {
    pub reason: Option<String>,
    /// The reason with its remedy, if the machine has an NPU.
    pub warning: Option<Diagnostic>,
}

impl LoadedDesign {
    /// The design on an NPU, or else on the simulator for each of the project's devices.
    pub fn load_all(
        options: &RunOptions,
        backend: Option<Target>,
        subject: &Subject<'_>,
        toolchain: &Toolchain,
    ) -> Result<(Vec<Self>, Fallback)> {
        let has_nothing_to_trace = || options.trace.is_some() && !is_traced(subject, toolchain);
        let flag = || {
            options
                .simulator_flag()
                .or_else(|| has_nothing_to_trace().then_some("--trace"))
        };
        let flag = backend.is_none().then(flag).flatten();
        let backend = flag.map(|_| Target::Simulator).or(backend);
        let for_npu = || subject.with_values(&options.scalars, Target::Npu);
        let prepare = |session: &Session| for_npu().for_npu(session, toolchain);
        let fallback = match Session::choose(backend, options.npu, prepare)? {
            Chosen::Npu(session, artifact) => {
                let loaded = Self::load(options, session, artifact, None)?;
                return Ok((vec![loaded], Fallback::default()));
            }
            Chosen::Simulator(Some(error)) => Fallback {
                reason: Some(error.message().to_owned()),
                warning: fallback_warning(&error),
            },
            Chosen::Simulator(None) => Fallback {
                reason: flag.map(|flag| format!("{flag} needs it")),
                warning: None,
            },
        };
        let mut devices = subject.devices();
        // Control code is for one device.
        if options.insts.is_some() || options.one_device {
            devices.truncate(1);
        }
        let simulate = |device| Self::simulated(options, subject, device, toolchain);
        match (
            devices.into_iter().map(simulate).collect(),
            &fallback.reason,
        ) {
            (Ok(designs), _) => Ok((designs, fallback)),
            (Err(error), Some(why)) if Error::kind(&error) == ErrorKind::Unavailable => {
                Err(error.note(format!("the simulator was chosen: {why}")))
            }
            (Err(error), _) => Err(error),
        }
    }

    pub fn simulated(
        options: &RunOptions,
        subject: &Subject<'_>,
        device: Option<Device>,
        toolchain: &Toolchain,
    ) -> Result<Self> {
        let subject = subject.with_values(&options.scalars, Target::Simulator);
        let (artifact, insts) = subject.for_simulator(device, |mut design| {
            design.instrumentation.debug = options.gdb;
            let design = design.sanitize(options.sanitize != Some(false));
            toolchain.build(
                &design.count_work(options.profile.is_some()),
                Target::Simulator,
            )
        })?;
        let taps = Tap::all(&artifact, &options.fifos())?;
        let session = Session::simulator_with(SimulatorOptions(Settings {
            taps: tap_files(&taps),
            schedule_seed: options.schedule_seed,
            record: options.profile.clone(),
            debugger: if options.gdb {
                gdb::command(&artifact, toolchain)
            } else {
                vec![]
            },
            ..Settings::default()
        }));
        Ok(Self {
            taps,
            ..Self::load(options, session, artifact, insts)?
        })
    }

    /// The same simulated design, loaded afresh. What its kernels print has been seen already.
    fn again(&self, options: &RunOptions, settings: Settings) -> Result<Self> {
        let session = Session::simulator_with(SimulatorOptions(Settings {
            is_silent: true,
            ..settings
        }));
        let insts = self.program.control_code().cloned();
        Self::load(options, session, self.artifact.clone(), insts)
    }

    /// Runs again for a timeline, with kernels that count their work, unless it needs no such run.
    pub fn timed(
        &self,
        options: &RunOptions,
        subject: &Subject<'_>,
        toolchain: &Toolchain,
        arguments: &mut Arguments,
    ) -> Result<Option<Self>> {
        if self.session.target() == Target::Npu || options.profile.is_some() {
            return Ok(None);
        }
        let (artifact, insts) = subject.for_simulator(self.artifact.device(), |design| {
            toolchain.build(&design.count_work(true).no_check(), Target::Simulator)
        })?;
        let session = Session::simulator_with(SimulatorOptions(Settings {
            schedule_seed: options.schedule_seed,
            record: Some(Default::default()),
            is_silent: true,
            ..Settings::default()
        }));
        let timed = Self::load(options, session, artifact, insts)?;
        // The first run has said what is wrong, and a timeline survives a deadlock.
        let _ = timed.launch(
            arguments,
            options.launches,
            &mut FindingLog::new(&|_| {}, &[]),
        );
        Ok(Some(timed))
    }

    /// Runs again, to find the call in which such a value first appears.
    pub fn trace_non_finite(
        &self,
        options: &RunOptions,
        arguments: &mut Arguments,
        sought: NonFinite,
    ) -> Result<Vec<Diagnostic>> {
        let settings = Settings {
            sought: Some(sought),
            schedule_seed: options.schedule_seed,
            ..Settings::default()
        };
        let mut log = FindingLog::new(&|_| {}, &[]);
        self.again(options, settings)?
            .launch(arguments, options.launches, &mut log)?;
        log.all.retain(|it| it.is(Code::NotFinite));
        Ok(log.all)
    }

    /// Runs again in other legal orders, until one fails.
    pub fn try_other_schedules(
        &self,
        options: &RunOptions,
        arguments: &mut Arguments,
        log: &mut FindingLog<'_>,
    ) -> Result<()> {
        for seed in 1..=options.other_schedules {
            let note = format!(
                "the usual order passed; this was the one that `run --schedule-seed {seed}` gives, so the design has a race"
            );
            let settings = Settings {
                schedule_seed: Some(seed),
                taps: tap_files(&self.taps),
                ..Settings::default()
            };
            let launched = self.again(options, settings)?.launch(arguments, 1, log);
            let (buffers, _) = launched.map_err(|it| it.note(&note))?;
            let carried = self
                .taps
                .iter()
                .map(Tap::read)
                .collect::<Result<Vec<_>>>()?;
            let context = log.context.replace(note);
            arguments.report_fifos(&carried, log)?;
            log.extend(arguments.mismatches(&buffers)?);
            log.context = context;
            if log.has_error() {
                break;
            }
        }
        Ok(())
    }

    fn load(
        options: &RunOptions,
        session: Session,
        artifact: Artifact,
        insts: Option<ControlCode>,
    ) -> Result<Self> {
        check_one_sequence_is_chosen(options, &artifact)?;
        let choice = (options.xclbin_kernel.iter()).fold(LoadOptions::new(), LoadOptions::kernel);
        let mut program = session.load_with(&artifact, &choice)?;
        let given = options.insts.as_deref().map(read_file).transpose()?;
        let given = given.as_deref().map(ControlCode::parse).transpose()?;
        if artifact.is_full_elf() && given.as_ref().is_some_and(|it| !it.needs_full_elf()) {
            let message = format!(
                "the control code of --insts does not load `{}`",
                artifact.name()
            );
            return Err(Error::new(ErrorKind::Usage, message)
                .note("a full ELF's own control code is what configures the array")
                .help("give --insts with an xclbin"));
        }
        if let Some(code) = given.or(insts) {
            program = program.variant(code)?;
        }
        program.set_timeout(options.timeout);
        Ok(Self {
            session,
            program,
            artifact,
            taps: Vec::new(),
            first_launch: OnceLock::new(),
        })
    }

    pub fn backend_name(&self) -> &'static str {
        match self.session.target() {
            Target::Npu => "npu",
            Target::Simulator => "sim",
        }
    }

    pub fn description(&self, reason: &Option<String>) -> String {
        let name = self.artifact.name();
        match (self.session.target(), reason) {
            (Target::Npu, _) => format!("{name} on the NPU"),
            (_, None) => format!("{name} on the simulator"),
            (_, Some(reason)) => format!("{name} on the simulator ({reason})"),
        }
    }

    /// Returns the buffers after the last launch, and the time of each.
    ///
    /// The first launch and the last both start from fresh buffers, so their outputs should agree.
    pub fn launch(
        &self,
        arguments: &mut Arguments,
        launches: u32,
        log: &mut FindingLog<'_>,
    ) -> Result<(Buffers, Vec<Duration>)> {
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
            log.extend(report.warnings().iter().cloned());
            times.push(report.elapsed());
            self.first_launch.get_or_init(|| self.program.timings());
            if launch < launches && (launch == 1 || arguments.expects_every_launch()) {
                let digest = arguments.digest_outputs(&buffers)?;
                first_outputs.get_or_insert(digest);
                if wrong.is_none() && compared.replace(digest) != Some(digest) {
                    let errors = arguments.mismatches(&buffers)?;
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
            log.extend(errors.into_iter().map(|error| error.note(&note)));
        }
        if first_outputs != last_outputs {
            let message = format!("launch {launches} gave other outputs than the first");
            log.extend([Diagnostic::warning(message)
                .coded(Code::Unrepeatable)
                .note("tile memory, kernels' statics and data left in FIFOs last between launches")
                .note("what is shown and saved is the last launch's")]);
        }
        Ok((buffers, times))
    }

    /// Does nothing on an NPU, or after a kernel's fault.
    pub fn save_timeline(&self, destination: &Destination) -> Result<()> {
        (self.program.timeline()).map_or(Ok(()), |json| picture::save(json, destination))
    }
}

/// `--xclbin-kernel` and `--sequence` can both choose among a full ELF's sequences, and must agree.
fn check_one_sequence_is_chosen(options: &RunOptions, artifact: &Artifact) -> Result<()> {
    let Some(kernel) = &options.xclbin_kernel else {
        return Ok(());
    };
    let selection = &options.design.selection;
    if !artifact.is_full_elf() || artifact.for_kernel(Some(kernel))?.is_built_for(selection) {
        return Ok(());
    }
    let message =
        format!("--xclbin-kernel {kernel} is not the sequence that the other options choose");
    Err(Error::new(ErrorKind::Usage, message).help("choose it in one way only"))
}

fn tap_files(taps: &[Tap]) -> Vec<(u32, Arc<File>)> {
    taps.iter()
        .map(|it| (it.fifo, Arc::clone(&it.file)))
        .collect()
}
