//! Keeps the answers of probes in the cache. If one is lost, the probe runs again.

use std::fmt::Debug;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Settings;
use crate::cache::Cache;

/// Raise this when a question or the form of its answer changes.
const VERSION: u32 = 2;

/// One question, and the place for its answer.
pub(super) struct Memo<'a> {
    cache: Option<&'a Cache>,
    question: String,
}

impl<'a> Memo<'a> {
    pub fn of(settings: &'a Settings, question: &impl Debug) -> Self {
        Self {
            cache: settings.cache.as_ref(),
            question: format!("{VERSION} {question:?}"),
        }
    }

    pub fn recall<T: DeserializeOwned>(&self) -> Option<T> {
        serde_json::from_slice(&self.cache?.recall(&self.question)?).ok()
    }

    pub fn remember(&self, answer: &impl Serialize) {
        if let (Some(cache), Ok(answer)) = (self.cache, serde_json::to_vec(answer)) {
            cache.remember(&self.question, &answer);
        }
    }
}
