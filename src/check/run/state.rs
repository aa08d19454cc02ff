//! A look at a run, with the design's own names for the parts of the machine.

use std::cell::RefCell;
use std::collections::HashSet;

use crate::arch::{LockId, TileKind};
use crate::design::{Interpreter, Layout, Model};
use crate::diagnostic::{Code, Diagnostic, Error, Span};
use crate::machine::{Actor, Clock, DmaId, Event, Hazard, Machine, Observer, TraceUnits, Wait};

#[derive(Debug, Default)]
pub(super) struct Observers {
    pub clock: Option<Clock>,
    pub trace: Option<Box<TraceUnits>>,
    pub new_hazards: Vec<(Hazard, Span)>,
    pub seen_hazards: HashSet<(Hazard, Span)>,
}

impl Observer for Observers {
    #[inline]
    fn observe(&mut self, event: Event<'_>) {
        if let Event::Hazard(hazard, span) = event {
            let is_new = self.seen_hazards.insert((hazard, span));
            self.new_hazards.extend(is_new.then_some((hazard, span)));
            return;
        }
        if let Some(clock) = &mut self.clock {
            clock.observe(event);
        }
        if let Some(trace) = &mut self.trace {
            trace.observe(event);
        }
    }

    #[inline]
    fn counts_work(&self) -> bool {
        self.clock.is_some() || self.trace.is_some()
    }
}

/// Each is given once in the life of a runner.
#[derive(Debug, Default)]
pub(super) struct Warnings {
    pending: RefCell<Vec<Diagnostic>>,
    given: RefCell<HashSet<(Code, Span)>>,
}

impl Warnings {
    pub fn add(&self, code: Code, span: Span, warning: impl FnOnce() -> Diagnostic) {
        /// A large design repeats one mistake on every column.
        const MAX_OF_A_KIND: usize = 3;
        if self.count(code) < MAX_OF_A_KIND && self.given.borrow_mut().insert((code, span)) {
            self.pending.borrow_mut().push(warning().coded(code));
        }
    }

    pub fn count(&self, code: Code) -> usize {
        self.given.borrow().iter().filter(|it| it.0 == code).count()
    }

    pub fn take(&self) -> Vec<Diagnostic> {
        self.pending.take()
    }
}

pub(super) struct State<'a> {
    pub model: &'a Model,
    pub layout: &'a Layout,
    pub machine: &'a Machine<Observers>,
    pub cores: &'a Interpreter<'a>,
    pub warnings: &'a Warnings,
}

impl State<'_> {
    pub fn actor_name(&self, actor: Actor) -> String {
        match actor {
            Actor::Sequence => "the sequence".into(),
            Actor::Core(core) => self.model.core_title(core),
            Actor::Dma(id) => self.dma_name(id),
            Actor::ControlPort(port) => format!(
                "the control port of {}",
                self.model.tile_name(self.machine.control_ports[port].tile)
            ),
        }
    }

    pub fn dma_name(&self, id: DmaId) -> String {
        self.layout.channel_name(self.machine.dmas[id].channel)
    }

    /// The FIFO or flow that a channel carries.
    pub fn dma_span(&self, id: DmaId) -> Option<Span> {
        let (mut flows, channel) = (self.layout.flows.iter(), self.machine.dmas[id].channel);
        let flow = flows.find(|flow| flow.channels().any(|it| it == channel))?;
        Some(flow.span)
    }

    /// Such as `lock %ready`, or `room in @out`.
    pub fn lock_name(&self, lock: LockId) -> String {
        let name = &self.layout.locks[lock].name;
        match self.layout.pool_of(lock) {
            Some((_, true)) => format!("room in {name}"),
            Some((_, false)) => format!("an object of {name}"),
            None => format!("lock {name}"),
        }
    }

    pub fn is_on_shim(&self, id: DmaId) -> bool {
        self.model.tiles[self.machine.dmas[id].channel.tile].kind == TileKind::Shim
    }

    pub fn wait_of(&self, actor: Actor) -> Wait {
        self.machine.scheduler.wait_of(actor)
    }

    /// Shows where a run that took too long had got to.
    pub fn with_busy_cores(&self, error: Error) -> Error {
        let waiting = self.model.place(self.machine.sequencer.rest()[0].1);
        let busy =
            (0..self.model.cores.len()).filter(|&it| self.wait_of(Actor::Core(it)) == Wait::Turn);
        busy.take(2).fold(
            error.label(waiting, "the sequence is here"),
            |error, core| {
                let message = format!("{} is still running", self.model.core_title(core));
                error.label(self.model.place(self.cores.span(core)), message)
            },
        )
    }
}
