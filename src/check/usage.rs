//! How much of each tile a design takes.

use std::collections::HashSet;

use serde::Serialize;

use crate::arch::{DmaDirection, TileId, TileKind};
use crate::design::{Layout, Model, Outline};

#[derive(Clone, Copy, Debug, Serialize)]
pub(crate) struct Gauge {
    pub used: u64,
    pub limit: u64,
}

impl Gauge {
    fn empty(limit: u64) -> Self {
        Self { used: 0, limit }
    }

    pub fn is_exceeded(self) -> bool {
        self.used > self.limit
    }
}

#[derive(Debug, Serialize)]
pub(crate) struct TileUsage {
    #[serde(skip)]
    pub id: TileId,
    pub name: String,
    pub kind: TileKind,
    /// Its column and row, if it has been placed.
    pub position: Option<[u8; 2]>,
    /// With the stack.
    pub bytes: Gauge,
    pub stack_bytes: u64,
    pub locks: Gauge,
    /// Those that are set up when the design is loaded.
    pub descriptors: Gauge,
    pub mm2s: Gauge,
    pub s2mm: Gauge,
}

/// Of each tile that is used.
pub(crate) fn usage(outline: &Outline, model: &Model, layout: &Layout) -> Vec<TileUsage> {
    let mut tiles: Vec<_> = model
        .tile_ids()
        .map(|id| TileUsage::empty(model, id))
        .collect();
    for (core, outline) in model.cores.iter().zip(&outline.cores) {
        let tile = &mut tiles[core.tile];
        tile.stack_bytes = outline.stack_bytes();
        tile.bytes.used = tile.stack_bytes;
    }
    // The other buffers fill the gaps between those that are given their addresses.
    let mut ends = vec![0; tiles.len()];
    for buffer in &layout.buffers {
        if let Some(tile) = buffer
            .tile
            .filter(|&it| model.tiles[it].kind != TileKind::Shim)
        {
            let used = &mut tiles[tile].bytes.used;
            *used = used.saturating_add(buffer.bytes);
            ends[tile] =
                ends[tile].max(buffer.address.map_or(0, |it| u64::from(it) + buffer.bytes));
        }
    }
    for (tile, end) in tiles.iter_mut().zip(ends) {
        tile.bytes.used = tile.bytes.used.max(end);
    }
    layout
        .locks
        .iter()
        .for_each(|it| tiles[it.tile].locks.used += 1);
    (layout.descriptors.iter()).for_each(|it| tiles[it.0.tile].descriptors.used += 1);

    let started = layout.starts.iter().map(|it| it.channel);
    let channels: HashSet<_> = started
        .chain(layout.flows.iter().flat_map(|it| it.channels()))
        .collect();
    for channel in channels {
        match channel.way {
            DmaDirection::Mm2s => tiles[channel.tile].mm2s.used += 1,
            DmaDirection::S2mm => tiles[channel.tile].s2mm.used += 1,
        }
    }
    tiles.retain(|it| {
        [it.bytes, it.locks, it.mm2s, it.s2mm]
            .iter()
            .any(|it| it.used > 0)
    });
    tiles
}

impl TileUsage {
    fn empty(model: &Model, id: TileId) -> Self {
        let limits = model.tiles[id].kind.limits();
        Self {
            id,
            name: model.tile_name(id),
            kind: model.tiles[id].kind,
            position: model.tiles[id].position.map(|it| [it.column, it.row]),
            bytes: Gauge::empty(limits.memory_bytes),
            stack_bytes: 0,
            locks: Gauge::empty(limits.locks as u64),
            descriptors: Gauge::empty(limits.descriptors as u64),
            mm2s: Gauge::empty(limits.channels as u64),
            s2mm: Gauge::empty(limits.channels as u64),
        }
    }
}
