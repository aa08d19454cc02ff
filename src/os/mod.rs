//! What the crate needs of the operating system: variables, processes, files, digests and locks.

mod atomic;
mod digest;
pub(crate) mod env;
mod mapping;
pub(crate) mod process;
pub(crate) mod socket;
mod work;

use std::fs::{self, DirEntry};
use std::path::Path;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::diagnostic::{Error, Result};

pub(crate) use atomic::{stage, update_file, write_file};
pub(crate) use digest::{Digest, hex};
pub(crate) use mapping::Mapping;
pub use process::CancelToken;
pub(crate) use process::{Invocation, Outcome, Runner};
pub(crate) use work::WorkFolder;

/// What can be listed of a folder, which is nothing if it is missing.
pub(crate) fn entries(folder: &Path) -> impl Iterator<Item = DirEntry> + use<> {
    folder.read_dir().into_iter().flatten().flatten()
}

/// In upper or lower case.
pub(crate) fn has_extension(path: &Path, extension: &str) -> bool {
    (path.extension()).is_some_and(|it| it.eq_ignore_ascii_case(extension))
}

pub(crate) fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).map_err(|cause| Error::io("read", path, cause))
}

/// Ignores poisoning. What the crate's mutexes guard is valid after every statement, and a panic
/// on another thread must not keep a `Drop` from waiting for the device.
pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Waits for as long as `condition` holds, but not past the deadline.
pub(crate) fn wait_while<'a, T>(
    changed: &Condvar,
    guard: MutexGuard<'a, T>,
    deadline: Option<Instant>,
    condition: impl FnMut(&mut T) -> bool,
) -> MutexGuard<'a, T> {
    let left = |it: Instant| it.saturating_duration_since(Instant::now());
    let waited = changed.wait_timeout_while(guard, deadline.map_or(Duration::MAX, left), condition);
    waited.unwrap_or_else(PoisonError::into_inner).0
}
