//! Names the root of a hang, and says what would fix it.

use super::trail::Trail;
use crate::arch::{DmaDirection, LockAction, LockUse, TileKind};
use crate::check::run::state::State;
use crate::design::FifoUse;
use crate::design::ir::CoreEffect;
use crate::diagnostic::{Code, Diagnostic, counted, listed};
use crate::machine::{Action, Actor, DmaId, Wait};

pub(super) struct Cause {
    pub code: Code,
    pub report: Diagnostic,
}

impl State<'_> {
    pub(super) fn cause(&self, trail: &Trail) -> Cause {
        let last = trail.steps[trail.steps.len() - 1];
        let oversized = || {
            trail
                .steps
                .iter()
                .find_map(|&step| self.acquire_too_large(step))
        };
        match (trail.steps[0].1, trail.cycle) {
            (Wait::Queue(id), _) => self.queue_overrun(id),
            (Wait::Descriptor(id, slot), _) => self.descriptor_in_flight(id, slot.number),
            _ if let Some(cause) = oversized() => cause,
            _ if let Some(cause) = self.missing_header(trail) => cause,
            (_, Some(0)) => self.waits_too_early(last),
            (_, Some(start)) => self.cycle(&trail.steps[start..]),
            (_, None) => match last {
                (_, Wait::Token(id)) => self.missing_token(id),
                (Actor::Dma(id), Wait::Idle) => {
                    (self.part_of_an_object(trail)).unwrap_or_else(|| self.idle_channel(id))
                }
                (Actor::Core(core), Wait::Idle)
                    if !self.cores.has_ended(core) && !self.machine.ports[core].runs() =>
                {
                    self.core_stopped(last.0)
                }
                (Actor::Core(_), Wait::Idle) => self.core_ended(last.0),
                (actor, Wait::Lock(wanted)) => self.never_given(actor, wanted),
                (actor, wait) => self.unconnected(actor, wait),
            },
        }
    }

    /// A cause whose primary place is where `actor` stands.
    pub(super) fn at(
        &self,
        code: Code,
        message: String,
        actor: Actor,
        label: String,
        help: impl Into<String>,
    ) -> Cause {
        let report =
            Diagnostic::error(message).label(self.model.place(self.whereabouts(actor)), label);
        Cause {
            code,
            report: report.help(help),
        }
    }

    fn queue_overrun(&self, id: DmaId) -> Cause {
        let (sequencer, name) = (&self.machine.sequencer, self.dma_name(id));
        let (message, fate) = match sequencer.rest()[0].0 {
            Action::Push { .. } if !sequencer.actions.polls_queues => {
                (format!("the queue of {name} overruns"), "dropped")
            }
            _ => (
                format!("the sequence waits for ever for room in the queue of {name}"),
                "stuck",
            ),
        };
        let queued = self.machine.dmas[id].tasks.len() - 1;
        self.at(
            Code::QueueOverrun,
            message,
            Actor::Sequence,
            format!(
                "{fate}: one task is running and {queued} are queued, and none of them can end yet"
            ),
            "start the transfers that drain the array first, and await one before queueing more",
        )
    }

    fn descriptor_in_flight(&self, id: DmaId, number: u16) -> Cause {
        self.at(
            Code::DescriptorInFlight,
            format!(
                "descriptor {number} is rewritten while {} still uses it",
                self.dma_name(id)
            ),
            Actor::Sequence,
            "the earlier transfer cannot have ended yet".into(),
            "give this transfer another id, or await the earlier one before freeing it",
        )
    }

    fn acquire_too_large(&self, (actor, wait): (Actor, Wait)) -> Option<Cause> {
        let (Actor::Core(core), Wait::Lock(wanted)) = (actor, wait) else {
            return None;
        };
        let (fifo, more) = self.awaited_objects(core, wanted)?;
        let (count, depth) = (u64::from(fifo.held) + more, fifo.pool.objects.len());
        let name = &self.model.fifos[fifo.fifo].name;
        (count > depth as u64).then(|| {
            self.at(
                Code::AcquireTooLarge,
                format!(
                    "{} acquires more of @{name} than it can hold",
                    self.actor_name(actor)
                ),
                actor,
                format!(
                    "wants {} at once; there are {depth}",
                    counted(count, "object")
                ),
                format!("give @{name} a depth of at least {count} at this end"),
            )
        })
    }

    fn waits_too_early(&self, (actor, wait): (Actor, Wait)) -> Cause {
        let (what, later) = match (actor, wait) {
            (Actor::Dma(id), Wait::Idle) => (
                format!("starts the transfer on {}", self.dma_name(id)),
                self.next_push(id),
            ),
            (_, Wait::Lock(wanted)) => (format!("provides {}", self.lock_name(wanted.lock)), None),
            _ => (format!("serves {}", self.actor_name(actor)), None),
        };
        let mut report = Diagnostic::error(format!(
            "the sequence waits before it {what}, which the wait depends on"
        ));
        if let Some(span) = later {
            report = report.label(self.model.place(span), "this is never reached");
        }
        let report = report.help(
            "move the wait after it, or make the FIFOs on the way deep enough to hold everything",
        );
        Cause {
            code: Code::EarlyWait,
            report,
        }
    }

    fn cycle(&self, steps: &[(Actor, Wait)]) -> Cause {
        let (mut names, mut full) = (Vec::new(), Vec::new());
        let note = |list: &mut Vec<String>, name: &String| {
            list.extend((!list.contains(name)).then(|| name.clone()))
        };
        for &(_, wait) in steps {
            if let Wait::Lock(LockUse { lock, .. }) = wait {
                note(&mut names, &self.layout.locks[lock].name);
                if let Some((_, true)) = self.layout.pool_of(lock) {
                    note(&mut full, &self.layout.locks[lock].name);
                }
            }
        }
        let through = match names.is_empty() {
            true => String::new(),
            false => format!(", through {}", listed(&names)),
        };
        let (code, message, help) = match full.is_empty() {
            true => (
                Code::CyclicWait,
                format!("the waits go round in a circle{through}"),
                "let one of them release or send before it acquires, or start the circle off with an initial value".into(),
            ),
            false => (
                Code::TooLittleBuffering,
                format!("{} cannot hold enough: the waits go round in a circle{through}", listed(&full)),
                format!("make {} deeper, or take objects in the order in which they are sent", listed(&full)),
            ),
        };
        Cause {
            code,
            report: Diagnostic::error(message).help(help),
        }
    }

    fn missing_token(&self, id: DmaId) -> Cause {
        let (dma, name) = (&self.machine.dmas[id], self.dma_name(id));
        let mut pushes = self.machine.sequencer.actions.list[..self.machine.sequencer.next]
            .iter()
            .filter_map(|(action, _)| match *action {
                Action::Push {
                    endpoint,
                    issue_token,
                    ..
                } => (self.layout.channel(endpoint) == Some(dma.channel)).then_some(issue_token),
                _ => None,
            });
        let (label, help) = match pushes.next_back() {
            None => (
                "no transfer has been started on it",
                "start the transfer before waiting for it",
            ),
            Some(false) => (
                "its last transfer issues none",
                "set `issue_token = true` on that transfer, or drop the wait",
            ),
            Some(true) => (
                "earlier waits have taken all that were issued",
                "wait once for each transfer that issues a token",
            ),
        };
        let message = format!("the sequence waits for a token from {name} that never comes");
        let mut cause = self.at(
            Code::MissingToken,
            message,
            Actor::Sequence,
            label.into(),
            help,
        );
        if let Some(span) = dma.last_push {
            cause.report = cause
                .report
                .label(self.model.place(span), "the last transfer");
        }
        cause
    }

    fn idle_channel(&self, id: DmaId) -> Cause {
        let (dma, name) = (&self.machine.dmas[id], self.dma_name(id));
        let moved = self.amount(id, dma.moved_words);
        let starts_itself = self
            .layout
            .starts
            .iter()
            .any(|it| it.channel == dma.channel);
        let (code, message, label, help) = match (dma.channel.way, dma.last_push) {
            _ if starts_itself => (
                Code::ChannelEnded,
                format!("{name} has stopped for good, and more is wanted of it"),
                format!("its last descriptor has run, after {moved} in this launch"),
                "raise its `iter_count` or `repeat_count`, or close the chain into a ring",
            ),
            (DmaDirection::Mm2s, None) => (
                Code::UnfilledFifo,
                format!("the sequence never fills {name}"),
                "nothing is sent on this".into(),
                "add a transfer for it to the sequence, before the wait",
            ),
            (DmaDirection::S2mm, None) => (
                Code::UndrainedFifo,
                format!("the sequence never drains {name}"),
                "this fills up, and holds back its producer".into(),
                "add a transfer for it to the sequence, before the wait",
            ),
            (DmaDirection::Mm2s, Some(_)) => (
                Code::UnbalancedCounts,
                format!("the design needs more from {name} than the sequence sends"),
                format!("{moved} in all, with this last transfer"),
                "send more, drain less, or change how many objects the cores take and give",
            ),
            (DmaDirection::S2mm, Some(_)) => (
                Code::UnbalancedCounts,
                format!("the design puts more into {name} than the sequence drains"),
                format!("{moved} in all, with this last transfer"),
                "drain more, send less, or change how many objects the cores take and give",
            ),
        };
        let cause = self.at(code, message, Actor::Dma(id), label, help);
        Cause {
            code,
            report: self.with_miscounted_header(cause.report),
        }
    }

    fn core_stopped(&self, actor: Actor) -> Cause {
        self.at(
            Code::CoreEnded,
            format!(
                "{} is stopped, and more is wanted of it",
                self.actor_name(actor)
            ),
            actor,
            "a core that has ended stays disabled, even after a reset".into(),
            "clear bit 1 of its control register, 0x32000, and set bit 0",
        )
    }

    fn core_ended(&self, actor: Actor) -> Cause {
        self.at(
            Code::CoreEnded,
            format!(
                "{} has finished its program, and more is wanted of it",
                self.actor_name(actor)
            ),
            actor,
            "a core that has ended is not started again".into(),
            "loop for ever in the core, or as often as the transfers need",
        )
    }

    /// Nobody's program releases the lock.
    fn never_given(&self, actor: Actor, wanted: LockUse) -> Cause {
        let lock = &self.layout.locks[wanted.lock];
        let Some((pool, is_free)) = self.layout.pool_of(wanted.lock) else {
            let report = Diagnostic::error(format!("nothing releases lock {}, which {} waits for", lock.name, self.actor_name(actor)))
                .label(self.model.place(lock.span), format!("its value is {}", self.machine.locks.value(wanted.lock)))
                .help("release it in a core or a descriptor, set it in the sequence, or change its `init`");
            return Cause {
                code: Code::LockStarved,
                report,
            };
        };
        for index in 0..self.model.cores.len() {
            let fifos = self.cores.fifos(index);
            let gives = |it: &FifoUse<'_>| {
                it.lock_use(LockAction::Release, 1)
                    .is_some_and(|it| it.lock == wanted.lock)
            };
            let Some(port) = fifos.iter().position(gives) else {
                continue;
            };
            let mut effects = self.model.cores[index].code.effects();
            let acquired = effects
                .find(|it| matches!(*it.0, CoreEffect::Acquire { port: it, .. } if it == port));
            let name = &self.model.fifos[fifos[port].fifo].name;
            let report = Diagnostic::error(format!(
                "{} never releases @{name}",
                self.model.core_title(index)
            ))
            .label(
                self.model
                    .place(acquired.map_or(self.model.cores[index].span, |it| it.1)),
                "acquired here, and kept",
            )
            .help("add an `aie.objectfifo.release` once the core is done with the object");
            return Cause {
                code: Code::MissingRelease,
                report,
            };
        }
        let fifo = &self.model.fifos[pool.owner];
        if !is_free && !fifo.initial.is_empty() {
            let report = Diagnostic::error(format!("@{} has sent its initial values, and more is wanted of it", fifo.name))
                .label(self.model.place(fifo.span), "each initial value is sent once, and nothing fills it again")
                .help("acquire the values once, outside the loop, or resend them with `iter_count` or `repeat_count`");
            let code = Code::UnfilledFifo;
            return Cause { code, report };
        }
        let (code, verb) = if is_free {
            (Code::UndrainedFifo, "drains")
        } else {
            (Code::UnfilledFifo, "fills")
        };
        let report = Diagnostic::error(format!(
            "nothing {verb} @{} on {}",
            fifo.name,
            self.model.tile_name(lock.tile)
        ))
        .label(self.model.place(fifo.span), "")
        .help(match self.model.tiles[lock.tile].kind {
            TileKind::Core => {
                "acquire and release it in that tile's core, or link it to another FIFO"
            }
            _ => "link it to another FIFO on that tile",
        });
        Cause { code, report }
    }

    fn unconnected(&self, actor: Actor, wait: Wait) -> Cause {
        let what = match wait {
            Wait::Route(Some(id)) => format!("no flow carries packet {id} from"),
            Wait::Route(None) => "no flow leads from".into(),
            Wait::Room(_) => "nothing receives from".into(),
            Wait::CascadeRoom => "no cascade leads from".into(),
            Wait::CascadeData => "no cascade leads to".into(),
            _ => "nothing sends to".into(),
        };
        let message = format!("{what} {}", self.actor_name(actor));
        self.at(
            Code::Unconnected,
            message,
            actor,
            String::new(),
            "add the flow, or correct its tile and channel",
        )
    }
}
