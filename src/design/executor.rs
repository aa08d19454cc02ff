//! What the machine runs on: memory and kernels. The checks and the simulator each supply their own.

use crate::arch::CASCADE_WORD_BYTES;
pub(crate) use crate::design::ir::{Memory, Value};
use crate::diagnostic::{Diagnostic, Span};

/// A core's call of a kernel.
#[derive(Clone, Copy, Debug)]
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
pub(crate) enum KernelStep {
    /// With its result; any value if it has none.
    Returned(Value),
    /// It waits until the machine has done this, and resumes it.
    Wants(Request),
}

/// An operation that may block, asked for by a kernel.
#[derive(Clone, Debug)]
pub(crate) enum Request {
    PutCascade([u8; CASCADE_WORD_BYTES]),
    GetCascade,
    PutStream {
        word: u32,
        last: bool,
    },
    GetStream,
    /// By the core's own numbering, and with a negative value for "at least".
    Acquire {
        lock: u32,
        value: i32,
    },
    Release {
        lock: u32,
        value: i32,
    },
}

pub(crate) trait Substrate {
    /// Whether data moves and kernels run. If not, only amounts are tracked.
    const HAS_DATA: bool;

    /// The whole of a buffer, or `None` if its contents are unknown.
    fn bytes(&mut self, memory: Memory) -> Option<&mut [u8]>;

    /// Two buffers at once, to read the first and write the second. `None` if they may overlap.
    fn disjoint(&mut self, _from: Memory, _to: Memory) -> Option<(&[u8], &mut [u8])> {
        None
    }

    /// Whether the caller passed this buffer as an input, which no DMA may write.
    fn is_read_only(&self, _memory: Memory) -> bool {
        false
    }

    /// Records that something unknown was written to a buffer.
    fn forget(&mut self, _memory: Memory) {}

    /// Starts a kernel. An error stops the machine for good.
    fn call(&mut self, call: Call<'_>) -> Result<KernelStep, Box<Diagnostic>>;

    /// Continues the core's kernel. `received` is what a "get" fetched, and otherwise empty.
    fn resume(&mut self, core: usize, received: &[u8]) -> Result<KernelStep, Box<Diagnostic>>;
}
