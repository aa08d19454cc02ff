//! Semaphores.

use super::Machine;
use super::scheduler::{Actor, Attempt, Wait};
use crate::arch::MAX_LOCK_VALUE;
use crate::design::{LockAction, LockId, LockUse};
use crate::diagnostic::{Code, Diagnostic, Span};

#[derive(Debug, Default)]
pub(super) struct Semaphore {
    pub value: i64,
    /// The sum of all its releases.
    pub given: i64,
    waiting: Vec<Actor>,
}

impl Semaphore {
    pub fn new(value: i64) -> Self {
        Self {
            value,
            ..Self::default()
        }
    }
}

impl Machine<'_> {
    #[inline]
    pub(super) fn use_lock(&mut self, actor: Actor, wanted: LockUse, span: Span) -> Attempt {
        let LockUse {
            lock,
            action,
            value,
        } = wanted;
        let semaphore = &mut self.locks[lock];
        match action {
            LockAction::Take if semaphore.value >= value => {
                semaphore.value = semaphore.value.saturating_sub(value);
            }
            LockAction::Match if semaphore.value == value => {}
            LockAction::Release => {
                semaphore.given = semaphore.given.saturating_add(value);
                semaphore.value = semaphore.value.saturating_add(value);
                if semaphore.value > MAX_LOCK_VALUE {
                    self.overflow(lock, span);
                }
            }
            _ => {
                if !semaphore.waiting.contains(&actor) {
                    semaphore.waiting.push(actor);
                }
                return Err(Wait::Lock(wanted));
            }
        }
        if let Some(timeline) = &mut self.timeline {
            timeline.lock_used(actor, wanted);
        }
        // Taking can satisfy one who waits for an exact value, too.
        if action != LockAction::Match {
            self.wake_waiters(lock);
        }
        Ok(())
    }

    pub(super) fn set_lock(&mut self, lock: LockId, value: i64) {
        self.locks[lock].value = value.clamp(0, MAX_LOCK_VALUE);
        if let Some(timeline) = &mut self.timeline {
            timeline.lock_set(lock, self.locks[lock].value);
        }
        self.wake_waiters(lock);
    }

    #[inline]
    fn wake_waiters(&mut self, lock: LockId) {
        while let Some(actor) = self.locks[lock].waiting.pop() {
            self.scheduler.wake(actor);
        }
    }

    #[cold]
    fn overflow(&mut self, lock: LockId, span: Span) {
        self.locks[lock].value = MAX_LOCK_VALUE;
        let name = &self.layout.locks[lock].name;
        self.warnings.add(Code::LockOverflow, span, || {
            Diagnostic::warning(format!("a release takes lock {name} past {MAX_LOCK_VALUE}"))
                .label(self.model.place(span), "what does not fit is lost")
                .help("acquire the lock as often as it is released")
        });
    }
}
