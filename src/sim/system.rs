//! What the simulator needs of the operating system: files in memory, mappings and the loader.

#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsRawFd;

use memmap2::{MmapOptions, MmapRaw};
use nix::libc;
use nix::sys::memfd::{MFdFlags, memfd_create};
use serde::{Deserialize, Serialize};

use crate::diagnostic::{Error, ErrorKind, Result};

pub(super) const PAGE_BYTES: usize = 4096;

/// The operating system refused something that the simulator needs.
pub(crate) fn os_error(what: &str, cause: impl Into<io::Error>) -> Error {
    let cause = cause.into();
    let message = format!("the simulator cannot {what}: {cause}");
    let error = Error::new(ErrorKind::Run, message);
    match cause.raw_os_error() {
        Some(libc::EMFILE) => error.help("close some files, or raise `ulimit -n`"),
        Some(libc::ENOMEM) => error.help("free some memory, or raise `ulimit -v`"),
        _ => error,
    }
    .caused_by(cause)
}

/// The part of a file to map, and whether it may be written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Window {
    pub offset: u64,
    pub bytes: usize,
    pub writable: bool,
}

impl Window {
    /// With `populate`, all the pages are mapped at once.
    pub fn map(self, file: &impl AsRawFd, populate: bool) -> Result<MmapRaw> {
        let mut options = MmapOptions::new();
        options.offset(self.offset).len(self.bytes);
        if populate {
            options.populate();
        }
        let mapping = match self.writable {
            true => options.map_raw(file),
            false => options.map_raw_read_only(file),
        };
        mapping.map_err(|cause| os_error(&format!("map {} bytes", self.bytes), cause))
    }

    /// Writes to this mapping do not reach the file.
    pub fn map_private(self, file: &impl AsRawFd) -> Result<MmapRaw> {
        // SAFETY: only raw pointers into it are handed out.
        let mapping = unsafe {
            MmapOptions::new()
                .offset(self.offset)
                .len(self.bytes)
                .map_copy(file)
        };
        (mapping.map(MmapRaw::from))
            .map_err(|cause| os_error(&format!("map {} bytes", self.bytes), cause))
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

/// The program or library that holds `address`.
pub(super) fn loaded_object(address: usize) -> Option<libc::Dl_info> {
    let mut object = std::mem::MaybeUninit::uninit();
    // SAFETY: `dladdr` takes any address, and fills in the result when it returns other than 0.
    unsafe {
        let found = libc::dladdr(address as _, object.as_mut_ptr()) != 0;
        found.then(|| object.assume_init())
    }
}
