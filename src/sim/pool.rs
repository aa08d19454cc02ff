//! A session's host buffers. They are parts of one sparse file, so that they need one descriptor.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::{Arc, Mutex, MutexGuard};

use nix::fcntl::{FallocateFlags, fallocate};
use nix::sys::sysinfo::sysinfo;

use super::system::{PAGE_BYTES, anonymous_file, os_error};
use crate::diagnostic::Result;
use crate::os::locked;

#[derive(Debug)]
pub(crate) struct Pool {
    file: File,
    /// The process that made it. A forked child shares the file, and must leave it alone.
    owner: u32,
    space: Mutex<Space>,
}

#[derive(Debug, Default)]
struct Space {
    end: u64,
    /// The offsets of unused parts, by their size.
    free: HashMap<u64, Vec<u64>>,
}

/// A part of a [`Pool`]. It starts zeroed, on a page boundary.
#[derive(Debug)]
pub(crate) struct SharedMemory {
    pub pool: Arc<Pool>,
    pub offset: u64,
    pub bytes: usize,
}

impl Pool {
    pub fn new() -> Result<Arc<Self>> {
        let file = anonymous_file("npu-buffers", &[]);
        Ok(Arc::new(Self {
            file: file.map_err(|cause| os_error("create shared memory", cause))?,
            owner: std::process::id(),
            space: Mutex::default(),
        }))
    }

    pub fn allocate(self: &Arc<Self>, bytes: usize) -> Result<SharedMemory> {
        let offset = self.reserve(bytes);
        Ok(SharedMemory {
            offset: offset.map_err(|cause| os_error(&format!("allocate {bytes} bytes"), cause))?,
            pool: Arc::clone(self),
            bytes,
        })
    }

    fn reserve(&self, bytes: usize) -> io::Result<u64> {
        // Pages come only when touched, and it would be too late for an error then.
        let memory = sysinfo()?;
        if bytes as u64 > memory.ram_total() + memory.swap_total() {
            return Err(io::Error::other("this machine has less memory than that"));
        }
        let (size, mut space) = (part_size(bytes), self.space());
        if let Some(offset) = space.free.get_mut(&size).and_then(Vec::pop) {
            return Ok(offset);
        }
        let offset = space.end;
        self.file.set_len(offset + size)?;
        space.end += size;
        Ok(offset)
    }

    fn space(&self) -> MutexGuard<'_, Space> {
        locked(&self.space)
    }
}

/// Rounding up lets parts be reused, and costs nothing in a sparse file.
fn part_size(bytes: usize) -> u64 {
    bytes.max(PAGE_BYTES).next_power_of_two() as u64
}

impl AsFd for Pool {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.file.as_fd()
    }
}

impl Drop for SharedMemory {
    fn drop(&mut self) {
        let (pool, size) = (&self.pool, part_size(self.bytes));
        // A hole gives the pages back to the system, and reads as zeros.
        let hole = FallocateFlags::FALLOC_FL_PUNCH_HOLE | FallocateFlags::FALLOC_FL_KEEP_SIZE;
        if pool.owner == std::process::id()
            && fallocate(&pool.file, hole, self.offset as i64, size as i64).is_ok()
        {
            pool.space().free.entry(size).or_default().push(self.offset);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::{FileExt, MetadataExt};

    use super::*;

    #[test]
    fn a_dropped_part_is_given_back_and_reused_as_zeros() {
        let pool = Pool::new().unwrap();
        let (first, second) = (pool.allocate(5000).unwrap(), pool.allocate(1).unwrap());
        assert_eq!((first.offset, second.offset), (0, 8192));
        pool.file.write_all_at(&[7; 5000], 0).unwrap();
        drop(first);
        assert_eq!(pool.file.metadata().unwrap().blocks(), 0);
        assert_eq!(pool.allocate(8192).unwrap().offset, 0);
    }
}
