//! What a sequence does to the array, as a flat list.
//!
//! A sequence never reads from the array, so it can be evaluated before it runs. The same list comes
//! from compiled control code, and it tells how far each host buffer is used.

mod evaluate;
mod registers;

use std::collections::HashMap;
use std::sync::Arc;

use super::code::Memory;
use super::{Channel, Descriptor, Endpoint, FifoId, LockId, Model, Slot, TileId};
use crate::diagnostic::{Error, ErrorKind, Result, Span};
use crate::target::{DescriptorFile, Way};

/// Some 40 times the longest public sequence.
const MAX_ACTIONS: usize = 2 << 20;

#[derive(Debug, Default)]
pub(crate) struct Script {
    pub actions: Vec<(Action, Span)>,
    /// By parameter. There may be more than the sequence declares: see [`Recorder::patch`].
    pub uses: Vec<HostUse>,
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

/// What the transfers do with one host buffer.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct HostUse {
    pub read: bool,
    pub written: bool,
    /// One past the last byte.
    pub extent: u64,
    /// The transfer that reaches furthest.
    pub furthest: Span,
}

/// Builds a script, following what the descriptors hold as it goes.
#[derive(Debug)]
pub(crate) struct Recorder<'m> {
    model: &'m Model,
    script: Script,
    /// Each descriptor that the script has written, and how often it has been queued since.
    table: HashMap<Slot, (Descriptor, u64)>,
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

    pub fn finish(self) -> Script {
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
        self.table.insert(slot, (descriptor.clone(), 0));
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
            next = self
                .table
                .get(&slot)
                .and_then(|(descriptor, _)| descriptor.next);
        }
        // A chain that leads back into itself never ends.
        let queued = if next.is_some() { u64::MAX } else { executions };
        for number in chain {
            self.note_use(
                Slot {
                    tile: endpoint.tile(),
                    number,
                },
                endpoint.way(),
                queued,
            );
        }
        self.record(Action::Push {
            endpoint,
            first,
            executions,
            issue_token,
        })
    }

    fn note_use(&mut self, slot: Slot, way: Way, executions: u64) {
        let Some((descriptor, queued)) = self.table.get_mut(&slot) else {
            return;
        };
        *queued = queued.saturating_add(executions);
        if let Memory::Host(parameter) = descriptor.memory {
            let uses = &mut self.script.uses;
            uses.resize(uses.len().max(parameter as usize + 1), HostUse::default());
            let used = &mut uses[parameter as usize];
            used.read |= way == Way::Mm2s;
            used.written |= way == Way::S2mm;
            if descriptor.end(*queued) > used.extent {
                (used.extent, used.furthest) = (descriptor.end(*queued), descriptor.span);
            }
        }
    }

    pub fn unsupported(&self, what: impl std::fmt::Display) -> Error {
        self.model.unsupported(self.span, what)
    }

    fn error(&self, message: impl Into<String>) -> Error {
        Error::new(ErrorKind::Design, message).label(self.model.place(self.span), "")
    }
}
