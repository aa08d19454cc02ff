//! Loading a PDI: what it resets, and what survives it.

use std::sync::Arc;

use super::array::Machine;
use super::config::{Buffer, PdiId};
use super::cores::Cores;
use super::events::{Hazard, Observer};
use super::locks::Locks;
use super::memory::{Access, Memories};
use super::scheduler::Actor;
use super::table::Table;
use crate::arch::{LockId, Memory, TileId};
use crate::diagnostic::Result;

/// How long the array may run by itself, before and after a sequence. Some cores never come to rest.
pub(crate) const SETTLING_STEPS: u64 = 1 << 18;
/// Stands for what another device may have left in a buffer.
const JUNK: u8 = 0xcd;

impl<O: Observer> Machine<O> {
    /// Resets the array and loads a PDI, or none, unless that one was the last to be loaded. Tile
    /// memory is kept, but for initial values. Cores start at once, and run until they must wait.
    pub fn configure<M: Memories>(
        &mut self,
        cores: &mut impl Cores<M>,
        memories: &mut M,
        pdi: Option<PdiId>,
    ) -> Result<()> {
        if std::mem::replace(&mut self.loaded, pdi) == pdi {
            return Ok(());
        }
        self.reset();
        let (Some(pdi), config) = (pdi, Arc::clone(&self.config)) else {
            return Ok(());
        };
        let is_ours = |tile: TileId| config.tiles[tile].pdi == pdi;
        if M::HAS_DATA {
            self.inherit_memory(memories, pdi);
        }
        let was_loaded = self.history.contains(&pdi);
        self.history.retain(|&it| it != pdi);
        self.history.push(pdi);
        for (buffer, index) in config.buffers.iter().zip(0..) {
            if buffer.initial.is_some()
                && buffer.tile.is_none_or(is_ours)
                && let Some(memory) = memories.bytes(Memory::Tile(index))
            {
                buffer.initialise(memory);
            }
        }
        for (lock, id) in config.locks.iter().zip(0..).filter(|it| is_ours(it.0.tile)) {
            self.set_lock(LockId(id), lock.initial);
        }
        for (slot, descriptor) in config.descriptors.iter().filter(|it| is_ours(it.0.tile)) {
            self.table.write(*slot, Arc::clone(descriptor));
        }
        config.starts.iter().for_each(|it| self.start_channel(it));
        for core in (0..self.ports.len()).filter(|&it| is_ours(config.core_tiles[it])) {
            cores.restart(memories, core, was_loaded);
            self.ports[core].is_enabled = true;
            self.scheduler.wake(Actor::Core(core));
        }

        // Loading takes long, so the cores are well ahead of the sequence when it goes on.
        let sequencer = std::mem::take(&mut self.sequencer);
        cores.set_loading(true);
        let settled = self.run_for(cores, memories, SETTLING_STEPS);
        cores.set_loading(false);
        self.sequencer = sequencer;
        settled.map(drop)
    }

    /// Resets the array for a design that this machine does not know, which may write anywhere.
    #[cfg(feature = "sim")]
    pub fn unload(&mut self, memories: &mut impl Memories) {
        self.loaded = None;
        self.reset();
        for (buffer, index) in self.config.buffers.iter().zip(0..) {
            if buffer.tile.is_some() {
                (memories.bytes(Memory::Tile(index)).unwrap_or_default()).fill(JUNK);
            }
        }
    }

    fn reset(&mut self) {
        for id in self.dma_ids() {
            if let Some(task) = self.dmas[id].tasks.back() {
                self.hazard(Hazard::Dropped(id), task.span);
            }
            self.reset_channel(id);
            self.dmas[id].tokens = 0;
        }
        self.streams.clear();
        self.locks = Locks::new(self.config.locks.len());
        self.table = Table::new(self.config.tiles.len());
        self.packet_decoder.forget_descriptors(self.loaded);
        for ports in &mut self.ports {
            ports.cascade.clear();
            (ports.request, ports.is_enabled, ports.is_in_reset) = (None, false, false);
        }
    }

    /// Each PDI has buffers of its own. This gives them what the PDIs that were loaded since their
    /// last use have left at the same places.
    fn inherit_memory(&self, memories: &mut impl Memories, pdi: PdiId) {
        let config = &self.config;
        let mut by_tile = vec![Vec::new(); config.tiles.len()];
        for (buffer, index) in config.buffers.iter().zip(0..) {
            buffer
                .tile
                .into_iter()
                .for_each(|it| by_tile[it].push((Memory::Tile(index), buffer)));
        }
        let used = |pdi| {
            let tiles = config.tiles.iter().zip(&by_tile);
            tiles.filter(move |it| it.0.pdi == pdi && !it.1.is_empty())
        };
        let since = self
            .history
            .rsplit(|&it| it == pdi)
            .next()
            .unwrap_or_default();
        for (tile, ours) in used(pdi) {
            for (other, theirs) in since.iter().flat_map(|&it| used(it)) {
                match tile.position.zip(other.position) {
                    Some((here, there)) if here == there && overlay(memories, theirs, ours) => {}
                    Some((here, there)) if here != there => {}
                    None if tile.kind != other.kind => {}
                    _ => ours
                        .iter()
                        .for_each(|it| memories.bytes(it.0).unwrap_or_default().fill(JUNK)),
                }
            }
        }
    }
}

/// Copies what two sets of buffers on one tile share. Fails if their addresses are unknown.
fn overlay(
    memories: &mut impl Memories,
    from: &[(Memory, &Buffer)],
    to: &[(Memory, &Buffer)],
) -> bool {
    let extents = |buffers: &[(Memory, &Buffer)]| {
        Vec::from_iter(buffers.iter().map(|it| (it.1.address, it.1.bytes)))
    };
    let mut copy = |source, start: u64, target, place: u64, bytes: u64| {
        let range = place as usize..(place + bytes) as usize;
        memories.accessing(target, range, Access::Write);
        if let Some((read, written)) = memories.disjoint(source, target) {
            let bytes = bytes as usize;
            written[place as usize..][..bytes].copy_from_slice(&read[start as usize..][..bytes]);
        }
    };
    // aiecc lays out the same buffers in the same way.
    if extents(from) == extents(to) {
        from.iter()
            .zip(to)
            .for_each(|(from, to)| copy(from.0, 0, to.0, 0, to.1.bytes));
        return true;
    }
    for ((source, old), (target, new)) in from.iter().flat_map(|&a| to.iter().map(move |&b| (a, b)))
    {
        let [Some(was), Some(is)] = [old, new].map(|it| it.address.map(u64::from)) else {
            return false;
        };
        let shared = was.max(is)..(was + old.bytes).min(is + new.bytes);
        if !shared.is_empty() {
            copy(
                source,
                shared.start - was,
                target,
                shared.start - is,
                shared.end - shared.start,
            );
        }
    }
    true
}
