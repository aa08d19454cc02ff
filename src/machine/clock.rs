//! Gives each event the earliest time at which it could happen on an NPU.
//!
//! Each actor has a time of its own, which its work advances. A unit of a lock, a word and a token
//! carry the time at which they were given, and whoever takes one waits until then. So the times
//! follow from what depends on what, and not from the order in which the machine gives turns.

use std::collections::VecDeque;

use super::actions::Action;
use super::costs::Costs;
use super::events::{Event, Observer};
use super::scheduler::{Actor, DmaId};
use super::streams::SLACK_WORDS;
use super::timeline::{Activity, Interval, Totals, grown};
use super::work::{Count, Work, Worked};
use crate::arch::{LockAction, LockUse, MAX_LOCK_VALUE, Memory, WORD_BYTES};
use crate::format::timeline::MAX_EVENTS;

#[derive(Debug)]
pub(crate) struct Clock {
    pub costs: Costs,
    /// By kernel: the cycles of a call, if the user has measured them.
    pub measured: Vec<Option<u64>>,
    /// By [`Actor::index`].
    actors: Vec<Times>,
    /// For each lock, when each unit of its value was given.
    locks: Vec<VecDeque<u64>>,
    intervals: Vec<Interval>,
    launch_start: u64,
    /// What the sequence does before it first queues a task is part of the launch's own cost.
    has_queued: bool,
    running: Totals,
    /// Of the latest launch, if that has ended.
    pub totals: Option<Totals>,
}

#[derive(Debug, Default)]
struct Times {
    now: u64,
    /// Words that came before the actor was ready: how many, and when the last arrived.
    inbox: VecDeque<(u64, u64)>,

    // A core's.
    cascade: VecDeque<u64>,
    /// What the call in progress has done, and the cycles that have passed for that.
    call: (Work, u64),

    // A channel's.
    queued: VecDeque<u64>,
    tokens: VecDeque<u64>,
    first_word: Option<u64>,
    remaining_words: u64,
    is_on_host: bool,
}

impl Observer for Clock {
    fn observe(&mut self, event: Event<'_>) {
        let sequence = self.now(Actor::Sequence);
        match event {
            Event::LockUsed(actor, wanted) => self.lock_used(actor, wanted),
            Event::LockSet(lock, value) => {
                let units = value.clamp(0, MAX_LOCK_VALUE) as usize;
                *grown(&mut self.locks, lock.0 as usize) = vec![sequence; units].into();
            }
            Event::Worked(core, worked) => self.worked(Actor::Core(core), worked),
            Event::KernelReturned { core, function } => self.returned(Actor::Core(core), function),
            Event::Acted(action) => self.acted(action),
            Event::TaskQueued(dma) => self.channel(dma).queued.push_back(sequence),
            Event::TransferBegan(dma, descriptor) => {
                let channel = self.channel(dma);
                channel.remaining_words = descriptor.pattern.words;
                channel.is_on_host = matches!(descriptor.memory, Memory::Host(_));
                let queued = channel.queued.front().copied().unwrap_or(0);
                self.wait(Actor::Dma(dma), Activity::AwaitTask, queued);
                self.take_from_inbox(Actor::Dma(dma), descriptor.pattern.words);
            }
            Event::Moved(sender, readers, words) => self.moved(sender, readers, words),
            Event::Received(core) => self.take_from_inbox(Actor::Core(core), 1),
            Event::CascadePut { from, to } => {
                let now = self.now(Actor::Core(from));
                self.times(Actor::Core(to)).cascade.push_back(now);
            }
            Event::CascadeGot(core) => {
                let put = self.times(Actor::Core(core)).cascade.pop_front();
                self.wait(Actor::Core(core), Activity::AwaitStream, put.unwrap_or(0));
            }
            Event::TransferEnded(dma, words) => {
                let channel = self.channel(dma);
                channel.remaining_words = 0;
                if let (Some(start), end) = (channel.first_word.take(), channel.now) {
                    self.record(Actor::Dma(dma), Activity::Transfer { words }, start, end);
                }
            }
            Event::TaskEnded(dma, issues_token) => {
                let channel = self.channel(dma);
                channel.queued.pop_front();
                channel.tokens.extend(issues_token.then_some(channel.now));
            }
            Event::TokenTaken(dma) => {
                let issued = self.channel(dma).tokens.pop_front().unwrap_or(0);
                self.wait(Actor::Sequence, Activity::AwaitToken(dma), issued);
            }
            Event::Hazard(..) => {}
        }
    }
}

