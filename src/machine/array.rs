//! The machine's state, and how it is configured.

use std::collections::{HashMap, VecDeque};
use std::rc::Rc;
use std::sync::Arc;

use super::actions::{Action, Actions};
use super::config::{Config, PdiId, Start};
use super::cores::{CascadeWord, Request};
use super::dma::Dma;
use super::events::{Event, Hazard, Observer};
use super::locks::Locks;
use super::registers::Recorder;
use super::scheduler::{Actor, Attempt, DmaId, Scheduler, SinkId, SourceId, Wait};
use super::streams::Streams;
use super::table::Table;
use crate::arch::{Bundle, Channel, DmaDirection, Flow, LockId, LockUse, Port, TileId};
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
    pub control_ports: Vec<ControlPort>,
    /// Turns the writes of control packets into actions.
    pub(super) packet_decoder: Recorder<Arc<Config>>,
    pub loaded: Option<PdiId>,
    /// Each PDI that has been loaded, the latest last.
    pub(super) history: Vec<PdiId>,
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
    /// The two bits of its control register. A core that ends clears the first.
    pub is_enabled: bool,
    pub is_in_reset: bool,
    /// What the one upstream has put.
    pub(super) cascade: VecDeque<CascadeWord>,
    /// What the core is waiting for.
    pub(super) request: Option<(Request, Span)>,
    /// What its last request fetched.
    pub(super) received: Vec<u8>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct ControlPort {
    pub tile: TileId,
    pub sink: SinkId,
    /// Where it sends what a packet reads.
    pub source: Option<SourceId>,
    /// Of a flow that leads to it.
    pub span: Span,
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
            control_ports: Vec::new(),
            packet_decoder: Recorder::new(Arc::clone(&config), Span::default()),
            loaded: None,
            history: Vec::new(),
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
        config
            .flows
            .iter()
            .for_each(|it| machine.add_control_port(it));
        machine
    }

    fn add_control_port(&mut self, flow: &Flow) {
        let (port, actor) = (
            flow.destination,
            Actor::ControlPort(self.control_ports.len()),
        );
        if port.bundle == Bundle::Control
            && self.control_ports.iter().all(|it| it.tile != port.tile)
            && let Some(sink) = self.streams.attach_reader(port, actor)
        {
            let source = self.streams.attach_writer(port, actor);
            self.control_ports.push(ControlPort {
                tile: port.tile,
                sink,
                source,
                span: flow.span,
            });
        }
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

    pub fn dma_ids(&self) -> impl Iterator<Item = DmaId> + use<O> {
        (0..self.dmas.len() as u32).map(DmaId)
    }

    pub fn actors(&self) -> impl Iterator<Item = Actor> + use<O> {
        let cores = (0..self.ports.len()).map(Actor::Core);
        let dmas = self.dma_ids().map(Actor::Dma);
        let ports = (0..self.control_ports.len()).map(Actor::ControlPort);
        std::iter::once(Actor::Sequence)
            .chain(cores)
            .chain(dmas)
            .chain(ports)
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

    /// Does nothing for a PDI that is not loaded.
    pub(super) fn start_channel(&mut self, start: &Start) {
        if Some(self.config.tiles[start.channel.tile].pdi) != self.loaded {
            return;
        }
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
        self.locks.withdraw(Actor::Dma(id), &mut self.scheduler);
        if let Some(source) = self.dmas[id].source {
            self.streams.end_packet(source, &mut self.scheduler);
        }
        self.scheduler.wake(Actor::Dma(id));
    }

    #[inline(always)]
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
