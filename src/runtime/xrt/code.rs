//! What one step of a batch runs. It holds nothing of XRT's, since that all belongs to a context.

use std::sync::Arc;

use crate::format::elf::Stream;
use crate::runtime::elf::ElfKernel;
use crate::runtime::xdna::hardware::FULL_ELF_PAYLOAD_BYTES;
use crate::runtime::xdna::kernel::Interface;

#[derive(Debug)]
pub(super) enum Code {
    /// For a kernel of an xclbin, whether or not it came wrapped in an ELF.
    Plain {
        interface: Arc<Interface>,
        bytes: Vec<u8>,
        elf: Option<Arc<ElfKernel>>,
    },
    /// For a full ELF, so the host writes the addresses into it.
    Patched {
        stream: Stream,
        scratchpad_words: usize,
        elf: Arc<ElfKernel>,
    },
}

impl Code {
    pub fn elf(&self) -> Option<&ElfKernel> {
        match self {
            Self::Plain { elf, .. } => elf.as_deref(),
            Self::Patched { elf, .. } => Some(elf),
        }
    }

    pub fn is_full_elf(&self) -> bool {
        matches!(self, Self::Patched { .. })
    }

    /// The bytes of a command, after its header and its compute unit.
    pub fn payload_bytes(&self) -> usize {
        match self {
            Self::Plain { interface, .. } => interface.payload_bytes,
            Self::Patched { .. } => FULL_ELF_PAYLOAD_BYTES,
        }
    }

    /// How many instructions run before the program's own.
    pub fn added_instructions(&self) -> usize {
        matches!(self, Self::Patched { elf, .. } if elf.first_load.is_some()).into()
    }
}
