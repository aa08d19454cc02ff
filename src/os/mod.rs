//! What the crate needs of the operating system: variables, processes and temporary folders.

pub(crate) mod env;
pub(crate) mod process;
mod work;

pub(crate) use process::{Invocation, Outcome, Runner};
pub(crate) use work::WorkFolder;
