//! Tile memory.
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

/// Low enough for a pointer to fit 32 bits, as on a core.
const LOW_BASE: usize = 0x6000_0000;
/// For when that is taken. Libraries of ABI 1 expect it, and a table of the extents just below.
const HIGH_BASE: usize = 0x2000_0000_0000;
pub(super) const SLOT_BYTES: usize = 1 << 20;
const SLOTS: usize = 4096;
const EXTENTS_BYTES: usize = SLOTS * size_of::<[u32; 2]>();

/// Where in its slot a buffer ends, but for alignment. The largest leaves 256 KiB on either side.
const GUARD: usize = 768 << 10;
/// That of the widest vector access.
const ALIGNMENT: usize = 64;
const CANARY: u8 = 0xa7;

/// Where the slots of an arena are.
#[derive(Clone, Copy, Debug)]
pub(super) struct Slots {
    pub base: usize,
    pub count: usize,
}

impl Slots {
    /// A buffer that has an address in its tile is misaligned here just as it is there.
    pub fn addresses(self, index: usize, buffer: &Buffer) -> Range<usize> {
        let (bytes, skew) = (
            buffer.bytes as usize,
            buffer.address.unwrap_or(0) as usize % ALIGNMENT,
        );
        let end = self.base + index * SLOT_BYTES + GUARD;
        let start = end - (skew + bytes).next_multiple_of(ALIGNMENT) + skew;
        start..start + bytes
    }

    /// The index of the buffer whose slot holds `address`.
    pub fn slot_of(self, address: usize) -> Option<usize> {
        Some(address.checked_sub(self.base)? / SLOT_BYTES).filter(|&slot| slot < self.count)
    }
}

/// A process has one at most, and keeps it until it ends. A clone is only for checking canaries.
#[derive(Clone, Debug)]
pub(super) struct Arena {
    pub slots: Slots,
    buffers: Vec<Range<usize>>,
    has_guards: bool,
}

impl Arena {
    pub fn map(buffers: &[Buffer], abi: u32) -> Result<Self> {
        if buffers.len() > SLOTS {
            let count = buffers.len();
            let message = format!("the design has {count} buffers; the simulator takes {SLOTS}");
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        if let Some(huge) = buffers
            .iter()
            .find(|it| it.bytes > (GUARD - ALIGNMENT) as u64)
        {
            let message = format!("{} is larger than any tile's memory", huge.name);
            return Err(Error::new(ErrorKind::Design, message));
        }
        let is_mapped = |base: &usize| {
            let (start, bytes) = (
                base - EXTENTS_BYTES,
                EXTENTS_BYTES + buffers.len() * SLOT_BYTES,
            );
            let flags = libc::MAP_PRIVATE
                | libc::MAP_ANONYMOUS
                | libc::MAP_FIXED_NOREPLACE
                | libc::MAP_NORESERVE;
            // SAFETY: NOREPLACE leaves any existing mapping alone.
            unsafe {
                libc::mmap(start as _, bytes, libc::PROT_READ, flags, -1, 0) as usize == start
            }
        };
        let mut bases = [LOW_BASE, HIGH_BASE]
            .into_iter()
            .skip(usize::from(abi == 1));
        let Some(base) = bases.find(is_mapped) else {
            return Err(os_error("map tile memory", std::io::Error::last_os_error()));
        };

        let slots = Slots {
            base,
            count: buffers.len(),
        };
        let placed = buffers.iter().enumerate();
        let arena = Self {
            slots,
            buffers: placed
                .map(|(index, it)| slots.addresses(index, it))
                .collect(),
            has_guards: true,
        };
        arena
            .initialise()
            .map_err(|cause| os_error("map tile memory", cause))?;
        Ok(arena)
    }

    fn initialise(&self) -> nix::Result<()> {
        let extents = self.slots.base - EXTENTS_BYTES..self.slots.base;
        set_writable(extents.clone(), true)?;
        for (index, buffer) in self.buffers.iter().enumerate() {
            let pages = pages_of(buffer);
            set_writable(pages.clone(), true)?;
            let extent = [buffer.start, buffer.end].map(|it| (it % SLOT_BYTES) as u32);
            // SAFETY: the table and these pages are writable now, and nothing refers to them yet.
            unsafe {
                (extents.start as *mut [u32; 2]).add(index).write(extent);
                (*memory(pages.start..buffer.start)).fill(CANARY);
                (*memory(buffer.end..pages.end)).fill(CANARY);
            }
        }
        set_writable(extents, false)
    }

    /// Lets stray writes pass.
    pub fn remove_guards(&mut self) -> nix::Result<()> {
        self.has_guards = false;
        set_writable(self.addresses(), true)
    }

    pub fn addresses(&self) -> Range<usize> {
        self.slots.base..self.slots.base + self.slots.count * SLOT_BYTES
    }

    pub fn address(&self, index: u32) -> usize {
        self.buffers[index as usize].start
    }

    /// The buffer that `address` is in or just past, and how far into it.
    pub fn locate(&self, address: usize) -> Option<(u32, u32)> {
        let index = self.slots.slot_of(address)?;
        let buffer = self.buffers.get(index)?;
        let within = (buffer.start..=buffer.end).contains(&address);
        within.then(|| (index as u32, (address - buffer.start) as u32))
    }

    pub fn bytes(&mut self, index: u32) -> &mut [u8] {
        // SAFETY: the range is mapped for good, and no kernel uses it while `self` is borrowed.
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
        let buffer = self.has_guards.then(|| &self.buffers[index as usize])?;
        let pages = pages_of(buffer);
        let before = (buffer.start - ALIGNMENT).max(pages.start)..buffer.start;
        overwritten(buffer.end..pages.end).or_else(|| overwritten(before))
    }

    /// Any changed canary.
    pub fn overwritten_anywhere(&self) -> Option<usize> {
        self.buffers
            .iter()
            .filter(|_| self.has_guards)
            .find_map(|buffer| {
                let pages = pages_of(buffer);
                overwritten(buffer.end..pages.end)
                    .or_else(|| overwritten(pages.start..buffer.start))
            })
    }
}

#[inline]
fn overwritten(canaries: Range<usize>) -> Option<usize> {
    static INTACT: [u8; PAGE_BYTES] = [CANARY; PAGE_BYTES];
    // SAFETY: the range is in the arena, and no kernel that uses it is running.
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
fn set_writable(range: Range<usize>, writable: bool) -> nix::Result<()> {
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
    fn a_buffer_is_aligned_and_ends_at_a_guard_page() {
        for bytes in [1, 40, 64, 4096, 512 << 10] {
            let slots = Slots {
                base: LOW_BASE,
                count: 4,
            };
            let buffer = Buffer {
                name: String::new(),
                tile: None,
                bytes,
                initial: None,
                address: None,
                span: Default::default(),
            };
            let buffer = slots.addresses(3, &buffer);
            assert_eq!(buffer.start % ALIGNMENT, 0);
            assert!(pages_of(&buffer).end - buffer.end < ALIGNMENT);
            assert_eq!(slots.slot_of(buffer.start - (256 << 10)), Some(3));
        }
    }
}
