//! The state of a buffer: which runs are using it, and what the CPU's caches hold of it.
//!
//! This state, not a borrow, keeps the host away from memory that is in use, so `mem::forget` cannot
//! defeat it. A queue's lock is taken before a storage's, never after.

#![allow(unsafe_code)]

use std::any::Any;
use std::ops::Range;
use std::ptr::{NonNull, addr_eq};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::time::Instant;

use super::memory::Memory;
use crate::arch::Direction;
use crate::diagnostic::{Diagnostic, Error, ErrorKind, Result};
use crate::os::{Mapping, locked};

#[derive(Debug)]
pub(super) struct Storage {
    pub memory: Arc<dyn Memory>,
    /// What the host sees in place of `memory`, once the device may write to that at any time. It
    /// acts as one more cache: dirty bytes are copied from it, and stale ones into it.
    private: OnceLock<Mapping>,
    bytes: usize,
    pub session: u64,
    state: Mutex<State>,
    /// Whether it was ever the output of a failed run. Until then, runs skip the lock.
    has_failed: AtomicBool,
}

#[derive(Debug, Default)]
struct State {
    users: Vec<User>,
    /// The slice that the host may still have. A chain runs with no borrow to rule that out.
    view: Option<Access>,
    /// Written by the host, and perhaps only in the CPU's caches.
    dirty: Range<usize>,
    /// Written by the device, so that the CPU's caches may be out of date.
    stale: Range<usize>,
    /// The outputs of failed runs.
    poisoned: Vec<(Range<usize>, Arc<Error>)>,
}

/// A queue, as far as a buffer needs it.
pub(super) trait RunQueue: std::fmt::Debug + Send + Sync {
    /// Whether the run ended by the deadline. If so, its buffers are idle.
    fn wait(&self, ticket: u64, deadline: Option<Instant>) -> Result<bool>;
}

/// A run in flight.
#[derive(Clone, Debug)]
pub(super) struct User {
    queue: Arc<dyn RunQueue>,
    ticket: u64,
    writes: bool,
}

impl User {
    pub fn wait(&self) -> Result<()> {
        self.queue.wait(self.ticket, None).map(drop)
    }
}

/// A run cannot have a buffer, since the host may have a slice of it.
#[derive(Debug)]
pub(super) struct IsViewed;

/// How the host is about to use some bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Access {
    Read,
    Modify,
    /// Through [`Memory::store`].
    Store,
}

impl Storage {
    /// The zeros of new memory may still be in the CPU's caches.
    pub fn new(memory: Arc<dyn Memory>, session: u64, bytes: usize) -> Arc<Self> {
        let state = Mutex::new(State {
            dirty: 0..bytes,
            ..State::default()
        });
        Arc::new(Self {
            memory,
            private: OnceLock::new(),
            bytes,
            session,
            state,
            has_failed: AtomicBool::new(false),
        })
    }

    /// Waits until the host may use `bytes`, and returns their address. No conflicting run starts
    /// until [`Self::end_views`] says that the access has ended.
    pub fn view(&self, access: Access, bytes: Range<usize>) -> Result<NonNull<[u8]>> {
        let mut state = self.wait_for_runs(|user| access != Access::Read || user.writes)?;
        let place = self.open(&mut state, access, bytes)?;
        state.view = Some(access);
        Ok(place)
    }

    /// As [`Self::view`], for an access that ends with `copy`.
    pub fn copy(
        &self,
        access: Access,
        bytes: Range<usize>,
        copy: impl FnOnce(NonNull<[u8]>),
    ) -> Result<()> {
        let mut state = self.wait_for_runs(|user| access != Access::Read || user.writes)?;
        state.end_views(access != Access::Read);
        self.open(&mut state, access, bytes).map(copy)
    }

    /// Notes a borrow of the buffer. A shared one ends a mutable slice, and a mutable one ends any.
    pub fn end_views(&self, is_mutable: bool) {
        locked(&self.state).end_views(is_mutable);
    }

