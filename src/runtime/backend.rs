//! What a back end implements, and the batches that it runs. Their arguments are already checked.

use std::any::Any;
use std::fmt::Debug;
use std::ops::Range;
use std::os::fd::BorrowedFd;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::memory::{Memory, cannot_share};
use super::npu::Npu;
use super::options::{Hints, LoadOptions};
use super::storage::Region;
use crate::arch::{Device, Footprint, Target};
use crate::artifact::Artifact;
use crate::diagnostic::{Diagnostic, Error, ErrorKind, Result};
use crate::format::ControlCode;
use crate::profile::Profile;

/// The most launches in one command: XRT's limit, and so the most that is known to work on hardware.
pub(super) const MAX_CHAINED: usize = 24;
const NO_FREE_CONTEXT: &str = "the NPU has no free context";
pub(super) const HEAP_IS_FULL: &str = "the NPU's heap is full";

pub(super) trait Backend: Debug + Send + Sync {
    /// What artifacts must be built for.
    fn target(&self) -> Target;

    fn npu(&self) -> Option<&Npu> {
        None
    }

    /// Fails if designs for `device` cannot run here.
    fn check_fits(&self, _device: Device) -> Result<()> {
        Ok(())
    }

    /// Zeroed memory of `bytes`, which is not 0.
    fn allocate(&self, bytes: usize) -> Result<Arc<dyn Memory>>;

    /// The memory of a dma-buf, and its size.
    fn import(&self, _dma_buf: BorrowedFd<'_>) -> Result<(Arc<dyn Memory>, usize)> {
        Err(cannot_share())
    }

    /// Reads and checks an artifact, given with its decoded control code. Nothing is loaded yet.
    fn open_image(
        &self,
        artifact: &Artifact,
        code: Option<&ControlCode>,
        options: &LoadOptions,
    ) -> Result<Box<dyn Image>>;
}

/// An artifact that suits a back end: the source of its contexts, and of the code that they run.
pub(super) trait Image: Debug + Send + Sync {
    /// Images with the same key can share a context.
    fn context_key(&self) -> Option<ContextKey> {
        None
    }

    /// Called again after each eviction. A full device gives [`no_free_context`].
    fn create_context(&self) -> Result<Box<dyn Context>>;

    /// Loads control code, or else the design's own sequence. Fails if the code does not fit.
    fn load_code(&self, code: Option<(&ControlCode, &Footprint)>) -> Result<LoadedCode>;

    /// Where the kernel takes its arguments, if the device has fixed places for them.
    fn slots(&self) -> Option<&[Slot]> {
        None
    }

    /// The buffer that holds an ELF's control packets, which the caller does not pass.
    fn packet_buffer(&self) -> Option<usize> {
        None
    }
}

/// What a context is made from, such as an xclbin, and the hints that it is loaded with.
pub(super) type ContextKey = (Arc<[u8]>, Hints);

/// What one step runs, as a type of the back end's own.
pub(super) type LoadedCode = Arc<dyn Any + Send + Sync>;

/// The place of one argument in a command. aiecc gives a scalar the room of an address too.
#[derive(Clone, Debug)]
pub(super) struct Slot {
    pub is_buffer: bool,
    pub bytes: Range<usize>,
}

/// A configured array. It runs batches in the order of their submission.
pub(super) trait Context: Debug + Send + Sync {
    /// Starts a batch. On failure, none of it ran.
    ///
    /// # Safety
    /// The code must stay within its regions, and write only to outputs. The caller must keep the
    /// batch alive, and the host away from what it writes, until [`Self::wait`] has seen it end.
    #[allow(unsafe_code)]
    unsafe fn submit(&self, batch: &Batch) -> Result<Receipt>;

    /// Whether this batch, and so all earlier ones, ended by the deadline.
    fn wait(&self, ticket: u64, deadline: Option<Instant>) -> Result<bool>;

