use std::fmt;

/// The type of one number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scalar {
    Int {
        bits: u8,
        unsigned: bool,
    },
    Index,
    Bf16,
    F16,
    F32,
    F64,
    /// A block of block floating point, which takes this many bytes.
    Block(u8),
}

impl Scalar {
    pub fn bits(self) -> u32 {
        match self {
            Self::Int { bits, .. } => bits.into(),
            Self::Bf16 | Self::F16 => 16,
            Self::F32 => 32,
            Self::Index | Self::F64 => 64,
            Self::Block(bytes) => u32::from(bytes) * 8,
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::Bf16 | Self::F16 | Self::F32 | Self::F64)
    }
}

/// The layout of a `memref` or a `vector`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Shaped {
    pub element: Scalar,
    /// `None` stands for `?`.
    pub shape: Vec<Option<u64>>,
    /// In elements; `None` where they are not constant.
    pub strides: Vec<Option<i64>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Type {
    Scalar(Scalar),
    MemRef(Shaped),
    Vector(Shaped),
    /// Any other, as spelled.
    Other(String),
}

impl fmt::Display for Type {
    fn fmt(&self, _f: &mut fmt::Formatter<'_>) -> fmt::Result {
        todo!()
    }
}
