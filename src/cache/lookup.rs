//! Finds a step's product, or has it made and keeps it.

use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::hashed_key::HashedKey;
use super::index::{Entry, Index};
use super::last_run::{LastRun, StatStamp};
use super::observation::Observation;
use super::store::{Bucket, Counters, Store};
use super::work::Findings;
use super::{Dependencies, Digest, Key, Product, Work, locked};
use crate::diagnostic::Result;

/// A step's product, and what it depends on.
#[derive(Debug)]
pub(crate) struct Lookup<T = ()> {
    pub product: Product<T>,
    /// Whether it came from the cache.
    pub hit: bool,
    /// Of the step and those within it.
    pub dependencies: Dependencies,
}

impl Key {
    /// The stored product, or else the one that `make` makes. Errors are never stored.
    ///
    /// While one caller makes it, others with the same key wait, so take job slots inside `make`.
    /// `waiting` is called again and again meanwhile, with the time so far, and may end the wait.
    pub fn run<T: Serialize + DeserializeOwned>(
        &self,
        waiting: impl FnMut(Duration) -> Result<()>,
        make: impl FnOnce(&Work<'_>) -> Result<Product<T>>,
    ) -> Result<Lookup<T>> {
        if let Some(outcome) = self.find_by_stat() {
            return Ok(outcome);
        }
        let step = HashedKey::new(self)?;
        let Some(store) = self.cache.store() else {
            return step.make(make);
        };
        if let Some(outcome) = step.find_local(store) {
            return Ok(outcome);
        }
        let _lock = store.lock(step.digest, waiting)?;
        let found = step.find_local(store).or_else(|| step.find_remote(store));
        let outcome = found.map_or_else(|| step.make(make), Ok);
        if self.cache.parent.is_none() {
            store.stay_within_limit();
        }
        outcome
    }

    fn find_by_stat<T: DeserializeOwned>(&self) -> Option<Lookup<T>> {
        let store = self.cache.store().filter(|_| self.cache.parent.is_none())?;
        let last = LastRun::of(self)?;
        let stat_stamp = last
            .stat_stamp
            .filter(|stat_stamp| stat_stamp.is_valid(self))?;
        let product = Product::decode(
            &store.get(Bucket::Products, stat_stamp.product)?,
            &self.roots,
        )?;
        store.touch(Bucket::Indexes, last.key);
        self.count(&product, |counters| counters.hits += 1);
        tracing::debug!(
            self.kind,
            self.subject,
            "nothing has changed since the last run"
        );
        Some(Lookup {
            product,
            hit: true,
            dependencies: Dependencies {
                observations: stat_stamp.into_observations(),
                changed: Vec::new(),
            },
        })
    }

    /// Steps that make no file, such as asking a tool its version, would only blur the figures.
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
            Some(self.outcome(product, true, Findings::of(observations, entry.local)))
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
            self.key
                .count(&product, |counters| counters.remote_hits += 1);
            Some(self.outcome(product, true, Findings::of(observations, false)))
        })
    }

    fn make<T: Serialize>(
        &self,
        make: impl FnOnce(&Work<'_>) -> Result<Product<T>>,
    ) -> Result<Lookup<T>> {
        let work = Work::start(self);
        let made = make(&work);
        let mut findings = work.finish();
        let product = match made {
            Ok(product) => product,
            Err(error) => {
                // The step around this one may carry on, and what it does then depends on this.
                self.report(&findings);
                return Err(error);
            }
        };
        if let Some(store) = self.key.cache.store() {
            let roots = self.key.roots.iter();
            let built_in = roots.filter(|root| product.mentions(&root.to_string_lossy()));
            let locations = built_in.map(|root| Observation::location(root));
            findings.observations.extend(locations);
            if let Err(why) = self.keep(store, &product, &findings) {
                LastRun::record(self, Some(why), None);
            }
            self.key.count(&product, |counters| counters.misses += 1);
        }
        Ok(self.outcome(product, false, findings))
    }

    fn keep<T: Serialize>(
        &self,
        store: &Store,
        product: &Product<T>,
        findings: &Findings,
    ) -> Result<(), String> {
        if let Some(why) = &findings.why_not_kept {
            return Err(why.clone());
        }
        let bytes = product
            .encode(&self.key.roots)
            .map_err(|it| it.to_string())?;
        let entry = Entry::new(Digest::of(&bytes), findings, &self.key.roots);
        self.store_locally(store, &entry, &bytes);
        self.upload(&entry, &bytes);
        self.record_last_run(&entry, &findings.observations);
        Ok(())
    }

    /// The product goes first, so that no manifest names one that has yet to arrive.
    fn store_locally(&self, store: &Store, entry: &Entry, product: &[u8]) {
        let key = self.digest;
        store.put(Bucket::Products, entry.product, product);
        let index = Index::decode(store.get(Bucket::Indexes, key));
        store.put(Bucket::Indexes, key, &index.encode_with(entry));
    }

    /// Two writers may each drop the other's variant from a manifest, which costs only a rebuild.
    fn upload(&self, entry: &Entry, product: &[u8]) {
        let Some(remote) = self
            .key
            .remote()
            .filter(|it| it.is_writable() && !entry.local)
        else {
            return;
        };
        let key = self.shared_digest;
        let index = Index::decode(remote.get(Bucket::Indexes, key));
        if (index.equivalent(entry)).is_none_or(|it| remote.has_lost(it.product)) {
            remote.put(Bucket::Products, entry.product, product);
            remote.put(Bucket::Indexes, key, &index.encode_with(entry));
        }
    }

    /// An inner step gets no receipt, since the step around it needs every observation.
    fn record_last_run(&self, entry: &Entry, observations: &[Observation]) {
        let stat_stamp = self.key.cache.parent.is_none().then(|| {
            let all: Vec<_> = self.observations().chain(observations.to_vec()).collect();
            StatStamp::new(self.key, entry.product, &all)
        });
        LastRun::record(self, None, stat_stamp.flatten());
    }

    fn outcome<T>(&self, product: Product<T>, hit: bool, findings: Findings) -> Lookup<T> {
        tracing::debug!(kind = self.key.kind, subject = self.key.subject, hit, key = %self.digest);
        self.report(&findings);
        Lookup {
            product,
            hit,
            dependencies: Dependencies {
                observations: self.observations().chain(findings.observations).collect(),
                changed: findings.changed,
            },
        }
    }

    /// Tells the step around this one of all that this one read.
    fn report(&self, findings: &Findings) {
        if let Some(parent) = &self.key.cache.parent {
            let mut outer = locked(&parent.findings);
            (outer.observations).extend(self.observations().chain(findings.observations.clone()));
            outer.local |= findings.local;
            outer.why_not_kept = outer
                .why_not_kept
                .take()
                .or_else(|| findings.why_not_kept.clone());
        }
    }
}
