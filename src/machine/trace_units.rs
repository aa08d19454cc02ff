//! The array's trace units. They observe the machine's events, time them by a [`Clock`] of their
//! own, and leave packets in the host's buffer as an NPU's do.

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;

use super::clock::Clock;
use super::config::Config;
use super::costs::Costs;
use super::dma::Dma;
use super::events::{Event, Observer};
use super::memory::Memories;
use super::scheduler::{Actor, DmaId};
use super::timeline::{Activity, Interval, grown};
use super::work::Count;
use crate::arch::{
    Bundle, Flow, LockAction, Memory, Position, SwitchPort, TRACE_SLOTS, UnitKind, UnitSetup,
    WORD_BYTES,
};
use crate::format::trace_payloads;

/// For each slot. That is more than a buffer of 1 MiB holds.
const MAX_SPANS: usize = 1 << 19;
const PACKET_BYTES: u64 = 32;

/// An event that is modelled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Signal {
    Mark(u8),
    Call,
    Return,
    Vector,
    Acquire,
    Release,
    LockStall,
    StreamStall,
    TaskStart,
    TaskEnd,
    TransferEnd,
    Running,
}

impl Signal {
    /// From what [`UnitSetup::watched`] calls it.
    fn named(name: &str) -> Option<Self> {
        Some(match name {
            "INSTR_EVENT_0" => Self::Mark(0),
            "INSTR_EVENT_1" => Self::Mark(1),
            "INSTR_CALL" => Self::Call,
            "INSTR_RETURN" => Self::Return,
            "INSTR_VECTOR" => Self::Vector,
            "INSTR_LOCK_ACQUIRE_REQ" => Self::Acquire,
            "INSTR_LOCK_RELEASE_REQ" => Self::Release,
            "LOCK_STALL" | "STALLED_LOCK" => Self::LockStall,
            "STREAM_STALL" | "STREAM_STARVATION" | "STREAM_BACKPRESSURE" => Self::StreamStall,
            "START_TASK" => Self::TaskStart,
            "FINISHED_TASK" => Self::TaskEnd,
            "FINISHED_BD" | "PORT_TLAST" => Self::TransferEnd,
            "PORT_RUNNING" => Self::Running,
            _ => return None,
        })
    }
}

/// A part of a host buffer.
pub(crate) type HostBytes = (u32, Range<u64>);

#[derive(Debug)]
struct Unit {
    /// `None` if the stream drops it.
    header: Option<u32>,
    /// The channel that receives its packets. `None` if aiecc has yet to choose one.
    receiver: Option<DmaId>,
    spans: [Vec<Range<u64>>; TRACE_SLOTS],
}

#[derive(Debug)]
pub(crate) struct TraceUnits {
    clock: Clock,
    units: Vec<Unit>,
    /// By [`Actor::index`]: what is recorded of it, by which unit, and in which slot.
    listeners: Vec<Vec<(Signal, usize, usize)>>,
    launch_start: u64,
    /// The channels that are within a task.
    busy: HashSet<DmaId>,
    /// Where each receiver was first told to write in this launch.
    destinations: Vec<(Option<DmaId>, HostBytes)>,
    /// The most that a destination has been given, so that nothing of an earlier launch stays.
    longest: usize,
    /// The events that were asked for, and are not modelled.
    pub silent: BTreeSet<String>,
}

impl TraceUnits {
    pub fn new(costs: Costs, kernels: usize) -> Self {
        Self {
            clock: Clock::new(costs, vec![None; kernels]),
            units: Vec::new(),
            listeners: Vec::new(),
            launch_start: 0,
            busy: HashSet::new(),
            destinations: Vec::new(),
            longest: 0,
            silent: BTreeSet::new(),
        }
    }

