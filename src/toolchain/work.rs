//! The folders that tools work in.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use crate::diagnostic::{Error, ErrorKind, Result};

/// A fresh folder with a plain path. It is removed when dropped, unless a failure has kept it.
#[derive(Debug)]
pub(crate) struct WorkFolder {
    path: PathBuf,
    kept: AtomicBool,
}

impl WorkFolder {
    /// A folder for tools that run on this machine.
    pub fn new() -> Result<Self> {
        let mut folders = Self::candidates([]);
        folders.next().ok_or_else(|| {
            Error::new(
                ErrorKind::Io,
                "cannot make a folder for the tools to work in",
            )
            .help("set TMPDIR to a writable folder named with letters, digits and /+._- only")
        })
    }

    /// A folder in each usual place that allows one, and then in `last_resort`.
    pub(super) fn candidates(
        last_resort: impl IntoIterator<Item = PathBuf>,
    ) -> impl Iterator<Item = Self> {
        // Where the tools work does not change what they make, so Cargo need not watch TMPDIR.
        let parents = [std::env::temp_dir(), "/tmp".into(), "/var/tmp".into()];
        let parents = parents.into_iter().chain(last_resort);
        parents.filter_map(|parent| Self::within(&parent))
    }

    pub(super) fn within(parent: &Path) -> Option<Self> {
        let parent = parent.canonicalize().ok().filter(|path| is_plain(path))?;
        let folder = tempfile::Builder::new()
            .prefix("npu-build-")
            .permissions(fs::Permissions::from_mode(0o700))
            .tempdir_in(parent);
        Some(Self {
            path: folder.ok()?.keep(),
            kept: AtomicBool::new(false),
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Writes a file, and the folders above it.
    pub fn write(&self, name: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> Result<PathBuf> {
        let path = self.path.join(name);
        fs::create_dir_all(path.parent().unwrap_or(&self.path))
            .and_then(|()| fs::write(&path, contents))
            .map_err(|cause| Error::io("write", &path, cause))?;
        Ok(path)
    }

    /// Leaves the folder for the user to look into.
    pub fn keep(&self) {
        self.kept.store(true, Ordering::Relaxed);
    }
}

impl Drop for WorkFolder {
    fn drop(&mut self) {
        if !*self.kept.get_mut() {
            let _ = fs::remove_dir_all(&self.path);
        }
    }
}

/// bootgen and the linker script take no other characters.
fn is_plain(path: &Path) -> bool {
    let is_allowed = |byte: &u8| byte.is_ascii_alphanumeric() || b"/+._-".contains(byte);
    path.as_os_str().as_bytes().iter().all(is_allowed)
}
