//! Control code in the form that an ELF holds, where the host and not the firmware writes addresses.

use std::collections::HashMap;

use crate::arch::{MAX_HOST_BUFFERS, Register, TileKind};
use crate::diagnostic::{Error, ErrorKind, Result};
use crate::format::control::{ControlCode, HOST_APERTURE, Instruction, patch_offset};

const MAX_SCRATCHPAD_BYTES: u32 = 128;

#[derive(Debug)]
pub(crate) struct Stream {
    /// With zeros in place of the buffers' addresses.
    pub words: Vec<u32>,
    pub relocations: Vec<Relocation>,
}

/// A place that needs an address.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Relocation {
    /// The index of a descriptor's first word, or of the low word of a plain address.
    pub word: usize,
    pub target: Target,
    pub addend: u32,
    /// The length of the transfer, or of the scratchpad.
    pub bytes: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Target {
    Buffer(usize),
    Pdi(u16),
    Scratchpad,
}

impl Stream {
    /// Converts code for an xclbin. Fails if it would then mean something else.
    pub fn new(code: &ControlCode) -> Result<Self> {
        // Adding the aperture once more takes it out.
        let code = code.with_patch_offsets(patch_offset);
        let (mut words, mut relocations) = (code.words().to_vec(), Vec::new());
        // By the register of a descriptor's address: where its words are, until they are patched.
        let mut unpatched = HashMap::new();
        for (index, (span, instruction)) in code.spanned().enumerate() {
            let refuse = |why: &str| {
                let message =
                    format!("an ELF cannot hold this control code: instruction {index} {why}");
                Err(Error::new(ErrorKind::Unsupported, message))
            };
            for (register, ..) in instruction.writes() {
                // The address has a part in the next word too.
                unpatched.remove(&register);
                unpatched.remove(&register.wrapping_sub(4));
            }
            let plain = |target, bytes| Relocation {
                word: span.start + 2,
                target,
                addend: 0,
                bytes,
            };
            match instruction {
                Instruction::BlockWrite { ref values, .. } => {
                    let places = (span.end - values.len()..).zip(instruction.writes());
                    let whole = places.take(values.len().saturating_sub(2));
                    let starts = whole.filter(|(_, (register, ..))| starts_descriptor(*register));
                    unpatched.extend(starts.map(|(word, (register, ..))| (register + 4, word)));
                }
                Instruction::Patch { buffer, .. } if buffer as usize >= MAX_HOST_BUFFERS => {
                    return refuse(&format!("names buffer {buffer}, which no kernel has"));
                }
                Instruction::Patch {
                    address,
                    buffer,
                    offset,
                } => {
                    let Some(word) = unpatched.remove(&address) else {
                        return refuse(
                            "patches something other than the address of a descriptor that a block write has just set",
                        );
                    };
                    words[word + 1] &= 3;
                    words[word + 2] &= 0xffff_0000;
                    relocations.push(Relocation {
                        word,
                        target: Target::Buffer(buffer as usize),
                        addend: offset,
                        bytes: words[word].wrapping_mul(4),
                    });
                }
                Instruction::LoadPdi { id, .. } => {
                    unpatched.clear();
                    relocations.push(plain(Target::Pdi(id), 0));
                }
                Instruction::CreateScratchpad { bytes, .. } => {
                    if bytes % 4 != 0 || !(4..=MAX_SCRATCHPAD_BYTES).contains(&bytes) {
                        return refuse(&format!("asks for a scratchpad of {bytes} bytes"));
                    }
                    relocations.push(plain(Target::Scratchpad, bytes));
                }
                Instruction::Preempt { .. } => {
                    return refuse("allows preemption, which needs AMD's code to save the array");
                }
                // These read registers and merge waits. Any other may hide a patch.
                Instruction::Other { words } if !matches!(words[0] as u8, 0x82 | 0x84) => {
                    return refuse(&format!(
                        "(opcode {:#04x}) is not understood",
                        words[0] as u8
                    ));
                }
                _ => {}
            }
        }
        Ok(Self { words, relocations })
    }
}

impl Relocation {
    /// Writes its target's address into a stream, over any that it had.
    pub fn apply(&self, words: &mut [u32], address: u64) {
        let words = &mut words[self.word..];
        if let Target::Buffer(_) = self.target {
            let address = address + u64::from(self.addend) + u64::from(HOST_APERTURE);
            words[1] = address as u32 & !3;
            words[2] = words[2] & 0xffff_0000 | (address >> 32) as u32 & 0xffff;
        } else {
            (words[0], words[1]) = (address as u32, (address >> 32) as u32);
        }
    }
}

fn starts_descriptor(address: u32) -> bool {
    let (tile, register) = Register::at(address);
    tile.kind() == TileKind::Shim && matches!(register, Register::Descriptor { word: 0, .. })
}
