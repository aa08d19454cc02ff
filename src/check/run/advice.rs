//! The changes that a profile's figures suggest.

use super::profile::Profiler;
use crate::arch::LockId;
use crate::diagnostic::counted;
use crate::machine::{Activity, Actor, Count, Total, Work};
use crate::profile::{BottleneckKind, Profile, grouped, percent};

/// A smaller share of the whole time, with the launch, is not worth a change.
const NOTABLE: f64 = 0.05;
/// A large design has the same FIFO on every core.
const MAX_NAMES: usize = 5;

impl Profiler<'_> {
    pub(super) fn advice(&self, profile: &Profile) -> Vec<String> {
        let launch = profile.is_mostly_launch().then(|| {
            "most of the time is the launch itself: do more in each launch, or chain several".into()
        });
        let kernels = self.work().into_keys().filter_map(|it| self.on_kernel(it));
        let uncounted = self.state.cores.has_uncounted_kernels.then(|| {
            "the kernels were not built to count their work, so the bound leaves it out: profile \
             the design and its sources, or build it with `Design::count_work`"
                .into()
        });
        (uncounted.into_iter().chain(launch).chain(kernels))
            .chain(self.on_single_buffers())
            .chain(self.on_bottleneck(profile))
            .collect()
    }

    fn is_notable(&self, cycles: u64) -> bool {
        let costs = &self.clock.costs;
        let whole = self.totals.cycles as f64 + costs.launch_seconds * costs.clock_hertz;
        cycles as f64 >= NOTABLE * whole
    }

    /// For a kernel, or with `None` for the cores' own programs.
    fn on_kernel(&self, kernel: Option<usize>) -> Option<String> {
        let on_cores = self.actors().filter_map(|it| it.1.work.get(&kernel));
        let (total, work) = on_cores.max_by_key(|it| it.0.cycles)?;
        if !self.is_notable(total.cycles) {
            return None;
        }
        let (subject, each) = match kernel {
            Some(it) => (format!("`{}`", self.kernel_name(it)), " a call"),
            None => ("a core's own code".into(), ""),
        };
        let mean = |count: u64| grouped(count / total.times.max(1));
        let scalar = work[Count::ScalarLoads] + work[Count::ScalarStores];
        let scalar = scalar + work[Count::ScalarOperations];
        let counted = self.clock.costs.busiest_unit(work).0;
        if 4 * self.clock.costs.emulating(work) > counted {
            Some(format!(
                "{subject} does {} scalar float operations or divisions{each}, which a core has to \
                 emulate: use vectors of bfloat16, and move the rest out of loops",
                mean(work.emulated())
            ))
        } else if scalar > counted {
            Some(format!(
                "{subject} does {} scalar operations and accesses{each}, and such loops often \
                 take 10 times their bound: use `aie::vector`",
                mean(scalar)
            ))
        } else {
            self.on_narrow_vectors(&subject, work)
        }
    }

    fn on_narrow_vectors(&self, subject: &str, work: &Work) -> Option<String> {
        let costs = &self.clock.costs;
        let saved = costs.busiest_unit(work).0 - costs.busiest_unit(&costs.widened(work)).0;
        self.is_notable(saved).then(|| {
            format!(
                "{subject} leaves lanes of the vector unit idle: make its vectors {} times \
                 as wide",
                costs.spare_width(work)
            )
        })
    }

    /// With one object, each end of a FIFO waits while the other has it.
    fn on_single_buffers(&self) -> Option<String> {
        let waits = |lock: LockId| {
            let waits = (self.actors()).filter_map(|it| it.1.waits.get(&Activity::AwaitLock(lock)));
            let repeated = waits.filter(|it: &&Total| it.times > 1);
            repeated.map(|it| it.cycles).fold(0, u64::max)
        };
        let (mut names, mut most) = (Vec::new(), 0.0_f64);
        for pool in self
            .state
            .layout
            .pools
            .iter()
            .filter(|it| it.objects.len() == 1)
        {
            let lost = pool
                .locks
                .iter()
                .map(|it| waits(it.free).min(waits(it.full)));
            let lost = lost.fold(0, u64::max);
            let name = format!("@{}", self.state.model.fifos[pool.owner].name);
            if self.is_notable(lost) && !names.contains(&name) {
                names.push(name);
                most = most.max(self.share(lost));
            }
        }
        names.sort();
        if names.len() > MAX_NAMES {
            let more = format!("and {} more", names.len() + 1 - MAX_NAMES);
            names.splice(MAX_NAMES - 1.., [more]);
        }
        (!names.is_empty()).then(|| {
            format!(
                "give {} a depth of 2: with one object, each end waits while the other has it, \
                 which costs up to {} of the array's time",
                names.join(", "),
                percent(most)
            )
        })
    }

    fn on_bottleneck(&self, profile: &Profile) -> Option<String> {
        if profile.array_bottleneck.seconds < NOTABLE * profile.seconds {
            return None;
        }
        let name = &profile.array_bottleneck.name;
        match profile.array_bottleneck.kind {
            BottleneckKind::Core => {
                let most = profile.cores.iter().map(|it| it.busy).fold(0.0, f64::max);
                let busy = profile
                    .cores
                    .iter()
                    .filter(|it| it.busy > most / 2.0)
                    .count();
                let (cores, all) = (counted(busy, "core"), self.cores_of_device());
                (busy < all).then(|| {
                    format!("most of the work falls on {cores} of the device's {all}: share it among more")
                })
            }
            BottleneckKind::Stream => Some(format!(
                "one stream carries the most, {name}: spread its data over more channels or columns"
            )),
            BottleneckKind::Memory => Some(
                "more cores or columns will not help: move fewer bytes, with narrower types or by \
                 keeping in the tiles what is used again"
                    .into(),
            ),
            BottleneckKind::Launch => {
                let sequence = self.totals.actors.get(Actor::Sequence.index())?;
                (self.share(sequence.busy) > 0.5).then(|| {
                    "the sequence is busy queueing tasks: use fewer and longer transfers".into()
                })
            }
        }
    }
}
