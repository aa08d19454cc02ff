//! Remembers the answers of probes between runs. An answer that is lost is only asked for again.

use std::fmt::Debug;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Settings;

/// Raise this when a question or the form of its answer changes.
const VERSION: u32 = 2;

/// Somewhere to keep answers, such as the cache.
pub(crate) trait Memory: Debug + Send + Sync {
    fn recall(&self, question: &str) -> Option<Vec<u8>>;
    fn remember(&self, question: &str, answer: &[u8]);
}

/// One question, and the place for its answer.
pub(super) struct Memo<'a> {
    memory: Option<&'a dyn Memory>,
    question: String,
}

impl<'a> Memo<'a> {
    pub fn of(settings: &'a Settings, question: &impl Debug) -> Self {
        Self {
            memory: settings.memory.as_deref(),
            question: format!("{VERSION} {question:?}"),
        }
    }

    pub fn recall<T: DeserializeOwned>(&self) -> Option<T> {
        serde_json::from_slice(&self.memory?.recall(&self.question)?).ok()
    }

    pub fn remember(&self, answer: &impl Serialize) {
        if let (Some(memory), Ok(answer)) = (self.memory, serde_json::to_vec(answer)) {
            memory.remember(&self.question, &answer);
        }
    }
}
