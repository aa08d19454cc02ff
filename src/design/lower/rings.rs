//! The descriptors with which a channel goes round its pool.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use super::{End, EndId, Lowering, Pool};
use crate::arch::{Descriptor, DmaDirection, LockAction, LockUse, Memory, Slot, TileKind};
use crate::design::FifoEnd;
use crate::design::descriptor::Walk;
use crate::diagnostic::Result;
use crate::machine::{FifoId, Start};

/// A part of every object, in elements, and the index of the locks that guard it.
type Slice = (Range<u64>, usize);

impl Lowering<'_> {
    pub(super) fn describe_rings(&mut self, fifos: &[FifoId]) -> Result<()> {
        let mut next_numbers = HashMap::new();
        for (slot, _) in &self.model.descriptors {
            let next = next_numbers.entry(slot.tile).or_insert(Slot::UNNUMBERED);
            *next = (slot.number + 1).max(*next);
        }
        for (id, index) in fifos
            .iter()
            .flat_map(|&it| self.ends_of(it))
            .collect::<Vec<_>>()
        {
            let End {
                pool: Some(pool),
                channel: Some(channel),
            } = self.ends[id][index]
            else {
                continue;
            };
            let (fifo, tile) = (&self.model.fifos[id], channel.tile);
            let passes = self.passes((id, index));
            let next_number = next_numbers.entry(tile).or_insert(Slot::UNNUMBERED);
            let room = usize::from(Slot::UNNUMBERED + Slot::MAX_UNNUMBERED - *next_number);
            let ring = self.ring((id, index), &self.pools[pool], passes.is_some(), room)?;

            let numbers = *next_number..*next_number + ring.len() as u16;
            *next_number = numbers.end;
            for (number, mut descriptor) in numbers.clone().zip(ring) {
                descriptor.next = match number + 1 {
                    next if next < numbers.end => Some(next),
                    _ => passes.is_none().then_some(numbers.start),
                };
                let slot = Slot { tile, number };
                self.config.descriptors.push((slot, Arc::new(descriptor)));
            }
            self.config
                .starts
                .extend((!numbers.is_empty()).then_some(Start {
                    channel,
                    first: numbers.start,
                    executions: passes.unwrap_or(1).into(),
                    pad_value: fifo.pad_value,
                    span: fifo.span,
                }));
        }
        Ok(())
    }

    /// How often an end goes through its pool before it stops for good, if it does.
    fn passes(&self, (id, index): EndId) -> Option<u32> {
        let fifo = &self.model.fifos[id];
        let is_on_memory_tile = |end: &FifoEnd| self.model.tiles[end.tile].kind == TileKind::Memory;
        // Releases differ on whether the ends that face a memory tile stop too.
        let stops = is_on_memory_tile(fifo.end(index)) || !fifo.ends().any(is_on_memory_tile);
        // The sender's repeats are within each pass, and a receiver makes more passes for them.
        let factor = if index == 0 { 1 } else { fifo.repeats };
        Some(fifo.passes.filter(|_| stops)?.saturating_mul(factor))
    }

    /// One pass through the pool, in at most `room` descriptors. A `counted` pass is not the same
    /// as an endless one, so it must spell out every repeat.
    fn ring(&self, id: EndId, pool: &Pool, counted: bool, room: usize) -> Result<Vec<Descriptor>> {
        let fifo = &self.model.fifos[id.0];
        let end = fifo.end(id.1);
        let fills = end.way == DmaDirection::S2mm;
        let slices = self.slices(id, pool);
        let is_single = pool.objects.len() * slices.len() == 1 && !counted;
        let repeats = if fills || is_single {
            1
        } else {
            fifo.repeats as usize
        };
        if pool.objects.len() * repeats * slices.len() > room {
            let what = format!("more than {} descriptors on a tile", Slot::MAX_UNNUMBERED);
            return Err(self.model.unsupported(fifo.span, what));
        }

        let kind = self.model.tiles[end.tile].kind;
        let element_bits = self.model.fifos[pool.owner].producer.object.element.bits();
        let value = if fills { pool.weight } else { 1 };
        let mut ring = Vec::new();
        for object in &pool.objects {
            for (elements, pair) in std::iter::repeat_n(&slices, repeats).flatten() {
                let walk = Walk {
                    element_bits,
                    offset: elements.start,
                    length: elements.end.saturating_sub(elements.start),
                    dimensions: end.dimensions.clone(),
                    ..Walk::default()
                };
                let memory = Memory::Tile(object.0);
                let mut descriptor = walk.descriptor(self.model, kind, memory, fifo.span)?;
                descriptor.packet = fifo.packet.filter(|_| !fills);
                if let Some((taken, given)) = pool.locks.get(*pair).map(|it| it.in_order(fills)) {
                    let lock_use = |lock, action| {
                        Some(LockUse {
                            lock,
                            action,
                            value,
                        })
                    };
                    descriptor.acquire = lock_use(taken, LockAction::Take);
                    descriptor.release = lock_use(given, LockAction::Release);
                }
                ring.push(descriptor);
            }
        }
        Ok(ring)
    }

    /// The parts of each object that an end moves, in order.
    fn slices(&self, id: EndId, pool: &Pool) -> Vec<Slice> {
        let end = self.model.fifos[id.0].end(id.1);
        let Some(link) = self.link_at(id) else {
            return vec![(0..end.elements(), 0)];
        };
        let owner = &self.model.fifos[pool.owner];
        let whole = match link.inputs.contains(&pool.owner) {
            true => owner.consumers[0].elements(),
            false => owner.producer.elements(),
        };
        if link.offsets.is_empty() {
            let moves_whole = self.model.tiles[end.tile].kind == TileKind::Memory;
            return vec![(
                0..end.elements().max(if moves_whole { whole } else { 0 }),
                0,
            )];
        }
        let is_moved = |&(_, slice): &Slice| pool.owner == id.0 || link.sliced()[slice] == id.0;
        link.slices(whole).zip(0..).filter(is_moved).collect()
    }
}
