//! The locks of the array, which are semaphores. Those who wait are served before any who come later.

use super::scheduler::{Actor, Attempt, Scheduler, Wait};
use super::snapshot::Snapshot;
use crate::arch::{LockAction, LockId, LockUse, MAX_LOCK_VALUE};

#[derive(Clone, Debug, Default)]
struct Semaphore {
    value: i64,
    /// The sum of all its releases.
    released: u64,
    /// In the order of their coming, each with how much it wants to take.
    waiting: Vec<(Actor, i64)>,
}

impl Semaphore {
    /// Its value, less what is due to those who have waited longer.
    #[inline]
    fn available_to(&self, actor: Actor) -> i64 {
        let earlier = self.waiting.iter().take_while(|it| it.0 != actor);
        earlier.fold(
            self.value,
            |left, it| if it.1 <= left { left - it.1 } else { left },
        )
    }
}

#[derive(Debug)]
pub(crate) struct Locks(Vec<Semaphore>);

impl Locks {
    pub(super) fn new(count: usize) -> Self {
        Self(vec![Semaphore::default(); count])
    }

    pub fn value(&self, lock: LockId) -> i64 {
        self.0[lock].value
    }

    pub fn values(&self) -> impl Iterator<Item = i64> {
        self.0.iter().map(|it| it.value)
    }

    /// The sum of its releases since the array was configured.
    pub fn released(&self, lock: LockId) -> u64 {
        self.0[lock].released
    }

    /// Returns whether a release overflowed. An actor that must wait is woken when the value changes.
    #[inline(always)]
    pub(super) fn apply(
        &mut self,
        actor: Actor,
        wanted: LockUse,
        scheduler: &mut Scheduler,
    ) -> Attempt<bool> {
        let (semaphore, value) = (&mut self.0[wanted.lock], wanted.value);
        let new = match wanted.action {
            LockAction::Match if semaphore.value == value => semaphore.value,
            LockAction::Take if semaphore.available_to(actor) >= value => {
                semaphore.value.saturating_sub(value)
            }
            LockAction::Release => {
                semaphore.released = semaphore.released.saturating_add_signed(value);
                semaphore.value.saturating_add(value)
            }
            _ => {
                if semaphore.waiting.iter().all(|it| it.0 != actor) {
                    let takes = wanted.action == LockAction::Take;
                    semaphore
                        .waiting
                        .push((actor, if takes { value } else { 0 }));
                }
                return Err(Wait::Lock(wanted));
            }
        };
        match semaphore.waiting[..] {
            [] => {}
            [(only, _)] if only == actor => semaphore.waiting.clear(),
            _ => semaphore.waiting.retain(|it| it.0 != actor),
        }
        let overflows = wanted.action == LockAction::Release && new > MAX_LOCK_VALUE;
        // A take wakes the waiters too, since one may want an exact value.
        self.set(
            wanted.lock,
            if overflows { MAX_LOCK_VALUE } else { new },
            scheduler,
        );
        Ok(overflows)
    }

    #[inline(always)]
    pub(super) fn set(&mut self, lock: LockId, value: i64, scheduler: &mut Scheduler) {
        self.0[lock].value = value;
        for &(actor, _) in &self.0[lock].waiting {
            scheduler.wake(actor);
        }
    }

    /// For an actor that is reset or stopped, and so no longer waits.
    pub(super) fn withdraw(&mut self, actor: Actor, scheduler: &mut Scheduler) {
        if let Wait::Lock(LockUse { lock, .. }) = scheduler.wait_of(actor) {
            self.0[lock].waiting.retain(|it| it.0 != actor);
            self.set(lock, self.value(lock), scheduler);
        }
    }

    pub(super) fn snapshot(&mut self, snapshot: &mut Snapshot) {
        for semaphore in &mut self.0 {
            snapshot.exact((semaphore.value, &semaphore.waiting));
            snapshot.tally(&mut semaphore.released);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_who_asks_again_comes_after_those_who_wait() {
        let (mut locks, mut scheduler, lock) = (Locks::new(1), Scheduler::new(None), LockId(0));
        let mut apply = |core, action, value| {
            locks
                .apply(
                    Actor::Core(core),
                    LockUse {
                        lock,
                        action,
                        value,
                    },
                    &mut scheduler,
                )
                .is_ok()
        };
        assert_eq!([0, 1].map(|it| apply(it, LockAction::Take, 1)), [false; 2]);
        apply(2, LockAction::Release, 2);
        assert_eq!(
            [0, 0, 1].map(|it| apply(it, LockAction::Take, 1)),
            [true, false, true]
        );
    }

    #[test]
    fn a_release_wakes_the_waiter_and_saturates() {
        let (mut locks, mut scheduler, lock) = (Locks::new(1), Scheduler::new(None), LockId(0));
        let mut apply = |core, action, value| {
            locks
                .apply(
                    Actor::Core(core),
                    LockUse {
                        lock,
                        action,
                        value,
                    },
                    &mut scheduler,
                )
                .ok()
        };
        assert_eq!(apply(0, LockAction::Take, 2), None);
        assert_eq!(apply(1, LockAction::Release, 3), Some(false));
        assert_eq!(apply(0, LockAction::Take, 2), Some(false));
        assert_eq!(apply(1, LockAction::Match, 1), Some(false));
        assert_eq!(apply(1, LockAction::Match, 0), None);
        assert_eq!(apply(0, LockAction::Release, 63), Some(true));
        assert_eq!((locks.value(lock), locks.released(lock)), (63, 66));
        assert_eq!(scheduler.ready, [Actor::Core(0), Actor::Core(1)]);
    }
}
