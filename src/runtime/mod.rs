//! Sessions, buffers, programs and runs. Arguments are checked once, above the back ends.

mod argument;
mod backend;
mod buffer;
mod chain;
mod contexts;
mod elf;
mod explain;
mod fork;
mod keep_awake;
mod late_writes;
mod loaded;
mod memory;
mod npu;
mod options;
mod program;
mod queue;
mod report;
mod run;
mod scratchpad;
mod session;
#[cfg(feature = "cli")]
mod shared;
mod signature;
#[cfg(feature = "sim")]
mod simulator;
mod storage;
mod submission;
mod xdna;
#[cfg(feature = "xrt")]
mod xrt;

pub use argument::{Argument, Arguments};
pub use buffer::{Buffer, Element, Slice, SliceMut};
pub use chain::Chain;
pub use npu::Npu;
#[cfg(feature = "cli")]
pub use npu::NpuChoice;
#[cfg(feature = "cli")]
pub(crate) use npu::{identifier, is_virtual, on_the_bus};
pub use options::{LoadOptions, Priority};
pub use program::Program;
pub use report::{Counts, Report, Timings};
pub use run::Run;
pub use session::Session;
#[cfg(feature = "cli")]
pub(crate) use session::{Chosen, fallback_warning};
#[cfg(feature = "cli")]
pub(crate) use shared::SharedBuffer;
#[cfg(feature = "sim")]
pub use simulator::SimulatorOptions;
pub use xdna::{ContextStatus, NpuStatus, PowerMode};
#[cfg(feature = "cli")]
pub(crate) use xdna::{protocol, uapi};
