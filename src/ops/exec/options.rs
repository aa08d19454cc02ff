//! How a command's designs are to be built and run. docs/iron.md explains each under its flag.

use std::time::Duration;

use crate::ops::design_options::DesignOptions;
use crate::runtime::NpuChoice;
use crate::{Design, Device, Target};

#[derive(Debug, Default)]
pub(crate) struct ExecOptions {
    /// `None` takes an NPU if it can, and else the simulator.
    pub backend: Option<Target>,
    pub npu: NpuChoice,
    /// What programs are told that they run on.
    pub device: Option<Device>,
    pub timeout: Option<Duration>,
    /// Added to every design.
    pub design: DesignOptions,
    /// The script that the command runs, if it is one of ours to run. Its options serve each design.
    pub script: Option<Design>,
    /// Keeps each design's findings apart, for `check`.
    pub checks_each_design: bool,
    pub no_sanitize: bool,
    pub schedule_seed: Option<u64>,
    /// Sends the command's stdout to stderr.
    pub stdout_is_reserved: bool,
}

impl ExecOptions {
    pub(super) fn for_script(mut self, script: &Design) -> Self {
        self.device = script.selection.device;
        self.design.allow.extend(script.allowed.iter().cloned());
        self.script = Some(script.clone());
        self
    }
}
