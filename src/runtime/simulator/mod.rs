//! The simulator as a back end.

mod array;
mod context;
mod memory;
mod seats;

use std::sync::{Arc, OnceLock};

use array::{Array, Code, Member};
use context::SimulatorContext;
use memory::MappedMemory;
use seats::Seats;

use super::LoadOptions;
use super::backend::{Backend, Context, ContextKey, Image, LoadedCode};
use super::memory::Memory;
use crate::arch::{Device, Footprint, Generation, Target};
use crate::artifact::Artifact;
use crate::diagnostic::Result;
use crate::format::ControlCode;
use crate::profile::ProfileOptions;
use crate::sim::{Pool, Settings};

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
        self.0.record = record.then(|| self.0.record.take().unwrap_or_default());
        self
    }

    /// Records what [`Program::profile`](crate::Program::profile) gives, and a timeline too.
    pub fn profile(mut self, options: ProfileOptions) -> Self {
        self.0.record = Some(options);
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
    seats: Seats,
}

impl Simulator {
    pub fn new(SimulatorOptions(settings): SimulatorOptions) -> Self {
        Self {
            settings,
            pool: OnceLock::new(),
            seats: Seats::default(),
        }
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
        Ok(Arc::new(MappedMemory::new(self.pool()?, bytes)?))
    }

    fn open_image(
        &self,
        artifact: &Artifact,
        _: Option<&ControlCode>,
        options: &LoadOptions,
    ) -> Result<Box<dyn Image>> {
        let member = Member {
            artifact: artifact.clone(),
            pool: Arc::clone(self.pool()?),
            settings: self.settings.clone(),
        };
        // On an NPU all programs of one design share an array. That shows only in the state that it keeps.
        let shared_as = match &artifact.fused {
            Some(fusion) => Some(fusion.digest.clone()),
            None => options.keeps_state.then(|| artifact.identity().to_string()),
        };
        Ok(Box::new(SimulatorImage {
            member: Arc::new(member),
            key: shared_as.map(|it| (it.as_bytes().into(), options.hints)),
            seats: self.seats.clone(),
        }))
    }
}

#[derive(Debug)]
struct SimulatorImage {
    member: Arc<Member>,
    key: Option<ContextKey>,
    seats: Seats,
}

impl Image for SimulatorImage {
    fn context_key(&self) -> Option<ContextKey> {
        self.key.clone()
    }

    fn create_context(&self) -> Result<Box<dyn Context>> {
        let device = self.member.artifact.device();
        let seat = (self.seats).take(device.map_or(Generation::Npu2, Device::generation))?;
        let mut array = Array::default();
        array.switch_to(&self.member)?;
        SimulatorContext::start(array, seat)
    }

    fn load_code(&self, code: Option<(&ControlCode, &Footprint)>) -> Result<LoadedCode> {
        Ok(Arc::new(Code {
            member: Arc::clone(&self.member),
            control_code: code.map(|(code, _)| code.to_bytes()),
        }))
    }
}