    /// `declared` is where the packets of units with no route go.
    pub fn begin_launch(
        &mut self,
        config: &Config,
        dmas: &[Dma],
        setups: &[UnitSetup],
        declared: Option<HostBytes>,
    ) {
        self.clock.begin_launch();
        self.launch_start = self.clock.now(Actor::Sequence);
        (self.units, self.listeners) = Default::default();
        self.destinations = Vec::from_iter(declared.map(|it| (None, it)));
        let positions = config.assumed_positions();
        for setup in setups {
            self.listen(setup, config, dmas, &positions);
            let (tile, index) = (
                setup.unit.tile,
                (setup.unit.kind == UnitKind::Memory).into(),
            );
            let carries = |&&Flow {
                               source, packet_id, ..
                           }: &&Flow| {
                (
                    positions[source.tile.0 as usize],
                    source.bundle,
                    source.index,
                ) == (tile, Bundle::Trace, index)
                    && packet_id.is_none_or(|id| id == setup.packet.id)
            };
            let route = config.flows.iter().find(carries);
            let receives = |dma: &Dma| {
                dma.is_traced && route.is_some_and(|it| it.destination == dma.channel.port())
            };
            self.units.push(Unit {
                header: (route.is_none_or(|it| it.keeps_header))
                    .then(|| setup.packet.header(Some(tile))),
                receiver: dmas.iter().position(receives).map(|it| DmaId(it as u32)),
                spans: Default::default(),
            });
        }
    }

    /// Finds the actors whose events the next unit records.
    fn listen(&mut self, setup: &UnitSetup, config: &Config, dmas: &[Dma], positions: &[Position]) {
        let tile = setup.unit.tile;
        let cores = config.core_tiles.iter().enumerate();
        let cores = cores.map(|(core, &it)| (Actor::Core(core), it, None));
        let channels = (0..).zip(dmas).map(|(id, Dma { channel, .. })| {
            let kind = config.tiles[channel.tile].kind;
            let port = SwitchPort::of_channel(kind, channel.way, channel.index);
            (Actor::Dma(DmaId(id)), channel.tile, Some(port))
        });
        let actors: Vec<_> = (cores.chain(channels))
            .filter(|it| positions[it.1.0 as usize] == tile)
            .collect();
        for slot in (0..TRACE_SLOTS).filter(|&it| setup.events[it] != 0) {
            let (name, port) = setup.watched(slot);
            // The way that a stream takes between two tiles is not modelled.
            let is_known = port.map_or(!name.starts_with("PORT"), |it| {
                it.channel(tile.kind()).is_some()
            });
            let Some(signal) = Signal::named(name).filter(|_| is_known && setup.records_time)
            else {
                self.silent
                    .insert(setup.unit.kind.event_name(setup.events[slot]));
                continue;
            };
            for (actor, ..) in actors.iter().filter(|it| it.2 == port) {
                grown(&mut self.listeners, actor.index()).push((signal, self.units.len(), slot));
            }
        }
    }

    fn raise(&mut self, actor: Actor, signal: Signal, cycles: Range<u64>) {
        let listeners = self.listeners.get(actor.index()).into_iter().flatten();
        for &(_, unit, slot) in listeners.filter(|it| it.0 == signal && !cycles.is_empty()) {
            let [start, end] =
                [cycles.start, cycles.end].map(|it| 1 + it.saturating_sub(self.launch_start));
            let spans = &mut self.units[unit].spans[slot];
            let has_room = spans.len() < MAX_SPANS;
            match spans.last_mut() {
                Some(last) if last.end >= start => last.end = last.end.max(end),
                _ => spans.extend(has_room.then_some(start..end)),
            }
        }
    }

    fn pulse(&mut self, actor: Actor, signal: Signal, cycle: u64) {
        self.raise(actor, signal, cycle..cycle + 1);
    }

    /// `vector_cycles` belong to the call, if the interval is one.
    fn passed(&mut self, interval: Interval, vector_cycles: u64) {
        let Interval {
            actor, start, end, ..
        } = interval;
        match interval.activity {
            Activity::Call(_) => {
                self.raise(actor, Signal::Vector, start..end.min(start + vector_cycles));
                self.pulse(actor, Signal::Call, start);
            }
            Activity::Mark(mark) => self.pulse(actor, Signal::Mark(mark), start),
            Activity::AwaitLock(_) => self.raise(actor, Signal::LockStall, start..end),
            Activity::AwaitStream => self.raise(actor, Signal::StreamStall, start..end),
            Activity::Transfer { words } => {
                // The clock does not say where within a transfer it stalled.
                let moving = words.div_ceil(self.clock.costs.stream_words_per_cycle);
                let first = end.saturating_sub(moving).max(start);
                self.raise(actor, Signal::StreamStall, start..first);
                self.raise(actor, Signal::Running, first..end);
            }
            _ => {}
        }
    }

