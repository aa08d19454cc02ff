//! Memory that a worker and its parent both see.

use std::fs::File;
use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::ops::Range;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::ptr::NonNull;

use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::mman::{MapFlags, ProtFlags, mmap, munmap};
use serde::{Deserialize, Serialize};

use super::os_error;
use crate::diagnostic::Result;

/// The part of a file to map, and whether it may be written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Window {
    pub offset: u64,
    pub bytes: usize,
    pub writable: bool,
}

#[derive(Debug)]
pub(super) struct Mapping(pub NonNull<[u8]>);

// SAFETY: a mapping belongs to no thread, and only hands out a raw pointer.
unsafe impl Send for Mapping {}
// SAFETY: as above.
unsafe impl Sync for Mapping {}

impl Mapping {
    /// With `populate`, all the pages are mapped at once.
    pub fn new(file: BorrowedFd<'_>, window: Window, populate: bool) -> Result<Self> {
        let Window { offset, bytes, .. } = window;
        let length = NonZeroUsize::new(bytes).unwrap_or(NonZeroUsize::MIN);
        let (mut access, mut flags) = (ProtFlags::PROT_READ, MapFlags::MAP_SHARED);
        access.set(ProtFlags::PROT_WRITE, window.writable);
        flags.set(MapFlags::MAP_POPULATE, populate);
        // SAFETY: the kernel picks the address, so nothing is replaced.
        let start = unsafe { mmap(None, length, access, flags, file, offset as i64) }
            .map_err(|cause| os_error(&format!("map {bytes} bytes"), cause))?;
        Ok(Self(NonNull::slice_from_raw_parts(start.cast(), bytes)))
    }

    pub fn part(&self, range: Range<usize>) -> Option<NonNull<[u8]>> {
        (range.start <= range.end && range.end <= self.0.len()).then(|| {
            // SAFETY: the offset is within the mapping.
            let start = unsafe { self.0.cast::<u8>().add(range.start) };
            NonNull::slice_from_raw_parts(start, range.len())
        })
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: this is the range that `new` mapped, and pointers into it die with `self`.
        let _ = unsafe { munmap(self.0.cast(), self.0.len().max(1)) };
    }
}

/// A file that lives in memory until its last descriptor closes.
pub(super) fn anonymous_file(name: &str, contents: &[u8]) -> io::Result<File> {
    let mut file = File::from(memfd_create(name, MFdFlags::MFD_CLOEXEC)?);
    file.write_all(contents)?;
    Ok(file)
}

/// A path by which other processes, such as a debugger, can open a file of this one.
pub(super) fn public_path(file: &File) -> io::Result<std::path::PathBuf> {
    // The number that /proc knows us by, which in a container may not be `getpid`'s.
    let process = std::fs::canonicalize("/proc/self")?;
    Ok(process.join("fd").join(file.as_raw_fd().to_string()))
}
