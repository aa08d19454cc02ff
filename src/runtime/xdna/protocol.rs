//! What the driver and the firmware expect of commands and of the heap, beyond what the kernel's
//! headers say.

/// A packet's opcodes, and where they are in its first word.
pub(crate) const START_UNIT: u32 = 0;
pub(crate) const CHAIN: u32 = 19;
pub(crate) const START_PATCHED: u32 = 20;
pub(crate) const START_FULL_ELF: u32 = 22;
pub(crate) const OPCODE_SHIFT: u32 = 23;

/// A kernel's first argument, which says that the second is a transaction stream.
pub(crate) const RUN_TRANSACTIONS: u32 = 3;

/// The firmware reads a chain from a list of this size, where each member has a header.
pub(crate) const LIST_BYTES: usize = 4096;
pub(crate) const MEMBER_HEADER_BYTES: usize = 52;
/// Where a chain keeps the index of the member that failed.
pub(crate) const CHAIN_ERROR_WORD: usize = 3;

/// The unit in which the heap grows. The firmware also wants its host address aligned to this.
pub(crate) const CHUNK_BYTES: usize = 64 << 20;
/// Every block of the heap takes a multiple of this.
pub(crate) const GRAIN_BYTES: usize = 32 << 10;
/// What the driver takes from the heap for each context.
pub(crate) const CONTEXT_HEAP_BYTES: usize = 128 << 10;

/// The opcode in a packet's first word.
#[cfg(any(feature = "cli", feature = "xrt"))]
pub(crate) fn opcode_of(header: u32) -> u32 {
    header >> OPCODE_SHIFT & 0x1f
}

/// How far a command has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct State(pub u32);

impl State {
    pub const NEW: Self = Self(1);
    pub const COMPLETED: Self = Self(4);
    pub const ERROR: Self = Self(5);
    pub const ABORT: Self = Self(6);
    pub const TIMEOUT: Self = Self(8);
    pub const NO_RESPONSE: Self = Self(9);

    /// The state in a packet's first word.
    pub fn of(header: u32) -> Self {
        Self(header & 0xf)
    }

    pub fn is_final(self) -> bool {
        matches!(
            self,
            Self::COMPLETED | Self::ERROR | Self::ABORT | Self::TIMEOUT | Self::NO_RESPONSE
        )
    }
}

impl std::fmt::Display for State {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let name = match *self {
            Self::NEW => "NEW",
            Self(2) => "QUEUED",
            Self(3) => "RUNNING",
            Self::COMPLETED => "COMPLETED",
            Self::ERROR => "ERROR",
            Self::ABORT => "ABORT",
            Self(7) => "SUBMITTED",
            Self::TIMEOUT => "TIMEOUT",
            Self::NO_RESPONSE => "NORESPONSE",
            _ => "INVALID",
        };
        write!(f, "{name} ({})", self.0)
    }
}
