//! Products that only save time, and cost more to make than they save once: precompiled headers.
//!
//! A step that did without one [asks](Key::demand) for it, and the next step that could use it
//! makes it. So a cache that is used once never pays for any.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::store::Bucket;
use super::{Cache, Digest, Key, Lookup, Product, Work, settings};
use crate::diagnostic::{Error, ErrorKind, Result};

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
    /// The stored product, or else the one that `make` makes if it is in demand. It never waits for
    /// another process that is making it.
    pub fn shortcut<T: Serialize + DeserializeOwned>(
        &self,
        make: impl FnOnce(&Work<'_>) -> Result<Product<T>>,
    ) -> Option<Lookup<T>> {
        let store = self.cache.store()?;
        let later = || Error::new(ErrorKind::Unavailable, "it is not time to make it");
        let make_if_due = |work: &Work<'_>| {
            if self.demands() < 1 || store.limit() < MIN_CACHE_BYTES {
                return Err(later());
            }
            let made = make(work);
            match made.as_ref().map_err(Error::kind) {
                Ok(_) => self.set_demands(0),
                Err(ErrorKind::Interrupted) => {}
                Err(_) => self.set_demands(-PATIENCE),
            }
            made.inspect_err(|error| tracing::debug!(self.kind, error = error.message()))
        };
        self.run(|_| Err(later()), make_if_due).ok()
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
