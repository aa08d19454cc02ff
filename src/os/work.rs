//! The folders that tools work in.
//!
//! Each holds a marker file, which is locked while the folder is in use. The first folder that a
//! process makes clears away those of killed processes, and all but the latest kept ones.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::diagnostic::{Error, ErrorKind, Result};

const PREFIX: &str = "npu-build-";
const MARKER: &str = ".npu-build-work";
/// What a marker holds. It is empty until it has been locked.
const IN_USE: &str = "in use\n";
const KEPT: &str = "kept\n";
const MAX_KEPT: usize = 5;

/// A fresh folder with a plain path. It is removed when dropped, unless a failure has kept it.
#[derive(Debug)]
pub(crate) struct WorkFolder {
    path: PathBuf,
    kept: AtomicBool,
    /// Missing on a file system with no locks.
    marker: Option<File>,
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
    pub fn candidates(
        last_resort: impl IntoIterator<Item = PathBuf>,
    ) -> impl Iterator<Item = Self> {
        // Where the tools work does not change what they make, so Cargo need not watch TMPDIR.
        let parents = [std::env::temp_dir(), "/tmp".into(), "/var/tmp".into()];
        let parents = parents.into_iter().chain(last_resort);
        parents.filter_map(|parent| Self::within(&parent))
    }

    pub fn within(parent: &Path) -> Option<Self> {
        let parent = parent.canonicalize().ok().filter(|path| is_plain(path))?;
        static SWEPT: Once = Once::new();
        SWEPT.call_once(|| sweep(&parent));
        let folder = tempfile::Builder::new()
            .prefix(PREFIX)
            .permissions(fs::Permissions::from_mode(0o700))
            .tempdir_in(parent);
        let path = folder.ok()?.keep();
        Some(Self {
            marker: mark(&path).ok(),
            path,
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
        } else if let Some(marker) = &mut self.marker {
            let _ = marker.write_all(KEPT.as_bytes());
        }
    }
}

fn mark(folder: &Path) -> io::Result<File> {
    let mut marker = File::create_new(folder.join(MARKER))?;
    marker.lock()?;
    marker.write_all(IN_USE.as_bytes())?;
    Ok(marker)
}

fn sweep(parent: &Path) {
    let is_ours = |entry: &fs::DirEntry| {
        let user = nix::unistd::geteuid().as_raw();
        entry.file_name().as_bytes().starts_with(PREFIX.as_bytes())
            && entry
                .metadata()
                .is_ok_and(|it| it.is_dir() && it.uid() == user)
    };
    let abandoned = |entry: fs::DirEntry| {
        let marker = File::open(entry.path().join(MARKER)).ok()?;
        marker.try_lock_shared().ok()?;
        let state = io::read_to_string(&marker)
            .ok()
            .filter(|it| it.starts_with(IN_USE))?;
        Some((
            state.ends_with(KEPT),
            marker.metadata().ok()?.modified().ok()?,
            entry.path(),
        ))
    };
    let ours = super::entries(parent).filter(is_ours);
    let mut folders: Vec<_> = ours.filter_map(abandoned).collect();
    // The kept ones first, and of those the latest.
    folders.sort_by(|a, b| b.cmp(a));
    for (rank, (is_kept, _, path)) in folders.into_iter().enumerate() {
        if !is_kept || rank >= MAX_KEPT {
            let _ = fs::remove_dir_all(path);
        }
    }
}

/// bootgen and the linker script take no other characters.
fn is_plain(path: &Path) -> bool {
    let is_allowed = |byte: &u8| byte.is_ascii_alphanumeric() || b"/+._-".contains(byte);
    path.as_os_str().as_bytes().iter().all(is_allowed)
}
