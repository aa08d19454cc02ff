//! The one account of what a build read and looked for.

use std::path::PathBuf;

use super::Observation;

/// What a product depends on. The cache, the build record and Cargo's watch list all come from it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Dependencies {
    /// With full paths. Some may repeat.
    pub observations: Vec<Observation>,
    /// Files that changed while they were in use, so that their digests may not be of what was read.
    pub changed: Vec<PathBuf>,
}

impl Dependencies {
    pub fn extend(&mut self, other: Self) {
        self.observations.extend(other.observations);
        self.changed.extend(other.changed);
    }
}
