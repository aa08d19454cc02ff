//! The registers of one stream switch.

use std::collections::BTreeMap;

use crate::arch::{DmaDirection, Position, SWITCH_BYTES, SwitchPort, TileKind};

/// Where the words of the entries begin. Those of the exits come first.
const ENTRIES: usize = 0x40;
const ENABLED: u32 = 1 << 31;

#[derive(Clone, Debug)]
pub(super) struct Switch {
    pub kind: TileKind,
    pub words: [u32; SWITCH_BYTES as usize / 4],
}

impl Switch {
    /// The tile whose switch has the register at an address, and the index of that word.
    pub fn at(address: u32) -> Option<(Position, usize)> {
        let tile = Position::of_address(address);
        let offset = address.checked_sub(tile.address(tile.kind().switch_base()))?;
        (offset < SWITCH_BYTES).then_some((tile, offset as usize / 4))
    }

    /// Replays a write on the switch that has its address, if any has.
    pub fn write(switches: &mut BTreeMap<Position, Self>, (address, value, mask): (u32, u32, u32)) {
        if let Some((tile, index)) = Self::at(address) {
            let switch = switches.entry(tile).or_insert_with(|| Self {
                kind: tile.kind(),
                words: [0; _],
            });
            switch.words[index] = switch.words[index] & !mask | value & mask;
        }
    }

    /// Each port that is in use, with its number and its register.
    pub fn enabled(&self, way: DmaDirection) -> impl Iterator<Item = (SwitchPort, usize, u32)> {
        let first = if way == DmaDirection::Mm2s {
            ENTRIES
        } else {
            0
        };
        let ports = self.kind.switch_ports(way).enumerate();
        let ports = ports.map(move |(number, port)| (port, number, self.words[first + number]));
        ports.filter(|it| it.2 & ENABLED != 0)
    }
}
