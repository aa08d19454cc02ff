//! Finds a step's product in the cache, or makes and stores it.

use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::hashed_key::HashedKey;
use super::index::{Entry, Index};
use super::last_run::{LastRun, StatStamp};
use super::observation::Observation;
use super::store::{Bucket, Counters, Store};
use super::{Dependencies, Digest, Key, Product, Work, locked};
use crate::diagnostic::Result;

/// A step's product, and what it depends on.
#[derive(Debug)]
pub(crate) struct Lookup<T = ()> {
    pub product: Product<T>,
    /// Whether it came from the cache.
    pub hit: bool,
    /// Includes those of nested steps.
    pub dependencies: Dependencies,
}

impl Key {
    /// The stored product, or else the one that `make` makes. Errors are never stored.
    ///
    /// Other callers with the same key wait while `make` runs, so take job slots only inside it.
    /// They call `waiting` repeatedly with the time so far, and give up if it fails.
    pub fn run<T: Serialize + DeserializeOwned>(
        &self,
        waiting: impl FnMut(Duration) -> Result<()>,
        make: impl FnOnce(&Work<'_>) -> Result<Product<T>>,
    ) -> Result<Lookup<T>> {
        if let Some(lookup) = self.find_by_stat() {
            return Ok(lookup);
        }
        let step = HashedKey::new(self)?;
        let Some(store) = self.cache.store() else {
            return step.make(make);
        };
        if let Some(lookup) = step.find_local(store) {
            return Ok(lookup);
        }
        let _lock = store.lock(step.digest, waiting)?;
        let found = step.find_local(store).or_else(|| step.find_remote(store));
        let lookup = found.map_or_else(|| step.make(make), Ok);
        if self.cache.parent.is_none() {
            store.stay_within_limit();
        }
        lookup
    }

    fn find_by_stat<T: DeserializeOwned>(&self) -> Option<Lookup<T>> {
        let store = self.cache.store().filter(|_| self.cache.parent.is_none())?;
        let last = LastRun::of(self)?;
        let stamp = last.stat_stamp.filter(|it| it.is_valid(self))?;
        let product = Product::decode(&store.get(Bucket::Products, stamp.product)?, &self.roots)?;
        store.touch(Bucket::Indexes, last.key);
        self.count(&product, |counters| counters.hits += 1);
        tracing::debug!(self.kind, self.subject, "unchanged since the last run");
        Some(Lookup {
            product,
            hit: true,
            dependencies: stamp.into_dependencies(),
        })
    }

    /// Updates the statistics, unless the step makes no file.
    fn count<T>(&self, product: &Product<T>, change: fn(&mut Counters)) {
        if let Some(store) = self.cache.store().filter(|_| !product.files.is_empty()) {
            store.count(change);
        }
    }
}

impl HashedKey<'_> {
    fn find_local<T: DeserializeOwned>(&self, store: &Store) -> Option<Lookup<T>> {
        let index = Index::decode(store.get(Bucket::Indexes, self.digest));
        index.matching(self.key).find_map(|(entry, observations)| {
            let bytes = store.get(Bucket::Products, entry.product)?;
            let product = Product::decode(&bytes, &self.key.roots)?;
            self.upload(entry, &bytes);
            self.record_last_run(entry, &observations);
            self.key.count(&product, |counters| counters.hits += 1);
            let mut found = Dependencies::new(observations);
            found.local = entry.local;
            Some(self.finish(product, true, found))
        })
    }

    fn find_remote<T: DeserializeOwned>(&self, store: &Store) -> Option<Lookup<T>> {
        let remote = self.key.remote()?;
        let index = Index::decode(remote.get(Bucket::Indexes, self.shared_digest));
        index.matching(self.key).find_map(|(entry, observations)| {
            let bytes = remote.get(Bucket::Products, entry.product);
            let Some(product) =
                (bytes.as_ref()).and_then(|it| Product::decode(it, &self.key.roots))
            else {
                remote.note_lost(entry.product);
                return None;
            };
            self.store_locally(store, entry, &bytes?);
            self.record_last_run(entry, &observations);
            self.key.count(&product, |it| it.remote_hits += 1);
            Some(self.finish(product, true, Dependencies::new(observations)))
        })
    }

