//! Starts each line that a kernel prints with the name of its core.

#![allow(unsafe_code)]

use std::ffi::{c_char, c_void};
use std::io::{self, Write};
use std::ptr;
use std::sync::Arc;

use nix::libc;

use crate::sim::protocol::SharedProgress;

/// glibc's `cookie_io_functions_t`, for a stream that only writes.
#[repr(C)]
struct StreamFunctions {
    read: *const c_void,
    write: unsafe extern "C" fn(*mut Tagger, *const u8, usize) -> isize,
    seek: *const c_void,
    close: *const c_void,
}

unsafe extern "C" {
    static mut stdout: *mut libc::FILE;
    fn fopencookie(
        cookie: *mut c_void,
        mode: *const c_char,
        functions: StreamFunctions,
    ) -> *mut libc::FILE;
}

struct Tagger {
    progress: Arc<SharedProgress>,
    cores: Vec<String>,
    /// The core whose line has not ended yet.
    open_line: Option<usize>,
}

/// Replaces C's stdout. It is unbuffered, so that nothing is lost when a kernel crashes.
pub(super) fn tag_lines(progress: Arc<SharedProgress>, cores: Vec<String>) {
    let tagger = Box::into_raw(Box::new(Tagger {
        progress,
        cores,
        open_line: None,
    }));
    let (read, seek, close) = (ptr::null(), ptr::null(), ptr::null());
    // SAFETY: the tagger is never freed, and only this thread uses C's stdout.
    unsafe {
        let stream = fopencookie(
            tagger.cast(),
            c"w".as_ptr(),
            StreamFunctions {
                read,
                write,
                seek,
                close,
            },
        );
        if !stream.is_null() {
            libc::setvbuf(stream, ptr::null_mut(), libc::_IONBF, 0);
            stdout = stream;
        }
    }
}

unsafe extern "C" fn write(tagger: *mut Tagger, bytes: *const u8, length: usize) -> isize {
    // SAFETY: the stream passes its cookie, and that many bytes.
    let (tagger, bytes) = unsafe { (&mut *tagger, std::slice::from_raw_parts(bytes, length)) };
    let _ = io::stderr().write_all(&tagger.tagged(bytes));
    length.cast_signed()
}

impl Tagger {
    fn tagged(&mut self, bytes: &[u8]) -> Vec<u8> {
        // Constructors run before any call.
        let Some(core) = self.progress.running().map(|it| it.core) else {
            return bytes.into();
        };
        let mut text = Vec::new();
        for line in bytes.split_inclusive(|&it| it == b'\n') {
            if self.open_line != Some(core) {
                text.extend(self.open_line.map(|_| b'\n'));
                text.extend(format!("[{}] ", self.cores[core]).bytes());
            }
            text.extend(line);
            self.open_line = (!line.ends_with(b"\n")).then_some(core);
        }
        text
    }
}
