//! The folder of our own environments.
//!
//! A virtual environment cannot be moved, so each is made in place under a name of its own. It
//! counts once it has a receipt, and builds see it once the link `current` points to it.

use std::fs::{self, File, TryLockError};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{io, thread};

use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::wheels::Pair;
use crate::diagnostic::{Error, ErrorKind, Result};
use crate::os::process::check_interrupt;
use crate::tools::find::{CURRENT, own_folder};

/// How the name of every environment begins.
const PREFIX: &str = "npu-build-env-";
const RECEIPT: &str = "npu-build.json";

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Receipt {
    version: u32,
    mlir_aie: String,
    peano: String,
}

impl Receipt {
    fn of(pair: &Pair) -> Self {
        Self {
            version: 1,
            mlir_aie: pair.mlir_aie.version.clone(),
            peano: pair.peano.version.clone(),
        }
    }

    fn is_in(&self, folder: &Path) -> bool {
        let bytes = fs::read(folder.join(RECEIPT)).unwrap_or_default();
        serde_json::from_slice::<Self>(&bytes).is_ok_and(|found| found == *self)
    }
}

/// Held by one process at a time.
pub(super) struct Home {
    folder: PathBuf,
    _lock: File,
}

impl Home {
    /// Takes the folder, calling `waiting` if another process has it, and removes what killed
    /// installations have left.
    pub fn enter(waiting: impl FnOnce()) -> Result<Self> {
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
        // A file system with no locks is used without.
        while let Err(TryLockError::WouldBlock) = lock.try_lock() {
            waiting.take().into_iter().for_each(|tell| tell());
            check_interrupt()?;
            thread::sleep(Duration::from_millis(100));
        }
        let home = Self {
            folder,
            _lock: lock,
        };
        home.remove(|it| !it.join(RECEIPT).exists());
        Ok(home)
    }

    pub fn find(&self, pair: &Pair) -> Option<PathBuf> {
        self.environments().find(|it| Receipt::of(pair).is_in(it))
    }

    /// An empty folder, which goes when it is dropped.
    pub fn draft(&self) -> Result<TempDir> {
        TempDir::with_prefix_in(PREFIX, &self.folder).map_err(|cause| self.unwritable(cause))
    }

    pub fn complete(&self, draft: TempDir, pair: &Pair) -> Result<PathBuf> {
        check_interrupt()?;
        let receipt = serde_json::json!(Receipt::of(pair)).to_string();
        fs::write(draft.path().join(RECEIPT), receipt).map_err(|cause| self.unwritable(cause))?;
        Ok(draft.keep())
    }

    /// Points `current` to `environment` in one step, and removes any other copy of the pair.
    pub fn select(&self, environment: &Path, pair: &Pair) -> Result<()> {
        let next = self.folder.join("next");
        let _ = fs::remove_file(&next);
        symlink(environment.file_name().unwrap_or_default(), &next)
            .and_then(|()| fs::rename(&next, self.folder.join(CURRENT)))
            .map_err(|cause| self.unwritable(cause))?;
        self.remove(|it| it != environment && Receipt::of(pair).is_in(it));
        Ok(())
    }

    fn environments(&self) -> impl Iterator<Item = PathBuf> {
        let entries = self.folder.read_dir().into_iter().flatten().flatten();
        entries
            .filter(|entry| entry.file_name().to_string_lossy().starts_with(PREFIX))
            .map(|entry| entry.path())
    }

    fn remove(&self, is_unwanted: impl Fn(&Path) -> bool) {
        for folder in self.environments().filter(|it| is_unwanted(it)) {
            // Without its receipt, whatever is left of it goes the next time.
            let _ = fs::remove_file(folder.join(RECEIPT));
            let _ = fs::remove_dir_all(folder);
        }
    }

    fn unwritable(&self, cause: io::Error) -> Error {
        Error::io("write to", &self.folder, cause)
    }
}
