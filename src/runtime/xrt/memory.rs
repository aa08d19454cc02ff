//! Buffers that XRT has allocated or imported.

#![allow(unsafe_code)]

use std::ops::Range;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::ptr::NonNull;
use std::sync::{Arc, Mutex};

use nix::errno::Errno;
use nix::sys::mman::{MmapAdvise, madvise};

use super::api::{Bo, CACHEABLE, Device};
use super::errors::{self, refused};
use crate::diagnostic::{Error, ErrorKind, Result};
use crate::os::locked;
use crate::runtime::memory::Memory;
use crate::runtime::xdna::{clflush, errors as driver};

/// The bank that aiecc's xclbins have for the host's memory.
pub(super) const HOST_BANK: u16 = 0;

#[derive(Debug)]
pub(super) struct XrtMemory {
    pub bo: Bo,
    /// The NPU's address for it.
    pub address: u64,
    bytes: NonNull<[u8]>,
    exporting: Mutex<()>,
}

// SAFETY: `bytes` is only the address of the buffer's mapping.
unsafe impl Send for XrtMemory {}
// SAFETY: as above.
unsafe impl Sync for XrtMemory {}

impl XrtMemory {
    pub fn allocate(device: &Device, bytes: usize, flags: u32) -> Result<Self> {
        let bo = device.allocate(bytes, flags, HOST_BANK.into());
        Self::map(bo.map_err(|cause| refused(&format!("allocate {bytes} bytes"))(cause))?)?
            .unforked()
    }

    /// Memory in the NPU's heap, for control code and PDIs.
    pub fn allocate_in_heap(device: &Device, bytes: usize, group: u32) -> Result<Self> {
        Self::map(
            device
                .allocate(bytes, CACHEABLE, group)
                .map_err(|cause| match cause.errno {
                    Some(errno @ (Errno::ENOSPC | Errno::EAGAIN)) => {
                        driver::heap_full(bytes, errno)
                    }
                    _ => refused("load control code")(cause),
                })?,
        )
    }

    pub fn import(device: &Device, dma_buf: BorrowedFd<'_>) -> Result<Self> {
        let bo = device.import(dma_buf).map_err(|cause| {
            let help = "it must be a dma-buf, and the driver later than Linux 6.14's";
            errors::of_kind(ErrorKind::Unsupported, "import that file", cause, help)
        })?;
        Self::map(bo)?.unforked()
    }

    fn map(bo: Bo) -> Result<Self> {
        Ok(Self {
            bytes: bo.map().map_err(refused("map a buffer"))?,
            address: bo.address().map_err(refused("describe a buffer"))?,
            bo,
            exporting: Mutex::default(),
        })
    }

    /// Keeps the mapping from a forked child, which could write to it.
    fn unforked(self) -> Result<Self> {
        // SAFETY: this changes nothing in the process itself.
        let advised = unsafe { madvise(self.bytes.cast(), self.len(), MmapAdvise::MADV_DONTFORK) };
        advised.map_err(|cause| driver::refused("map a buffer", cause))?;
        Ok(self)
    }

    /// Copies `source` to its start, for the NPU to see.
    pub fn write(&mut self, source: &[u8]) {
        // SAFETY: `self` is borrowed mutably, and whoever starts a run keeps its memory unchanged.
        clflush::store(unsafe { self.host(0..source.len()).as_mut() }, source);
    }

    pub fn len(&self) -> usize {
        self.bytes.len()
    }
}

// SAFETY: `self` owns the mapping, and the NPU writes only where a run's control code says.
unsafe impl Memory for XrtMemory {
    fn host(&self, bytes: Range<usize>) -> NonNull<[u8]> {
        assert!(bytes.start <= bytes.end && bytes.end <= self.len());
        // SAFETY: that is within the mapping.
        let start = unsafe { self.bytes.cast::<u8>().add(bytes.start) };
        NonNull::slice_from_raw_parts(start, bytes.len())
    }

    /// As XRT's `sync` does, which could throw.
    fn flush(&self, bytes: Range<usize>) {
        // SAFETY: `self` keeps the mapping.
        unsafe { clflush::flush(self.host(bytes)) };
    }

    fn store(&self, destination: &mut [u8], source: &[u8]) {
        clflush::store(destination, source);
    }

    fn export(self: Arc<Self>) -> Result<OwnedFd> {
        let _alone = locked(&self.exporting);
        // SAFETY: the lock keeps other threads out.
        let file = unsafe { self.bo.export() }.map_err(refused("export a buffer"))?;
        file.try_clone_to_owned().map_err(|cause| {
            Error::new(ErrorKind::Run, format!("cannot export a buffer: {cause}"))
                .help("close some files, or raise `ulimit -n`")
        })
    }
}
