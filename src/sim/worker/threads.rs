//! The queue of deferred calls, and the threads that run them.
//!
//! Calls are begun oldest first, and one at a time on each core. The machine's thread runs them too
//! whenever it has to wait, and starts with those that it waits for. That leaves the others some
//! calls to run while it moves data.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use super::traps;
use super::turn::{self, ThreadHandle};
use crate::os::locked;
use crate::sim::protocol::{CallSite, SharedProgress};

/// The machine runs no further ahead than this.
const MAX_CALLS: usize = 256;
/// Waking a thread takes as long as a call, so one with nothing to do stays awake for a while.
const WAKEFULNESS: Duration = Duration::from_micros(300);

/// A bit for each core.
pub(super) type CoreSet = u64;

type Work = Box<dyn FnOnce() + Send>;

pub(super) struct Threads {
    shared: Arc<Shared>,
    /// How many more may be started.
    spare: usize,
    /// The cores that had unfinished calls at the last look.
    busy: CoreSet,
}

struct Shared {
    queue: Mutex<Queue>,
    changed: Condvar,
    /// Counts the changes, for those who watch without the lock.
    changes: AtomicU64,
    progress: Arc<SharedProgress>,
    machine: ThreadHandle,
}

struct Queue {
    /// The oldest first, which has not returned.
    calls: VecDeque<(CallSite, Stage)>,
    oldest_ticket: u64,
    running: CoreSet,
    /// How many threads have started, beside the machine's.
    helpers: usize,
    sleepers: usize,
}

enum Stage {
    Queued(Work),
    Running(ThreadHandle),
    Returned,
}

impl Threads {
    /// `count` includes the caller's. The others start when there is work for them.
    pub fn new(count: usize, progress: Arc<SharedProgress>) -> Self {
        let queue = Queue {
            calls: VecDeque::new(),
            oldest_ticket: 1,
            running: 0,
            helpers: 0,
            sleepers: 0,
        };
        Self {
            shared: Arc::new(Shared {
                queue: Mutex::new(queue),
                changed: Condvar::new(),
                changes: AtomicU64::new(0),
                progress,
                machine: ThreadHandle::current(),
            }),
            spare: count - 1,
            busy: 0,
        }
    }

    #[inline]
    pub fn is_idle(&self) -> bool {
        self.busy == 0
    }

    pub fn defer(&mut self, site: CallSite, work: Work) {
        let mut queue = self.shared.run_until(0, |it| it.calls.len() < MAX_CALLS);
        queue.calls.push_back((site, Stage::Queued(work)));
        self.busy = queue.busy();
        self.shared.changes.fetch_add(1, Relaxed);
        // This thread may want the call's result at once, so one call is no work for another.
        if (self.busy & !queue.running).count_ones() < 2 {
            return;
        }
        if queue.sleepers > 0 {
            self.shared.changed.notify_one();
        } else if self.spare > 0 {
            self.spare -= 1;
            let shared = Arc::clone(&self.shared);
            // If it cannot start, the other threads do its share.
            let builder = thread::Builder::new().name("kernels".into());
            _ = builder.spawn(move || shared.help());
        }
    }

    /// Returns once no call of these cores is unfinished.
    #[inline]
    pub fn finish(&mut self, cores: CoreSet) {
        if self.busy & cores != 0 {
            self.busy = self
                .shared
                .run_until(cores, |it| it.busy() & cores == 0)
                .busy();
        }
    }
}

impl Queue {
    fn busy(&self) -> CoreSet {
        let unfinished = (self.calls.iter()).filter(|it| !matches!(it.1, Stage::Returned));
        unfinished.fold(0, |cores, it| cores | 1 << it.0.core)
    }

    /// The index of the oldest call of these cores that can begin.
    fn oldest_ready(&self, cores: CoreSet) -> Option<usize> {
        self.calls.iter().position(|(site, stage)| {
            matches!(stage, Stage::Queued(_)) && cores & !self.running & 1 << site.core != 0
        })
    }

