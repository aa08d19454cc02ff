//! What each actor did when, in the array's cycles, and what that adds up to in one launch.

use std::collections::{BTreeMap, HashMap};

use serde_json::json;

use super::scheduler::{Actor, DmaId};
use super::work::Work;
use crate::arch::LockId;
use crate::format::timeline;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Activity {
    Call(usize),
    /// A core's own program, outside its kernels.
    Code,
    /// A kernel's `event0` or `event1`, which takes no time.
    Mark(u8),
    Transfer {
        words: u64,
    },
    AwaitLock(LockId),
    /// For data if the actor receives, and else for room.
    AwaitStream,
    /// For the sequence to queue one.
    AwaitTask,
    AwaitToken(DmaId),
    /// For the host's memory.
    AwaitMemory,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Interval {
    pub actor: Actor,
    pub activity: Activity,
    pub start: u64,
    pub end: u64,
}

/// How often something happened, and for how many cycles in all.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Total {
    pub times: u64,
    pub cycles: u64,
}

/// One actor's part in a launch.
#[derive(Clone, Debug, Default)]
pub(crate) struct Usage {
    pub busy: u64,
    pub words: u64,
    pub waits: BTreeMap<Activity, Total>,
    /// By kernel, with `None` for the core's own program.
    pub work: BTreeMap<Option<usize>, (Total, Work)>,
}

/// The sums of one launch.
#[derive(Clone, Debug, Default)]
pub(crate) struct Totals {
    pub cycles: u64,
    /// By [`Actor::index`].
    pub actors: Vec<Usage>,
    /// Of the host's memory.
    pub bytes_read: u64,
    pub bytes_written: u64,
}

impl Totals {
    /// The host's memory reads and writes at once, so only the greater of the two takes time.
    pub fn limiting_bytes(&self) -> u64 {
        self.bytes_read.max(self.bytes_written)
    }

    pub(super) fn usage(&mut self, actor: Actor) -> &mut Usage {
        grown(&mut self.actors, actor.index())
    }
}

/// The item at an index, for which the list grows if it must.
pub(super) fn grown<T: Default>(list: &mut Vec<T>, index: usize) -> &mut T {
    if list.len() <= index {
        list.resize_with(index + 1, T::default);
    }
    &mut list[index]
}

/// In the Chrome format that Perfetto opens. `describe` gives an activity's category and name.
pub(crate) fn timeline_json(
    intervals: &[Interval],
    clock_hertz: f64,
    tracks: impl Iterator<Item = (Actor, String)>,
    describe: impl Fn(Actor, Activity) -> (&'static str, String),
) -> String {
    let tracks = tracks.map(|(actor, name)| timeline::row_title(1, actor.index() + 1, &name));
    let microseconds = |cycles| timeline::microseconds(cycles, clock_hertz);
    let mut names = HashMap::new();
    let events = intervals.iter().map(|it| {
        let named = names.entry((it.actor, it.activity));
        let (category, name) = named.or_insert_with(|| describe(it.actor, it.activity));
        let (track, cycles) = (it.actor.index() + 1, it.end - it.start);
        let (start, length) = (microseconds(it.start), microseconds(cycles));
        match it.activity {
            Activity::Mark(_) => json!({"ph": "i", "cat": category, "name": name, "pid": 1, "tid": track, "ts": start}),
            _ => json!({"ph": "X", "cat": category, "name": name, "pid": 1, "tid": track, "ts": start, "dur": length, "args": {"cycles": cycles}}),
        }
    });
    let (mut text, is_truncated) = (Vec::new(), intervals.len() == timeline::MAX_EVENTS);
    timeline::write(&mut text, tracks.chain(events), clock_hertz, is_truncated)
        .expect("it is written to memory");
    String::from_utf8(text).expect("JSON is UTF-8")
}
