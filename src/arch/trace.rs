//! The trace units: which there are, and what their registers tell them to record.

use std::collections::BTreeMap;

use super::registers::{CHANNEL_REGISTER, PORT_REGISTERS};
use super::{DmaDirection, Packet, Position, SwitchPort, TileKind, events};

/// How many events a unit records at once.
pub(crate) const TRACE_SLOTS: usize = 8;

/// Offsets from a unit's first register.
const PACKET_REGISTER: u32 = 4;
const EVENT_REGISTERS: u32 = 0x10;

/// In the order of the types that their packets have. A core's tile has the first two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum UnitKind {
    Core,
    Memory,
    Shim,
    MemoryTile,
}

impl UnitKind {
    /// The unit of a tile that sends packets of this type.
    pub fn on(tile: TileKind, packet_type: u8) -> Self {
        match tile {
            TileKind::Shim => Self::Shim,
            TileKind::Memory => Self::MemoryTile,
            TileKind::Core if packet_type == Self::Memory as u8 => Self::Memory,
            TileKind::Core => Self::Core,
        }
    }

    fn base(self) -> u32 {
        match self {
            Self::Core | Self::Shim => 0x340d0,
            Self::Memory => 0x140d0,
            Self::MemoryTile => 0x940d0,
        }
    }

    fn patterns(self) -> impl Iterator<Item = (&'static str, u8)> {
        events::patterns(match self {
            Self::Core => events::CORE,
            Self::Memory => events::MEMORY,
            Self::Shim => events::SHIM,
            Self::MemoryTile => events::MEMORY_TILE,
        })
    }

    /// Such as `PORT_RUNNING_0`.
    pub fn event_name(self, event: u8) -> String {
        match self.patterns().nth(event.into()) {
            Some((name, index)) if name != "-" => name.replace('#', &index.to_string()),
            _ => format!("event {event}"),
        }
    }

    pub fn event_named(self, name: &str) -> Option<u8> {
        (0..self.patterns().count() as u8).find(|&it| self.event_name(it) == name)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct TraceUnit {
    pub tile: Position,
    pub kind: UnitKind,
}

impl TraceUnit {
    /// The unit that has the register at an address, if it is one that chooses events.
    fn choosing_events_at(address: u32) -> Option<Self> {
        let tile = Position::of_address(address);
        let kinds = [0, 1].map(|packet_type| UnitKind::on(tile.kind(), packet_type));
        let is_meant = |it: &UnitKind| tile.address(it.base() + EVENT_REGISTERS) == address & !4;
        let kind = kinds.into_iter().find(is_meant)?;
        Some(Self { tile, kind })
    }
}

/// What one unit records.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct UnitSetup {
    pub unit: TraceUnit,
    pub packet: Packet,
    /// Whether it records when events happen, and not where in the program.
    pub records_time: bool,
    /// By slot. Event 0 never happens.
    pub events: [u8; TRACE_SLOTS],
    /// What each of the events such as `PORT_RUNNING_0` watches.
    pub ports: [Option<SwitchPort>; TRACE_SLOTS],
    /// For each direction, the channels that its events of a DMA call 0 and 1.
    pub channels: [[u8; 2]; 2],
}

impl UnitSetup {
    /// It records nothing yet.
    pub fn new(unit: TraceUnit) -> Self {
        let is_chosen = unit.kind == UnitKind::MemoryTile;
        Self {
            unit,
            packet: Packet {
                id: 0,
                kind: unit.kind as u8,
            },
            records_time: true,
            events: [0; TRACE_SLOTS],
            ports: [None; TRACE_SLOTS],
            channels: [[0, (!is_chosen).into()]; 2],
        }
    }

    /// A slot's event without the port or channel that it names, such as `START_TASK`, and that port.
    pub fn watched(&self, slot: usize) -> (&'static str, Option<SwitchPort>) {
        let TraceUnit { tile, kind } = self.unit;
        let event = kind.patterns().nth(self.events[slot].into());
        let (name, index) = event.map_or(("", 0), |it| (it.0, usize::from(it.1)));
        match name.split_once("#_") {
            Some((dma, rest)) if dma.starts_with("DMA_") => {
                let way = DmaDirection::of(dma.contains("MM2S"));
                let channel = self.channels[way as usize][index];
                (
                    rest,
                    Some(SwitchPort::of_channel(tile.kind(), way, channel)),
                )
            }
            _ if name.starts_with("PORT_") => (name.trim_end_matches("_#"), self.ports[index]),
            _ => (name, None),
        }
    }
}

/// What has been written to the registers that only observe the array.
#[derive(Clone, Debug, Default)]
pub(crate) struct TraceRegisters(BTreeMap<u32, u32>);

impl TraceRegisters {
    pub fn write(&mut self, address: u32, value: u32, mask: u32) {
        let held = self.0.entry(address).or_default();
        *held = *held & !mask | value & mask;
    }

    /// Each unit whose events were chosen.
    pub fn units(&self) -> Vec<UnitSetup> {
        let addresses = self.0.keys().copied();
        let mut units: Vec<_> = addresses
            .filter_map(TraceUnit::choosing_events_at)
            .collect();
        units.sort();
        units.dedup();
        units.into_iter().map(|it| self.setup(it)).collect()
    }

    fn setup(&self, unit: TraceUnit) -> UnitSetup {
        let (base, tile) = (unit.kind.base(), unit.tile.kind());
        let word = |offset| self.0.get(&unit.tile.address(offset)).copied();
        let word = |offset| word(offset).unwrap_or_default();
        let bytes =
            |offset| (u64::from(word(offset + 4)) << 32 | u64::from(word(offset))).to_le_bytes();
        let port = |choice: u8| {
            let mut ports = tile.switch_ports(DmaDirection::of(choice & 0x20 == 0));
            ports.nth((choice & 0x1f).into())
        };
        let mut setup = UnitSetup {
            packet: Packet::of_header(word(base + PACKET_REGISTER)),
            records_time: unit.kind != UnitKind::Core || word(base).is_multiple_of(4),
            events: bytes(base + EVENT_REGISTERS),
            ports: bytes(tile.switch_base() + PORT_REGISTERS).map(port),
            ..UnitSetup::new(unit)
        };
        if unit.kind == UnitKind::MemoryTile {
            let [a, b, c, d] = word(CHANNEL_REGISTER).to_le_bytes().map(|it| it & 7);
            setup.channels = [[a, b], [c, d]];
        }
        setup
    }
}
