//! Tile memory, at the fixed addresses that npu_sim/host.h expects.
//!
//! Each buffer has a slot of its own, which reads as zeros and is writable only in the pages that
//! hold the buffer. So a stray read passes, as kernels often read ahead harmlessly, and a stray
//! write either traps or changes the canary bytes that fill the rest of those pages.

#![allow(unsafe_code)]

use std::ops::Range;
use std::ptr::NonNull;

use nix::libc;
use nix::sys::mman::{ProtFlags, mprotect};

use super::system::{PAGE_BYTES, os_error};
use crate::diagnostic::{Error, ErrorKind, Result};
use crate::machine::Buffer;

const BASE: usize = 0x2000_0000_0000;
const SLOT_BYTES: usize = 1 << 20;
const SLOTS: usize = 4096;
const EXTENTS: usize = BASE - SLOTS * size_of::<[u32; 2]>();

/// Where in its slot a buffer ends, but for alignment. The largest leaves 256 KiB on either side.
const GUARD: usize = 768 << 10;
/// That of the widest vector access.
const ALIGNMENT: usize = 64;
pub(super) const CANARY: u8 = 0xa7;

/// The addresses of buffer `index`, which has `bytes`.
pub(super) fn addresses(index: usize, bytes: u64) -> Range<usize> {
    let start = BASE + index * SLOT_BYTES + GUARD - (bytes as usize).next_multiple_of(ALIGNMENT);
    start..start + bytes as usize
}

/// The index of the buffer whose slot would hold `address`.
pub(super) fn slot_of(address: usize) -> Option<usize> {
    Some(address.checked_sub(BASE)? / SLOT_BYTES).filter(|&slot| slot < SLOTS)
}

/// A process has one at most, and keeps it until it ends.
#[derive(Debug)]
pub(super) struct Arena {
    buffers: Vec<Range<usize>>,
}

