//! The folder of our own environments.
//!
//! A virtual environment cannot be moved, so each is made in place under a name of its own. It
//! is complete once it has a marker file, and builds see it once the link `current` points to it.

use std::fs::{self, File, TryLockError};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{io, thread};

use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::wheels::WheelPair;
use crate::diagnostic::{Error, ErrorKind, Result};
use crate::os::{entries, process::check_interrupt};
use crate::tools::find::{CURRENT, own_folder};

/// How the name of every environment begins.
const PREFIX: &str = "npu-build-env-";
const MARKER: &str = "npu-build.json";

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Marker {
    version: u32,
    mlir_aie: String,
    peano: String,
}

impl Marker {
    fn of(pair: &WheelPair) -> Self {
        Self {
            version: 1,
            mlir_aie: pair.mlir_aie.version.clone(),
            peano: pair.peano.version.clone(),
        }
    }

    fn is_in(&self, folder: &Path) -> bool {
        let bytes = fs::read(folder.join(MARKER)).unwrap_or_default();
        serde_json::from_slice::<Self>(&bytes).is_ok_and(|found| found == *self)
    }
}

/// The folder, locked against other processes.
pub(super) struct Environments {
    folder: PathBuf,
    _lock: File,
}

impl Environments {
    /// Locks the folder, calling `waiting` if another process has it, and removes what killed
    /// installations have left.
    pub fn lock(waiting: impl FnOnce()) -> Result<Self> {
        let folder = own_folder().ok_or_else(|| {
            Error::new(ErrorKind::Usage, "there is no home folder to install into")
                .help("set HOME or XDG_DATA_HOME")
        })?;
        let unwritable = |cause| {
            Error::io("write to", &folder, cause).help("XDG_DATA_HOME chooses another folder")
        };
        let lock = fs::create_dir_all(&folder)
            .and_then(|()| File::create(folder.join("lock")))
            .map_err(unwritable)?;
        let mut waiting = Some(waiting);
        // On a file system that has no locks, go on without one.
        while let Err(TryLockError::WouldBlock) = lock.try_lock() {
            waiting.take().into_iter().for_each(|tell| tell());
            check_interrupt()?;
            thread::sleep(Duration::from_millis(100));
        }
        let environments = Self {
            folder,
            _lock: lock,
        };
        environments.remove(|it| !it.join(MARKER).exists());
        Ok(environments)
    }

    pub fn find(&self, pair: &WheelPair) -> Option<PathBuf> {
        self.all().find(|it| Marker::of(pair).is_in(it))
    }

    /// An empty folder, which is deleted when it is dropped.
    pub fn draft(&self) -> Result<TempDir> {
        TempDir::with_prefix_in(PREFIX, &self.folder).map_err(|cause| self.unwritable(cause))
    }

    pub fn complete(&self, draft: TempDir, pair: &WheelPair) -> Result<PathBuf> {
        check_interrupt()?;
        let marker = serde_json::json!(Marker::of(pair)).to_string();
        fs::write(draft.path().join(MARKER), marker).map_err(|cause| self.unwritable(cause))?;
        Ok(draft.keep())
    }

    /// Points `current` to `environment` in one step, and removes any other copy of the pair.
    pub fn select(&self, environment: &Path, pair: &WheelPair) -> Result<()> {
        let next = self.folder.join("next");
        let _ = fs::remove_file(&next);
        symlink(environment.file_name().unwrap_or_default(), &next)
            .and_then(|()| fs::rename(&next, self.folder.join(CURRENT)))
            .map_err(|cause| self.unwritable(cause))?;
        self.remove(|it| it != environment && Marker::of(pair).is_in(it));
        Ok(())
    }

    fn all(&self) -> impl Iterator<Item = PathBuf> {
        entries(&self.folder)
            .filter(|entry| entry.file_name().to_string_lossy().starts_with(PREFIX))
            .map(|entry| entry.path())
    }

    fn remove(&self, is_unwanted: impl Fn(&Path) -> bool) {
        for folder in self.all().filter(|it| is_unwanted(it)) {
            // Without its marker, whatever is left of it is removed the next time.
            let _ = fs::remove_file(folder.join(MARKER));
            let _ = fs::remove_dir_all(folder);
        }
    }

    fn unwritable(&self, cause: io::Error) -> Error {
        Error::io("write to", &self.folder, cause)
    }
}
