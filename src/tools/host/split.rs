//! Cuts a preprocessed kernel in two: the headers that it starts with, and the rest.
//!
//! The first part names no file of the user's and has no macros, so many kernels share it.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::HEADERS_ALIAS;
use super::tokens::line_marker;

#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Split {
    pub headers: Vec<u8>,
    pub rest: Vec<u8>,
}

impl Split {
    /// `text` has no `#define`, and `users_start` is where the user's first token is in it. Our own
    /// headers were read from `folder`.
    pub fn of(text: &[u8], users_start: usize, folder: &Path) -> Self {
        let (mut split, mut at) = (Self::default(), 0);
        // A marker and the blank lines after it, until it is known which part they belong to.
        let mut held = Vec::new();
        for line in text.split_inclusive(|&it| it == b'\n') {
            at += line.len();
            if let Some((number, file, flags)) = line_marker(line) {
                held = marker(number, file, flags, folder);
            } else if at > users_start {
                split.rest.append(&mut held);
                split.rest.extend(line);
            } else if line.trim_ascii().is_empty() {
                held.push(b'\n');
            } else {
                split.headers.append(&mut held);
                split.headers.extend(line);
            }
        }
        split
    }
}

/// A line marker that neither enters nor leaves a file, and so is valid anywhere.
fn marker(number: usize, file: &[u8], flags: &[u8], folder: &Path) -> Vec<u8> {
    let within = file.strip_prefix(folder.as_os_str().as_bytes());
    let (alias, name) = within.map_or(("", file), |name| (HEADERS_ALIAS, name));
    let system = [" 3", " 4"].map(str::as_bytes).into_iter();
    let mut marker = format!("# {number} \"{alias}").into_bytes();
    marker.extend(name.iter().chain(b"\""));
    marker.extend(system.filter(|it| flags.contains(&it[1])).flatten());
    marker.push(b'\n');
    marker
}
