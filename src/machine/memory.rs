//! The buffers of tiles and of the host, which the machine's caller keeps.

use std::ops::Range;

use super::snapshot::Snapshot;
use crate::arch::{Channel, Memory};
use crate::diagnostic::Span;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    Load,
    Send,
    Write,
}

pub(crate) trait Memories {
    /// Whether data moves. If not, only amounts are tracked, and loops that only compute are skipped.
    const HAS_DATA: bool;

    /// The whole of a buffer, or `None` if its contents are unknown.
    fn bytes(&mut self, memory: Memory) -> Option<&mut [u8]>;

    /// Two buffers at once, to read the first and write the second. `None` if they may overlap.
    fn disjoint(&mut self, _from: Memory, _to: Memory) -> Option<(&[u8], &mut [u8])> {
        None
    }

    /// A hint that these bytes, some of which may be past the end, will soon be copied.
    fn prefetch(&self, _memory: Memory, _bytes: Range<usize>) {}

    /// Whether the caller passed this buffer as an input, which no DMA may write.
    fn is_read_only(&self, _memory: Memory) -> bool {
        false
    }

    /// Records that something unknown was written to a buffer.
    fn forget(&mut self, _memory: Memory) {}

    /// Called as a transfer begins, and before each access of a core's code or of the sequence.
    /// A transfer with strides gives all the bytes that it spans.
    fn accessing(&mut self, _memory: Memory, _bytes: Range<usize>, _access: Access) {}

    /// Where to append all that this channel sends, if it is wanted.
    fn tap(&mut self, _channel: Channel) -> Option<&mut Vec<u8>> {
        None
    }

    /// Called before each load by a core.
    fn loading(&mut self, _memory: Memory, _byte: u32, _at: &Span) {}

    /// Called for each buffer that a core's code uses, even in code that is skipped. Only called
    /// without data.
    fn using(&mut self, _memory: Memory, _at: &Span) {}

    /// Adds what is known of the contents. Only called without data.
    fn snapshot(&self, _snapshot: &mut Snapshot) {}
}
