//! Buffers that a core uses while something else may be changing them.

use super::state::State;
use crate::arch::{LockAction, LockId, Memory};
use crate::design::ir::CoreEffect;
use crate::design::{LateUse, StaleLoad};
use crate::diagnostic::{Code, Diagnostic, Span};

impl State<'_> {
    pub(super) fn warn_if_loaded_early(&self, memory: Memory, stored: Span) {
        let Some(&(_, loaded)) = self
            .cores
            .watch
            .early_loads
            .iter()
            .find(|it| it.0 == memory)
        else {
            return;
        };
        let (name, model) = (self.layout.memory_name(memory), self.model);
        self.warnings
            .add(Code::UnsynchronisedParameter, loaded, || {
                Diagnostic::warning(format!(
                    "a core reads {name} before the sequence has written it"
                ))
                .label(model.place(loaded), "read as soon as the design is loaded")
                .label(model.place(stored), "written later")
                .help("make the core wait first, on a runtime barrier or for its first input")
            });
    }

    pub(super) fn warn_of_races(&self) {
        let watch = &self.cores.watch;
        watch
            .late_uses
            .iter()
            .for_each(|it| self.warn_of_late_use(it));
        watch
            .stale_loads
            .iter()
            .for_each(|it| self.warn_of_stale_load(it));
    }

    fn warn_of_late_use(&self, late: &LateUse) {
        let model = self.model;
        self.warnings.add(Code::UseAfterRelease, late.used, || {
            let (core, fifo) = (model.core_title(late.core), &model.fifos[late.fifo].name);
            Diagnostic::warning(format!(
                "{core} uses an object of @{fifo} after releasing it"
            ))
            .label(
                model.place(late.used),
                "the FIFO's other end may have it by now",
            )
            .label(model.place(late.released), "the last release")
            .help("release the object after its last use, or use what the latest acquire gave")
        });
    }

    fn warn_of_stale_load(&self, stale: &StaleLoad) {
        let model = self.model;
        let warning = || {
            let (core, name) = (
                model.core_title(stale.core),
                self.layout.memory_name(stale.memory),
            );
            Diagnostic::warning(format!(
                "{core} reads {name} for its next pass before the sequence changes it"
            ))
            .label(model.place(stale.loaded), "this gets the old value")
            .label(model.place(stale.changed), "changed while the core waits")
        };
        match self.open_barrier(stale.core) {
            Some((lock, span)) => self.warnings.add(Code::OpenBarrier, stale.loaded, || {
                warning()
                    .label(model.place(span), format!("{} is still open from the last pass", self.lock_name(lock)))
                    .help("close the barrier in each pass: release it in the core, as IRON's `release_with_value` does")
            }),
            None => self.warnings.add(Code::UnsynchronisedParameter, stale.loaded, || {
                warning().help("make the core wait first in each pass, on a runtime barrier or for its input")
            }),
        }
    }

    /// A lock whose value a core waits for, and never changes.
    fn open_barrier(&self, core: usize) -> Option<(LockId, Span)> {
        let uses = || {
            let effects = self.model.cores[core].code.effects();
            effects.filter_map(|(effect, span)| match effect {
                CoreEffect::Lock(it) => Some((it.lock, it.action, span)),
                _ => None,
            })
        };
        let is_open = |lock| uses().all(|it| it.0 != lock || it.1 == LockAction::Match);
        uses().find(|it| is_open(it.0)).map(|it| (it.0, it.2))
    }
}
