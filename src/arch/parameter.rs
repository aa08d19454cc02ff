//! What a design expects of its host.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The type of a buffer's elements, or of a scalar.
///
/// MLIR's plain integers have no sign; they count as signed here.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
#[allow(missing_docs, reason = "the names are Rust's own")]
pub enum ElementType {
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    I64,
    U64,
    Bf16,
    F16,
    F32,
    F64,
}

impl ElementType {
    /// The bytes of one element.
    pub const fn size(self) -> usize {
        match self {
            Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 | Self::Bf16 | Self::F16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 => 8,
        }
    }

    pub(crate) const fn is_float(self) -> bool {
        matches!(self, Self::Bf16 | Self::F16 | Self::F32 | Self::F64)
    }
}

/// The name of the Rust type, such as `u8` or `bf16`.
impl fmt::Display for ElementType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// What the device does with an argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Direction {
    /// Reads it. Scalars are inputs too.
    In,
    /// Writes it.
    Out,
    /// Reads and writes it, or may do so.
    InOut,
    /// Never touches it.
    Unused,
}

impl Direction {
    pub(crate) fn of(read: bool, written: bool) -> Self {
        match (read, written) {
            (true, false) => Self::In,
            (false, true) => Self::Out,
            (true, true) => Self::InOut,
            (false, false) => Self::Unused,
        }
    }

    pub(crate) fn is_read(self) -> bool {
        matches!(self, Self::In | Self::InOut)
    }

    pub(crate) fn is_written(self) -> bool {
        matches!(self, Self::Out | Self::InOut)
    }
}

impl fmt::Display for Direction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ParameterKind {
    Buffer,
    Scalar,
    /// A buffer past the declared arguments, which the design's trace set-up names by its index.
    /// The caller need not pass it.
    Trace,
}

/// One argument of a design's runtime sequence.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Parameter {
    pub(crate) name: String,
    pub(crate) kind: ParameterKind,
    /// As the design spells it, such as `memref<64x32xi16>`.
    #[serde(rename = "type")]
    pub(crate) declared_type: String,
    /// `U8` for types that Rust lacks, such as `i4` and block floating point.
    pub(crate) element: ElementType,
    /// As declared, in units of `element`; empty for a scalar.
    pub(crate) shape: Vec<u64>,
    pub(crate) direction: Direction,
    /// The size of a buffer that suits both the declared type and the transfers.
    pub(crate) bytes: u64,
    /// One past the last byte that a transfer touches, which is the least that a buffer may have.
    /// `None` if that depends on scalar arguments, or the sequence was not understood.
    pub(crate) extent: Option<u64>,
    /// The bits of the value that a scalar was built for. It may then be left out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) value: Option<u64>,
}

impl Parameter {
    /// Its name in the design, without the `%`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether it is passed by value.
    pub fn is_scalar(&self) -> bool {
        self.kind == ParameterKind::Scalar
    }

    /// The type of its elements. Types that Rust lacks, such as `i4`, count as bytes.
    pub fn element(&self) -> ElementType {
        self.element
    }

    /// The declared size of each dimension; empty for a scalar, and without a design.
    pub fn shape(&self) -> &[u64] {
        &self.shape
    }

    /// What the device does with it.
    pub fn direction(&self) -> Direction {
        self.direction
    }

    /// How many elements to allocate: as declared, or more if the transfers reach further.
    pub fn elements(&self) -> usize {
        self.bytes.div_ceil(self.element.size() as u64) as usize
    }
}
