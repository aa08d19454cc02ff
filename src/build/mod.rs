//! From a design to an artifact, through the toolchain and the cache.

mod design;
mod event;
mod jobs;
mod kernel;
mod plan;
mod toolchain;

pub use design::Design;
pub use kernel::Kernel;
pub use toolchain::Toolchain;

pub(crate) use design::is_script;
pub(crate) use event::{Event, Step};
pub(crate) use kernel::{CompileOptions, Language};
pub(crate) use toolchain::Built;
