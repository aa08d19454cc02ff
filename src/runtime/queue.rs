//! The runs of one context, from submission until their outcome is taken.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::argument::Argument;
use super::backend::{Batch, Context, Failure, Step, Value, timed_out};
use super::explain;
use super::loaded::LoadedProgram;
use super::memory::Memory;
use super::report::Report;
use super::storage::{Region, RunQueue};
use crate::arch::ShimResource;
use crate::diagnostic::{Diagnostic, Error, ErrorKind, Result};
use crate::os::locked;

/// Starting one more run than this first waits for the oldest.
const MAX_IN_FLIGHT: usize = 32;

/// A batch, with the program of each step. It is reused, so that a run allocates nothing.
#[derive(Clone, Debug, Default)]
pub(super) struct Submission {
    batch: Batch,
    programs: Vec<Arc<LoadedProgram>>,
}

impl Submission {
    /// Checks the arguments, adds a step with them, and returns its values.
    pub fn push(
        &mut self,
        program: &Arc<LoadedProgram>,
        arguments: &[Argument<'_>],
        timeout: Option<Duration>,
    ) -> Result<&[Value]> {
        let Batch { steps, values } = &mut self.batch;
        let first = values.len();
        (program.signature.bind(arguments, values)).inspect_err(|_| values.truncate(first))?;
        steps.push(Step {
            code: Arc::clone(&program.code),
            values: first..values.len(),
            timeout,
        });
        self.programs.push(Arc::clone(program));
        Ok(&values[first..])
    }

    pub fn regions(&self) -> impl Iterator<Item = &Region> {
        self.batch.regions()
    }
}

/// The context is dropped first, since it may be writing to memory that the state keeps.
pub(super) struct Queue {
    pub context: Box<dyn Context>,
    state: Mutex<State>,
}

/// Both lists are in the order of their tickets.
#[derive(Default)]
struct State {
    pending: VecDeque<PendingRun>,
    outcomes: VecDeque<(u64, Result<Report>)>,
    spare: Vec<Submission>,
    /// What the outputs that no run has awaited are still using.
    unfinished: BTreeSet<ShimResource>,
    /// The memory that those outputs may write to, by its address.
    retained: BTreeMap<usize, Arc<dyn Memory>>,
}

/// A run that the device may be working on. It keeps the run's memory and code alive.
struct PendingRun {
    ticket: u64,
    submission: Submission,
    /// When the caller asked for it, when its buffers were ready, and when the device had it.
    times: [Instant; 3],
    /// Whether a `Run` will ask for the outcome.
    awaited: bool,
    /// The error that the caller has been given. It stands even if the device completes the run.
    reported: Option<Error>,
}

impl Queue {
    pub fn new(context: Box<dyn Context>) -> Arc<Self> {
        let state = Mutex::default();
        Arc::new(Self { context, state })
    }

    pub fn empty_submission(&self) -> Submission {
        locked(&self.state).spare.pop().unwrap_or_default()
    }

    /// Starts at least one step. Returns the run's ticket, and the time at which to give up on it.
    #[allow(unsafe_code)]
    pub fn submit(self: &Arc<Self>, submission: Submission) -> Result<(u64, Option<Instant>)> {
        let (asked, batch) = (Instant::now(), &submission.batch);
        batch.regions().try_for_each(|it| it.prepare(&**self))?;
        let mut state = locked(&self.state);
        while state.pending.len() >= MAX_IN_FLIGHT {
            let oldest = state.pending[0].ticket;
            drop(state);
            self.wait(oldest, None)?;
            state = locked(&self.state);
        }
        state.guard_late_writes(&submission)?;
        let prepared = Instant::now();
        // SAFETY: the signatures checked the regions against the code. They are marked in use below,
        // before the caller's borrows end, and kept until the run is retired.
        let ticket = unsafe { self.context.submit(batch) }?;
        let submitted = Instant::now();
        (batch.regions()).for_each(|it| it.mark_in_use(self.clone(), ticket));
        let timeout = batch
            .timeout()
            .filter(|_| !self.context.enforces_timeouts());
        tracing::trace!(ticket, steps = batch.steps.len(), "submitted");
        state.pending.push_back(PendingRun {
            ticket,
            submission,
            times: [asked, prepared, submitted],
            awaited: true,
            reported: None,
        });
        Ok((ticket, timeout.and_then(|it| submitted.checked_add(it))))
    }

