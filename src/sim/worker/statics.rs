//! A library's static variables: the gaps between them, and a copy with which they can be reset.

#![allow(unsafe_code)]

use std::ffi::{CStr, c_int, c_void};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use nix::libc;
use object::{Object, ObjectSection, ObjectSymbol};

use crate::tools::host::SECTIONS_WITH_GAPS;

/// The gaps that the linker was told to leave, as offsets from where `library` is loaded.
pub(super) fn gaps(library: &[u8]) -> Vec<Range<usize>> {
    let Ok(file) = object::File::parse(library) else {
        return Vec::new();
    };
    let mut gaps = Vec::new();
    for section in file.sections() {
        if !section
            .name()
            .is_ok_and(|it| it.starts_with(SECTIONS_WITH_GAPS))
        {
            continue;
        }
        let statics = (file.symbols()).filter(|it| it.section_index() == Some(section.index()));
        let mut extents: Vec<_> = statics.map(|it| (it.address(), it.size())).collect();
        extents.sort_unstable();
        extents.push((section.address() + section.size(), 0));
        let mut end = section.address();
        for (start, bytes) in extents {
            gaps.push(end as usize..start as usize);
            end = end.max(start + bytes);
        }
    }
    gaps
}

/// As they were at some time.
pub(super) struct Statics(Vec<(*mut u8, Vec<u8>)>);

struct Search<'a> {
    path: &'a Path,
    found: Vec<Range<usize>>,
}

impl Statics {
    /// # Safety
    /// The library that was opened by this path must stay loaded, and none of its code may be running.
    pub unsafe fn save(path: &Path) -> Self {
        let mut search = Search {
            path,
            found: Vec::new(),
        };
        // SAFETY: `visit` takes the pointer for a `Search`, which outlives the call.
        unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut search).cast()) };
        let save = |range: Range<usize>| {
            let start = range.start as *mut u8;
            // SAFETY: the range is mapped, and nothing writes to it meanwhile.
            let bytes = unsafe { std::slice::from_raw_parts(start, range.len()) };
            (start, bytes.to_vec())
        };
        Self(search.found.into_iter().map(save).collect())
    }

    /// # Safety
    /// As for [`Self::save`].
    pub unsafe fn restore(&self) {
        for (start, bytes) in &self.0 {
            // SAFETY: the segment is writable, and no Rust object lives in it.
            unsafe { start.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        }
    }
}

/// Collects the segments of the library that are still writable after relocation.
unsafe extern "C" fn visit(info: *mut libc::dl_phdr_info, _: usize, search: *mut c_void) -> c_int {
    // SAFETY: the loader passes a valid description, and `save` a `Search`.
    let (info, search) = unsafe { (&*info, &mut *search.cast::<Search<'_>>()) };
    // SAFETY: the name is a C string, and there are so many headers.
    let (name, headers) = unsafe {
        (
            CStr::from_ptr(info.dlpi_name),
            std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()),
        )
    };
    if name.to_bytes() != search.path.as_os_str().as_bytes() {
        return 0;
    }
    let segments = |kind, flags| {
        let headers = headers
            .iter()
            .filter(move |it| it.p_type == kind && it.p_flags & flags == flags);
        headers.map(|it| {
            let start = (info.dlpi_addr + it.p_vaddr) as usize;
            start..start + it.p_memsz as usize
        })
    };
    let protected = segments(libc::PT_GNU_RELRO, 0).fold(0, |end, it| it.end.max(end));
    let writable = segments(libc::PT_LOAD, libc::PF_W).map(|it| it.start.max(protected)..it.end);
    search.found.extend(writable);
    1
}