impl Clock {
    pub fn new(costs: Costs, measured: Vec<Option<u64>>) -> Self {
        Self {
            costs,
            measured,
            actors: Vec::new(),
            locks: Vec::new(),
            intervals: Vec::new(),
            launch_start: 0,
            has_queued: false,
            running: Totals::default(),
            totals: None,
        }
    }

    /// A launch finds the array at rest, with all done that could be done without it.
    pub fn begin_launch(&mut self) {
        self.launch_start = self.actors.iter().map(|it| it.now).fold(0, u64::max);
        (self.has_queued, self.running, self.totals) = Default::default();
    }

    /// The transfers share the host's memory, so together they may take longer than each has.
    pub fn end_launch(&mut self) {
        let bytes = self.running.limiting_bytes();
        let moved = self.launch_start + self.costs.memory_cycles(bytes);
        self.wait(Actor::Sequence, Activity::AwaitMemory, moved);
        self.running.cycles = self.now(Actor::Sequence) - self.launch_start;
        self.totals = Some(std::mem::take(&mut self.running));
    }

    /// Since the design was loaded.
    pub fn intervals(&self) -> &[Interval] {
        &self.intervals
    }

    pub(super) fn take_intervals(&mut self) -> Vec<Interval> {
        std::mem::take(&mut self.intervals)
    }

    pub fn now(&self, actor: Actor) -> u64 {
        let own = self.actors.get(actor.index()).map_or(0, |it| it.now);
        own.max(self.launch_start)
    }

    fn acted(&mut self, action: &Action) {
        self.has_queued |= matches!(action, Action::Push { .. });
        let cycles = match action {
            Action::Push { .. } => self.costs.push,
            Action::WriteDescriptor(..) if self.has_queued => self.costs.descriptor,
            _ => 0,
        };
        self.spend(Actor::Sequence, cycles);
    }

    fn lock_used(&mut self, actor: Actor, wanted: LockUse) {
        let (units, now) = (
            wanted.value.clamp(0, MAX_LOCK_VALUE) as usize,
            self.now(actor),
        );
        let given = grown(&mut self.locks, wanted.lock.0 as usize);
        let ready = match wanted.action {
            LockAction::Release => {
                given.resize((given.len() + units).min(MAX_LOCK_VALUE as usize), now);
                None
            }
            LockAction::Take => given.drain(..units.min(given.len())).max(),
            LockAction::Match => given.back().copied(),
        };
        self.wait(actor, Activity::AwaitLock(wanted.lock), ready.unwrap_or(0));
        if let Actor::Core(_) = actor {
            self.spend(actor, self.costs.lock);
        }
    }

    fn worked(&mut self, core: Actor, worked: &Worked) {
        if worked.own != Work::default() {
            self.run(
                core,
                None,
                self.costs.busiest_unit(&worked.own).0,
                &worked.own,
            );
        }
        let Some((function, work)) = &worked.kernel else {
            return;
        };
        // A kernel that blocks comes in parts, whose instructions may overlap.
        let (costs, measured) = (self.costs, self.measured[*function]);
        let (so_far, spent) = &mut self.times(core).call;
        *so_far += work;
        let counted = costs.call + costs.busiest_unit(so_far).0;
        let due = match measured {
            Some(measured) if worked.has_returned => measured,
            _ => counted.min(measured.unwrap_or(u64::MAX)),
        };
        let cycles = due.saturating_sub(std::mem::replace(spent, due));
        self.run(core, Some(*function), cycles, work);
    }

    fn returned(&mut self, core: Actor, function: usize) {
        self.times(core).call = Default::default();
        let work = &mut self.running.usage(core).work;
        work.entry(Some(function)).or_default().0.times += 1;
    }

