//! What each core holds, and the uses of buffers that nothing orders against their other users.

use super::lower::Pool;
use crate::arch::{LockAction, LockUse, Memory, WORD_BYTES};
use crate::diagnostic::Span;
use crate::machine::FifoId;

/// More than a core has parameters, or than is worth reporting.
const MAX_KEPT: usize = 64;

/// A core's place in a FIFO.
#[derive(Debug)]
pub(crate) struct FifoUse<'a> {
    pub fifo: FifoId,
    pub pool: &'a Pool,
    pub fills: bool,
    pub held: u32,
    /// The index of the oldest object that it holds, or else of the next.
    pub(super) head: usize,
    /// In this launch.
    pub released: u64,
    pub(super) last_release: Option<Span>,
}

impl FifoUse<'_> {
    /// What it takes to acquire so many more objects, or to release them.
    #[inline]
    pub fn lock_use(&self, action: LockAction, objects: u32) -> Option<LockUse> {
        let (taken, given) = self.pool.locks.first()?.in_order(self.fills);
        Some(LockUse {
            lock: if action == LockAction::Release {
                given
            } else {
                taken
            },
            action,
            value: i64::from(objects) * if self.fills { self.pool.weight } else { 1 },
        })
    }

    /// Whether it holds the buffer. `None` unless that is one of its objects.
    #[inline]
    fn holds(&self, memory: Memory) -> Option<bool> {
        let (Memory::Tile(buffer), objects) = (memory, &self.pool.objects) else {
            return None;
        };
        let index = objects.iter().position(|it| it.0 == buffer)?;
        Some((index + objects.len() - self.head) % objects.len() < self.held as usize)
    }
}

/// A core has used an object that it no longer holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct LateUse {
    pub core: usize,
    pub fifo: FifoId,
    pub used: Span,
    pub released: Span,
}

/// The sequence has changed a word that a core had already loaded for its next pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct StaleLoad {
    pub core: usize,
    pub memory: Memory,
    pub loaded: Span,
    pub changed: Span,
}

/// Only a run without data has late uses and stale loads, so that they cost the simulator nothing.
#[derive(Debug, Default)]
pub(crate) struct Watch {
    /// Whether the cores are running by themselves, between the load of a PDI and the next action.
    pub(super) is_loading: bool,
    /// The first load from each buffer at such a time.
    pub early_loads: Vec<(Memory, Span)>,
    pub late_uses: Vec<LateUse>,
    pub stale_loads: Vec<StaleLoad>,
    /// By core: the words that it has loaded since it last released anything or came to a barrier.
    loaded: Vec<Vec<(Memory, u32, Span)>>,
}

impl Watch {
    pub(super) fn new(cores: usize) -> Self {
        Self {
            loaded: vec![Vec::new(); cores],
            ..Self::default()
        }
    }

    #[inline]
    pub(super) fn load(&mut self, memory: Memory, at: Span) {
        if self.is_loading && self.early_loads.iter().all(|it| it.0 != memory) {
            self.early_loads.push((memory, at));
        }
    }

    pub(super) fn load_for_next_pass(&mut self, core: usize, memory: Memory, byte: u32, at: Span) {
        keep(
            &mut self.loaded[core],
            (memory, byte / WORD_BYTES as u32, at),
        );
    }

    #[inline]
    pub(super) fn end_pass(&mut self, core: usize) {
        self.loaded[core].clear();
    }

    pub(super) fn change(&mut self, core: usize, memory: Memory, byte: u32, changed: Span) {
        let mut loads = self.loaded[core].iter();
        if let Some(&(_, _, loaded)) =
            loads.find(|it| (it.0, it.1) == (memory, byte / WORD_BYTES as u32))
        {
            keep(
                &mut self.stale_loads,
                StaleLoad {
                    core,
                    memory,
                    loaded,
                    changed,
                },
            );
        }
    }

    #[inline]
    pub(super) fn use_buffer(
        &mut self,
        core: usize,
        fifos: &[FifoUse<'_>],
        memory: Memory,
        used: Span,
    ) {
        // A core may have both ends of one FIFO.
        let ends = fifos.iter().filter_map(|it| Some((it.holds(memory)?, it)));
        if let Some((false, end)) = ends.max_by_key(|it| it.0)
            && let Some(released) = end.last_release.filter(|_| !end.pool.locks.is_empty())
        {
            let fifo = end.fifo;
            keep(
                &mut self.late_uses,
                LateUse {
                    core,
                    fifo,
                    used,
                    released,
                },
            );
        }
    }
}

fn keep<T: PartialEq>(list: &mut Vec<T>, item: T) {
    if list.len() < MAX_KEPT && !list.contains(&item) {
        list.push(item);
    }
}
