//! Every figure that differs by generation or by kind of tile.

use std::fmt;
use std::ops::Range;

use super::Generation;

/// A shim row, a row of memory tiles and four rows of cores.
pub(crate) const ROWS: u8 = 6;
/// DMAs move whole words.
pub(crate) const WORD_BYTES: usize = 4;
pub(crate) const MAX_LOCK_VALUE: i64 = 63;
/// How many tasks wait on a channel, besides the one that runs.
pub(crate) const QUEUE_DEPTH: usize = 4;
pub(crate) const MAX_TASK_EXECUTIONS: u64 = 256;
pub(crate) const MAX_ITERATION_SIZE: u64 = 64;
pub(crate) const DEFAULT_STACK_BYTES: u64 = 1024;
pub(crate) const PROGRAM_BYTES: u64 = 16 << 10;
pub(crate) const CASCADE_WORD_BYTES: usize = 64;
/// The most buffers that aiecc gives a kernel.
pub(crate) const MAX_HOST_BUFFERS: usize = 16;

#[derive(Debug)]
pub(crate) struct GenerationFacts {
    pub name: &'static str,
    pub columns: u8,
    /// The names of the devices with one column, two, and so on.
    pub partitions: &'static [&'static str],
    /// Names that older releases of mlir-aie used, with their columns.
    pub retired: &'static [(&'static str, u8)],
    /// As Peano's target triple spells it.
    pub architecture: &'static str,
    /// The value of `__AIEARCH__`.
    pub architecture_number: u32,
    /// `e_flags` of a kernel object.
    pub elf_flags: u32,
    /// The generation byte in the header of control code.
    pub control_code_id: u8,
    pub pci_device: u16,
}

impl Generation {
    pub(crate) const fn facts(self) -> &'static GenerationFacts {
        match self {
            Self::Npu1 => &GenerationFacts {
                name: "npu1",
                columns: 4,
                partitions: &["npu1_1col", "npu1_2col", "npu1_3col"],
                retired: &[("npu1_4col", 4), ("npu", 5), ("ipu", 5)],
                architecture: "aie2",
                architecture_number: 20,
                elf_flags: 2,
                control_code_id: 3,
                pci_device: 0x1502,
            },
            Self::Npu2 => &GenerationFacts {
                name: "npu2",
                columns: 8,
                partitions: &[
                    "npu2_1col",
                    "npu2_2col",
                    "npu2_3col",
                    "npu2_4col",
                    "npu2_5col",
                    "npu2_6col",
                    "npu2_7col",
                ],
                retired: &[],
                architecture: "aie2p",
                architecture_number: 21,
                elf_flags: 3,
                control_code_id: 4,
                pci_device: 0x17f0,
            },
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum TileKind {
    Shim,
    Memory,
    Core,
}

/// What one tile has. Both generations agree.
#[derive(Debug)]
pub(crate) struct TileLimits {
    pub memory_bytes: u64,
    pub locks: usize,
    pub descriptors: usize,
    /// In each direction.
    pub channels: usize,
    pub dimensions: usize,
    pub max_words: u64,
    /// Of any dimension but the outermost.
    pub max_size: u64,
    /// In words.
    pub max_stride: u64,
}

impl TileKind {
    /// The ids of the descriptors that a channel can run. On a memory tile, the even channels have the
    /// lower half and the odd ones the upper.
    pub fn descriptors_of(self, channel: u8) -> Range<u16> {
        let count = self.limits().descriptors as u16;
        match self {
            Self::Memory if channel.is_multiple_of(2) => 0..count / 2,
            Self::Memory => count / 2..count,
            _ => 0..count,
        }
    }

    pub const fn limits(self) -> &'static TileLimits {
        match self {
            Self::Shim => &TileLimits {
                memory_bytes: 0,
                locks: 16,
                descriptors: 16,
                channels: 2,
                dimensions: 3,
                max_words: (1 << 32) - 1,
                max_size: 1023,
                max_stride: 1 << 20,
            },
            Self::Memory => &TileLimits {
                memory_bytes: 512 << 10,
                locks: 64,
                descriptors: 48,
                channels: 6,
                dimensions: 4,
                max_words: (1 << 17) - 1,
                max_size: 1023,
                max_stride: 1 << 17,
            },
            Self::Core => &TileLimits {
                memory_bytes: 64 << 10,
                locks: 16,
                descriptors: 16,
                channels: 2,
                dimensions: 3,
                max_words: (1 << 14) - 1,
                max_size: 255,
                max_stride: 1 << 13,
            },
        }
    }
}

impl fmt::Display for TileKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Shim => "shim tile",
            Self::Memory => "memory tile",
            Self::Core => "core tile",
        })
    }
}
