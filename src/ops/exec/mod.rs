//! `npu-build exec`: runs a command, and builds and launches the designs of its processes.
//!
//! They connect to a socket that their environment names. A connection's first byte says what kind
//! of client it is, and each kind has a module here.

mod command;
mod device;
mod drop_in;
mod host;
mod iron;
mod options;
mod script;
mod server;
mod service;

pub(crate) use command::{ExecReport, exec};
pub(crate) use host::ExecEvent;
pub(crate) use options::ExecOptions;
pub(super) use script::{check_script, run_script};
