//! Finds a step's product, or has it made and keeps it.

use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::hashed_key::Step;
use super::index::{Manifest, Variant};
use super::last_run::{LastRun, Receipt};
use super::observation::Observation;
use super::store::{Counters, Shelf, Store};
use super::work::Findings;
use super::{Dependencies, Digest, Key, Product, Work, locked};
use crate::diagnostic::Result;

/// A step's product, and what it depends on.
#[derive(Debug)]
pub(crate) struct Outcome<T = ()> {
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
    ) -> Result<Outcome<T>> {
        if let Some(outcome) = self.by_receipt() {
            return Ok(outcome);
        }
        let step = Step::new(self)?;
        let Some(store) = self.cache.store() else {
            return step.make(make);
        };
        if let Some(outcome) = step.by_manifest(store) {
            return Ok(outcome);
        }
        let _turn = store.lock(step.digest, waiting)?;
        let found = step.by_manifest(store).or_else(|| step.by_download(store));
        let outcome = found.map_or_else(|| step.make(make), Ok);
        if self.cache.parent.is_none() {
            store.stay_within_limit();
        }
        outcome
    }

    fn by_receipt<T: DeserializeOwned>(&self) -> Option<Outcome<T>> {
        let store = self.cache.store().filter(|_| self.cache.parent.is_none())?;
        let last = LastRun::of(self)?;
        let receipt = last.receipt.filter(|receipt| receipt.is_valid(self))?;
        let product = Product::decode(&store.get(Shelf::Products, receipt.product)?, &self.roots)?;
        store.touch(Shelf::Manifests, last.key);
        self.count(&product, |counters| counters.hits += 1);
        tracing::debug!(
            self.kind,
            self.subject,
            "nothing has changed since the last run"
        );
        Some(Outcome {
            product,
            hit: true,
            dependencies: Dependencies {
                observations: receipt.into_observations(),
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

impl Step<'_> {
    fn by_manifest<T: DeserializeOwned>(&self, store: &Store) -> Option<Outcome<T>> {
        let manifest = Manifest::decode(store.get(Shelf::Manifests, self.digest));
        manifest
            .matching(self.key)
            .find_map(|(variant, observations)| {
                let bytes = store.get(Shelf::Products, variant.product)?;
                let product = Product::decode(&bytes, &self.key.roots)?;
                self.publish(variant, &bytes);
                self.remember(variant, &observations);
                self.key.count(&product, |counters| counters.hits += 1);
                Some(self.outcome(product, true, Findings::of(observations, variant.local)))
            })
    }

    fn by_download<T: DeserializeOwned>(&self, store: &Store) -> Option<Outcome<T>> {
        let remote = self.key.remote()?;
        let manifest = Manifest::decode(remote.get(Shelf::Manifests, self.shared_digest));
        manifest
            .matching(self.key)
            .find_map(|(variant, observations)| {
                let bytes = remote.get(Shelf::Products, variant.product);
                let Some(product) =
                    (bytes.as_ref()).and_then(|it| Product::decode(it, &self.key.roots))
                else {
                    remote.note_lost(variant.product);
                    return None;
                };
                self.shelve(store, variant, &bytes?);
                self.remember(variant, &observations);
                self.key
                    .count(&product, |counters| counters.remote_hits += 1);
                Some(self.outcome(product, true, Findings::of(observations, false)))
            })
    }

    fn make<T: Serialize>(
        &self,
        make: impl FnOnce(&Work<'_>) -> Result<Product<T>>,
    ) -> Result<Outcome<T>> {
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
        if let Some(why) = &findings.veto {
            return Err(why.clone());
        }
        let bytes = product
            .encode(&self.key.roots)
            .map_err(|it| it.to_string())?;
        let variant = Variant::new(Digest::of(&bytes), findings, &self.key.roots);
        self.shelve(store, &variant, &bytes);
        self.publish(&variant, &bytes);
        self.remember(&variant, &findings.observations);
        Ok(())
    }

    /// The product goes first, so that no manifest names one that has yet to arrive.
    fn shelve(&self, store: &Store, variant: &Variant, product: &[u8]) {
        let key = self.digest;
        store.put(Shelf::Products, variant.product, product);
        let manifest = Manifest::decode(store.get(Shelf::Manifests, key));
        store.put(Shelf::Manifests, key, &manifest.encode_with(variant));
    }

    /// Two writers may each drop the other's variant from a manifest, which costs only a rebuild.
    fn publish(&self, variant: &Variant, product: &[u8]) {
        let Some(remote) = self
            .key
            .remote()
            .filter(|it| it.is_writable() && !variant.local)
        else {
            return;
        };
        let key = self.shared_digest;
        let manifest = Manifest::decode(remote.get(Shelf::Manifests, key));
        if (manifest.equivalent(variant)).is_none_or(|it| remote.has_lost(it.product)) {
            remote.put(Shelf::Products, variant.product, product);
            remote.put(Shelf::Manifests, key, &manifest.encode_with(variant));
        }
    }

    /// An inner step gets no receipt, since the step around it needs every observation.
    fn remember(&self, variant: &Variant, observations: &[Observation]) {
        let receipt = self.key.cache.parent.is_none().then(|| {
            let all: Vec<_> = self.observations().chain(observations.to_vec()).collect();
            Receipt::issue(self.key, variant.product, &all)
        });
        LastRun::record(self, None, receipt.flatten());
    }

    fn outcome<T>(&self, product: Product<T>, hit: bool, findings: Findings) -> Outcome<T> {
        tracing::debug!(kind = self.key.kind, subject = self.key.subject, hit, key = %self.digest);
        self.report(&findings);
        Outcome {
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
            outer.veto = outer.veto.take().or_else(|| findings.veto.clone());
        }
    }
}
