//! What writes to the array's registers mean.

use std::collections::BTreeMap;
use std::ops::Range;

use super::{Dimension, DmaDirection, Iteration, PROGRAM_BYTES, Pattern, Position, TileKind};

/// Those of a lock's register that hold its value.
pub(crate) const LOCK_BITS: u32 = 0x3f;
/// Where a core's program lies in its tile.
pub(crate) const PROGRAM_MEMORY: Range<u32> = 0x20000..0x20000 + PROGRAM_BYTES as u32;
/// Which ports raise events, as an offset from a tile's switch.
pub(super) const PORT_REGISTERS: u32 = 0xf00;
/// Which of a memory tile's channels raise events.
pub(super) const CHANNEL_REGISTER: u32 = 0xa06a0;

const DESCRIPTOR_SPACING: u32 = 0x20;
const LOCK_SPACING: u32 = 0x10;
const CHANNEL_SPACING: u32 = 8;

/// Where a kind of tile keeps its descriptors, channel controls and lock values.
const fn bases(kind: TileKind) -> (u32, u32, u32) {
    match kind {
        TileKind::Shim => (0x1d000, 0x1d200, 0x14000),
        TileKind::Memory => (0xa0000, 0xa0600, 0xc0000),
        TileKind::Core => (0x1d000, 0x1de00, 0x1f000),
    }
}

/// Where a kind of tile keeps the status of its receiving channels, and of its sending ones.
const fn status_bases(kind: TileKind) -> [u32; 2] {
    match kind {
        TileKind::Shim => [0x1d220, 0x1d228],
        TileKind::Memory => [0xa0660, 0xa0680],
        TileKind::Core => [0x1df00, 0x1df10],
    }
}

/// What lies at an address within a tile.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Register {
    /// Data memory, at this byte.
    Memory(u32),
    Descriptor {
        id: u8,
        word: u8,
    },
    ChannelControl {
        way: DmaDirection,
        channel: u8,
    },
    Queue {
        way: DmaDirection,
        channel: u8,
    },
    /// What a channel is doing, and how many tasks it has queued.
    ChannelStatus {
        way: DmaDirection,
        channel: u8,
    },
    Lock(u8),
    CoreControl,
    /// Tracing, timers, events and performance counters, which move no data of the design.
    Observation,
    Other,
}

impl Register {
    /// Splits an address of the array into its tile and what lies there.
    pub fn at(address: u32) -> (Position, Self) {
        let tile = Position::of_address(address);
        (tile, Self::within(tile.kind(), address & 0xf_ffff))
    }

    fn within(kind: TileKind, offset: u32) -> Self {
        let limits = kind.limits();
        let (descriptors, channels, locks) = bases(kind);
        let slot = |base: u32, spacing: u32, count: usize| {
            let relative = offset.checked_sub(base)?;
            let slot = ((relative / spacing) as u8, (relative % spacing / 4) as u8);
            (relative / spacing < count as u32).then_some(slot)
        };
        let status = |way: DmaDirection| {
            let (channel, _) = slot(status_bases(kind)[way as usize], 4, limits.channels)?;
            Some(Self::ChannelStatus { way, channel })
        };
        if u64::from(offset) < limits.memory_bytes {
            Self::Memory(offset)
        } else if let Some((id, word)) = slot(descriptors, DESCRIPTOR_SPACING, limits.descriptors) {
            Self::Descriptor { id, word }
        } else if let Some((index, word)) = slot(channels, CHANNEL_SPACING, 2 * limits.channels) {
            let (way, channel) = match index.checked_sub(limits.channels as u8) {
                None => (DmaDirection::S2mm, index),
                Some(channel) => (DmaDirection::Mm2s, channel),
            };
            match word {
                0 => Self::ChannelControl { way, channel },
                _ => Self::Queue { way, channel },
            }
        } else if let Some((id, _)) = slot(locks, LOCK_SPACING, limits.locks) {
            Self::Lock(id)
        } else if let Some(status) = status(DmaDirection::S2mm).or(status(DmaDirection::Mm2s)) {
            status
        } else {
            match (kind, offset >> 12) {
                (TileKind::Core, 0x11 | 0x14)
                | (TileKind::Core | TileKind::Shim, 0x31 | 0x34)
                | (TileKind::Memory, 0x91 | 0x94) => Self::Observation,
                (TileKind::Core, _) if offset == 0x32000 => Self::CoreControl,
                // Lets kernels read the tile's registers.
                (TileKind::Core, _) if offset == 0x32038 => Self::Observation,
                // The choice of stream ports that raise events.
                _ if offset & !0xf == kind.switch_base() + PORT_REGISTERS => Self::Observation,
                // The choice of DMA channels that raise events.
                (TileKind::Memory, _) if offset == CHANNEL_REGISTER => Self::Observation,
                _ => Self::Other,
            }
        }
    }
}

