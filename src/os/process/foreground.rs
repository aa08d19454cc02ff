//! Runs the user's own command, which shares our terminal and decides what a signal means.

use std::process::{Command, ExitStatus};

use nix::errno::Errno;
use nix::sys::wait::{Id, WaitPidFlag, waitid};
use nix::unistd::Pid;

use super::Invocation;
use super::interrupt::{FOREGROUND, check_interrupt};
use super::spawn::cannot_start;
use crate::diagnostic::Result;
use crate::os::locked;

/// Until the command ends, the signals that would interrupt this program go to it instead.
///
/// With `spares_stdout`, what it prints goes to stderr.
pub(crate) fn run_in_foreground(
    invocation: &Invocation,
    spares_stdout: bool,
) -> Result<ExitStatus> {
    let mut command = Command::new(&invocation.program);
    command.args(&invocation.arguments);
    command.envs(invocation.variables.iter().cloned());
    if spares_stdout {
        command.stdout(std::io::stderr());
    }
    let failed = |cause| cannot_start(&invocation.program, cause);
    let mut foreground = locked(&FOREGROUND);
    check_interrupt()?;
    let mut child = command.spawn().map_err(failed)?;
    let id = Pid::from_raw(child.id().cast_signed());
    *foreground = Some(id);
    drop(foreground);
    // It is reaped only afterwards, so that no signal goes to another process with its number.
    while waitid(Id::Pid(id), WaitPidFlag::WEXITED | WaitPidFlag::WNOWAIT) == Err(Errno::EINTR) {}
    *locked(&FOREGROUND) = None;
    child.wait().map_err(failed)
}
