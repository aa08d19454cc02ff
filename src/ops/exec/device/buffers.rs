//! An open device's buffer objects, its heap, and where the host has mapped them.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;

use nix::errno::Errno;
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::uio::{pread, pwrite};

use super::{VirtualNpu, require};
use crate::os::locked;
use crate::runtime::protocol::{CHUNK_BYTES, GRAIN_BYTES};
use crate::runtime::uapi::{self, BO_COMMAND, BO_DEVICE, BO_HEAP, BO_SHARE, NO_ADDRESS};
use crate::sim::{Region, SharedMemory};

const PAGE_BYTES: usize = 4096;
/// The NPU's address for the heap, which grows by chunks and is given out in grains.
const HEAP_ADDRESS: u64 = 0x400_0000;
/// A buffer's offset for `mmap` is its handle, shifted.
const HANDLE_SHIFT: u32 = 20;

#[derive(Clone, Debug)]
pub(super) struct Buffer {
    pub kind: u32,
    /// For the heap's chunks and blocks, that of the whole heap.
    memory: Arc<SharedMemory>,
    start: usize,
    pub bytes: usize,
    /// Where the host has last mapped it.
    address: u64,
}

impl Buffer {
    fn new(kind: u32, memory: Arc<SharedMemory>, start: usize, bytes: usize) -> Self {
        Self {
            kind,
            memory,
            start,
            bytes,
            address: NO_ADDRESS,
        }
    }

    fn offset_in_pool(&self, offset: usize) -> i64 {
        (self.memory.offset + (self.start + offset) as u64).cast_signed()
    }

    /// `limit` bytes, or fewer if it ends.
    pub fn read(&self, offset: usize, limit: usize) -> Vec<u8> {
        let mut bytes = vec![0; limit.min(self.bytes.saturating_sub(offset))];
        let length = pread(&*self.memory.pool, &mut bytes, self.offset_in_pool(offset));
        bytes.truncate(length.unwrap_or(0));
        bytes
    }

    /// Leaves out what does not fit.
    pub fn write(&self, offset: usize, bytes: &[u8]) {
        let bytes = &bytes[..bytes.len().min(self.bytes.saturating_sub(offset))];
        let _ = pwrite(&*self.memory.pool, bytes, self.offset_in_pool(offset));
    }
}

#[derive(Debug)]
struct Mapping {
    handle: u32,
    bytes: usize,
    /// A mapping outlives its handle. We do not see `munmap`, so it is kept until its addresses are reused.
    _memory: Arc<SharedMemory>,
}

#[derive(Debug)]
pub(super) struct Buffers<'a> {
    npu: &'a VirtualNpu,
    /// No handle is used twice, so a stale one is always noticed.
    by_handle: BTreeMap<u32, Buffer>,
    last_handle: u32,
    /// By their addresses in the host.
    mappings: BTreeMap<u64, Mapping>,
    /// The handles of the heap's chunks, in order.
    chunks: Vec<u32>,
    /// The handles of its blocks, by where they start.
    blocks: BTreeMap<usize, u32>,
}

impl<'a> Buffers<'a> {
    pub fn new(npu: &'a VirtualNpu) -> Self {
        Self {
            npu,
            by_handle: BTreeMap::new(),
            last_handle: 0,
            mappings: BTreeMap::new(),
            chunks: Vec::new(),
            blocks: BTreeMap::new(),
        }
    }

    pub fn get(&self, handle: u32) -> nix::Result<&Buffer> {
        self.by_handle.get(&handle).ok_or(Errno::ENOENT)
    }

    /// One that can hold a command.
    pub fn command(&self, handle: u64) -> Option<&Buffer> {
        let buffer = self.by_handle.get(&handle.try_into().ok()?);
        buffer.filter(|it| matches!(it.kind, BO_SHARE | BO_COMMAND))
    }

