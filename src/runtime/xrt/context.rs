//! One of XRT's hardware contexts, and the commands that a batch becomes there.

#![allow(unsafe_code)]

use std::any::Any;
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::{Arc, Mutex, Weak};
use std::time::Instant;

use super::code::Code;
use super::errors::refused;
use super::flight::Flight;
use super::launcher::{Launch, Launcher, Place};
use super::waiter::{Sent, Waiter};
use crate::diagnostic::{Diagnostic, Result};
use crate::os::locked;
use crate::runtime::backend::{Batch, Context, Failure, Receipt, Step, Value};
use crate::runtime::xdna::hardware::{Hardware, list_len};

/// XRT destroys the context when the last of its kernels, runs and lists has gone too.
#[derive(Debug)]
pub(super) struct XrtContext {
    waiter: Waiter,
    state: Mutex<State>,
    hardware: Arc<Hardware>,
}

#[derive(Debug)]
struct State {
    /// By the address of their code, which the weak pointer keeps from being used again.
    launchers: HashMap<usize, (Weak<dyn Any + Send + Sync>, Launcher)>,
    place: Place,
    batches: u64,
}

impl XrtContext {
    pub fn new(place: Place, hardware: &Arc<Hardware>) -> Result<Self> {
        Ok(Self {
            waiter: Waiter::start(Arc::clone(hardware))?,
            state: Mutex::new(State {
                launchers: HashMap::new(),
                place,
                batches: 0,
            }),
            hardware: Arc::clone(hardware),
        })
    }

    /// Whether a batch goes in lists, or else a step at a time. Some drivers may report a failed
    /// list as completed, and XRT keeps to itself what would show that.
    fn is_listed(&self, batch: &Batch) -> bool {
        let mut codes = batch.steps.iter().map(Step::code::<Code>);
        (batch.steps.len() > 1 && !self.hardware.may_garble_chain_state())
            || !codes.all(|it| {
                self.hardware
                    .fits_alone(it.is_full_elf(), it.payload_bytes())
            })
    }
}

impl State {
    fn prepare(&mut self, step: &Step, values: &[Value]) -> Result<Launch> {
        let (_, launcher) = match self.launchers.entry(Arc::as_ptr(&step.code).addr()) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let launcher = Launcher::new(step.code(), &mut self.place)?;
                entry.insert((Arc::downgrade(&step.code), launcher))
            }
        };
        launcher.prepare(step.code(), values, &self.place)
    }
}

/// The steps of each command. XRT would cut a long list too, but could not say how much of it had
/// started if the driver refused a part.
fn commands(batch: &Batch, is_listed: bool) -> impl Iterator<Item = &[Step]> {
    let mut left = &batch.steps[..];
    std::iter::from_fn(move || {
        let payloads = left.iter().map(|it| it.code::<Code>().payload_bytes());
        let count = if is_listed { list_len(payloads) } else { 1 };
        left.split_off(..count).filter(|it| !it.is_empty())
    })
}

impl Context for XrtContext {
    unsafe fn submit(&self, batch: &Batch) -> Result<Receipt> {
        self.waiter.check()?;
        let (state, is_listed) = (&mut *locked(&self.state), self.is_listed(batch));
        (state.launchers).retain(|_, (code, _)| code.strong_count() > 0);
        let launches = batch
            .steps()
            .map(|(step, values)| state.prepare(step, values));
        let mut launches = launches.collect::<Result<Vec<_>>>()?.into_iter();
        let (mut flights, mut cut_short, mut sent) = (Vec::new(), None, 0);
        for steps in commands(batch, is_listed) {
            let launches = launches.by_ref().take(steps.len()).collect();
            // SAFETY: the caller's.
            let flight =
                unsafe { Flight::start(launches, is_listed.then_some(&state.place.context)) };
            match flight.map_err(refused("start a run")) {
                Ok(flight) => flights.push((flight, steps.to_vec())),
                Err(error) if sent == 0 => return Err(error),
                Err(error) => {
                    cut_short = Some(Failure::new(sent, error));
                    break;
                }
            }
            sent += steps.len();
        }
        let dispatches = flights.len();
        self.waiter.add(Sent { flights, cut_short });
        state.batches += 1;
        Ok(Receipt {
            ticket: state.batches,
            dispatches,
        })
    }

    fn wait(&self, ticket: u64, deadline: Option<Instant>) -> Result<bool> {
        self.waiter.wait(ticket, deadline)
    }

    fn collect(&self) -> Result<Vec<Diagnostic>, Failure> {
        let (ended, launchers) = (self.waiter.collect(), &mut locked(&self.state).launchers);
        for (step, launch) in ended.completed {
            let known = launchers.get_mut(&Arc::as_ptr(&step.code).addr());
            known.expect("a step keeps its code").1.reuse(launch);
        }
        ended.failure.map_or(Ok(Vec::new()), Err)
    }
}

impl Drop for XrtContext {
    fn drop(&mut self) {
        if self.waiter.check().is_err() {
            // The NPU may still be using them.
            let state = &mut *locked(&self.state);
            std::mem::forget(std::mem::take(&mut state.launchers));
            std::mem::forget(std::mem::take(&mut state.place.pdis));
        }
    }
}
