//! Command packets, and what the driver leaves in them.

#![allow(unsafe_code)]

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::errors::refused;
use super::heap::Block;
use super::kernel::Interface;
use super::memory::address_of;
use super::node::{Handle, Node};
use super::protocol::{CHAIN, CHAIN_ERROR_WORD, OPCODE_SHIFT, RUN_TRANSACTIONS, State};
use super::uapi;
use crate::diagnostic::Result;
use crate::os::Mapping;
use crate::runtime::backend::Value;

const COMMAND_BYTES: usize = 4096;
const START_KERNEL: u32 = 3 << 28;
const CHAIN_MEMBERS_WORD: usize = 7;

/// A buffer object for one packet. A failure overwrites it, so each use writes the packet whole.
#[derive(Debug)]
pub(super) struct Command {
    pub handle: Handle,
    mapping: Mapping,
}

impl Command {
    pub fn new(node: &Arc<Node>) -> Result<Self> {
        let handle = node.create_bo(uapi::BO_COMMAND, COMMAND_BYTES);
        let handle = handle.map_err(|cause| refused("allocate a command", cause))?;
        let mapping = node.map(node.bo_info(&handle)?.map_offset, COMMAND_BYTES)?;
        Ok(Self { handle, mapping })
    }

    /// Atomic, because the driver writes to them too.
    fn words(&self) -> &[AtomicU32; COMMAND_BYTES / 4] {
        // SAFETY: the mapping has this size, starts on a page, and is used only through this.
        unsafe { self.mapping.part(0..COMMAND_BYTES).cast().as_ref() }
    }

    fn write_header(&self, kind: u32, payload_words: usize) {
        self.words()[0].store(kind | (payload_words as u32) << 12 | State::NEW.0, Relaxed);
    }

    pub fn write_start(&mut self, interface: &Interface, code: &Block, values: &[Value]) {
        let payload = &self.words()[2..][..interface.payload_bytes / 4];
        let (low, high) = (code.address as u32, (code.address >> 32) as u32);
        let preamble = [RUN_TRANSACTIONS, 0, low, high, code.bytes as u32];
        store(payload, preamble.into_iter().chain(std::iter::repeat(0)));
        for (slot, value) in interface.slots.iter().zip(values) {
            let bits = match value {
                Value::Buffer(it) => address_of(it),
                Value::Scalar(bits) => bits & u64::MAX >> (64 - 8 * slot.bytes.len()),
            };
            let shifted = u128::from(bits) << (slot.bytes.start % 4 * 8);
            let words = &payload[slot.bytes.start / 4..slot.bytes.end.div_ceil(4)];
            for (index, word) in words.iter().enumerate() {
                let part = (shifted >> (32 * index)) as u32;
                word.store(word.load(Relaxed) | part, Relaxed);
            }
        }
        self.words()[1].store(1 << interface.compute_unit, Relaxed);
        self.write_header(START_KERNEL, 1 + payload.len());
    }

    /// For control code that has its addresses already. A full ELF's names no compute unit.
    pub fn write_patched(
        &mut self,
        opcode: u32,
        unit: Option<usize>,
        code: &Block,
        values: &[Value],
    ) {
        let halves = |address: u64| [address as u32, (address >> 32) as u32];
        let ([low, high], bytes) = (halves(code.address), code.bytes as u32);
        // XRT ends the payload with the kernel's first argument, and the driver ignores that.
        let [first_low, first_high] =
            halves(values.first().and_then(Value::region).map_or(0, address_of));
        // The zeros stand for no code to save and restore the array, and for no properties.
        let words: &[u32] = match unit {
            Some(unit) => &[1 << unit, low, high, bytes, 0, RUN_TRANSACTIONS, 0],
            None => &[
                0, low, high, 0, 0, 0, 0, bytes, 0, 0, 0, first_low, first_high,
            ],
        };
        store(&self.words()[1..], words.iter().copied());
        self.write_header(START_KERNEL | opcode << OPCODE_SHIFT, words.len());
    }

    /// `no_member` is what [`Self::failed_member`] gives unless the driver names one.
    pub fn write_chain(&mut self, members: &[Self], no_member: u32) {
        let head = [members.len() as u32, 0, no_member, 0, 0, 0];
        let handles = members.iter().flat_map(|member| [member.handle.id, 0]);
        store(&self.words()[1..], head.into_iter().chain(handles));
        self.write_header(
            CHAIN << OPCODE_SHIFT,
            CHAIN_MEMBERS_WORD - 1 + 2 * members.len(),
        );
    }

    pub fn state(&self) -> State {
        State::of(self.words()[0].load(Relaxed))
    }

    pub fn failed_member(&self) -> u32 {
        self.words()[CHAIN_ERROR_WORD].load(Relaxed)
    }

    pub fn health(&self) -> Option<Health> {
        Health::of(self.words())
    }
}

impl Health {
    /// What recent firmware puts in place of a packet that timed out.
    pub fn of(packet: &[AtomicU32]) -> Option<Self> {
        let word = |index: usize| packet[index].load(Relaxed);
        // The report's version and generation come first.
        ((word(1), word(2)) == (1, 0)).then(|| Self {
            instruction: word(3),
            context_pc: word(4),
            fault: word(5),
            exception: word(6),
            exception_pc: word(7),
            module: word(8),
        })
    }
}

fn store(words: &[AtomicU32], values: impl Iterator<Item = u32>) {
    (words.iter().zip(values)).for_each(|(word, value)| word.store(value, Relaxed));
}

#[derive(Clone, Copy, Debug)]
pub(in crate::runtime) struct Health {
    pub instruction: u32,
    pub context_pc: u32,
    pub fault: u32,
    pub exception: u32,
    pub exception_pc: u32,
    pub module: u32,
}