    /// Brings `bytes` up to date for the host. No run may be in conflict with the access.
    fn open(
        &self,
        state: &mut State,
        access: Access,
        bytes: Range<usize>,
    ) -> Result<NonNull<[u8]>> {
        let writes = access != Access::Read;
        if writes {
            state.clear_poison(&bytes);
        } else {
            state.check_not_poisoned(&bytes)?;
        }
        if let Some(private) = self.private.get() {
            // All at once, so that no later view changes the bytes under this one.
            let stale = std::mem::take(&mut state.stale);
            self.memory.flush(stale.clone());
            // SAFETY: bytes turn stale only while the buffer has no view, so none is viewed.
            unsafe { copy(self.memory.host(stale.clone()), private.part(stale)) };
            if writes {
                state.dirty = hull(&state.dirty, &bytes);
            }
            return Ok(private.part(bytes));
        }
        let outdated = overlap(&state.stale, &bytes);
        if access != Access::Store && !outdated.is_empty() {
            self.memory.flush(outdated.clone());
        }
        if outdated == state.stale {
            state.stale = 0..0;
        }
        match access {
            Access::Modify => state.dirty = hull(&state.dirty, &bytes),
            Access::Store if overlap(&state.dirty, &bytes) == state.dirty => state.dirty = 0..0,
            Access::Store | Access::Read => {}
        }
        Ok(self.memory.host(bytes))
    }

    /// Waits for every run that uses the buffer.
    pub fn wait_until_idle(&self) -> Result<()> {
        self.wait_for_runs(|_| true).map(drop)
    }

    /// Waits for every run, and leaves nothing in the CPU's caches.
    pub fn flush(&self) -> Result<()> {
        let mut state = self.wait_for_runs(|_| true)?;
        if self.private.get().is_some() {
            self.write_back(&mut state);
        } else {
            self.memory.flush(0..self.bytes);
            (state.dirty, state.stale) = (0..0, 0..0);
        }
        Ok(())
    }

    /// As [`Self::flush`], so that the host next sees what is in memory.
    ///
    /// # Safety
    /// No view of the buffer may be alive.
    pub unsafe fn invalidate(&self) -> Result<()> {
        self.flush()?;
        if self.private.get().is_some() {
            locked(&self.state).stale = 0..self.bytes;
        }
        Ok(())
    }

    /// For memory that only another process looks at, and that no run is using: leaves nothing of
    /// it in the CPU's caches, and forgets the runs that failed.
    #[cfg(feature = "cli")]
    pub fn flush_shared(&self) {
        let mut state = locked(&self.state);
        self.memory.flush(0..self.bytes);
        (state.dirty, state.stale) = (0..0, 0..0);
        state.poisoned.clear();
    }

    fn write_back(&self, state: &mut State) {
        let dirty = std::mem::take(&mut state.dirty);
        if dirty.is_empty() {
            return;
        }
        if let Some(private) = self.private.get() {
            // A stale cache line would be written back over its other bytes.
            self.memory.flush(dirty.clone());
            // SAFETY: the host has no view of the shared memory, and is not writing to its copy.
            unsafe { copy(private.part(dirty.clone()), self.memory.host(dirty.clone())) };
        }
        self.memory.flush(dirty);
    }

    /// Waits until no run in flight `conflicts`.
    fn wait_for_runs(&self, conflicts: impl Fn(&User) -> bool) -> Result<MutexGuard<'_, State>> {
        loop {
            let state = locked(&self.state);
            let Some(user) = state.users.iter().rfind(|user| conflicts(user)).cloned() else {
                return Ok(state);
            };
            drop(state);
            user.wait()?;
        }
    }
}

/// Part of a buffer, and what a launch does with it.
#[derive(Clone, Debug)]
pub(super) struct Region {
    pub storage: Arc<Storage>,
    /// Starts on a multiple of 4.
    pub bytes: Range<usize>,
    pub direction: Direction,
}

impl Region {
    /// The whole buffer, as the type that the back end allocated.
    pub fn memory<M: Memory>(&self) -> &M {
        let memory: &dyn Any = &*self.storage.memory;
        (memory.downcast_ref()).expect("a run takes only its own session's buffers")
    }

