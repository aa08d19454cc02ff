//! Peano's tools, and the files that they make.

pub mod archive;
mod compiler;
pub mod elf;
mod utilities;

pub use compiler::compile;
pub use utilities::{ar, objcopy};
