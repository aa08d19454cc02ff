//! Lets one process at a time make a product. The kernel releases the lock of one that is killed.

use std::fs::{self, File, TryLockError};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use super::{Store, options, touch};
use crate::diagnostic::Result;
use crate::os::Digest;

pub(super) const LOCKS: &str = "locks";

/// The holder may be suspended for good. Repeating its work is wasteful, but never wrong.
const MAX_WAIT: Duration = Duration::from_secs(600);

/// A held lock. Its file's modification time is when it was taken.
#[derive(Debug)]
pub(in crate::cache) struct Lock {
    file: File,
    path: PathBuf,
}

impl Store {
    /// Waits for the lock with this name. `None` if it cannot be had, as in a read-only cache.
    pub(in crate::cache) fn lock(
        &self,
        name: Digest,
        mut waiting: impl FnMut(Duration) -> Result<()>,
    ) -> Result<Option<Lock>> {
        let path = self.folder.join(format!("{LOCKS}/{name}"));
        _ = self.prepare(&path);
        let start = Instant::now();
        loop {
            match Lock::attempt(&path) {
                Ok(lock) => return Ok(Some(lock)),
                Err(TryLockError::WouldBlock) if start.elapsed() < MAX_WAIT => {
                    waiting(start.elapsed())?;
                    let pause = start.elapsed() / 8 + Duration::from_millis(1);
                    thread::sleep(pause.min(Duration::from_millis(50)));
                }
                Err(_) => return Ok(None),
            }
        }
    }
}

impl Lock {
    pub(super) fn attempt(path: &Path) -> Result<Self, TryLockError> {
        let file = options().write(true).create(true).open(path);
        let file = file.map_err(TryLockError::Error)?;
        file.try_lock()?;
        // The last holder may just have deleted this file, and another may have made a new one.
        let inode = |metadata: std::io::Result<fs::Metadata>| metadata.ok().map(|it| it.ino());
        if inode(path.metadata()) != inode(file.metadata()) {
            return Err(TryLockError::WouldBlock);
        }
        touch(&file);
        let path = path.to_owned();
        Ok(Self { file, path })
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.path);
        // Closing is not enough if a forked child has the file open too.
        _ = self.file.unlock();
    }
}
