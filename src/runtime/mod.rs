//! Sessions, buffers, programs and runs. Arguments are checked once, above the back ends.

mod argument;
mod backend;
mod batch;
mod buffer;
mod chain;
mod contract;
mod explain;
mod fork;
mod options;
mod program;
mod queue;
mod run;
mod session;
#[cfg(feature = "sim")]
mod simulated;
mod storage;
#[cfg(feature = "sim")]
mod threaded;
mod xdna;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use argument::{Argument, Arguments};
pub use buffer::{Buffer, Element, Slice, SliceMut};
pub use chain::Chain;
pub use options::{LoadOptions, Priority};
pub use program::{Program, Timings};
pub use run::{Report, Run};
pub use session::Session;
pub(crate) use xdna::Hardware;
pub use xdna::{ContextStatus, Npu, NpuStatus, PowerMode};

/// A panic elsewhere must not stop a `Drop` from waiting for the device.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
