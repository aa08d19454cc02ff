//! The runs of the programs that share a context, from their start until their outcome is taken.
//!
//! A run usually goes to the device at once. It is *held* if it must first wait for a run of another
//! queue, or for a context, and so are all that follow it. A thread, the *feeder*, then does the
//! waiting, and ends when no run is held.

use std::collections::VecDeque;
use std::fmt;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, RwLock, RwLockReadGuard, Weak};
use std::thread::{self, JoinHandle};
use std::time::Instant;

use super::backend::{Context, Receipt, no_thread};
use super::contexts::{Contexts, Holder, Rank, Use};
use super::keep_awake::KeepAwake;
use super::late_writes::LateWrites;
use super::loaded::LoadedImage;
use super::report::Report;
use super::storage::{Region, RunQueue, User};
use super::submission::Submission;
use crate::diagnostic::{Error, ErrorKind, Result};
use crate::os::{locked, wait_while};

/// The device gets one more run than this only when the oldest has ended.
const MAX_IN_FLIGHT: usize = 32;
/// With held runs, starting one more than this first waits for the oldest.
const MAX_QUEUED: usize = 1024;

pub(super) struct Queue {
    /// `None` while it is evicted. It changes only under the state's lock, and is dropped first, since
    /// it may be writing to memory that the state keeps.
    context: RwLock<Option<Box<dyn Context>>>,
    state: Mutex<State>,
    /// Signals that a run is no longer held.
    released: Condvar,
    /// What the context is made from.
    source: Arc<LoadedImage>,
    contexts: Arc<Contexts>,
    /// Dropped after the context, to show that the device has it back.
    _presence: Arc<()>,
}

/// Both lists are in the order of their tickets.
#[derive(Default)]
struct State {
    last_ticket: u64,
    pending: VecDeque<PendingRun>,
    outcomes: VecDeque<(u64, Result<Report>)>,
    spare: Vec<Submission>,
    late_writes: LateWrites,
    feeder: Option<JoinHandle<()>>,
    last_use: Use,
    /// How many programs run on it. Each waits for the runs when it is dropped.
    programs: usize,
    /// Whether the context is about to be evicted, and so takes no more runs.
    is_closing: bool,
    keeps_state: bool,
    keep_awake: Option<KeepAwake>,
}

/// A run that has no outcome yet. It keeps the run's memory and code alive.
struct PendingRun {
    ticket: u64,
    submission: Submission,
    stage: Stage,
    /// When the caller asked for it, when it was ready, and when the device had it.
    times: [Instant; 3],
    /// When to give up on it, if the device will not.
    deadline: Option<Instant>,
    /// Whether a `Run` will ask for the outcome.
    awaited: bool,
    /// The error that it is to end with, even if the device completes it.
    doomed: Option<Error>,
}

enum Stage {
    /// With the runs of other queues that must end first.
    Held(Vec<User>),
    /// With the context's own ticket.
    Sent(u64),
    /// It was held, and could not be sent.
    Refused(Error),
}

impl Queue {
    pub fn open(source: Arc<LoadedImage>, contexts: &Arc<Contexts>) -> Result<Arc<Self>> {
        let mut admission = contexts.admission();
        let (context, last_use) = admission.create(&*source.image)?;
        let queue = Arc::new_cyclic(|queue: &Weak<Self>| Self {
            context: RwLock::new(Some(context)),
            state: Mutex::new(State {
                last_use,
                ..State::default()
            }),
            released: Condvar::new(),
            source,
            contexts: Arc::clone(contexts),
            _presence: admission.register(queue.clone()),
        });
        Ok(queue)
    }

    /// From now on its context is never evicted, and its NPU never suspends itself.
    pub fn keep_state(&self) -> Result<()> {
        let _no_eviction = self.contexts.admission();
        let mut state = locked(&self.state);
        if !state.keeps_state {
            let npu = self.source.backend.npu().cloned();
            state.keep_awake = npu.map(KeepAwake::start).transpose()?;
            state.keeps_state = true;
        }
        Ok(())
    }

    /// Looks at the context, unless it is evicted, once every run so far has ended.
    pub fn inspect<T>(&self, look: impl FnOnce(&dyn Context) -> Option<T>) -> Option<T> {
        self.drain().ok()?;
        look(self.context().as_deref()?)
    }

    pub fn empty_submission(&self) -> Submission {
        locked(&self.state).spare.pop().unwrap_or_default()
    }

