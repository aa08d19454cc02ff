//! The machine's state, and how it is configured.

use std::collections::{HashMap, VecDeque};
use std::rc::Rc;
use std::sync::Arc;

use super::actions::{Action, Actions};
use super::config::{Config, Start};
use super::cores::{CascadeWord, Request};
use super::dma::Dma;
use super::events::{Event, Hazard, Observer};
use super::locks::Locks;
use super::memory::Memories;
use super::scheduler::{Actor, Attempt, DmaId, Scheduler, SinkId, SourceId, Wait};
use super::streams::Streams;
use super::table::Table;
use crate::arch::{Bundle, Channel, DmaDirection, LockId, LockUse, Memory, Port, TileId};
use crate::diagnostic::Span;

/// Its state lasts from one sequence to the next.
#[derive(Debug)]
pub(crate) struct Machine<O> {
    pub config: Arc<Config>,
    pub observer: O,
    pub scheduler: Scheduler,
    pub sequencer: Sequencer,
    /// By core.
    pub ports: Vec<Ports>,
    pub dmas: Vec<Dma>,
    dma_ids: HashMap<Channel, DmaId>,
    pub locks: Locks,
    pub table: Table,
    pub streams: Streams,
    /// About one for each instruction or transfer so far.
    pub steps: u64,
    /// Whether no action has run since it was configured.
    pub(super) is_fresh: bool,
    /// Kept only to save allocating.
    pub(super) scratch: Vec<u8>,
}

/// The control processor.
#[derive(Debug, Default)]
pub(crate) struct Sequencer {
    pub actions: Rc<Actions>,
    pub next: usize,
    /// What held up the next action, although the device would not have waited for it.
    pub(super) raced: Option<Wait>,
    /// Where it waited when streams were first allowed to hold words.
    pub(super) stalled: Option<Span>,
}

impl Sequencer {
    pub fn rest(&self) -> &[(Action, Span)] {
        &self.actions.list[self.next..]
    }
}

/// How a core is connected to the array.
#[derive(Debug, Default)]
pub(crate) struct Ports {
    pub source: Option<SourceId>,
    pub sink: Option<SinkId>,
    /// The cores at the other ends of its cascades.
    pub upstream: Option<usize>,
    pub downstream: Option<usize>,
    /// What the one upstream has put.
    pub(super) cascade: VecDeque<CascadeWord>,
    /// What the core is waiting for.
    pub(super) request: Option<(Request, Span)>,
    /// What its last request fetched.
    pub(super) received: Vec<u8>,
}

impl<O: Observer> Machine<O> {
    /// It does nothing until it is [configured](Self::configure). A seed picks another legal order of
    /// turns than the usual one.
    pub fn new(config: Arc<Config>, schedule_seed: Option<u64>, observer: O) -> Self {
        let mut machine = Self {
            config: Arc::clone(&config),
            observer,
            scheduler: Scheduler::new(schedule_seed),
            sequencer: Sequencer::default(),
            ports: Vec::new(),
            dmas: Vec::new(),
            dma_ids: HashMap::new(),
            locks: Locks::new(config.locks.len()),
            table: Table::new(config.tiles.len()),
            streams: Streams::new(&config.flows),
            steps: 0,
            is_fresh: true,
            scratch: Vec::new(),
        };
        let routed = config.flows.iter().flat_map(|it| it.channels());
        for channel in config.starts.iter().map(|it| it.channel).chain(routed) {
            machine.dma(channel);
        }
        config
            .core_tiles
            .iter()
            .for_each(|&it| machine.add_core(it));
        machine
    }

    fn add_core(&mut self, tile: TileId) {
        let (config, actor) = (&self.config, Actor::Core(self.ports.len()));
        let port = Port {
            tile,
            bundle: Bundle::Core,
            index: 0,
        };
        let cascades = || config.cascades.iter();
        self.ports.push(Ports {
            source: self.streams.attach_writer(port, actor),
            sink: self.streams.attach_reader(port, actor),
            upstream: (cascades().find(|it| it.1 == tile)).and_then(|it| config.core_at(it.0)),
            downstream: (cascades().find(|it| it.0 == tile)).and_then(|it| config.core_at(it.1)),
            ..Ports::default()
        });
    }

