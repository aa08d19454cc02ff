//! A run that has started.

use std::future::Future;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{self, Poll, Waker};
use std::thread;
use std::time::{Duration, Instant};

use super::fork::ProcessLocal;
use super::queue::Queue;
use super::report::Report;
use super::submission::Submission;
use crate::diagnostic::{Error, ErrorKind, Result};
use crate::os::locked;

/// A run in flight: [`wait`](Self::wait) for it, or `.await` it on any executor.
///
/// It borrows nothing. Its buffers know that they are in use, and make the host
/// wait, so dropping or forgetting it is harmless and does not stop the run.
///
/// Only the wait is asynchronous, and it takes a thread. Reading or dropping a buffer that is in
/// use, dropping the program, and [`start`](crate::Program::start) may block the executor.
#[derive(Debug)]
#[must_use = "a failure shows only when the run is awaited, or its output is read"]
pub struct Run {
    /// `None` once the outcome has been taken.
    queue: Option<ProcessLocal<Arc<Queue>>>,
    ticket: u64,
    /// The task that the waiting thread will wake. The thread takes it as it ends.
    waker: Option<Arc<Mutex<Option<Waker>>>>,
}

impl Run {
    pub(super) fn start(queue: &Arc<Queue>, submission: Submission) -> Result<Self> {
        let ticket = queue.submit(submission)?;
        Ok(Self {
            queue: Some(ProcessLocal::new(Arc::clone(queue))),
            ticket,
            waker: None,
        })
    }

    /// Waits for the run to end, or for its program's timeout.
    pub fn wait(mut self) -> Result<Report> {
        self.finish()
    }

    /// Waits at most `timeout`, and says whether [`wait`](Self::wait) would now return at once.
    /// The run goes on either way.
    pub fn wait_for(&self, timeout: Duration) -> bool {
        let Some(Ok(queue)) = self.queue.as_ref().map(ProcessLocal::local) else {
            return true;
        };
        queue.settles(self.ticket, Instant::now().checked_add(timeout))
    }

    /// Whether [`wait`](Self::wait) would return at once.
    pub fn is_finished(&self) -> bool {
        self.wait_for(Duration::ZERO)
    }

    /// Asks the simulator to stop the run, which then fails with [`ErrorKind::Interrupted`] unless it
    /// has ended. The program's next run starts afresh. An NPU cannot cancel a run that it has.
    pub fn cancel(&self) {
        if let Some(Ok(queue)) = self.queue.as_ref().map(ProcessLocal::local) {
            queue.cancel(self.ticket);
        }
    }

    fn finish(&mut self) -> Result<Report> {
        let taken = || Error::new(ErrorKind::Usage, "the run has been awaited already");
        let queue = self.queue.take().ok_or_else(taken)?;
        queue.local()?.finish(self.ticket)
    }

    /// Starts a thread that wakes the future when the run has ended.
    fn watch(&mut self, waker: &Waker) -> std::io::Result<()> {
        let waker = Arc::clone(self.waker.insert(Arc::new(Mutex::new(Some(waker.clone())))));
        let (queue, ticket) = (self.queue.clone(), self.ticket);
        let watcher = thread::Builder::new()
            .name("npu-waiter".into())
            .spawn(move || {
                // If waiting fails, the future either fails in the same way or starts another thread.
                queue
                    .into_iter()
                    .for_each(|it| _ = it.settles(ticket, None));
                let waker = locked(&waker).take();
                waker.into_iter().for_each(Waker::wake);
            });
        watcher.map(drop)
    }
}

impl Future for Run {
    type Output = Result<Report>;

    fn poll(mut self: Pin<&mut Self>, task: &mut task::Context<'_>) -> Poll<Self::Output> {
        // The waker is renewed first, so that a run ending just now cannot wake only the old one.
        let renew = |slot: &Mutex<Option<Waker>>| {
            (locked(slot).as_mut()).map(|waker| waker.clone_from(task.waker()))
        };
        let is_watched = self.waker.as_deref().and_then(renew).is_some();
        if !self.is_finished() && (is_watched || self.watch(task.waker()).is_ok()) {
            return Poll::Pending;
        }
        Poll::Ready(self.finish())
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        if let Some(Ok(queue)) = self.queue.as_ref().map(ProcessLocal::local) {
            queue.detach(self.ticket);
        }
    }
}
