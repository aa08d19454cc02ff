//! Starts a child, and waits for it.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use nix::errno::Errno;
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{Id, WaitPidFlag, WaitStatus, waitid};
use nix::unistd::Pid;

use super::interrupt::{self, Group};
use super::status::StatusSource;
use super::{CancelToken, Invocation, Outcome};
use crate::diagnostic::{Error, ErrorKind, Result};

/// A tool that prints more is stopped. A script may print the largest design that is read.
const MAX_STDOUT_BYTES: u64 = 65 << 20;
const MAX_STDERR_BYTES: u64 = 32 << 20;
const POLL_INTERVAL: Duration = Duration::from_millis(20);

pub(super) fn run(invocation: &Invocation, cancel: Option<&CancelToken>) -> Result<Outcome> {
    let check = || cancel.map_or_else(interrupt::check_interrupt, CancelToken::check);
    check()?;
    tracing::debug!(command = %invocation);
    let outcome = Started::new(invocation, cancel.is_some() || interrupt::is_watched())
        .map_err(|cause| cannot_start(&invocation.program, cause))
        .and_then(|started| started.finish(invocation, cancel));
    let outcome = check().and(outcome);
    if let (Err(_), Some(stop)) = (&outcome, &invocation.on_interrupt) {
        let _ = Command::new(&stop.program).args(&stop.arguments).output();
    }
    outcome
}

struct Started {
    child: Child,
    /// If nothing of ours will stop it, the child stays in our group, for the terminal's signals.
    group: Option<Group>,
    /// Files in memory, since a pipe stays open as long as any grandchild lives.
    stdout: File,
    stderr: File,
    status: StatusSource,
}

impl Started {
    fn new(invocation: &Invocation, has_group: bool) -> io::Result<Self> {
        let capture = || memfd_create("output", MFdFlags::MFD_CLOEXEC).map(File::from);
        let (stdout, stderr) = (capture()?, capture()?);
        let (mut command, status) = StatusSource::command(&invocation.program)?;
        command.args(&invocation.arguments);
        command.envs(invocation.variables.iter().cloned());
        command
            .stdout(stdout.try_clone()?)
            .stderr(stderr.try_clone()?);
        if let Some(folder) = &invocation.folder {
            command.current_dir(folder);
        }
        let group = has_group.then(Group::new).transpose()?;
        if let Some(group) = &group {
            command.process_group(group.id().as_raw());
        }
        Ok(Self {
            child: command.spawn()?,
            group,
            stdout,
            stderr,
            status,
        })
    }

    fn finish(mut self, invocation: &Invocation, cancel: Option<&CancelToken>) -> Result<Outcome> {
        let wanted_terminal = thread::scope(|scope| {
            let (running, ended) = mpsc::channel::<()>();
            let this = &self;
            scope.spawn(move || {
                while ended.recv_timeout(POLL_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                    if this.flooded_stream().is_some()
                        || cancel.is_some_and(CancelToken::is_cancelled)
                    {
                        this.kill();
                    }
                }
            });
            let wanted_terminal = self.wait_for_end();
            drop(running);
            wanted_terminal
        });
        let failed = |cause| cannot_start(&invocation.program, cause);
        let status = self.status.wait(&mut self.child);
        if wanted_terminal {
            let cause = "it asked for the terminal, as `sudo` and `docker run -t` do";
            return Err(failed(io::Error::other(cause)));
        }
        if let Some((stream, limit)) = self.flooded_stream() {
            let (program, limit) = (invocation.program.display(), limit >> 20);
            let message =
                format!("`{program}` was stopped, after it printed more than {limit} MiB");
            let start = text_of(stream, 600).map_err(failed)?;
            return Err(Error::new(ErrorKind::Build, message).note(format!("it began:\n{start}")));
        }
        Ok(Outcome {
            status: status.map_err(failed)?,
            stdout: text_of(&self.stdout, MAX_STDOUT_BYTES).map_err(failed)?,
            stderr: text_of(&self.stderr, MAX_STDERR_BYTES).map_err(failed)?,
        })
    }

    fn flooded_stream(&self) -> Option<(&File, u64)> {
        let mut streams = [
            (&self.stdout, MAX_STDOUT_BYTES),
            (&self.stderr, MAX_STDERR_BYTES),
        ]
        .into_iter();
        streams.find(|(file, limit)| file.metadata().is_ok_and(|it| it.len() > *limit))
    }

    fn pid(&self) -> Pid {
        Pid::from_raw(self.child.id().cast_signed())
    }

    fn kill(&self) {
        match &self.group {
            Some(group) => group.kill(),
            None => _ = kill(self.pid(), Signal::SIGKILL),
        }
    }

    /// Does not reap the child, so its number stays ours to kill. Returns true, having killed it,
    /// if it stopped for the terminal.
    fn wait_for_end(&self) -> bool {
        let child = || Id::Pid(self.pid());
        let changes = WaitPidFlag::WEXITED | WaitPidFlag::WSTOPPED | WaitPidFlag::WNOWAIT;
        loop {
            match waitid(child(), changes) {
                Ok(WaitStatus::Stopped(_, Signal::SIGTTIN | Signal::SIGTTOU))
                    if self.group.is_some() =>
                {
                    self.kill();
                    return true;
                }
                Ok(WaitStatus::Stopped(..)) => {
                    let _ = waitid(child(), WaitPidFlag::WSTOPPED | WaitPidFlag::WNOHANG);
                }
                Err(Errno::EINTR) => {}
                _ => return false,
            }
        }
    }
}

fn text_of(mut file: &File, max_bytes: u64) -> io::Result<String> {
    file.rewind()?;
    let mut bytes = Vec::new();
    file.take(max_bytes).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

pub(super) fn cannot_start(program: &Path, cause: io::Error) -> Error {
    let lacks_interpreter = cause.kind() == io::ErrorKind::NotFound && program.is_file();
    let error = Error::io("run", program, cause).with_kind(ErrorKind::Unavailable);
    if lacks_interpreter {
        return error.note("the file exists, but the interpreter or loader that it names does not");
    }
    error
}
