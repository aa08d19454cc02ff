//! What the clock has seen, in the design's own names.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::state::State;
use crate::arch::{DmaDirection, ROWS, WORD_BYTES};
use crate::design::{Model, without_hash};
use crate::diagnostic::{Error, ErrorKind, Result, suggestion};
use crate::machine::{
    Activity, Actor, Clock, Costs, Count, Total, Totals, Unit, Usage, Work, timeline_json,
};
use crate::profile::{
    Bottleneck, BottleneckKind, KernelProfile, Profile, ProfileOptions, Roofline, Stall,
    Utilization,
};

/// More than an NPU's driver allows a whole run.
const MAX_KERNEL_CYCLES: u64 = 10_000_000_000;

pub(super) fn clock_for(model: &Model, options: &ProfileOptions) -> Result<Clock> {
    let refuse = |message: String| Error::new(ErrorKind::Usage, message);
    let mut costs = Costs::of(model.device.generation());
    costs.clock_hertz = options.clock_hertz.unwrap_or(costs.clock_hertz);
    if !(1e8..=1e10).contains(&costs.clock_hertz) {
        let message = format!("no NPU has a clock of {} GHz", costs.clock_hertz / 1e9);
        return Err(refuse(message).help("give one from 0.1 to 10 GHz"));
    }
    let symbols = || model.functions.iter().map(|it| &*it.symbol);
    let names = || symbols().map(without_hash);
    for (name, cycles) in &options.kernel_cycles {
        if !symbols().chain(names()).any(|it| it == name) {
            let help = suggestion(name, names()).unwrap_or_else(|| {
                format!("its kernels are [{}]", Vec::from_iter(names()).join(", "))
            });
            let message = format!("cycles are given for `{name}`, which the design does not call");
            return Err(refuse(message).help(help));
        }
        if !(1..=MAX_KERNEL_CYCLES).contains(cycles) {
            let help = format!("give those of one call, from 1 to {MAX_KERNEL_CYCLES}");
            return Err(refuse(format!("`{name}` cannot take {cycles} cycles")).help(help));
        }
    }
    let given = |name: &str| options.kernel_cycles.get(name).copied();
    let measured = symbols().map(|it| given(it).or(given(without_hash(it))));
    Ok(Clock::new(costs, measured.collect()))
}

impl State<'_> {
    pub(super) fn timeline(&self, clock: &Clock) -> String {
        let tracks = self.machine.actors().map(|it| (it, self.track_name(it)));
        let describe = |actor, activity| match activity {
            Activity::Call(function) => ("kernel", self.model.functions[function].symbol.clone()),
            Activity::Code => ("code", "its own code".into()),
            Activity::Mark(number) => ("event", format!("event{number}")),
            Activity::Transfer { words } => ("transfer", format!("{} bytes", words * 4)),
            _ => (
                "wait",
                format!("wait for {}", self.wait_name(actor, activity)),
            ),
        };
        timeline_json(clock.intervals(), clock.costs.clock_hertz, tracks, describe)
    }

    fn track_name(&self, actor: Actor) -> String {
        let name = self.actor_name(actor);
        let Actor::Dma(id) = actor else { return name };
        match self.layout.physical_name(self.machine.dmas[id].channel) {
            physical if physical == name => name,
            physical => format!("{name}, {physical}"),
        }
    }

    fn wait_name(&self, actor: Actor, activity: Activity) -> String {
        match (activity, actor) {
            (Activity::AwaitLock(lock), _) => self.lock_name(lock),
            (Activity::AwaitToken(id), _) => self.dma_name(id),
            (Activity::AwaitTask, _) => "the sequence".into(),
            (Activity::AwaitMemory, _) => "the host's memory".into(),
            (_, Actor::Dma(id)) if self.machine.dmas[id].channel.way == DmaDirection::Mm2s => {
                "its receiver".into()
            }
            _ => "its sender".into(),
        }
    }
}

/// A launch that has ended.
pub(super) struct Profiler<'a> {
    pub state: State<'a>,
    pub clock: &'a Clock,
    pub totals: &'a Totals,
}