    /// Waits for everything submitted so far.
    pub fn drain(&self) -> Result<()> {
        let newest = locked(&self.state).pending.back().map(|run| run.ticket);
        newest.map_or(Ok(()), |ticket| self.wait(ticket, None).map(drop))
    }

    /// Waits for the run, and takes its outcome. A run that misses the deadline has failed.
    pub fn finish(&self, ticket: u64, deadline: Option<Instant>) -> Result<Report> {
        let ended = self.context.wait(ticket, deadline);
        let mut state = locked(&self.state);
        if let Ok(true) = ended {
            self.retire(&mut state, ticket);
        }
        if let Some(outcome) = state.take_outcome(ticket) {
            return outcome;
        }
        let run = (state.find(ticket)).expect("a run is pending until it has an outcome");
        let error = ended.err().unwrap_or_else(|| run.abandon());
        (run.awaited, run.reported) = (false, Some(error.duplicate()));
        Err(error)
    }

    /// Discards the run's outcome, now or when it ends.
    pub fn detach(&self, ticket: u64) {
        let mut state = locked(&self.state);
        match state.find(ticket) {
            Some(run) => run.awaited = false,
            None => drop(state.take_outcome(ticket)),
        }
    }

    /// Records the outcomes of the runs up to `last`, which have ended.
    fn retire(&self, state: &mut State, last: u64) {
        while let Some(mut run) = state.pending.pop_front_if(|run| run.ticket <= last) {
            let collected = self.context.collect();
            let collected = collected.map_err(|failure| run.explain(failure));
            let outcome = match run.reported.take() {
                Some(error) => collected.and(Err(error)),
                None => collected,
            };
            let (batch, ticket) = (&run.submission.batch, run.ticket);
            let outcome = record_outputs(batch, outcome).map(|it| run.report(it));
            batch.regions().for_each(|it| it.mark_idle(self, ticket));
            match &outcome {
                Ok(report) => {
                    tracing::trace!(ticket, elapsed = ?report.elapsed(), "finished")
                }
                Err(error) => tracing::debug!(ticket, kind = ?error.kind(), "failed"),
            }
            if run.awaited {
                state.outcomes.push_back((ticket, outcome));
            }
            let mut spare = run.submission;
            spare.batch.steps.clear();
            spare.batch.values.clear();
            spare.programs.clear();
            state.spare.push(spare);
            state.spare.truncate(MAX_IN_FLIGHT);
        }
    }
}

impl RunQueue for Queue {
    fn wait(&self, ticket: u64, deadline: Option<Instant>) -> Result<bool> {
        let ended = self.context.wait(ticket, deadline)?;
        if ended {
            self.retire(&mut locked(&self.state), ticket);
        }
        Ok(ended)
    }
}

impl State {
    /// Finds the buffers that the device may write to after the batch has ended. They stay allocated
    /// for as long as the context, and the host sees only a copy of them.
    fn guard_late_writes(&mut self, submission: &Submission) -> Result<()> {
        for (program, (_, values)) in submission.programs.iter().zip(submission.batch.steps()) {
            let Some(footprint) = &program.footprint else {
                continue;
            };
            self.unfinished.extend(&footprint.unfinished);
            let is_unsure = footprint.unbounded.is_some() && !program.source.trusted;
            if self.unfinished.is_empty() && !is_unsure {
                continue;
            }
            for (index, value) in values.iter().enumerate() {
                let Some(region) = value.region() else {
                    continue;
                };
                let used = footprint.buffers.get(index).filter(|it| it.extent > 0);
                let is_exposed = used.is_some_and(|it| !it.resources.is_disjoint(&self.unfinished));
                if region.direction.is_written() && (is_exposed || is_unsure) {
                    region.isolate_host()?;
                    let memory = &region.storage.memory;
                    (self.retained.entry(Arc::as_ptr(memory).addr()))
                        .or_insert_with(|| Arc::clone(memory));
                } else if is_exposed {
                    return Err(input_at_risk(program.signature.parameters()[index].name()));
                }
            }
        }
        Ok(())
    }

