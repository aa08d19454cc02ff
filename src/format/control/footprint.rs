//! Turns control code's writes to registers into the steps that a footprint is made from.

use std::collections::BTreeMap;

use super::{ControlCode, Instruction, host_offset};
use crate::arch::{
    DescriptorFile, DmaDirection, Footprint, FootprintTracker, HostAccess, MAX_HOST_BUFFERS,
    Pattern, Position, Push, Register, ShimChannel, ShimDescriptor, TileKind, Unbounded, Update,
    UpdateFunction, VaryingTransfer,
};
use crate::diagnostic::Span;

/// One descriptor's part of a task on a shim's DMA channel.
#[derive(Clone, Debug)]
#[cfg_attr(not(feature = "cli"), expect(dead_code))]
pub(crate) struct Transfer {
    /// The index of the instruction that starts it.
    pub instruction: usize,
    pub tile: Position,
    pub way: DmaDirection,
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

impl ControlCode {
    pub(crate) fn footprint(&self) -> Footprint {
        self.transfers(|_| {})
    }

    /// As [`Self::footprint`], and calls `visit` for each transfer, in order.
    pub(crate) fn transfers(&self, mut visit: impl FnMut(Transfer)) -> Footprint {
        let mut walk = Walk::default();
        for (index, instruction) in self.instructions().enumerate() {
            // A descriptor is written with no address, patched and updated, which counts as one step.
            if !matches!(
                instruction,
                Instruction::Patch { .. } | Instruction::Update { .. }
            ) {
                walk.report_changes();
            }
            walk.instruction = index;
            walk.step(&instruction, &mut visit);
        }
        walk.report_changes();
        Footprint {
            varying: walk.varying,
            ..walk.tracker.finish(walk.unbounded)
        }
    }

    /// Whether it loads PDIs or has a scratchpad, as only a full ELF can.
    pub(crate) fn needs_full_elf(&self) -> bool {
        (self.instructions()).any(|it| {
            matches!(
                it,
                Instruction::LoadPdi { .. } | Instruction::CreateScratchpad { .. }
            )
        })
    }

    /// What it tells the trace units to record.
    #[cfg(feature = "cli")]
    pub(crate) fn trace_units(&self) -> Vec<crate::arch::UnitSetup> {
        let mut registers = crate::arch::TraceRegisters::default();
        for instruction in self.instructions() {
            let observing =
                (instruction.writes()).filter(|it| Register::at(it.0).1 == Register::Observation);
            observing.for_each(|(address, value, mask)| registers.write(address, value, mask));
        }
        registers.units()
    }

    /// How many words its scratchpad has; 0 if it has none.
    pub(crate) fn scratchpad_words(&self) -> usize {
        let sizes = self.instructions().filter_map(|it| match it {
            Instruction::CreateScratchpad { bytes, .. } => Some(bytes as usize / 4),
            _ => None,
        });
        sizes.max().unwrap_or(0)
    }

    /// One past the highest column that it writes to.
    pub(crate) fn columns_used(&self) -> usize {
        let last_address = |instruction: Instruction| match instruction {
            Instruction::Patch { address, .. } | Instruction::Update { address, .. } => {
                Some(address)
            }
            _ => instruction.writes().map(|(address, ..)| address).max(),
        };
        let highest = self.instructions().filter_map(last_address).max();
        highest.map_or(0, |it| usize::from(Register::at(it).0.column) + 1)
    }
}

/// The word of a shim's descriptor that holds the low half of its address.
const ADDRESS_WORD: u8 = 1;
/// The word that holds its iteration counter, which lasts from task to task.
const ITERATION_WORD: u8 = 6;
/// The bits that decide what it touches, apart from the address, which a patch sets.
const NEEDED_BITS: [u32; 8] = [!0, 0, 0, !0, !0, !0, !0, !0];

#[derive(Default)]
struct Walk {
    tracker: FootprintTracker,
    unbounded: Option<String>,
    instruction: usize,
    descriptors: DescriptorFile,
    /// The bits of each descriptor that the code has written.
    written: BTreeMap<(Position, u8), [u32; 8]>,
    /// Descriptors whose changes the tracker lacks, and whether each had its iteration counter set.
    changed: BTreeMap<(Position, u8), bool>,
    /// What the scratchpad has added to each descriptor's length and address.
    updates: BTreeMap<(Position, u8), Vec<Update>>,
    varying: Vec<VaryingTransfer>,
}

impl Walk {
    fn step(&mut self, instruction: &Instruction, visit: &mut impl FnMut(Transfer)) {
        match *instruction {
            Instruction::Patch {
                address,
                buffer,
                offset,
            } => self.patch(address, buffer, offset),
            Instruction::Wait {
                column,
                row: 0,
                columns,
                rows: 1..,
                sends,
                channel,
            } => {
                let way = DmaDirection::of(sends);
                for column in column..column.saturating_add(columns) {
                    let outcome = self.tracker.wait(shim_channel(column, way, channel));
                    self.note(outcome);
                }
            }
            // The load may reset the descriptors, or set them. The firmware may also skip it, so
            // the tasks count as still running.
            Instruction::LoadPdi { .. } => self.written.clear(),
            Instruction::Update {
                address,
                word,
                function,
                operand,
            } => self.update(address, word, function, operand),
            Instruction::Other { ref words } => {
                let opcode = words[0] as u8;
                self.give_up(&format!("(opcode {opcode:#04x}) is not understood"));
            }
            _ => {}
        }
        for (address, value, mask) in instruction.writes() {
            match shim_register(address) {
                Some((tile, Register::Descriptor { id, word })) => {
                    self.drop_updates(tile, id, word, mask);
                    self.descriptors.write(tile, id, word, value, mask);
                    self.written.entry((tile, id)).or_default()[usize::from(word)] |= mask;
                    *self.changed.entry((tile, id)).or_default() |=
                        (word, mask) == (ITERATION_WORD, u32::MAX);
                }
                Some((tile, Register::Queue { way, channel })) if mask == u32::MAX => {
                    let push = Push::decode(TileKind::Shim, value);
                    self.start(tile, way, channel, push, visit);
                }
                Some((_, Register::Queue { .. })) => self.give_up("writes part of a task queue"),
                _ => {}
            }
        }
    }

