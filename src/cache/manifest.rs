//! The products that one key has led to, each with what its step observed.

use serde::{Deserialize, Serialize};

use super::Digest;
use super::observation::Observation;
use super::roots::{Portable, Roots};

/// How many states of a step's headers are remembered.
const MOST_VARIANTS: usize = 32;

/// The newest first.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Manifest(pub Vec<Variant>);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Variant {
    pub product: Digest,
    /// Whether the product must stay on this machine.
    pub local: bool,
    pub observations: Vec<Observation<Portable>>,
}

impl Manifest {
    /// What is missing or cannot be understood is empty.
    pub fn decode(bytes: Option<Vec<u8>>) -> Self {
        (bytes.and_then(|bytes| serde_json::from_slice(&bytes).ok())).unwrap_or_default()
    }

    /// The stored form, with one more variant. `None` if a path is not UTF-8.
    pub fn encode_with(mut self, variant: &Variant) -> Option<Vec<u8>> {
        self.0.retain(|it| it.observations != variant.observations);
        self.0.insert(0, variant.clone());
        self.0.truncate(MOST_VARIANTS);
        serde_json::to_vec(&self).ok()
    }
}

impl Variant {
    pub fn observations(&self, roots: &Roots) -> Option<Vec<Observation>> {
        (self.observations.iter())
            .map(|observation| observation.map_path(|path| roots.resolve(path)))
            .collect()
    }
}
