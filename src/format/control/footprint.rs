//! What control code does to the host's memory.

use std::collections::BTreeMap;

use super::{ControlCode, Instruction, host_offset};
use crate::signature::Direction;
use crate::target::{
    DescriptorFile, MAX_HOST_BUFFERS, Pattern, Position, Push, Register, TileKind, WORD_BYTES, Way,
};

/// One descriptor's part of a task on a shim's DMA channel.
#[derive(Clone, Debug)]
pub(crate) struct Transfer {
    /// The index of the instruction that starts it.
    pub instruction: usize,
    pub tile: Position,
    pub way: Way,
    pub channel: u8,
    pub descriptor: u8,
    /// `None` if it uses a fixed address.
    pub buffer: Option<usize>,
    /// In bytes.
    pub offset: u64,
    pub pattern: Pattern,
    pub executions: u64,
    pub issues_token: bool,
}

/// What a run does to one buffer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct BufferUse {
    read: bool,
    written: bool,
    /// One past the last byte that is touched.
    pub extent: u64,
}

impl BufferUse {
    pub fn direction(self) -> Direction {
        Direction::of(self.read, self.written)
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Footprint {
    /// By index, up to the highest that the code names.
    pub buffers: Vec<BufferUse>,
    /// The first reason why the code may touch more than `buffers` says.
    pub unbounded: Option<String>,
    /// One past the highest column that is addressed.
    pub columns: usize,
    pub loads_pdi: bool,
}

impl ControlCode {
    pub(crate) fn footprint(&self) -> Footprint {
        self.transfers(|_| {})
    }

    /// Shows `visit` each transfer, in order.
    pub(crate) fn transfers(&self, mut visit: impl FnMut(Transfer)) -> Footprint {
        let mut walk = Walk::default();
        for (index, instruction) in self.instructions().enumerate() {
            walk.instruction = index;
            walk.step(&instruction, &mut visit);
        }
        walk.footprint
    }
}

/// The word of a shim's descriptor that holds the low half of its address.
const ADDRESS_WORD: u8 = 1;
/// The word that holds its iteration counter, which lasts from task to task.
const ITERATION_WORD: u8 = 6;

#[derive(Default)]
struct Walk {
    footprint: Footprint,
    instruction: usize,
    descriptors: DescriptorFile,
    /// How often each descriptor has run since its iteration counter was set.
    executions: BTreeMap<(Position, u8), u64>,
}

impl Walk {
    fn step(&mut self, instruction: &Instruction, visit: &mut impl FnMut(Transfer)) {
        match *instruction {
            Instruction::Patch {
                address,
                buffer,
                offset,
            } => self.patch(address, buffer, offset),
            Instruction::LoadPdi { .. } => {
                self.footprint.loads_pdi = true;
                self.doubt("configures the array anew");
            }
            Instruction::Other { ref words } => {
                self.doubt(&format!(
                    "(opcode {:#04x}) is not understood",
                    words[0] as u8
                ));
            }
            _ => {}
        }
        for (address, value, mask) in instruction.writes() {
            match self.shim_register(address) {
                Some((tile, Register::Descriptor { id, word })) => {
                    self.descriptors.write(tile, id, word, value, mask);
                    if (word, mask) == (ITERATION_WORD, u32::MAX) {
                        self.executions.remove(&(tile, id));
                    }
                }
                Some((tile, Register::Queue { way, channel })) if mask == u32::MAX => {
                    self.start(
                        tile,
                        way,
                        channel,
                        Push::decode(TileKind::Shim, value),
                        visit,
                    );
                }
                Some((_, Register::Queue { .. })) => self.doubt("writes part of a task queue"),
                _ => {}
            }
        }
    }

    /// Only a shim can reach the host.
    fn shim_register(&mut self, address: u32) -> Option<(Position, Register)> {
        let (tile, register) = Register::at(address);
        self.footprint.columns = self.footprint.columns.max(usize::from(tile.column) + 1);
        (tile.kind() == TileKind::Shim).then_some((tile, register))
    }

    fn patch(&mut self, address: u32, buffer: u32, offset: u32) {
        let index = buffer as usize;
        if index >= MAX_HOST_BUFFERS {
            return self.doubt(&format!("names buffer {buffer}, which no kernel has"));
        }
        if index >= self.footprint.buffers.len() {
            self.footprint
                .buffers
                .resize(index + 1, BufferUse::default());
        }
        match (self.shim_register(address), host_offset(buffer, offset)) {
            (
                Some((
                    tile,
                    Register::Descriptor {
                        id,
                        word: ADDRESS_WORD,
                    },
                )),
                Some(offset),
            ) => {
                self.descriptors.patch(tile, id, index, offset.into());
            }
            (_, Some(_)) => self.doubt("puts a buffer's address elsewhere than in a descriptor"),
            (_, None) => self.doubt(&format!("addresses buffer {buffer} as only a full ELF may")),
        }
    }

    fn start(
        &mut self,
        tile: Position,
        way: Way,
        channel: u8,
        push: Push,
        visit: &mut impl FnMut(Transfer),
    ) {
        let (mut next, mut seen) = (Some(push.descriptor), 0_u32);
        while let Some(id) = next {
            if seen & 1 << id != 0 {
                return self.doubt("starts a chain of descriptors that never ends");
            }
            seen |= 1 << id;
            let Some(descriptor) = self.descriptors.get(tile, id) else {
                return self.doubt(&format!(
                    "starts descriptor {id} of {tile}, which it never set"
                ));
            };
            let executions = self.executions.entry((tile, id)).or_default();
            *executions += push.executions;
            let reach = descriptor
                .pattern
                .reach(*executions)
                .saturating_mul(WORD_BYTES as u64);
            match descriptor.argument {
                _ if reach == 0 => {}
                Some(index) => {
                    let buffer = &mut self.footprint.buffers[index];
                    buffer.extent = buffer.extent.max(descriptor.address.saturating_add(reach));
                    buffer.read |= way == Way::Mm2s;
                    buffer.written |= way == Way::S2mm;
                }
                None => self.doubt("starts a transfer at a fixed address, in none of its buffers"),
            }
            next = descriptor.next;
            visit(Transfer {
                instruction: self.instruction,
                tile,
                way,
                channel,
                descriptor: id,
                buffer: descriptor.argument,
                offset: descriptor.address,
                pattern: descriptor.pattern,
                executions: push.executions,
                issues_token: push.issue_token && next.is_none(),
            });
        }
    }

    fn doubt(&mut self, why: &str) {
        let index = self.instruction;
        (self.footprint.unbounded).get_or_insert_with(|| format!("instruction {index} {why}"));
    }
}
