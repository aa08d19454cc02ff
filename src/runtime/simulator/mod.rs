//! The simulator as a back end.

mod blocking;

use std::os::fd::AsFd;
use std::sync::{Arc, OnceLock};

use super::Session;
use super::backend::{Allocation, Backend, HostView, Loaded, Memory, Request};
use super::batch::Value;
use crate::arch::Target;
use crate::diagnostic::{Diagnostic, Result};
use crate::sim::{Invocation, Pool, Region, Settings, SharedMemory, Simulation, os_error};
use blocking::{Executor, Launch};

impl Session {
    /// A session on the CPU simulator, which runs artifacts built for [`Target::Simulator`].
    ///
    /// Each loaded program has a process of its own, so a kernel that crashes or never returns only
    /// fails its run.
    pub fn simulator() -> Self {
        Self::simulator_with(Settings::default())
    }

    pub(crate) fn simulator_with(settings: Settings) -> Self {
        Self::new(Simulator {
            settings,
            pool: OnceLock::new(),
        })
    }
}

#[derive(Debug)]
struct Simulator {
    settings: Settings,
    /// Made at its first use, where a failure can be reported.
    pool: OnceLock<Arc<Pool>>,
}

impl Simulator {
    fn pool(&self) -> Result<&Arc<Pool>> {
        match self.pool.get() {
            Some(pool) => Ok(pool),
            None => Pool::new().map(|pool| self.pool.get_or_init(|| pool)),
        }
    }
}

impl Backend for Simulator {
    fn target(&self) -> Target {
        Target::Simulator
    }

    fn allocate(&self, bytes: usize) -> Result<Allocation> {
        let memory = self.pool()?.allocate(bytes)?;
        let host = HostView::of_file(self.pool()?.as_fd(), memory.offset, bytes);
        Ok(Allocation {
            host: host.map_err(|cause| os_error(&format!("map {bytes} bytes"), cause))?,
            device: Arc::new(memory),
        })
    }

    fn load(&self, request: Request<'_>) -> Result<Loaded> {
        let (pool, settings) = (Arc::clone(self.pool()?), self.settings.clone());
        Loaded::threaded(Simulation::load(request.artifact, pool, settings)?)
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
                writable: region.direction.is_written(),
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
