//! Control code from an ELF, which runs as a copy with its buffers' addresses written into it.
//!
//! A copy is never changed while a command has it. It is kept afterwards, so that a run with the same
//! buffers and scalars costs nothing.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use super::heap::{Block, Heap, Spare};
use super::memory::address_of;
use super::protocol::GRAIN_BYTES;
use crate::diagnostic::Result;
use crate::format::elf::{Relocation, Stream, Target};
use crate::os::locked;
use crate::runtime::backend::Value;

/// Once a program's copies take this much of the heap, an idle one is reused before another is made.
const KEPT_BYTES: usize = 8 << 20;

#[derive(Debug)]
pub(super) struct Template {
    heap: Arc<Heap>,
    /// It has every address that is the same for all runs, and relocations for the others.
    stream: Stream,
    scratchpad_words: usize,
    copies: Mutex<Copies>,
}

#[derive(Debug, Default)]
struct Copies {
    /// By the address of each argument and then the words of the scratchpad, each with its last use.
    all: HashMap<Box<[u64]>, (Arc<Patched>, u64)>,
    uses: u64,
}

#[derive(Debug)]
pub(super) struct Patched {
    pub code: Block,
    scratchpad: Option<Block>,
}

impl Template {
    /// `fixed` gives the address of a target, unless that is an argument or the scratchpad.
    pub fn new(
        heap: &Arc<Heap>,
        Stream {
            mut words,
            relocations,
        }: Stream,
        scratchpad_words: usize,
        fixed: impl Fn(Target) -> Result<Option<u64>>,
    ) -> Result<Arc<Self>> {
        let mut open = Vec::new();
        for relocation in relocations {
            match fixed(relocation.target)? {
                Some(address) => relocation.apply(&mut words, address),
                None => open.push(relocation),
            }
        }
        let template = Arc::new(Self {
            heap: Arc::clone(heap),
            stream: Stream {
                words,
                relocations: open,
            },
            scratchpad_words,
            copies: Mutex::default(),
        });
        heap.add_spare(&template);
        Ok(template)
    }

    /// A copy for a step's values, which end with the scratchpad's words. `key` is scratch space.
    pub fn patched(&self, values: &[Value], key: &mut Vec<u64>) -> Result<Arc<Patched>> {
        key.clear();
        key.extend(values.iter().map(|value| match value {
            Value::Buffer(it) => address_of(it),
            Value::Scalar(bits) => *bits,
        }));
        let mut copies = locked(&self.copies);
        copies.uses += 1;
        let now = copies.uses;
        if let Some((copy, last_use)) = copies.all.get_mut(&key[..]) {
            *last_use = now;
            return Ok(Arc::clone(copy));
        }
        let idle = self.take_idle(&mut copies, key);
        // A full heap asks every template for its idle copies.
        drop(copies);
        let (mut copy, has_addresses) = match idle {
            Some(found) => found,
            None => (self.allocate()?, false),
        };
        if !has_addresses {
            self.write_code(&mut copy, key);
        }
        if let Some(scratchpad) = &mut copy.scratchpad {
            let words = &key[key.len() - self.scratchpad_words..];
            let words = Vec::from_iter(words.iter().map(|&it| it as u32));
            scratchpad.write(bytemuck::cast_slice(&words));
        }
        let copy = Arc::new(copy);
        (locked(&self.copies).all).insert(key[..].into(), (Arc::clone(&copy), now));
        Ok(copy)
    }

    /// A copy to reuse, and whether it differs only in its scratchpad.
    fn take_idle(&self, copies: &mut Copies, key: &[u64]) -> Option<(Patched, bool)> {
        let has_addresses = |other: &[u64]| {
            let is_same = |it: &Relocation| match it.target {
                Target::Buffer(index) => key[index] == other[index],
                _ => true,
            };
            self.stream.relocations.iter().all(is_same)
        };
        let idle = copies.all.iter().filter(|it| is_idle(&it.1.0));
        let ranked = idle.map(|(key, (_, last_use))| (!has_addresses(key), *last_use, key));
        let (differs, _, found) = ranked.min()?;
        let bytes = size_of_val(&self.stream.words[..]).next_multiple_of(GRAIN_BYTES);
        let bytes = bytes + GRAIN_BYTES * self.scratchpad_words.min(1);
        if differs && (copies.all.len() + 1) * bytes <= KEPT_BYTES {
            return None;
        }
        let found = found.clone();
        Some((Arc::into_inner(copies.all.remove(&found)?.0)?, !differs))
    }

    fn allocate(&self) -> Result<Patched> {
        let code = self.heap.allocate(size_of_val(&self.stream.words[..]))?;
        let words = Some(self.scratchpad_words).filter(|&it| it > 0);
        let scratchpad = words.map(|it| self.heap.allocate(4 * it)).transpose()?;
        Ok(Patched { code, scratchpad })
    }

    fn write_code(&self, copy: &mut Patched, addresses: &[u64]) {
        let mut words = self.stream.words.clone();
        for relocation in &self.stream.relocations {
            let address = match relocation.target {
                Target::Buffer(index) => addresses[index],
                _ => copy.scratchpad.as_ref().map_or(0, |it| it.address),
            };
            relocation.apply(&mut words, address);
        }
        copy.code.write(bytemuck::cast_slice(&words));
    }
}

impl Spare for Template {
    fn release(&self) -> bool {
        let all = &mut locked(&self.copies).all;
        let before = all.len();
        all.retain(|_, (copy, _)| !is_idle(copy));
        all.len() < before
    }
}

fn is_idle(copy: &Arc<Patched>) -> bool {
    Arc::strong_count(copy) == 1
}