    /// Writes the packets of the launch that has ended. Returns whether any had somewhere to go.
    pub fn end_launch(&mut self, memories: &mut impl Memories) -> bool {
        self.clock.end_launch();
        let mut has_written = false;
        for (receiver, (buffer, bytes)) in &self.destinations {
            let memory = Memory::Host(*buffer);
            let units: Vec<_> = self
                .units
                .iter()
                .filter(|it| it.receiver == *receiver)
                .collect();
            if units.is_empty() || memories.is_read_only(memory) {
                continue;
            }
            let room = (bytes.end - bytes.start).div_ceil(PACKET_BYTES) as usize;
            let mut packets = packets(&units, room);
            self.longest = self.longest.max(packets.len());
            packets.resize(self.longest, 0);
            let target = memories.bytes(memory).unwrap_or_default().iter_mut();
            for (to, from) in target
                .take(bytes.end as usize)
                .skip(bytes.start as usize)
                .zip(packets)
            {
                (*to, has_written) = (from, true);
            }
        }
        has_written
    }
}

/// The units share a stream, which carries their packets in the order of time.
fn packets(units: &[&Unit], room: usize) -> Vec<u8> {
    let mut packets = Vec::new();
    for unit in units {
        let full = unit.spans.iter().filter(|it| it.len() == MAX_SPANS);
        let end = full.map(|it| it[MAX_SPANS - 1].start).min();
        let payloads = trace_payloads(&unit.spans, room).into_iter();
        let payloads = payloads.take_while(|it| end.is_none_or(|end| it.0 < end));
        packets.extend(payloads.map(|(cycle, payload)| (cycle, unit.header, payload)));
    }
    packets.sort_by_key(|it| it.0);
    let words = packets
        .into_iter()
        .flat_map(|it| it.1.into_iter().chain(it.2));
    words.flat_map(u32::to_le_bytes).collect()
}

impl Observer for TraceUnits {
    fn observe(&mut self, event: Event<'_>) {
        if let Event::LockUsed(actor @ Actor::Core(_), used) = event {
            let signal = match used.action {
                LockAction::Release => Signal::Release,
                LockAction::Take | LockAction::Match => Signal::Acquire,
            };
            self.pulse(actor, signal, self.clock.now(actor));
        }
        self.clock.observe(event);
        let mut vector_cycles = 0;
        let pulse = match event {
            Event::Worked(_, worked) if let Some((_, work)) = &worked.kernel => {
                vector_cycles = work[Count::VectorMultiplies] + work[Count::VectorOperations];
                None
            }
            Event::KernelReturned { core, .. } => Some((Actor::Core(core), Signal::Return)),
            Event::TransferBegan(dma, descriptor) => {
                if let Memory::Host(buffer) = descriptor.memory
                    && self.units.iter().any(|it| it.receiver == Some(dma))
                    && self.destinations.iter().all(|it| it.0 != Some(dma))
                {
                    let (start, bytes) = (
                        descriptor.offset,
                        descriptor.pattern.words * WORD_BYTES as u64,
                    );
                    (self.destinations)
                        .push((Some(dma), (buffer, start..start.saturating_add(bytes))));
                }
                (self.busy.insert(dma)).then_some((Actor::Dma(dma), Signal::TaskStart))
            }
            // A trace's own transfer ends at once here, and on an NPU only with a full buffer.
            Event::TransferEnded(dma, _) | Event::TaskEnded(dma, _)
                if self.units.iter().any(|it| it.receiver == Some(dma)) =>
            {
                self.busy.remove(&dma);
                None
            }
            Event::TransferEnded(dma, _) => Some((Actor::Dma(dma), Signal::TransferEnd)),
            Event::TaskEnded(dma, _) => {
                self.busy.remove(&dma);
                Some((Actor::Dma(dma), Signal::TaskEnd))
            }
            _ => None,
        };
        for interval in self.clock.take_intervals() {
            self.passed(interval, vector_cycles);
        }
        if let Some((actor, signal)) = pulse {
            self.pulse(actor, signal, self.clock.now(actor));
        }
    }
}
