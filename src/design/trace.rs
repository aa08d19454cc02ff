//! The hardware trace that a design declares with `aie.trace`, before aiecc turns that into
//! writes to registers.

use std::ops::Range;

use crate::arch::{Packet, TileId, TraceRegisters, UnitSetup};
use crate::diagnostic::Span;
use crate::machine::Config;

#[derive(Debug, Default)]
pub(crate) struct DeclaredTrace {
    /// The first operation that declares anything of it.
    pub span: Option<Span>,
    /// The argument that the packets go to, and the bytes within it.
    pub buffer: Option<(u32, Range<u64>)>,
    pub(super) units: Vec<DeclaredUnit>,
}

#[derive(Debug)]
pub(super) struct DeclaredUnit {
    pub tile: TileId,
    pub packet_id: Option<u8>,
    /// With no position and no packet id yet.
    pub setup: UnitSetup,
}

impl DeclaredTrace {
    /// The units that a sequence sets up by writing `registers`, or else those that are declared.
    pub fn units(&self, config: &Config, registers: &TraceRegisters) -> Vec<UnitSetup> {
        let written = registers.units();
        if !written.is_empty() || self.units.is_empty() {
            return written;
        }
        let positions = config.assumed_positions();
        let mut declared: Vec<_> = self.units.iter().collect();
        declared.sort_by_key(|it| positions[it.tile]);
        // aiecc gives out the free ids from 1, in that order.
        let is_free = |id: &u8| self.units.iter().all(|it| it.packet_id != Some(*id));
        let mut free_ids = (1..Packet::IDS).filter(is_free);
        let placed = declared.into_iter().map(|it| {
            let mut setup = it.setup.clone();
            setup.unit.tile = positions[it.tile];
            setup.packet.id = it.packet_id.or_else(|| free_ids.next()).unwrap_or(0) % Packet::IDS;
            setup
        });
        placed.collect()
    }
}
