//! What a core has done, as counts.

use std::ops::{AddAssign, Index, IndexMut};

/// In the order of `npu_sim_count` in npu_sim/counting.h.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Count {
    /// Each as wide as the load unit, at most.
    VectorLoads,
    VectorStores,
    VectorMultiplies,
    /// Those that do not multiply.
    VectorOperations,
    /// Of vectors: one for each lane of an operation, and two for each product.
    Arithmetic,
    /// For each product of integers, the bits of one factor times those of the other.
    IntegerProductBits,
    FloatMatrixProducts,
    FloatLaneProducts,
    BlockProducts,
    Event0,
    Event1,
    ScalarLoads,
    ScalarStores,
    /// On integers.
    ScalarOperations,
    ScalarFloats,
    /// Divisions, roots and all arithmetic on doubles.
    SlowOperations,
    /// Such as `exp`.
    LibraryCalls,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub(crate) struct Work([u64; Count::LibraryCalls as usize + 1]);

impl Work {
    /// Its scalar operations on floats, which a core has no unit for, and its divisions.
    pub fn emulated(&self) -> u64 {
        self[Count::ScalarFloats] + self[Count::SlowOperations] + self[Count::LibraryCalls]
    }

    /// Its arithmetic of every kind.
    pub fn operations(&self) -> u64 {
        self[Count::Arithmetic] + self[Count::ScalarOperations] + self.emulated()
    }
}

impl Index<Count> for Work {
    type Output = u64;

    fn index(&self, count: Count) -> &u64 {
        &self.0[count as usize]
    }
}

impl IndexMut<Count> for Work {
    fn index_mut(&mut self, count: Count) -> &mut u64 {
        &mut self.0[count as usize]
    }
}

impl AddAssign<&Self> for Work {
    fn add_assign(&mut self, other: &Self) {
        (self.0.iter_mut().zip(other.0)).for_each(|(sum, more)| *sum += more);
    }
}

/// What a core did in one step.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Worked {
    /// In its own program.
    pub own: Work,
    /// And then in the kernel with this index.
    pub kernel: Option<(usize, Work)>,
    pub has_returned: bool,
}
