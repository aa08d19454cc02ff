//! What did not stop this launch, but may stop one on a device, or corrupt the next.

use super::state::State;
use crate::arch::{DmaDirection, LockId, MAX_LOCK_VALUE, QUEUE_DEPTH};
use crate::design::ir::CoreEffect;
use crate::diagnostic::{Code, Diagnostic, Span, counted};
use crate::machine::{Action, DmaId, Hazard, SLACK_WORDS, Wait};

impl State<'_> {
    pub(super) fn warn_of(&self, hazard: Hazard, span: Span, is_first_launch: bool) {
        match hazard {
            Hazard::LockOverflow(lock) => self.warnings.add(Code::LockOverflow, span, || {
                let name = &self.layout.locks[lock].name;
                Diagnostic::warning(format!("a release takes lock {name} past {MAX_LOCK_VALUE}"))
                    .label(self.model.place(span), "what does not fit is lost")
                    .help("acquire the lock as often as it is released")
            }),
            Hazard::Race(wait) => self.warn_of_race(wait, span),
            Hazard::Store(memory) if is_first_launch => self.warn_if_loaded_early(memory, span),
            Hazard::Store(_) => {}
            Hazard::Dropped(id) if self.is_output(id) => {
                self.warnings.add(Code::UnawaitedOutput, span, || {
                    Diagnostic::warning(format!(
                        "the sequence loads a device without waiting for {}",
                        self.dma_name(id)
                    ))
                    .label(
                        self.model.place(span),
                        "what has not arrived by then is lost",
                    )
                    .help("await every transfer to the host before the next device is loaded")
                })
            }
            Hazard::Dropped(_) => {}
            Hazard::Slack => self.warn_of_slack(span),
        }
    }

    fn warn_of_race(&self, wait: Wait, span: Span) {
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
            _ if self.machine.sequencer.actions.polls_queues => {}
            _ => {
                // Later pushes on the channel would only say the same.
                let key = self.dma_span(id).unwrap_or(span);
                self.warnings.add(Code::QueueMayOverrun, key, || {
                    Diagnostic::warning(format!("the queue of {name} may overrun"))
                        .label(model.place(span), "dropped, unless an earlier transfer has ended by now")
                        .note(format!("a channel runs one task and queues {QUEUE_DEPTH}"))
                        .note("from mlir-aie 1.4.4 on, aiecc by default makes a task wait for room")
                        .help("await an earlier transfer first, or merge transfers with a repeat count")
                });
            }
        }
    }

    /// `stalled` is where the sequence was waiting.
    fn warn_of_slack(&self, stalled: Span) {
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

    pub(super) fn warn_of_overlay(&self) {
        if let Some(span) = self.model.assumed_overlay
            && !self.model.aiecc.has_control_overlay
        {
            self.warnings.add(Code::Unconnected, span, || {
                Diagnostic::warning("no flow of the design carries this packet")
                    .label(
                        self.model.place(span),
                        "taken to be for a tile's control port",
                    )
                    .help("build with aiecc's `--generate-ctrl-pkt-overlay`, which adds the route")
            });
        }
    }

    /// Called as the sequence ends, which is when the host takes the run to be over.
    pub(super) fn warn_of_unawaited_outputs(&self) {
        for id in self.machine.dma_ids() {
            let dma = &self.machine.dmas[id];
            if let Some(task) = dma.tasks.back().filter(|_| self.is_output(id)) {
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
    pub(super) fn warn_of_leftovers(&self, resting_objects: &[i64]) {
        // Whatever is left is dropped when the next launch loads another PDI.
        let mut actions = self.machine.sequencer.actions.list.iter();
        if actions.any(|it| matches!(it.0, Action::Configure(pdi) if pdi != self.machine.loaded)) {
            return;
        }
        let has_unawaited = self.warnings.count(Code::UnawaitedOutput) > 0;
        for id in self.machine.dma_ids() {
            let dma = &self.machine.dmas[id];
            if let Some(span) = dma.last_push.filter(|_| dma.tokens > 0 && !dma.is_traced)
                && !has_unawaited
                && self
                    .machine
                    .sequencer
                    .actions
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
        if let Some((what, span)) = self.leftover(resting_objects) {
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
                let warning = Diagnostic::warning(format!("a launch leaves {what}"));
                self.with_miscounted_header(warning.label(self.model.place(span), ""))
                    .note("it stays on the device, and comes before the next launch's data")
                    .help("make the sequence send and drain exactly what the cores take and give")
            });
        }
    }

    /// How many objects each pool has that were filled and not yet emptied.
    pub(super) fn objects_in_pools(&self) -> Vec<i64> {
        let pools = self.layout.pools.iter().map(|pool| {
            let given = |lock: LockId| self.machine.locks.released(lock) as i64 / pool.weight;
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
                                format!("{} never releases @{fifo}", self.model.core_title(index)),
                                span,
                            ))
                        }
                        _ => None,
                    })
            })
    }

    /// The first thing that a launch has left behind.
    fn leftover(&self, resting_objects: &[i64]) -> Option<(String, Span)> {
        let unsent = self.machine.dma_ids().find_map(|id| {
            let task = self.machine.dmas[id].tasks.front()?;
            let is_input =
                self.is_on_shim(id) && self.machine.dmas[id].channel.way == DmaDirection::Mm2s;
            is_input.then(|| {
                (
                    format!("a transfer on {} unfinished", self.dma_name(id)),
                    task.span,
                )
            })
        });
        let objects = || {
            let counts = self.objects_in_pools().into_iter().zip(resting_objects);
            let (pool, (now, before)) =
                (self.layout.pools.iter().zip(counts)).find(|(_, (now, before))| now > before)?;
            let fifo = &self.model.fifos[pool.owner];
            Some((
                format!("{} in @{}", counted(now - before, "object"), fifo.name),
                fifo.span,
            ))
        };
        let part = || {
            self.machine.dma_ids().find_map(|id| {
                let dma = &self.machine.dmas[id];
                let transfer = dma.transfer.as_ref().filter(|it| it.done_words > 0)?;
                let span = transfer.prepared.descriptor.span;
                dma.sink
                    .map(|_| (format!("part of an object in {}", self.dma_name(id)), span))
            })
        };
        unsent.or_else(objects).or_else(part)
    }

    fn is_output(&self, id: DmaId) -> bool {
        let dma = &self.machine.dmas[id];
        self.is_on_shim(id) && dma.sink.is_some() && !dma.is_traced
    }
}