    /// Starts at least one step, and returns the run's ticket.
    pub fn submit(self: &Arc<Self>, submission: Submission) -> Result<u64> {
        let asked = Instant::now();
        // Flushing is the slow part, and needs no lock of the queue's.
        submission.take_regions(Region::prepare)?;
        let mut state = locked(&self.state);
        while state.is_full() {
            let oldest = state.pending[0].ticket;
            drop(state);
            self.wait(oldest, None)?;
            state = locked(&self.state);
        }
        state.last_ticket += 1;
        let ticket = state.last_ticket;
        let mut run = PendingRun {
            ticket,
            submission,
            stage: Stage::Held(Vec::new()),
            times: [asked; 3],
            deadline: None,
            awaited: true,
            doomed: None,
        };
        (self.send_or_hold(&mut state, &mut run)).inspect_err(|_| self.release_buffers(&run))?;
        state.pending.push_back(run);
        Ok(ticket)
    }

    /// Whether [`Self::finish`] would return at once, after a wait that lasts no longer than `until`.
    pub fn settles(&self, ticket: u64, until: Option<Instant>) -> bool {
        let Some(deadline) = (self.await_release(ticket, until)).map(|it| it.deadline(ticket))
        else {
            return false;
        };
        let until = until.into_iter().chain(deadline).min();
        !matches!(self.wait(ticket, until), Ok(false)) || until == deadline
    }

    /// Waits for the run, and takes its outcome. A run that misses its deadline has failed.
    pub fn finish(&self, ticket: u64) -> Result<Report> {
        let deadline = (self.await_release(ticket, None)).and_then(|it| it.deadline(ticket));
        let ended = self.wait(ticket, deadline);
        let mut state = locked(&self.state);
        if let Some(outcome) = state.take_outcome(ticket) {
            return outcome;
        }
        let run = (state.find(ticket)).expect("a run is pending until it has an outcome");
        let error = ended.err().unwrap_or_else(|| run.submission.abandon());
        (run.awaited, run.doomed) = (false, Some(error.duplicate()));
        Err(error)
    }

    /// Waits for everything submitted so far.
    fn drain(&self) -> Result<()> {
        let newest = locked(&self.state).last_ticket;
        self.wait(newest, None).map(drop)
    }

    /// Ends the run early, if it is held or the device can.
    pub fn cancel(&self, ticket: u64) {
        let mut state = locked(&self.state);
        let Some(run) = state.find(ticket) else {
            return;
        };
        match (&run.stage, self.context().as_deref()) {
            (Stage::Held(_), _) => {
                run.doomed = Some(Error::new(ErrorKind::Interrupted, "the run was cancelled"));
            }
            (&Stage::Sent(ticket), Some(context)) => context.cancel(ticket),
            _ => {}
        }
    }

    /// Discards the run's outcome, now or when it ends.
    pub fn detach(&self, ticket: u64) {
        let mut state = locked(&self.state);
        match state.find(ticket) {
            Some(run) => run.awaited = false,
            None => drop(state.take_outcome(ticket)),
        }
        // A chain has outlived its programs, and nothing else may ever retire the run.
        if state.programs == 0 {
            drop(state);
            let _ = self.wait(ticket, None);
        }
    }

    pub fn add_program(&self) {
        locked(&self.state).programs += 1;
    }

    /// If waiting for the runs fails, they keep what they use.
    pub fn remove_program(&self) {
        locked(&self.state).programs -= 1;
        let _ = self.drain();
    }

    fn context(&self) -> RwLockReadGuard<'_, Option<Box<dyn Context>>> {
        self.context.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn set_context(&self, _lock: &mut State, context: Option<Box<dyn Context>>) {
        *self.context.write().unwrap_or_else(PoisonError::into_inner) = context;
    }

    fn takes_runs(&self, state: &State) -> bool {
        !state.is_closing && self.context().is_some()
    }

    fn send_or_hold(self: &Arc<Self>, state: &mut State, run: &mut PendingRun) -> Result<()> {
        let (turn, mut before) = (self.contexts.one_start_at_a_time(), Vec::new());
        (run.submission).take_regions(|it| it.claim(self.clone(), run.ticket, &mut before))?;
        drop(turn);
        if !state.holds_runs() {
            if before.is_empty() && self.takes_runs(state) {
                return self.send(state, run);
            }
            state.join_feeder();
            let (queue, thread) = (Arc::clone(self), thread::Builder::new());
            let feeder = thread
                .name("npu-feeder".into())
                .spawn(move || while queue.feed() {});
            state.feeder = Some(feeder.map_err(no_thread)?);
        }
        run.stage = Stage::Held(before);
        Ok(())
    }

