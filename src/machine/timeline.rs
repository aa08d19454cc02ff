//! What each actor did when, in logical time: a word takes one tick to move, and a kernel a thousand.

use std::collections::{HashMap, VecDeque};

use serde_json::json;

use super::events::{Event, Observer};
use super::scheduler::{Actor, DmaId};
use crate::arch::{LockAction, LockId, LockUse, MAX_LOCK_VALUE};

const CALL_TICKS: u64 = 1000;
/// About 100 MB of JSON, which Perfetto still opens.
const MAX_EVENTS: usize = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Activity {
    Call(usize),
    Transfer { words: u64 },
    AwaitLock(LockId),
    AwaitToken(DmaId),
}

#[derive(Debug, Default)]
pub(crate) struct Timeline {
    clocks: HashMap<Actor, u64>,
    /// For each lock, when each unit of its value was given.
    locks: HashMap<LockId, VecDeque<u64>>,
    channels: HashMap<DmaId, ChannelTimes>,
    events: Vec<(Actor, Activity, u64, u64)>,
}

#[derive(Debug, Default)]
struct ChannelTimes {
    queued: VecDeque<u64>,
    tokens: VecDeque<u64>,
    first_word: Option<u64>,
}

impl Observer for Timeline {
    fn observe(&mut self, event: Event<'_>) {
        let now = *self.clock(Actor::Sequence);
        match event {
            Event::LockUsed(actor, wanted) => self.lock_used(actor, wanted),
            Event::LockSet(lock, value) => {
                let units = value.clamp(0, MAX_LOCK_VALUE) as usize;
                self.locks.insert(lock, vec![now; units].into());
            }
            Event::KernelReturned { core, function } => {
                let end = *self.clock(Actor::Core(core)) + CALL_TICKS;
                self.record(Actor::Core(core), Activity::Call(function), end);
            }
            Event::TaskQueued(dma) => self.channel(dma).queued.push_back(now),
            Event::TransferBegan(dma) => {
                let queued = self.channel(dma).queued.front().copied();
                let clock = self.clock(Actor::Dma(dma));
                *clock = queued.unwrap_or(0).max(*clock);
            }
            Event::Moved(sender, readers, words) => {
                let actors = readers.iter().copied().chain([sender]);
                let start = actors.clone().map(|it| *self.clock(it)).fold(0, u64::max);
                for actor in actors {
                    *self.clock(actor) = start + words;
                    if let Actor::Dma(dma) = actor {
                        self.channel(dma).first_word.get_or_insert(start);
                    }
                }
            }
            Event::TransferEnded(dma, words) => {
                if let Some(start) = self.channel(dma).first_word.take() {
                    let end = std::mem::replace(self.clock(Actor::Dma(dma)), start);
                    self.record(Actor::Dma(dma), Activity::Transfer { words }, end);
                }
            }
            Event::TaskEnded(dma, issues_token) => {
                let end = *self.clock(Actor::Dma(dma));
                self.channel(dma).queued.pop_front();
                self.channel(dma).tokens.extend(issues_token.then_some(end));
            }
            Event::TokenTaken(dma) => {
                let issued = self.channel(dma).tokens.pop_front().unwrap_or(0);
                self.record(Actor::Sequence, Activity::AwaitToken(dma), issued);
            }
            Event::Hazard(..) => {}
        }
    }
}

impl Timeline {
    fn lock_used(&mut self, actor: Actor, wanted: LockUse) {
        let units = wanted.value.clamp(0, MAX_LOCK_VALUE) as usize;
        let now = *self.clock(actor);
        let given = self.locks.entry(wanted.lock).or_default();
        let ready = match wanted.action {
            LockAction::Release => {
                return given.resize((given.len() + units).min(MAX_LOCK_VALUE as usize), now);
            }
            LockAction::Take => given.drain(..units.min(given.len())).max(),
            LockAction::Match => given.back().copied(),
        };
        self.record(actor, Activity::AwaitLock(wanted.lock), ready.unwrap_or(0));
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

    /// In the Chrome format that Perfetto opens. `describe` gives an activity's category and name.
    pub fn to_json(
        &self,
        tracks: impl Iterator<Item = (Actor, String)>,
        describe: impl Fn(Activity) -> (&'static str, String),
    ) -> String {
        let tracks = tracks.map(|(actor, name)| {
            json!({"ph": "M", "name": "thread_name", "pid": 1, "tid": actor.index() + 1, "args": {"name": name}})
        });
        let mut names = HashMap::new();
        let events = self.events.iter().map(|&(actor, activity, start, end)| {
            let (category, name) = names.entry(activity).or_insert_with(|| describe(activity));
            json!({"ph": "X", "cat": category, "name": name, "pid": 1, "tid": actor.index() + 1, "ts": start, "dur": end - start})
        });
        let lines: Vec<_> = tracks.chain(events).map(|it| it.to_string()).collect();
        let is_cut = self.events.len() == MAX_EVENTS;
        format!(
            "{{\"truncated\":{is_cut},\"traceEvents\":[\n{}\n]}}\n",
            lines.join(",\n")
        )
    }
}
