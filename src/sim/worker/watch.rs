//! Watches a running kernel through signals, where its own checks cannot tell.
//!
//! As in traps.rs, nothing here allocates.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use nix::libc;

use super::shadow;
use crate::sim::system::PAGE_BYTES;

const MAX_STEPS: usize = 100;

thread_local! {
    static STEPS_LEFT: Cell<usize> = const { Cell::new(0) };
    static ADDRESS: Cell<usize> = const { Cell::new(0) };
    static END: Cell<usize> = const { Cell::new(0) };
    static CONTENTS: Cell<u64> = const { Cell::new(0) };
}

/// What [`step`] has seen.
pub(super) enum Step {
    NotWatching,
    GoOn,
    Stop,
    Written(usize),
}

/// Has the next few single steps look for a write to the forbidden bytes of an access.
///
/// gcc does not check a store if it has just checked a load of that address, as in `a[i] += 1`.
///
/// # Safety
/// The bytes must be readable.
pub(super) unsafe fn for_write(bytes: Range<usize>) {
    ADDRESS.set(bytes.start);
    END.set(bytes.end);
    // SAFETY: the caller's promise.
    CONTENTS.set(unsafe { digest(bytes) });
    STEPS_LEFT.set(MAX_STEPS);
}

/// # Safety
/// The bytes must be readable.
unsafe fn digest(bytes: Range<usize>) -> u64 {
    // SAFETY: the caller's promise.
    let bytes = bytes.map(|address| unsafe { (address as *const u8).read_volatile() });
    bytes.fold(0, |sum, byte| {
        sum.wrapping_mul(257).wrapping_add(byte.into())
    })
}

pub(super) fn is_stepping() -> bool {
    STEPS_LEFT.get() > 0
}

/// Handles the trap that follows an instruction.
pub(super) fn step() -> Step {
    let (address, left) = (ADDRESS.get(), STEPS_LEFT.get());
    // A local's padding is allowed again once its function has returned.
    if left == 0 {
        return Step::NotWatching;
    } else if left == 1 || shadow::is_allowed(address) {
        STEPS_LEFT.set(0);
        return Step::Stop;
    }
    STEPS_LEFT.set(left - 1);
    // SAFETY: the caller of `for_write` promised it.
    match unsafe { digest(address..END.get()) } == CONTENTS.get() {
        true => Step::GoOn,
        false => Step::Written(address),
    }
}

/// Learns whether the first access to a page is a read.
pub(super) struct PageWatch {
    page: AtomicUsize,
    reader: AtomicUsize,
}

/// One for each mode register.
pub(super) static PAGES: [PageWatch; 2] = [const {
    PageWatch {
        page: AtomicUsize::new(0),
        reader: AtomicUsize::new(0),
    }
}; 2];

impl PageWatch {
    /// # Safety
    /// `page` must be a page of a kernel's data, which we leave alone until [`Self::end`].
    pub unsafe fn begin(&self, page: usize) {
        self.page.store(page, Relaxed);
        // SAFETY: the caller's promise.
        unsafe { libc::mprotect(page as _, PAGE_BYTES, libc::PROT_NONE) };
    }

    /// The address of the instruction that read the page before any wrote it, if one did.
    pub fn end(&self) -> Option<usize> {
        if let page @ 1.. = self.page.swap(0, Relaxed) {
            // SAFETY: this undoes `begin`.
            unsafe { libc::mprotect(page as _, PAGE_BYTES, libc::PROT_READ | libc::PROT_WRITE) };
        }
        Some(self.reader.swap(0, Relaxed)).filter(|&it| it != 0)
    }

    /// Handles a page fault, if it is on this page.
    pub fn catches(&self, address: usize, is_write: bool, instruction: usize) -> bool {
        let page = self.page.load(Relaxed);
        let is_ours = page != 0 && address.wrapping_sub(page) < PAGE_BYTES;
        if is_ours {
            self.end();
            (self.reader).store(if is_write { 0 } else { instruction }, Relaxed);
        }
        is_ours
    }
}
