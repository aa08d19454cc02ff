//! Collects the dependencies of a running step.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use tempfile::TempDir;

use super::file_hashes::{FileTime, Stat};
use super::hashed_key::HashedKey;
use super::observation::Observation;
use super::roots::{absolute, shown};
use super::{Cache, Dependencies, Digest, explain, locked};
use crate::diagnostic::{Error, Result};

/// A running step. It may be shared between threads.
#[derive(Debug)]
pub(crate) struct Work<'a> {
    step: &'a HashedKey<'a>,
    inner: Cache,
    trace: Arc<Trace>,
    scratch: OnceLock<TempDir>,
    ignored: Mutex<Vec<PathBuf>>,
}

/// The part of a running step that its nested steps report to.
#[derive(Debug)]
pub(super) struct Trace {
    pub identity: Digest,
    pub found: Mutex<Dependencies>,
    /// When the outermost step began. Telling the time takes a tick, so nested steps share it.
    started: FileTime,
}

impl<'a> Work<'a> {
    pub(super) fn start(step: &'a HashedKey<'a>) -> Self {
        let key = step.key;
        let trace = Arc::new(Trace {
            identity: key.identity(),
            found: Mutex::default(),
            started: (key.cache.parent.as_ref()).map_or_else(FileTime::next_tick, |it| it.started),
        });
        Self {
            step,
            inner: Cache {
                shared: Arc::clone(&key.cache.shared),
                parent: Some(Arc::clone(&trace)),
            },
            trace,
            scratch: OnceLock::new(),
            ignored: Mutex::default(),
        }
    }

    /// The cache for nested steps. This step inherits the files and variables that they read.
    ///
    /// It does not inherit their keys' values, lists or folders: its own key must determine those.
    pub fn cache(&self) -> &Cache {
        &self.inner
    }

    /// Why the step has to run, as sentences without a full stop. There is at least one.
    pub fn reasons(&self) -> Vec<String> {
        explain::reasons(self.step)
    }

    /// An empty folder that lasts as long as the step, and is [ignored](Self::ignore).
    pub fn scratch(&self) -> Result<&Path> {
        if let Some(folder) = self.scratch.get() {
            return Ok(folder.path());
        }
        let folder = TempDir::with_prefix("npu-build-")
            .map_err(|cause| Error::io("create a folder in", &std::env::temp_dir(), cause))?;
        self.ignore(folder.path());
        Ok(self.scratch.get_or_init(|| folder).path())
    }

    /// Ignores reads below `folder`, whose staged or generated files are determined by the key.
    pub fn ignore(&self, folder: &Path) {
        locked(&self.ignored).push(absolute(folder));
    }

    pub fn ignores(&self, path: &Path) -> bool {
        (locked(&self.ignored).iter()).any(|folder| path.starts_with(folder))
    }

    /// The product depends on this file's content, or on there being no such file.
    pub fn read(&self, path: &Path) {
        self.observe(Observation::content(&absolute(path), &self.inner));
    }

    /// The product depends on this program, which is not in the key.
    pub fn started(&self, program: &Path) {
        if let Ok(digest) = self.inner.digest(program) {
            self.observe(Observation::Tool(absolute(program), digest));
        }
    }

    /// As [`Key::local`](super::Key::local).
    pub fn keep_local(&self) {
        locked(&self.trace.found).local = true;
    }

    /// Keeps the product, and that of every outer step, from being stored.
    pub fn do_not_keep(&self, why: impl Into<String>) {
        locked(&self.trace.found)
            .why_not_kept
            .get_or_insert(why.into());
    }

    /// Whether both paths are stored relative to the same folder of the key.
    pub fn share_a_root(&self, one: &Path, other: &Path) -> bool {
        self.step.key.roots.root_of(one) == self.step.key.roots.root_of(other)
    }

    pub fn observe(&self, observation: Observation) {
        (locked(&self.trace.found).observations).push(observation);
    }

    pub(super) fn finish(self) -> Dependencies {
        let mut found = std::mem::take(&mut *locked(&self.trace.found));
        let is_ignored = |path: &PathBuf| self.ignores(path);
        (found.observations)
            .retain(|it| !it.path().is_some_and(is_ignored) && !self.step.covers(it));
        found.observations.sort();
        found.observations.dedup();
        found.local |= self.step.key.local;
        found.changed = self.changed_files(&found.observations);

        let mut paths = found.observations.iter().filter_map(Observation::path);
        let odd = paths.find(|path| path.to_str().is_none());
        let odd = odd.map(|it| format!("the path `{}` is not UTF-8", shown(it)));
        let changed = found.changed.first();
        let changed = changed.map(|it| format!("`{}` changed during the build", shown(it)));
        found.why_not_kept = found.why_not_kept.or(odd).or(changed);
        found
    }

    /// The files that changed while the step ran. It may have read either version.
    fn changed_files(&self, observations: &[Observation]) -> Vec<PathBuf> {
        let keyed = self.step.files.iter();
        let edited = keyed.filter(|(path, before)| self.inner.hash(path).ok() != Some(*before));
        let mut checked = HashSet::new();
        let observed = observations.iter().filter_map(|observation| {
            let path = match observation {
                Observation::NoFile(path) | Observation::NoFolder(path) => {
                    return (!observation.holds(&self.inner)).then_some(path);
                }
                Observation::Present(path) => path,
                other => other.file()?,
            };
            let is_unchanged = observation.holds(&self.inner)
                && (path.metadata()).is_ok_and(|it| Stat::of(&it).predates(self.trace.started))
                && (path.ancestors().take_while(|&it| checked.insert(it)))
                    // Check twice: a write to a folder does not update its two times at once.
                    .all(|part| !(self.was_replaced(part) && self.was_replaced(part)));
            (!is_unchanged).then_some(path)
        });
        edited.map(|it| it.0).chain(observed).cloned().collect()
    }

    /// Whether this link or folder was renamed into place during the step. Its files keep their old
    /// times.
    fn was_replaced(&self, path: &Path) -> bool {
        path.symlink_metadata().is_ok_and(|metadata| {
            let stat = Stat::of(&metadata);
            !stat.predates(self.trace.started)
                && (metadata.is_symlink() || !stat.was_last_written())
        })
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::cache::Product;

    #[test]
    fn a_product_is_not_kept_if_a_file_that_was_absent_appears() {
        let folder = TempDir::new().unwrap();
        let key = Cache::at(folder.path().join("cache")).key("test", "step");
        let header = folder.path().join("late.h");
        let is_hit = |appears: bool| {
            let make = |work: &Work<'_>| {
                work.read(&header);
                if appears {
                    fs::write(&header, "").unwrap();
                }
                Ok(Product::new(()))
            };
            key.run(|_| Ok(()), make).unwrap().hit
        };
        assert!(!is_hit(true));
        fs::remove_file(&header).unwrap();
        assert_eq!([is_hit(false), is_hit(false)], [false, true]);
    }
}
