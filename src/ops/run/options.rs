//! What a run is asked to do. docs/simulator.md explains each option under its flag.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use super::taps::fifo_named;
use crate::manifest::{Reference, ValueRange};
use crate::ops::design_options::DesignOptions;
use crate::runtime::NpuChoice;
use crate::{Error, ErrorKind, ProfileOptions, Result, Target, Tolerance};

#[derive(Debug, Default)]
pub(crate) struct RunOptions {
    pub design: DesignOptions,
    /// `None` takes an NPU if it can, and else the simulator.
    pub backend: Option<Target>,
    pub npu: NpuChoice,
    /// At least one.
    pub launches: u32,
    /// Replaces that number on an NPU.
    pub launches_on_npu: Option<u32>,
    pub timeout: Option<Duration>,
    pub insts: Option<PathBuf>,
    pub xclbin_kernel: Option<String>,
    /// These four lists hold `ARG=VALUE`.
    pub inputs: Vec<OsString>,
    pub outputs: Vec<OsString>,
    pub expectations: Vec<OsString>,
    pub scalars: Vec<OsString>,
    /// Gives the outputs that have no expectation theirs.
    pub reference: Option<Reference>,
    pub seed: u64,
    pub ranges: Vec<ValueRange>,
    /// Refuses an output that would go to stdout.
    pub stdout_is_reserved: bool,
    pub compare_with_simulator: bool,
    pub tolerance: Tolerance,
    pub sanitize: Option<bool>,
    pub schedule_seed: Option<u64>,
    /// How many further orders the simulator tries, if the run passes.
    pub other_schedules: u64,
    pub trace: Option<PathBuf>,
    pub gdb: bool,
    /// Has the simulator count the work, in place of its checks on memory.
    pub profile: Option<ProfileOptions>,
    /// Puts the outputs' data in the report.
    pub keeps_outputs: bool,
    /// Has the simulator run only the first of a project's devices.
    pub one_device: bool,
}

impl RunOptions {
    /// The back end, if the other options agree with it.
    pub(super) fn checked_backend(&self) -> Result<Option<Target>> {
        let message = match (
            self.backend,
            self.compare_with_simulator,
            self.simulator_flag(),
        ) {
            (Some(Target::Simulator), true, _) => "--compare sim needs the back end `npu`".into(),
            (_, true, _) => return Ok(Some(Target::Npu)),
            (Some(Target::Npu), _, Some(flag)) => format!("{flag} needs the back end `sim`"),
            (backend, ..) => return Ok(backend),
        };
        Err(Error::new(ErrorKind::Usage, message))
    }

    /// Whether it says what to launch with, or asks for something that only our own launch gives.
    pub(super) fn directs_the_launch(&self) -> bool {
        let data = [
            &self.inputs,
            &self.outputs,
            &self.expectations,
            &self.scalars,
        ];
        data.iter().any(|it| !it.is_empty())
            || (self.launches, self.seed) != (1, 0)
            || self.reference.is_some()
            || !self.ranges.is_empty()
            || self.insts.is_some()
            || self.xclbin_kernel.is_some()
            || self.compare_with_simulator
            || self.trace.is_some()
            || self.gdb
            || self.profile.is_some()
    }

    /// The first option that only the simulator has.
    pub(super) fn simulator_flag(&self) -> Option<&'static str> {
        (self
            .sanitize
            .map(|on| if on { "--sanitize" } else { "--no-sanitize" }))
        .or(self.schedule_seed.map(|_| "--schedule-seed"))
        .or(self.gdb.then_some("--gdb"))
        .or(self.fifos().first().map(|_| "a FIFO's data"))
    }

    /// The FIFOs whose data is to be saved or compared.
    pub(super) fn fifos(&self) -> Vec<String> {
        let mut names = Vec::new();
        for name in self
            .expectations
            .iter()
            .chain(&self.outputs)
            .filter_map(fifo_named)
        {
            if !names.contains(&name) {
                names.push(name);
            }
        }
        names
    }
}
