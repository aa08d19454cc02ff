//! Starts a child, and waits for it.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};

use nix::errno::Errno;
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::signal::{Signal, killpg};
use nix::sys::wait::{Id, WaitPidFlag, WaitStatus, waitid};
use nix::unistd::Pid;

use super::status::StatusSource;
use super::{Invocation, Outcome, interrupt};
use crate::diagnostic::{Error, ErrorKind, Result};

/// Of a longer stream, only the end is kept. It is more than the largest design that is read.
const MAX_OUTPUT_BYTES: u64 = 65 << 20;

pub(super) fn run(invocation: &Invocation) -> Result<Outcome> {
    interrupt::check_interrupt()?;
    let outcome = Started::new(invocation).and_then(Started::finish);
    if let (Err(_), Some(stop)) = (interrupt::check_interrupt(), &invocation.on_interrupt) {
        let _ = command(stop).and_then(|(mut command, _)| command.output());
    }
    interrupt::check_interrupt()?;
    outcome.map_err(|cause| cannot_start(invocation, cause))
}

fn command(invocation: &Invocation) -> io::Result<(Command, StatusSource)> {
    let (mut command, status) = StatusSource::command(&invocation.program)?;
    command.args(&invocation.arguments);
    command.envs(invocation.variables.iter().cloned());
    if let Some(folder) = &invocation.folder {
        command.current_dir(folder);
    }
    Ok((command, status))
}

/// Output goes to files in memory, since a pipe stays open as long as any grandchild lives.
struct Started {
    child: Child,
    status: StatusSource,
    group: Option<interrupt::Group>,
    stdout: File,
    stderr: File,
}

impl Started {
    fn new(invocation: &Invocation) -> io::Result<Self> {
        let capture = || memfd_create("output", MFdFlags::MFD_CLOEXEC).map(File::from);
        let (stdout, stderr) = (capture()?, capture()?);
        let (mut command, status) = command(invocation)?;
        command.stdout(stdout.try_clone()?);
        command.stderr(stderr.try_clone()?);
        // In a program that leaves signals alone, children stay where the terminal's reach them.
        let grouped = interrupt::is_watched();
        if grouped {
            command.process_group(0);
        }
        let child = command.spawn()?;
        let group = grouped.then(|| interrupt::Group::enlist(pid(&child)));
        Ok(Self {
            child,
            status,
            group,
            stdout,
            stderr,
        })
    }

    fn finish(mut self) -> io::Result<Outcome> {
        // The group is let go before its leader is reaped, while its number cannot be reused.
        let wanted_terminal = self.group.is_some() && wait_for_end(pid(&self.child));
        drop(self.group);
        let status = self.status.wait(&mut self.child)?;
        if wanted_terminal {
            let cause = "it asked for the terminal, as `sudo` and `docker run -t` do";
            return Err(io::Error::other(cause));
        }
        Ok(Outcome {
            status,
            stdout: captured(self.stdout)?,
            stderr: captured(self.stderr)?,
        })
    }
}

fn pid(child: &Child) -> Pid {
    Pid::from_raw(child.id().cast_signed())
}

/// Waits without reaping. Returns true, having killed the group, if it stopped for the terminal.
fn wait_for_end(leader: Pid) -> bool {
    let changes = WaitPidFlag::WEXITED | WaitPidFlag::WSTOPPED | WaitPidFlag::WNOWAIT;
    loop {
        match waitid(Id::Pid(leader), changes) {
            Ok(WaitStatus::Stopped(_, Signal::SIGTTIN | Signal::SIGTTOU)) => {
                let _ = killpg(leader, Signal::SIGKILL);
                return true;
            }
            Ok(WaitStatus::Stopped(..)) => {
                let _ = waitid(
                    Id::Pid(leader),
                    WaitPidFlag::WSTOPPED | WaitPidFlag::WNOHANG,
                );
            }
            Err(Errno::EINTR) => {}
            _ => return false,
        }
    }
}

fn captured(mut file: File) -> io::Result<String> {
    let start = file.metadata()?.len().saturating_sub(MAX_OUTPUT_BYTES);
    file.seek(SeekFrom::Start(start))?;
    let mut bytes = Vec::new();
    file.take(MAX_OUTPUT_BYTES).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn cannot_start(invocation: &Invocation, cause: io::Error) -> Error {
    let program = &invocation.program;
    let lacks_interpreter = cause.kind() == io::ErrorKind::NotFound && program.is_file();
    let report = Error::io("run", program, cause);
    let error = Error::from_diagnostic(ErrorKind::Unavailable, report.diagnostics()[0].clone());
    if lacks_interpreter {
        return error.note("the file exists, but the interpreter or loader that it names does not");
    }
    error
}
