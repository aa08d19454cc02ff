//! One instruction, in each version's layout.

const WRITE: u8 = 0x00;
const BLOCK_WRITE: u8 = 0x01;
const MASK_WRITE: u8 = 0x03;
const MASK_POLL: u8 = 0x04;
const NO_OPERATION: u8 = 0x05;
const PREEMPT: u8 = 0x06;
const LOAD_PDI: u8 = 0x08;
const CREATE_SCRATCHPAD: u8 = 0x0a;
const UPDATE: u8 = 0x0c;
/// From here up, an instruction's second word is its size.
const WAIT: u8 = 0x80;
const PATCH: u8 = 0x81;
const RECORD_TIMER: u8 = 0x83;

/// The firmware adds this to the addresses of the first five buffers. Later ones need it in the offset.
pub(crate) const HOST_APERTURE: u32 = 0x8000_0000;
const TRANSLATED_BUFFERS: u32 = 5;

/// One step of [`ControlCode`](super::ControlCode).
///
/// An address is `column << 25 | row << 20 | register`. The firmware fixes each instruction's fields,
/// so later releases add only variants.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(tag = "op", rename_all = "snake_case")]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant explains its fields")]
pub enum Instruction {
    /// Writes a register.
    Write { address: u32, value: u32 },
    /// Writes the bits of `mask` in a register.
    MaskWrite { address: u32, value: u32, mask: u32 },
    /// Waits until the bits of `mask` in a register have this value.
    MaskPoll { address: u32, value: u32, mask: u32 },
    /// Writes consecutive registers.
    BlockWrite { address: u32, values: Vec<u32> },
    /// Writes the address of the run's `buffer`th buffer, plus `offset` bytes, into a descriptor.
    /// From the sixth buffer on, `offset` must include `0x8000_0000`.
    Patch {
        address: u32,
        buffer: u32,
        offset: u32,
    },
    /// Waits for a token from a DMA channel in each of a rectangle of tiles. The channel is MM2S if
    /// `sends`, and otherwise S2MM.
    Wait {
        column: u8,
        row: u8,
        columns: u8,
        rows: u8,
        sends: bool,
        channel: u8,
    },
    /// A place where the firmware may switch to another context.
    Preempt { level: u8 },
    /// Configures the array anew, which only a full ELF can ask for.
    LoadPdi { id: u16, bytes: u32, address: u64 },
    /// Has the firmware note the time under this number. It touches none of the run's buffers.
    RecordTimer { id: u32 },
    /// Fetches the scratchpad, whose words the host sets before each run, from `address`.
    CreateScratchpad { bytes: u32, address: u64 },
    /// Adds to the 48 bits at `address` the scratchpad's `word`th word times `operand`, plus it or
    /// minus it, as `function` is 0, 1 or 2. It clears the lowest two bits.
    Update {
        address: u32,
        word: u8,
        function: u8,
        operand: u32,
    },
    /// Does nothing.
    NoOperation,
    /// An instruction that is not understood, whose opcode is the first word's low byte. If its
    /// length is unknown too, all that follows it is included. A later release may understand it.
    Other { words: Vec<u32> },
}

/// The offset of an [`Instruction::Patch`] within its buffer; `None` if it points before it.
pub(crate) fn host_offset(buffer: u32, offset: u32) -> Option<u32> {
    match buffer < TRANSLATED_BUFFERS {
        true => Some(offset),
        false => offset.checked_sub(HOST_APERTURE),
    }
}

