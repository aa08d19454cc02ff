//! A loaded design.

use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::backend::{Code, Loaded, Request};
use super::batch::{Batch, Region, Step};
use super::fork::ProcessLocal;
use super::queue::Queue;
use super::signature::{Contract, Evidence};
use super::{Argument, Arguments, LoadOptions, Report, Run, Session, lock};
use crate::arch::{Direction, Footprint, Parameter, Target};
use crate::artifact::Artifact;
use crate::diagnostic::{Error, ErrorKind, Result};
use crate::format::ControlCode;

/// A design on a device, ready to run. Threads may share it; its runs take turns, in order.
///
/// Dropping it waits for its runs.
pub struct Program {
    session: Session,
    pub(super) queue: ProcessLocal<Arc<Queue>>,
    routine: ProcessLocal<Arc<Routine>>,
    timeout: Option<Duration>,
}

/// The part of a program that its runs keep alive.
#[derive(Debug)]
pub(super) struct Routine {
    pub artifact: Arc<Artifact>,
    pub control_code: Option<ControlCode>,
    /// Whether that is the artifact's own.
    pub original: bool,
    pub code: Box<dyn Code>,
    pub contract: Contract,
    /// On an NPU, whose transfers can outlast a run.
    pub footprint: Option<Footprint>,
    pub timings: Mutex<Timings>,
    pub trusted: bool,
}

/// Where a program's time has gone, on the host's clock. A chain's steps share its time equally.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Timings {
    /// Loading it.
    pub load: Duration,
    /// How many runs have succeeded. The times below are their sums.
    pub runs: u64,
    /// Flushing buffers, and waiting for other programs to finish with them.
    pub prepare: Duration,
    /// Handing runs to the device.
    pub submit: Duration,
    /// From then until the host saw them end.
    pub wait: Duration,
}

impl Timings {
    pub(super) fn add_run(&mut self, [prepare, submit, wait]: [Duration; 3]) {
        self.runs += 1;
        self.prepare += prepare;
        self.submit += submit;
        self.wait += wait;
    }
}

impl Program {
    /// `control_code` is the artifact's, decoded.
    pub(super) fn load(
        session: &Session,
        artifact: Arc<Artifact>,
        control_code: Option<ControlCode>,
        options: &LoadOptions,
    ) -> Result<Self> {
        let _span = tracing::debug_span!("load", program = artifact.name()).entered();
        let start = Instant::now();
        let request = Request {
            artifact: &artifact,
            control_code: control_code.as_ref(),
            options,
        };
        let Loaded { queue, code } = session.backend.local()?.load(request)?;
        let routine = Routine::new(session, artifact, control_code, true, code, options.trusted)?;
        let load = start.elapsed();
        lock(&routine.timings).load = load;
        tracing::debug!(elapsed = ?load, "loaded");
        Ok(Self {
            session: session.clone(),
            queue: ProcessLocal::new(queue),
            routine,
            timeout: None,
        })
    }

    /// The arguments of a run, in order. Without a design they are read from the control code, as
    /// buffers of bytes named `bo0`, `bo1` and so on.
    pub fn parameters(&self) -> &[Parameter] {
        self.routine.contract.parameters()
    }

