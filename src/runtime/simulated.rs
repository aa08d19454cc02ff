//! The simulator as a back end.

use std::os::fd::AsFd;
use std::sync::Arc;

use super::Session;
use super::backend::{Allocation, Backend, HostView, Loaded, Memory, Request};
use super::batch::Value;
use super::threaded::{Executor, Launch};
use crate::diagnostic::{Diagnostic, Result};
use crate::sim::{Invocation, Region, Settings, SharedMemory, Simulation, refused};
use crate::target::Target;

impl Session {
    /// A session on the CPU simulator, which runs artifacts built for [`Target::Simulator`].
    ///
    /// Each loaded program has a process of its own, so a kernel that crashes or never returns only
    /// fails its run.
    pub fn simulator() -> Self {
        Self::simulator_with(Settings::default())
    }

    pub(crate) fn simulator_with(settings: Settings) -> Self {
        Self::new(Simulator(settings))
    }
}

#[derive(Debug)]
struct Simulator(Settings);

impl Backend for Simulator {
    fn target(&self) -> Target {
        Target::Simulator
    }

    fn allocate(&self, bytes: usize) -> Result<Allocation> {
        let memory = SharedMemory::new(bytes)?;
        let host = HostView::of_file(memory.as_fd(), bytes);
        Ok(Allocation {
            host: host.map_err(|cause| refused(&format!("map {bytes} bytes"), cause))?,
            device: Arc::new(memory),
        })
    }

    fn load(&self, request: Request<'_>) -> Result<Loaded> {
        Loaded::threaded(Simulation::load(request.artifact, self.0.clone())?)
    }
}

impl Memory for SharedMemory {}

impl Executor for Simulation {
    fn execute(&mut self, launch: Launch<'_>) -> Result<Vec<Diagnostic>> {
        let (mut buffers, mut scalars) = (Vec::new(), Vec::new());
        for value in launch.arguments {
            buffers.push(value.region().map(|region| Region {
                memory: region.memory(),
                range: region.bytes.clone(),
            }));
            if let Value::Scalar(bits) = value {
                scalars.push(*bits);
            }
        }
        self.run(Invocation {
            buffers: &buffers,
            scalars: &scalars,
            control_code: launch.control_code,
            timeout: launch.timeout,
        })
    }

    fn timeline(&mut self) -> Option<String> {
        self.timeline()
    }
}
