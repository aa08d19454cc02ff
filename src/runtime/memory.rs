//! Memory that a back end allocates.

#![allow(unsafe_code)]

use std::any::Any;
use std::fmt::Debug;
use std::ops::Range;
use std::os::fd::OwnedFd;
use std::ptr::NonNull;
use std::sync::Arc;

use crate::diagnostic::{Error, ErrorKind, Result};

/// Memory that the host and a device share. The defaults suit a device that sees the CPU's caches.
///
/// # Safety
/// [`host`](Self::host) must give bytes that start on a page and stay mapped while `self` lives,
/// and to which the back end writes only in runs that have them as an output.
pub(super) unsafe trait Memory: Any + Debug + Send + Sync {
    /// Where the host finds these bytes.
    fn host(&self, bytes: Range<usize>) -> NonNull<[u8]>;

    /// Writes these bytes back from the CPU's caches, and evicts them.
    fn flush(&self, _bytes: Range<usize>) {}

    /// Copies into part of this memory, so that it needs no flush before or after.
    fn store(&self, destination: &mut [u8], source: &[u8]) {
        destination.copy_from_slice(source);
    }

    /// A dma-buf on this memory.
    fn export(self: Arc<Self>) -> Result<OwnedFd> {
        Err(cannot_share())
    }

    /// A file from which another process can map this memory, and where in it that starts.
    #[cfg(feature = "cli")]
    fn share(self: Arc<Self>) -> Result<(OwnedFd, u64)> {
        Ok((self.export()?, 0))
    }
}

pub(super) fn cannot_share() -> Error {
    let message = "only an NPU's buffers can be shared with another device";
    Error::new(ErrorKind::Unsupported, message)
        .help("a software device can take the simulator's by their address, from `Buffer::pages`")
}
