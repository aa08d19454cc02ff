//! What runs report to their caller.

use std::time::Duration;

use crate::diagnostic::Diagnostic;

/// The result of a successful run.
#[derive(Clone, Debug, Default)]
pub struct Report {
    pub(super) elapsed: Duration,
    pub(super) warnings: Vec<Diagnostic>,
}

impl Report {
    /// The host's time from starting the run to seeing it end. On the simulator, this says nothing
    /// of an NPU's speed.
    pub fn elapsed(&self) -> Duration {
        self.elapsed
    }

    /// The simulator's warnings. An NPU reports nothing.
    pub fn warnings(&self) -> &[Diagnostic] {
        &self.warnings
    }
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
