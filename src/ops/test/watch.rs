//! Waiting until something that the tests read has changed.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use crate::Result;
use crate::ops::output_files::FileGuard;
use crate::os::process::check_interrupt;

/// A project has few files, and polling is blind to how an editor saves them.
const INTERVAL: Duration = Duration::from_millis(200);

/// When a file last changed, in seconds and nanoseconds. `None` if it is missing.
type Stamp = Option<(i64, i64)>;

/// The files that any run so far has read. A failed build may not name all that it depends on.
#[derive(Debug, Default)]
pub(crate) struct WatchedFiles(FileGuard);

impl WatchedFiles {
    /// The guard for a new run.
    pub(super) fn guard(&self) -> FileGuard {
        self.0.drop_claims();
        self.0.clone()
    }

    /// Does `work`, and returns once a file has changed, even if that was in the meantime.
    pub fn until_change(&self, work: impl FnOnce() -> Result<()>) -> Result<()> {
        let before = self.stamps();
        work()?;
        let mut known = self.stamps();
        known.extend(before);
        loop {
            check_interrupt()?;
            let has_changed = known.iter().any(|(path, earlier)| stamp(path) != *earlier);
            // After a change too, for the editor to finish.
            thread::sleep(INTERVAL);
            if has_changed {
                return Ok(());
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.files_read().is_empty()
    }

    fn stamps(&self) -> BTreeMap<PathBuf, Stamp> {
        let files = self.0.files_read().into_iter();
        files.map(|path| (path.clone(), stamp(&path))).collect()
    }
}

fn stamp(path: &Path) -> Stamp {
    path.metadata().ok().map(|it| (it.ctime(), it.ctime_nsec()))
}
