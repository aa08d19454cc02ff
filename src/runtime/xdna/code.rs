//! What one step of a batch runs.

use std::sync::Arc;

use super::elf::LoadedElf;
use super::hardware::FULL_ELF_PAYLOAD_BYTES;
use super::heap::Block;
use super::kernel::Interface;
use super::patched::Template;
use super::protocol::{START_FULL_ELF, START_PATCHED, START_UNIT};

#[derive(Debug)]
pub(super) enum Code {
    /// The firmware writes the addresses into it.
    Plain {
        interface: Arc<Interface>,
        block: Block,
    },
    /// From an ELF, so the host does.
    Patched {
        /// That of the xclbin's kernel. `None` in a full ELF.
        compute_unit: Option<usize>,
        template: Arc<Template>,
        elf: Arc<LoadedElf>,
    },
}

impl Code {
    /// The opcode of its commands. The members of a chain must all have the same.
    pub fn opcode(&self) -> u32 {
        match self {
            Self::Plain { .. } => START_UNIT,
            Self::Patched { compute_unit, .. } => {
                compute_unit.map_or(START_FULL_ELF, |_| START_PATCHED)
            }
        }
    }

    pub fn is_full_elf(&self) -> bool {
        matches!(self, Self::Patched { compute_unit, .. } if compute_unit.is_none())
    }

    /// The bytes of a command, after its header and its compute unit.
    pub fn payload_bytes(&self) -> usize {
        match self {
            Self::Plain { interface, .. } => interface.payload_bytes,
            Self::Patched { compute_unit, .. } => {
                compute_unit.map_or(FULL_ELF_PAYLOAD_BYTES, |_| 24)
            }
        }
    }

    /// How many instructions run before the program's own.
    pub fn added_instructions(&self) -> usize {
        matches!(self, Self::Patched { elf, .. } if elf.kernel.first_load.is_some()).into()
    }
}