    /// Puts the array in its initial state, and sets its channels and cores going. Memory that has
    /// no initial values is left as it is.
    pub fn configure(&mut self, memories: &mut impl Memories) {
        let config = Arc::clone(&self.config);
        for (buffer, index) in config.buffers.iter().zip(0..) {
            if buffer.initial.is_some()
                && let Some(memory) = memories.bytes(Memory::Tile(index))
            {
                buffer.initialise(memory);
            }
        }
        for id in self.dma_ids() {
            self.reset_channel(id);
            self.dmas[id].tokens = 0;
        }
        self.streams.clear();
        self.locks = Locks::new(config.locks.len());
        for (lock, id) in config.locks.iter().zip(0..) {
            self.set_lock(LockId(id), lock.initial);
        }
        for (slot, descriptor) in &config.descriptors {
            self.table.write(*slot, Arc::clone(descriptor));
        }
        config.starts.iter().for_each(|it| self.start_channel(it));
        for (core, ports) in self.ports.iter_mut().enumerate() {
            ports.cascade.clear();
            ports.request = None;
            self.scheduler.wake(Actor::Core(core));
        }
    }

    pub fn dma_ids(&self) -> impl Iterator<Item = DmaId> + use<O> {
        (0..self.dmas.len() as u32).map(DmaId)
    }

    pub fn actors(&self) -> impl Iterator<Item = Actor> + use<O> {
        let cores = (0..self.ports.len()).map(Actor::Core);
        let dmas = self.dma_ids().map(Actor::Dma);
        std::iter::once(Actor::Sequence).chain(cores).chain(dmas)
    }

    /// A channel gets its state when it is first named.
    pub(super) fn dma(&mut self, channel: Channel) -> DmaId {
        *self.dma_ids.entry(channel).or_insert_with(|| {
            let (mut dma, actor) = (Dma::new(channel), Actor::Dma(DmaId(self.dmas.len() as u32)));
            match channel.way {
                DmaDirection::Mm2s => {
                    dma.source = self.streams.attach_writer(channel.port(), actor)
                }
                DmaDirection::S2mm => dma.sink = self.streams.attach_reader(channel.port(), actor),
            }
            dma.is_traced = dma.sink.is_some_and(|it| self.streams.is_traced(it));
            DmaId::push(&mut self.dmas, dma)
        })
    }

    pub(super) fn start_channel(&mut self, start: &Start) {
        let id = self.dma(start.channel);
        self.dmas[id].pad_value = start.pad_value;
        self.enqueue(id, start.first, start.executions, false, start.span);
    }

    pub(super) fn enqueue(&mut self, id: DmaId, first: u16, runs: u64, token: bool, span: Span) {
        self.dmas[id].enqueue(first, runs, token, span);
        self.observer.observe(Event::TaskQueued(id));
        self.scheduler.wake(Actor::Dma(id));
    }

    pub(super) fn reset_channel(&mut self, id: DmaId) {
        self.dmas[id].reset();
        if let Some(source) = self.dmas[id].source {
            self.streams.end_packet(source, &mut self.scheduler);
        }
        self.scheduler.wake(Actor::Dma(id));
    }

    #[inline]
    pub(super) fn use_lock(&mut self, actor: Actor, wanted: LockUse, span: Span) -> Attempt {
        if self.locks.apply(actor, wanted, &mut self.scheduler)? {
            self.hazard(Hazard::LockOverflow(wanted.lock), span);
        }
        self.observer.observe(Event::LockUsed(actor, wanted));
        Ok(())
    }

    pub(super) fn set_lock(&mut self, lock: LockId, value: i64) {
        self.locks.set(lock, value, &mut self.scheduler);
        self.observer.observe(Event::LockSet(lock, value));
    }

    #[cold]
    pub(super) fn hazard(&mut self, hazard: Hazard, span: Span) {
        self.observer.observe(Event::Hazard(hazard, span));
    }
}
