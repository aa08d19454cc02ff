//! The `FILE[:NAME]` of `--in`, `--expect` and `--out`.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::format::tensor::FileFormat;

/// A data file, and perhaps one of its tensors.
#[derive(Clone, Debug)]
pub(super) struct Location {
    pub path: PathBuf,
    pub name: Option<String>,
}

impl Location {
    /// `-` is stdin.
    pub fn to_read(given: &OsStr) -> Self {
        let given = if given == "-" {
            "/dev/stdin".as_ref()
        } else {
            given
        };
        Self::split(given, |path| path.exists() && !path.is_dir())
    }

    pub fn to_write(given: &OsStr) -> Self {
        Self::split(given, |path| FileFormat::of(path).holds_several())
    }

    /// Both a file's name and a tensor's may have colons, so the path is the longest start of
    /// `given` that `is_file` accepts.
    fn split(given: &OsStr, is_file: impl Fn(&Path) -> bool) -> Self {
        let whole = expand_home(given.as_ref());
        let bytes = whole.as_os_str().as_bytes();
        let colons = (0..bytes.len()).rev().filter(|&at| bytes[at] == b':');
        let mut splits = colons.map(|at| Self {
            path: OsStr::from_bytes(&bytes[..at]).into(),
            name: Some(String::from_utf8_lossy(&bytes[at + 1..]).into()),
        });
        let split = splits.find(|it| is_file(&it.path));
        split.filter(|_| !whole.exists()).unwrap_or(Self {
            path: whole,
            name: None,
        })
    }
}

/// A shell leaves the `~` in `0=~/x.npy` and `--trace=~/t.json` alone.
pub(super) fn expand_home(path: &Path) -> PathBuf {
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.to_owned(),
    }
}
