//! What the crate needs of the operating system: variables, processes and temporary folders.

mod digest;
pub(crate) mod env;
pub(crate) mod process;
mod work;

pub(crate) use digest::Digest;
pub(crate) use process::{Invocation, Outcome, Runner};
pub(crate) use work::WorkFolder;
