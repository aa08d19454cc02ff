//! The products stored under one key, each with the observations that it depends on.

use serde::{Deserialize, Serialize};

use super::observation::Observation;
use super::roots::{PortablePath, Roots};
use super::{Dependencies, Digest, Key};

/// How many sets of header contents are remembered for one key.
const MAX_ENTRIES: usize = 32;

/// The newest first.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Index(Vec<Entry>);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Entry {
    pub product: Digest,
    /// Whether the product must stay on this machine.
    pub local: bool,
    /// False in the entries of release 0.1.0, which did not track `__has_include(MACRO)`.
    #[serde(default)]
    complete: bool,
    observations: Vec<Observation<PortablePath>>,
}

impl Index {
    /// A missing or unreadable index counts as empty.
    pub fn decode(bytes: Option<Vec<u8>>) -> Self {
        (bytes.and_then(|bytes| serde_json::from_slice(&bytes).ok())).unwrap_or_default()
    }

    /// Adds `entry`, and returns the stored form.
    pub fn encode_with(mut self, entry: &Entry) -> Vec<u8> {
        self.0.retain(|it| it.observations != entry.observations);
        self.0.insert(0, entry.clone());
        self.0.truncate(MAX_ENTRIES);
        serde_json::to_vec(&self).expect("a step that read a path that is not UTF-8 is not kept")
    }

    /// The entry that has the same observations.
    pub fn equivalent(&self, entry: &Entry) -> Option<&Entry> {
        (self.0.iter()).find(|it| it.observations == entry.observations)
    }

    /// Each entry, with its paths resolved for this checkout.
    pub fn entries(&self, roots: &Roots) -> impl Iterator<Item = (&Entry, Vec<Observation>)> {
        self.0.iter().filter_map(|entry| {
            let resolve = |it: &Observation<_>| it.map_path(|path| roots.resolve(path));
            let observations = entry.observations.iter().map(resolve);
            Some((entry, observations.collect::<Option<_>>()?))
        })
    }

    /// The entries whose observations all hold.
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