    /// Runs the program to its end.
    ///
    /// The arguments' count, sizes and directions are checked first. A buffer may be longer than
    /// the run needs, and a trace buffer may be left out.
    ///
    /// Where either the design or the buffer has integers, the bits pass as they are, since both
    /// are often used for any data. Floats of another kind than the design's are refused.
    pub fn run<'a>(&self, arguments: impl Arguments<'a>) -> Result<Report> {
        let _span = tracing::trace_span!("run", program = self.routine.artifact.name()).entered();
        self.start(arguments)?.wait()
    }

    /// Starts a run, and returns without waiting for it.
    ///
    /// It waits only while the device's queue is full, or a program of another xclbin has yet to
    /// finish with one of the buffers.
    pub fn start<'a>(&self, arguments: impl Arguments<'a>) -> Result<Run> {
        let mut batch = self.queue.local()?.empty_batch();
        self.append(&mut batch, arguments.into_list().as_ref())?;
        self.queue.submit(batch)
    }

    /// Makes later runs fail with [`ErrorKind::Timeout`] if they take longer than this.
    ///
    /// The time counts from [`start`](Self::start), and so includes waiting behind earlier runs. A
    /// chain gets the sum of its steps' limits. A late run on an NPU passes if it has ended before
    /// anything waits for it.
    ///
    /// An NPU's driver has a limit of its own, usually 2 s, which this cannot extend. With `None`,
    /// the simulator allows a run 300 s, and one call of a kernel 10 s.
    pub fn set_timeout(&mut self, timeout: Option<Duration>) {
        self.timeout = timeout;
    }

    /// The control code; `None` for a design that was built for the simulator alone.
    pub fn control_code(&self) -> Option<&ControlCode> {
        self.routine.control_code.as_ref()
    }

    /// A program that runs other control code on the same configured array.
    pub fn variant(&self, control_code: ControlCode) -> Result<Self> {
        control_code.check()?;
        Ok(Self {
            session: self.session.clone(),
            queue: self.queue.clone(),
            routine: self.routine_for(control_code)?,
            timeout: self.timeout,
        })
    }

    /// Gives words of the control code new values, by their indices in [`ControlCode::words`].
    ///
    /// Runs that have started keep the old code. On failure, nothing changes.
    pub fn patch(&mut self, changes: &[(usize, u32)]) -> Result<()> {
        let code = self.control_code().ok_or_else(|| {
            let message = "a design built for the simulator has no control code to patch";
            Error::new(ErrorKind::Unsupported, message).help("make a `variant` with some first")
        })?;
        let routine = self.routine_for(code.patched(changes)?)?;
        *lock(&routine.timings) = self.timings();
        self.routine = routine;
        Ok(())
    }

    /// Where its time has gone so far.
    pub fn timings(&self) -> Timings {
        *lock(&self.routine.timings)
    }

    /// What the simulator has recorded since loading, in the JSON that Perfetto opens.
    pub(crate) fn timeline(&self) -> Option<String> {
        self.queue.local().ok()?.drain().ok()?;
        self.queue.context.timeline()
    }

    fn routine_for(&self, control_code: ControlCode) -> Result<ProcessLocal<Arc<Routine>>> {
        let Routine {
            artifact,
            code,
            trusted,
            ..
        } = &**self.routine.local()?;
        let (artifact, code) = (Arc::clone(artifact), code.variant(&control_code)?);
        Routine::new(
            &self.session,
            artifact,
            Some(control_code),
            false,
            code,
            *trusted,
        )
    }

    /// Checks the arguments, and adds a step with them.
    pub(super) fn append(&self, batch: &mut Batch, arguments: &[Argument<'_>]) -> Result<()> {
        let first = batch.values.len();
        let bound = (self.routine.local()?.contract).bind(arguments, &mut batch.values);
        bound.inspect_err(|_| batch.values.truncate(first))?;
        batch.steps.push(Step {
            routine: Arc::clone(&self.routine),
            values: first..batch.values.len(),
            timeout: self.timeout,
        });
        Ok(())
    }
}

impl Routine {
    fn new(
        session: &Session,
        artifact: Arc<Artifact>,
        control_code: Option<ControlCode>,
        original: bool,
        code: Box<dyn Code>,
        trusted: bool,
    ) -> Result<ProcessLocal<Arc<Self>>> {
        let executed = control_code
            .as_ref()
            .filter(|_| !original || session.target() == Target::Npu);
        let footprint = executed.map(ControlCode::footprint);
        if let Some((executed, footprint)) = executed.zip(footprint.as_ref()) {
            code.admit(executed, footprint)?;
        }
        let evidence = Evidence {
            declared: artifact.parameters(),
            footprint: footprint.as_ref(),
            slots: code.slots(),
            original,
            trusted,
        };
        let scratch = |bytes| {
            let storage = Arc::clone(&session.alloc::<u8>(bytes)?.storage);
            Ok(Region {
                storage,
                bytes: 0..bytes,
                direction: Direction::Out,
            })
        };
        let contract = Contract::draw_up(session.id, evidence, scratch)?;
        let timings = Mutex::default();
        Ok(ProcessLocal::new(Arc::new(Self {
            artifact,
            control_code,
            original,
            code,
            contract,
            footprint: footprint.filter(|_| session.target() == Target::Npu),
            timings,
            trusted,
        })))
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        // If waiting fails, the runs keep what they use.
        let _ = self.queue.local().map(|it| it.drain());
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Program")
            .field("name", &self.routine.artifact.name())
            .field("parameters", &self.parameters())
            .finish_non_exhaustive()
    }
}
