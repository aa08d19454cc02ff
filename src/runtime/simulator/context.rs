//! A simulation on a thread of its own, so that runs can be started and awaited later.

use std::collections::VecDeque;
use std::fmt;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Condvar, Mutex, mpsc};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::array::{Array, Code};
use super::memory::MappedMemory;
use super::seats::Seat;
use crate::diagnostic::{Diagnostic, Error, ErrorKind, Result};
use crate::os::{CancelToken, locked, wait_while};
use crate::profile::Profile;
use crate::runtime::backend::{
    Batch, Context, Failure, LoadedCode, MAX_CHAINED, Receipt, Step, Value, no_thread, timed_out,
};
use crate::sim::{Invocation, Region, Simulation};

pub(super) struct SimulatorContext {
    shared: Arc<Shared>,
    /// `None` only while dropping.
    worker: Option<(mpsc::Sender<Job>, JoinHandle<()>)>,
    _seat: Seat,
}

struct Job {
    batch: Batch,
    submitted: Instant,
    cancel: CancelToken,
}

struct Shared {
    array: Mutex<Array>,
    progress: Mutex<Progress>,
    advanced: Condvar,
}

#[derive(Default)]
struct Progress {
    finished: u64,
    /// One for each batch that has not finished, in order.
    pending: VecDeque<CancelToken>,
    outcomes: VecDeque<Result<Vec<Diagnostic>, Failure>>,
}

impl SimulatorContext {
    pub fn start(array: Array, seat: Seat) -> Result<Box<dyn Context>> {
        let shared = Arc::new(Shared {
            array: Mutex::new(array),
            progress: Mutex::default(),
            advanced: Condvar::new(),
        });
        let (sender, inbox) = mpsc::channel();
        let served = Arc::clone(&shared);
        let serve = move || inbox.into_iter().for_each(|job| served.serve(job));
        let thread = thread::Builder::new()
            .name("npu-simulator".into())
            .spawn(serve);
        Ok(Box::new(Self {
            shared,
            worker: Some((sender, thread.map_err(no_thread)?)),
            _seat: seat,
        }))
    }
}

impl Shared {
    fn serve(&self, job: Job) {
        // A panic must end the batch too, or its caller would wait for ever.
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| self.execute(&job)));
        let panicked = || Error::new(ErrorKind::Run, "the simulator panicked");
        let outcome = outcome.unwrap_or_else(|_| Err(Failure::new(0, panicked())));
        drop(job);
        let mut progress = locked(&self.progress);
        progress.outcomes.push_back(outcome);
        progress.pending.pop_front();
        progress.finished += 1;
        self.advanced.notify_all();
    }

    fn execute(&self, job: &Job) -> Result<Vec<Diagnostic>, Failure> {
        let Job {
            batch,
            submitted,
            cancel,
        } = job;
        let mut array = locked(&self.array);
        // No timeout counts the start of a worker, or the checks that follow a launch.
        let (mut warnings, mut uncounted) = (Vec::new(), Duration::ZERO);
        for (index, (step, arguments)) in batch.steps().enumerate() {
            let (failed, before) = (|error| Failure::new(index, error), Instant::now());
            cancel.check().map_err(failed)?;
            let simulation = (array.switch_to(&step.code::<Code>().member)).map_err(failed)?;
            uncounted += before.elapsed();
            warnings.extend(launch(simulation, step, arguments, cancel).map_err(failed)?);
            uncounted += simulation.take_trial_time();
        }
        // The simulation checks the time only now and then, and does not count the wait in the queue.
        let elapsed = submitted.elapsed().saturating_sub(uncounted);
        match batch.timeout().filter(|&limit| elapsed > limit) {
            Some(limit) => Err(Failure::new(batch.steps.len() - 1, timed_out(limit))),
            None => Ok(warnings),
        }
    }
}

/// Returns the run's warnings. By then the worker has stopped using the buffers, even on failure.
fn launch(
    simulation: &mut Simulation,
    step: &Step,
    arguments: &[Value],
    cancel: &CancelToken,
) -> Result<Vec<Diagnostic>> {
    let (mut buffers, mut scalars) = (Vec::new(), Vec::new());
    for value in arguments {
        buffers.push(value.region().map(|region| Region {
            memory: &region.memory::<MappedMemory>().part,
            range: region.bytes.clone(),
            writable: region.direction.is_written(),
        }));
        if let Value::Scalar(bits) = value {
            scalars.push(*bits);
        }
    }
    simulation.run(Invocation {
        buffers: &buffers,
        scalars: &scalars,
        control_code: step.code::<Code>().control_code.as_deref(),
        timeout: step.timeout,
        cancel,
    })
}

impl Context for SimulatorContext {
    #[allow(unsafe_code)]
    unsafe fn submit(&self, batch: &Batch) -> Result<Receipt> {
        let mut progress = locked(&self.shared.progress);
        let cancel = CancelToken::new();
        let job = Job {
            batch: batch.clone(),
            submitted: Instant::now(),
            cancel: cancel.clone(),
        };
        let sent = (self.worker.as_ref()).and_then(|(sender, _)| sender.send(job).ok());
        sent.ok_or_else(|| Error::new(ErrorKind::Run, "the simulator's thread has ended"))?;
        progress.pending.push_back(cancel);
        Ok(Receipt {
            ticket: progress.finished + progress.pending.len() as u64,
            dispatches: batch.steps.len().div_ceil(MAX_CHAINED),
        })
    }

    fn cancel(&self, ticket: u64) {
        let progress = locked(&self.shared.progress);
        let place = ticket.checked_sub(progress.finished + 1);
        if let Some(token) = place.and_then(|it| progress.pending.get(it as usize)) {
            token.cancel();
        }
    }

    fn wait(&self, ticket: u64, deadline: Option<Instant>) -> Result<bool> {
        let (progress, advanced) = (locked(&self.shared.progress), &self.shared.advanced);
        Ok(wait_while(advanced, progress, deadline, |it| it.finished < ticket).finished >= ticket)
    }

    fn collect(&self) -> Result<Vec<Diagnostic>, Failure> {
        let outcome = locked(&self.shared.progress).outcomes.pop_front();
        outcome.expect("`wait` saw the batch end")
    }

    fn enforces_timeouts(&self) -> bool {
        true
    }

    fn timeline(&self, code: &LoadedCode) -> Option<String> {
        let member = &code.downcast_ref::<Code>()?.member;
        locked(&self.shared.array).simulation_of(member)?.timeline()
    }

    fn profile(&self, code: &LoadedCode) -> Option<Profile> {
        let member = &code.downcast_ref::<Code>()?.member;
        locked(&self.shared.array).simulation_of(member)?.profile()
    }
}

impl Drop for SimulatorContext {
    fn drop(&mut self) {
        if let Some((sender, thread)) = self.worker.take() {
            drop(sender);
            let _ = thread.join();
        }
    }
}

impl fmt::Debug for SimulatorContext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SimulatorContext").finish_non_exhaustive()
    }
}