    pub fn create(&mut self, kind: u32, bytes: u64) -> nix::Result<u32> {
        let bytes = usize::try_from(bytes).map_err(|_| Errno::EINVAL)?;
        require(bytes > 0)?;
        let buffer = match kind {
            BO_SHARE | BO_COMMAND => {
                let bytes = bytes
                    .checked_next_multiple_of(PAGE_BYTES)
                    .ok_or(Errno::EINVAL)?;
                Buffer::new(kind, self.allocate(bytes)?, 0, bytes)
            }
            BO_HEAP => self.new_chunk(bytes)?,
            BO_DEVICE => self.new_block(bytes)?,
            _ => return Err(Errno::EINVAL),
        };
        Ok(self.add(buffer))
    }

    fn add(&mut self, buffer: Buffer) -> u32 {
        self.last_handle += 1;
        match buffer.kind {
            BO_HEAP => self.chunks.push(self.last_handle),
            BO_DEVICE => _ = self.blocks.insert(buffer.start, self.last_handle),
            _ => {}
        }
        self.by_handle.insert(self.last_handle, buffer);
        self.last_handle
    }

    fn allocate(&self, bytes: usize) -> nix::Result<Arc<SharedMemory>> {
        self.npu
            .pool
            .allocate(bytes)
            .map(Arc::new)
            .map_err(|_| Errno::ENOMEM)
    }

    fn chunks(&self) -> impl Iterator<Item = &Buffer> {
        self.chunks.iter().map(|it| &self.by_handle[it])
    }

    fn new_chunk(&self, bytes: usize) -> nix::Result<Buffer> {
        require(bytes.is_multiple_of(CHUNK_BYTES))?;
        let (last, limit) = (self.chunks().last(), self.npu.model.heap_bytes);
        let start = last.map_or(0, |it| it.start + it.bytes);
        if bytes > limit - start {
            return Err(Errno::ENOSPC);
        }
        let memory = last.map_or_else(|| self.allocate(limit), |it| Ok(Arc::clone(&it.memory)))?;
        Ok(Buffer::new(BO_HEAP, memory, start, bytes))
    }

    /// `EAGAIN` asks the host for another chunk.
    fn new_block(&self, bytes: usize) -> nix::Result<Buffer> {
        let limit = self.npu.model.heap_bytes;
        require(bytes <= limit)?;
        let mut start = 0;
        for (&taken, handle) in &self.blocks {
            if start + bytes > taken {
                start = taken + self.by_handle[handle].bytes.next_multiple_of(GRAIN_BYTES);
            } else {
                break;
            }
        }
        if start + bytes > limit {
            return Err(Errno::ENOSPC);
        }
        let last = self
            .chunks()
            .take_while(|it| it.address != NO_ADDRESS)
            .last();
        let last = last.filter(|it| start + bytes <= it.start + it.bytes);
        let memory = Arc::clone(&last.ok_or(Errno::EAGAIN)?.memory);
        Ok(Buffer::new(BO_DEVICE, memory, start, bytes))
    }

    /// Where the host has mapped the heap, or [`NO_ADDRESS`].
    pub fn heap_address(&self) -> nix::Result<u64> {
        self.chunks()
            .next()
            .map(|it| it.address)
            .ok_or(Errno::ENOENT)
    }

    pub fn has_aligned_heap(&self) -> bool {
        self.heap_address()
            .is_ok_and(|it| it.is_multiple_of(CHUNK_BYTES as u64))
    }

    pub fn close(&mut self, handle: u32) -> nix::Result<()> {
        let buffer = self.by_handle.remove(&handle).ok_or(Errno::EINVAL)?;
        self.chunks.retain(|&it| it != handle);
        if buffer.kind == BO_DEVICE {
            self.blocks.remove(&buffer.start);
        }
        Ok(())
    }

    pub fn describe(&self, info: &mut uapi::BoInfo) -> nix::Result<()> {
        require(info.ext == 0 && info.ext_flags == 0 && info.pad == 0)?;
        let buffer = self.get(info.handle)?;
        let (offset, in_heap) = (u64::from(info.handle) << HANDLE_SHIFT, buffer.start as u64);
        (info.map_offset, info.vaddr, info.xdna_addr) = match buffer.kind {
            BO_DEVICE => (
                NO_ADDRESS,
                self.heap_address()?.saturating_add(in_heap),
                HEAP_ADDRESS + in_heap,
            ),
            BO_HEAP => (offset, buffer.address, HEAP_ADDRESS + in_heap),
            _ => (offset, buffer.address, buffer.address),
        };
        Ok(())
    }

