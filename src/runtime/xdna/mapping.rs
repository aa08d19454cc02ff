//! Mapped memory, and the host's view of it.

use std::num::NonZeroUsize;
use std::ops::Range;
use std::os::fd::BorrowedFd;
use std::ptr::NonNull;
use std::sync::Arc;

use nix::sys::mman::{MapFlags, MmapAdvise, ProtFlags, madvise, mmap, mmap_anonymous, munmap};

/// A range of addresses, unmapped on drop.
#[derive(Debug)]
pub(super) struct Mapping {
    start: NonNull<u8>,
    bytes: usize,
}

// SAFETY: a mapping belongs to no thread, and hands out only raw pointers.
unsafe impl Send for Mapping {}
// SAFETY: as above.
unsafe impl Sync for Mapping {}

const READ_WRITE: ProtFlags = ProtFlags::PROT_READ.union(ProtFlags::PROT_WRITE);

impl Mapping {
    /// Without `MAP_LOCKED`: the driver pins its own pages, and the limit is often only 8 MiB.
    pub fn of_file(file: BorrowedFd<'_>, offset: u64, bytes: usize) -> nix::Result<Self> {
        // SAFETY: the kernel picks the address, so nothing is replaced.
        let start = unsafe {
            mmap(
                None,
                length(bytes)?,
                READ_WRITE,
                MapFlags::MAP_SHARED,
                file,
                offset as _,
            )
        }?;
        let mapping = Self {
            start: start.cast(),
            bytes,
        };
        mapping.hide_from_children(0..bytes)?;
        Ok(mapping)
    }

    /// A forked child would otherwise share these pages with its parent.
    fn hide_from_children(&self, part: Range<usize>) -> nix::Result<()> {
        let part = self.part(part);
        // SAFETY: the advice changes nothing in this process.
        unsafe { madvise(part.cast(), part.len(), MmapAdvise::MADV_DONTFORK) }
    }

    /// Addresses with no memory behind them.
    pub fn reserve(bytes: usize) -> nix::Result<Self> {
        Self::anonymous(bytes, ProtFlags::PROT_NONE, MapFlags::MAP_NORESERVE)
    }

    fn anonymous(bytes: usize, access: ProtFlags, flags: MapFlags) -> nix::Result<Self> {
        let flags = flags | MapFlags::MAP_PRIVATE;
        // SAFETY: the kernel picks the address, so nothing is replaced.
        let start = unsafe { mmap_anonymous(None, length(bytes)?, access, flags) }?;
        Ok(Self {
            start: start.cast(),
            bytes,
        })
    }

    /// Maps a file over part of a reservation.
    ///
    /// # Safety
    /// Nothing may be using that part.
    pub unsafe fn place(
        &self,
        part: Range<usize>,
        file: BorrowedFd<'_>,
        offset: u64,
    ) -> nix::Result<()> {
        let address = self.part(part.clone()).addr();
        let flags = MapFlags::MAP_SHARED | MapFlags::MAP_FIXED;
        // SAFETY: the part lies within this mapping, and the caller says that it is unused.
        unsafe {
            mmap(
                Some(address),
                length(part.len())?,
                READ_WRITE,
                flags,
                file,
                offset as _,
            )
        }?;
        self.hide_from_children(part)
    }

    pub fn len(&self) -> usize {
        self.bytes
    }

    pub fn address(&self) -> usize {
        self.start.addr().get()
    }

    pub fn part(&self, bytes: Range<usize>) -> NonNull<[u8]> {
        assert!(bytes.start <= bytes.end && bytes.end <= self.bytes);
        // SAFETY: the offset is within the mapping.
        NonNull::slice_from_raw_parts(unsafe { self.start.add(bytes.start) }, bytes.len())
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: this is the range that was mapped, and views of it keep `self` alive.
        let _ = unsafe { munmap(self.start.cast(), self.bytes) };
    }
}

fn length(bytes: usize) -> nix::Result<NonZeroUsize> {
    NonZeroUsize::new(bytes).ok_or(nix::Error::EINVAL)
}

/// Where the host finds a buffer's bytes.
#[derive(Debug)]
pub(in crate::runtime) struct HostView(pub(super) Arc<Mapping>);

impl HostView {
    /// A view of a file that only the runs of a back end write to.
    pub fn of_file(file: BorrowedFd<'_>, offset: u64, bytes: usize) -> std::io::Result<Self> {
        Ok(Self(Arc::new(Mapping::of_file(file, offset, bytes)?)))
    }

    /// Zeroed memory that no device can reach.
    pub fn private(bytes: usize) -> std::io::Result<Self> {
        let mapping = Mapping::anonymous(bytes, READ_WRITE, MapFlags::empty())?;
        Ok(Self(Arc::new(mapping)))
    }

    pub fn part(&self, range: Range<usize>) -> NonNull<[u8]> {
        self.0.part(range)
    }
}
