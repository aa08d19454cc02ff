//! How long a launch must take on an NPU at least, and why.

mod text;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[cfg(feature = "cli")]
pub(crate) use text::{duration, write_table};
pub(crate) use text::{grouped, percent};

/// What a [`Profile`] is to assume.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[must_use]
pub struct ProfileOptions {
    pub(crate) clock_hertz: Option<f64>,
    pub(crate) kernel_cycles: BTreeMap<String, u64>,
}

impl ProfileOptions {
    /// The generation's usual clock, and counted cycles for every kernel.
    pub fn new() -> Self {
        Self::default()
    }

    /// The array's clock. The default is 1.03 GHz on npu1, and 1.8 GHz on npu2.
    pub fn clock(mut self, hertz: f64) -> Self {
        // JSON takes it to the worker, and has no infinity. Zero is refused there just as well.
        self.clock_hertz = Some(if hertz.is_finite() { hertz } else { 0.0 });
        self
    }

    /// Takes each call of a kernel to last so many cycles, as measured on a device.
    pub fn kernel_cycles(mut self, kernel: impl Into<String>, cycles: u64) -> Self {
        self.kernel_cycles.insert(kernel.into(), cycles);
        self
    }
}

/// A lower bound on the time of one launch, with its reasons. It displays as the program prints it.
///
/// Shares are of the array's [`cycles`](Self::cycles), from 0 to 1.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Profile {
    /// The array's, from the sequence's first task to its end.
    pub cycles: u64,
    /// Those cycles, and the launch.
    pub seconds: f64,
    /// The part of `seconds` that any launch takes.
    pub launch_seconds: f64,
    /// The array's clock.
    pub clock_hertz: f64,
    /// What takes longest.
    pub bottleneck: Bottleneck,
    /// What takes longest apart from the launch.
    pub array_bottleneck: Bottleneck,
    /// The slowest first.
    pub kernels: Vec<KernelProfile>,
    /// In the design's order.
    pub cores: Vec<Utilization>,
    /// The DMA channels that moved data.
    pub channels: Vec<Utilization>,
    /// The work, against the device's limits.
    pub roofline: Roofline,
    /// Changes that the figures suggest.
    pub advice: Vec<String>,
}

impl Profile {
    pub(crate) fn array_seconds(&self) -> f64 {
        self.cycles as f64 / self.clock_hertz
    }

    /// Whether launching takes longer than all that the array does.
    pub(crate) fn is_mostly_launch(&self) -> bool {
        self.launch_seconds > self.array_seconds()
    }
}

/// The part that is busy for longest.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Bottleneck {
    /// In the design's names, such as `gemm on core (0, 2)`.
    pub name: String,
    /// What kind of part it is.
    pub kind: BottleneckKind,
    /// For how long it is busy.
    pub seconds: f64,
}

/// What can limit a design.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum BottleneckKind {
    /// A core's computing.
    Core,
    /// The width of one stream.
    Stream,
    /// The host's memory, which all shims share.
    Memory,
    /// Starting the run, or the sequence's queueing of its tasks.
    Launch,
}

/// One kernel, over all its calls on all cores.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct KernelProfile {
    /// Its symbol, without the hash that IRON may have put before it.
    pub name: String,
    /// How often it was called.
    pub calls: u64,
    /// The mean of a call, as are the counts below.
    pub cycles_per_call: u64,
    /// The core's busiest unit, such as `stores`, or else `measured`.
    pub limit: String,
    /// Multiplications and other instructions of the vector unit.
    pub vector_operations: u64,
    /// Loads and stores, of vectors and of scalars.
    pub memory_accesses: u64,
    /// On integers.
    pub scalar_operations: u64,
    /// Scalar operations on floats, divisions, and calls such as `exp`.
    pub scalar_floats: u64,
}

/// How a core or a channel spends a launch. For the rest of it, it has nothing left to do.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Utilization {
    /// Such as `core (0, 2)`, or `@in, MM2S 0 of shim tile (0, 0)`.
    pub name: String,
    /// The share in which it computes or moves data.
    pub busy: f64,
    /// The share in which it waits.
    pub stalled: f64,
    /// What it waits for, the longest first.
    pub waits: Vec<Stall>,
    /// What a channel has moved.
    pub bytes: u64,
}

/// Time that is spent waiting for one thing.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Stall {
    /// Such as `room in @out`.
    pub name: String,
    /// Of the launch.
    pub share: f64,
}

/// A launch's bytes and operations, and the most that the device could do with them.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Roofline {
    /// From the host's memory.
    pub bytes_read: u64,
    /// To the host's memory.
    pub bytes_written: u64,
    /// The greater of the two, since the memory reads and writes at once.
    pub limiting_bytes: u64,
    /// In each direction.
    pub peak_bytes_per_second: f64,
    /// Arithmetic, in which a product that is added to a sum counts as two.
    pub operations: u64,
    /// If every core of the device ran these instructions at their full width, without a pause.
    pub peak_operations_per_second: f64,
}
