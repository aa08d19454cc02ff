//! Sessions, buffers, programs and runs. Arguments are checked once, above the back ends.

mod argument;
mod backend;
mod batch;
mod buffer;
mod chain;
mod explain;
mod fork;
mod options;
mod program;
mod queue;
mod run;
mod session;
mod signature;
#[cfg(feature = "sim")]
mod simulator;
mod storage;
mod xdna;

use crate::os::locked as lock;
pub use argument::{Argument, Arguments};
pub use buffer::{Buffer, Element, Slice, SliceMut};
pub use chain::Chain;
pub use options::{LoadOptions, Priority};
pub use program::{Program, Timings};
pub use run::{Report, Run};
pub use session::Session;
pub use xdna::{ContextStatus, Npu, NpuStatus, PowerMode};
pub(crate) use xdna::{identifier, on_the_bus};
