//! Keeps a device's descriptor where no child process can inherit it.
//!
//! The driver of Linux 6.14 destroys a file's contexts when any copy of its descriptor is closed,
//! as happens in a child on `exec`. So the descriptor lives in a table that only a few threads of
//! ours share, and they make every call. The rest of the process may then spawn what it likes.

#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixDatagram;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, mpsc};
use std::thread::{self, JoinHandle, Scope};

use nix::errno::Errno;
use nix::libc;
use nix::sys::signal::{SigSet, SigmaskHow};

use crate::os::{locked, socket};

type Job = Box<dyn FnOnce(&FdTable) + Send>;

#[derive(Debug)]
pub(super) struct FdThread {
    /// `None` only while dropping.
    thread: Option<(mpsc::Sender<Job>, JoinHandle<()>)>,
    /// Carries descriptors between the two tables, one at a time.
    fd_socket: Mutex<UnixDatagram>,
}

/// The private table. Its descriptors are valid only on the threads that share it.
struct FdTable {
    device: File,
    fd_socket: OwnedFd,
    jobs: Mutex<mpsc::Receiver<Job>>,
    idle: AtomicUsize,
}

impl FdThread {
    pub fn start(open: impl FnOnce() -> io::Result<File> + Send + 'static) -> io::Result<Self> {
        let (outer, inner) = UnixDatagram::pair()?;
        let (sender, jobs) = mpsc::channel();
        let (report, opened) = mpsc::channel();
        let number = inner.as_raw_fd();
        // A signal handler on these threads would find other files under its descriptors' numbers.
        // They inherit this mask.
        let mask = SigSet::all().thread_swap_mask(SigmaskHow::SIG_SETMASK)?;
        let thread = worker().spawn(move || {
            // SAFETY: the thread is new, and its copy of the socket has no other owner.
            let opening = unsafe { unshare_fds(number) }.and_then(|it| Ok((it, open()?)));
            let (fd_socket, device) = match opening {
                Ok(files) => files,
                Err(cause) => return drop(report.send(Err(cause))),
            };
            let _ = report.send(Ok(()));
            let table = FdTable {
                device,
                fd_socket,
                jobs: Mutex::new(jobs),
                idle: AtomicUsize::new(1),
            };
            thread::scope(|scope| table.serve(scope));
        });
        mask.thread_set_mask()?;
        let thread = thread?;
        opened.recv().map_err(io::Error::other)??;
        Ok(Self {
            thread: Some((sender, thread)),
            fd_socket: Mutex::new(outer),
        })
    }

    /// Calls `work` with the device's descriptor. It must touch no other descriptor.
    pub fn with<R: Send + 'static>(
        &self,
        work: impl FnOnce(BorrowedFd<'_>) -> nix::Result<R> + Send + 'static,
    ) -> nix::Result<R> {
        self.call(|table| work(table.device.as_fd()))
    }

    /// As [`Self::with`], for work that opens a descriptor.
    pub fn with_new_fd(
        &self,
        work: impl FnOnce(BorrowedFd<'_>) -> nix::Result<OwnedFd> + Send + 'static,
    ) -> nix::Result<OwnedFd> {
        let fd_socket = locked(&self.fd_socket);
        self.call(|table| send(table.fd_socket.as_fd(), work(table.device.as_fd())?.as_fd()))?;
        receive(fd_socket.as_fd())
    }

    /// As [`Self::with`], for work that also needs `other`.
    pub fn with_other_fd<R: Send + 'static>(
        &self,
        other: BorrowedFd<'_>,
        work: impl FnOnce(BorrowedFd<'_>, BorrowedFd<'_>) -> nix::Result<R> + Send + 'static,
    ) -> nix::Result<R> {
        let fd_socket = locked(&self.fd_socket);
        send(fd_socket.as_fd(), other)?;
        self.call(|table| {
            work(
                table.device.as_fd(),
                receive(table.fd_socket.as_fd())?.as_fd(),
            )
        })
    }

    fn call<R: Send + 'static>(
        &self,
        work: impl FnOnce(&FdTable) -> nix::Result<R> + Send + 'static,
    ) -> nix::Result<R> {
        let (reply, answer) = mpsc::sync_channel(1);
        let (sender, _) = self.thread.as_ref().ok_or(Errno::ENODEV)?;
        let job: Job = Box::new(move |table| drop(reply.send(work(table))));
        sender.send(job).map_err(|_| Errno::ENODEV)?;
        answer.recv().map_err(|_| Errno::ENODEV)?
    }
}

impl Drop for FdThread {
    fn drop(&mut self) {
        if let Some((sender, thread)) = self.thread.take() {
            drop(sender);
            let _ = thread.join();
        }
    }
}

impl FdTable {
    /// A job may block for as long as a run takes, so one thread is always kept idle.
    fn serve<'scope>(&'scope self, scope: &'scope Scope<'scope, '_>) {
        loop {
            let Ok(job) = locked(&self.jobs).recv() else {
                return;
            };
            if self.idle.fetch_sub(1, Ordering::SeqCst) == 1 {
                self.idle.fetch_add(1, Ordering::SeqCst);
                if worker().spawn_scoped(scope, || self.serve(scope)).is_err() {
                    self.idle.fetch_sub(1, Ordering::SeqCst);
                }
            }
            job(self);
            self.idle.fetch_add(1, Ordering::SeqCst);
        }
    }
}

fn worker() -> thread::Builder {
    thread::Builder::new().name("npu-driver".into())
}

/// Gives this thread, and those that it starts, a table with only the standard streams and `kept`.
///
/// # Safety
/// The thread must use none of the process's other descriptors afterwards.
unsafe fn unshare_fds(kept: RawFd) -> io::Result<OwnedFd> {
    let close = |first: RawFd, last: RawFd, flags: libc::c_uint| {
        // SAFETY: the first call unshares the table, so only this thread's copies are closed.
        Errno::result(unsafe { libc::syscall(libc::SYS_close_range, first, last, flags) })
    };
    close(kept.max(2) + 1, RawFd::MAX, libc::CLOSE_RANGE_UNSHARE)?;
    if kept > 3 {
        close(3, kept - 1, 0)?;
    }
    // SAFETY: this table's copy has no other owner.
    Ok(unsafe { OwnedFd::from_raw_fd(kept) })
}

fn send(fd_socket: BorrowedFd<'_>, file: BorrowedFd<'_>) -> nix::Result<()> {
    socket::send(fd_socket, &[0], &[file]).map(drop)
}

fn receive(fd_socket: BorrowedFd<'_>) -> nix::Result<OwnedFd> {
    let mut files = Vec::new();
    socket::receive(fd_socket, &mut [0], &mut files)?;
    files.pop().ok_or(Errno::EMFILE)
}