impl Profiler<'_> {
    /// It has no advice yet.
    pub fn profile(&self) -> Profile {
        let Costs {
            clock_hertz,
            launch_seconds,
            ..
        } = self.clock.costs;
        let array_seconds = self.totals.cycles as f64 / clock_hertz;
        let array_bottleneck = self.array_bottleneck();
        let launch = Bottleneck {
            name: "the launch".into(),
            kind: BottleneckKind::Launch,
            seconds: launch_seconds,
        };
        let shares = |is_listed: fn(Actor, &Usage) -> bool| {
            let listed = self.actors().filter(|it| is_listed(it.0, it.1));
            listed.map(|it| self.utilization(it.0, it.1)).collect()
        };
        let kernels = self.work().into_iter();
        let kernels =
            kernels.filter_map(|(it, (total, work))| Some(self.kernel(it?, total, &work)));
        let mut kernels: Vec<_> = kernels.collect();
        kernels.sort_by_key(|it| Reverse(it.cycles_per_call));
        // By name, the ends of a FIFO stand together.
        let mut channels: Vec<Utilization> = shares(|_, usage| usage.words > 0);
        channels.sort_by(|a, b| a.name.cmp(&b.name));
        let mut profile = Profile {
            cycles: self.totals.cycles,
            seconds: array_seconds + launch_seconds,
            launch_seconds,
            clock_hertz,
            bottleneck: array_bottleneck.clone(),
            array_bottleneck,
            kernels,
            cores: shares(|actor, _| matches!(actor, Actor::Core(_))),
            channels,
            roofline: self.roofline(),
            advice: Vec::new(),
        };
        if profile.is_mostly_launch() {
            profile.bottleneck = launch;
        }
        profile
    }

    pub fn actors(&self) -> impl Iterator<Item = (Actor, &Usage)> {
        let actors = self.state.machine.actors();
        actors.filter_map(|it| Some((it, self.totals.actors.get(it.index())?)))
    }

    /// Over all cores: that of each kernel, and with `None` that of their own programs.
    pub fn work(&self) -> BTreeMap<Option<usize>, (Total, Work)> {
        let mut sums = BTreeMap::<_, (Total, Work)>::new();
        for (&kernel, (total, work)) in self.totals.actors.iter().flat_map(|it| &it.work) {
            let sum = sums.entry(kernel).or_default();
            sum.0.times += total.times;
            sum.0.cycles += total.cycles;
            sum.1 += work;
        }
        sums
    }

    pub fn kernel_name(&self, function: usize) -> &str {
        without_hash(&self.state.model.functions[function].symbol)
    }

    pub fn share(&self, cycles: u64) -> f64 {
        (cycles as f64 / self.totals.cycles.max(1) as f64).min(1.0)
    }

    /// How many the whole of such a device has.
    pub fn cores_of_device(&self) -> usize {
        // The first two rows are the shims and the memory tiles.
        self.state.model.device.generation().device().columns() * usize::from(ROWS - 2)
    }

    fn array_bottleneck(&self) -> Bottleneck {
        let Self { state, totals, .. } = self;
        // Both ends of a stream are equally busy, and the one on a shim says more.
        let is_on_shim = |actor| matches!(actor, Actor::Dma(id) if state.is_on_shim(id));
        let busiest = (self.actors())
            .max_by_key(|(actor, it)| (it.busy, is_on_shim(*actor), Reverse(actor.index())));
        let memory = (self.clock.costs).memory_cycles(totals.limiting_bytes());
        let (cycles, kind, name) = match busiest.filter(|it| it.1.busy >= memory) {
            None => (memory, BottleneckKind::Memory, "the host's memory".into()),
            Some((Actor::Core(core), usage)) => {
                let longest = usage.work.iter().max_by_key(|it| (it.1.0.cycles, it.0));
                let kernel = longest.and_then(|it| *it.0);
                let kernel = kernel.map(|it| format!("{} on ", self.kernel_name(it)));
                let name = kernel.unwrap_or_default() + &state.model.core_name(core);
                (usage.busy, BottleneckKind::Core, name)
            }
            Some((actor @ Actor::Dma(_), usage)) => {
                (usage.busy, BottleneckKind::Stream, state.track_name(actor))
            }
            Some((actor, usage)) => (usage.busy, BottleneckKind::Launch, state.actor_name(actor)),
        };
        Bottleneck {
            name,
            kind,
            seconds: cycles.min(totals.cycles) as f64 / self.clock.costs.clock_hertz,
        }
    }

    fn utilization(&self, actor: Actor, usage: &Usage) -> Utilization {
        // The slices of a join have a lock each, and one name.
        let mut waits = BTreeMap::<_, u64>::new();
        for (&activity, total) in &usage.waits {
            *waits
                .entry(self.state.wait_name(actor, activity))
                .or_default() += total.cycles;
        }
        let mut waits = Vec::from_iter(waits);
        waits.sort_by_key(|it| Reverse(it.1));
        let (busy, stalled) = (self.share(usage.busy), waits.iter().map(|it| it.1).sum());
        let stall = |(name, cycles)| Stall {
            name,
            share: self.share(cycles).min(1.0 - busy),
        };
        Utilization {
            name: self.state.track_name(actor),
            busy,
            stalled: self.share(stalled).min(1.0 - busy),
            waits: waits.into_iter().map(stall).collect(),
            bytes: usage.words * WORD_BYTES as u64,
        }
    }

    fn kernel(&self, function: usize, total: Total, work: &Work) -> KernelProfile {
        let calls = total.times.max(1);
        let mean = |counts: &[Count]| counts.iter().map(|&it| work[it]).sum::<u64>() / calls;
        let limit = match self.clock.costs.busiest_unit(work) {
            _ if self.clock.measured[function].is_some() => "measured",
            (0, _) => "the call",
            (_, Unit::Load) => "loads",
            (_, Unit::Store) => "stores",
            (_, Unit::Scalar) => "scalar work",
            (_, Unit::Vector) => "vector operations",
            (_, Unit::Multiplier) => "multiplications",
        };
        KernelProfile {
            name: self.kernel_name(function).into(),
            calls: total.times,
            cycles_per_call: total.cycles / calls,
            limit: limit.into(),
            vector_operations: mean(&[Count::VectorMultiplies, Count::VectorOperations]),
            memory_accesses: mean(&[
                Count::VectorLoads,
                Count::VectorStores,
                Count::ScalarLoads,
                Count::ScalarStores,
            ]),
            scalar_operations: mean(&[Count::ScalarOperations]),
            scalar_floats: work.emulated() / calls,
        }
    }

    fn roofline(&self) -> Roofline {
        let (costs, mut all) = (&self.clock.costs, Work::default());
        self.work()
            .values()
            .for_each(|it| all += &costs.widened(&it.1));
        let units = costs.by_unit(&all).into_iter();
        let computing = units.filter(|it| !matches!(it.1, Unit::Load | Unit::Store));
        let cycles = computing.map(|it| it.0).fold(1, u64::max);
        let per_core = all.operations() as f64 / cycles as f64 * costs.clock_hertz;
        Roofline {
            bytes_read: self.totals.bytes_read,
            bytes_written: self.totals.bytes_written,
            limiting_bytes: self.totals.limiting_bytes(),
            peak_bytes_per_second: costs.memory_bytes_per_second,
            operations: all.operations(),
            peak_operations_per_second: per_core * self.cores_of_device() as f64,
        }
    }
}
