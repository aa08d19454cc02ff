//! The machine with real kernels, isolated from the caller.
//!
//! Each loaded design has a worker process, which holds the machine and the kernels and shares the
//! host buffers with its parent. A faulty kernel can wreck that process, so the worker only states
//! the bare facts of a fault as it dies, and the parent turns them into a report.

#![allow(unsafe_code)]

#[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
compile_error!("the simulator needs x86-64 Linux: build without the `sim` and `cli` features");

mod arena;
mod channel;
mod lines;
mod pool;
mod process;
mod protocol;
mod report;
mod shared;
mod simulation;
mod worker;

pub(crate) use pool::{Pool, SharedMemory};
pub(crate) use simulation::{Invocation, Region, Settings, Simulation};

use crate::diagnostic::{Error, ErrorKind};

/// The operating system refused something that the simulator needs.
pub(crate) fn os_error(what: &str, cause: impl Into<std::io::Error>) -> Error {
    let cause = cause.into();
    let error = Error::new(
        ErrorKind::Run,
        format!("the simulator cannot {what}: {cause}"),
    );
    match cause.raw_os_error() {
        Some(nix::libc::EMFILE) => error.help("close some files, or raise `ulimit -n`"),
        Some(nix::libc::ENOMEM) => error.help("free some memory, or raise `ulimit -v`"),
        _ => error,
    }
    .caused_by(cause)
}