    fn find(&mut self, ticket: u64) -> Option<&mut PendingRun> {
        self.pending.iter_mut().find(|it| it.ticket == ticket)
    }

    fn take_outcome(&mut self, ticket: u64) -> Option<Result<Report>> {
        let index = self.outcomes.binary_search_by_key(&ticket, |it| it.0);
        Some(self.outcomes.remove(index.ok()?)?.1)
    }
}

impl PendingRun {
    fn report(&self, mut warnings: Vec<Diagnostic>) -> Report {
        let ([asked, prepared, submitted], ended) = (self.times, Instant::now());
        let mut stages = [prepared - asked, submitted - prepared, ended - submitted];
        if let steps @ 2.. = self.submission.programs.len() {
            stages = stages.map(|stage| stage / steps as u32);
        }
        for program in &self.submission.programs {
            locked(&program.timings).add_run(stages);
        }
        for warning in &warnings {
            tracing::warn!(code = warning.code(), "{}", warning.message());
        }
        let elapsed = ended - asked;
        // In a chain, there is no telling which program a warning is about.
        if let [only] = &self.submission.programs[..] {
            warnings = (warnings
                .into_iter()
                .map(|it| only.source.artifact.relocate(it)))
            .collect();
        }
        Report { elapsed, warnings }
    }

    fn explain(&self, failure: Failure) -> Error {
        let (programs, mut error) = (&self.submission.programs, failure.error);
        let (count, step) = (programs.len(), failure.step.min(programs.len() - 1));
        if count > 1 {
            let note = format!("this was step {step} of a chain of {count}, counting from 0");
            error = error.note(note);
        }
        if failure.hung {
            error = explain::timeout(error, &programs[step], failure.instruction);
        }
        error.map(|it| programs[step].source.artifact.relocate(it))
    }

    /// The error for a run that has outlasted its caller's timeout.
    fn abandon(&self) -> Error {
        let error = timed_out(self.submission.batch.timeout().unwrap_or_default())
            .note("an NPU cannot cancel a run: its buffers stay in use until the driver ends it");
        match &self.submission.programs[..] {
            [only] => explain::timeout(error, only, None),
            _ => error,
        }
    }
}

/// Marks what a batch wrote. It has failed too if it read the output of a failed run.
fn record_outputs<T>(batch: &Batch, mut outcome: Result<T>) -> Result<T> {
    if outcome.is_ok() {
        let checked = batch.steps().try_for_each(|(_, values)| {
            let regions = || values.iter().filter_map(Value::region);
            regions().try_for_each(Region::check_input)?;
            regions().for_each(Region::record_success);
            Ok(())
        });
        outcome = checked.and(outcome);
    }
    outcome.inspect_err(|error| {
        let error = Arc::new(error.duplicate());
        batch.regions().for_each(|it| it.record_failure(&error));
    })
}

fn input_at_risk(name: &str) -> Error {
    let message = format!("an earlier run's output could still be written to the input `{name}`");
    Error::new(ErrorKind::Unsupported, message)
        .note("that run never awaited it, and this control code reuses its descriptor")
        .help("await every output, or give the input another descriptor")
}

impl Drop for Queue {
    fn drop(&mut self) {
        if self.drain().is_err() {
            // The device may still be using them.
            std::mem::forget(std::mem::take(&mut locked(&self.state).pending));
        }
    }
}

impl fmt::Debug for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.context.fmt(f)
    }
}
