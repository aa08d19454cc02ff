//! Tiles that are asked for more than they have.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::{Gauge, TileUsage, usage};
use crate::arch::{DmaDirection, MAX_LOCK_VALUE, TileId, TileKind};
use crate::design::{Layout, Model, Reading};
use crate::diagnostic::{Code, Diagnostic, Severity, Span, counted};
use crate::machine::Buffer;

/// The largest users of a resource are the ones worth changing.
const USERS_SHOWN: usize = 4;

pub(super) fn findings(reading: &Reading, model: &Model, layout: &Layout) -> Vec<Diagnostic> {
    let array = Array { model, layout };
    let tiles = usage(&reading.outline, model, layout);
    let checks = [
        Array::memory,
        Array::channels,
        Array::descriptors,
        Array::halves,
        Array::locks,
    ];
    // A design repeats its columns, and its mistakes with them.
    let first_of_each = checks.map(|check| tiles.iter().find_map(|tile| check(&array, tile)));
    first_of_each
        .into_iter()
        .flatten()
        .chain(array.lock_values())
        .collect()
}

struct Array<'a> {
    model: &'a Model,
    layout: &'a Layout,
}

impl Array<'_> {
    fn memory(&self, tile: &TileUsage) -> Option<Diagnostic> {
        let buffers = self
            .layout
            .buffers
            .iter()
            .filter(|it| it.tile == Some(tile.id));
        let mut finding = self.exceeded(
            tile,
            tile.bytes,
            "byte",
            buffers.map(|it| (it.span, it.bytes)),
        )?;
        if tile.stack_bytes > 0 {
            finding = finding.note(format!("its stack takes {} of them", tile.stack_bytes));
        }
        if tile.bytes.used - self.movable_bytes(tile) <= tile.bytes.limit {
            finding.severity = Severity::Warning;
            finding = finding.note("aiecc may find room for some objects in a neighbouring tile");
        }
        Some(
            finding
                .coded(Code::MemoryOverflow)
                .help("make objects smaller or FIFOs shallower, or spread them over more tiles"),
        )
    }

    /// How much of what a tile holds aiecc might put elsewhere.
    fn movable_bytes(&self, tile: &TileUsage) -> u64 {
        let (model, layout) = (self.model, self.layout);
        let is_unplaced = |tile: TileId| model.tiles[tile].position.is_none();
        let bytes_on = |tile, buffer: &Buffer| {
            if buffer.tile == Some(tile) {
                buffer.bytes
            } else {
                0
            }
        };
        let pools = layout.pools.iter().filter(|pool| match tile.kind {
            TileKind::Memory => true,
            _ => {
                layout.is_shared(pool.owner)
                    && model.fifos[pool.owner]
                        .ends()
                        .any(|it| is_unplaced(it.tile))
            }
        });
        let objects = pools.flat_map(|it| &it.objects);
        let bytes = objects
            .map(|&it| bytes_on(tile.id, &layout.buffers[it]))
            .sum();
        if tile.kind != TileKind::Memory || is_unplaced(tile.id) {
            return bytes;
        }
        let neighbours = model.tiles_beside(tile.id);
        let used = |tile| layout.buffers.iter().map(|it| bytes_on(tile, it)).sum();
        bytes.min(
            neighbours
                .map(|it| tile.bytes.limit.saturating_sub(used(it)))
                .sum(),
        )
    }

    fn channels(&self, tile: &TileUsage) -> Option<Diagnostic> {
        [
            (DmaDirection::Mm2s, tile.mm2s),
            (DmaDirection::S2mm, tile.s2mm),
        ]
        .into_iter()
        .find_map(|(way, gauge)| {
            let mut used: Vec<_> = (self.layout.flows.iter())
                .flat_map(|flow| flow.channels().map(|it| (it, flow.span)))
                .filter(|(it, _)| (it.tile, it.way) == (tile.id, way))
                .collect();
            used.sort_by_key(|it| it.0);
            used.dedup_by_key(|it| it.0);
            let noun = format!("{way} channel");
            let finding =
                self.exceeded(tile, gauge, &noun, used.into_iter().map(|it| (it.1, 1)))?;
            Some(
                finding
                    .coded(Code::TooManyChannels)
                    .help("merge FIFOs, or join and split them on a memory tile"),
            )
        })
    }

    fn descriptors(&self, tile: &TileUsage) -> Option<Diagnostic> {
        let descriptors = self
            .layout
            .descriptors
            .iter()
            .filter(|it| it.0.tile == tile.id);
        let finding = self.exceeded(
            tile,
            tile.descriptors,
            "buffer descriptor",
            descriptors.map(|it| (it.1.span, 1)),
        )?;
        let finding = finding.note("a FIFO takes one for each object, slice and repeat");
        Some(
            finding
                .coded(Code::TooManyDescriptors)
                .help("make FIFOs shallower, or spread them over more tiles"),
        )
    }

    /// The even channels of a memory tile share one half of its descriptors, and the odd ones the other.
    fn halves(&self, tile: &TileUsage) -> Option<Diagnostic> {
        let limit = tile.kind.descriptors_of(0).len() as u64;
        if tile.descriptors.used <= limit || tile.descriptors.is_exceeded() {
            return None;
        }
        let chains = self.layout.chains();
        ["even", "odd"]
            .into_iter()
            .zip(0..)
            .find_map(|(name, parity)| {
                let chains = (chains.iter())
                    .filter(|it| it.0.channel.tile == tile.id && it.0.channel.index % 2 == parity);
                let slots: BTreeMap<_, _> =
                    chains.clone().flat_map(|it| it.1.iter().copied()).collect();
                let (used, users) = (slots.len() as u64, slots.values().map(|it| (it.span, 1)));
                let mut finding =
                    self.exceeded(tile, Gauge { used, limit }, "buffer descriptor", users)?;
                finding.message += &format!(" for its {name} channels");
                // Unplaced tiles may be merged into one, whose channels have other numbers.
                if tile.position.is_none()
                    && chains.map(|it| it.1.len() as u64).max() <= Some(limit)
                {
                    finding.severity = Severity::Warning;
                    finding =
                        finding.note("aiecc may choose other channels when it places the tile");
                }
                let help = "make FIFOs shallower, or move one to a channel of the other half";
                Some(finding.coded(Code::TooManyDescriptors).help(help))
            })
    }

    fn locks(&self, tile: &TileUsage) -> Option<Diagnostic> {
        let locks = self.layout.locks.iter().filter(|it| it.tile == tile.id);
        let finding = self.exceeded(tile, tile.locks, "lock", locks.map(|it| (it.span, 1)))?;
        Some(
            finding
                .coded(Code::TooManyLocks)
                .help("merge FIFOs, or spread them over more tiles"),
        )
    }

    fn lock_values(&self) -> Option<Diagnostic> {
        let lock = self
            .layout
            .locks
            .iter()
            .find(|it| it.initial > MAX_LOCK_VALUE)?;
        let message = format!(
            "a lock of {} would start at {}, and holds at most {MAX_LOCK_VALUE}",
            lock.name, lock.initial
        );
        let finding = Diagnostic::warning(message).label(self.model.place(lock.span), "");
        Some(
            finding
                .coded(Code::LockOverflow)
                .note("a FIFO's lock starts at its depth times its `repeat_count`"),
        )
    }

    /// `users` says how much each place in the design takes.
    fn exceeded(
        &self,
        tile: &TileUsage,
        gauge: Gauge,
        noun: &str,
        users: impl Iterator<Item = (Span, u64)>,
    ) -> Option<Diagnostic> {
        if !gauge.is_exceeded() {
            return None;
        }
        let mut shares: Vec<(Span, u64)> = Vec::new();
        for (span, amount) in users {
            match shares.last_mut() {
                Some(last) if last.0 == span => last.1 += amount,
                _ => shares.push((span, amount)),
            }
        }
        shares.sort_by_key(|it| Reverse(it.1));
        let message = format!(
            "{} needs {}, and has {}",
            tile.name,
            counted(gauge.used, noun),
            gauge.limit
        );
        let mut finding = Diagnostic::error(message);
        for &(span, amount) in shares.iter().take(USERS_SHOWN) {
            finding = finding.label(self.model.place(span), counted(amount, noun));
        }
        if let Some(span) = self.declaration(tile.id).filter(|_| shares.is_empty()) {
            finding = finding.label(self.model.place(span), "");
        }
        Some(finding)
    }

    fn declaration(&self, tile: TileId) -> Option<Span> {
        Some(self.model.tiles[tile].declaration.as_ref()?.1)
    }
}
