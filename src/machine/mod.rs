//! The array, at the level of locks, buffer descriptors and streams.
//!
//! The sequence, each core and each DMA channel is an *actor* that runs until it must wait. When
//! none can run and the sequence has not ended, what they wait for explains the hang.

mod control;
mod copy;
mod cores;
mod dma;
mod hang;
mod hazards;
mod layout;
mod locks;
mod names;
mod network;
mod ports;
mod scheduler;
mod sequencer;
mod substrate;
mod table;
mod timeline;
mod transport;

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

pub(crate) use self::layout::{Layout, Placement};
pub(crate) use self::substrate::*;

use self::cores::{Core, FifoUse};
use self::dma::{Dma, DmaId};
use self::hazards::Warnings;
use self::locks::Semaphore;
use self::network::Network;
use self::ports::Ports;
use self::scheduler::{Actor, Scheduler, Wait};
use self::sequencer::Sequencer;
use self::table::Table;
use self::timeline::Timeline;
use crate::design::ir::Thread;
use crate::design::sequence::Script;
use crate::design::{Bundle, Channel, FifoPort, Model, Port};
use crate::diagnostic::{Diagnostic, Error, ErrorKind, Result, Span};

/// How long the array may run by itself, before and after a sequence. Some cores never come to rest.
const SETTLING_WORK: u64 = 1 << 18;
/// The work between two looks at the time.
const SLICE_WORK: u64 = 1 << 16;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Options {
    /// Tries another legal order than the usual one.
    pub schedule_seed: Option<u64>,
    /// Keeps a timeline.
    pub record: bool,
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
pub(crate) struct Machine<'a> {
    model: &'a Model,
    layout: &'a Layout,
    scheduler: Scheduler,
    sequencer: Sequencer,
    cores: Vec<Core<'a>>,
    dmas: Vec<Dma>,
    dma_ids: HashMap<Channel, DmaId>,
    locks: Vec<Semaphore>,
    table: Table,
    network: Network,

    /// How many have begun, and the one whose script the sequencer has.
    launches: u64,
    last_launch: Option<Launch>,
    work: u64,
    budget: u64,
    warnings: Warnings,
    timeline: Option<Timeline>,
    /// What cores loaded, and how many objects each pool held, before the first sequence.
    early_loads: Vec<(Memory, Span)>,
    resting_objects: Vec<i64>,

    /// Kept only to save allocating.
    scratch: Vec<u8>,
    arguments: Vec<Value>,
}

/// Why the actors have stopped.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Pause {
    /// None can run.
    AtRest,
    OutOfWork,
    SequenceEnded,
}

impl<'a> Machine<'a> {
    /// The substrate's tile buffers must start zeroed. The first launch writes initial values.
    pub fn new(model: &'a Model, layout: &'a Layout, options: Options) -> Result<Self> {
        let mut machine = Self {
            model,
            layout,
            scheduler: Scheduler::new(options.schedule_seed),
            sequencer: Sequencer::default(),
            cores: Vec::new(),
            dmas: Vec::new(),
            dma_ids: HashMap::new(),
            locks: (layout.locks.iter().map(|it| Semaphore::new(it.initial))).collect(),
            table: Table::new(model.tiles.len()),
            network: Network::new(&layout.flows),
            launches: 0,
            last_launch: None,
            work: 0,
            budget: options.budget.unwrap_or(u64::MAX),
            warnings: Warnings::default(),
            timeline: options.record.then(|| Timeline::new(&layout.locks)),
            early_loads: Vec::new(),
            resting_objects: Vec::new(),
            scratch: Vec::new(),
            arguments: Vec::new(),
        };
        machine.configure_channels();
        for channel in layout.flows.iter().flat_map(|it| it.channels()) {
            machine.dma(channel);
        }
        (0..model.cores.len()).try_for_each(|core| machine.add_core(core))?;
        Ok(machine)
    }

    fn configure_channels(&mut self) {
        for (slot, descriptor) in &self.layout.descriptors {
            self.table.write(*slot, Arc::clone(descriptor));
        }
        self.layout.starts.iter().for_each(|it| self.start(it));
    }

    fn initialise_buffers(&self, substrate: &mut impl Substrate) {
        for (buffer, index) in self.layout.buffers.iter().zip(0..) {
            if buffer.initial.is_some()
                && let Some(memory) = substrate.bytes(Memory::Tile(index))
            {
                buffer.initialise(memory);
            }
        }
    }

    fn add_core(&mut self, index: usize) -> Result<()> {
        let (model, layout, actor) = (self.model, self.layout, Actor::Core(index));
        let core = &model.cores[index];
        let fifo_use = |&FifoPort { fifo, end, .. }: &FifoPort| {
            let pool = layout.ends[fifo][end].pool.map(|it| &layout.pools[it]);
            let what = "a core's use of a FIFO that has no objects on its side";
            (pool
                .filter(|it| !it.objects.is_empty())
                .map(|it| FifoUse::new(fifo, it, end == 0)))
            .ok_or_else(|| model.unsupported(model.fifos[fifo].span, what))
        };
        let port = Port {
            tile: core.tile,
            bundle: Bundle::Core,
            index: 0,
        };
        let cascades = || model.cascades.iter();
        let ports = Ports {
            source: self.network.attach_writer(port, actor),
            sink: self.network.attach_reader(port, actor),
            upstream: (cascades().find(|it| it.1 == core.tile)).and_then(|it| model.core_on(it.0)),
            downstream: (cascades().find(|it| it.0 == core.tile))
                .and_then(|it| model.core_on(it.1)),
            ..Ports::default()
        };
        self.cores.push(Core {
            thread: Thread::new(&core.code),
            fifos: core.ports.iter().map(fifo_use).collect::<Result<_>>()?,
            ports,
            request: None,
        });
        self.scheduler.wake(actor);
        Ok(())
    }

