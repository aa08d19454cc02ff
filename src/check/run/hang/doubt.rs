//! Why a hang of the machine may be none on a device.

use super::trail::Trail;
use crate::arch::{Bundle, LockAction, LockId, LockUse, Port, TileId};
use crate::check::run::state::State;
use crate::diagnostic::Span;
use crate::machine::{Action, Actor, Wait};

impl State<'_> {
    /// Why the run might end after all, in another order of events or with another aiecc.
    pub(super) fn doubt(&self, trail: &Trail) -> Option<String> {
        let merges =
            "packets from several senders merge here, and a device may order them otherwise";
        trail.steps.iter().find_map(|&(actor, wait)| match wait {
            Wait::Lock(wanted) => self.doubt_of_lock(actor, wanted),
            Wait::Route(_) | Wait::Data(_) if self.layout.flows.is_empty() && self.model.cores.is_empty() => {
                Some("the design sets up no flow and no core, so its sequence may be meant for another xclbin".into())
            }
            Wait::Packet(_) => Some(merges.to_owned()),
            Wait::Room(sink) => {
                let sources = &self.machine.streams.sinks[sink].sources;
                let writers = sources
                    .iter()
                    .filter_map(|&it| self.machine.streams.sources[it].writer);
                let mut others = writers.filter(|&it| it != actor);
                others.next().map(|_| merges.to_owned())
            }
            _ => None,
        })
    }

    fn doubt_of_lock(&self, actor: Actor, wanted: LockUse) -> Option<String> {
        let (lock, locks) = (wanted.lock, &self.machine.locks);
        let name = self.lock_name(lock);
        let another = |releases: bool| {
            let mut others = self.machine.actors().filter(|&it| it != actor);
            let is_meant =
                |it: &LockUse| it.lock == lock && (it.action == LockAction::Release) == releases;
            others.any(|it| self.lock_uses(it).iter().any(is_meant))
        };
        let has_risen = locks.released(lock) > 0
            || self.layout.locks[lock].initial > 0
            || self.sets(lock).contains(&1);
        if has_risen && another(false) {
            Some(format!(
                "several wait for {name}, and a device may serve them in another order"
            ))
        } else if self.sets(lock).iter().any(|&it| it > 1) {
            Some(format!(
                "the sequence sets {name} again with no wait between, and a device may act on each value"
            ))
        } else if wanted.action == LockAction::Match
            && locks.value(lock) > wanted.value
            && another(true)
        {
            Some(format!(
                "{name} has been raised past {}, which a device may see in time",
                wanted.value
            ))
        } else {
            let owner = self.layout.pool_of(lock)?.0.owner;
            let (fifo, is_shared) = (&self.model.fifos[owner], self.layout.is_shared(owner));
            (is_shared && fifo.consumers[0].depth > fifo.producer.depth).then(|| {
                format!("@{} shares memory, and newer releases of aiecc give it the larger of its depths", fifo.name)
            })
        }
    }

    /// How often the sequence has set a lock, in each stretch between two of its waits.
    fn sets(&self, lock: LockId) -> Vec<usize> {
        let sequencer = &self.machine.sequencer;
        let stretches =
            sequencer.actions.list[..sequencer.next].split(|it| matches!(it.0, Action::Await(_)));
        let is_set = |it: &&(Action, Span)| matches!(it.0, Action::SetLock(it, _) if it == lock);
        stretches
            .map(|it| it.iter().filter(is_set).count())
            .collect()
    }

    /// What the machine does not model, if that may be all that holds up the run.
    pub(super) fn unmodelled(&self, trail: &Trail, kernels_ran: bool) -> Option<(Span, String)> {
        trail.steps.iter().find_map(|&(actor, wait)| {
            let why = match wait {
                _ if self.waits_on_other_port(wait) => "depends on a port that is not modelled",
                Wait::Route(_) if self.may_use_overlay(actor) => {
                    "depends on the routes that aiecc adds to control ports"
                }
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

    fn may_use_overlay(&self, actor: Actor) -> bool {
        self.model.aiecc.has_control_overlay
            && matches!(actor, Actor::Dma(id) if self.is_on_shim(id))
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
