//! MLIR text as a tree with spans. It knows nothing of what operations mean.

mod types;

pub(crate) use types::*;
