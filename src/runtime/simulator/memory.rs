//! Buffers in the memory that the simulator shares with its workers.

use std::ops::Range;
use std::os::fd::AsFd;
use std::ptr::NonNull;
use std::sync::Arc;

use crate::diagnostic::Result;
use crate::os::Mapping;
use crate::runtime::memory::Memory;
use crate::sim::{Pool, SharedMemory, os_error};

#[derive(Debug)]
pub(super) struct MappedMemory {
    mapping: Mapping,
    pub part: SharedMemory,
}

impl MappedMemory {
    pub fn new(pool: &Arc<Pool>, bytes: usize) -> Result<Self> {
        let part = pool.allocate(bytes)?;
        let mapping = Mapping::shared(pool.as_fd(), part.offset, bytes);
        let mapping = mapping.map_err(|cause| os_error(&format!("map {bytes} bytes"), cause))?;
        Ok(Self { mapping, part })
    }
}

#[allow(unsafe_code)]
// SAFETY: `self` owns the mapping, and a worker maps only a run's outputs as writable.
unsafe impl Memory for MappedMemory {
    fn host(&self, bytes: Range<usize>) -> NonNull<[u8]> {
        self.mapping.part(bytes)
    }

    #[cfg(feature = "cli")]
    fn share(self: Arc<Self>) -> Result<(std::os::fd::OwnedFd, u64)> {
        let file = self.part.pool.as_fd().try_clone_to_owned();
        let file = file.map_err(|cause| os_error("share a buffer", cause))?;
        Ok((file, self.part.offset))
    }
}
