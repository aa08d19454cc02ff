//! The thread that waits for a context's commands.
//!
//! XRT 2.25 takes a wait that has timed out, or that a signal has ended, for the end of the command.
//! So XRT is only ever asked to wait for as long as it takes, by a thread that takes no signals.

use std::collections::VecDeque;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Condvar, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Instant;

use nix::errno::Errno;
use nix::sys::signal::SigSet;

use super::code::Code;
use super::flight::Flight;
use super::launcher::Launch;
use crate::diagnostic::Result;
use crate::os::{locked, wait_while};
use crate::runtime::backend::{Failure, Step, no_thread};
use crate::runtime::xdna::errors::refused;
use crate::runtime::xdna::hardware::Hardware;

/// A batch that is in flight.
#[derive(Debug)]
pub(super) struct Sent {
    /// Each with its steps.
    pub flights: Vec<(Flight, Vec<Step>)>,
    /// Why the batch's later steps were never submitted.
    pub cut_short: Option<Failure>,
}

/// A batch that has ended.
#[derive(Debug, Default)]
pub(super) struct Ended {
    pub failure: Option<Failure>,
    pub completed: Vec<(Step, Launch)>,
}

#[derive(Debug)]
pub(super) struct Waiter {
    /// `None` only while dropping.
    thread: Option<(Sender<Sent>, JoinHandle<()>)>,
    progress: Arc<(Mutex<Progress>, Condvar)>,
}

#[derive(Debug, Default)]
struct Progress {
    ended: u64,
    uncollected: VecDeque<Ended>,
    /// Why waiting has failed. No batch ends after that.
    lost: Option<Errno>,
}

impl Waiter {
    pub fn start(hardware: Arc<Hardware>) -> Result<Self> {
        let (progress, (sender, receiver)) =
            (Arc::<(Mutex<_>, Condvar)>::default(), mpsc::channel());
        let shared = Arc::clone(&progress);
        let thread = thread::Builder::new().name("npu-xrt".into());
        let thread = thread.spawn(move || watch(&receiver, &shared, &hardware));
        Ok(Self {
            thread: Some((sender, thread.map_err(no_thread)?)),
            progress,
        })
    }

    pub fn add(&self, batch: Sent) {
        let (sender, _) = self.thread.as_ref().expect("it has not been dropped");
        sender
            .send(batch)
            .expect("the thread lives as long as its sender");
    }

    /// Whether `count` batches have ended by the deadline.
    pub fn wait(&self, count: u64, deadline: Option<Instant>) -> Result<bool> {
        let (progress, changed) = &*self.progress;
        let is_pending = |it: &mut Progress| it.ended < count && it.lost.is_none();
        let has_ended = wait_while(changed, locked(progress), deadline, is_pending).ended >= count;
        if !has_ended {
            self.check()?;
        }
        Ok(has_ended)
    }

    /// Fails if waiting has.
    pub fn check(&self) -> Result<()> {
        let lost = locked(&self.progress.0).lost;
        lost.map_or(Ok(()), |cause| Err(refused("wait for a run", cause)))
    }

    pub fn collect(&self) -> Ended {
        let oldest = locked(&self.progress.0).uncollected.pop_front();
        oldest.expect("the batch has ended")
    }
}

impl Drop for Waiter {
    fn drop(&mut self) {
        if let Some((sender, thread)) = self.thread.take() {
            drop(sender);
            _ = thread.join();
        }
    }
}

fn watch(
    batches: &Receiver<Sent>,
    (progress, changed): &(Mutex<Progress>, Condvar),
    hardware: &Hardware,
) {
    _ = SigSet::all().thread_block();
    for mut batch in batches {
        let failure = match first_failure(&mut batch, hardware) {
            Ok(failure) => failure,
            Err(cause) => {
                locked(progress).lost = Some(cause);
                changed.notify_all();
                // The NPU may still be using them.
                return [batch]
                    .into_iter()
                    .chain(batches)
                    .for_each(std::mem::forget);
            }
        };
        let flights = batch.flights.into_iter().filter(|_| failure.is_none());
        let completed =
            flights.flat_map(|(flight, steps)| steps.into_iter().zip(flight.into_launches()));
        let ended = Ended {
            completed: completed.collect(),
            failure: failure.or(batch.cut_short),
        };
        let mut progress = locked(progress);
        progress.ended += 1;
        progress.uncollected.push_back(ended);
        changed.notify_all();
    }
}

/// Waits for all of a batch.
fn first_failure(batch: &mut Sent, hardware: &Hardware) -> Result<Option<Failure>, Errno> {
    let (mut first, mut first_step) = (None, 0);
    for (flight, steps) in &mut batch.flights {
        if let Some(crash) = flight.wait()?.filter(|_| first.is_none()) {
            let mut failure =
                hardware.describe_failure(first_step + crash.launch, crash.state, crash.health);
            let added = steps[crash.launch].code::<Code>().added_instructions();
            failure.instruction = failure.instruction.and_then(|it| it.checked_sub(added));
            first = Some(failure);
        }
        first_step += steps.len();
    }
    Ok(first)
}
