//! What the machine asks of cores. It does not know what they run.

use super::snapshot::Snapshot;
use super::work::Worked;
use crate::arch::{CASCADE_WORD_BYTES, LockUse, Memory};
use crate::diagnostic::{Result, Span};

pub(super) type CascadeWord = [u8; CASCADE_WORD_BYTES];

/// Something that a core asks of the array, and may have to wait for.
#[derive(Clone, Debug, Hash)]
#[cfg_attr(not(feature = "sim"), expect(dead_code))]
pub(crate) enum Request {
    Lock(LockUse),
    /// By the core's own numbering of locks, and with a negative value for "at least".
    Acquire {
        lock: u32,
        value: i32,
    },
    Release {
        lock: u32,
        value: i32,
    },
    /// Boxed, since every request is moved several times.
    PutCascade(Box<CascadeWord>),
    GetCascade,
    /// `None` stands for an unknown word.
    PutStream {
        word: Option<u32>,
        last: bool,
    },
    GetStream,
}

#[derive(Debug)]
pub(crate) enum Step {
    Request(Request, Span),
    /// The kernel with this index has returned.
    Returned(usize),
    OutOfFuel,
    Ended,
    /// It is in an endless loop that has no effect.
    Spinning,
}

/// The programs of the cores, which work on the memories `M`. Cores are numbered as in the
/// configuration.
pub(crate) trait Cores<M> {
    /// Runs a core, at one unit of `fuel` an instruction. Its last request has been served, and
    /// `received` is what the latest "get" fetched.
    fn next_step(
        &mut self,
        memories: &mut M,
        core: usize,
        received: &[u8],
        fuel: &mut u64,
    ) -> Result<Step>;

    /// What a core did in its last step.
    fn take_work(&mut self, memories: &mut M, core: usize) -> Worked;

    /// Starts a core's program from the beginning. If it is `reloaded`, so are its static variables.
    fn restart(&mut self, memories: &mut M, core: usize, reloaded: bool);

    /// Whether the cores are running by themselves, between the load of a PDI and the next action.
    fn set_loading(&mut self, is_loading: bool);

    /// The sequence has changed the word at a byte of a buffer, with the operation at `span`.
    fn parameter_changed(&mut self, memory: Memory, byte: u32, span: Span);

    /// Whether a core could ever end another's wait, given whether its kernels could.
    fn can_signal(&self, core: usize, kernels_can: bool) -> bool;

    fn snapshot(&mut self, snapshot: &mut Snapshot);
}
