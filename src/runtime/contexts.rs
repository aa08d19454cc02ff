//! A session's share of the device's few contexts, and who must give one up when none is free.

use std::sync::{Arc, Mutex, MutexGuard, Weak};

use super::backend::{Context, Image, lacks_room};
use super::report::Counts;
use crate::diagnostic::Result;
use crate::os::locked;

/// What can hold a context.
pub(super) trait Holder: Send + Sync {
    /// `None` if it has no context, or must keep it.
    fn rank(&self) -> Option<Rank>;

    /// Lets the runs on its context end, and destroys the context.
    fn evict(&self) -> Result<()>;
}

/// The lowest is evicted first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Rank {
    pub is_busy: bool,
    pub last_use: Use,
}

/// A moment in a session's life. Later ones are greater.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Use(u64);

/// The order of locks is `holders`, a queue's state, `starts` or `history`, and a buffer's state.
#[derive(Debug, Default)]
pub(super) struct Contexts {
    holders: Mutex<Vec<Registered>>,
    starts: Mutex<()>,
    history: Mutex<History>,
}

#[derive(Debug)]
struct Registered {
    holder: Weak<dyn Holder>,
    /// Outlives the holder's context, even while the holder is being dropped.
    presence: Weak<()>,
}

#[derive(Debug, Default)]
struct History {
    counts: Counts,
    now: Use,
    last_dispatch: Option<Use>,
}

/// The right to create a context. While it lasts, nobody else evicts one.
pub(super) struct Admission<'a> {
    holders: MutexGuard<'a, Vec<Registered>>,
    history: &'a Mutex<History>,
}

impl Contexts {
    pub fn admission(&self) -> Admission<'_> {
        Admission {
            holders: locked(&self.holders),
            history: &self.history,
        }
    }

    /// Held while a run claims its buffers, so that two runs never wait for each other.
    pub fn one_start_at_a_time(&self) -> MutexGuard<'_, ()> {
        locked(&self.starts)
    }

    pub fn counts(&self) -> Counts {
        locked(&self.history).counts
    }

    /// Counts a batch on the context that was last used at `before`, and gives the time of this use.
    pub fn record(&self, before: Use, launches: u64, dispatches: u64) -> Use {
        let mut history = locked(&self.history);
        let now = history.tick();
        let is_switch = (history.last_dispatch.replace(now)).is_some_and(|it| it != before);
        history.counts.context_switches += u64::from(is_switch);
        history.counts.launches += launches;
        history.counts.dispatches += dispatches;
        now
    }
}

impl Admission<'_> {
    /// A context for `image`, with the time of its creation. It evicts as many others as that takes.
    pub fn create(&mut self, image: &dyn Image) -> Result<(Box<dyn Context>, Use)> {
        loop {
            self.holders.retain(|it| it.presence.strong_count() > 0);
            let refusal = match image.create_context() {
                Ok(context) => return Ok((context, locked(self.history).tick())),
                Err(error) if lacks_room(&error) => error,
                Err(error) => return Err(error),
            };
            let holders = self.holders.iter().filter_map(|it| it.holder.upgrade());
            let ranked = holders.filter_map(|holder| Some((holder.rank()?, holder)));
            match ranked.min_by_key(|it| it.0) {
                Some((_, lowest)) => {
                    lowest.evict()?;
                    locked(self.history).counts.evictions += 1;
                }
                // Another thread is giving a context back.
                None if self.holders.iter().any(|it| it.holder.strong_count() == 0) => {
                    std::thread::yield_now();
                }
                None => return Err(refusal),
            }
        }
    }

    /// The holder must keep what this returns until it has dropped its context.
    pub fn register(&mut self, holder: Weak<dyn Holder>) -> Arc<()> {
        let token = Arc::new(());
        let presence = Arc::downgrade(&token);
        self.holders.push(Registered { holder, presence });
        token
    }
}

impl History {
    fn tick(&mut self) -> Use {
        self.now.0 += 1;
        self.now
    }
}
