//! The least that each thing takes on an NPU. Every constant of the clock is in this one table.
//!
//! Each is a limit of the hardware, or lies below the fastest measurement. docs/verification.md names
//! the measurements, and compares the outcome with them.

use super::work::{Count, Work};
use crate::arch::Generation;

/// Times are in the array's cycles, unless their names say otherwise.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Costs {
    pub clock_hertz: f64,
    /// From the host's submitting one run until it sees the end, if the array has nothing to do.
    pub launch_seconds: f64,
    /// Between the host's memory and all shims together, in each direction.
    pub memory_bytes_per_second: f64,
    /// From queueing a task that reads the host's memory to its first word.
    pub memory_latency: u64,
    pub stream_words_per_cycle: u64,
    /// For the sequence to write a descriptor, and to queue a task.
    pub descriptor: u64,
    pub push: u64,
    /// For a core to acquire or release one.
    pub lock: u64,
    pub call: u64,
    loads_per_cycle: u64,
    integer_product_bits_per_cycle: u64,
    float_matrix_products_per_cycle: u64,
    float_lane_products_per_cycle: u64,
    block_products_per_cycle: u64,
    scalar_operations_per_cycle: u64,
    scalar_float: u64,
    slow_operation: u64,
    library_call: u64,
}

/// The parts of a core, which all work in the same cycle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Unit {
    Load,
    Store,
    Scalar,
    Vector,
    Multiplier,
}

impl Costs {
    pub fn of(generation: Generation) -> Self {
        fn pick<T>(generation: Generation, [npu1, npu2]: [T; 2]) -> T {
            match generation {
                Generation::Npu1 => npu1,
                Generation::Npu2 => npu2,
            }
        }
        let whole = |both: [u64; 2]| pick(generation, both);
        let real = |both: [f64; 2]| pick(generation, both);
        Self {
            // The highest power state of a Phoenix (xdna-emu), and of npu2 (amdxdna's tables).
            clock_hertz: real([1.03e9, 1.8e9]),
            // The best reports of `xrt-smi validate`, whose run does nothing, are 110 and 46 us.
            launch_seconds: real([105e-6, 45e-6]),
            // Above the 14 GB/s of amd/IRON's best GEMV on a Phoenix, and Xilinx/VTD's 55 GB/s.
            memory_bytes_per_second: real([18e9, 64e9]),
            // xdna-emu's transfers from a shim take at least 223 cycles more than their words.
            memory_latency: 150,
            // The streams' width. amd/IRON's GEMV gets 7 bytes a cycle from one channel of npu2.
            stream_words_per_cycle: whole([1, 2]),
            // xdna-emu measured 203 and 100 on a Phoenix. npu2 has no measurement, and gets half.
            descriptor: whole([180, 90]),
            push: whole([90, 45]),
            // In mlir-aie's traces, a core's requests are at least 5 cycles apart.
            lock: 4,
            // A jump and its five delay slots (llvm-aie).
            call: 6,
            // A core has two load units, and one of each other kind (AMD's AM020).
            loads_per_cycle: 2,
            // 256 or 512 products of int8, and as many of other widths as fill the same multiplier.
            integer_product_bits_per_cycle: whole([256 * 8 * 8, 512 * 8 * 8]),
            // npu1 multiplies 4x8 by 8x4. On npu2, aie_api makes a matrix of products of 32 lanes.
            float_matrix_products_per_cycle: whole([128, 32]),
            // The widest instructions: `mac_elem_16_2`, `mac_elem_64` and `mac_8x8_8x8T`.
            float_lane_products_per_cycle: whole([16, 64]),
            block_products_per_cycle: 512,
            // There is one scalar unit, but the address and move units can take some of its work.
            scalar_operations_per_cycle: 2,
            // Not measured. A core has no scalar floats: at best, two operands move to the vector
            // unit and the result moves back. The other two are library routines, far longer.
            scalar_float: 3,
            slow_operation: 16,
            library_call: 40,
        }
    }

    /// The cycles for which each unit is busy, if no instruction ever waits for another.
    pub fn by_unit(&self, work: &Work) -> [(u64, Unit); 5] {
        let products = work[Count::IntegerProductBits] / self.integer_product_bits_per_cycle
            + work[Count::FloatMatrixProducts] / self.float_matrix_products_per_cycle
            + work[Count::FloatLaneProducts] / self.float_lane_products_per_cycle
            + work[Count::BlockProducts] / self.block_products_per_cycle;
        let scalar = work[Count::ScalarOperations] / self.scalar_operations_per_cycle;
        let loads = work[Count::VectorLoads] + work[Count::ScalarLoads];
        [
            (loads / self.loads_per_cycle, Unit::Load),
            (
                work[Count::VectorStores] + work[Count::ScalarStores],
                Unit::Store,
            ),
            (scalar + self.emulating(work), Unit::Scalar),
            (work[Count::VectorOperations], Unit::Vector),
            (
                products.max(work[Count::VectorMultiplies]),
                Unit::Multiplier,
            ),
        ]
    }

    /// How many times as many lanes its average vector instruction could have.
    pub fn spare_width(&self, work: &Work) -> u64 {
        /// A register holds at least so many, of any type.
        const LANES: u64 = 16;
        let (multiplies, products) = (
            work[Count::VectorMultiplies],
            work[Count::FloatLaneProducts],
        );
        let other_products = work[Count::IntegerProductBits]
            + work[Count::FloatMatrixProducts]
            + work[Count::BlockProducts];
        let (most, used) = match products > 0 && other_products == 0 {
            true => (multiplies * self.float_lane_products_per_cycle, products),
            false => (
                (2 * multiplies + work[Count::VectorOperations]) * LANES,
                work[Count::Arithmetic],
            ),
        };
        most.checked_div(used).unwrap_or(1).max(1)
    }

    /// The same arithmetic, in vectors of the full width.
    pub fn widened(&self, work: &Work) -> Work {
        let (mut wide, factor) = (*work, self.spare_width(work));
        wide[Count::VectorMultiplies] /= factor;
        wide[Count::VectorOperations] /= factor;
        wide
    }

    /// The cycles of [`Work::emulated`].
    pub fn emulating(&self, work: &Work) -> u64 {
        work[Count::ScalarFloats] * self.scalar_float
            + work[Count::SlowOperations] * self.slow_operation
            + work[Count::LibraryCalls] * self.library_call
    }

    pub fn busiest_unit(&self, work: &Work) -> (u64, Unit) {
        self.by_unit(work)
            .into_iter()
            .fold((0, Unit::Load), Ord::max)
    }

    pub fn memory_cycles(&self, bytes: u64) -> u64 {
        (bytes as f64 / self.memory_bytes_per_second * self.clock_hertz) as u64
    }
}