    fn run(&mut self, core: Actor, kernel: Option<usize>, cycles: u64, work: &Work) {
        let start = self.now(core);
        self.spend(core, cycles);
        let (total, sum) = self.running.usage(core).work.entry(kernel).or_default();
        total.cycles += cycles;
        *sum += work;
        if cycles > 0 {
            let activity = kernel.map_or(Activity::Code, Activity::Call);
            self.record(core, activity, start, start + cycles);
        }
        // Each pair of events is taken to enclose an equal share of the work.
        let marks = [work[Count::Event0], work[Count::Event1]];
        let pairs = marks[0].max(marks[1]);
        for pair in 0..pairs {
            for mark in (0..2).filter(|&it| pair < marks[it as usize]) {
                let at = start + cycles * (pair + mark) / pairs;
                self.record(core, Activity::Mark(mark as u8), at, at);
            }
        }
    }

    fn moved(&mut self, sender: Actor, readers: &[Actor], words: u64) {
        let rate = self.costs.stream_words_per_cycle;
        if self.times(sender).is_on_host {
            self.running.bytes_read += words * WORD_BYTES as u64;
            let queued = self.times(sender).queued.front().copied().unwrap_or(0);
            self.wait(
                sender,
                Activity::AwaitMemory,
                queued + self.costs.memory_latency,
            );
        }
        // The stream holds some words, so the sender may be that far ahead of its slowest reader.
        let ready = readers.iter().filter(|&&it| self.takes_at_once(it));
        let slowest = ready.map(|&it| self.now(it)).fold(0, u64::max);
        let room = slowest.saturating_sub(SLACK_WORDS as u64);
        self.wait(sender, Activity::AwaitStream, room);

        let start = self.now(sender);
        if let Actor::Dma(_) = sender {
            self.transfer(sender, words);
        }
        for &reader in readers {
            if self.takes_at_once(reader) {
                self.receive(reader, words, start);
            } else if !matches!(reader, Actor::ControlPort(_)) {
                self.times(reader)
                    .inbox
                    .push_back((words, start + words / rate));
            }
        }
    }

    fn takes_at_once(&self, reader: Actor) -> bool {
        (self.actors.get(reader.index())).is_some_and(|it| it.remaining_words > 0)
    }

    fn take_from_inbox(&mut self, reader: Actor, mut wanted: u64) {
        let rate = self.costs.stream_words_per_cycle;
        while wanted > 0
            && let Some((held, last)) = self.times(reader).inbox.pop_front()
        {
            let words = held.min(wanted);
            wanted -= words;
            if held > words {
                self.times(reader).inbox.push_front((held - words, last));
            }
            self.receive(reader, words, last.saturating_sub(held / rate));
        }
    }

    /// The first of the words arrives at `start`. A core takes them while it does other things.
    fn receive(&mut self, reader: Actor, words: u64, start: u64) {
        self.wait(reader, Activity::AwaitStream, start);
        if let Actor::Dma(_) = reader {
            self.transfer(reader, words);
            let channel = self.times(reader);
            channel.remaining_words = channel.remaining_words.saturating_sub(words);
            if channel.is_on_host {
                self.running.bytes_written += words * WORD_BYTES as u64;
            }
        }
    }

    fn transfer(&mut self, channel: Actor, words: u64) {
        let now = self.now(channel);
        self.times(channel).first_word.get_or_insert(now);
        self.running.usage(channel).words += words;
        self.spend(channel, words.div_ceil(self.costs.stream_words_per_cycle));
    }

    fn spend(&mut self, actor: Actor, cycles: u64) {
        self.times(actor).now = self.now(actor) + cycles;
        self.running.usage(actor).busy += cycles;
    }

    /// The actor waits until `end`, unless that has passed.
    fn wait(&mut self, actor: Actor, activity: Activity, end: u64) {
        let start = self.now(actor);
        if end <= start {
            return;
        }
        self.times(actor).now = end;
        let total = self.running.usage(actor).waits.entry(activity).or_default();
        total.times += 1;
        total.cycles += end - start;
        // A transfer is shown whole, with the stalls within it.
        if self.times(actor).first_word.is_none() {
            self.record(actor, activity, start, end);
        }
    }

    fn record(&mut self, actor: Actor, activity: Activity, start: u64, end: u64) {
        if self.intervals.len() < MAX_EVENTS {
            self.intervals.push(Interval {
                actor,
                activity,
                start,
                end,
            });
        }
    }

    fn times(&mut self, actor: Actor) -> &mut Times {
        grown(&mut self.actors, actor.index())
    }

    fn channel(&mut self, dma: DmaId) -> &mut Times {
        self.times(Actor::Dma(dma))
    }
}