impl Arena {
    pub fn map(buffers: &[Buffer]) -> Result<Self> {
        if buffers.len() > SLOTS {
            let count = buffers.len();
            let message = format!("the design has {count} buffers; the simulator takes {SLOTS}");
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        if let Some(huge) = buffers.iter().find(|it| it.bytes > GUARD as u64) {
            let message = format!("{} is larger than any tile's memory", huge.name);
            return Err(Error::new(ErrorKind::Design, message));
        }
        let bytes = BASE - EXTENTS + buffers.len() * SLOT_BYTES;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED_NOREPLACE;
        // SAFETY: NOREPLACE leaves any existing mapping alone.
        let start = unsafe { libc::mmap(EXTENTS as _, bytes, libc::PROT_READ, flags, -1, 0) };
        if start as usize != EXTENTS {
            return Err(os_error("map tile memory", std::io::Error::last_os_error()));
        }

        let placed = buffers.iter().enumerate();
        let buffers = placed.map(|(index, it)| addresses(index, it.bytes));
        let arena = Self {
            buffers: buffers.collect(),
        };
        arena
            .initialise()
            .map_err(|cause| os_error("map tile memory", cause))?;
        Ok(arena)
    }

    fn initialise(&self) -> nix::Result<()> {
        set_writable(EXTENTS..BASE, true)?;
        for (index, buffer) in self.buffers.iter().enumerate() {
            let pages = pages_of(buffer);
            set_writable(pages.clone(), true)?;
            let extent = [buffer.start, buffer.end].map(|it| (it % SLOT_BYTES) as u32);
            // SAFETY: the table and these pages are writable now, and nothing refers to them yet.
            unsafe {
                (EXTENTS as *mut [u32; 2]).add(index).write(extent);
                (*memory(pages.start..buffer.start)).fill(CANARY);
                (*memory(buffer.end..pages.end)).fill(CANARY);
            }
        }
        set_writable(EXTENTS..BASE, false)
    }

    pub fn address(&self, index: u32) -> usize {
        self.buffers[index as usize].start
    }

    /// The buffer that `address` is in or just past, and how far into it.
    pub fn locate(&self, address: usize) -> Option<(u32, u32)> {
        let index = slot_of(address)?;
        let buffer = self.buffers.get(index)?;
        let within = (buffer.start..=buffer.end).contains(&address);
        within.then(|| (index as u32, (address - buffer.start) as u32))
    }

    pub fn bytes(&mut self, index: u32) -> &mut [u8] {
        // SAFETY: the range is mapped for good, and no kernel runs while `self` is borrowed.
        unsafe { &mut *memory(self.buffers[index as usize].clone()) }
    }

    #[inline]
    pub fn disjoint(&mut self, from: u32, to: u32) -> Option<(&[u8], &mut [u8])> {
        let [read, written] = [from, to].map(|it| memory(self.buffers[it as usize].clone()));
        // SAFETY: as for `bytes`, and two buffers never overlap.
        (from != to).then(|| unsafe { (&*read, &mut *written) })
    }

    /// A changed canary right beside a buffer. This is cheap enough for every call of a kernel.
    #[inline]
    pub fn overwritten_beside(&self, index: u32) -> Option<usize> {
        let buffer = &self.buffers[index as usize];
        let pages = pages_of(buffer);
        let before = (buffer.start - ALIGNMENT).max(pages.start)..buffer.start;
        overwritten(buffer.end..pages.end).or_else(|| overwritten(before))
    }

    /// Any changed canary.
    pub fn overwritten_anywhere(&self) -> Option<usize> {
        self.buffers.iter().find_map(|buffer| {
            let pages = pages_of(buffer);
            overwritten(buffer.end..pages.end).or_else(|| overwritten(pages.start..buffer.start))
        })
    }
}

#[inline]
fn overwritten(canaries: Range<usize>) -> Option<usize> {
    static INTACT: [u8; PAGE_BYTES] = [CANARY; PAGE_BYTES];
    // SAFETY: the range is in the arena, and no kernel is running.
    let bytes = unsafe { &*memory(canaries.clone()) };
    if bytes.is_empty() || bytes == &INTACT[..bytes.len()] {
        return None;
    }
    let changed = bytes.iter().position(|&byte| byte != CANARY);
    changed.map(|at| canaries.start + at)
}

fn pages_of(buffer: &Range<usize>) -> Range<usize> {
    buffer.start / PAGE_BYTES * PAGE_BYTES..buffer.end.next_multiple_of(PAGE_BYTES)
}

fn memory(range: Range<usize>) -> *mut [u8] {
    std::ptr::slice_from_raw_parts_mut(range.start as *mut u8, range.len())
}

/// Changes the protection of the arena's pages that hold `range`.
pub(super) fn set_writable(range: Range<usize>, writable: bool) -> nix::Result<()> {
    assert!(EXTENTS <= range.start && range.end <= BASE + SLOTS * SLOT_BYTES);
    let pages = pages_of(&range);
    let mut access = ProtFlags::PROT_READ;
    access.set(ProtFlags::PROT_WRITE, writable);
    let start = NonNull::new(pages.start as *mut _).expect("the arena is not at 0");
    // SAFETY: the arena holds no Rust object, and a write to a protected page ends the worker.
    unsafe { mprotect(start, pages.len(), access) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_layout_is_the_headers() {
        let header = include_str!("../../toolchain/sim/include/npu_sim/host.h");
        for definition in [
            format!("NPU_SIM_ARENA ((uintptr_t){BASE:#x})"),
            format!("NPU_SIM_SLOT_BITS {}", SLOT_BYTES.ilog2()),
            format!("NPU_SIM_SLOTS {SLOTS}"),
        ] {
            assert!(header.contains(&definition), "{definition}");
        }
    }

    #[test]
    fn a_buffer_is_aligned_and_ends_at_a_guard_page() {
        for bytes in [1, 40, 64, 4096, 512 << 10] {
            let buffer = addresses(3, bytes);
            assert_eq!(buffer.start % ALIGNMENT, 0);
            assert!(pages_of(&buffer).end - buffer.end < ALIGNMENT);
            assert_eq!(slot_of(buffer.start - (256 << 10)), Some(3));
        }
    }
}
