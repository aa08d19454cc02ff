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
    /// Flushing buffers, and waiting for other programs to finish with them or for a context.
    pub prepare: Duration,
    /// Handing runs to the device.
    pub submit: Duration,
    /// From then until the host saw them end.
    pub wait: Duration,
}

/// What a session has asked of its device. The simulator counts as an NPU would.
///
/// By published figures a dispatch costs 73 to 100 µs, each further launch in it about 11 µs, and a
/// change of context up to 2.7 ms. So these decide the speed of a model with many small steps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counts {
    /// Runs of a program, each step of a chain included.
    pub launches: u64,
    /// Commands given to the driver. One carries up to 24 launches of a chain.
    pub dispatches: u64,
    /// How often a run was for another context than the run before it.
    pub context_switches: u64,
    /// How often a context was destroyed to make room for another.
    pub evictions: u64,
}

impl Timings {
    pub(super) fn add_run(&mut self, [prepare, submit, wait]: [Duration; 3]) {
        self.runs += 1;
        self.prepare += prepare;
        self.submit += submit;
        self.wait += wait;
    }
}
