//! How to load a program.

/// Choices for [`Session::load_with`](super::Session::load_with). The simulator ignores the hints.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct LoadOptions {
    pub(super) kernel: Option<String>,
    pub(super) hints: Hints,
    pub(super) trusted: bool,
    pub(super) keeps_state: bool,
}

/// What the driver is told about a context's needs. Zero stands for no hint.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Hints {
    pub priority: Option<Priority>,
    pub giga_operations: u32,
    pub runs_per_second: u32,
    pub latency_ms: u32,
}

/// How a context ranks among those that take turns on an NPU. npu1 treats them all alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Priority {
    /// Ahead of all others.
    Realtime,
    /// The default.
    High,
    /// Behind the default.
    Normal,
    /// Behind all others.
    Low,
}

impl LoadOptions {
    /// The xclbin's only kernel, at the NPU's top speed.
    pub fn new() -> Self {
        Self::default()
    }

    /// Chooses among the kernels of an xclbin, or among the sequences of a full ELF.
    ///
    /// A sequence is called `DEVICE:SEQUENCE`. `DEVICE` alone will do if it has only one.
    pub fn kernel(mut self, name: impl Into<String>) -> Self {
        self.kernel = Some(name.into());
        self
    }

    /// With `true`, the program's context is never evicted, and an NPU is kept from suspending
    /// itself. Ask for this if a run relies on what an earlier one left in the tiles, such as weights.
    ///
    /// It lasts until every program that shares the context has been dropped.
    pub fn keep_state(mut self, keep: bool) -> Self {
        self.keeps_state = keep;
        self
    }

    /// Accepts control code whose transfers cannot be bounded, here and in variants and patches.
    ///
    /// # Safety
    /// An NPU can reach all the memory of the process. Every run must stay within the buffers that
    /// it is given, and write only to those passed as `&mut`.
    #[allow(unsafe_code)]
    pub unsafe fn trust_control_code(mut self) -> Self {
        self.trusted = true;
        self
    }

    /// Hints at the program's priority.
    pub fn priority(mut self, priority: Priority) -> Self {
        self.hints.priority = Some(priority);
        self
    }

    /// Hints at the arithmetic operations of one run. With a [`rate`](Self::rate) or a
    /// [`latency`](Self::latency), it lets the driver choose the slowest clock that keeps up.
    pub fn work(mut self, operations: u64) -> Self {
        let billions = operations.div_ceil(1_000_000_000);
        self.hints.giga_operations = billions.try_into().unwrap_or(u32::MAX);
        self
    }

    /// Hints at how often the program will run.
    pub fn rate(mut self, runs_per_second: u32) -> Self {
        self.hints.runs_per_second = runs_per_second;
        self
    }

    /// Hints at how long a run may take.
    pub fn latency(mut self, latency: std::time::Duration) -> Self {
        self.hints.latency_ms = latency.as_millis().clamp(1, u32::MAX.into()) as u32;
        self
    }
}
