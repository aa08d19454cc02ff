//! Where objects lie, how many there are, and their locks.

use std::cmp::Reverse;
use std::collections::HashMap;

use super::{EndId, LockPair, Lowering, Placement, Pool, PoolId};
use crate::arch::{BufferId, DmaDirection, Lock, LockId, Position, TileId, TileKind};
use crate::design::FifoLink;
use crate::diagnostic::Result;
use crate::machine::{Buffer, FifoId};

/// Some 40 times the memory of the largest array.
const MAX_BYTES: u64 = 256 << 20;
const MAX_BUFFERS: u64 = 1 << 16;

/// A pool that is yet to be given memory.
struct Wanted {
    owner: EndId,
    users: Vec<EndId>,
    tile: TileId,
    depth: u32,
    slices: usize,
    weight: u32,
}

impl Lowering<'_> {
    /// The tile that holds a FIFO's objects, if its two ends share them.
    pub(super) fn shared_home(&mut self, id: FifoId) -> Option<TileId> {
        let fifo = &self.model.fifos[id];
        let [consumer] = &fifo.consumers[..] else {
            return None;
        };
        let (from, to) = (fifo.producer.tile, consumer.tile);
        let is_one_to_one = |&link: &usize| self.model.links[link].offsets.is_empty();
        let may_share = self.links[id].is_empty()
            || fifo.home.is_some() && self.links[id].iter().all(is_one_to_one);
        let kinds = [from, to].map(|it| self.model.tiles[it].kind);
        if fifo.needs_dma || !may_share || kinds[0] != kinds[1] || kinds[0] == TileKind::Shim {
            return None;
        }
        let reaches = |user: Position, memory: Position| match kinds[0] {
            TileKind::Core => user.reaches(memory),
            _ => user.column.abs_diff(memory.column) <= 1,
        };
        let home = match [from, to].map(|it| self.model.tiles[it].position) {
            _ if from == to => from,
            [Some(producer), Some(consumer)] if reaches(consumer, producer) => from,
            [Some(producer), Some(consumer)] if reaches(producer, consumer) => to,
            [Some(_), Some(_)] => return None,
            _ if kinds[0] == TileKind::Memory => return None,
            _ => {
                self.depends_on_placement = true;
                (self.placement == Placement::Adjacent).then_some(from)?
            }
        };
        Some(fifo.home.unwrap_or(home))
    }

    /// `homes` has each FIFO's [shared home](Self::shared_home).
    pub(super) fn allocate_pools(&mut self, homes: &[Option<TileId>]) -> Result<()> {
        let mut wanted = self.wanted_pools(homes)?;
        // The largest go first, so that it is the small ones that spill from a full memory tile.
        wanted.sort_by_key(|it| Reverse(self.model.fifos[it.owner.0].end(it.owner.1).bytes()));

        let declared = self.config.buffers.iter().map(|it| (it.span, 1, it.bytes));
        let pooled = wanted.iter().map(|it| {
            let fifo = &self.model.fifos[it.owner.0];
            (fifo.span, it.depth.into(), fifo.end(it.owner.1).bytes())
        });
        let (mut buffers, mut total) = (0, 0_u64);
        for (span, count, bytes) in declared.chain(pooled) {
            (buffers, total) = (
                buffers + count,
                total.saturating_add(bytes.saturating_mul(count)),
            );
            if total > MAX_BYTES || buffers > MAX_BUFFERS {
                let what = format!("more than {} MiB or {MAX_BUFFERS} buffers", MAX_BYTES >> 20);
                return Err(self.model.unsupported(span, what));
            }
        }
        let mut used = HashMap::new();
        wanted
            .into_iter()
            .for_each(|pool| self.allocate(pool, &mut used));
        Ok(())
    }

    fn wanted_pools(&self, homes: &[Option<TileId>]) -> Result<Vec<Wanted>> {
        let mut wanted = Vec::new();
        for link in &self.model.links {
            wanted.push(self.linked_pool(link, homes)?);
        }
        for id in self.model.fifo_ids() {
            let fifo = &self.model.fifos[id];
            let pool = |owner: EndId, users, tile, depth| Wanted {
                owner,
                users,
                tile,
                depth,
                slices: 1,
                weight: if owner.1 == 0 { fifo.repeats } else { 1 },
            };
            if let Some(home) = homes[id.0 as usize] {
                if self.links[id].is_empty() {
                    let users = self.ends_of(id).collect();
                    wanted.push(pool((id, 0), users, home, fifo.producer.depth));
                }
                continue;
            }
            for (it, end) in self.ends_of(id).zip(fifo.ends()) {
                let has_memory = self.model.tiles[end.tile].kind != TileKind::Shim;
                if has_memory && end.stream_port.is_none() && self.link_at(it).is_none() {
                    wanted.push(pool(it, vec![it], end.tile, self.depth(it)));
                }
            }
        }
        Ok(wanted)
    }

    fn linked_pool(&self, link: &FifoLink, homes: &[Option<TileId>]) -> Result<Wanted> {
        if self.model.tiles[link.tile].kind == TileKind::Shim {
            return Err(self.model.unsupported(link.span, "a link on a shim tile"));
        }
        let (input, output) = (
            self.arrival(link.inputs[0], link.tile),
            (link.outputs[0], 0),
        );
        let sender = &self.model.fifos[output.0];
        let is_padded = sender.producer.dimensions.iter().any(|it| it.is_padded());
        let is_larger =
            sender.producer.elements() > self.model.fifos[input.0].end(input.1).elements();
        let output_owns = match (link.inputs.len(), link.outputs.len()) {
            (1, 1) => !sender.initial.is_empty() || is_larger && !is_padded,
            (_, outputs) => outputs == 1,
        };
        let owner = if output_owns { output } else { input };

        let arrivals = link.inputs.iter().map(|&it| self.arrival(it, link.tile));
        let mut users: Vec<_> = arrivals
            .chain(link.outputs.iter().map(|&it| (it, 0)))
            .collect();
        let mut tile = link.tile;
        for &fifo in link.inputs.iter().chain(&link.outputs) {
            if let Some(home) = homes[fifo.0 as usize] {
                users.extend(self.ends_of(fifo));
                tile = home;
            }
        }
        Ok(Wanted {
            owner,
            users,
            tile,
            depth: self.depth(owner),
            slices: link.offsets.len().max(1),
            weight: sender.repeats,
        })
    }

    /// How many objects aiecc gives an end that has a DMA, which is often not what was declared.
    fn depth(&self, (id, index): EndId) -> u32 {
        let fifo = &self.model.fifos[id];
        let end = fifo.end(index);
        if fifo.depths_are_listed || index == 0 && !fifo.initial.is_empty() {
            return end.depth;
        }
        let core = self.model.core_on(end.tile);
        let ports = core.iter().flat_map(|&core| &self.model.cores[core].ports);
        // aiecc counts both ends of a FIFO that loops back to its own tile.
        let acquires = ports.filter(|port| port.fifo == id);
        match (acquires.map(|it| it.largest_acquire).max(), end.depth) {
            (None | Some(0), declared) | (_, declared @ 0) | (Some(1), declared @ 1) => declared,
            (Some(largest), _) => largest.saturating_add(1),
        }
    }

    /// `used` has the bytes that pools take on each tile.
    fn allocate(&mut self, wanted: Wanted, used: &mut HashMap<TileId, u64>) {
        let (owner, index) = wanted.owner;
        let fifo = &self.model.fifos[owner];
        let end = fifo.end(index);
        let initial = if end.way == DmaDirection::Mm2s {
            &fifo.initial[..]
        } else {
            &[]
        };

        let mut objects = Vec::new();
        for object in 0..wanted.depth as usize {
            let tile = self.tile_with_room(wanted.tile, end.bytes(), used);
            *used.entry(tile).or_default() += end.bytes();
            let buffer = Buffer {
                name: format!("object {object} of FIFO @{}", fifo.name),
                tile: Some(tile),
                bytes: end.bytes(),
                initial: initial.get(object).cloned(),
                address: None,
                span: fifo.span,
            };
            objects.push(BufferId::push(&mut self.config.buffers, buffer));
        }

        let full = initial.len().min(objects.len());
        let replays = full > 0 && fifo.passes > Some(1) && self.links[owner].is_empty();
        let slices = if fifo.synchronised && !replays {
            wanted.slices
        } else {
            0
        };
        let weight = i64::from(wanted.weight);
        let mut lock = |count: usize| {
            let lock = Lock {
                name: format!("@{}", fifo.name),
                tile: wanted.tile,
                id: None,
                initial: count as i64 * weight,
                span: fifo.span,
            };
            LockId::push(&mut self.config.locks, lock)
        };
        let pair = |_| LockPair {
            free: lock(objects.len() - full),
            full: lock(full),
        };
        let pool = Pool {
            owner,
            locks: (0..slices).map(pair).collect(),
            objects,
            weight,
        };
        let pool = PoolId::push(&mut self.pools, pool);
        for (fifo, end) in wanted.users {
            self.ends[fifo][end].pool = Some(pool);
        }
    }

    /// An object that a memory tile has no room for goes to the emptier of its neighbours.
    fn tile_with_room(&self, tile: TileId, bytes: u64, used: &HashMap<TileId, u64>) -> TileId {
        let used = |tile: &TileId| used.get(tile).copied().unwrap_or(0);
        let fits = |tile: &TileId| used(tile) + bytes <= TileKind::Memory.limits().memory_bytes;
        match self.model.tiles[tile].position {
            Some(at) if at.kind() == TileKind::Memory && !fits(&tile) => {
                let roomy = self.model.tiles_beside(tile).filter(fits);
                roomy.min_by_key(used).unwrap_or(tile)
            }
            _ => tile,
        }
    }
}