    fn state(&self) -> MutexGuard<'_, State> {
        locked(&self.storage.state)
    }

    /// Flushes what the host wrote.
    pub fn prepare(&self) -> Result<(), IsViewed> {
        self.take_from_host().map(drop)
    }

    /// Keeps the host away until [`Self::mark_idle`]. Adds to `before` the runs of other queues that
    /// must end first.
    pub fn claim(
        &self,
        queue: Arc<dyn RunQueue>,
        ticket: u64,
        before: &mut Vec<User>,
    ) -> Result<(), IsViewed> {
        let (mut state, writes) = (self.take_from_host()?, self.direction.is_written());
        let conflicts = |it: &&User| (writes || it.writes) && !Arc::ptr_eq(&it.queue, &queue);
        for user in state.users.iter().filter(conflicts) {
            // A queue's runs end in order, so only the newest counts.
            match (before.iter_mut()).find(|it| Arc::ptr_eq(&it.queue, &user.queue)) {
                Some(known) => known.ticket = known.ticket.max(user.ticket),
                None => before.push(user.clone()),
            }
        }
        if writes {
            state.stale = hull(&state.stale, &self.bytes);
        }
        state.users.push(User {
            queue,
            ticket,
            writes,
        });
        Ok(())
    }

    fn take_from_host(&self) -> Result<MutexGuard<'_, State>, IsViewed> {
        let mut state = self.state();
        if (state.view).is_some_and(|it| it != Access::Read || self.direction.is_written()) {
            return Err(IsViewed);
        }
        self.storage.write_back(&mut state);
        Ok(state)
    }

    /// Gives the host a copy of its own from now on. The region must be claimed, and be an output,
    /// so that the buffer has no view.
    pub fn isolate_host(&self) -> Result<()> {
        let Storage { private, bytes, .. } = &*self.storage;
        let mut state = self.state();
        if private.get().is_none() {
            let copy = Mapping::anonymous((*bytes).max(1)).map_err(|cause| {
                let message = format!("cannot allocate a copy of {bytes} bytes: {cause}");
                Error::new(ErrorKind::Run, message).help("free some memory, or raise `ulimit -v`")
            })?;
            private.get_or_init(|| copy);
            state.stale = 0..*bytes;
        }
        Ok(())
    }

    /// Fails if the run read what a failed one left. Here and below, `reach` is the part that it used.
    pub fn check_input(&self, reach: &Range<usize>) -> Result<()> {
        match self.direction.is_read() && self.storage.has_failed.load(Ordering::Acquire) {
            true => self.state().check_not_poisoned(reach),
            false => Ok(()),
        }
    }

    pub fn record_success(&self, reach: &Range<usize>) {
        if self.direction.is_written() && self.storage.has_failed.load(Ordering::Acquire) {
            self.state().clear_poison(reach);
        }
    }

    pub fn record_failure(&self, reach: Range<usize>, error: &Arc<Error>) {
        if self.direction.is_written() && !reach.is_empty() {
            let mut state = self.state();
            state.clear_poison(&reach);
            state.poisoned.push((reach, Arc::clone(error)));
            self.storage.has_failed.store(true, Ordering::Release);
        }
    }

    pub fn mark_idle(&self, queue: &dyn RunQueue, ticket: u64) {
        let is_ours = |user: &User| user.ticket == ticket && addr_eq(&*user.queue, queue);
        self.state().users.retain(|user| !is_ours(user));
    }
}

impl State {
    fn end_views(&mut self, is_borrow_mutable: bool) {
        (self.view).take_if(|it| is_borrow_mutable || *it != Access::Read);
    }

    /// What a failed run left on either side of `bytes` stays poisoned.
    fn clear_poison(&mut self, bytes: &Range<usize>) {
        for (poisoned, cause) in std::mem::take(&mut self.poisoned) {
            let sides = [0..bytes.start, bytes.end..usize::MAX].map(|it| overlap(&it, &poisoned));
            let left = sides.into_iter().filter(|side| !side.is_empty());
            self.poisoned
                .extend(left.map(|side| (side, Arc::clone(&cause))));
        }
    }

    fn check_not_poisoned(&self, bytes: &Range<usize>) -> Result<()> {
        let mut poisoned = self.poisoned.iter();
        let Some((_, cause)) = poisoned.find(|(poisoned, _)| !overlap(poisoned, bytes).is_empty())
        else {
            return Ok(());
        };
        // Reported once, however many runs have passed the failure on.
        let is_reported = cause
            .diagnostics()
            .iter()
            .any(|it| it.message() == POISONED);
        let effect = Diagnostic::error(POISONED)
            .help("write to the buffer, or make it the output of a run that succeeds");
        Err(cause.duplicate().and((!is_reported).then_some(effect)))
    }
}

const POISONED: &str = "a buffer holds the output of a run that failed";

/// # Safety
/// Both must be mapped, apart and of one length. Nothing in this process may be using `to`, or
/// writing to `from`.
unsafe fn copy(from: NonNull<[u8]>, to: NonNull<[u8]>) {
    // SAFETY: the caller's.
    unsafe { (from.cast::<u8>()).copy_to_nonoverlapping(to.cast(), to.len()) };
}

fn overlap(a: &Range<usize>, b: &Range<usize>) -> Range<usize> {
    a.start.max(b.start)..a.end.min(b.end)
}

fn hull(a: &Range<usize>, b: &Range<usize>) -> Range<usize> {
    match (a.is_empty(), b.is_empty()) {
        (true, _) => b.clone(),
        (_, true) => a.clone(),
        _ => a.start.min(b.start)..a.end.max(b.end),
    }
}
