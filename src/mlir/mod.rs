//! MLIR text as a tree with spans. It knows nothing of what operations mean.
//!
//! Every operation has a syntax of its own, and IRON's changes monthly. So the tree holds only what
//! all of MLIR shares: tokens, and the brackets around them. A region is cut into [`Operation`]s when
//! someone asks, and whoever knows an operation reads its operands with a [`Cursor`]. An operation
//! that nobody knows is never in the way.

mod attributes;
mod cursor;
mod literal;
mod operation;
mod tree;
mod types;

pub(crate) use attributes::Attributes;
pub(crate) use cursor::Cursor;
pub(crate) use literal::dense;
pub(crate) use operation::{Block, Operation};
pub(crate) use tree::{Bracket, Kind, Node, Tree};
pub(crate) use types::{Scalar, Shaped, Type};
