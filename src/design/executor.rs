//! What runs a design's kernels. The checks and the simulator each supply their own.

use super::ir::Value;
use crate::arch::BufferId;
use crate::diagnostic::{Diagnostic, Span};
use crate::machine::{FifoId, Memories, Request, Work};

/// A core's call of a kernel.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(not(feature = "sim"), expect(dead_code))]
pub(crate) struct Call<'a> {
    /// An index into the outline's cores.
    pub core: usize,
    /// An index into the outline's functions, which has the arguments' types.
    pub function: usize,
    pub arguments: &'a [Value],
    pub span: Span,
}

/// How far a kernel has got.
#[derive(Clone, Debug)]
#[cfg_attr(not(feature = "sim"), expect(dead_code))]
pub(crate) enum KernelStep {
    /// With its result; any value if it has none.
    Returned(Value),
    /// It waits until the machine has done this, and resumes it.
    Wants(Request),
}

pub(crate) trait Executor: Memories {
    /// Starts a kernel. An error stops the machine for good.
    fn call(&mut self, call: Call<'_>) -> Result<KernelStep, Box<Diagnostic>>;

    /// What the core's kernel has done since this was last asked, if it was built to count that.
    fn take_work(&mut self, _core: usize) -> Option<Work> {
        None
    }

    /// Called as a core releases an object that it has filled.
    fn produced(&mut self, _fifo: FifoId, _object: BufferId) {}

    /// Drops the core's kernel if one `is_blocked`, and resets its static variables if `reloaded`.
    fn restart(&mut self, _core: usize, _is_blocked: bool, _reloaded: bool) {}

    /// Continues the core's kernel. `received` is what its latest "get" fetched.
    fn resume(&mut self, core: usize, received: &[u8]) -> Result<KernelStep, Box<Diagnostic>>;
}
