//! Runs a command in the foreground, and reports how it ended.

use std::ffi::OsString;
use std::fmt;
use std::os::unix::process::ExitStatusExt;

use serde::Serialize;

use super::host::ExecEvent;
use super::options::ExecOptions;
use super::service::Service;
use crate::os::Invocation;
use crate::os::process::run_in_foreground;
use crate::{Diagnostic, Error, ErrorKind, Result, Toolchain};

/// Fails if the command cannot be started. How it ended is in the report.
pub(crate) fn exec(
    words: &[OsString],
    options: ExecOptions,
    toolchain: &Toolchain,
    listener: impl Fn(ExecEvent<'_>) + Send + Sync + 'static,
) -> Result<ExecReport> {
    let [program, arguments @ ..] = words else {
        return Err(Error::new(ErrorKind::Usage, "there is no command to run"));
    };
    let command = |_: &Service| Ok(Invocation::new(program).args(arguments));
    in_foreground(command, options, toolchain, listener)
}

pub(super) fn in_foreground(
    command: impl FnOnce(&Service) -> Result<Invocation>,
    options: ExecOptions,
    toolchain: &Toolchain,
    listener: impl Fn(ExecEvent<'_>) + Send + Sync + 'static,
) -> Result<ExecReport> {
    let (status, service) = Service::during(options, toolchain, Box::new(listener), |service| {
        let command = service.prepare(command(service)?);
        run_in_foreground(&command, service.host.options.stdout_is_reserved)
    })?;
    let status = status.code().or(status.signal().map(|it| 128 + it));
    Ok(ExecReport {
        status: status.unwrap_or(1) as u8,
        passed: status == Some(0),
        launches: service.host.launches(),
        diagnostics: service.host.findings(),
    })
}

#[derive(Debug, Serialize)]
pub(crate) struct ExecReport {
    /// The command's exit status or, as in a shell, 128 and the signal that killed it.
    pub status: u8,
    pub passed: bool,
    pub launches: u64,
    pub diagnostics: Vec<Diagnostic>,
}

/// Nothing: the command has said what there is to say.
impl fmt::Display for ExecReport {
    fn fmt(&self, _: &mut fmt::Formatter<'_>) -> fmt::Result {
        Ok(())
    }
}