    fn patch(&mut self, address: u32, buffer: u32, offset: u32) {
        let index = buffer as usize;
        if index >= MAX_HOST_BUFFERS {
            return self.give_up(&format!("names buffer {buffer}, which no kernel has"));
        }
        self.tracker.buffer(index);
        let Some(offset) = host_offset(buffer, offset) else {
            return self.give_up(&format!("addresses buffer {buffer} as only a full ELF may"));
        };
        match shim_register(address) {
            Some((tile, Register::Descriptor { id, word })) if word == ADDRESS_WORD => {
                self.descriptors.patch(tile, id, index, offset.into());
                self.changed.entry((tile, id)).or_default();
                self.report_change(tile, id);
            }
            _ => self.give_up("puts a buffer's address elsewhere than in a descriptor"),
        }
    }

    fn update(&mut self, address: u32, word: u8, function: u8, operand: u32) {
        match (
            shim_register(address),
            UpdateFunction::ALL.get(usize::from(function)),
        ) {
            (None, _) => {}
            (
                Some((
                    tile,
                    Register::Descriptor {
                        id,
                        word: place @ ..=ADDRESS_WORD,
                    },
                )),
                Some(&function),
            ) => {
                let is_of_length = place != ADDRESS_WORD;
                self.updates.entry((tile, id)).or_default().push(Update {
                    is_of_length,
                    word,
                    function,
                    operand,
                });
                self.changed.entry((tile, id)).or_default();
            }
            _ => self.give_up("changes a shim's register by a scratchpad parameter"),
        }
    }

    /// Forgets the updates of a descriptor's word that is being written.
    fn drop_updates(&mut self, tile: Position, id: u8, word: u8, mask: u32) {
        let (Some(updates), ..=ADDRESS_WORD) = (self.updates.get_mut(&(tile, id)), word) else {
            return;
        };
        let before = updates.len();
        updates.retain(|it| it.is_of_length == (word == ADDRESS_WORD));
        if updates.len() < before && mask != u32::MAX {
            self.give_up("writes part of a register that a scratchpad parameter has changed");
        }
    }

    fn report_changes(&mut self) {
        while let Some((&(tile, id), _)) = self.changed.first_key_value() {
            self.report_change(tile, id);
        }
    }

    fn report_change(&mut self, tile: Position, id: u8) {
        let resets_iteration = self.changed.remove(&(tile, id)).unwrap_or_default();
        let written = self.written.get(&(tile, id)).copied().unwrap_or_default();
        let is_known = (written.iter().zip(NEEDED_BITS)).all(|(has, needs)| has & needs == needs);
        let known = self.descriptors.get(tile, id).filter(|_| is_known);
        let mut access = known.map(|it| HostAccess {
            buffer: it.argument,
            offset: it.address,
            pattern: it.pattern,
            next: it.next.map(u16::from),
            span: Span::default(),
        });
        if let Some(access) = &mut access
            && let Some(updates) = self.updates.get(&(tile, id)).filter(|it| !it.is_empty())
        {
            self.varying
                .extend(access.buffer.map(|buffer| VaryingTransfer {
                    buffer,
                    offset: access.offset,
                    pattern: access.pattern.clone(),
                    updates: updates.clone(),
                }));
            // An update may lengthen an empty transfer, which must still give its buffer a direction.
            access.pattern.words = access.pattern.words.max(1);
        }
        let id = ShimDescriptor {
            shim: tile.column.into(),
            number: id.into(),
        };
        let outcome = self.tracker.describe(id, access, resets_iteration);
        self.note(outcome);
    }

    fn start(
        &mut self,
        tile: Position,
        way: DmaDirection,
        channel: u8,
        push: Push,
        visit: &mut impl FnMut(Transfer),
    ) {
        self.report_changes();
        let (queue, first) = (shim_channel(tile.column, way, channel), push.descriptor);
        let outcome = (self.tracker).push(queue, first.into(), push.executions, push.issue_token);
        self.note(outcome);
        let (chain, is_endless) = self.tracker.chain(queue.shim, first.into());
        if is_endless {
            self.give_up("starts a chain of descriptors that never ends");
        }
        for id in chain.iter().map(|it| it.number as u8) {
            let Some(descriptor) = self.descriptors.get(tile, id) else {
                return;
            };
            if !self.written.contains_key(&(tile, id)) {
                self.give_up("uses a descriptor that it has not set since it loaded a PDI");
            }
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
                issues_token: push.issue_token && descriptor.next.is_none(),
            });
        }
    }

    fn note(&mut self, outcome: Result<(), Unbounded>) {
        outcome.unwrap_or_else(|why| self.give_up(why));
    }

    fn give_up(&mut self, why: &str) {
        let index = self.instruction;
        (self.unbounded).get_or_insert_with(|| format!("instruction {index} {why}"));
    }
}

/// Only a shim can reach the host.
fn shim_register(address: u32) -> Option<(Position, Register)> {
    Some(Register::at(address)).filter(|(tile, _)| tile.kind() == TileKind::Shim)
}

fn shim_channel(column: u8, way: DmaDirection, number: u8) -> ShimChannel {
    ShimChannel {
        shim: column.into(),
        way,
        number: number.into(),
    }
}
