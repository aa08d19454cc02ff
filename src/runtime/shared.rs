//! Buffers whose contents another process reads and writes.

use std::ops::Range;
use std::os::fd::OwnedFd;
use std::sync::Arc;

use super::argument::{Argument, ArgumentValue};
use super::{Buffer, Session};
use crate::arch::ElementType;
use crate::diagnostic::Result;

/// This process never looks at its bytes, so several arguments of a run may overlap in it.
#[derive(Debug)]
pub(crate) struct SharedBuffer(Buffer<u8>);

impl SharedBuffer {
    /// With the file that the other process maps, and where in that file the buffer starts.
    pub fn new(session: &Session, bytes: usize) -> Result<(Self, OwnedFd, u64)> {
        let buffer = session.alloc(bytes)?;
        let (file, offset) = Arc::clone(&buffer.storage.memory).share()?;
        Ok((Self(buffer), file, offset))
    }

    /// `None` if `bytes` are not all within it.
    pub fn argument(&self, bytes: Range<usize>) -> Option<Argument<'_>> {
        (bytes.start <= bytes.end && bytes.end <= self.0.len()).then(|| Argument {
            name: None,
            value: ArgumentValue::Buffer {
                storage: &self.0.storage,
                bytes,
                element: ElementType::U8,
                writable: true,
            },
        })
    }

    /// Lets the device see what the other process has written, and the other way round.
    ///
    /// What a failed run has left counts as data from then on.
    pub fn synchronise(&self) {
        self.0.storage.flush_shared();
    }
}
