//! A design on the machine, with its hangs explained and its hazards reported. The checks and the
//! simulator both run designs this way, and differ only in their [`Executor`].

mod advice;
mod hang;
mod hazards;
mod profile;
mod races;
mod state;
mod trace;

use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

use self::profile::{Profiler, clock_for};
use self::state::{Observers, State, Warnings};
use crate::design::{Executor, Interpreter, Layout, Model};
use crate::diagnostic::{Diagnostic, Error, ErrorKind, Result};
use crate::machine::{
    Action, Actions, Costs, FastForward, Machine, PdiId, SETTLING_STEPS, Status, TraceUnits, Work,
};
use crate::profile::{Profile, ProfileOptions};

/// The steps between two looks at the time.
const SLICE_STEPS: u64 = 1 << 14;

#[derive(Clone, Debug, Default)]
pub(crate) struct Options {
    /// Tries another legal order than the usual one.
    pub schedule_seed: Option<u64>,
    /// Keeps a timeline, and a profile of each launch.
    pub record: Option<ProfileOptions>,
    /// The steps that all launches together may take: about one for an instruction or a transfer.
    pub budget: Option<u64>,
}

/// One run of the sequence.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Launch {
    /// The bits of the scalar arguments, in order. `None` if they are unknown.
    pub scalars: Option<Vec<u64>>,
    /// Compiled control code to execute in place of the sequence.
    pub control_code: Option<Vec<u8>>,
}

/// A loaded design. Its state lasts from launch to launch.
#[derive(Debug)]
pub(crate) struct Runner<'a> {
    model: &'a Model,
    layout: &'a Layout,
    machine: Machine<Observers>,
    cores: Interpreter<'a>,
    budget: u64,
    /// How many have begun, and the one whose actions the machine has.
    launches: u64,
    last_launch: Option<Launch>,
    warnings: Warnings,
    /// How many objects each pool held before the first sequence.
    resting_objects: Vec<i64>,
}

impl<'a> Runner<'a> {
    /// The executor's tile buffers must start zeroed. The first launch writes initial values.
    pub fn new(model: &'a Model, layout: &'a Layout, options: Options) -> Result<Self> {
        let clock = options.record.map(|it| clock_for(model, &it)).transpose()?;
        let mut cores = Interpreter::new(model, layout)?;
        cores.work = (clock.as_ref()).map(|_| vec![Work::default(); model.cores.len()]);
        let observers = Observers {
            clock,
            ..Observers::default()
        };
        Ok(Self {
            model,
            layout,
            machine: Machine::new(Arc::clone(&layout.config), options.schedule_seed, observers),
            cores,
            budget: options.budget.unwrap_or(u64::MAX),
            launches: 0,
            last_launch: None,
            warnings: Warnings::default(),
            resting_objects: Vec::new(),
        })
    }

    /// Has each launch fill the design's trace buffer, if it has one. Call it before the first.
    #[cfg_attr(not(feature = "sim"), expect(dead_code))]
    pub fn fill_trace_buffer(&mut self) {
        let model = self.model;
        if model.trace_span().is_some() {
            let units =
                TraceUnits::new(Costs::of(model.device.generation()), model.functions.len());
            self.machine.observer.trace = Some(units.into());
            self.cores.work = Some(vec![Work::default(); model.cores.len()]);
        }
    }

    /// Runs the sequence to its end, and returns the warnings that are new. After an error, such as
    /// the report of a hang, the runner is of no further use.
    pub fn launch<E: Executor>(
        &mut self,
        executor: &mut E,
        launch: Launch,
        deadline: Option<Instant>,
    ) -> Result<Vec<Diagnostic>> {
        let actions = self.actions(launch)?;
        if self.launches == 0 {
            let first = match actions.list.first() {
                Some(&(Action::Configure(pdi), _)) => pdi,
                _ => Some(PdiId(0)),
            };
            self.machine.configure(&mut self.cores, executor, first)?;
            self.resting_objects = self.state().objects_in_pools();
        }
        self.launches += 1;
        self.cores.begin_launch();
        (self.machine.observer.clock.iter_mut()).for_each(|it| it.begin_launch());
        if let Some(units) = &mut self.machine.observer.trace {
            let (declared, config) = (&self.model.trace, &self.layout.config);
            let setups = declared.units(config, &actions.trace_registers);
            units.begin_launch(config, &self.machine.dmas, &setups, declared.buffer.clone());
        }
        let next = if self.launches == 1 {
            0
        } else {
            actions.set_up
        };
        self.machine.start(actions, next, executor)?;

        let outcome = self.run_and_settle(executor, deadline);
        self.warn_of_hazards();
        let new = self.warnings.take();
        match outcome {
            Ok(()) => Ok(new),
            Err(error) if error.is_fault() && self.launches > 1 => {
                let note = format!(
                    "this is launch {}; the array keeps its state between launches",
                    self.launches
                );
                Err(error.note(note).and(new))
            }
            Err(error) => Err(error.and(new)),
        }
    }