    /// Whether another thread is sure to run every queued call that this one passes over. A running
    /// call may have to wait for all older ones, and a sleeping thread may not be woken.
    fn may_pass_over(&self) -> bool {
        let stages = self.calls.iter().map(|it| &it.1);
        let mut later = stages.skip_while(|it| !matches!(it, Stage::Queued(_)));
        self.helpers > self.sleepers && !later.any(|it| matches!(it, Stage::Running(_)))
    }

    /// Takes a call that can begin, with its index: the oldest, unless an `urgent` core has one.
    fn begin(&mut self, urgent: CoreSet) -> Option<(usize, Work)> {
        let first = (urgent != 0 && self.may_pass_over()).then(|| self.oldest_ready(urgent));
        let index = first
            .flatten()
            .or_else(|| self.oldest_ready(CoreSet::MAX))?;
        let (site, stage) = &mut self.calls[index];
        self.running |= 1 << site.core;
        match std::mem::replace(stage, Stage::Running(ThreadHandle::current())) {
            Stage::Queued(work) => Some((index, work)),
            _ => None,
        }
    }
}

impl Shared {
    fn help(&self) {
        if traps::prepare_thread().is_ok() {
            locked(&self.queue).helpers += 1;
            let work = AssertUnwindSafe(|| drop(self.run_until(0, |_| false)));
            // The others would wait for its call for ever.
            _ = catch_unwind(work);
            traps::quit();
        }
    }

    fn run_until(
        &self,
        urgent: CoreSet,
        is_done: impl Fn(&Queue) -> bool,
    ) -> MutexGuard<'_, Queue> {
        let mut queue = locked(&self.queue);
        while !is_done(&queue) {
            queue = match queue.begin(urgent) {
                Some((index, work)) => self.run(queue, index, work),
                None => self.await_change(queue),
            };
        }
        queue
    }

    fn run(&self, queue: MutexGuard<'_, Queue>, index: usize, work: Work) -> MutexGuard<'_, Queue> {
        let ticket = queue.oldest_ticket + index as u64;
        if index == 0 {
            self.give_turn(&queue);
        }
        drop(queue);
        turn::with_ticket(ticket, work);

        let mut queue = locked(&self.queue);
        let index = (ticket - queue.oldest_ticket) as usize;
        queue.calls[index].1 = Stage::Returned;
        queue.running &= !(1 << queue.calls[index].0.core);
        if index == 0 {
            turn::end();
            self.progress.leave();
            while let Some((_, Stage::Returned)) = queue.calls.front() {
                queue.calls.pop_front();
                queue.oldest_ticket += 1;
            }
            self.give_turn(&queue);
        }
        self.changes.fetch_add(1, Relaxed);
        // The machine's thread may be asleep until this returns. After a call of its own, it may
        // go back to the machine and leave the next to the others.
        let is_machine = ThreadHandle::current() == self.machine;
        if queue.sleepers > 0 && (!is_machine || queue.calls.len() > 1) {
            self.changed.notify_all();
        }
        queue
    }

    /// The oldest call is also the one that the parent sees.
    fn give_turn(&self, queue: &Queue) {
        if let Some(&(site, Stage::Running(thread))) = queue.calls.front() {
            self.progress.enter(site);
            turn::give(queue.oldest_ticket, thread);
        }
    }

    fn await_change(&self, queue: MutexGuard<'_, Queue>) -> MutexGuard<'_, Queue> {
        let (seen, start) = (self.changes.load(Relaxed), Instant::now());
        let is_unchanged = || self.changes.load(Relaxed) == seen;
        drop(queue);
        while is_unchanged() && start.elapsed() < WAKEFULNESS {
            thread::yield_now();
        }
        let mut queue = locked(&self.queue);
        if is_unchanged() {
            queue.sleepers += 1;
            queue = (self.changed.wait(queue)).unwrap_or_else(PoisonError::into_inner);
            queue.sleepers -= 1;
        }
        queue
    }
}
