//! The simulator as a back end.

mod blocking;

use std::ops::Range;
use std::os::fd::AsFd;
use std::ptr::NonNull;
use std::sync::{Arc, OnceLock};

use blocking::{BlockingBackend, BlockingContext};

use super::LoadOptions;
use super::backend::{Backend, Context, Image, LoadedCode, Step, Value};
use super::memory::Memory;
use crate::arch::{Footprint, Target};
use crate::artifact::Artifact;
use crate::diagnostic::{Diagnostic, Result};
use crate::format::ControlCode;
use crate::os::{CancelToken, Mapping};
use crate::sim::{Invocation, Pool, Region, Settings, SharedMemory, Simulation, os_error};

/// Choices for [`Session::simulator_with`](crate::Session::simulator_with).
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct SimulatorOptions(pub(crate) Settings);

impl SimulatorOptions {
    /// The fixed schedule, and no timeline.
    pub fn new() -> Self {
        Self::default()
    }

    /// Lets cores and DMAs take turns in another legal order, to expose races.
    pub fn schedule_seed(mut self, seed: u64) -> Self {
        self.0.schedule_seed = Some(seed);
        self
    }

    /// Whether to record what [`Program::timeline`](crate::Program::timeline) gives.
    pub fn timeline(mut self, record: bool) -> Self {
        self.0.record = record;
        self
    }

    /// Starts this `npu-build`, which must be of the same release, as each program's worker process.
    /// By default the worker is the host program, started again.
    pub fn worker(mut self, program: impl Into<std::path::PathBuf>) -> Self {
        self.0.worker = Some(program.into());
        self
    }
}

#[derive(Debug)]
pub(super) struct Simulator {
    settings: Settings,
    /// Made at its first use, where a failure can be reported.
    pool: OnceLock<Arc<Pool>>,
}

impl Simulator {
    pub fn new(SimulatorOptions(settings): SimulatorOptions) -> Self {
        let pool = OnceLock::new();
        Self { settings, pool }
    }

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

    fn allocate(&self, bytes: usize) -> Result<Arc<dyn Memory>> {
        let part = self.pool()?.allocate(bytes)?;
        let mapping = Mapping::shared(self.pool()?.as_fd(), part.offset, bytes);
        let mapping = mapping.map_err(|cause| os_error(&format!("map {bytes} bytes"), cause))?;
        Ok(Arc::new(MappedMemory { mapping, part }))
    }

    fn open_image(
        &self,
        artifact: &Artifact,
        _: Option<&ControlCode>,
        _: &LoadOptions,
    ) -> Result<Box<dyn Image>> {
        Ok(Box::new(SimulatorImage {
            artifact: artifact.clone(),
            pool: Arc::clone(self.pool()?),
            settings: self.settings.clone(),
        }))
    }
}

#[derive(Debug)]
struct MappedMemory {
    mapping: Mapping,
    part: SharedMemory,
}

#[allow(unsafe_code)]
// SAFETY: `self` owns the mapping, and a worker maps only a run's outputs as writable.
unsafe impl Memory for MappedMemory {
    fn host(&self, bytes: Range<usize>) -> NonNull<[u8]> {
        self.mapping.part(bytes)
    }

    #[cfg(feature = "cli")]
    fn share(self: Arc<Self>) -> Result<(std::os::fd::OwnedFd, u64)> {
        let file = self.part.pool.as_fd().try_clone_to_owned();
        let file = file.map_err(|cause| os_error("share a buffer", cause))?;
        Ok((file, self.part.offset))
    }
}

#[derive(Debug)]
struct SimulatorImage {
    artifact: Artifact,
    pool: Arc<Pool>,
    settings: Settings,
}

impl Image for SimulatorImage {
    fn create_context(&self) -> Result<Box<dyn Context>> {
        let (pool, settings) = (Arc::clone(&self.pool), self.settings.clone());
        BlockingContext::start(Simulation::load(&self.artifact, pool, settings)?)
    }

    fn load_code(&self, code: Option<(&ControlCode, &Footprint)>) -> Result<LoadedCode> {
        Ok(Arc::new(code.map(|(code, _)| code.to_bytes())))
    }
}

impl BlockingBackend for Simulation {
    fn execute(
        &mut self,
        step: &Step,
        arguments: &[Value],
        cancel: &CancelToken,
    ) -> Result<Vec<Diagnostic>> {
        let (mut buffers, mut scalars) = (Vec::new(), Vec::new());
        for value in arguments {
            buffers.push(value.region().map(|region| Region {
                memory: &region.memory::<MappedMemory>().part,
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
            control_code: step.code::<Option<Vec<u8>>>().as_deref(),
            timeout: step.timeout,
            cancel,
        })
    }

    fn take_checking_time(&mut self) -> std::time::Duration {
        self.take_trial_time()
    }

    fn timeline(&mut self) -> Option<String> {
        self.timeline()
    }
}
