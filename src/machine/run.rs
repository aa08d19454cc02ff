//! Giving the actors their turns.

use std::rc::Rc;

use super::actions::Actions;
use super::array::{Machine, Sequencer};
use super::cores::Cores;
use super::events::Observer;
use super::memory::Memories;
use super::scheduler::Actor;
use crate::diagnostic::Result;

/// Why the machine has handed back control.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Status {
    /// It has taken the steps that it was allowed.
    Running,
    /// No actor can run.
    AtRest,
    /// The sequence has just ended. The array may still be running.
    SequenceEnded,
}

impl<O: Observer> Machine<O> {
    /// Gives the control processor a new sequence, from action `next` on.
    pub fn start(
        &mut self,
        actions: Rc<Actions>,
        next: usize,
        memories: &mut impl Memories,
    ) -> Result<()> {
        // A transfer that the last one left unfinished now meets other host buffers.
        for id in self.dma_ids() {
            if let Some(transfer) = &self.dmas[id].transfer {
                self.check_access(memories, id, &transfer.prepared, transfer.start as u64)?;
            }
        }
        self.dmas.iter_mut().for_each(|it| it.moved_words = 0);
        self.sequencer = Sequencer {
            actions,
            next,
            ..Sequencer::default()
        };
        self.scheduler.wake(Actor::Sequence);
        Ok(())
    }

    /// Runs for about so many steps. After an error the machine is of no further use.
    pub fn run_for<M: Memories>(
        &mut self,
        cores: &mut impl Cores<M>,
        memories: &mut M,
        steps: u64,
    ) -> Result<Status> {
        let (limit, was_running) = (self.steps + steps, !self.sequencer.rest().is_empty());
        while self.steps < limit {
            let Some(actor) = self.scheduler.next() else {
                return Ok(Status::AtRest);
            };
            self.steps += 1;
            let wait = match actor {
                Actor::Sequence => self.run_sequence(cores, memories)?,
                Actor::Core(core) => self.run_core(cores, memories, core)?,
                Actor::ControlPort(port) => self.run_control_port(cores, memories, port)?,
                Actor::Dma(id) => self.run_dma(memories, id)?,
            };
            self.scheduler.suspend(actor, wait);
            if actor == Actor::Sequence && was_running && self.sequencer.rest().is_empty() {
                return Ok(Status::SequenceEnded);
            }
        }
        Ok(Status::Running)
    }

    /// Whether all that still runs is cores that can end nobody's wait.
    pub fn is_spinning<M>(&self, cores: &impl Cores<M>) -> bool {
        let has_numbered_locks = self.config.locks.iter().any(|it| it.id.is_some());
        self.scheduler.ready.iter().all(|&actor| {
            matches!(actor, Actor::Core(core) if !cores.can_signal(core, has_numbered_locks || self.ports[core].is_connected()))
        })
    }

    /// Lets streams hold a few words, as a last resort for a sequence that is stuck. Returns whether
    /// they did not already.
    pub fn allow_slack(&mut self) -> bool {
        if std::mem::replace(&mut self.streams.has_slack, true) {
            return false;
        }
        self.sequencer.stalled = self.sequencer.rest().first().map(|it| it.1);
        self.actors().for_each(|it| self.scheduler.wake(it));
        true
    }
}
