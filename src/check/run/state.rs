//! What messages call the parts of the machine: the design's own names, where it has them.

use std::fmt;

use super::dma::DmaId;
use super::scheduler::Actor;
use super::{Machine, Memory};
use crate::design::{Channel, LockId};
use crate::diagnostic::{Code, Diagnostic, Error, ErrorKind, Span};

impl Machine<'_> {
    pub(super) fn actor_name(&self, actor: Actor) -> String {
        match actor {
            Actor::Sequence => "the sequence".into(),
            Actor::Core(core) => self.model.core_name(core),
            Actor::Dma(id) => self.dma_name(id),
        }
    }

    /// Such as `@in`, or else `MM2S 0 of shim tile (0, 0)`.
    pub(super) fn dma_name(&self, id: DmaId) -> String {
        self.channel_name(self.dmas[id].channel)
    }

    pub(super) fn channel_name(&self, channel: Channel) -> String {
        let fifo = self
            .layout
            .fifo_on(channel)
            .map(|it| &self.model.fifos[it].name);
        let mut allocations = self.model.allocations.iter();
        let allocation = || Some(&allocations.find(|it| it.channel == channel)?.name);
        (fifo.or_else(allocation))
            .map_or_else(|| self.physical_name(channel), |name| format!("@{name}"))
    }

    pub(super) fn physical_name(&self, Channel { tile, way, index }: Channel) -> String {
        format!("{way} {index} of {}", self.model.tile_name(tile))
    }

    /// The FIFO or flow that a channel carries.
    pub(super) fn dma_span(&self, id: DmaId) -> Option<Span> {
        self.channel_span(self.dmas[id].channel)
    }

    pub(super) fn channel_span(&self, channel: Channel) -> Option<Span> {
        let mut flows = self.layout.flows.iter();
        Some(
            flows
                .find(|flow| flow.channels().any(|it| it == channel))?
                .span,
        )
    }

    /// Such as `lock %ready`, or `a free object of @out`.
    pub(super) fn lock_name(&self, lock: LockId) -> String {
        let name = &self.layout.locks[lock].name;
        match self.layout.pool_of(lock) {
            Some((_, true)) => format!("room in {name}"),
            Some((_, false)) => format!("an object of {name}"),
            None => format!("lock {name}"),
        }
    }

    pub(super) fn memory_name(&self, memory: Memory) -> String {
        match memory {
            Memory::Tile(buffer) => self.layout.buffers[buffer as usize].name.clone(),
            Memory::Host(index) => {
                let sequence = self.model.sequence.as_ref();
                let argument = sequence.and_then(|it| it.arguments.get(index as usize));
                format!(
                    "argument {}",
                    argument.map_or(index.to_string(), |it| it.name.clone())
                )
            }
        }
    }

    /// A fault that is certain.
    pub(super) fn fault(&self, code: Code, report: Diagnostic) -> Error {
        let report = match self.launches {
            0 | 1 => report,
            launch => report.note(format!(
                "this is launch {launch}; the array keeps its state between launches"
            )),
        };
        Error::from_diagnostic(ErrorKind::Design, report.coded(code))
    }

    /// The machine cannot tell how the run goes on.
    pub(super) fn undecided(&self, span: Span, why: impl fmt::Display) -> Error {
        Error::new(ErrorKind::Unsupported, why.to_string()).label(self.model.place(span), "")
    }
}