    /// The oldest batch's warnings or failure. Called once for each, after `wait` has seen it end.
    fn collect(&self) -> Result<Vec<Diagnostic>, Failure>;

    /// Ends this batch early, if the device can. It then fails as interrupted.
    fn cancel(&self, _ticket: u64) {}

    /// Whether the device itself ends a step that outlasts its timeout.
    fn enforces_timeouts(&self) -> bool {
        false
    }

    /// What the design of this code has done since loading, if the device keeps a record.
    fn timeline(&self, _code: &LoadedCode) -> Option<String> {
        None
    }

    /// Of the latest run of this code's design, if the device takes one.
    fn profile(&self, _code: &LoadedCode) -> Option<Profile> {
        None
    }
}

/// What a context says of a batch that it has started.
#[derive(Clone, Copy, Debug)]
pub(super) struct Receipt {
    /// Above all earlier ones.
    pub ticket: u64,
    /// How many commands the driver got.
    pub dispatches: usize,
}

/// Launches that are submitted as one.
#[derive(Clone, Debug, Default)]
pub(super) struct Batch {
    pub steps: Vec<Step>,
    pub values: Vec<Value>,
}

#[derive(Clone, Debug)]
pub(super) struct Step {
    pub code: LoadedCode,
    /// Indices into the batch's values: one for each parameter, in order. On an NPU, one for each
    /// word of the scratchpad follows.
    pub values: Range<usize>,
    pub timeout: Option<Duration>,
}

#[derive(Clone, Debug)]
pub(super) enum Value {
    Buffer(Region),
    /// The bits of the declared type, zero-extended.
    Scalar(u64),
}

impl Batch {
    pub fn steps(&self) -> impl Iterator<Item = (&Step, &[Value])> {
        (self.steps.iter()).map(|step| (step, &self.values[step.values.clone()]))
    }

    pub fn regions(&self) -> impl Iterator<Item = &Region> {
        self.values.iter().filter_map(Value::region)
    }

    /// How long the whole may take, if every step has a limit.
    pub fn timeout(&self) -> Option<Duration> {
        (self.steps.iter()).try_fold(Duration::ZERO, |sum, step| sum.checked_add(step.timeout?))
    }
}

impl Step {
    pub fn code<T: Any>(&self) -> &T {
        (self.code.downcast_ref()).expect("a context runs only its own back end's code")
    }
}

impl Value {
    pub fn region(&self) -> Option<&Region> {
        match self {
            Self::Buffer(region) => Some(region),
            Self::Scalar(_) => None,
        }
    }

    /// Those of a scalar; 0 for a buffer.
    pub fn bits(&self) -> u64 {
        match self {
            Self::Buffer(_) => 0,
            Self::Scalar(bits) => *bits,
        }
    }
}

#[derive(Debug)]
pub(super) struct Failure {
    /// The index in its batch of the step that failed.
    pub step: usize,
    pub error: Error,
    /// Whether the device ended the step as hung, without knowing why.
    pub hung: bool,
    /// The index of the instruction that the firmware had reached, if it said.
    pub instruction: Option<usize>,
}

impl Failure {
    pub fn new(step: usize, error: Error) -> Self {
        Self {
            step,
            error,
            hung: false,
            instruction: None,
        }
    }
}

pub(super) fn no_free_context() -> Error {
    Error::new(ErrorKind::Unavailable, NO_FREE_CONTEXT)
}

/// Whether destroying another context may help. That also frees its PDIs.
pub(super) fn lacks_room(error: &Error) -> bool {
    error.message() == NO_FREE_CONTEXT || error.message().starts_with(HEAP_IS_FULL)
}

pub(super) fn no_thread(cause: std::io::Error) -> Error {
    Error::new(ErrorKind::Run, format!("cannot start a thread: {cause}"))
        .help("end some threads or processes, or raise `ulimit -u`")
}

pub(super) fn timed_out(limit: Duration) -> Error {
    let message = format!("the run did not finish within {limit:?}");
    Error::new(ErrorKind::Timeout, message)
}
