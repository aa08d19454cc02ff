//! What a device must provide. Arguments are checked, and runs kept in order, above this line.

use std::any::Any;
use std::fmt::Debug;
use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use super::LoadOptions;
use super::batch::Batch;
use super::queue::Queue;
pub(super) use super::xdna::HostView;
use crate::arch::{Device, Footprint, Target};
use crate::artifact::Artifact;
use crate::diagnostic::{Diagnostic, Error, Result};
use crate::format::ControlCode;

pub(super) trait Backend: Any + Debug + Send + Sync {
    fn target(&self) -> Target;

    /// Fails if designs for `device` cannot run here.
    fn admit(&self, _device: Device) -> Result<()> {
        Ok(())
    }

    /// Zeroed memory of `bytes`, which is not 0.
    fn allocate(&self, bytes: usize) -> Result<Allocation>;

    fn load(&self, request: Request<'_>) -> Result<Loaded>;
}

/// What to load. The artifact was built for this back end's target.
#[derive(Clone, Copy, Debug)]
pub(super) struct Request<'a> {
    pub artifact: &'a Artifact,
    /// The artifact's, decoded. An NPU always gets some.
    pub control_code: Option<&'a ControlCode>,
    pub options: &'a LoadOptions,
}

/// Memory that both the host and the device can reach.
#[derive(Debug)]
pub(super) struct Allocation {
    pub host: HostView,
    pub device: Arc<dyn Memory>,
}

/// The device's hold on an [`Allocation`]. The defaults suit a device that sees the CPU's caches.
pub(super) trait Memory: Any + Debug + Send + Sync {
    /// Writes these bytes back from the CPU's caches, and drops them there.
    fn flush(&self, _bytes: Range<usize>) {}

    /// Copies into part of this memory, so that it needs no flush before or after.
    fn store(&self, destination: &mut [u8], source: &[u8]) {
        destination.copy_from_slice(source);
    }
}

/// A design on a device. Programs with the same queue can be chained.
#[derive(Debug)]
pub(super) struct Loaded {
    pub queue: Arc<Queue>,
    pub code: Box<dyn Code>,
}

/// What one launch runs within a [`Context`]. It must not hold the context's queue.
pub(super) trait Code: Any + Debug + Send + Sync {
    /// The same kernel with other control code.
    fn variant(&self, control_code: &ControlCode) -> Result<Box<dyn Code>>;

    /// Fails if control code with this footprint cannot run in this context.
    fn admit(&self, _code: &ControlCode, _footprint: &Footprint) -> Result<()> {
        Ok(())
    }

    /// Where the kernel takes its arguments, if the device has fixed places for them.
    fn slots(&self) -> Option<&[Slot]> {
        None
    }
}

/// The place of one argument in a command. aiecc gives a scalar an address's place too.
#[derive(Clone, Debug)]
pub(super) struct Slot {
    pub is_buffer: bool,
    pub bytes: Range<usize>,
}

/// Runs batches in the order of their submission.
pub(super) trait Context: Debug + Send + Sync {
    /// Starts a batch, and gives it a ticket above all earlier ones. On failure, none of it ran.
    fn submit(&self, batch: &Batch) -> Result<u64>;

    /// Whether the device let go of this batch, and so of all earlier ones, by the deadline.
    fn wait(&self, ticket: u64, deadline: Option<Instant>) -> Result<bool>;

    /// How the oldest batch ended. Called once for each, after `wait` has seen it end.
    fn collect(&self) -> Result<Vec<Diagnostic>, Failure>;

    /// Whether the device itself ends a step that outlasts its timeout.
    fn enforces_timeouts(&self) -> bool {
        false
    }

    /// What has happened since loading, if the device keeps a record.
    fn timeline(&self) -> Option<String> {
        None
    }
}

#[derive(Debug)]
pub(super) struct Failure {
    /// The index in its batch of the step that failed.
    pub step: usize,
    pub error: Error,
    /// Whether the device gave the step up as hung, without knowing why.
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
