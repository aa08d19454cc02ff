//! The tiles' tables of descriptors.

use std::cell::OnceCell;
use std::rc::Rc;
use std::sync::Arc;

use super::copy::Runs;
use crate::arch::{Pattern, WORD_BYTES};
use crate::design::{Descriptor, Slot};

/// A descriptor, with what every execution would otherwise work out again.
#[derive(Debug)]
pub(super) struct Prepared {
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
pub(super) struct Entry {
    pub prepared: Rc<Prepared>,
    pub executions: u64,
}

/// By tile, then by number.
#[derive(Debug)]
pub(super) struct Table(Vec<Vec<Option<Entry>>>);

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

    /// The descriptors that follow one another from `first`, each once.
    pub fn chain(&self, first: Slot) -> Vec<(Slot, &Descriptor)> {
        let mut chain: Vec<(Slot, _)> = Vec::new();
        let mut next = Some(first);
        while let Some(slot) = next.filter(|slot| chain.iter().all(|it| it.0 != *slot))
            && let Some(descriptor) = self.get(slot)
        {
            chain.push((slot, descriptor));
            next = descriptor.next.map(|number| Slot { number, ..slot });
        }
        chain
    }
}
