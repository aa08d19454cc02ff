//! Waiting until something that the tests read has changed.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, SystemTime};

use crate::Result;
use crate::ops::output_files::FileGuard;
use crate::os::process::check_interrupt;

/// A project has few files, and polling is blind to how an editor saves them.
const INTERVAL: Duration = Duration::from_millis(200);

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
        let (start, mut known) = (SystemTime::now(), self.change_times());
        work()?;
        for (path, time) in self.change_times() {
            // This run has read it first, and perhaps before it changed.
            known.entry(path).or_insert(time.map(|it| it.min(start)));
        }
        loop {
            check_interrupt()?;
            let has_changed = known
                .iter()
                .any(|(path, earlier)| change_time(path) != *earlier);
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

    fn change_times(&self) -> BTreeMap<PathBuf, Option<SystemTime>> {
        let files = self.0.files_read().into_iter();
        files
            .map(|path| (path.clone(), change_time(&path)))
            .collect()
    }
}

/// Unlike the time of modification, no program can set it back.
fn change_time(path: &Path) -> Option<SystemTime> {
    let metadata = path.metadata().ok()?;
    let since = Duration::new(
        metadata.ctime().try_into().ok()?,
        metadata.ctime_nsec() as u32,
    );
    SystemTime::UNIX_EPOCH.checked_add(since)
}