impl Register {
    /// The first feature that is not modelled among those that these bits of it turn on.
    pub fn unmodelled_feature(self, kind: TileKind, bits: u32) -> Option<&'static str> {
        use TileKind::{Core, Memory, Shim};
        const TOP: u32 = 1 << 31;
        let features: &[_] = match (self, kind) {
            (Self::Descriptor { word: 1, .. }, Core)
            | (Self::Descriptor { word: 4, .. }, Memory) => &[(TOP, "compression")],
            (Self::Descriptor { word: 5, .. }, Core)
            | (Self::Descriptor { word: 2, .. }, Memory)
            | (Self::Descriptor { word: 7, .. }, Shim) => {
                &[(TOP, "suppressing the end of a packet")]
            }
            (Self::ChannelControl { .. }, _) => &[
                (1 << 4, "compression or decompression"),
                (1 << 3, "running descriptors out of order"),
                (3 << 16, "finishing a transfer at the end of a packet"),
                (if kind == Shim { 3 << 1 } else { 0 }, "pausing a channel"),
            ],
            _ => &[],
        };
        Some(features.iter().find(|it| it.0 & bits != 0)?.1)
    }

    /// The part at an address that only a device's configuration sets, if there is one.
    pub fn configured_part(address: u32) -> Option<&'static str> {
        let (tile, Self::Other) = Self::at(address) else {
            return None;
        };
        match (tile.kind(), address & 0xf_ffff) {
            (TileKind::Core, offset) if PROGRAM_MEMORY.contains(&offset) => {
                Some("the program memory")
            }
            (TileKind::Core, 0x36060) => Some("the cascade's directions"),
            (TileKind::Shim, 0x1f000 | 0x1f004) => Some("the stream multiplexer"),
            (kind, offset) if offset & !0xfff == kind.switch_base() => Some("the stream switch"),
            _ => None,
        }
    }

    /// What to call a register that is not modelled.
    pub fn name(address: u32) -> String {
        let offset = address & 0xf_ffff;
        match Self::configured_part(address) {
            Some(part) => format!("{part}, at {offset:#x},"),
            None => format!("register {offset:#x}"),
        }
    }
}

/// The most tasks that a channel can have when these bits of its status are clear, counting the one
/// that runs. `None` if the bits do not set such a limit.
pub(crate) fn tasks_when_clear(mask: u32) -> Option<usize> {
    const STATE: u32 = 0x3f;
    const RUNNING: u32 = 1 << 19;
    let queued = bits(mask, 20, 3);
    match (queued, mask & !(7 << 20)) {
        (0b111, 0) => Some(1),
        (0b110, 0) => Some(2),
        (0b100, 0) => Some(4),
        (_, rest) => (rest & !STATE == RUNNING).then_some(0),
    }
}

/// What the firmware makes of a word of the scratchpad and an operand, and adds to a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum UpdateFunction {
    Multiply,
    Add,
    Subtract,
}

impl UpdateFunction {
    /// By their numbers in control code.
    pub const ALL: [Self; 3] = [Self::Multiply, Self::Add, Self::Subtract];

    pub fn apply(self, word: u32, operand: u32) -> i64 {
        let (word, operand) = (i64::from(word as i32), i64::from(operand));
        match self {
            Self::Multiply => word * operand,
            Self::Add => word + operand,
            Self::Subtract => word - operand,
        }
    }
}