    /// Notes a mapping, and returns the file to map. `offset` becomes the buffer's in that.
    pub fn map(&mut self, address: u64, bytes: u64, offset: &mut u64) -> nix::Result<OwnedFd> {
        let handle = (*offset >> HANDLE_SHIFT) as u32;
        require(*offset == u64::from(handle) << HANDLE_SHIFT)?;
        let buffer = self.by_handle.get_mut(&handle).ok_or(Errno::EINVAL)?;
        require(buffer.kind != BO_DEVICE && bytes <= buffer.bytes as u64)?;
        let file = self.npu.pool.as_fd().try_clone_to_owned().map_err(errno)?;
        let bytes = (bytes as usize).next_multiple_of(PAGE_BYTES);
        while let Some((&start, old)) = self
            .mappings
            .range(..address.saturating_add(bytes as u64))
            .next_back()
            && start.saturating_add(old.bytes as u64) > address
        {
            self.mappings.remove(&start);
        }
        let mapping = Mapping {
            handle,
            bytes,
            _memory: Arc::clone(&buffer.memory),
        };
        self.mappings.insert(address, mapping);
        (buffer.address, *offset) = (address, buffer.offset_in_pool(0).cast_unsigned());
        Ok(file)
    }

    /// The buffer at an address of the host, and the offset within it.
    pub fn shared_at(&self, address: u64) -> Option<(&Buffer, usize)> {
        let (start, mapping) = self.mappings.range(..=address).next_back()?;
        let offset = Some((address - start) as usize).filter(|&it| it < mapping.bytes);
        self.command(mapping.handle.into()).zip(offset)
    }

    /// From an address of the host to the end of its buffer.
    pub fn region_at(&self, address: u64) -> Option<Region<'_>> {
        self.shared_at(address).map(|(buffer, offset)| Region {
            memory: &buffer.memory,
            range: offset..buffer.bytes,
            writable: true,
        })
    }

    /// The block at an address of the NPU, and the offset within it.
    pub fn block_at(&self, address: u64) -> Option<(&Buffer, usize)> {
        let in_heap = address.checked_sub(HEAP_ADDRESS)? as usize;
        let (start, handle) = self.blocks.range(..=in_heap).next_back()?;
        Some((&self.by_handle[handle], in_heap - start)).filter(|it| it.1 < it.0.bytes)
    }

    /// The dma-buf only names the buffer, and has its size. It is write-only, so that it cannot be
    /// mapped and taken for the buffer.
    pub fn export(&self, handle: u32) -> nix::Result<OwnedFd> {
        let buffer = self.get(handle)?;
        if !matches!(buffer.kind, BO_SHARE | BO_COMMAND) {
            return Err(Errno::EOPNOTSUPP);
        }
        let file = memfd_create("npu-dma-buf", MFdFlags::MFD_CLOEXEC)?;
        let path = format!("/proc/self/fd/{}", file.as_raw_fd());
        let file = File::options().write(true).open(path).map_err(errno)?;
        file.set_len(buffer.bytes as u64).map_err(errno)?;
        let mut exported = locked(&self.npu.exported);
        exported.retain(|_, it| it.strong_count() > 0);
        exported.insert(
            file.metadata().map_err(errno)?.ino(),
            Arc::downgrade(&buffer.memory),
        );
        Ok(file.into())
    }

    pub fn import(&mut self, dma_buf: OwnedFd) -> nix::Result<u32> {
        let inode = File::from(dma_buf).metadata().map_err(errno)?.ino();
        let memory = locked(&self.npu.exported)
            .get(&inode)
            .and_then(|it| it.upgrade());
        let memory = memory.ok_or(Errno::EINVAL)?;
        let held = self
            .by_handle
            .iter()
            .find(|it| Arc::ptr_eq(&it.1.memory, &memory));
        let (held, bytes) = (held.map(|it| *it.0), memory.bytes);
        Ok(held.unwrap_or_else(|| self.add(Buffer::new(BO_SHARE, memory, 0, bytes))))
    }
}

fn errno(cause: std::io::Error) -> Errno {
    cause.try_into().unwrap_or(Errno::EIO)
}