    /// Gives the array to another design. The next launch loads this one again, and counts as the first.
    #[cfg(feature = "sim")]
    pub fn unload(&mut self, executor: &mut impl Executor) {
        self.machine.unload(executor);
        self.launches = 0;
    }

    pub fn have_all_cores_ended(&self) -> bool {
        (0..self.model.cores.len()).all(|it| self.cores.has_ended(it))
    }

    /// What was recorded so far, in the Chrome JSON format that Perfetto opens.
    #[cfg_attr(not(feature = "sim"), expect(dead_code))]
    pub fn timeline(&self) -> Option<String> {
        Some(self.state().timeline(self.machine.observer.clock.as_ref()?))
    }

    /// Of the latest launch, if that was recorded and has ended.
    #[cfg_attr(not(feature = "sim"), expect(dead_code))]
    pub fn profile(&self) -> Option<Profile> {
        let clock = self.machine.observer.clock.as_ref()?;
        let profiler = Profiler {
            state: self.state(),
            clock,
            totals: clock.totals.as_ref()?,
        };
        let profile = profiler.profile();
        let advice = profiler.advice(&profile);
        Some(Profile { advice, ..profile })
    }

    fn state(&self) -> State<'_> {
        State {
            model: self.model,
            layout: self.layout,
            machine: &self.machine,
            cores: &self.cores,
            warnings: &self.warnings,
        }
    }

    fn actions(&mut self, launch: Launch) -> Result<Rc<Actions>> {
        if self.last_launch.as_ref() == Some(&launch) {
            return Ok(Rc::clone(&self.machine.sequencer.actions));
        }
        let actions = match &launch.control_code {
            Some(bytes) => self.model.actions_of(bytes, launch.scalars.as_deref())?,
            None => self.model.actions(launch.scalars.as_deref())?,
        };
        self.last_launch = Some(launch);
        Ok(Rc::new(actions))
    }

    fn warn_of_hazards(&mut self) {
        for (hazard, span) in std::mem::take(&mut self.machine.observer.new_hazards) {
            self.state().warn_of(hazard, span, self.launches == 1);
        }
        self.state().warn_of_races();
    }

    fn run_and_settle<E: Executor>(
        &mut self,
        executor: &mut E,
        deadline: Option<Instant>,
    ) -> Result<()> {
        self.run_to_end(executor, deadline)?;
        (self.machine.observer.clock.iter_mut()).for_each(|it| it.end_launch());
        self.warn_of_hazards();
        self.state().warn_of_overlay();
        self.state().warn_of_unawaited_outputs();
        if let Some(units) = &mut self.machine.observer.trace {
            let is_written = units.end_launch(executor);
            self.state().note_trace(is_written);
        }
        let settled = self
            .machine
            .run_for(&mut self.cores, executor, SETTLING_STEPS);
        let too_late = |error: Error| match error.is_certain() {
            true => error.in_doubt("this happens only after the sequence has ended"),
            false => error,
        };
        if settled.map_err(too_late)? == Status::AtRest {
            // What a set-up leaves behind is meant to stay.
            if self.launches == 1 && self.machine.sequencer.actions.set_up > 0 {
                self.resting_objects = self.state().objects_in_pools();
            }
            self.state().warn_of_leftovers(&self.resting_objects);
        }
        Ok(())
    }

    fn run_to_end<E: Executor>(
        &mut self,
        executor: &mut E,
        deadline: Option<Instant>,
    ) -> Result<()> {
        let mut fast_forward = FastForward::default();
        while !self.machine.sequencer.rest().is_empty() {
            if deadline.is_some_and(|it| Instant::now() > it) {
                let error = Error::new(
                    ErrorKind::Timeout,
                    "the simulated run did not finish in time",
                );
                let error = error.help("allow more time, or look for a loop that never ends");
                return Err(self.state().with_busy_cores(error));
            }
            if self.machine.steps > self.budget {
                let message = format!("a run takes more than {} steps", self.budget);
                let error = Error::new(ErrorKind::Unsupported, message);
                return Err(self.state().with_busy_cores(error));
            }
            let (machine, cores) = (&mut self.machine, &mut self.cores);
            let is_stuck = match machine.run_for(cores, executor, SLICE_STEPS)? {
                Status::Running if machine.is_spinning::<E>(cores) => true,
                Status::Running if !E::HAS_DATA => {
                    fast_forward.run(machine, cores, executor)? == Status::AtRest
                }
                status => status == Status::AtRest,
            };
            if is_stuck && !machine.allow_slack() {
                return Err(self.state().explain_hang(E::HAS_DATA));
            }
        }
        Ok(())
    }
}
