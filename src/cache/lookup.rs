//! Finds a step's product, or has it made and keeps it.

use std::path::PathBuf;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::explain::LastRun;
use super::manifest::{Manifest, Variant};
use super::observation::Observation;
use super::store::Shelf;
use super::work::Findings;
use super::{Digest, Key, Product, Work, locked};
use crate::diagnostic::Result;

/// A step's product, and what it depends on.
#[derive(Debug)]
pub(crate) struct Outcome<T = ()> {
    pub product: Product<T>,
    /// Whether it came from the cache.
    pub hit: bool,
    observations: Vec<Observation>,
}

impl<T> Outcome<T> {
    /// The files that the step and those within it read, by their full paths. Some may repeat.
    pub fn files_read(&self) -> impl Iterator<Item = (PathBuf, Digest)> {
        self.observations.iter().filter_map(|it| match it {
            Observation::File(path, digest) => Some((path.clone(), *digest)),
            _ => None,
        })
    }

    /// The environment variables that they read.
    pub fn variables_read(&self) -> impl Iterator<Item = String> {
        self.observations.iter().filter_map(|it| match it {
            Observation::Variable(name, _) => Some(name.clone()),
            _ => None,
        })
    }
}

impl Key {
    /// The stored product, or else the one that `make` makes. Errors are never stored.
    ///
    /// While one caller makes it, others with the same key wait, so take job slots inside `make`.
    pub fn run<T: Serialize + DeserializeOwned>(
        &self,
        make: impl FnOnce(&Work<'_>) -> Result<Product<T>>,
    ) -> Result<Outcome<T>> {
        if let Some(outcome) = self.find()? {
            return Ok(outcome);
        }
        let _turn = self.cache.store().lock(self.digest());
        if let Some(outcome) = self.find()? {
            return Ok(outcome);
        }

        let work = Work::start(self);
        let made = make(&work);
        let mut findings = work.finish();
        if let Ok(product) = &made {
            let roots = self.roots.all().iter();
            let built_in = roots.filter(|root| product.mentions(&root.to_string_lossy()));
            let locations = built_in.map(|root| Observation::Location(root.clone(), root.clone()));
            findings.observations.extend(locations);
            let kept = self.keep(product, &findings);
            LastRun::record(self, kept, findings.veto.clone());
        }
        let observations = self.report(findings);
        Ok(Outcome {
            product: made?,
            hit: false,
            observations,
        })
    }

    /// The stored product, if there is one.
    pub fn find<T: Serialize + DeserializeOwned>(&self) -> Result<Option<Outcome<T>>> {
        if let Some(error) = &self.error {
            return Err(error.duplicate());
        }
        let store = self.cache.store();
        let manifest = Manifest::decode(store.get(Shelf::Manifests, self.digest()));
        Ok(manifest.0.iter().find_map(|variant| {
            let observations = variant.observations(&self.roots)?;
            if !observations.iter().all(|it| it.holds(&self.cache)) {
                return None;
            }
            let bytes = store.get(Shelf::Products, variant.product)?;
            let product = Product::decode(&bytes, &self.roots)?;
            LastRun::record(self, Some(variant.product), None);
            let observations = self.report(Findings {
                observations: observations.into_iter().collect(),
                local: variant.local,
                ..Findings::default()
            });
            Some(Outcome {
                product,
                hit: true,
                observations,
            })
        }))
    }

    fn keep<T: Serialize + DeserializeOwned>(
        &self,
        product: &Product<T>,
        findings: &Findings,
    ) -> Option<Digest> {
        if findings.veto.is_some() {
            return None;
        }
        let bytes = product.encode(&self.roots).ok()?;
        let variant = Variant {
            product: Digest::of(&bytes),
            local: findings.local,
            observations: (findings.observations.iter())
                .map(|it| it.map_path(|path| Some(self.roots.portable(path))))
                .collect::<Option<_>>()?,
        };
        let (store, key) = (self.cache.store(), self.digest());
        let manifest = Manifest::decode(store.get(Shelf::Manifests, key)).encode_with(&variant)?;
        store.put(Shelf::Products, variant.product, &bytes);
        store.put(Shelf::Manifests, key, &manifest);
        Some(variant.product)
    }

    /// Tells the step around this one of all that this one read, and returns the same.
    fn report(&self, findings: Findings) -> Vec<Observation> {
        let all: Vec<_> = self.observations().chain(findings.observations).collect();
        if let Some(parent) = &self.cache.parent {
            let mut outer = locked(&parent.findings);
            outer.observations.extend(all.iter().cloned());
            outer.local |= findings.local;
            outer.veto = outer.veto.take().or(findings.veto);
        }
        all
    }
}