    /// Gives the context a run that has claimed its buffers, and waits for no other.
    #[allow(unsafe_code)]
    fn send(&self, state: &mut State, run: &mut PendingRun) -> Result<()> {
        state.late_writes.guard(&run.submission)?;
        let (context, batch) = (self.context(), &run.submission.batch);
        let context = context.as_deref().expect("the queue takes runs");
        let prepared = Instant::now();
        // SAFETY: the signatures checked the regions against the code. The run has claimed them, and
        // keeps them until it is retired.
        let Receipt { ticket, dispatches } = unsafe { context.submit(batch) }?;
        run.stage = Stage::Sent(ticket);
        let submitted = Instant::now();
        run.times = [run.times[0], prepared, submitted];
        let timeout = batch.timeout().filter(|_| !context.enforces_timeouts());
        run.deadline = timeout.and_then(|it| submitted.checked_add(it));
        let launches = batch.steps.len() as u64;
        state.last_use = (self.contexts).record(state.last_use, launches, dispatches as u64);
        tracing::trace!(ticket = run.ticket, steps = launches, "submitted");
        Ok(())
    }

    /// Releases the first held run, and says whether there is another.
    fn feed(&self) -> bool {
        let mut ready = self.await_turn();
        let (mut state, mut _admission) = (locked(&self.state), None);
        let is_cancelled = state.pending[state.first_held()].doomed.is_some();
        if ready.is_ok() && !is_cancelled && !self.takes_runs(&state) {
            drop(state);
            // An eviction that was under way has now ended, and none begins until the run is sent.
            let admission = _admission.insert(self.contexts.admission());
            let is_evicted = self.context().is_none();
            let created = is_evicted.then(|| admission.create(&*self.source.image));
            state = locked(&self.state);
            if let Some(created) = created {
                ready = created.map(|(context, _)| self.set_context(&mut state, Some(context)));
            }
        }
        let index = state.first_held();
        let mut run = state
            .pending
            .remove(index)
            .expect("a feeder has a held run");
        let ready = run.doomed.take().map_or(ready, Err);
        if let Err(error) = ready.and_then(|()| self.send(&mut state, &mut run)) {
            run.stage = Stage::Refused(error);
        }
        state.pending.insert(index, run);
        self.released.notify_all();
        state.holds_runs()
    }

    /// Waits for the runs that must end before the first held one.
    fn await_turn(&self) -> Result<()> {
        let mut state = locked(&self.state);
        let index = state.first_held();
        let own = (index.checked_sub(MAX_IN_FLIGHT)).map(|it| state.pending[it].ticket);
        let others = match &mut state.pending[index].stage {
            Stage::Held(before) => std::mem::take(before),
            _ => Vec::new(),
        };
        drop(state);
        others.iter().try_for_each(User::wait)?;
        own.map_or(Ok(()), |ticket| self.wait(ticket, None).map(drop))
    }

    /// The state once the run is no longer held, or `None` if it still is at the deadline.
    fn await_release(&self, ticket: u64, until: Option<Instant>) -> Option<MutexGuard<'_, State>> {
        let mut state = locked(&self.state);
        if state.is_held(ticket) {
            state = wait_while(&self.released, state, until, |it| it.is_held(ticket));
        }
        if !state.holds_runs() {
            state.join_feeder();
        }
        (!state.is_held(ticket)).then_some(state)
    }

    /// Records the outcomes of the runs up to `last`, which have ended.
    fn retire(&self, state: &mut State, last: u64) {
        while let Some(mut run) = state.pending.pop_front_if(|run| run.ticket <= last) {
            let (submission, ticket) = (&run.submission, run.ticket);
            let collected = match (&run.stage, self.context().as_deref()) {
                (Stage::Sent(_), Some(context)) => {
                    (context.collect()).map_err(|failure| submission.explain(failure))
                }
                (Stage::Refused(error), _) => Err(error.duplicate()),
                _ => unreachable!("a run ends on its context, or is refused"),
            };
            let outcome = match run.doomed.take() {
                Some(error) => collected.and(Err(error)),
                None => collected,
            };
            let outcome = submission.record_outputs(outcome);
            let outcome = outcome.map(|warnings| submission.report(run.times, warnings));
            self.release_buffers(&run);
            match &outcome {
                Ok(report) => tracing::trace!(ticket, elapsed = ?report.elapsed(), "finished"),
                Err(error) => tracing::debug!(ticket, kind = ?error.kind(), "failed"),
            }
            if run.awaited {
                state.outcomes.push_back((ticket, outcome));
            }
            run.submission.clear();
            state.spare.push(run.submission);
            state.spare.truncate(MAX_IN_FLIGHT);
        }
    }

    fn release_buffers(&self, run: &PendingRun) {
        (run.submission.batch.regions()).for_each(|it| it.mark_idle(self, run.ticket));
    }
}

