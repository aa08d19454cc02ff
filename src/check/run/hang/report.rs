//! Describes the trail of a hang: who waits for what, and how far each has got.

use super::trail::Trail;
use crate::arch::{LockAction, LockUse};
use crate::check::run::state::State;
use crate::design::FifoUse;
use crate::diagnostic::{Diagnostic, counted, listed};
use crate::machine::{Actor, DmaId, Wait};

/// Only the two ends of a long trail are shown.
const SHOWN_AT_EACH_END: usize = 3;

impl State<'_> {
    /// Adds the waits of the trail to the report of its cause.
    pub(super) fn report(&self, mut report: Diagnostic, trail: &Trail) -> Diagnostic {
        // The channels of FIFOs only pass a wait on, and the design never mentions them.
        let is_written = |&&(actor, _): &&(Actor, Wait)| match actor {
            Actor::Dma(id) => self.layout.fifo_on(self.machine.dmas[id].channel).is_none(),
            _ => true,
        };
        let steps: Vec<_> = trail.steps.iter().filter(is_written).collect();
        let hidden = SHOWN_AT_EACH_END..steps.len().saturating_sub(SHOWN_AT_EACH_END);
        for (index, &&(actor, wait)) in steps.iter().enumerate().rev() {
            let place = self.model.place(self.whereabouts(actor));
            if !hidden.contains(&index)
                && report.labels.iter().all(|it| it.place != place)
                && let Some(what) = self.awaited(actor, wait)
            {
                report = report.label(
                    place,
                    format!("{} waits for {what}", self.actor_name(actor)),
                );
            }
        }

        let mut names: Vec<_> = trail.steps.iter().map(|it| self.actor_name(it.0)).collect();
        names.extend(trail.cycle.map(|it| names[it].clone()));
        names.dedup();
        if names.len() > 2 {
            report = report.note(format!("each waits for the next: {}", names.join(" -> ")));
        }
        let cores = steps.iter().rev().filter_map(|it| match it.0 {
            Actor::Core(core) => self.progress(core),
            _ => None,
        });
        cores.take(SHOWN_AT_EACH_END).fold(report, Diagnostic::note)
    }

    fn awaited(&self, actor: Actor, wait: Wait) -> Option<String> {
        Some(match wait {
            Wait::Lock(wanted) => {
                if let Actor::Core(core) = actor
                    && let Some((fifo, more)) = self.awaited_objects(core, wanted)
                {
                    let objects = counted(more, if fifo.fills { "free object" } else { "object" });
                    return Some(format!(
                        "{objects} of @{}",
                        self.model.fifos[fifo.fifo].name
                    ));
                }
                let bound = if wanted.action == LockAction::Take {
                    "at least"
                } else {
                    "exactly"
                };
                let (name, value) = (
                    self.lock_name(wanted.lock),
                    self.machine.locks.value(wanted.lock),
                );
                format!("{name} to be {bound} {}; it is {value}", wanted.value)
            }
            Wait::Token(id) => {
                let moved = self.machine.dmas[id].moved_words;
                let expected = self.amount(
                    id,
                    moved.saturating_add(self.machine.dmas[id].words_to_token(&self.machine.table)),
                );
                let verb = if self.machine.dmas[id].sink.is_some() {
                    "arrived"
                } else {
                    "went"
                };
                format!(
                    "{}: {} of {expected} {verb}",
                    self.dma_name(id),
                    self.elements(id, moved)
                )
            }
            Wait::Room(_) => "its receiver to take more".into(),
            Wait::Packet(_) => "another sender's packet to end".into(),
            Wait::Data(_) => "data from its stream".into(),
            Wait::CascadeRoom => "room in its cascade".into(),
            Wait::CascadeData => "data from its cascade".into(),
            _ => return None,
        })
    }

    /// The FIFO that a core is acquiring, and how many more objects it wants.
    pub(super) fn awaited_objects(
        &self,
        core: usize,
        wanted: LockUse,
    ) -> Option<(&FifoUse<'_>, u64)> {
        self.cores.fifos(core).iter().find_map(|fifo| {
            let one = fifo.lock_use(LockAction::Take, 1)?;
            (one.lock == wanted.lock).then(|| (fifo, (wanted.value / one.value) as u64))
        })
    }

    /// How many objects a core has got through, since the counts are where most mistakes show.
    fn progress(&self, core: usize) -> Option<String> {
        let fifos = self.cores.fifos(core);
        let count =
            |it: &FifoUse<'_>| format!("{} of @{}", it.released, self.model.fifos[it.fifo].name);
        let counts: Vec<_> = fifos.iter().map(count).collect();
        (fifos.iter().any(|it| it.released > 0)).then(|| {
            format!(
                "{} has released {}",
                self.model.core_title(core),
                listed(&counts)
            )
        })
    }

    /// Such as `1024 elements`.
    pub(super) fn amount(&self, id: DmaId, words: u64) -> String {
        counted(self.elements(id, words), "element")
    }

    fn elements(&self, id: DmaId, words: u64) -> u64 {
        let dma = &self.machine.dmas[id];
        let prepared = dma
            .transfer
            .as_ref()
            .map(|it| &it.prepared)
            .or(dma.last.as_ref());
        prepared.map_or(words, |it| it.descriptor.elements_in(words))
    }
}
