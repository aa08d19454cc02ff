//! What a build read and looked for.

use std::path::PathBuf;

use super::Observation;

/// What a product depends on. The cache, the build record and Cargo's watch list all come from it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Dependencies {
    /// Paths are absolute, and may repeat.
    pub observations: Vec<Observation>,
    /// Files that changed during the step, whose digests may not be of the content that was used.
    pub changed: Vec<PathBuf>,
    /// Whether the product must stay out of the shared cache.
    pub(super) local: bool,
    /// Why the product must not be stored.
    pub(super) why_not_kept: Option<String>,
}

impl Dependencies {
    pub fn new(observations: impl IntoIterator<Item = Observation>) -> Self {
        Self {
            observations: observations.into_iter().collect(),
            ..Self::default()
        }
    }

    pub fn extend(&mut self, other: Self) {
        self.observations.extend(other.observations);
        self.changed.extend(other.changed);
        self.local |= other.local;
        self.why_not_kept = self.why_not_kept.take().or(other.why_not_kept);
    }
}