/// What the firmware leaves in a register when it adds to it from the scratchpad. It clears the two
/// low bits both of what it reads and of what it writes, even if the register is a length.
pub(crate) fn firmware_sum(held: u64, amount: i64) -> u64 {
    (held & !3).wrapping_add_signed(amount) & !3
}

impl Position {
    /// The tile that an address of the array lies in.
    pub fn of_address(address: u32) -> Self {
        Self {
            column: (address >> 25) as u8,
            row: (address >> 20 & 0x1f) as u8,
        }
    }

    /// The tile that has the byte or the lock which this tile's descriptors give as `number`, and its
    /// number there. A memory tile counts its western neighbour's first, and then its own.
    pub fn locate(self, number: u64, per_tile: u64) -> (Self, u64) {
        if self.kind() != TileKind::Memory {
            return (self, number);
        }
        let column = (u64::from(self.column) + number / per_tile).wrapping_sub(1) as u8;
        (Self { column, ..self }, number % per_tile)
    }

    /// The address, in the array, of a word of one of this tile's descriptors.
    pub fn descriptor_address(self, id: u8, word: u8) -> u32 {
        let (descriptors, ..) = bases(self.kind());
        self.address(descriptors + DESCRIPTOR_SPACING * u32::from(id) + 4 * u32::from(word))
    }

    /// The address, in the array, of this tile's register at `offset`.
    pub fn address(self, offset: u32) -> u32 {
        u32::from(self.column) << 25 | u32::from(self.row) << 20 | offset & 0xf_ffff
    }
}

/// A word written to a task queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Push {
    pub descriptor: u8,
    pub executions: u64,
    pub issue_token: bool,
}

impl Push {
    pub fn decode(kind: TileKind, word: u32) -> Self {
        let id_bits = if kind == TileKind::Memory { 6 } else { 4 };
        Self {
            descriptor: bits(word, 0, id_bits) as u8,
            executions: bits(word, 16, 8) + 1,
            issue_token: bits(word, 31, 1) == 1,
        }
    }
}

/// The header that a descriptor sends ahead of its data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Packet {
    pub id: u8,
    pub kind: u8,
}

impl Packet {
    /// How many ids there are.
    pub const IDS: u8 = 32;
    pub const MAX: Self = Self {
        id: Self::IDS - 1,
        kind: 7,
    };

    /// From a header, or from a register that has its layout.
    pub fn of_header(word: u32) -> Self {
        Self {
            id: bits(word, 0, 5) as u8,
            kind: bits(word, 12, 3) as u8,
        }
    }

    /// The tile that a header names.
    #[cfg(feature = "cli")]
    pub fn sender(header: u32) -> Position {
        Position {
            column: bits(header, 21, 7) as u8,
            row: bits(header, 16, 5) as u8,
        }
    }

    pub fn header(self, sender: Option<Position>) -> u32 {
        let (column, row) = sender.map_or((0, 0), |it| (it.column, it.row));
        let fields = [(self.id, 0), (self.kind, 12), (row, 16), (column, 21)].into_iter();
        let word = fields.fold(0, |word, (field, shift)| word | u32::from(field) << shift);
        // The parity is odd.
        word | (!word.count_ones() & 1) << 31
    }
}

/// A descriptor as its registers hold it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct RawDescriptor {
    pub valid: bool,
    /// The host buffer that was patched into it, if any.
    pub argument: Option<usize>,
    /// In bytes: the offset in `argument`, or else the address.
    pub address: u64,
    pub pattern: Pattern,
    /// A lock's number, and its value as the hardware takes it: negative for "at least".
    pub acquire: Option<(u8, i8)>,
    pub release: Option<(u8, i8)>,
    pub packet: Option<Packet>,
    pub next: Option<u8>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Slot {
    words: [u32; 8],
    patch: Option<(usize, u64)>,
}

/// The descriptor registers of the whole array.
#[derive(Debug, Default)]
pub(crate) struct DescriptorFile(BTreeMap<(Position, u8), Slot>);

impl DescriptorFile {
    /// Sets the bits of `mask` in one word of a descriptor.
    pub fn write(&mut self, tile: Position, id: u8, word: u8, value: u32, mask: u32) {
        let slot = self.0.entry((tile, id)).or_default();
        let held = &mut slot.words[usize::from(word)];
        *held = *held & !mask | value & mask;
        // These bits are the host address.
        if matches!((word, mask), (1, 1..)) || (word == 2 && mask & 0xffff != 0) {
            slot.patch = None;
        }
    }

