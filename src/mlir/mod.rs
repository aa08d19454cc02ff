//! MLIR text as a tree with spans. It knows nothing of what operations mean.
//!
//! Every operation has a syntax of its own, and IRON's changes monthly. So the tree holds only what
//! all of MLIR shares: tokens, and the brackets around them. A region is cut into [`Operation`]s on
//! demand, and the code that knows an operation reads its operands with a [`Cursor`]. An unknown
//! operation does not keep the others from being read. The tree records which tokens have been read,
//! so a caller can ask what it has missed.

mod attributes;
mod constant;
mod cursor;
mod literal;
mod operation;
mod tree;
mod types;
mod unread;

pub(crate) use attributes::Attributes;
pub(crate) use constant::dense;
pub(crate) use cursor::Cursor;
pub(crate) use operation::{Block, Operation};
pub(crate) use tree::{Bracket, Kind, Node, Tree};
pub(crate) use types::{Scalar, Shaped, Type};
pub(crate) use unread::Unread;