/// The reverse of [`host_offset`].
pub(crate) fn patch_offset(buffer: u32, offset: u32) -> u32 {
    match buffer < TRANSLATED_BUFFERS {
        true => offset,
        false => offset.wrapping_add(HOST_APERTURE),
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Layout {
    /// Version 0.1.
    Padded,
    /// Version 1.0.
    Compact,
}

impl Layout {
    /// The bytes of the instruction that `words` begin with, if its opcode is known. A size that
    /// lies past the end counts as too large.
    pub fn size(self, words: &[u32]) -> Option<u32> {
        let stated = |index: usize| words.get(index).copied().unwrap_or(u32::MAX);
        Some(match (self, words[0] as u8) {
            (_, WAIT..) => stated(1),
            (_, NO_OPERATION | PREEMPT) => 4,
            (_, LOAD_PDI | CREATE_SCRATCHPAD) => 16,
            (_, UPDATE) => 12,
            (Self::Padded, WRITE) => stated(5),
            (Self::Padded, BLOCK_WRITE) => stated(3),
            (Self::Padded, MASK_WRITE | MASK_POLL) => stated(6),
            (Self::Compact, WRITE) => 12,
            (Self::Compact, BLOCK_WRITE) => stated(2),
            (Self::Compact, MASK_WRITE | MASK_POLL) => 16,
            _ => return None,
        })
    }

    /// `words` are one whole instruction.
    pub fn decode(self, words: &[u32]) -> Instruction {
        use Layout::{Compact, Padded};
        let [opcode, level, id @ ..] = words[0].to_le_bytes();
        match (self, opcode, &words[1..]) {
            (Padded, WRITE, &[_, address, 0, value, _]) | (Compact, WRITE, &[address, value]) => {
                Instruction::Write { address, value }
            }
            (Padded, MASK_WRITE | MASK_POLL, &[_, address, 0, value, mask, _, ..])
            | (Compact, MASK_WRITE | MASK_POLL, &[address, value, mask]) => match opcode {
                MASK_WRITE => Instruction::MaskWrite {
                    address,
                    value,
                    mask,
                },
                _ => Instruction::MaskPoll {
                    address,
                    value,
                    mask,
                },
            },
            // The first word of version 0.1 is zero, or repeats the address's column and row.
            (Padded, BLOCK_WRITE, &[_, address, _, ref values @ ..])
            | (Compact, BLOCK_WRITE, &[address, _, ref values @ ..]) => Instruction::BlockWrite {
                address,
                values: values.to_vec(),
            },
            (Padded, PATCH, &[_, _, _, _, 0, address, 0, buffer, 0, offset, 0])
            | (Compact, PATCH, &[_, address, buffer, offset, 0]) => Instruction::Patch {
                address,
                buffer,
                offset,
            },
            (_, WAIT, &[_, corner, extent]) => {
                let [direction, row, column, _] = corner.to_le_bytes();
                let [_, rows, columns, channel] = extent.to_le_bytes();
                let sends = direction != 0;
                Instruction::Wait {
                    column,
                    row,
                    columns,
                    rows,
                    sends,
                    channel,
                }
            }
            (_, PREEMPT, []) => Instruction::Preempt { level },
            (_, LOAD_PDI, &[bytes, low, high]) => Instruction::LoadPdi {
                id: u16::from_le_bytes(id),
                bytes,
                address: u64::from(high) << 32 | u64::from(low),
            },
            (_, RECORD_TIMER, &[_, id]) => Instruction::RecordTimer { id },
            (_, CREATE_SCRATCHPAD, &[bytes, low, high]) if words[0] >> 8 == 0 => {
                Instruction::CreateScratchpad {
                    bytes,
                    address: u64::from(high) << 32 | u64::from(low),
                }
            }
            (_, UPDATE, &[operand, address]) if id[1] == 0 => Instruction::Update {
                address,
                word: level,
                function: id[0],
                operand,
            },
            (_, NO_OPERATION, []) => Instruction::NoOperation,
            _ => Instruction::Other {
                words: words.to_vec(),
            },
        }
    }

    pub fn encode(self, instruction: &Instruction, words: &mut Vec<u32>) {
        let mut put = |opcode: u8, padded: &[u32], compact: &[u32]| {
            words.push(opcode.into());
            words.extend(if self == Self::Padded {
                padded
            } else {
                compact
            });
        };
        match *instruction {
            Instruction::Write { address, value } => {
                put(WRITE, &[0, address, 0, value, 24], &[address, value]);
            }
            Instruction::MaskWrite {
                address,
                value,
                mask,
            }
            | Instruction::MaskPoll {
                address,
                value,
                mask,
            } => {
                let is_write = matches!(instruction, Instruction::MaskWrite { .. });
                let opcode = if is_write { MASK_WRITE } else { MASK_POLL };
                put(
                    opcode,
                    &[0, address, 0, value, mask, 28],
                    &[address, value, mask],
                );
            }
            Instruction::BlockWrite {
                address,
                ref values,
            } => {
                let bytes = 4 * values.len() as u32;
                put(
                    BLOCK_WRITE,
                    &[0, address, 16 + bytes],
                    &[address, 12 + bytes],
                );
                words.extend(values);
            }
            Instruction::Patch {
                address,
                buffer,
                offset,
            } => {
                let padded = [48, 0, 0, 0, 0, address, 0, buffer, 0, offset, 0];
                put(PATCH, &padded, &[24, address, buffer, offset, 0]);
            }
            Instruction::Wait {
                column,
                row,
                columns,
                rows,
                sends,
                channel,
            } => {
                let corner = u32::from_le_bytes([sends.into(), row, column, 0]);
                let extent = u32::from_le_bytes([0, rows, columns, channel]);
                words.extend([WAIT.into(), 16, corner, extent]);
            }
            Instruction::Preempt { level } => {
                words.push(u32::from_le_bytes([PREEMPT, level, 0, 0]))
            }
            Instruction::LoadPdi { id, bytes, address } => {
                let first = u32::from(id) << 16 | u32::from(LOAD_PDI);
                words.extend([first, bytes, address as u32, (address >> 32) as u32]);
            }
            Instruction::RecordTimer { id } => words.extend([RECORD_TIMER.into(), 12, id]),
            Instruction::CreateScratchpad { bytes, address } => words.extend([
                CREATE_SCRATCHPAD.into(),
                bytes,
                address as u32,
                (address >> 32) as u32,
            ]),
            Instruction::Update {
                address,
                word,
                function,
                operand,
            } => words.extend([
                u32::from_le_bytes([UPDATE, word, function, 0]),
                operand,
                address,
            ]),
            Instruction::NoOperation => words.push(NO_OPERATION.into()),
            Instruction::Other { words: ref other } => words.extend(other),
        }
    }
}

impl Instruction {
    /// The address, value and mask of each register that this writes, in order.
    pub(crate) fn writes(&self) -> impl Iterator<Item = (u32, u32, u32)> {
        let (address, values, mask) = match self {
            Self::Write { address, value } => (*address, std::slice::from_ref(value), u32::MAX),
            Self::MaskWrite {
                address,
                value,
                mask,
            } => (*address, std::slice::from_ref(value), *mask),
            Self::BlockWrite { address, values } => (*address, &values[..], u32::MAX),
            _ => (0, &[][..], 0),
        };
        let place = move |(index, &value): (u32, _)| (address.wrapping_add(4 * index), value, mask);
        (0..).zip(values).map(place)
    }
}
