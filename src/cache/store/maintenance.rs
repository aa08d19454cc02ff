//! Measuring, evicting, verifying and clearing.
//!
//! Only regular files with the cache's own kind of name, in its own folders, are ever deleted, and
//! no link is followed to reach them.

use std::fs::{self, Metadata, TryLockError};
use std::io::ErrorKind::NotFound;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::Serialize;

use super::lock::{LOCKS, Lock};
use super::{
    Bucket, Counters, PARTIAL, PREAMBLES, SHORTCUT_MARK_INTERVAL, Store, disk_usage, open, read,
};
use crate::cache::checksum::verified;
use crate::diagnostic::{Error, Result};
use crate::os::Digest;

/// A partial file of this age was left by a killed process.
const ABANDONED: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub(crate) struct Usage {
    pub entries: u64,
    pub bytes: u64,
}

#[derive(Debug, Default, Serialize)]
pub(crate) struct Removed {
    pub removed: Usage,
    pub kept: Usage,
}

#[derive(Debug, Default, Serialize)]
pub(crate) struct Verified {
    pub checked: u64,
    /// These have been deleted.
    pub damaged: Vec<String>,
}

struct Stored {
    bucket: Bucket,
    name: Digest,
    bytes: u64,
    used: SystemTime,
}

impl Usage {
    fn add(&mut self, file: &Stored) {
        self.entries += u64::from(file.bucket == Bucket::Products);
        self.bytes += file.bytes;
    }
}

impl Store {
    #[cfg_attr(not(feature = "cli"), expect(dead_code))]
    pub fn usage(&self) -> Result<Usage> {
        let mut usage = Usage::default();
        self.list()?.iter().for_each(|file| usage.add(file));
        Ok(usage)
    }

    /// Evicts the least recently used files until the rest fit `limit`, or are in use.
    pub fn collect(&self, limit: u64) -> Result<Removed> {
        let counted = self.counters().bytes;
        let mut files = self.list()?;
        files.sort_by_key(|file| file.used);
        let in_use_since = self.remove_leftovers()?;
        let mut total: u64 = files.iter().map(|file| file.bytes).sum();
        let mut report = Removed::default();
        for file in &files {
            let path = self.path(file.bucket, file.name);
            // Check again, since a build may have used the file since it was listed.
            let is_idle = || {
                let used = (path.metadata()).map_or(file.used, |it| last_use(file.bucket, &it));
                used == file.used && in_use_since.is_none_or(|start| used < start)
            };
            if total > limit && is_idle() {
                remove(&path)?;
                total -= file.bytes;
                report.removed.add(file);
            } else {
                report.kept.add(file);
            }
        }
        self.count(|counters| counters.bytes = counters.bytes.saturating_sub(counted) + total);
        Ok(report)
    }

    /// Evicts down to 90% of the limit if the cache may be over it. The margin keeps this rare.
    pub(in crate::cache) fn stay_within_limit(&self) {
        if self.counters().bytes > self.limit
            && let Err(error) = self.collect(self.limit / 10 * 9)
        {
            _ = self.error.set(error);
        }
    }

    /// Reads every file, and deletes those that are damaged.
    #[cfg_attr(not(feature = "cli"), expect(dead_code))]
    pub fn verify(&self) -> Result<Verified> {
        let mut report = Verified::default();
        for Stored { bucket, name, .. } in self.list()? {
            let path = self.path(bucket, name);
            let bytes = match open(&path).and_then(|file| read(&file)) {
                Ok(bytes) => bytes,
                Err(cause) if cause.kind() == NotFound => continue,
                Err(cause) => return Err(Error::io("read", &path, cause)),
            };
            report.checked += 1;
            let is_intact = match bucket {
                Bucket::Shortcuts => Digest::of(bytes) == name,
                _ => verified(name, bytes).is_some(),
            };
            if !is_intact {
                remove(&path)?;
                report.damaged.push(path.display().to_string());
            }
        }
        Ok(report)
    }

