//! The products that one key has led to, each with what its step observed.

use serde::{Deserialize, Serialize};

use super::observation::Observation;
use super::roots::{Portable, Roots};
use super::work::Findings;
use super::{Digest, Key};

/// How many states of a step's headers are remembered.
const MOST_VARIANTS: usize = 32;

/// The newest first.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Manifest(Vec<Variant>);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Variant {
    pub product: Digest,
    /// Whether the product must stay on this machine.
    pub local: bool,
    /// Absent in the entries of release 0.1.0, which missed `__has_include(MACRO)`.
    #[serde(default)]
    complete: bool,
    observations: Vec<Observation<Portable>>,
}

impl Manifest {
    /// What is missing or cannot be understood is empty.
    pub fn decode(bytes: Option<Vec<u8>>) -> Self {
        (bytes.and_then(|bytes| serde_json::from_slice(&bytes).ok())).unwrap_or_default()
    }

    /// The stored form, with one more variant.
    pub fn encode_with(mut self, variant: &Variant) -> Vec<u8> {
        self.0.retain(|it| it.observations != variant.observations);
        self.0.insert(0, variant.clone());
        self.0.truncate(MOST_VARIANTS);
        serde_json::to_vec(&self).expect("a step that read a path that is not UTF-8 is not kept")
    }

    /// The variant that was made from the same inputs.
    pub fn equivalent(&self, variant: &Variant) -> Option<&Variant> {
        (self.0.iter()).find(|it| it.observations == variant.observations)
    }

    /// Each variant, with its observations as they apply to this checkout.
    pub fn variants(&self, roots: &Roots) -> impl Iterator<Item = (&Variant, Vec<Observation>)> {
        self.0.iter().filter_map(|variant| {
            let resolve = |it: &Observation<_>| it.map_path(|path| roots.resolve(path));
            let observations = variant.observations.iter().map(resolve);
            Some((variant, observations.collect::<Option<_>>()?))
        })
    }

    /// The variants whose observations all hold.
    pub fn matching(&self, key: &Key) -> impl Iterator<Item = (&Variant, Vec<Observation>)> {
        self.variants(&key.roots).filter(|(variant, seen)| {
            seen.iter().all(|it| it.holds(&key.cache)) && variant.is_trusted(key, seen)
        })
    }
}

impl Variant {
    pub fn new(product: Digest, findings: &Findings, roots: &Roots) -> Self {
        let mut observations: Vec<_> = (findings.observations.iter())
            .filter_map(|it| it.map_path(|path| Some(roots.portable(path))))
            .collect();
        observations.sort();
        Self {
            product,
            local: findings.local,
            complete: true,
            observations,
        }
    }

    fn is_trusted(&self, key: &Key, observations: &[Observation]) -> bool {
        let read = observations.iter().filter_map(Observation::file);
        let sources = key.files.iter().filter(|it| !key.is_tool(it.0));
        let mut files = read.chain(sources.map(|(_, path)| path));
        self.complete || !(key.distrusted).is_some_and(|test| files.any(|path| test(path)))
    }
}