    fn make<T: Serialize>(
        &self,
        make: impl FnOnce(&Work<'_>) -> Result<Product<T>>,
    ) -> Result<Lookup<T>> {
        let work = Work::start(self);
        let made = make(&work);
        let mut found = work.finish();
        // The outer step may ignore the error, and then depends on what caused it.
        let product = made.inspect_err(|_| _ = self.report(found.clone()))?;
        if let Some(store) = self.key.cache.store() {
            let roots = self.key.roots.iter();
            let built_in = roots.filter(|root| product.mentions(&root.to_string_lossy()));
            let locations = built_in.map(|root| Observation::location(root));
            found.observations.extend(locations);
            if let Err(why) = self.keep(store, &product, &found) {
                LastRun::record(self, Some(why), None);
            }
            self.key.count(&product, |counters| counters.misses += 1);
        }
        Ok(self.finish(product, false, found))
    }

    fn keep<T: Serialize>(
        &self,
        store: &Store,
        product: &Product<T>,
        found: &Dependencies,
    ) -> Result<(), String> {
        if let Some(why) = &found.why_not_kept {
            return Err(why.clone());
        }
        let bytes = product
            .encode(&self.key.roots)
            .map_err(|it| it.to_string())?;
        let entry = Entry::new(Digest::of(&bytes), found, &self.key.roots);
        self.store_locally(store, &entry, &bytes);
        self.upload(&entry, &bytes);
        self.record_last_run(&entry, &found.observations);
        Ok(())
    }

    /// Writes the product first, so that no index names a missing one.
    fn store_locally(&self, store: &Store, entry: &Entry, product: &[u8]) {
        let key = self.digest;
        store.put(Bucket::Products, entry.product, product);
        let index = Index::decode(store.get(Bucket::Indexes, key));
        store.put(Bucket::Indexes, key, &index.encode_with(entry));
    }

    /// Two writers may drop each other's entries from an index, which costs only a rebuild.
    fn upload(&self, entry: &Entry, product: &[u8]) {
        let remote = self.key.remote();
        let Some(remote) = remote.filter(|it| it.is_writable() && !entry.local) else {
            return;
        };
        let key = self.shared_digest;
        let index = Index::decode(remote.get(Bucket::Indexes, key));
        if (index.equivalent(entry)).is_none_or(|it| remote.has_lost(it.product)) {
            remote.put(Bucket::Products, entry.product, product);
            remote.put(Bucket::Indexes, key, &index.encode_with(entry));
        }
    }

    /// Only an outermost step gets a stat stamp, which does not keep every observation.
    fn record_last_run(&self, entry: &Entry, observations: &[Observation]) {
        let stat_stamp = self.key.cache.parent.is_none().then(|| {
            let all: Vec<_> = self.observations().chain(observations.to_vec()).collect();
            StatStamp::new(self.key, entry.product, &all)
        });
        LastRun::record(self, None, stat_stamp.flatten());
    }

    fn finish<T>(&self, product: Product<T>, hit: bool, found: Dependencies) -> Lookup<T> {
        tracing::debug!(kind = self.key.kind, subject = self.key.subject, hit, key = %self.digest);
        Lookup {
            product,
            hit,
            dependencies: self.report(found),
        }
    }

    /// Adds the key's own files to `found`, and passes all of it on to any outer step.
    fn report(&self, found: Dependencies) -> Dependencies {
        let mut all = Dependencies::new(self.observations());
        all.extend(found);
        if let Some(parent) = &self.key.cache.parent {
            locked(&parent.found).extend(all.clone());
        }
        all
    }
}
