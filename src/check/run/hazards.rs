//! What did not stop this launch, but may stop one on a device, or spoil the next.

use std::collections::HashSet;

use super::dma::DmaId;
use super::network::SLACK_WORDS;
use super::scheduler::Wait;
use super::{Machine, Memory};
use crate::arch::{DmaDirection, QUEUE_DEPTH, TileKind};
use crate::design::LockId;
use crate::design::ir::CoreEffect;
use crate::diagnostic::{Code, Diagnostic, Span, counted};

/// A large design repeats one mistake on every column.
const MAX_OF_A_KIND: usize = 3;

#[derive(Debug, Default)]
pub(super) struct Warnings {
    pub pending: Vec<Diagnostic>,
    said: HashSet<(Code, Span)>,
}

impl Warnings {
    /// Each is given once in the life of a machine.
    pub fn add(&mut self, code: Code, span: Span, warning: impl FnOnce() -> Diagnostic) {
        let is_worn = self.said.iter().filter(|it| it.0 == code).count() >= MAX_OF_A_KIND;
        if !is_worn && self.said.insert((code, span)) {
            self.pending.push(warning().coded(code));
        }
    }
}

impl Machine<'_> {
    pub(super) fn warn_of_race(&mut self, wait: Wait, span: Span) {
        let (Wait::Queue(id) | Wait::Descriptor(id, _)) = wait else {
            return;
        };
        let (name, model) = (self.dma_name(id), self.model);
        match wait {
            Wait::Descriptor(_, slot) => self.warnings.add(Code::DescriptorRace, span, || {
                Diagnostic::warning(format!(
                    "descriptor {} may be rewritten while {name} still uses it",
                    slot.number
                ))
                .label(
                    model.place(span),
                    "nothing waits for its last transfer to end",
                )
                .help("await that transfer first, or use another descriptor")
            }),
            _ if self.sequencer.script.polls_queues => {}
            _ => {
                // Later pushes on the channel would only say the same.
                let key = self.dma_span(id).unwrap_or(span);
                self.warnings.add(Code::QueueMayOverrun, key, || {
                    Diagnostic::warning(format!("the queue of {name} may overrun"))
                        .label(model.place(span), "dropped, unless an earlier transfer has ended by now")
                        .note(format!("a channel runs one task and queues {QUEUE_DEPTH}"))
                        .help("await an earlier transfer first, or merge transfers with a repeat count")
                });
            }
        }
    }

    pub(super) fn warn_if_loaded_early(&mut self, memory: Memory, stored: Span) {
        let Some(&(_, loaded)) = self.early_loads.iter().find(|it| it.0 == memory) else {
            return;
        };
        let (name, model) = (self.memory_name(memory), self.model);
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

    /// `stalled` is where the sequence was waiting.
    pub(super) fn warn_of_slack(&mut self, stalled: Span) {
        self.warnings.add(Code::StreamBuffering, stalled, || {
            Diagnostic::warning("this run ends only because streams hold a few words")
                .label(
                    self.model.place(stalled),
                    "every buffer on the way is full here",
                )
                .note(format!(
                    "up to {SLACK_WORDS} words were allowed; a device may hold as few as 8"
                ))
                .help("make the FIFOs deeper, or start the receiving transfer earlier")
        });
    }

    pub(super) fn note_trace(&mut self) {
        let traced = self.dma_ids().find(|&it| self.dmas[it].is_traced);
        if let Some(span) = self.model.trace.or_else(|| self.dma_span(traced?)) {
            self.warnings.add(Code::TraceIgnored, span, || {
                Diagnostic::remark("the simulator makes no hardware trace")
                    .label(self.model.place(span), "ignored")
                    .help("`--trace FILE` writes its own timeline")
            });
        }
    }

    /// Called as the sequence ends, which is when the host takes the run to be over.
    pub(super) fn warn_of_unawaited_outputs(&mut self) {
        for id in self.dma_ids() {
            let dma = &self.dmas[id];
            let is_output = self.is_on_shim(id) && dma.sink.is_some() && !dma.is_traced;
            if let Some(task) = dma.tasks.back().filter(|_| is_output) {
                let (name, span) = (self.dma_name(id), task.span);
                self.warnings.add(Code::UnawaitedOutput, span, || {
                    Diagnostic::warning(format!("the sequence ends without waiting for {name}"))
                        .label(
                            self.model.place(span),
                            "the host may read this before it has arrived",
                        )
                        .help("await every transfer to the host; each wait takes one token")
                });
            }
        }
    }

    /// Called once the array has come to rest after a launch.
    pub(super) fn warn_of_leftovers(&mut self) {
        let has_unawaited = self
            .warnings
            .said
            .iter()
            .any(|it| it.0 == Code::UnawaitedOutput);
        for id in self.dma_ids() {
            let dma = &self.dmas[id];
            if let Some(span) = dma.last_push.filter(|_| dma.tokens > 0 && !dma.is_traced)
                && !has_unawaited
                && self
                    .sequencer
                    .script
                    .awaits(|it| self.layout.channel(it) == Some(dma.channel))
            {
                let (name, tokens) = (self.dma_name(id), counted(dma.tokens, "token"));
                self.warnings.add(Code::LeftoverToken, span, || {
                    Diagnostic::warning(format!("a launch leaves {tokens} on {name}"))
                        .label(self.model.place(span), "")
                        .note("a wait takes the oldest token, so the next launch's would return early")
                        .help("wait once for each transfer that issues a token")
                });
            }
        }
        if let Some((what, span)) = self.leftover() {
            if let Some((message, acquired)) = self.kept_input() {
                return self.warnings.add(Code::MissingRelease, acquired, || {
                    Diagnostic::warning(message)
                        .label(
                            self.model.place(acquired),
                            "every pass gets the same object",
                        )
                        .label(self.model.place(span), format!("so a launch leaves {what}"))
                        .help(
                            "add an `aie.objectfifo.release` once the core is done with the object",
                        )
                });
            }
            self.warnings.add(Code::LeftoverData, span, || {
                Diagnostic::warning(format!("a launch leaves {what}"))
                    .label(self.model.place(span), "")
                    .note("it stays on the device, and comes before the next launch's data")
                    .help("make the sequence send and drain exactly what the cores take and give")
            });
        }
    }

    /// How many objects each pool has that were filled and not yet emptied.
    pub(super) fn objects_in_pools(&self) -> Vec<i64> {
        let pools = self.layout.pools.iter().map(|pool| {
            let given = |lock: LockId| self.locks[lock].given / pool.weight;
            let slices = pool.locks.iter().map(|it| given(it.full) - given(it.free));
            slices.max().unwrap_or(0)
        });
        pools.collect()
    }

    /// An input that a core acquires, and releases nowhere in its code.
    fn kept_input(&self) -> Option<(String, Span)> {
        self.model
            .cores
            .iter()
            .enumerate()
            .find_map(|(index, core)| {
                let is_released = |port| {
                    core.code.effects().any(
                        |it| matches!(*it.0, CoreEffect::Release { port: it, .. } if it == port),
                    )
                };
                core.code
                    .effects()
                    .find_map(|(effect, span)| match *effect {
                        CoreEffect::Acquire { port, .. }
                            if core.ports[port].end > 0 && !is_released(port) =>
                        {
                            let fifo = &self.model.fifos[core.ports[port].fifo].name;
                            Some((
                                format!("{} never releases @{fifo}", self.model.core_name(index)),
                                span,
                            ))
                        }
                        _ => None,
                    })
            })
    }

    /// The first thing that a launch has left behind.
    fn leftover(&self) -> Option<(String, Span)> {
        let unsent = self.dma_ids().find_map(|id| {
            let task = self.dmas[id].tasks.front()?;
            let is_input = self.is_on_shim(id) && self.dmas[id].channel.way == DmaDirection::Mm2s;
            is_input.then(|| {
                (
                    format!("a transfer on {} unfinished", self.dma_name(id)),
                    task.span,
                )
            })
        });
        let objects = || {
            let counts = self
                .objects_in_pools()
                .into_iter()
                .zip(&self.resting_objects);
            let (pool, (now, before)) =
                (self.layout.pools.iter().zip(counts)).find(|(_, (now, before))| now > before)?;
            let fifo = &self.model.fifos[pool.owner];
            Some((
                format!("{} in @{}", counted(now - before, "object"), fifo.name),
                fifo.span,
            ))
        };
        let part = || {
            self.dma_ids().find_map(|id| {
                let dma = &self.dmas[id];
                let transfer = dma.transfer.as_ref().filter(|it| it.done_words > 0)?;
                let span = transfer.prepared.descriptor.span;
                dma.sink
                    .map(|_| (format!("part of an object in {}", self.dma_name(id)), span))
            })
        };
        unsent.or_else(objects).or_else(part)
    }

    pub(super) fn is_on_shim(&self, id: DmaId) -> bool {
        self.model.tiles[self.dmas[id].channel.tile].kind == TileKind::Shim
    }
}
