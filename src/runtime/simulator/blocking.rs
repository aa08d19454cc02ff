//! A context for a device that runs one launch at a time and blocks meanwhile.

use std::any::Any;
use std::collections::VecDeque;
use std::fmt;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Condvar, Mutex, PoisonError, mpsc};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crate::diagnostic::{Diagnostic, Error, ErrorKind, Result};
use crate::format::ControlCode;
use crate::runtime::backend::{Code, Context, Failure, Loaded};
use crate::runtime::batch::{Batch, Value};
use crate::runtime::lock;
use crate::runtime::queue::{Queue, overdue};

pub(super) trait Executor: Send + 'static {
    /// Returns the run's warnings. By then the device must have let go of the buffers, even on
    /// failure, and be able to run again.
    fn execute(&mut self, launch: Launch<'_>) -> Result<Vec<Diagnostic>>;

    /// What has happened since loading, if a record is kept.
    fn timeline(&mut self) -> Option<String>;
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Launch<'a> {
    /// One for each parameter, in order, and already checked against it.
    pub arguments: &'a [Value],
    /// To be run in place of the design's own sequence.
    pub control_code: Option<&'a [u8]>,
    /// After which to give up with [`ErrorKind::Timeout`], if the caller set a limit.
    pub timeout: Option<Duration>,
}

impl Loaded {
    /// Gives `executor` a thread of its own, so that runs can be started and awaited later.
    pub fn threaded(executor: impl Executor) -> Result<Self> {
        let shared = Arc::new(Shared {
            executor: Mutex::new(Box::new(executor)),
            progress: Mutex::default(),
            advanced: Condvar::new(),
        });
        let (orders, inbox) = mpsc::channel();
        let served = Arc::clone(&shared);
        let thread = thread::Builder::new()
            .name("npu-simulator".into())
            .spawn(move || {
                inbox
                    .into_iter()
                    .for_each(|(batch, submitted)| served.serve(batch, submitted))
            })
            .map_err(|cause| {
                Error::new(ErrorKind::Run, format!("cannot start a thread: {cause}"))
            })?;
        Ok(Self {
            queue: Queue::new(Threaded {
                shared,
                owner: std::process::id(),
                worker: Some((orders, thread)),
            }),
            code: Box::new(Sequence(None)),
        })
    }
}

/// The control code that replaces the design's sequence, if any.
#[derive(Debug)]
struct Sequence(Option<Vec<u8>>);

impl Code for Sequence {
    fn variant(&self, control_code: &ControlCode) -> Result<Box<dyn Code>> {
        Ok(Box::new(Self(Some(control_code.to_bytes()))))
    }
}

struct Threaded {
    shared: Arc<Shared>,
    /// The process that has the thread.
    owner: u32,
    /// `None` only while dropping.
    worker: Option<(mpsc::Sender<Order>, JoinHandle<()>)>,
}

/// A batch, and when it was submitted.
type Order = (Batch, Instant);

struct Shared {
    executor: Mutex<Box<dyn Executor>>,
    progress: Mutex<Progress>,
    advanced: Condvar,
}

#[derive(Default)]
struct Progress {
    submitted: u64,
    finished: u64,
    outcomes: VecDeque<Result<Vec<Diagnostic>, Failure>>,
}

impl Shared {
    fn serve(&self, batch: Batch, submitted: Instant) {
        // Whoever waits must hear of a panic too.
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| self.execute(&batch, submitted)));
        let panicked = |_| {
            Err(Failure::new(
                0,
                Error::new(ErrorKind::Run, "the simulator panicked"),
            ))
        };
        drop(batch);
        let mut progress = lock(&self.progress);
        progress
            .outcomes
            .push_back(outcome.unwrap_or_else(panicked));
        progress.finished += 1;
        self.advanced.notify_all();
    }

    fn execute(&self, batch: &Batch, submitted: Instant) -> Result<Vec<Diagnostic>, Failure> {
        let mut executor = lock(&self.executor);
        let mut warnings = Vec::new();
        for (index, (step, arguments)) in batch.steps().enumerate() {
            let sequence = (&*step.routine.code as &dyn Any).downcast_ref::<Sequence>();
            let launch = Launch {
                arguments,
                control_code: sequence.and_then(|it| it.0.as_deref()),
                timeout: step.timeout,
            };
            warnings.extend(
                executor
                    .execute(launch)
                    .map_err(|it| Failure::new(index, it))?,
            );
        }
        // The executor looks at its clock only now and then, and knows nothing of the queue.
        match batch.timeout().filter(|&limit| submitted.elapsed() > limit) {
            Some(limit) => Err(Failure::new(batch.steps.len() - 1, overdue(limit))),
            None => Ok(warnings),
        }
    }
}

impl Context for Threaded {
    fn submit(&self, batch: &Batch) -> Result<u64> {
        let mut progress = lock(&self.shared.progress);
        let sent = (self.worker.as_ref())
            .and_then(|(orders, _)| orders.send((batch.clone(), Instant::now())).ok());
        sent.ok_or_else(|| Error::new(ErrorKind::Run, "the simulator's thread has ended"))?;
        progress.submitted += 1;
        Ok(progress.submitted)
    }

    fn wait(&self, ticket: u64, deadline: Option<Instant>) -> Result<bool> {
        let Shared {
            progress, advanced, ..
        } = &*self.shared;
        let patience = deadline.map_or(Duration::MAX, |it| {
            it.saturating_duration_since(Instant::now())
        });
        let waited =
            advanced.wait_timeout_while(lock(progress), patience, |it| it.finished < ticket);
        Ok(waited.unwrap_or_else(PoisonError::into_inner).0.finished >= ticket)
    }

    fn collect(&self) -> Result<Vec<Diagnostic>, Failure> {
        let outcome = lock(&self.shared.progress).outcomes.pop_front();
        outcome.expect("`wait` saw the batch end")
    }

    fn enforces_timeouts(&self) -> bool {
        true
    }

    fn timeline(&self) -> Option<String> {
        lock(&self.shared.executor).timeline()
    }
}

impl Drop for Threaded {
    fn drop(&mut self) {
        let worker = self.worker.take();
        if self.owner != std::process::id() {
            // In a forked child, the thread's share of the executor is never dropped either.
            std::mem::forget(worker);
        } else if let Some((orders, thread)) = worker {
            drop(orders);
            let _ = thread.join();
        }
    }
}

impl fmt::Debug for Threaded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Threaded").finish_non_exhaustive()
    }
}
