//! Learns a child's exit status in a program that ignores SIGCHLD, or has a handler for it.
//!
//! The system discards the status in the first case, and the handler may take it in the second. A
//! library must not change either, so a shell waits for the child and writes the status down.

#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, Command, ExitStatus};

use nix::libc;
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::signal::{SigHandler, Signal, signal};

/// Where a child's status will be: with the system, or in a file that the shell writes.
pub(super) struct StatusSource(Option<File>);

impl StatusSource {
    /// A command for `program`, with no standard input.
    pub fn command(program: &Path) -> io::Result<(Command, Self)> {
        // A missing program fails to start, with a better message than the shell's.
        if is_status_kept() || which::which(program).is_err() {
            let mut command = Command::new(program);
            command.stdin(std::process::Stdio::null());
            return Ok((command, Self(None)));
        }
        let file = File::from(memfd_create("status", MFdFlags::MFD_CLOEXEC)?);
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", r#""$0" "$@" </dev/null; echo $? >&0"#]);
        shell.arg(program).stdin(file.try_clone()?);
        // An ignored signal is inherited, and the tools wait for children of their own.
        // SAFETY: `signal` is safe to call between fork and exec, and installs no handler.
        unsafe { shell.pre_exec(|| Ok(signal(Signal::SIGCHLD, SigHandler::SigDfl).map(drop)?)) };
        Ok((shell, Self(Some(file))))
    }

    pub fn wait(&self, child: &mut Child) -> io::Result<ExitStatus> {
        // This returns once the child has ended, even if it then fails.
        let waited = child.wait();
        let Some(file) = &self.0 else { return waited };
        let mut text = [0; 4];
        let length = file.read_at(&mut text, 0)?;
        match String::from_utf8_lossy(&text[..length]).trim().parse() {
            // A shell adds 128 to the number of a fatal signal.
            Ok(code @ 129..=192) => Ok(ExitStatus::from_raw(code - 128)),
            Ok(code) => Ok(ExitStatus::from_raw(code << 8)),
            Err(_) => Ok(ExitStatus::from_raw(libc::SIGKILL)),
        }
    }
}

fn is_status_kept() -> bool {
    // SAFETY: zeros are a valid `sigaction`, and with no new action the call only reads.
    let action = unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGCHLD, std::ptr::null(), &mut action);
        action
    };
    action.sa_sigaction == libc::SIG_DFL && action.sa_flags & libc::SA_NOCLDWAIT == 0
}