    /// Runs the sequence to its end, and returns the warnings that are new. After an error, such as
    /// the report of a hang, the machine is of no further use.
    pub fn launch<S: Substrate>(
        &mut self,
        substrate: &mut S,
        launch: Launch,
        deadline: Option<Instant>,
    ) -> Result<Vec<Diagnostic>> {
        let script = self.script(launch)?;
        if self.launches == 0 {
            self.load(substrate)?;
        }
        self.launches += 1;
        self.dmas.iter_mut().for_each(|it| it.moved_words = 0);
        (self.cores.iter_mut().flat_map(|it| &mut it.fifos)).for_each(|it| it.released = 0);
        self.sequencer = Sequencer {
            script,
            ..Sequencer::default()
        };
        self.scheduler.wake(Actor::Sequence);

        let outcome = self.run_to_end(substrate, deadline);
        outcome.map_err(|error| error.and(self.warnings.pending.drain(..)))?;
        self.warn_of_unawaited_outputs();
        if S::HAS_DATA {
            self.note_trace();
        }
        if self.run(substrate, SETTLING_WORK)? == Pause::AtRest {
            self.warn_of_leftovers();
        }
        Ok(std::mem::take(&mut self.warnings.pending))
    }

    fn script(&mut self, launch: Launch) -> Result<Rc<Script>> {
        if self.last_launch.as_ref() == Some(&launch) {
            return Ok(Rc::clone(&self.sequencer.script));
        }
        let script = match &launch.control_code {
            Some(bytes) => control::script(self.model, bytes)?,
            None => self.model.script(launch.scalars.as_deref())?,
        };
        self.last_launch = Some(launch);
        Ok(Rc::new(script))
    }

    /// Cores start as soon as a design is loaded, long before its first sequence.
    fn load(&mut self, substrate: &mut impl Substrate) -> Result<()> {
        self.initialise_buffers(substrate);
        self.run(substrate, SETTLING_WORK)?;
        self.resting_objects = self.objects_in_pools();
        Ok(())
    }

    fn run_to_end(
        &mut self,
        substrate: &mut impl Substrate,
        deadline: Option<Instant>,
    ) -> Result<()> {
        let mut stalled = None;
        while let Some(&(_, span)) = self.sequencer.rest().first() {
            if deadline.is_some_and(|it| Instant::now() > it) {
                let error = Error::new(
                    ErrorKind::Timeout,
                    "the simulated run did not finish in time",
                );
                return Err(self
                    .with_busy_cores(error, span)
                    .help("allow more time, or look for a loop that never ends"));
            }
            if self.work > self.budget {
                let error = Error::new(
                    ErrorKind::Unsupported,
                    format!("a run takes more than {} steps", self.budget),
                );
                return Err(self.with_busy_cores(error, span));
            }
            let is_stuck = match self.run(substrate, SLICE_WORK)? {
                Pause::OutOfWork => self.scheduler.ready().all(|it| self.is_inert(it)),
                pause => pause == Pause::AtRest,
            };
            if !is_stuck {
                continue;
            }
            if std::mem::replace(&mut self.network.has_slack, true) {
                return Err(self.explain_hang(substrate));
            }
            stalled = self.sequencer.rest().first().map(|it| it.1);
            for actor in self.actors() {
                self.scheduler.wake(actor);
            }
        }
        stalled.into_iter().for_each(|it| self.warn_of_slack(it));
        Ok(())
    }

    /// Gives the actors their turns, for about so many steps.
    fn run(&mut self, substrate: &mut impl Substrate, work: u64) -> Result<Pause> {
        let (limit, was_running) = (self.work + work, !self.sequencer.rest().is_empty());
        while self.work < limit {
            let Some(actor) = self.scheduler.next() else {
                return Ok(Pause::AtRest);
            };
            self.work += 1;
            let wait = match actor {
                Actor::Sequence => self.run_sequence(substrate)?,
                Actor::Core(core) => self.run_core(substrate, core)?,
                Actor::Dma(id) => self.run_dma(substrate, id)?,
            };
            self.scheduler.suspend(actor, wait);
            if actor == Actor::Sequence && was_running && self.sequencer.rest().is_empty() {
                return Ok(Pause::SequenceEnded);
            }
        }
        Ok(Pause::OutOfWork)
    }

    fn with_busy_cores(&self, error: Error, waiting: Span) -> Error {
        let error = error.label(self.model.place(waiting), "the sequence is here");
        let is_busy = |&core: &usize| self.scheduler.wait_of(Actor::Core(core)) == Wait::Turn;
        (0..self.cores.len())
            .filter(is_busy)
            .take(2)
            .fold(error, |error, core| {
                let place = self.model.place(self.cores[core].thread.span());
                error.label(
                    place,
                    format!("{} is still running", self.model.core_name(core)),
                )
            })
    }

    fn dma_ids(&self) -> impl Iterator<Item = DmaId> + use<> {
        (0..self.dmas.len() as u32).map(DmaId)
    }

    fn actors(&self) -> impl Iterator<Item = Actor> + use<> {
        let cores = (0..self.cores.len()).map(Actor::Core);
        std::iter::once(Actor::Sequence)
            .chain(cores)
            .chain(self.dma_ids().map(Actor::Dma))
    }
}
