//! What a buffer knows of itself: who is using it, and what the CPU's caches hold of it.
//!
//! This, and not a borrow, keeps the host away from memory in flight, so `mem::forget` changes
//! nothing. A queue's lock is taken before a storage's, never after.

#![allow(unsafe_code)]

use std::fmt;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use super::backend::{Allocation, HostView, Memory};
use super::batch::Region;
use super::lock;
use super::queue::Queue;
use crate::diagnostic::{Diagnostic, Error, ErrorKind, Result};

pub(super) struct Storage {
    /// Dropped first, so that no mapping outlives the open device.
    shared: HostView,
    /// What the host sees in place of `shared`, once the device may write that at any time. It acts
    /// as one more cache: dirty bytes are copied from it, and stale ones into it.
    private: OnceLock<HostView>,
    bytes: usize,
    pub memory: Arc<dyn Memory>,
    pub session: u64,
    state: Mutex<State>,
    /// Whether it was ever the output of a failed run. Until then, there is nothing to look up.
    has_failed: AtomicBool,
}

#[derive(Default)]
struct State {
    users: Vec<User>,
    /// How many steps of chains that have yet to start will use it, and how many of them write.
    promised: usize,
    promised_writes: usize,
    /// Written by the host, and perhaps only in the CPU's caches.
    dirty: Range<usize>,
    /// Written by the device, so that the CPU's caches may be out of date.
    stale: Range<usize>,
    /// The outputs of failed runs.
    spoiled: Vec<(Range<usize>, Arc<Error>)>,
}

/// A run in flight.
#[derive(Clone)]
struct User {
    queue: Arc<Queue>,
    ticket: u64,
    writes: bool,
}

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
    pub fn new(allocation: Allocation, session: u64, bytes: usize) -> Arc<Self> {
        let state = Mutex::new(State {
            dirty: 0..bytes,
            ..State::default()
        });
        Arc::new(Self {
            shared: allocation.host,
            private: OnceLock::new(),
            bytes,
            memory: allocation.device,
            session,
            state,
            has_failed: AtomicBool::new(false),
        })
    }

    /// Waits until the host may use `bytes`, and says where they are. It may for as long as it borrows
    /// the buffer, since no run can take the buffer in a conflicting way meanwhile.
    pub fn admit_host(&self, access: Access, bytes: Range<usize>) -> Result<NonNull<[u8]>> {
        let writes = access != Access::Read;
        let mut state = self.without(|user| writes || user.writes)?;
        if state.promised_writes > 0 || (writes && state.promised > 0) {
            let message = "the buffer is an argument of a chain that has not started";
            return Err(Error::new(ErrorKind::Usage, message).help("run or drop the chain first"));
        }
        if writes {
            state.unspoil(&bytes);
        } else {
            state.check_unspoiled(&bytes)?;
        }
        if let Some(private) = self.private.get() {
            // All at once, so that no later view changes the bytes under this one.
            let stale = std::mem::take(&mut state.stale);
            self.memory.flush(stale.clone());
            // SAFETY: bytes turn stale only while the buffer is borrowed mutably, so none is viewed.
            unsafe { copy(&self.shared, private, stale) };
            if writes {
                state.dirty = hull(&state.dirty, &bytes);
            }
            return Ok(private.part(bytes));
        }
        let outdated = common(&state.stale, &bytes);
        if access != Access::Store && !outdated.is_empty() {
            self.memory.flush(outdated.clone());
        }
        if outdated == state.stale {
            state.stale = 0..0;
        }
        match access {
            Access::Modify => state.dirty = hull(&state.dirty, &bytes),
            Access::Store if common(&state.dirty, &bytes) == state.dirty => state.dirty = 0..0,
            Access::Store | Access::Read => {}
        }
        Ok(self.shared.part(bytes))
    }

    /// Waits for every run that uses the buffer.
    pub fn await_idle(&self) -> Result<()> {
        self.without(|_| true).map(drop)
    }

    /// Waits for every run, and leaves nothing in the CPU's caches.
    pub fn flush(&self) -> Result<()> {
        let mut state = self.without(|_| true)?;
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
            lock(&self.state).stale = 0..self.bytes;
        }
        Ok(())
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
            unsafe { copy(private, &self.shared, dirty.clone()) };
        }
        self.memory.flush(dirty);
    }

    /// Waits for the runs that `conflicts`.
    fn without(&self, conflicts: impl Fn(&User) -> bool) -> Result<MutexGuard<'_, State>> {
        loop {
            let state = lock(&self.state);
            let Some(user) = state.users.iter().rfind(|user| conflicts(user)).cloned() else {
                return Ok(state);
            };
            drop(state);
            user.queue.wait(user.ticket, None)?;
        }
    }
}

