//! Each command as a function from options to a report. Nothing here parses flags or prints.
//!
//! A report serialises to the command's JSON, and displays as its text.

#![allow(missing_docs, reason = "public only through `internal`")]

mod build;
pub(crate) mod cache;
mod check;
mod compile_commands;
mod design_options;
mod devices;
mod doctor;
mod exec;
mod inspect;
mod kernel_sources;
mod load;
mod new;
mod output_files;
mod project;
mod run;
mod setup;
mod subject;
mod test;
mod trace;

pub(crate) use build::build_dry_run;
pub use build::{BuildOptions, build};
pub use check::check;
pub(crate) use compile_commands::describe_for_editors;
pub use design_options::DesignOptions;
pub use devices::devices;
pub(crate) use doctor::{doctor, selftest};
pub(crate) use exec::{ExecEvent, ExecOptions, exec};
pub(crate) use inspect::{InspectOptions, Notation, inspect};
pub use load::{load, open_session};
pub(crate) use new::new;
pub use project::design_names;
pub(crate) use run::sweep::{Axis, sweep};
pub(crate) use run::{Ran, RunEvent, RunOptions, run};
pub(crate) use setup::{SetupOptions, setup, setup_dry_run};
pub(crate) use test::{CaseReport, Outcome, TestEvent, TestOptions, WatchedFiles, test};
