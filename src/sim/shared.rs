//! Memory that a worker and its parent both see.

use std::fs::File;
use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU64, Ordering};

use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::mman::{MapFlags, ProtFlags, mmap, munmap};
use nix::sys::sysinfo::sysinfo;

use super::refused;
use crate::diagnostic::Result;

/// A file with no name, for both to map. It starts zeroed.
#[derive(Debug)]
pub(crate) struct SharedMemory {
    /// Never given to another memory of this process.
    pub(super) id: u64,
    pub(super) bytes: usize,
    file: File,
}

impl SharedMemory {
    pub fn new(bytes: usize) -> Result<Self> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let create = || {
            // Pages come only when touched, and it would be too late for an error then.
            if sysinfo().is_ok_and(|it| bytes as u64 > it.ram_total() + it.swap_total()) {
                return Err(io::Error::other("this machine has less memory than that"));
            }
            let file = anonymous_file("npu-buffer", &[])?;
            file.set_len(bytes as u64).map(|()| file)
        };
        Ok(Self {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            bytes,
            file: create().map_err(|cause| refused(&format!("allocate {bytes} bytes"), cause))?,
        })
    }
}

impl AsFd for SharedMemory {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.file.as_fd()
    }
}

#[derive(Debug)]
pub(super) struct Mapping(pub NonNull<[u8]>);

// SAFETY: a mapping belongs to no thread, and only hands out a raw pointer.
unsafe impl Send for Mapping {}
// SAFETY: as above.
unsafe impl Sync for Mapping {}

impl Mapping {
    pub fn new(file: BorrowedFd<'_>, bytes: usize, flags: MapFlags) -> Result<Self> {
        let length = NonZeroUsize::new(bytes).unwrap_or(NonZeroUsize::MIN);
        let access = ProtFlags::PROT_READ | ProtFlags::PROT_WRITE;
        // SAFETY: the kernel picks the address, so nothing is replaced.
        let start = unsafe { mmap(None, length, access, flags | MapFlags::MAP_SHARED, file, 0) }
            .map_err(|cause| refused(&format!("map {bytes} bytes"), cause))?;
        Ok(Self(NonNull::slice_from_raw_parts(start.cast(), bytes)))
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
