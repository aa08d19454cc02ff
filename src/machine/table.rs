//! The tiles' tables of descriptors.

use std::cell::OnceCell;
use std::rc::Rc;
use std::sync::Arc;

use super::snapshot::Snapshot;
use crate::arch::{Descriptor, Memory, Pattern, Slot, WORD_BYTES, descriptor_chain};

/// Keeps a table within the processor's nearest cache.
const MAX_RUNS: u64 = 8192;

/// Where each run of a re-tiling pattern starts. Its runs are so short that working out where the
/// next one is, or calling `memcpy`, costs more than copying it.
#[derive(Debug)]
pub(crate) struct Runs {
    pub words: usize,
    /// In bytes.
    pub starts: Vec<u32>,
}

impl Runs {
    pub fn of(pattern: &Pattern) -> Option<Self> {
        let inner = pattern.dimensions.first()?;
        let words = if inner.stride == 1 { inner.size } else { 1 };
        let is_suited = matches!(words, 1 | 2 | 4 | 8 | 16)
            && pattern.words / words <= MAX_RUNS
            && pattern.reach(1) <= u64::from(u32::MAX) / WORD_BYTES as u64
            && !pattern.is_padded();
        is_suited.then(|| {
            let mut starts = Vec::new();
            pattern.for_each_run(0, pattern.words, |offset, length| {
                let first = offset.unwrap_or_default();
                let offsets = (first..first + length).step_by(words as usize);
                starts.extend(offsets.map(|it| it as u32 * WORD_BYTES as u32));
            });
            Self {
                words: words as usize,
                starts,
            }
        })
    }
}

/// A descriptor, with what every execution would otherwise work out again.
#[derive(Debug)]
pub(crate) struct Prepared {
    pub descriptor: Arc<Descriptor>,
    /// Simplified.
    pub pattern: Pattern,
    /// From where one execution starts to the end of what it touches.
    pub reach_bytes: u64,
    /// Worked out when data first moves.
    runs: OnceCell<Option<Runs>>,
}

impl Prepared {
    #[inline]
    pub fn runs(&self) -> Option<&Runs> {
        self.runs.get_or_init(|| Runs::of(&self.pattern)).as_ref()
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub prepared: Rc<Prepared>,
    pub executions: u64,
}

/// By tile, then by number.
#[derive(Debug)]
pub(crate) struct Table(Vec<Vec<Option<Entry>>>);

impl Table {
    pub fn new(tiles: usize) -> Self {
        Self(vec![Vec::new(); tiles])
    }

    pub fn write(&mut self, slot: Slot, descriptor: Arc<Descriptor>) {
        let pattern = descriptor.pattern.simplified();
        let once = Pattern {
            iteration: Default::default(),
            ..pattern.clone()
        };
        let prepared = Prepared {
            reach_bytes: once.reach(1).saturating_mul(WORD_BYTES as u64),
            pattern,
            descriptor,
            runs: OnceCell::new(),
        };
        let (entries, number) = (&mut self.0[slot.tile], usize::from(slot.number));
        entries.resize(entries.len().max(number + 1), None);
        entries[number] = Some(Entry {
            prepared: Rc::new(prepared),
            executions: 0,
        });
    }

    #[inline]
    pub fn entry(&mut self, slot: Slot) -> Option<&mut Entry> {
        self.0[slot.tile]
            .get_mut(usize::from(slot.number))?
            .as_mut()
    }

    pub fn get(&self, slot: Slot) -> Option<&Descriptor> {
        let entry = self.0[slot.tile].get(usize::from(slot.number))?.as_ref()?;
        Some(&entry.prepared.descriptor)
    }

    pub(super) fn snapshot(&self, snapshot: &mut Snapshot) {
        for entry in self.0.iter().flatten() {
            snapshot.exact(entry.as_ref().map(|entry| {
                let descriptor = &entry.prepared.descriptor;
                let is_bounded = matches!(descriptor.memory, Memory::Tile(_));
                (
                    descriptor.shape(),
                    is_bounded.then(|| entry.executions % descriptor.pattern.iteration.period()),
                )
            }));
        }
    }

    pub fn leads_to(&self, first: Slot, slot: Slot) -> bool {
        self.chain(first).iter().any(|it| it.0 == slot)
    }

    /// The descriptors that follow one another from `first`, each once.
    pub fn chain(&self, first: Slot) -> Vec<(Slot, &Descriptor)> {
        let find = |number| {
            let slot = Slot { number, ..first };
            Some((slot, self.get(slot)?))
        };
        let (numbers, _) = descriptor_chain(first.number, |it| find(it)?.1.next);
        numbers.into_iter().map_while(find).collect()
    }
}
