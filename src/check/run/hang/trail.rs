//! The trail of waits, from the sequence to whoever holds it up.

use crate::arch::{Bundle, LockAction, LockId, Port, Slot, TileId};
use crate::check::run::state::State;
use crate::design::ir::CoreEffect;
use crate::diagnostic::Span;
use crate::machine::{Action, Actor, DmaId, Wait};

/// Each actor waits for the next.
pub(super) struct Trail {
    pub steps: Vec<(Actor, Wait)>,
    /// The step that the last one waits for, if the waits go round.
    pub cycle: Option<usize>,
}

impl State<'_> {
    pub(super) fn trail(&self) -> Trail {
        let mut steps: Vec<(Actor, Wait)> = Vec::new();
        let mut next = Some(Actor::Sequence);
        while let Some(actor) = next {
            if let Some(cycle) = steps.iter().position(|it| it.0 == actor) {
                return Trail {
                    steps,
                    cycle: Some(cycle),
                };
            }
            let wait = self.wait_of(actor);
            steps.push((actor, wait));
            // Prefer one that is itself waiting, since that leads further.
            let helpers = self.helpers(actor, wait).into_iter();
            next = helpers.min_by_key(|&it| (it == actor, self.wait_of(it) == Wait::Idle));
        }
        Trail { steps, cycle: None }
    }

    /// Those who could end a wait.
    fn helpers(&self, actor: Actor, wait: Wait) -> Vec<Actor> {
        let streams = &self.machine.streams;
        match (actor, wait) {
            (_, Wait::Token(id))
                if self.machine.dmas[id].tasks.iter().all(|it| !it.issue_token) =>
            {
                Vec::new()
            }
            (_, Wait::Token(id) | Wait::Queue(id) | Wait::Descriptor(id, _)) => {
                vec![Actor::Dma(id)]
            }
            (_, Wait::Lock(wanted)) => self
                .machine
                .actors()
                .filter(|&it| self.gives(it, wanted.lock))
                .collect(),
            (_, Wait::Room(sink)) => Vec::from_iter(streams.sinks[sink].reader),
            (_, Wait::Packet(source)) => Vec::from_iter(streams.sources[source].writer),
            (_, Wait::Data(Some(sink))) => {
                let sink = &streams.sinks[sink];
                let sources = sink
                    .sources
                    .iter()
                    .filter(|&&it| sink.owner.is_none_or(|owner| owner == it));
                sources
                    .filter_map(|&it| streams.sources[it].writer)
                    .collect()
            }
            (Actor::Core(core), Wait::CascadeRoom) => {
                Vec::from_iter(self.machine.ports[core].downstream.map(Actor::Core))
            }
            (Actor::Core(core), Wait::CascadeData) => {
                Vec::from_iter(self.machine.ports[core].upstream.map(Actor::Core))
            }
            (Actor::Dma(id), Wait::Idle) => {
                Vec::from_iter(self.next_push(id).map(|_| Actor::Sequence))
            }
            _ => Vec::new(),
        }
    }

    /// Whether an actor's program releases or sets a lock anywhere.
    fn gives(&self, actor: Actor, lock: LockId) -> bool {
        match actor {
            Actor::ControlPort(_) => false,
            Actor::Sequence => {
                (self.machine.sequencer.rest().iter()).any(|(action, _)| match action {
                    Action::SetLock(it, _) => *it == lock,
                    Action::WriteDescriptor(_, it) => it.release.is_some_and(|it| it.lock == lock),
                    _ => false,
                })
            }
            Actor::Core(core) => {
                self.model.cores[core]
                    .code
                    .effects()
                    .any(|(effect, _)| match *effect {
                        CoreEffect::Lock(it) => it.lock == lock && it.action == LockAction::Release,
                        CoreEffect::Release { port, count } => {
                            let given =
                                self.cores.fifos(core)[port].lock_use(LockAction::Release, count);
                            given.is_some_and(|it| it.lock == lock)
                        }
                        _ => false,
                    })
            }
            Actor::Dma(id) => {
                let dma = &self.machine.dmas[id];
                let queued = dma.tasks.iter().map(|it| it.first);
                let started = self
                    .layout
                    .starts
                    .iter()
                    .filter(|it| it.channel == dma.channel);
                let slots: Vec<Slot> = queued
                    .chain(started.map(|it| it.first))
                    .map(|it| dma.slot(it))
                    .collect();
                let chains = slots
                    .into_iter()
                    .flat_map(|it| self.machine.table.chain(it))
                    .map(|it| it.1);
                let mut descriptors = chains.chain(dma.last.iter().map(|it| &*it.descriptor));
                descriptors.any(|it| it.release.is_some_and(|it| it.lock == lock))
            }
        }
    }

    /// Where the sequence would queue the channel's next task.
    pub(super) fn next_push(&self, id: DmaId) -> Option<Span> {
        self.machine
            .sequencer
            .rest()
            .iter()
            .find_map(|(action, span)| match *action {
                Action::Push { endpoint, .. } => (self.layout.channel(endpoint)
                    == Some(self.machine.dmas[id].channel))
                .then_some(*span),
                _ => None,
            })
    }

    /// Where an actor stands.
    pub(super) fn whereabouts(&self, actor: Actor) -> Span {
        match actor {
            Actor::Sequence => self.machine.sequencer.rest()[0].1,
            Actor::Core(core) if self.wait_of(actor) == Wait::Idle => self.model.cores[core].span,
            Actor::Core(core) => self.cores.span(core),
            Actor::ControlPort(port) => self.machine.control_ports[port].span,
            Actor::Dma(id) => {
                let dma = &self.machine.dmas[id];
                let current = dma
                    .tasks
                    .front()
                    .and_then(|it| self.machine.table.get(dma.slot(it.current)));
                let span = current
                    .map(|it| it.span)
                    .or(dma.last_push)
                    .or(self.dma_span(id));
                span.unwrap_or_else(|| self.whereabouts(Actor::Sequence))
            }
        }
    }

    /// What the machine does not model, if that may be all that holds up the run.
    pub(super) fn unmodelled(&self, trail: &Trail, kernels_ran: bool) -> Option<(Span, String)> {
        trail.steps.iter().find_map(|&(actor, wait)| {
            let why = match wait {
                _ if self.waits_on_other_port(wait) => "depends on a port that is not modelled",
                _ if !kernels_ran && self.kernel_could_end(actor, wait) => {
                    "depends on a kernel's own use of locks, streams or cascades"
                }
                _ => return None,
            };
            Some((
                self.whereabouts(actor),
                format!("whether {} gets past this {why}", self.actor_name(actor)),
            ))
        })
    }

    fn waits_on_other_port(&self, wait: Wait) -> bool {
        let is_other = |port: Port| port.bundle == Bundle::Other;
        match wait {
            Wait::Room(sink) => is_other(self.machine.streams.sinks[sink].port),
            Wait::Data(Some(sink)) => (self.machine.streams.sinks[sink].sources.iter())
                .any(|&it| is_other(self.machine.streams.sources[it].port)),
            _ => false,
        }
    }

    fn kernel_could_end(&self, actor: Actor, wait: Wait) -> bool {
        let calls_kernels = |core: usize| self.model.cores[core].first_call().is_some();
        let helpers = self.helpers(actor, wait);
        match wait {
            // A kernel can name only a lock that the design numbers.
            Wait::Lock(wanted) => {
                let lock = &self.layout.locks[wanted.lock];
                let position = |tile: TileId| self.model.tiles[tile].position;
                let reaches = |core: usize| {
                    let ends = position(self.model.cores[core].tile).zip(position(lock.tile));
                    ends.is_none_or(|(core, lock)| core.reaches(lock))
                };
                helpers.is_empty()
                    && lock.id.is_some()
                    && (0..self.model.cores.len()).any(|it| reaches(it) && calls_kernels(it))
            }
            Wait::Room(_)
            | Wait::Data(_)
            | Wait::Packet(_)
            | Wait::CascadeRoom
            | Wait::CascadeData => helpers
                .iter()
                .any(|&it| matches!(it, Actor::Core(core) if calls_kernels(core))),
            _ => false,
        }
    }
}
