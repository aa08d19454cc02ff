//! What each actor did when, in logical time: a word takes one tick to move, and a kernel a thousand.

use std::collections::{HashMap, VecDeque};

use serde_json::json;

use super::Machine;
use super::dma::DmaId;
use super::scheduler::Actor;
use crate::arch::MAX_LOCK_VALUE;
use crate::design::{Lock, LockAction, LockId, LockUse};

const CALL_TICKS: u64 = 1000;
/// About 100 MB of JSON, which Perfetto still opens.
const MAX_EVENTS: usize = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Activity {
    Call(usize),
    Transfer { words: u64 },
    AwaitLock(LockId),
    AwaitToken(DmaId),
}

#[derive(Debug, Default)]
pub(super) struct Timeline {
    clocks: HashMap<Actor, u64>,
    /// For each lock, when each unit of its value was given.
    locks: Vec<VecDeque<u64>>,
    channels: HashMap<DmaId, ChannelTimes>,
    events: Vec<(Actor, Activity, u64, u64)>,
}

#[derive(Debug, Default)]
struct ChannelTimes {
    queued: VecDeque<u64>,
    tokens: VecDeque<u64>,
    first_word: Option<u64>,
}

impl Timeline {
    pub fn new(locks: &[Lock]) -> Self {
        let mut timeline = Self {
            locks: vec![VecDeque::new(); locks.len()],
            ..Self::default()
        };
        (locks.iter().zip(0..)).for_each(|(lock, id)| timeline.lock_set(LockId(id), lock.initial));
        timeline
    }

    pub fn lock_used(
        &mut self,
        actor: Actor,
        LockUse {
            lock,
            action,
            value,
        }: LockUse,
    ) {
        let (now, units) = (*self.clock(actor), value.clamp(0, MAX_LOCK_VALUE) as usize);
        let given = &mut self.locks[lock];
        let ready = match action {
            LockAction::Release => {
                return given.resize((given.len() + units).min(MAX_LOCK_VALUE as usize), now);
            }
            LockAction::Take => given.drain(..units.min(given.len())).max(),
            LockAction::Match => given.back().copied(),
        };
        self.record(actor, Activity::AwaitLock(lock), ready.unwrap_or(0));
    }

    pub fn lock_set(&mut self, lock: LockId, value: i64) {
        let now = *self.clock(Actor::Sequence);
        self.locks[lock] = vec![now; value.clamp(0, MAX_LOCK_VALUE) as usize].into();
    }

    pub fn called(&mut self, core: usize, function: usize) {
        let end = *self.clock(Actor::Core(core)) + CALL_TICKS;
        self.record(Actor::Core(core), Activity::Call(function), end);
    }

    pub fn queued(&mut self, dma: DmaId) {
        let now = *self.clock(Actor::Sequence);
        self.channel(dma).queued.push_back(now);
    }

    pub fn transfer_began(&mut self, dma: DmaId) {
        let queued = self.channel(dma).queued.front().copied();
        let clock = self.clock(Actor::Dma(dma));
        *clock = queued.unwrap_or(0).max(*clock);
    }

    pub fn moved(&mut self, sender: Actor, readers: impl Iterator<Item = Actor>, words: u64) {
        let actors: Vec<_> = readers.chain([sender]).collect();
        let start = actors.iter().map(|&it| *self.clock(it)).fold(0, u64::max);
        for actor in actors {
            *self.clock(actor) = start + words;
            if let Actor::Dma(dma) = actor {
                self.channel(dma).first_word.get_or_insert(start);
            }
        }
    }

    pub fn transfer_ended(&mut self, dma: DmaId, words: u64) {
        if let Some(start) = self.channel(dma).first_word.take() {
            let end = std::mem::replace(self.clock(Actor::Dma(dma)), start);
            self.record(Actor::Dma(dma), Activity::Transfer { words }, end);
        }
    }

    pub fn task_ended(&mut self, dma: DmaId, issues_token: bool) {
        let now = *self.clock(Actor::Dma(dma));
        self.channel(dma).queued.pop_front();
        self.channel(dma).tokens.extend(issues_token.then_some(now));
    }

    pub fn token_taken(&mut self, dma: DmaId) {
        let issued = self.channel(dma).tokens.pop_front();
        self.record(
            Actor::Sequence,
            Activity::AwaitToken(dma),
            issued.unwrap_or(0),
        );
    }

    /// The actor is busy from now until `end`, unless that has passed.
    fn record(&mut self, actor: Actor, activity: Activity, end: u64) {
        let start = *self.clock(actor);
        if end > start {
            *self.clock(actor) = end;
            if self.events.len() < MAX_EVENTS {
                self.events.push((actor, activity, start, end));
            }
        }
    }

    fn clock(&mut self, actor: Actor) -> &mut u64 {
        self.clocks.entry(actor).or_default()
    }

    fn channel(&mut self, dma: DmaId) -> &mut ChannelTimes {
        self.channels.entry(dma).or_default()
    }
}

impl Machine<'_> {
    /// What was recorded so far, in the Chrome JSON format that Perfetto opens.
    pub fn timeline(&self) -> String {
        let recorded = self.timeline.as_ref().map_or(&[][..], |it| &it.events);
        let tracks = self.actors().map(|actor| {
            let name = match actor {
                Actor::Dma(id) => format!("{}, {}", self.dma_name(id), self.physical_name(self.dmas[id].channel)),
                _ => self.actor_name(actor),
            };
            json!({"ph": "M", "name": "thread_name", "pid": 1, "tid": actor.index() + 1, "args": {"name": name}})
        });
        let mut names = HashMap::new();
        let events = recorded.iter().map(|&(actor, activity, start, end)| {
            let (category, name) = names.entry(activity).or_insert_with(|| match activity {
                Activity::Call(function) => ("kernel", self.model.functions[function].symbol.clone()),
                Activity::Transfer { words } => ("transfer", format!("{} bytes", words * 4)),
                Activity::AwaitLock(lock) => ("wait", format!("wait for {}", self.lock_name(lock))),
                Activity::AwaitToken(id) => ("wait", format!("wait for {}", self.dma_name(id))),
            });
            json!({"ph": "X", "cat": category, "name": name, "pid": 1, "tid": actor.index() + 1, "ts": start, "dur": end - start})
        });
        let lines: Vec<_> = tracks.chain(events).map(|it| it.to_string()).collect();
        let is_cut = recorded.len() == MAX_EVENTS;
        format!(
            "{{\"truncated\":{is_cut},\"traceEvents\":[\n{}\n]}}\n",
            lines.join(",\n")
        )
    }
}
