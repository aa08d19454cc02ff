//! Large files that only save time, and cost more to make than they save once: precompiled headers.
//!
//! A step that did without one [asks](Key::demand) for it, and the next step that could use it
//! makes it. So a cache that is used once never pays for any.

use std::os::unix::fs::symlink;
use std::path::Path;

use super::hashed_key::HashedKey;
use super::store::Bucket;
use super::{Cache, Digest, Key, Lookup, Product, Work, settings};
use crate::diagnostic::{Diagnostic, Error, ErrorKind, Result};
use crate::os;

/// A smaller cache would evict a shortcut, or other products for its sake, before it had paid.
const MIN_CACHE_BYTES: u64 = 256 << 20;
/// After a failure to make one, so many steps do without before the next attempt.
const PATIENCE: i32 = 20;

impl Cache {
    /// The cache for what no outer step depends on, and what other projects can use too.
    pub fn for_shortcuts(&self) -> Self {
        match settings::headers_folder().filter(|_| self.store().is_some()) {
            Some(folder) => Self::at(folder),
            None => Self {
                parent: None,
                ..self.clone()
            },
        }
    }
}

impl Key {
    /// Puts the stored file at `path`, or else has `make` write it there if it is in demand. `make`
    /// returns its warnings. This never waits for another process that is making the file.
    pub fn shortcut(
        &self,
        path: &Path,
        make: impl FnOnce(&Work<'_>) -> Result<Vec<Diagnostic>>,
    ) -> Option<Lookup<Digest>> {
        let store = self.cache.store()?;
        let later = || Error::new(ErrorKind::Unavailable, "it is not time to make it");
        let make_if_due = |work: &Work<'_>| {
            if self.demands() < 1 || store.limit() < MIN_CACHE_BYTES {
                return Err(later());
            }
            let warnings = make(work).inspect_err(|error| {
                tracing::debug!(self.kind, error = error.message());
                if error.kind() != ErrorKind::Interrupted {
                    self.set_demands(-PATIENCE);
                }
            })?;
            self.set_demands(0);
            let name = store.put_shortcut(&os::read(path)?);
            Ok(Product::new(name).warnings(warnings))
        };
        let found = self.run(|_| Err(later()), make_if_due).ok()?;
        let name = found.product.value;
        let link = || {
            let stored = store.shortcut(name)?;
            (self.cache.digest(&stored).ok()? == name).then(|| symlink(stored, path).ok())?
        };
        if found.hit && link().is_none() {
            // The file is gone or damaged, so the entry that names it must go too.
            store.put(Bucket::Runs, self.identity(), &[]);
            store.put(Bucket::Indexes, HashedKey::new(self).ok()?.digest, &[]);
            return None;
        }
        Some(found)
    }

    /// Notes that a step would have been quicker with this [`shortcut`](Self::shortcut).
    pub fn demand(&self) {
        self.set_demands(self.demands().saturating_add(1));
    }

    fn demands(&self) -> i32 {
        let stored = (self.cache.store()).and_then(|it| it.get(Bucket::Answers, self.question()));
        (stored.and_then(|it| it.try_into().ok())).map_or(0, i32::from_le_bytes)
    }

    fn set_demands(&self, count: i32) {
        if let Some(store) = self.cache.store() {
            store.put(Bucket::Answers, self.question(), &count.to_le_bytes());
        }
    }

    fn question(&self) -> Digest {
        Digest::of_parts([b"demands", self.digest_without_files().as_ref()])
    }
}
