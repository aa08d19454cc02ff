//! The stack that a core's kernels run on.

#![allow(unsafe_code)]

use std::io;

use corosensei::stack::{Stack, StackPointer};
use nix::libc;

use crate::sim::protocol::STACK_BYTES;
use crate::sim::system::PAGE_BYTES;

/// Its lowest page traps. It is never unmapped.
pub(super) struct KernelStack(StackPointer);

impl KernelStack {
    /// If there is room, its addresses fit 32 bits, as a core's do.
    pub fn new() -> io::Result<Self> {
        let map = |flags| {
            let access = libc::PROT_READ | libc::PROT_WRITE;
            let flags = flags | libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_STACK;
            // SAFETY: the kernel picks the address, so nothing is replaced.
            let start =
                unsafe { libc::mmap(std::ptr::null_mut(), STACK_BYTES, access, flags, -1, 0) };
            // SAFETY: the page is the first of that mapping.
            let is_ready =
                start != libc::MAP_FAILED && unsafe { libc::mprotect(start, PAGE_BYTES, 0) } == 0;
            StackPointer::new(start as usize).filter(|_| is_ready)
        };
        let start = map(libc::MAP_32BIT).or_else(|| map(0));
        start.map(Self).ok_or_else(io::Error::last_os_error)
    }
}

// SAFETY: the range is aligned, has a guard page, and stays mapped.
unsafe impl Stack for KernelStack {
    fn base(&self) -> StackPointer {
        self.0.saturating_add(STACK_BYTES)
    }

    fn limit(&self) -> StackPointer {
        self.0
    }
}