/// A region's way through a run.
impl Region {
    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.storage.state)
    }

    /// Keeps the host away until [`Self::withdraw`].
    pub fn promise(&self) {
        let mut state = self.state();
        state.promised += 1;
        state.promised_writes += usize::from(self.direction.is_written());
    }

    pub fn withdraw(&self) {
        let mut state = self.state();
        state.promised -= 1;
        state.promised_writes -= usize::from(self.direction.is_written());
    }

    /// Makes the bytes right for a run on `queue`, which keeps its own runs in order.
    pub fn prepare(&self, queue: &Arc<Queue>) -> Result<()> {
        let writes = self.direction.is_written();
        let conflicts = |user: &User| (writes || user.writes) && !Arc::ptr_eq(&user.queue, queue);
        let mut state = self.storage.without(conflicts)?;
        self.storage.write_back(&mut state);
        Ok(())
    }

    /// Gives the host a copy of its own from now on. The region must be prepared, and be an output,
    /// so that the buffer has no view.
    pub fn isolate_host(&self) -> Result<()> {
        let Storage { private, bytes, .. } = &*self.storage;
        let mut state = self.state();
        if private.get().is_none() {
            let copy = HostView::private((*bytes).max(1)).map_err(|cause| {
                let message = format!("cannot allocate a copy of {bytes} bytes: {cause}");
                Error::new(ErrorKind::Run, message).help("free some memory, or raise `ulimit -v`")
            })?;
            private.get_or_init(|| copy);
            state.stale = 0..*bytes;
        }
        Ok(())
    }

    pub fn depart(&self, queue: &Arc<Queue>, ticket: u64) {
        let (queue, writes) = (Arc::clone(queue), self.direction.is_written());
        let mut state = self.state();
        if writes {
            state.stale = hull(&state.stale, &self.bytes);
        }
        state.users.push(User {
            queue,
            ticket,
            writes,
        });
    }

    /// Fails if the run read what a failed one left.
    pub fn check_input(&self) -> Result<()> {
        match self.direction.is_read() && self.storage.has_failed.load(Ordering::Acquire) {
            true => self.state().check_unspoiled(&self.bytes),
            false => Ok(()),
        }
    }

    pub fn record_success(&self) {
        if self.direction.is_written() && self.storage.has_failed.load(Ordering::Acquire) {
            self.state().unspoil(&self.bytes);
        }
    }

    pub fn record_failure(&self, error: &Arc<Error>) {
        if self.direction.is_written() && !self.bytes.is_empty() {
            let mut state = self.state();
            state.unspoil(&self.bytes);
            state.spoiled.push((self.bytes.clone(), Arc::clone(error)));
            self.storage.has_failed.store(true, Ordering::Release);
        }
    }

    pub fn arrive(&self, queue: &Queue, ticket: u64) {
        let is_ours = |user: &User| user.ticket == ticket && std::ptr::eq(&*user.queue, queue);
        self.state().users.retain(|user| !is_ours(user));
    }
}

impl State {
    /// What a failed run left on either side of `bytes` stays spoiled.
    fn unspoil(&mut self, bytes: &Range<usize>) {
        for (spoiled, cause) in std::mem::take(&mut self.spoiled) {
            let sides = [0..bytes.start, bytes.end..usize::MAX].map(|it| common(&it, &spoiled));
            let left = sides.into_iter().filter(|side| !side.is_empty());
            self.spoiled
                .extend(left.map(|side| (side, Arc::clone(&cause))));
        }
    }

    fn check_unspoiled(&self, bytes: &Range<usize>) -> Result<()> {
        let mut spoiled = self.spoiled.iter();
        let Some((_, cause)) = spoiled.find(|(spoiled, _)| !common(spoiled, bytes).is_empty())
        else {
            return Ok(());
        };
        // Said once, however many runs have passed the failure on.
        let is_said = cause.diagnostics().iter().any(|it| it.message() == SPOILED);
        let effect = Diagnostic::error(SPOILED)
            .help("write to the buffer, or make it the output of a run that succeeds");
        Err(cause.duplicate().and((!is_said).then_some(effect)))
    }
}

const SPOILED: &str = "a buffer holds the output of a run that failed";

impl fmt::Debug for Storage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.memory.fmt(f)
    }
}

/// # Safety
/// Nothing in this process may be using the bytes of `to`, or writing those of `from`.
unsafe fn copy(from: &HostView, to: &HostView, bytes: Range<usize>) {
    let (from, to) = (from.part(bytes.clone()), to.part(bytes));
    // SAFETY: both are mapped, apart and of one length, and the caller answers for the rest.
    unsafe { (from.cast::<u8>()).copy_to_nonoverlapping(to.cast(), to.len()) };
}

fn common(a: &Range<usize>, b: &Range<usize>) -> Range<usize> {
    a.start.max(b.start)..a.end.min(b.end)
}

fn hull(a: &Range<usize>, b: &Range<usize>) -> Range<usize> {
    match (a.is_empty(), b.is_empty()) {
        (true, _) => b.clone(),
        (_, true) => a.clone(),
        _ => a.start.min(b.start)..a.end.max(b.end),
    }
}