    /// Deletes every entry and zeroes the counters. Builds under way carry on.
    #[cfg_attr(not(feature = "cli"), expect(dead_code))]
    pub fn clear(&self) -> Result<Removed> {
        let mut report = Removed::default();
        for file in self.list()? {
            remove(&self.path(file.bucket, file.name))?;
            report.removed.add(&file);
        }
        for (name, path, _) in files_in(&self.folder.join(PREAMBLES))? {
            if name.strip_suffix(".h").and_then(Digest::parse).is_some() {
                remove(&path)?;
            }
        }
        self.remove_leftovers()?;
        self.count(|counters| *counters = Counters::default());
        Ok(report)
    }

    fn list(&self) -> Result<Vec<Stored>> {
        let mut files = Vec::new();
        for bucket in Bucket::ALL {
            for (name, _, metadata) in files_in(&self.folder.join(bucket.name()))? {
                files.extend(Digest::parse(&name).map(|name| Stored {
                    bucket,
                    name,
                    bytes: disk_usage(metadata.len()),
                    used: last_use(bucket, &metadata),
                }));
            }
        }
        Ok(files)
    }

    /// Deletes what killed builds have left, and returns when the oldest running step began. Files
    /// used since then may belong to it.
    fn remove_leftovers(&self) -> Result<Option<SystemTime>> {
        for (name, path, metadata) in files_in(&self.folder)? {
            let age = modified(&metadata).elapsed().unwrap_or_default();
            if name.starts_with(PARTIAL) && age > ABANDONED {
                remove(&path)?;
            }
        }
        let locks = files_in(&self.folder.join(LOCKS))?;
        Ok((locks.iter())
            .filter(|(name, ..)| Digest::parse(name).is_some())
            // Taking a lock and dropping it deletes its file.
            .filter(|(_, path, _)| matches!(Lock::attempt(path), Err(TryLockError::WouldBlock)))
            .map(|(.., metadata)| modified(metadata))
            .min())
    }
}

/// The regular files in a folder, if there is one and it is not a link.
fn files_in(folder: &Path) -> Result<Vec<(String, PathBuf, Metadata)>> {
    if !folder.symlink_metadata().is_ok_and(|it| it.is_dir()) {
        return Ok(Vec::new());
    }
    let entries = fs::read_dir(folder).map_err(|cause| Error::io("read", folder, cause))?;
    let describe = |entry: fs::DirEntry| {
        let metadata = entry.metadata().ok().filter(Metadata::is_file)?;
        Some((
            entry.file_name().into_string().ok()?,
            entry.path(),
            metadata,
        ))
    };
    Ok(entries.flatten().filter_map(describe).collect())
}

/// The latest time at which a stored file can have been used.
fn last_use(bucket: Bucket, metadata: &Metadata) -> SystemTime {
    let marked = modified(metadata);
    let unmarked = marked.checked_add(SHORTCUT_MARK_INTERVAL);
    (unmarked.filter(|_| bucket == Bucket::Shortcuts)).unwrap_or(marked)
}

fn modified(metadata: &Metadata) -> SystemTime {
    metadata.modified().unwrap_or(SystemTime::UNIX_EPOCH)
}

fn remove(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(cause) if cause.kind() != NotFound => Err(Error::io("remove", path, cause)),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shortcut_is_spared_while_a_step_may_be_reading_it() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::new(folder.path(), u64::MAX);
        let name = store.put_shortcut(b"precompiled");
        let path = store.shortcut(name).unwrap();
        // Too recent for the step's use of it to be marked.
        let marked = SystemTime::now() - SHORTCUT_MARK_INTERVAL / 2;
        open(&path).unwrap().set_modified(marked).unwrap();

        let step = store.lock(Digest::of("step"), |_| Ok(())).unwrap();
        store.shortcut(name).unwrap();
        store.collect(0).unwrap();
        assert!(path.exists());
        drop(step);
        store.collect(0).unwrap();
        assert!(!path.exists());
    }
}
