//! Instructions and transfers in words.

use std::fmt;

use super::{Instruction, Transfer, host_offset};
use crate::arch::{DmaDirection, Position, Register, WORD_BYTES};
use crate::diagnostic::counted;

struct Address(u32);

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (tile, register) = Register::at(self.0);
        let offset = self.0 - tile.address(0);
        match register {
            Register::Memory(_) => write!(f, "memory at {offset:#x}"),
            Register::Descriptor { id, word: 0 } => write!(f, "descriptor {id}"),
            Register::Descriptor { id, word } => write!(f, "word {word} of descriptor {id}"),
            Register::ChannelControl { way, channel } => {
                write!(f, "the control of {way} {channel}")
            }
            Register::Queue { way, channel } => write!(f, "the queue of {way} {channel}"),
            Register::Lock(id) => write!(f, "lock {id}"),
            _ => write!(f, "register {offset:#x}"),
        }?;
        write!(f, " of {tile}")
    }
}

impl fmt::Display for Instruction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Write { address, value } => write!(f, "write {value:#x} to {}", Address(address)),
            Self::MaskWrite {
                address,
                value,
                mask,
            } => {
                let register = Address(address);
                write!(f, "write {value:#x} to bits {mask:#x} of {register}")
            }
            Self::MaskPoll {
                address,
                value,
                mask,
            } => {
                let register = Address(address);
                write!(f, "wait for {value:#x} in bits {mask:#x} of {register}")
            }
            Self::BlockWrite {
                address,
                ref values,
            } => {
                let words = counted(values.len(), "word");
                write!(f, "write {words} to {}", Address(address))
            }
            Self::Patch {
                address,
                buffer,
                offset,
            } => {
                let offset = host_offset(buffer, offset).unwrap_or(offset);
                let descriptor = Address(address);
                write!(
                    f,
                    "point {descriptor} at byte {offset} of argument {buffer}"
                )
            }
            Self::Wait {
                column,
                row,
                columns,
                rows,
                sends,
                channel,
            } => {
                let (way, tile) = (DmaDirection::of(sends), Position { column, row });
                write!(f, "wait for {way} {channel} of {tile}")?;
                match (columns, rows) {
                    (1, 1) => Ok(()),
                    _ => write!(f, ", over {columns} x {rows} tiles"),
                }
            }
            Self::Preempt { level } => write!(f, "allow preemption at level {level}"),
            Self::CreateScratchpad { bytes, .. } => {
                write!(f, "fetch a scratchpad of {bytes} bytes")
            }
            Self::Update { address, word, .. } => {
                write!(f, "update {address:#x} from word {word} of the scratchpad")
            }
            Self::LoadPdi { id, .. } => write!(f, "load PDI {id}"),
            Self::RecordTimer { id } => write!(f, "record timer {id}"),
            Self::NoOperation => f.write_str("do nothing"),
            Self::Other { ref words } => {
                let opcode = words.first().map_or(0, |&word| word as u8);
                let length = counted(words.len(), "word");
                write!(f, "opcode {opcode:#04x}, not understood ({length})")
            }
        }
    }
}

impl Transfer {
    /// The bytes that it moves, over all its executions.
    pub fn bytes(&self) -> u64 {
        self.pattern.words * self.executions * WORD_BYTES as u64
    }

    /// Its sizes and strides in words, outermost first, as a design gives them.
    pub fn shape(&self) -> (Vec<u64>, Vec<u64>) {
        let pattern = self.pattern.simplified();
        let iteration = &pattern.iteration;
        let stepped = self.executions.min(iteration.size);
        let repeats = [
            (self.executions.div_ceil(stepped), 0),
            (stepped, iteration.stride),
        ];
        let inner = pattern
            .dimensions
            .iter()
            .rev()
            .map(|it| (it.size, it.stride));
        let linear = pattern.dimensions.is_empty().then_some((pattern.words, 1));
        let repeats = repeats.into_iter().filter(|&(size, _)| size > 1);
        repeats.chain(inner).chain(linear).unzip()
    }
}

impl fmt::Display for Transfer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            tile,
            way,
            channel,
            offset,
            ..
        } = *self;
        let (verb, link) = if way == DmaDirection::Mm2s {
            ("read", "to")
        } else {
            ("write", "from")
        };
        write!(f, "{verb} {} bytes of ", self.bytes())?;
        match (self.buffer, offset) {
            (Some(buffer), 0) => write!(f, "argument {buffer}"),
            (Some(buffer), _) => write!(f, "argument {buffer} + {offset}"),
            (None, _) => write!(f, "address {offset:#x}"),
        }?;
        write!(f, " {link} {way} {channel} of {tile}")?;
        let (sizes, strides) = self.shape();
        if strides != [1] {
            write!(f, ", sizes {sizes:?} and strides {strides:?} in words")?;
        }
        f.write_str(if self.issues_token {
            ", with a token"
        } else {
            ""
        })
    }
}
