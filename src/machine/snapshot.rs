//! The state of a run without data, in a form that shows when the run repeats itself.

use std::hash::{DefaultHasher, Hash, Hasher};

/// Each part of the state is either exact, or a counter whose value does not matter until it runs out.
#[derive(Debug, Default)]
pub(crate) struct Snapshot {
    exact: DefaultHasher,
    bytes: u64,
    /// The room and the epoch of each.
    counters: Vec<(u64, u64)>,
    /// What to advance each counter by as it is recorded.
    advances: Vec<u64>,
}

impl Snapshot {
    /// One that also advances the counters, by so many times a period's `steps`.
    pub(super) fn advancing(steps: &[u64], periods: u64) -> Self {
        let advances = steps.iter().map(|it| it * periods).collect();
        Self {
            advances,
            ..Self::default()
        }
    }

    pub fn exact(&mut self, value: impl Hash) {
        value.hash(self);
    }

    /// Records a counter that can advance by `room` with no effect, and whose `epoch` changes
    /// whenever it starts again. Returns what the caller must advance it by.
    #[must_use]
    pub fn counter(&mut self, room: u64, epoch: u64) -> u64 {
        let advance = self.advances.get(self.counters.len()).copied().unwrap_or(0);
        self.counters.push((room - advance, epoch));
        advance
    }

    /// Records a count that is kept only for reports.
    pub fn tally(&mut self, count: &mut u64) {
        *count += self.counter(u64::MAX - *count, 0);
    }

    /// About how many steps of the machine take as long as making it did.
    pub(super) fn cost(&self) -> u64 {
        self.bytes / 16
    }

    /// If all since `earlier` is a period: how far each counter went in it, and how many more such
    /// periods there is room for.
    pub(super) fn period_since(&self, earlier: &Self) -> Option<(Vec<u64>, u64)> {
        (self.finish() == earlier.finish()).then_some(())?;
        let (mut steps, mut periods) = (Vec::new(), u64::MAX);
        for (&(room, epoch), before) in self.counters.iter().zip(&earlier.counters) {
            let step = (before.0.checked_sub(room)).filter(|&it| it == 0 || epoch == before.1)?;
            periods = periods.min(room.checked_div(step).unwrap_or(u64::MAX));
            steps.push(step);
        }
        Some((steps, periods))
    }
}

impl Hasher for Snapshot {
    fn write(&mut self, bytes: &[u8]) {
        self.bytes += bytes.len() as u64;
        self.exact.write(bytes);
    }

    fn finish(&self) -> u64 {
        self.exact.finish()
    }
}
