//! A loaded design.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::fork::ProcessLocal;
use super::loaded::LoadedProgram;
use super::queue::Queue;
use super::submission::Submission;
use super::{Argument, Arguments, Report, Run, Timings};
use crate::arch::Parameter;
use crate::diagnostic::{Error, ErrorKind, Result};
use crate::format::ControlCode;
use crate::os::locked;
use crate::profile::Profile;

/// A design on a device, ready to run. Threads may share it; its runs take turns, in order.
///
/// Dropping it waits for its runs.
pub struct Program {
    pub(super) queue: ProcessLocal<Arc<Queue>>,
    loaded: ProcessLocal<Arc<LoadedProgram>>,
    timeout: Option<Duration>,
}

impl Program {
    pub(super) fn new(
        queue: Arc<Queue>,
        loaded: Arc<LoadedProgram>,
        timeout: Option<Duration>,
    ) -> Self {
        queue.add_program();
        Self {
            queue: ProcessLocal::new(queue),
            loaded: ProcessLocal::new(loaded),
            timeout,
        }
    }

    /// The arguments of a run, in order. Without a design they are read from the control code, as
    /// buffers of bytes named `bo0`, `bo1` and so on.
    pub fn parameters(&self) -> &[Parameter] {
        self.loaded.signature.parameters()
    }

    /// Runs the program to its end.
    ///
    /// The arguments' count, sizes and directions are checked first. A buffer may be longer than
    /// the run needs, and a trace buffer may be left out.
    ///
    /// Where either the design or the buffer has integers, the bits pass as they are, since both
    /// are often used for any data. Floats of another kind than the design's are refused.
    pub fn run<'a>(&self, arguments: impl Arguments<'a>) -> Result<Report> {
        let _span = tracing::trace_span!("run", program = self.name()).entered();
        self.start(arguments)?.wait()
    }

    /// Starts a run, and returns without waiting for it.
    ///
    /// If the run needs another program's output, or its context was evicted, it goes to the device
    /// later, in the background. This call waits only if 32 of the context's runs are on the device
    /// already, or 1,024 are queued.
    pub fn start<'a>(&self, arguments: impl Arguments<'a>) -> Result<Run> {
        let mut submission = self.queue.local()?.empty_submission();
        self.append(&mut submission, arguments.into_list().as_ref())?;
        Run::start(&self.queue, submission)
    }

    /// Makes later runs fail with [`ErrorKind::Timeout`] if they take longer than this.
    ///
    /// The time counts from when the device gets the run, so it includes waiting behind the context's
    /// earlier runs, but not for another context's. A chain gets the sum of its steps' limits. A late run on an NPU passes if it has ended before
    /// anything waits for it.
    ///
    /// An NPU's driver has a limit of its own, usually 2 s, which this cannot extend. With `None`,
    /// the simulator allows a run 300 s, and one call of a kernel 10 s.
    pub fn set_timeout(&mut self, timeout: Option<Duration>) {
        self.timeout = timeout;
    }

    /// The control code; `None` for a design that was built for the simulator alone.
    pub fn control_code(&self) -> Option<&ControlCode> {
        self.loaded.control_code.as_ref()
    }

    /// A program that runs other control code on the same configured array.
    pub fn variant(&self, control_code: ControlCode) -> Result<Self> {
        control_code.check()?;
        let loaded = self.load_variant(control_code)?;
        Ok(Self::new(Arc::clone(&self.queue), loaded, self.timeout))
    }

    /// Gives words of the control code new values, by their indices in [`ControlCode::words`].
    ///
    /// Runs that have started keep the old code. On failure, nothing changes.
    pub fn patch(&mut self, changes: &[(usize, u32)]) -> Result<()> {
        let code = self.control_code().ok_or_else(|| {
            let message = "a design built for the simulator has no control code to patch";
            Error::new(ErrorKind::Unsupported, message).help("make a `variant` with some first")
        })?;
        let loaded = self.load_variant(code.patched(changes)?)?;
        *locked(&loaded.timings) = self.timings();
        *self.loaded = loaded;
        Ok(())
    }

    /// Where its time has gone so far.
    pub fn timings(&self) -> Timings {
        *locked(&self.loaded.timings)
    }

    /// What the simulator has recorded since loading, in the JSON that Perfetto opens. It waits
    /// for the program's runs.
    ///
    /// `None` unless `SimulatorOptions::timeline` asked for it, after a kernel's fault, and after an
    /// eviction.
    pub fn timeline(&self) -> Option<String> {
        (self.queue.local().ok()?).inspect(|context| context.timeline(&self.loaded.code))
    }

    /// How long its latest run must take on an NPU at least, and why. It waits for the program's runs.
    ///
    /// `None` unless `SimulatorOptions::profile` asked for it, and after a run that did not end.
    /// Build the design with [`count_work`](crate::Design::count_work), or kernels count as empty.
    pub fn profile(&self) -> Option<Profile> {
        (self.queue.local().ok()?).inspect(|context| context.profile(&self.loaded.code))
    }

    fn load_variant(&self, control_code: ControlCode) -> Result<Arc<LoadedProgram>> {
        let source = Arc::clone(&self.loaded.local()?.source);
        LoadedProgram::new(source, Some(control_code), false)
    }

    /// Checks the arguments, and adds a step with them.
    pub(super) fn append(
        &self,
        submission: &mut Submission,
        arguments: &[Argument<'_>],
    ) -> Result<()> {
        submission.push(self.loaded.local()?, arguments, self.timeout)
    }

    pub(super) fn name(&self) -> &str {
        self.loaded.source.artifact.name()
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        let _ = self.queue.local().map(|it| it.remove_program());
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Program")
            .field("name", &self.name())
            .field("parameters", &self.parameters())
            .finish_non_exhaustive()
    }
}
