//! From a design to an artifact, through the toolchain and the cache.
//!
//! A build is one cached step around several smaller ones. If the outer step hits, the design is
//! not even parsed.
//!
//! ```text
//! pipeline ─┬─ checks
//!           ├─ npu ─ objects (a step a kernel) ─ plan ─ links (a step a file) ─ assembly
//!           └─ simulator
//! ```

mod checks;
mod context;
mod design;
#[cfg(feature = "cli")]
mod dry_run;
#[cfg(feature = "cli")]
mod editors;
mod estimates;
mod event;
mod filing;
mod form;
mod headers;
mod host_objects;
mod inputs;
mod job_slots;
mod kernel;
mod npu;
mod options;
mod pasted;
mod pipeline;
mod plan;
mod provenance;
#[cfg(feature = "cli")]
mod restore;
mod scalars;
#[cfg(feature = "cli")]
mod script;
mod simulator;
mod toolchain;
mod wrappers;

pub use design::Design;
pub use event::{Event, Step};
pub use kernel::Kernel;
pub use toolchain::Toolchain;

pub(crate) use design::is_script;
pub(crate) use inputs::Inputs;
#[cfg(feature = "cli")]
pub(crate) use inputs::check_kernel_file;
pub(crate) use kernel::Language;
pub(crate) use npu::rebase_aiecc_flags;
#[cfg(feature = "cli")]
pub(crate) use npu::{CompileCommand, Output, Piece};
pub(crate) use options::CompileOptions;
pub(crate) use pasted::tidied;
#[cfg(feature = "cli")]
pub(crate) use pipeline::Built;
#[cfg(feature = "cli")]
pub(crate) use {headers::code_of, scalars::parameter_index, scalars::scalar_value};
