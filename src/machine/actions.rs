//! What a sequence does to the array, as a flat list.
//!
//! A sequence never reads from the array, so it can be evaluated before it runs. The same list comes
//! from compiled control code.

use std::sync::Arc;

use super::config::{Endpoint, FifoId, PdiId};
use crate::arch::{Channel, Descriptor, LockId, Slot, TileId, TraceRegisters};
use crate::diagnostic::Span;

#[derive(Debug, Default)]
pub(crate) struct Actions {
    pub list: Vec<(Action, Span)>,
    /// How many at the start belong to the first launch alone.
    pub set_up: usize,
    /// Whether 0 stands in for a parameter that moves a transfer within its host buffer.
    pub has_unknown_offsets: bool,
    /// The first task for which its tile had no descriptor left.
    pub exhausted: Option<(TileId, Span)>,
    /// Whether it waits for room before it queues a task, as newer compilers make it do.
    pub polls_queues: bool,
    /// What it tells the trace units to record.
    pub trace_registers: TraceRegisters,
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
    /// Waits until a channel has at most so many tasks, counting the one that runs.
    Poll(Channel, usize),
    /// Sets the bits of `mask` in a word of a tile's buffer. `None` stands for an unknown value.
    Store {
        buffer: u32,
        byte: u32,
        value: Option<u32>,
        mask: u32,
    },
    /// Adds to the 48 bits at a byte of a tile's buffer, and clears the lowest two.
    Add {
        buffer: u32,
        byte: u32,
        amount: Option<i64>,
    },
    SetLock(LockId, i64),
    ResetChannel(Channel),
    /// Sets either bit of a core's control register, or leaves it.
    ControlCore {
        tile: TileId,
        reset: Option<bool>,
        enable: Option<bool>,
    },
    ResetFifo(FifoId),
    /// Loads a PDI. With `None`, it only resets the array.
    Configure(Option<PdiId>),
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
