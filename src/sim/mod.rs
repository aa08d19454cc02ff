//! The machine with real kernels, isolated from the caller.
//!
//! Each loaded design has a worker process, which holds the machine and the kernels and shares the
//! host buffers with its parent. A faulty kernel can corrupt that process, so the worker sends only
//! the raw facts of a fault, and the parent turns them into a report.

#[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
compile_error!("the simulator needs x86-64 Linux: build without the `sim` and `cli` features");

mod arena;
mod channel;
mod crash;
mod lines;
mod pool;
mod process;
mod protocol;
mod report;
mod simulation;
mod system;
mod trials;
mod worker;

pub(crate) use pool::{Pool, SharedMemory};
#[cfg(feature = "cli")]
pub(crate) use protocol::NonFinite;
pub(crate) use simulation::{Invocation, Region, Settings, Simulation};
pub(crate) use system::os_error;
