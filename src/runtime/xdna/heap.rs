//! The device's heap, from which the firmware reads PDIs and control code.

#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::{Arc, Mutex, Weak};

use nix::errno::Errno;

use super::errors::{self, refused};
use super::node::{Handle, Node};
use super::protocol::CHUNK_BYTES;
use super::{clflush, uapi};
use crate::arch::Generation;
use crate::diagnostic::{Error, ErrorKind, Result};
use crate::os::{Mapping, locked};

const MAX_CHUNKS: usize = 8;

/// Keeps blocks that it could do without.
pub(super) trait Spare: Send + Sync {
    /// Frees them, and says whether there were any.
    fn release(&self) -> bool;
}

#[derive(Debug)]
pub(super) struct Heap {
    pub node: Arc<Node>,
    /// Addresses for every chunk, since they must be adjacent.
    space: Arc<Mapping>,
    /// Where among those the first chunk lies.
    start: usize,
    max_chunks: usize,
    chunks: Mutex<Chunks>,
    spare: Mutex<Vec<Weak<dyn Spare>>>,
}

#[derive(Debug, Default)]
struct Chunks {
    handles: Vec<Handle>,
    /// The NPU's address for the first.
    address: u64,
}

/// Bytes in the heap. Dropping this frees them at once, even under a running command.
#[derive(Debug)]
pub(super) struct Block {
    pub handle: Handle,
    pub address: u64,
    pub bytes: usize,
    heap: Arc<Heap>,
    /// Where it is among the heap's addresses.
    place: Range<usize>,
}

impl Heap {
    pub fn new(node: &Arc<Node>, generation: Generation) -> Result<Arc<Self>> {
        let reserve =
            |chunks: usize| Mapping::anonymous((chunks + 1) * CHUNK_BYTES).map(|it| (it, chunks));
        let may_grow = generation != Generation::Npu1 && node.version.can_grow_heap();
        // Under a limit on addresses, a heap that cannot grow is better than none.
        let (space, max_chunks) = reserve(if may_grow { MAX_CHUNKS } else { 1 })
            .or_else(|_| reserve(1))
            .map_err(|cause| refused("find addresses for its heap", cause))?;
        let heap = Self {
            node: Arc::clone(node),
            start: space.address().next_multiple_of(CHUNK_BYTES) - space.address(),
            space: Arc::new(space),
            max_chunks,
            chunks: Mutex::default(),
            spare: Mutex::default(),
        };
        heap.grow(&mut locked(&heap.chunks))?;
        Ok(Arc::new(heap))
    }

    /// Makes a call that allocates from the heap, and grows the heap for as long as it gives `EAGAIN`.
    pub fn retry_growing<T>(&self, attempt: impl Fn() -> nix::Result<T>) -> nix::Result<T> {
        let mut chunks = locked(&self.chunks);
        loop {
            match attempt() {
                Err(Errno::EAGAIN) if chunks.handles.len() < self.max_chunks => {
                    tracing::debug!(chunks = chunks.handles.len() + 1, "growing the heap");
                    self.grow(&mut chunks).map_err(|_| Errno::EAGAIN)?;
                }
                outcome => return outcome,
            }
        }
    }

    fn grow(&self, chunks: &mut Chunks) -> Result<()> {
        let handle = self.node.create_bo(uapi::BO_HEAP, CHUNK_BYTES);
        let handle = handle.map_err(|cause| refused("create its heap", cause))?;
        let info = self.node.bo_info(&handle)?;
        let start = self.start + chunks.handles.len() * CHUNK_BYTES;
        let (node, part) = (&self.node, start..start + CHUNK_BYTES);
        // SAFETY: nothing lies past the chunks made so far.
        unsafe { node.map_into(&self.space, part, info.map_offset) }?;
        if chunks.handles.is_empty() {
            chunks.address = info.xdna_addr;
        }
        chunks.handles.push(handle);
        Ok(())
    }

    pub fn add_spare(&self, owner: &Arc<impl Spare + 'static>) {
        let mut spare = locked(&self.spare);
        spare.retain(|it| it.strong_count() > 0);
        spare.push(Arc::downgrade(owner) as Weak<dyn Spare>);
    }

    /// Frees the blocks that can be done without, and says whether there were any.
    pub fn release_spare(&self) -> bool {
        let owners = Vec::from_iter(locked(&self.spare).iter().flat_map(Weak::upgrade));
        owners.iter().filter(|it| it.release()).count() > 0
    }

    pub fn upload(self: &Arc<Self>, contents: &[u8]) -> Result<Block> {
        let mut block = self.allocate(contents.len())?;
        block.write(contents);
        Ok(block)
    }

    pub fn allocate(self: &Arc<Self>, bytes: usize) -> Result<Block> {
        let create = || self.retry_growing(|| self.node.create_bo(uapi::BO_DEVICE, bytes));
        let handle = create().or_else(|cause| {
            if self.release_spare() {
                create()
            } else {
                Err(cause)
            }
        });
        let handle = handle.map_err(|cause| match cause {
            Errno::EAGAIN | Errno::ENOSPC | Errno::EOPNOTSUPP => errors::heap_full(bytes, cause),
            _ => refused(&format!("take {bytes} bytes from its heap"), cause),
        })?;
        let address = self.node.bo_info(&handle)?.xdna_addr;
        let chunks = locked(&self.chunks);
        let last = (chunks.handles.len() * CHUNK_BYTES).checked_sub(bytes);
        let offset = address.checked_sub(chunks.address).map(|it| it as usize);
        let Some(offset) = offset.filter(|&it| Some(it) <= last) else {
            let message =
                format!("the NPU's driver placed a buffer at {address:#x}, outside its heap");
            return Err(Error::new(ErrorKind::Run, message));
        };
        let start = self.start + offset;
        Ok(Block {
            handle,
            address,
            bytes,
            heap: Arc::clone(self),
            place: start..start + bytes,
        })
    }
}

impl Block {
    /// Replaces all its bytes. No command may be using it.
    pub fn write(&mut self, contents: &[u8]) {
        let mut place = self.heap.space.part(self.place.clone());
        // SAFETY: the bytes lie in a mapped chunk, and the driver has given them to this block alone.
        clflush::store(unsafe { place.as_mut() }, contents);
    }
}