impl RunQueue for Queue {
    fn wait(&self, ticket: u64, deadline: Option<Instant>) -> Result<bool> {
        let Some(mut state) = self.await_release(ticket, deadline) else {
            return Ok(false);
        };
        if let Some((_, sent)) = state.last_sent(ticket) {
            let guard = self.context();
            drop(state);
            let context = guard.as_deref().expect("a context outlasts its runs");
            if !context.wait(sent, deadline)? {
                return Ok(false);
            }
            drop(guard);
            state = locked(&self.state);
        }
        self.retire(&mut state, ticket);
        Ok(true)
    }
}

impl Holder for Queue {
    fn rank(&self) -> Option<Rank> {
        let state = locked(&self.state);
        (!state.keeps_state && self.context().is_some()).then(|| Rank {
            is_busy: !state.pending.is_empty(),
            last_use: state.last_use,
        })
    }

    fn evict(&self) -> Result<()> {
        let mut state = locked(&self.state);
        state.is_closing = true;
        let last = state.last_sent(u64::MAX);
        drop(state);
        let drained = last.map_or(Ok(true), |(ticket, _)| self.wait(ticket, None));
        let mut state = locked(&self.state);
        state.is_closing = false;
        drained?;
        self.set_context(&mut state, None);
        state.late_writes = LateWrites::default();
        tracing::debug!(program = self.source.artifact.name(), "evicted");
        Ok(())
    }
}

impl State {
    fn is_full(&self) -> bool {
        let limit = match self.holds_runs() {
            true => MAX_QUEUED,
            false => MAX_IN_FLIGHT,
        };
        self.pending.len() >= limit
    }

    /// The held runs come last.
    fn first_held(&self) -> usize {
        (self.pending).partition_point(|it| !matches!(it.stage, Stage::Held(_)))
    }

    fn holds_runs(&self) -> bool {
        self.is_held(u64::MAX)
    }

    fn is_held(&self, ticket: u64) -> bool {
        (self.pending.get(self.first_held())).is_some_and(|it| it.ticket <= ticket)
    }

    /// The newest run up to `ticket` that the context has, by our ticket and by the context's.
    fn last_sent(&self, ticket: u64) -> Option<(u64, u64)> {
        let mut earlier = self.pending.iter().rev().filter(|it| it.ticket <= ticket);
        earlier.find_map(|run| match run.stage {
            Stage::Sent(theirs) => Some((run.ticket, theirs)),
            _ => None,
        })
    }

    /// A feeder with no held run is ending. Once joined, it cannot keep the device open.
    fn join_feeder(&mut self) {
        drop(self.feeder.take().map(JoinHandle::join));
    }

    fn deadline(&self, ticket: u64) -> Option<Instant> {
        self.pending.iter().find(|it| it.ticket == ticket)?.deadline
    }

    fn find(&mut self, ticket: u64) -> Option<&mut PendingRun> {
        self.pending.iter_mut().find(|it| it.ticket == ticket)
    }

    fn take_outcome(&mut self, ticket: u64) -> Option<Result<Report>> {
        let index = self.outcomes.binary_search_by_key(&ticket, |it| it.0);
        Some(self.outcomes.remove(index.ok()?)?.1)
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        // This may be the feeder itself, which cannot be joined.
        locked(&self.state).feeder = None;
        if self.drain().is_err() {
            // The device may still be using them.
            std::mem::forget(std::mem::take(&mut locked(&self.state).pending));
        }
    }
}

impl fmt::Debug for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.source.artifact.name();
        f.debug_tuple("Queue").field(&name).finish()
    }
}
