//! What a sequence does to the array, as a flat list.
//!
//! A sequence never reads from the array, so it can be evaluated before it runs. The same list comes
//! from compiled control code.

use std::sync::Arc;

use super::config::{Endpoint, FifoId};
use crate::arch::{Channel, Descriptor, LockId, Slot, TileId};
use crate::diagnostic::Span;

#[derive(Debug, Default)]
pub(crate) struct Actions {
    pub list: Vec<(Action, Span)>,
    /// The first task for which its tile had no descriptor left.
    pub exhausted: Option<(TileId, Span)>,
    /// Whether it waits for room before it queues a task, as newer compilers make it do.
    pub polls_queues: bool,
}

impl Actions {
    /// Whether it ever waits on such a channel.
    pub fn awaits(&self, is_meant: impl Fn(Endpoint) -> bool) -> bool {
        let mut actions = self.list.iter();
        actions.any(|(action, _)| matches!(*action, Action::Await(it) if is_meant(it)))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Action {
    WriteDescriptor(Slot, Arc<Descriptor>),
    Push {
        endpoint: Endpoint,
        first: u16,
        executions: u64,
        issue_token: bool,
    },
    /// Takes a token.
    Await(Endpoint),
    /// Sets the bits of `mask` in a word of a tile's buffer. `None` stands for an unknown value.
    Store {
        buffer: u32,
        byte: u32,
        value: Option<u32>,
        mask: u32,
    },
    SetLock(LockId, i64),
    ResetChannel(Channel),
    ResetCore(TileId),
    ResetFifo(FifoId),
    /// Configures the array again.
    Configure,
}

impl Action {
    /// Whether it differs from another only in where a descriptor starts in a host buffer.
    pub(super) fn has_shape_of(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::WriteDescriptor(slot, ours), Self::WriteDescriptor(same, theirs)) => {
                slot == same && ours.shape() == theirs.shape()
            }
            _ => self == other,
        }
    }
}
