//! Keeps a device's descriptor where no child process can inherit it.
//!
//! The driver of Linux 6.14 destroys a file's contexts when any copy of its descriptor is closed,
//! as happens in a child on `exec`. So the descriptor lives in a table that only a few threads of
//! ours share, and they make every call. The rest of the process may then spawn what it likes.

use std::fs::File;
use std::io::{self, IoSlice, IoSliceMut};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixDatagram;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, mpsc};
use std::thread::{self, JoinHandle, Scope};

use nix::errno::Errno;
use nix::libc;
use nix::sys::signal::{SigSet, SigmaskHow};
use nix::sys::socket::{ControlMessage, ControlMessageOwned, MsgFlags, recvmsg, sendmsg};

use crate::runtime::lock;

type Job = Box<dyn FnOnce(&Table) + Send>;

#[derive(Debug)]
pub(super) struct Keeper {
    /// `None` only while dropping.
    crew: Option<(mpsc::Sender<Job>, JoinHandle<()>)>,
    /// Carries descriptors between the two tables, one at a time.
    hatch: Mutex<UnixDatagram>,
}

/// The private table. Its descriptors mean nothing to other threads.
struct Table {
    device: File,
    hatch: OwnedFd,
    jobs: Mutex<mpsc::Receiver<Job>>,
    idle: AtomicUsize,
}

impl Keeper {
    pub fn start(open: impl FnOnce() -> io::Result<File> + Send + 'static) -> io::Result<Self> {
        let (outer, inner) = UnixDatagram::pair()?;
        let (orders, jobs) = mpsc::channel();
        let (report, opened) = mpsc::channel();
        let number = inner.as_raw_fd();
        // A signal handler on these threads would find other files under its descriptors' numbers.
        // They inherit this mask.
        let mask = SigSet::all().thread_swap_mask(SigmaskHow::SIG_SETMASK)?;
        let thread =
            worker().spawn(
                move || match secede(number).and_then(|it| Ok((it, open()?))) {
                    Ok((hatch, device)) => {
                        let _ = report.send(Ok(()));
                        let (jobs, idle) = (Mutex::new(jobs), AtomicUsize::new(1));
                        let table = Table {
                            device,
                            hatch,
                            jobs,
                            idle,
                        };
                        thread::scope(|scope| table.serve(scope));
                    }
                    Err(cause) => drop(report.send(Err(cause))),
                },
            );
        mask.thread_set_mask()?;
        let thread = thread?;
        opened.recv().map_err(io::Error::other)??;
        Ok(Self {
            crew: Some((orders, thread)),
            hatch: Mutex::new(outer),
        })
    }

    /// Calls `work` with the device's descriptor. It must touch no other descriptor.
    pub fn with<R: Send + 'static>(
        &self,
        work: impl FnOnce(BorrowedFd<'_>) -> nix::Result<R> + Send + 'static,
    ) -> nix::Result<R> {
        self.ask(|table| work(table.device.as_fd()))
    }

    /// As [`Self::with`], for work that opens a descriptor.
    pub fn fetch(
        &self,
        work: impl FnOnce(BorrowedFd<'_>) -> nix::Result<OwnedFd> + Send + 'static,
    ) -> nix::Result<OwnedFd> {
        let hatch = lock(&self.hatch);
        self.ask(|table| send(table.hatch.as_fd(), work(table.device.as_fd())?.as_fd()))?;
        receive(hatch.as_fd())
    }

    /// As [`Self::with`], for work that also needs `other`.
    pub fn lend<R: Send + 'static>(
        &self,
        other: BorrowedFd<'_>,
        work: impl FnOnce(BorrowedFd<'_>, BorrowedFd<'_>) -> nix::Result<R> + Send + 'static,
    ) -> nix::Result<R> {
        let hatch = lock(&self.hatch);
        send(hatch.as_fd(), other)?;
        self.ask(|table| work(table.device.as_fd(), receive(table.hatch.as_fd())?.as_fd()))
    }

    fn ask<R: Send + 'static>(
        &self,
        work: impl FnOnce(&Table) -> nix::Result<R> + Send + 'static,
    ) -> nix::Result<R> {
        let (reply, answer) = mpsc::sync_channel(1);
        let (orders, _) = self.crew.as_ref().ok_or(Errno::ENODEV)?;
        let job: Job = Box::new(move |table| drop(reply.send(work(table))));
        orders.send(job).map_err(|_| Errno::ENODEV)?;
        answer.recv().map_err(|_| Errno::ENODEV)?
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        if let Some((orders, thread)) = self.crew.take() {
            drop(orders);
            let _ = thread.join();
        }
    }
}

impl Table {
    /// A job may block for as long as a run takes, so one thread is always kept idle.
    fn serve<'scope>(&'scope self, scope: &'scope Scope<'scope, '_>) {
        loop {
            let Ok(job) = lock(&self.jobs).recv() else {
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
fn secede(kept: RawFd) -> io::Result<OwnedFd> {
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

fn send(socket: BorrowedFd<'_>, descriptor: BorrowedFd<'_>) -> nix::Result<()> {
    let descriptors = [descriptor.as_raw_fd()];
    let (data, rights) = (
        [IoSlice::new(&[0])],
        [ControlMessage::ScmRights(&descriptors)],
    );
    sendmsg::<()>(socket.as_raw_fd(), &data, &rights, MsgFlags::empty(), None).map(drop)
}

fn receive(socket: BorrowedFd<'_>) -> nix::Result<OwnedFd> {
    let (mut byte, mut space) = ([0], nix::cmsg_space!(RawFd));
    let mut data = [IoSliceMut::new(&mut byte)];
    let flags = MsgFlags::MSG_CMSG_CLOEXEC;
    let message = recvmsg::<()>(socket.as_raw_fd(), &mut data, Some(&mut space), flags)?;
    match message.cmsgs()?.next() {
        // SAFETY: the kernel has just made this descriptor for us.
        Some(ControlMessageOwned::ScmRights(all)) => Ok(unsafe { OwnedFd::from_raw_fd(all[0]) }),
        _ => Err(Errno::EMFILE),
    }
}