    /// Points a shim's descriptor `offset` bytes into a host buffer.
    pub fn patch(&mut self, tile: Position, id: u8, argument: usize, offset: u64) {
        self.0.entry((tile, id)).or_default().patch = Some((argument, offset));
    }

    /// Adds to the length, which is word 0, or else to the address of a shim's descriptor.
    pub fn add(&mut self, tile: Position, id: u8, word: u8, amount: i64) {
        let slot = self.0.entry((tile, id)).or_default();
        match (word, &mut slot.patch) {
            (1, Some((_, offset))) => *offset = firmware_sum(*offset, amount),
            _ => {
                let held = &mut slot.words[usize::from(word)];
                *held = firmware_sum((*held).into(), amount) as u32;
            }
        }
    }

    /// The descriptor, unless nothing was ever written to it.
    pub fn get(&self, tile: Position, id: u8) -> Option<RawDescriptor> {
        let slot = self.0.get(&(tile, id))?;
        let mut descriptor = match tile.kind() {
            TileKind::Shim => shim_descriptor(slot.words),
            TileKind::Memory => memory_descriptor(slot.words),
            TileKind::Core => core_descriptor(slot.words),
        };
        if let Some((argument, offset)) = slot.patch {
            (descriptor.argument, descriptor.address) = (Some(argument), offset);
        }
        Some(descriptor)
    }
}

fn bits(word: u32, low: u32, width: u32) -> u64 {
    u64::from(word >> low) & ((1 << width) - 1)
}

impl Pattern {
    /// From the fields of a descriptor, innermost first: each dimension's wrap and step, then those
    /// of the iteration. Steps and the iteration's wrap are held less one.
    pub fn from_fields(words: u64, levels: &[(u64, u64)], iteration: [u64; 3]) -> Self {
        let mut dimensions = Vec::new();
        for &(wrap, step) in levels {
            // A dimension with no wrap runs to the end, so those outside it never step.
            let inner = dimensions
                .iter()
                .map(|it: &Dimension| it.size)
                .fold(1, u64::saturating_mul);
            let size = if wrap == 0 {
                words.div_ceil(inner)
            } else {
                wrap
            };
            dimensions.push(Dimension::new(size, step + 1));
            if wrap == 0 {
                break;
            }
        }
        let [wrap, step, current] = iteration;
        let iteration = Iteration {
            size: wrap + 1,
            stride: step + 1,
            current,
            outer: Vec::new(),
        };
        Self {
            words,
            dimensions,
            iteration,
        }
    }
}

fn packet(word: u32, enable: u32, id: u32, kind: u32) -> Option<Packet> {
    (bits(word, enable, 1) == 1).then(|| Packet {
        id: bits(word, id, 5) as u8,
        kind: bits(word, kind, 3) as u8,
    })
}

/// The signed field from bit `low` on. It is seven bits wide, so 127 means -1.
pub(crate) fn lock_value(word: u32, low: u32) -> i8 {
    (bits(word, low, 7) as i8) << 1 >> 1
}

/// Shims and cores share the layout of their last word.
fn with_small_tail(tail: u32, address: u64, pattern: Pattern, header: u32) -> RawDescriptor {
    RawDescriptor {
        valid: bits(tail, 25, 1) == 1,
        argument: None,
        address,
        pattern,
        acquire: (bits(tail, 12, 1) == 1).then(|| (bits(tail, 0, 4) as u8, lock_value(tail, 5))),
        release: Some((bits(tail, 13, 4) as u8, lock_value(tail, 18))).filter(|it| it.1 != 0),
        packet: packet(header, 30, 19, 16),
        next: (bits(tail, 26, 1) == 1).then(|| bits(tail, 27, 4) as u8),
    }
}

