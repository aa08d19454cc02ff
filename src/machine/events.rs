//! What the machine reports as it runs.

use super::actions::Action;
use super::scheduler::{Actor, DmaId, Wait};
use super::work::Worked;
use crate::arch::{Descriptor, LockId, LockUse, Memory};
use crate::diagnostic::Span;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Event<'a> {
    LockUsed(Actor, LockUse),
    LockSet(LockId, i64),
    /// What a core did, if the observer [counts work](Observer::counts_work).
    Worked(usize, &'a Worked),
    KernelReturned {
        core: usize,
        function: usize,
    },
    /// The sequence has done this.
    Acted(&'a Action),
    TaskQueued(DmaId),
    TransferBegan(DmaId, &'a Descriptor),
    /// So many words went from the sender to each of the readers.
    Moved(Actor, &'a [Actor], u64),
    /// A core took a word from its stream.
    Received(usize),
    CascadePut {
        from: usize,
        to: usize,
    },
    CascadeGot(usize),
    /// With its length in words.
    TransferEnded(DmaId, u64),
    /// With whether it issued a token.
    TaskEnded(DmaId, bool),
    TokenTaken(DmaId),
    /// With the operation that it happened at.
    Hazard(Hazard, Span),
}

/// Something that may turn out otherwise on a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Hazard {
    LockOverflow(LockId),
    /// The sequence was made to wait, where the device's would have gone on.
    Race(Wait),
    /// The sequence changed a buffer, which a core may have read already.
    Store(Memory),
    /// The sequence got past a wait only because streams hold a few words.
    Slack,
    /// Loading a PDI dropped a task that had not ended.
    Dropped(DmaId),
}

pub(crate) trait Observer {
    fn observe(&mut self, event: Event<'_>);

    fn counts_work(&self) -> bool {
        false
    }
}
