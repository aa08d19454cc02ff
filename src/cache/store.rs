//! The cache's folder: sealed files that appear whole or not at all.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, Once};
use std::time::Duration;

use super::roots::absolute;
use super::{Digest, locked};
use crate::diagnostic::{Diagnostic, Error};

/// Raise the number when any stored format changes.
const LAYOUT: &str = "npu-build-v1";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Shelf {
    Manifests,
    Products,
    Hashes,
    Runs,
    Locks,
}

#[derive(Debug)]
pub(super) struct Store {
    folder: Option<PathBuf>,
    complained: Once,
    warnings: Mutex<Vec<Diagnostic>>,
}

impl Store {
    pub fn at(folder: &Path) -> Self {
        Self {
            folder: Some(absolute(folder).join(LAYOUT)),
            ..Self::nowhere()
        }
    }

    pub fn nowhere() -> Self {
        Self {
            folder: None,
            complained: Once::new(),
            warnings: Mutex::default(),
        }
    }

    pub fn folder(&self) -> Option<&Path> {
        self.folder.as_deref()
    }

    fn path(&self, shelf: Shelf, name: Digest) -> Option<PathBuf> {
        Some(self.folder()?.join(format!("{shelf:?}/{name}")))
    }

    pub fn get(&self, shelf: Shelf, name: Digest) -> Option<Vec<u8>> {
        let mut bytes = fs::read(self.path(shelf, name)?).ok()?;
        let seal = bytes.split_off(bytes.len().checked_sub(32)?);
        (Digest::of_parts([name.as_ref(), &bytes]).as_ref() == seal).then_some(bytes)
    }

    pub fn put(&self, shelf: Shelf, name: Digest, bytes: &[u8]) {
        let Some(path) = self.path(shelf, name) else {
            return;
        };
        let write = || -> io::Result<()> {
            let folder = path.parent().unwrap_or(&path);
            fs::create_dir_all(folder)?;
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            file.write_all(bytes)?;
            file.write_all(Digest::of_parts([name.as_ref(), bytes]).as_ref())?;
            file.persist(&path)?;
            Ok(())
        };
        if let Err(cause) = write() {
            let error = Error::io("write", &path, cause);
            let warning = Diagnostic::warning(error.diagnostics()[0].message());
            (self.complained).call_once(|| locked(&self.warnings).push(warning));
        }
    }

    pub fn lock(&self, name: Digest) -> Option<File> {
        let path = self.path(Shelf::Locks, name)?;
        fs::create_dir_all(path.parent()?).ok()?;
        loop {
            let file = File::create(&path).ok()?;
            match file.try_lock() {
                Ok(()) if path.metadata().ok()?.ino() == file.metadata().ok()?.ino() => {
                    return Some(file);
                }
                Err(TryLockError::Error(_)) => return None,
                _ => std::thread::sleep(Duration::from_millis(10)),
            }
        }
    }

    pub fn take_warnings(&self) -> Vec<Diagnostic> {
        std::mem::take(&mut locked(&self.warnings))
    }
}