fn shim_descriptor(w: [u32; 8]) -> RawDescriptor {
    let level = |word| (bits(word, 20, 10), bits(word, 0, 20));
    let levels = [level(w[3]), level(w[4]), (0, bits(w[5], 0, 20))];
    let iteration = [bits(w[6], 20, 6), bits(w[6], 0, 20), bits(w[6], 26, 6)];
    let pattern = Pattern::from_fields(w[0].into(), &levels, iteration);
    with_small_tail(
        w[7],
        bits(w[2], 0, 16) << 32 | u64::from(w[1]),
        pattern,
        w[2],
    )
}

fn core_descriptor(w: [u32; 8]) -> RawDescriptor {
    let levels = [
        (bits(w[3], 13, 8), bits(w[2], 0, 13)),
        (bits(w[3], 21, 8), bits(w[2], 13, 13)),
        (0, bits(w[3], 0, 13)),
    ];
    let iteration = [bits(w[4], 13, 6), bits(w[4], 0, 13), bits(w[4], 19, 6)];
    let pattern = Pattern::from_fields(bits(w[0], 0, 14), &levels, iteration);
    with_small_tail(w[5], bits(w[0], 14, 14) * 4, pattern, w[1])
}

fn memory_descriptor(w: [u32; 8]) -> RawDescriptor {
    let level = |word| (bits(word, 17, 10), bits(word, 0, 17));
    let levels = [
        level(w[2]),
        level(w[3]),
        level(w[4]),
        (0, bits(w[5], 0, 17)),
    ];
    let iteration = [bits(w[6], 17, 6), bits(w[6], 0, 17), bits(w[6], 23, 6)];
    let mut pattern = Pattern::from_fields(bits(w[0], 0, 17), &levels, iteration);
    let padding = [
        (bits(w[1], 26, 6), bits(w[5], 17, 6)),
        (bits(w[3], 27, 5), bits(w[5], 23, 5)),
        (bits(w[4], 27, 4), bits(w[5], 28, 4)),
    ];
    for (dimension, padding) in pattern.dimensions.iter_mut().zip(padding) {
        (dimension.before, dimension.after) = padding;
    }
    RawDescriptor {
        valid: bits(w[7], 31, 1) == 1,
        argument: None,
        address: bits(w[1], 0, 19) * 4,
        pattern,
        acquire: (bits(w[7], 15, 1) == 1).then(|| (bits(w[7], 0, 8) as u8, lock_value(w[7], 8))),
        release: Some((bits(w[7], 16, 8) as u8, lock_value(w[7], 24))).filter(|it| it.1 != 0),
        packet: packet(w[0], 31, 23, 28),
        next: (bits(w[1], 19, 1) == 1).then(|| bits(w[1], 20, 6) as u8),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_tile_has_its_own_addresses() {
        let queue = Register::Queue {
            way: DmaDirection::Mm2s,
            channel: 1,
        };
        let descriptor = Register::Descriptor { id: 5, word: 1 };
        for (row, offsets) in [
            (0, [0x1d21c, 0x1d0a4]),
            (1, [0xa063c, 0xa00a4]),
            (2, [0x1de1c, 0x1d0a4]),
        ] {
            let tile = Position { column: 3, row };
            assert_eq!(
                offsets.map(|it| Register::at(tile.address(it))),
                [(tile, queue), (tile, descriptor)]
            );
        }
    }

    #[test]
    fn the_firmware_drops_the_low_bits_before_it_adds() {
        let shim = Position { column: 0, row: 0 };
        let mut file = DescriptorFile::default();
        file.write(shim, 0, 0, 6, u32::MAX);
        file.patch(shim, 0, 0, 10);
        file.add(shim, 0, 0, 6);
        file.add(shim, 0, 1, 2);
        let descriptor = file.get(shim, 0).unwrap();
        assert_eq!((descriptor.pattern.words, descriptor.address), (8, 8));
    }

    #[test]
    fn rewriting_the_address_undoes_a_patch() {
        let shim = Position { column: 0, row: 0 };
        let mut file = DescriptorFile::default();
        file.patch(shim, 0, 2, 64);
        assert_eq!(file.get(shim, 0).unwrap().argument, Some(2));
        file.write(shim, 0, 1, 0x1000, u32::MAX);
        assert_eq!(file.get(shim, 0).unwrap().argument, None);
    }
}
