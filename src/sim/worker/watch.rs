//! Watches a running kernel through signals, where its own checks cannot tell.
//!
//! As in traps.rs, nothing here allocates.

#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use nix::libc;

use super::shadow;
use crate::sim::system::PAGE_BYTES;

const MAX_STEPS: usize = 100;

static STEPS_LEFT: AtomicUsize = AtomicUsize::new(0);
static ADDRESS: AtomicUsize = AtomicUsize::new(0);
static END: AtomicUsize = AtomicUsize::new(0);
static CONTENTS: AtomicU64 = AtomicU64::new(0);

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
    ADDRESS.store(bytes.start, Relaxed);
    END.store(bytes.end, Relaxed);
    // SAFETY: the caller's promise.
    CONTENTS.store(unsafe { digest(bytes) }, Relaxed);
    STEPS_LEFT.store(MAX_STEPS, Relaxed);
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
    STEPS_LEFT.load(Relaxed) > 0
}

/// Handles the trap that follows an instruction.
pub(super) fn step() -> Step {
    let (address, left) = (ADDRESS.load(Relaxed), STEPS_LEFT.load(Relaxed));
    // A local's padding is allowed again once its function has returned.
    if left == 0 {
        return Step::NotWatching;
    } else if left == 1 || shadow::is_allowed(address) {
        STEPS_LEFT.store(0, Relaxed);
        return Step::Stop;
    }
    STEPS_LEFT.store(left - 1, Relaxed);
    // SAFETY: the caller of `for_write` promised it.
    match unsafe { digest(address..END.load(Relaxed)) } == CONTENTS.load(Relaxed) {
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
