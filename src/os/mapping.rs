//! Mapped memory that a device or another process may use too, and so is reached by raw pointers.

#![allow(unsafe_code)]

use std::io;
use std::ops::Range;
use std::os::fd::BorrowedFd;
use std::ptr::NonNull;

use memmap2::{Advice, MmapOptions, MmapRaw};
use nix::errno::Errno;
use nix::sys::mman::{MapFlags, ProtFlags, mmap};

#[derive(Debug)]
pub(crate) struct Mapping(MmapRaw);

impl Mapping {
    /// Part of a file. A forked child does not inherit it, and so cannot write to it.
    pub fn shared(file: BorrowedFd<'_>, offset: u64, bytes: usize) -> nix::Result<Self> {
        let mapping = MmapOptions::new().offset(offset).len(bytes).map_raw(&file);
        let mapping = mapping.and_then(|it| it.advise(Advice::DontFork).map(|()| it));
        mapping.map(Self).map_err(errno)
    }

    /// Zeros, which take no memory until they are touched.
    pub fn anonymous(bytes: usize) -> nix::Result<Self> {
        let mapping = MmapOptions::new().len(bytes).no_reserve_swap().map_anon();
        mapping.map(|it| Self(it.into())).map_err(errno)
    }

    /// Replaces some pages with what [`Self::shared`] would map.
    ///
    /// # Safety
    /// Nothing may be using those pages.
    pub unsafe fn replace(
        &self,
        part: Range<usize>,
        file: BorrowedFd<'_>,
        offset: u64,
    ) -> nix::Result<()> {
        let address = Some(self.part(part.clone()).addr());
        let bytes = part.len().try_into().map_err(|_| Errno::EINVAL)?;
        let access = ProtFlags::PROT_READ | ProtFlags::PROT_WRITE;
        let flags = MapFlags::MAP_SHARED | MapFlags::MAP_FIXED;
        // SAFETY: the pages lie within this mapping, and the caller says that they are unused.
        unsafe { mmap(address, bytes, access, flags, file, offset as _) }?;
        (self
            .0
            .advise_range(Advice::DontFork, part.start, part.len()))
        .map_err(errno)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn address(&self) -> usize {
        self.0.as_ptr().addr()
    }

    pub fn part(&self, bytes: Range<usize>) -> NonNull<[u8]> {
        assert!(bytes.start <= bytes.end && bytes.end <= self.len());
        let start = NonNull::new(self.0.as_mut_ptr().wrapping_add(bytes.start));
        NonNull::slice_from_raw_parts(start.expect("a mapping is not null"), bytes.len())
    }
}

fn errno(cause: io::Error) -> Errno {
    cause.try_into().unwrap_or(Errno::EINVAL)
}
