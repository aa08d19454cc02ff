//! The memory behind buffers.

#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::ops::Range;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::ptr::NonNull;
use std::sync::{Arc, Mutex, Weak};

use nix::errno::Errno;
use nix::unistd::{Whence, lseek};

use super::errors::{self, refused};
use super::node::{Handle, Node};
use super::{clflush, uapi};
use crate::diagnostic::{ErrorKind, Result};
use crate::os::{Mapping, locked};
use crate::runtime::memory::Memory;
use crate::runtime::storage::Region;

#[derive(Debug)]
pub(super) struct Allocator {
    node: Arc<Node>,
    /// The buffers that are dma-bufs too. Importing one again gives the same handle.
    shared: Mutex<BTreeMap<u32, Weak<HostMemory>>>,
}

#[derive(Debug)]
pub(super) struct HostMemory {
    pub handle: Handle,
    /// The NPU's address for it.
    pub address: u64,
    mapping: Mapping,
    allocator: Arc<Allocator>,
}

impl Allocator {
    pub fn new(node: &Arc<Node>) -> Arc<Self> {
        Arc::new(Self {
            node: Arc::clone(node),
            shared: Mutex::default(),
        })
    }

    pub fn allocate(self: &Arc<Self>, bytes: usize) -> Result<Arc<HostMemory>> {
        let handle = self.node.create_bo(uapi::BO_SHARE, bytes);
        let handle = handle.map_err(|cause| refused(&format!("allocate {bytes} bytes"), cause))?;
        self.map(handle, bytes)
    }

    /// An ELF's control packets, in the kind of buffer that XRT gives them.
    pub fn upload_packets(self: &Arc<Self>, packets: &[u8]) -> Result<Arc<HostMemory>> {
        let handle = self.node.create_bo(uapi::BO_COMMAND, packets.len());
        let handle = handle.map_err(|cause| refused("allocate the control packets", cause))?;
        let memory = self.map(handle, packets.len())?;
        // SAFETY: the memory is mapped, and nothing else has it yet.
        clflush::store(unsafe { memory.host(0..packets.len()).as_mut() }, packets);
        Ok(memory)
    }

    /// Returns the buffer's size too.
    pub fn import(self: &Arc<Self>, buffer: BorrowedFd<'_>) -> Result<(Arc<dyn Memory>, usize)> {
        let failed = |cause| match cause {
            Errno::EINVAL | Errno::EOPNOTSUPP | Errno::ESPIPE | Errno::ENOSYS => {
                errors::of_kind(ErrorKind::Unsupported, "import that file", cause)
                    .help("it must be a dma-buf, and the driver later than Linux 6.14's")
            }
            _ => refused("import a dma-buf", cause),
        };
        let bytes = lseek(buffer, 0, Whence::SeekEnd).map_err(failed)? as usize;
        loop {
            let mut shared = locked(&self.shared);
            let id = self.node.import(buffer).map_err(failed)?;
            let memory = match shared.get(&id).map(Weak::upgrade) {
                None => self.map(Handle::new(&self.node, id), bytes)?,
                Some(Some(memory)) => memory,
                // Another thread is about to close this handle.
                Some(None) => {
                    drop(shared);
                    std::thread::yield_now();
                    continue;
                }
            };
            shared.insert(id, Arc::downgrade(&memory));
            let bytes = bytes.min(memory.mapping.len());
            return Ok((memory, bytes));
        }
    }

    fn map(self: &Arc<Self>, handle: Handle, bytes: usize) -> Result<Arc<HostMemory>> {
        let info = self.node.bo_info(&handle)?;
        let mapping = self.node.map(info.map_offset, bytes)?;
        // The NPU shares the process's addresses, unless the driver has given it others.
        let address = match info.xdna_addr {
            uapi::NO_ADDRESS => mapping.address() as u64,
            address => address,
        };
        Ok(Arc::new(HostMemory {
            handle,
            address,
            mapping,
            allocator: Arc::clone(self),
        }))
    }
}

// SAFETY: `self` owns the mapping, and the NPU writes only where a run's control code says.
unsafe impl Memory for HostMemory {
    fn host(&self, bytes: Range<usize>) -> NonNull<[u8]> {
        self.mapping.part(bytes)
    }

    fn export(self: Arc<Self>) -> Result<OwnedFd> {
        let Allocator { node, shared } = &*self.allocator;
        locked(shared).insert(self.handle.id, Arc::downgrade(&self));
        (node.export(&self.handle)).map_err(|cause| refused("export a buffer", cause))
    }

    fn flush(&self, bytes: Range<usize>) {
        tracing::trace!(?bytes, "flushing");
        // SAFETY: `self` keeps the mapping.
        unsafe { clflush::flush(self.mapping.part(bytes)) };
    }

    fn store(&self, destination: &mut [u8], source: &[u8]) {
        clflush::store(destination, source);
    }
}

impl Drop for HostMemory {
    fn drop(&mut self) {
        let mut shared = locked(&self.allocator.shared);
        shared.remove(&self.handle.id);
        self.handle.close();
    }
}

/// The NPU's address for a run's buffer.
pub(super) fn address_of(region: &Region) -> u64 {
    region.memory::<HostMemory>().address + region.bytes.start as u64
}
