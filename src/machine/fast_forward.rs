//! Skips the steady state of a run without data, so that its cost does not grow with its transfers.
//!
//! When the array returns to an earlier state, but for counters that have advanced, it will do the
//! same again until one of them runs out. Those periods are skipped by advancing the counters. The
//! place in the sequence is a counter too, for as long as the actions repeat.

use std::collections::VecDeque;

use super::array::Machine;
use super::cores::Cores;
use super::events::Observer;
use super::memory::Memories;
use super::run::Status;
use super::snapshot::Snapshot;
use crate::diagnostic::Result;

/// In steps: how long one search for a period lasts. It doubles after each failure.
const WINDOW: [u64; 2] = [1 << 14, 1 << 21];
/// A shorter skip is passed up, since it is probably an inner loop within a longer period.
const MIN_SKIPPED_STEPS: u64 = 1 << 15;
/// More periods than this mean that only "endless" loops are counting, and not towards an end.
const MAX_PERIODS: u64 = 1 << 30;
const REMEMBERED_SKIPS: usize = 32;

/// For one launch.
#[derive(Debug, Default)]
pub(crate) struct FastForward {
    window: u64,
    /// The states after the latest skips. A period among these is an outer loop.
    after_skips: VecDeque<Snapshot>,
}

impl FastForward {
    /// Runs the machine on for a while, and skips ahead if it repeats itself.
    pub fn run<M: Memories>(
        &mut self,
        machine: &mut Machine<impl Observer>,
        cores: &mut impl Cores<M>,
        memories: &mut M,
    ) -> Result<Status> {
        // A random order would never repeat. It is used again between searches.
        let random = machine.scheduler.random.take();
        let status = self.search(machine, cores, memories);
        machine.scheduler.random = random;
        status
    }

    fn search<M: Memories>(
        &mut self,
        machine: &mut Machine<impl Observer>,
        cores: &mut impl Cores<M>,
        memories: &mut M,
    ) -> Result<Status> {
        self.window = (2 * self.window).clamp(WINDOW[0], WINDOW[1]);
        let settled = machine.steps + self.window / 2;
        while machine.steps < settled {
            if let status @ (Status::AtRest | Status::SequenceEnded) =
                machine.sweep(cores, memories)?
            {
                return Ok(status);
            }
        }
        let first = machine.snapshot(cores, memories, Snapshot::default());
        let (start, ready) = (machine.steps, machine.scheduler.ready.clone());
        let values: Vec<_> = machine.locks.values().collect();
        self.window = self.window.max(first.cost());
        let mut snapshots = self.window / first.cost().max(1);
        while machine.steps < start + self.window {
            if let status @ (Status::AtRest | Status::SequenceEnded) =
                machine.sweep(cores, memories)?
            {
                return Ok(status);
            }
            let looks_alike = machine.scheduler.ready == ready
                && machine.locks.values().eq(values.iter().copied());
            if snapshots == 0 || !looks_alike {
                continue;
            }
            snapshots -= 1;
            let now = machine.snapshot(cores, memories, Snapshot::default());
            let least = MIN_SKIPPED_STEPS.div_ceil(machine.steps - start);
            if let Some(skip) = machine.skip(&first, &now, least) {
                let mut now = machine.snapshot(cores, memories, skip);
                if let Some(skip) = self
                    .after_skips
                    .iter()
                    .find_map(|it| machine.skip(it, &now, 1))
                {
                    now = machine.snapshot(cores, memories, skip);
                }
                self.after_skips.push_front(now);
                self.after_skips.truncate(REMEMBERED_SKIPS);
                self.window /= 2;
                break;
            }
        }
        Ok(Status::Running)
    }
}

impl<O: Observer> Machine<O> {
    /// Gives the actors a turn each, in a fixed order. That keeps periods short, and a queue does not.
    fn sweep<M: Memories>(
        &mut self,
        cores: &mut impl Cores<M>,
        memories: &mut M,
    ) -> Result<Status> {
        let (mut from, mut status) = (0, Status::AtRest);
        while status != Status::SequenceEnded
            && let Some(actor) = self.scheduler.promote(from)
        {
            from = actor.index() + 1;
            status = self.run_for(cores, memories, 1)?;
        }
        self.scheduler.sort();
        Ok(status)
    }

    /// What skips the further periods like the one between two states, if there are `least` or more.
    fn skip(&self, earlier: &Snapshot, now: &Snapshot, least: u64) -> Option<Snapshot> {
        let (steps, mut periods) = now.period_since(earlier)?;
        if let actions @ 1.. = steps[0] as usize {
            let (all, next) = (&self.sequencer.actions.list, self.sequencer.next);
            let pairs = all[next - actions..].iter().zip(&all[next..]);
            let repeating = pairs.take_while(|(a, b)| a.0.has_shape_of(&b.0)).count();
            periods = periods.min((repeating / actions) as u64);
        }
        // The last period is really run, which brings descriptors and spans up to date.
        (least + 1..MAX_PERIODS)
            .contains(&periods)
            .then(|| Snapshot::advancing(&steps, periods - 1))
    }

    fn snapshot<M: Memories>(
        &mut self,
        cores: &mut impl Cores<M>,
        memories: &M,
        mut snapshot: Snapshot,
    ) -> Snapshot {
        // `skip` expects this counter to be the first.
        self.sequencer.next += snapshot.counter(self.sequencer.rest().len() as u64, 0) as usize;
        snapshot.exact((
            self.sequencer.raced,
            self.loaded,
            &self.scheduler,
            &self.streams,
        ));
        for ports in &self.ports {
            snapshot.exact((ports.is_enabled, ports.is_in_reset));
            snapshot.exact((ports.cascade.len(), ports.request.as_ref().map(|it| &it.0)));
        }
        self.dmas
            .iter_mut()
            .for_each(|it| it.snapshot(&mut snapshot));
        self.locks.snapshot(&mut snapshot);
        self.table.snapshot(&mut snapshot);
        cores.snapshot(&mut snapshot);
        memories.snapshot(&mut snapshot);
        snapshot
    }
}
