//! The trail of waits, from the sequence to whoever holds it up.

use crate::arch::{LockAction, LockId, LockUse};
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
    pub(super) fn helpers(&self, actor: Actor, wait: Wait) -> Vec<Actor> {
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
        let mut uses = self.lock_uses(actor).into_iter();
        uses.any(|it| it.lock == lock && it.action == LockAction::Release)
    }

    /// All in an actor's program, whatever their values. Setting a lock counts as a release.
    pub(super) fn lock_uses(&self, actor: Actor) -> Vec<LockUse> {
        let any = |lock, action| {
            Some(LockUse {
                lock,
                action,
                value: 1,
            })
        };
        match actor {
            Actor::ControlPort(_) => Vec::new(),
            Actor::Sequence => {
                let actions = self.machine.sequencer.rest().iter();
                Vec::from_iter(actions.filter_map(|(action, _)| match *action {
                    Action::SetLock(lock, _) => any(lock, LockAction::Release),
                    Action::WriteDescriptor(_, ref it) => it.release,
                    _ => None,
                }))
            }
            Actor::Core(core) => {
                let (effects, fifos) = (
                    self.model.cores[core].code.effects(),
                    self.cores.fifos(core),
                );
                Vec::from_iter(effects.filter_map(|(effect, _)| match *effect {
                    CoreEffect::Lock(it) => any(it.lock, it.action),
                    CoreEffect::Acquire { port, count } => {
                        fifos[port].lock_use(LockAction::Take, count)
                    }
                    CoreEffect::Release { port, count } => {
                        fifos[port].lock_use(LockAction::Release, count)
                    }
                    _ => None,
                }))
            }
            Actor::Dma(id) => {
                let (dma, table) = (&self.machine.dmas[id], &self.machine.table);
                let started = self
                    .layout
                    .starts
                    .iter()
                    .filter(|it| it.channel == dma.channel);
                let firsts = dma.upcoming(table).chain(started.map(|it| it.first));
                let chains = firsts
                    .flat_map(|it| table.chain(dma.slot(it)))
                    .map(|it| it.1);
                let descriptors = chains
                    .chain(dma.running(table))
                    .chain(dma.last.iter().map(|it| &*it.descriptor));
                descriptors
                    .flat_map(|it| [it.acquire, it.release])
                    .flatten()
                    .collect()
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
                let span = (dma.running(&self.machine.table))
                    .map(|it| it.span)
                    .or(dma.last_push)
                    .or(self.dma_span(id));
                span.unwrap_or_else(|| self.whereabouts(Actor::Sequence))
            }
        }
    }
}
