//! Launches with their checked arguments, as a device takes them.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use super::backend::Memory;
use super::program::Routine;
use super::storage::Storage;
use crate::arch::Direction;

/// Launches that are submitted as one. Batches are reused, so that a run allocates nothing.
#[derive(Clone, Debug, Default)]
pub(super) struct Batch {
    pub steps: Vec<Step>,
    pub values: Vec<Value>,
}

#[derive(Clone, Debug)]
pub(super) struct Step {
    pub routine: Arc<Routine>,
    /// Indices into the batch's values.
    pub values: Range<usize>,
    pub timeout: Option<Duration>,
}

#[derive(Clone, Debug)]
pub(super) enum Value {
    Buffer(Region),
    /// The bits of the declared type, zero-extended.
    Scalar(u64),
}

/// Part of a buffer, and what a launch does with it.
#[derive(Clone, Debug)]
pub(super) struct Region {
    pub storage: Arc<Storage>,
    /// Starts on a multiple of 4.
    pub bytes: Range<usize>,
    pub direction: Direction,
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

    pub fn clear(&mut self) {
        self.steps.clear();
        self.values.clear();
    }
}

impl Value {
    pub fn region(&self) -> Option<&Region> {
        match self {
            Self::Buffer(region) => Some(region),
            Self::Scalar(_) => None,
        }
    }
}

impl Region {
    /// The whole buffer, as the type that the back end allocated.
    pub fn memory<M: Memory>(&self) -> &M {
        let memory: &dyn Any = &*self.storage.memory;
        memory
            .downcast_ref()
            .expect("a run takes only its own session's buffers")
    }
}
