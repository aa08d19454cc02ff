//! Shadow memory, which tells a kernel's checks what it may access. sanitizer.c has the format.

#![allow(unsafe_code)]

use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;

use nix::libc;

use crate::sim::arena::SLOT_BYTES;
use crate::sim::system::{PAGE_BYTES, anonymous_file};

pub(super) const GRANULE: usize = 8;
const SHADOW: Range<usize> = 0x3000_0000_0000..0x4000_0000_0000;
const FORBIDDEN: i8 = -1;
/// Allowed, but a kernel reports each access.
const WATCHED: i8 = -6;

fn shadow_of(address: usize) -> *mut i8 {
    (SHADOW.start + address / GRANULE) as *mut i8
}

fn map(range: Range<usize>, flags: i32, file: i32) -> bool {
    let (start, access) = (range.start as *mut _, libc::PROT_READ | libc::PROT_WRITE);
    let flags = flags | libc::MAP_PRIVATE | libc::MAP_NORESERVE;
    // SAFETY: no Rust object lives in the shadow.
    unsafe { libc::mmap(start, range.len(), access, flags, file, 0) == start }
}

/// Allows every address but those of `arena`.
pub(super) fn create(arena: Range<usize>) -> io::Result<()> {
    // This fails under `ulimit -v`, and then `map_page_at` does the work.
    map(SHADOW, libc::MAP_ANONYMOUS | libc::MAP_FIXED_NOREPLACE, -1);
    // The slots share one copy, of which only the pages that change are duplicated.
    let forbidden = vec![FORBIDDEN as u8; SLOT_BYTES / GRANULE];
    let file = anonymous_file("npu-shadow", &forbidden)?;
    for start in arena.step_by(SLOT_BYTES).map(|it| shadow_of(it) as usize) {
        if !map(
            start..start + forbidden.len(),
            libc::MAP_FIXED,
            file.as_raw_fd(),
        ) {
            return Err(io::Error::last_os_error());
        }
    }
    Ok(())
}

/// Handles a page fault, if it is in the shadow.
pub(super) fn map_page_at(address: usize) -> bool {
    let page = address / PAGE_BYTES * PAGE_BYTES;
    let flags = libc::MAP_ANONYMOUS | libc::MAP_FIXED_NOREPLACE;
    SHADOW.contains(&address) && map(page..page + PAGE_BYTES, flags, -1)
}

/// Allows the granules that `range` has a part in, up to its end.
pub(super) fn allow(range: Range<usize>) {
    let (first, last) = (shadow_of(range.start), shadow_of(range.end));
    // SAFETY: the shadow is mapped, or will be by the fault, and no kernel is running on.
    unsafe {
        first.write_bytes(0, last as usize - first as usize);
        if !range.end.is_multiple_of(GRANULE) {
            last.write((range.end % GRANULE) as i8);
        }
    }
}

/// Forbids `range`, but for any granule that it shares with what follows it.
pub(super) fn forbid(range: Range<usize>) {
    let (first, end) = (range.start.div_ceil(GRANULE), range.end / GRANULE);
    if first >= end {
        return;
    }
    // SAFETY: as in `allow`.
    unsafe {
        shadow_of(first * GRANULE).write_bytes(FORBIDDEN as u8, end - first);
        if !range.start.is_multiple_of(GRANULE) {
            shadow_of(range.start).write((range.start % GRANULE) as i8);
        }
    }
}

/// Begins or ends the watch on the granules of `range` that are allowed in whole.
pub(super) fn set_watched(range: Range<usize>, is_watched: bool) {
    let (old, new) = if is_watched {
        (0, WATCHED)
    } else {
        (WATCHED, 0)
    };
    let count = range.end.div_ceil(GRANULE) - range.start / GRANULE;
    // SAFETY: as in `allow`.
    let shadow = unsafe { std::slice::from_raw_parts_mut(shadow_of(range.start), count) };
    let changed = shadow.iter_mut().filter(|it| **it == old);
    changed.for_each(|it| *it = new);
}

pub(super) fn is_watched(address: usize) -> bool {
    // SAFETY: as in `allow`.
    unsafe { shadow_of(address).read_volatile() == WATCHED }
}

pub(super) fn is_allowed(address: usize) -> bool {
    // SAFETY: as in `allow`.
    let allowed = unsafe { shadow_of(address).read_volatile() };
    allowed == 0 || allowed == WATCHED || ((address % GRANULE) as i8) < allowed
}

/// Where the local or static that holds `address` starts, if it has padding before it.
pub(super) fn start_of_variable(address: usize) -> Option<usize> {
    const LARGEST: usize = 256 << 10;
    let granules = (address.saturating_sub(LARGEST) / GRANULE..=address / GRANULE).rev();
    (granules.map(|it| it * GRANULE)).find(|&it| !is_allowed(it.saturating_sub(1)))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_compilers_agree_on_the_address() {
        for text in [
            include_str!("../../../toolchain/sim/include/npu_sim/host.h"),
            include_str!("../../../toolchain/sim/gcc-sanitize-flags.txt"),
            include_str!("../../../toolchain/sim/clang-sanitize-flags.txt"),
        ] {
            assert!(text.contains(&format!("{:#x}", super::SHADOW.start)));
        }
    }
}
