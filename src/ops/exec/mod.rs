//! `npu-build exec`: runs a command, and builds and launches the designs of its processes.
//!
//! They connect to a socket that their environment names. A connection's first byte says what kind
//! of client it is, and each kind has a module here.

mod host;
mod options;
mod server;

use std::ffi::OsString;
use std::io::Read;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::sync::Arc;
use std::{fmt, fs, io};

use serde::Serialize;

use crate::diagnostic::Code;
use crate::os::process::run_in_foreground;
use crate::{CancelToken, Diagnostic, Error, ErrorKind, Result, Toolchain};
pub(crate) use host::ExecEvent;
use host::Host;
pub(crate) use options::ExecOptions;
use server::Server;

/// Names the socket to the command.
const SOCKET_VARIABLE: &str = "NPU_BUILD_EXEC_SOCKET";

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
    for name in &options.design.allow {
        name.parse::<Code>()?;
    }
    let (server, folder) = Server::bind()?;
    let mut command = Command::new(program);
    command.args(arguments).env(SOCKET_VARIABLE, &server.path);
    if options.stdout_is_reserved {
        command.stdout(io::stderr());
    }

    let ended = CancelToken::new();
    let toolchain = toolchain.clone().cancel_token(ended.clone());
    let host = Arc::new(Host::new(options, toolchain, folder, Box::new(listener)));
    let shared = Arc::clone(&host);
    let status = server.serve_during(
        move |stream| serve(&shared, stream),
        || {
            let status = run_in_foreground(&mut command);
            ended.cancel();
            status
        },
    );
    // A thread that was left behind keeps the host from being dropped.
    let _ = fs::remove_dir_all(host.folder.path());
    let status = status?;
    Ok(ExecReport {
        status: (status.code().or(status.signal().map(|it| 128 + it))).unwrap_or(1) as u8,
        diagnostics: host.findings(),
    })
}

fn serve(host: &Host, mut stream: &UnixStream) {
    let mut kind = [0];
    if stream.read_exact(&mut kind).is_ok() {
        let message = format!("a client of the unknown kind {} was turned away", kind[0]);
        host.report([&Diagnostic::warning(message)]);
    }
}

#[derive(Debug, Serialize)]
pub(crate) struct ExecReport {
    /// The command's exit status or, as in a shell, 128 and the signal that killed it.
    pub status: u8,
    pub diagnostics: Vec<Diagnostic>,
}

/// Nothing: the command has said what there is to say.
impl fmt::Display for ExecReport {
    fn fmt(&self, _: &mut fmt::Formatter<'_>) -> fmt::Result {
        Ok(())
    }
}
