//! The runs of one context, from submission until someone has heard how they ended.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::backend::{Context, Failure, Memory};
use super::batch::{Batch, Region, Value};
use super::run::{Report, Run};
use super::{explain, lock};
use crate::arch::ShimResource;
use crate::diagnostic::{Diagnostic, Error, ErrorKind, Result};

/// Starting one more run than this first waits for the oldest.
const MAX_IN_FLIGHT: usize = 32;

/// The context is dropped first, since it may be writing to memory that the state keeps.
pub(super) struct Queue {
    pub context: Box<dyn Context>,
    state: Mutex<State>,
}

/// Both lists are in the order of their tickets.
#[derive(Default)]
struct State {
    flights: VecDeque<Flight>,
    outcomes: VecDeque<(u64, Result<Report>)>,
    spare: Vec<Batch>,
    /// What the outputs that no run has awaited are still using.
    unfinished: BTreeSet<ShimResource>,
    /// The memory that those outputs may write to, by its address.
    retained: BTreeMap<usize, Arc<dyn Memory>>,
}

/// A batch that the device may be using. It keeps the batch's memory and code alive.
struct Flight {
    ticket: u64,
    batch: Batch,
    /// When the caller asked for it, when its buffers were ready, and when the device had it.
    times: [Instant; 3],
    /// Whether a [`Run`] will ask for the outcome.
    awaited: bool,
    /// The failure that the caller was told of, whatever the device goes on to do.
    written_off: Option<Error>,
}

impl Queue {
    pub fn new(context: impl Context + 'static) -> Arc<Self> {
        Arc::new(Self {
            context: Box::new(context),
            state: Mutex::default(),
        })
    }

    pub fn empty_batch(&self) -> Batch {
        lock(&self.state).spare.pop().unwrap_or_default()
    }

    /// `batch` has at least one step.
    pub fn submit(self: &Arc<Self>, batch: Batch) -> Result<Run> {
        let asked = Instant::now();
        batch
            .regions()
            .try_for_each(|region| region.prepare(self))?;
        let mut state = lock(&self.state);
        while state.flights.len() >= MAX_IN_FLIGHT {
            let oldest = state.flights[0].ticket;
            drop(state);
            self.wait(oldest, None)?;
            state = lock(&self.state);
        }
        state.guard_late_writes(&batch)?;
        let prepared = Instant::now();
        let ticket = self.context.submit(&batch)?;
        let submitted = Instant::now();
        batch
            .regions()
            .for_each(|region| region.depart(self, ticket));
        let timeout = batch
            .timeout()
            .filter(|_| !self.context.enforces_timeouts());
        tracing::trace!(ticket, steps = batch.steps.len(), "submitted");
        state.flights.push_back(Flight {
            ticket,
            batch,
            times: [asked, prepared, submitted],
            awaited: true,
            written_off: None,
        });
        let deadline = timeout.and_then(|timeout| submitted.checked_add(timeout));
        Ok(Run::new(Arc::clone(self), ticket, deadline))
    }

    /// Whether the run ended by the deadline. If so, its buffers are free.
    pub fn wait(&self, ticket: u64, deadline: Option<Instant>) -> Result<bool> {
        let ended = self.context.wait(ticket, deadline)?;
        if ended {
            self.retire(&mut lock(&self.state), ticket);
        }
        Ok(ended)
    }

    /// Waits for everything submitted so far.
    pub fn drain(&self) -> Result<()> {
        let newest = lock(&self.state).flights.back().map(|flight| flight.ticket);
        newest.map_or(Ok(()), |ticket| self.wait(ticket, None).map(drop))
    }

    /// Waits for the run, and takes its outcome. A run that misses the deadline has failed.
    pub fn finish(&self, ticket: u64, deadline: Option<Instant>) -> Result<Report> {
        let ended = self.context.wait(ticket, deadline);
        let mut state = lock(&self.state);
        if let Ok(true) = ended {
            self.retire(&mut state, ticket);
        }
        if let Some(outcome) = state.take_outcome(ticket) {
            return outcome;
        }
        let flight = state
            .flight(ticket)
            .expect("a run is in flight until it has an outcome");
        let error = ended.err().unwrap_or_else(|| abandoned(&flight.batch));
        (flight.awaited, flight.written_off) = (false, Some(error.duplicate()));
        Err(error)
    }

    /// Nobody will ask for this run's outcome.
    pub fn disown(&self, ticket: u64) {
        let mut state = lock(&self.state);
        match state.flight(ticket) {
            Some(flight) => flight.awaited = false,
            None => drop(state.take_outcome(ticket)),
        }
    }

