//! The products that one key has led to, each with what its step observed.

use serde::{Deserialize, Serialize};

use super::observation::Observation;
use super::roots::{PortablePath, Roots};
use super::{Dependencies, Digest, Key};

/// How many states of a step's headers are remembered.
const MAX_ENTRIES: usize = 32;

/// The newest first.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Index(Vec<Entry>);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Entry {
    pub product: Digest,
    /// Whether the product must stay on this machine.
    pub local: bool,
    /// Absent in the entries of release 0.1.0, which missed `__has_include(MACRO)`.
    #[serde(default)]
    complete: bool,
    observations: Vec<Observation<PortablePath>>,
}

impl Index {
    /// What is missing or cannot be understood is empty.
    pub fn decode(bytes: Option<Vec<u8>>) -> Self {
        (bytes.and_then(|bytes| serde_json::from_slice(&bytes).ok())).unwrap_or_default()
    }

    /// The stored form, with one more variant.
    pub fn encode_with(mut self, entry: &Entry) -> Vec<u8> {
        self.0.retain(|it| it.observations != entry.observations);
        self.0.insert(0, entry.clone());
        self.0.truncate(MAX_ENTRIES);
        serde_json::to_vec(&self).expect("a step that read a path that is not UTF-8 is not kept")
    }

    /// The variant that was made from the same inputs.
    pub fn equivalent(&self, entry: &Entry) -> Option<&Entry> {
        (self.0.iter()).find(|it| it.observations == entry.observations)
    }

    /// Each variant, with its observations as they apply to this checkout.
    pub fn entries(&self, roots: &Roots) -> impl Iterator<Item = (&Entry, Vec<Observation>)> {
        self.0.iter().filter_map(|entry| {
            let resolve = |it: &Observation<_>| it.map_path(|path| roots.resolve(path));
            let observations = entry.observations.iter().map(resolve);
            Some((entry, observations.collect::<Option<_>>()?))
        })
    }

    /// The variants whose observations all hold.
    pub fn matching(&self, key: &Key) -> impl Iterator<Item = (&Entry, Vec<Observation>)> {
        self.entries(&key.roots).filter(|(entry, seen)| {
            seen.iter().all(|it| it.holds(&key.cache)) && entry.is_trusted(key, seen)
        })
    }
}

impl Entry {
    pub fn new(product: Digest, found: &Dependencies, roots: &Roots) -> Self {
        let mut observations: Vec<_> = (found.observations.iter())
            .filter_map(|it| it.map_path(|path| Some(roots.portable(path))))
            .collect();
        observations.sort();
        Self {
            product,
            local: found.local,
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
