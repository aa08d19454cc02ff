//! Limits how many tools run at once.

use std::num::NonZero;
use std::panic::resume_unwind;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Condvar, LazyLock, Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use crate::diagnostic::Result;
use crate::os::locked;

/// How soon a waiter notices that a jobserver has a slot. Our own slots wake it at once.
const JOBSERVER_POLL: Duration = Duration::from_millis(20);

#[derive(Debug)]
pub(crate) struct JobSlots {
    limit: usize,
    /// Our own slots that are not in use.
    free: Mutex<usize>,
    freed: Condvar,
    server: Option<jobserver::Client>,
    /// How many items of [`Self::map_fairly`] have not finished.
    active_items: AtomicUsize,
}

/// The right to run some number of processes, until it is dropped.
#[derive(Debug)]
pub(crate) struct Slots<'a> {
    jobs: &'a JobSlots,
    own: usize,
    borrowed: Vec<jobserver::Acquired>,
}

impl JobSlots {
    /// At most `limit` at once; 0 means one for each CPU.
    pub fn local(limit: usize) -> Self {
        static CPUS: LazyLock<usize> =
            LazyLock::new(|| thread::available_parallelism().map_or(1, NonZero::get));
        let limit = if limit == 0 { *CPUS } else { limit };
        Self {
            limit,
            free: Mutex::new(limit),
            freed: Condvar::new(),
            server: None,
            active_items: AtomicUsize::new(0),
        }
    }

    /// Uses the one implicit slot of a child of Cargo or make, and takes any others from `server`.
    pub fn shared(server: jobserver::Client, limit: usize) -> Self {
        Self {
            free: Mutex::new(1),
            server: Some(server),
            ..Self::local(limit)
        }
    }

    /// Waits for one slot, and takes up to `wanted` if more are free and that is a fair share.
    ///
    /// Never wait for a cache entry while holding slots: whoever fills the entry may need them.
    pub fn take(&self, wanted: usize) -> Slots<'_> {
        let share = self.limit / self.active_items.load(Ordering::Relaxed).max(1);
        let wanted = wanted.min(share).max(1);
        let mut free = locked(&self.free);
        loop {
            let own = wanted.min(*free);
            let lend = || borrow(self.server.as_ref()?);
            let borrowed: Vec<_> = std::iter::from_fn(lend).take(wanted - own).collect();
            if own + borrowed.len() > 0 {
                *free -= own;
                return Slots {
                    jobs: self,
                    own,
                    borrowed,
                };
            }
            let woken = self.freed.wait_timeout(free, JOBSERVER_POLL);
            free = woken.unwrap_or_else(PoisonError::into_inner).0;
        }
    }

    /// As [`Self::map`], but no item may take more than its share of the slots.
    pub fn map_fairly<T: Sync, R: Send>(
        &self,
        items: &[T],
        work: impl Fn(&T) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        self.active_items.fetch_add(items.len(), Ordering::Relaxed);
        let left = AtomicUsize::new(items.len());
        let results = self.map(items, |item| {
            let result = work(item);
            left.fetch_sub(1, Ordering::Relaxed);
            self.active_items.fetch_sub(1, Ordering::Relaxed);
            result
        });
        self.active_items
            .fetch_sub(left.into_inner(), Ordering::Relaxed);
        results
    }

    /// Applies `work` to the items on several threads. After a failure no more are begun, and the
    /// error is that of the earliest item.
    pub fn map<T: Sync, R: Send>(
        &self,
        items: &[T],
        work: impl Fn(&T) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let (next, failed) = (AtomicUsize::new(0), AtomicBool::new(false));
        let worker = || {
            let mut results = Vec::new();
            while !failed.load(Ordering::Relaxed) {
                let index = next.fetch_add(1, Ordering::Relaxed);
                let Some(result) = items.get(index).map(&work) else {
                    break;
                };
                failed.fetch_or(result.is_err(), Ordering::Relaxed);
                results.push((index, result));
            }
            results
        };
        let mut results = thread::scope(|scope| {
            let threads = 1..items.len().min(self.limit);
            let others: Vec<_> = threads.map(|_| scope.spawn(worker)).collect();
            let mut results = worker();
            for other in others {
                results.extend(other.join().unwrap_or_else(|panic| resume_unwind(panic)));
            }
            results
        });
        results.sort_by_key(|&(index, _)| index);
        results.into_iter().map(|(_, result)| result).collect()
    }
}

/// A slot, if the server has one now.
fn borrow(server: &jobserver::Client) -> Option<jobserver::Acquired> {
    // `try_acquire` fails on a pipe that cannot be reopened as non-blocking, so look before
    // reading.
    let if_there_is_one = |_| (server.available().ok()? > 0).then(|| server.acquire().ok())?;
    server.try_acquire().unwrap_or_else(if_there_is_one)
}

impl Slots<'_> {
    pub fn count(&self) -> usize {
        self.own + self.borrowed.len()
    }
}

impl Drop for Slots<'_> {
    fn drop(&mut self) {
        self.borrowed.clear();
        *locked(&self.jobs.free) += self.own;
        self.jobs.freed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_taker_gets_only_what_is_free() {
        let jobs = JobSlots::local(3);
        let one = jobs.take(1);
        assert_eq!(jobs.take(8).count(), 2);
        drop(one);
        assert_eq!(jobs.take(8).count(), 3);
    }

    #[test]
    fn a_jobserver_gets_its_slots_back() {
        let server = jobserver::Client::new(2).unwrap();
        let jobs = JobSlots::shared(server.clone(), 8);
        let all = jobs.take(8);
        assert_eq!((all.count(), server.available().unwrap()), (3, 0));
        drop(all);
        assert_eq!(server.available().unwrap(), 2);
    }

    #[test]
    fn results_keep_the_order_of_their_items() {
        let items: Vec<u64> = (0..50).collect();
        let slowly = |&item: &u64| {
            thread::sleep(Duration::from_micros(item % 3 * 100));
            Ok(item)
        };
        assert_eq!(JobSlots::local(4).map(&items, slowly).unwrap(), items);
    }
}