    /// Settles the runs up to `last`, which have ended.
    fn retire(&self, state: &mut State, last: u64) {
        while let Some(mut flight) = state.flights.pop_front_if(|flight| flight.ticket <= last) {
            let collected = self.context.collect();
            let collected = collected.map_err(|failure| blame(&flight.batch, failure));
            let outcome = match flight.written_off.take() {
                Some(error) => collected.and(Err(error)),
                None => collected,
            };
            let outcome = record_outputs(&flight.batch, outcome).map(|it| flight.report(it));
            flight
                .batch
                .regions()
                .for_each(|region| region.arrive(self, flight.ticket));
            match &outcome {
                Ok(report) => {
                    tracing::trace!(flight.ticket, elapsed = ?report.elapsed(), "finished")
                }
                Err(error) => tracing::debug!(flight.ticket, kind = ?error.kind(), "failed"),
            }
            if flight.awaited {
                state.outcomes.push_back((flight.ticket, outcome));
            }
            flight.batch.clear();
            state.spare.push(flight.batch);
            state.spare.truncate(MAX_IN_FLIGHT);
        }
    }
}

impl State {
    /// Finds the buffers that the device may write to after the batch has ended. They stay allocated
    /// for as long as the context, and the host sees only a copy of them.
    fn guard_late_writes(&mut self, batch: &Batch) -> Result<()> {
        for (step, values) in batch.steps() {
            let Some(footprint) = &step.routine.footprint else {
                continue;
            };
            self.unfinished.extend(&footprint.unfinished);
            let is_unsure = footprint.unbounded.is_some() && !step.routine.trusted;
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
                    return Err(input_at_risk(
                        step.routine.contract.parameters()[index].name(),
                    ));
                }
            }
        }
        Ok(())
    }

    fn flight(&mut self, ticket: u64) -> Option<&mut Flight> {
        self.flights
            .iter_mut()
            .find(|flight| flight.ticket == ticket)
    }

    fn take_outcome(&mut self, ticket: u64) -> Option<Result<Report>> {
        let index = self
            .outcomes
            .binary_search_by_key(&ticket, |it| it.0)
            .ok()?;
        self.outcomes.remove(index).map(|(_, outcome)| outcome)
    }
}

impl Flight {
    fn report(&self, warnings: Vec<Diagnostic>) -> Report {
        let ([asked, prepared, submitted], ended) = (self.times, Instant::now());
        let mut stages = [prepared - asked, submitted - prepared, ended - submitted];
        if let steps @ 2.. = self.batch.steps.len() {
            stages = stages.map(|stage| stage / steps as u32);
        }
        for step in &self.batch.steps {
            lock(&step.routine.timings).add_run(stages);
        }
        for warning in &warnings {
            tracing::warn!(code = warning.code(), "{}", warning.message());
        }
        Report {
            elapsed: ended - asked,
            warnings,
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
        batch
            .regions()
            .for_each(|region| region.record_failure(&error));
    })
}

fn blame(batch: &Batch, failure: Failure) -> Error {
    let count = batch.steps.len();
    let step = failure.step.min(count - 1);
    let mut error = failure.error;
    if count > 1 {
        error = error.note(format!(
            "this was step {step} of a chain of {count}, counting from 0"
        ));
    }
    match failure.hung {
        true => explain::timeout(error, &batch.steps[step].routine, failure.instruction),
        false => error,
    }
}

fn input_at_risk(name: &str) -> Error {
    let message = format!("an earlier run's output could still be written to the input `{name}`");
    Error::new(ErrorKind::Unsupported, message)
        .note("that run never awaited it, and this control code reuses its descriptor")
        .help("await every output, or give the input another descriptor")
}

pub(super) fn overdue(limit: Duration) -> Error {
    Error::new(
        ErrorKind::Timeout,
        format!("the run did not finish within {limit:?}"),
    )
}

fn abandoned(batch: &Batch) -> Error {
    let error = overdue(batch.timeout().unwrap_or(Duration::ZERO))
        .note("an NPU cannot cancel a run: its buffers stay in use until the driver ends it");
    match &batch.steps[..] {
        [only] => explain::timeout(error, &only.routine, None),
        _ => error,
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        if self.drain().is_err() {
            // The device may still be using them.
            std::mem::forget(std::mem::take(&mut lock(&self.state).flights));
        }
    }
}

impl fmt::Debug for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.context.fmt(f)
    }
}
