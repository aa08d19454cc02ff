//! What a sequence does to the array, as a flat list.
//!
//! A sequence never reads from the array, so it can be evaluated before it runs. The same list comes
//! from compiled control code, and it tells how far each host buffer is used.

mod evaluate;
mod footprint;
mod registers;

use std::collections::HashMap;
use std::sync::Arc;

use super::{Channel, Descriptor, Endpoint, FifoId, LockId, Model, Slot, TileId};
use crate::arch::{DescriptorFile, Footprint};
use crate::diagnostic::{Error, ErrorKind, Result, Span};

/// Some 40 times the longest public sequence.
const MAX_ACTIONS: usize = 2 << 20;

#[derive(Debug, Default)]
pub(crate) struct Script {
    pub actions: Vec<(Action, Span)>,
    /// Its buffers go by parameter. There may be more than the sequence declares: see
    /// [`Recorder::patch`].
    pub footprint: Footprint,
    /// The first task for which its tile had no descriptor left.
    pub exhausted: Option<(TileId, Span)>,
    /// Whether it waits for room before it queues a task, as newer compilers make it do.
    pub polls_queues: bool,
}

impl Script {
    /// Whether it ever waits on such a channel.
    pub fn awaits(&self, is_meant: impl Fn(Endpoint) -> bool) -> bool {
        let mut actions = self.actions.iter();
        actions.any(|(action, _)| matches!(*action, Action::Await(it) if is_meant(it)))
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Action {
    Describe(Slot, Arc<Descriptor>),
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
    Reload,
}

/// Builds a script, following what the descriptors hold as it goes.
#[derive(Debug)]
pub(crate) struct Recorder<'m> {
    model: &'m Model,
    script: Script,
    /// Each descriptor that the script has written.
    table: HashMap<Slot, Descriptor>,
    file: DescriptorFile,
    /// Descriptors whose registers have changed since they were last queued.
    changed: HashMap<Slot, registers::Change>,
    /// The operation being recorded.
    pub span: Span,
}

impl<'m> Recorder<'m> {
    pub fn new(model: &'m Model, span: Span) -> Self {
        Self {
            model,
            script: Script::default(),
            table: HashMap::new(),
            file: DescriptorFile::default(),
            changed: HashMap::new(),
            span,
        }
    }

    pub fn finish(mut self) -> Script {
        self.script.footprint = footprint::of_actions(self.model, &self.script.actions);
        self.script
    }

    pub fn poll_queues(&mut self) {
        self.script.polls_queues = true;
    }

    fn record(&mut self, action: Action) -> Result<()> {
        if self.script.actions.len() == MAX_ACTIONS {
            return Err(self.unsupported(format!("a sequence of more than {MAX_ACTIONS} steps")));
        }
        self.script.actions.push((action, self.span));
        Ok(())
    }

    fn describe(&mut self, slot: Slot, descriptor: Descriptor) -> Result<()> {
        self.changed.remove(&slot);
        self.table.insert(slot, descriptor.clone());
        self.record(Action::Describe(slot, Arc::new(descriptor)))
    }

    fn push(
        &mut self,
        endpoint: Endpoint,
        first: u16,
        executions: u64,
        issue_token: bool,
    ) -> Result<()> {
        let mut chain = Vec::new();
        let mut next = Some(first);
        while let Some(number) = next.filter(|number| !chain.contains(number)) {
            chain.push(number);
            let slot = Slot {
                tile: endpoint.tile(),
                number,
            };
            self.apply_change(slot)?;
            next = self.table.get(&slot).and_then(|descriptor| descriptor.next);
        }
        self.record(Action::Push {
            endpoint,
            first,
            executions,
            issue_token,
        })
    }

    pub fn unsupported(&self, what: impl std::fmt::Display) -> Error {
        self.model.unsupported(self.span, what)
    }

    fn error(&self, message: impl Into<String>) -> Error {
        Error::new(ErrorKind::Design, message).label(self.model.place(self.span), "")
    }
}
