//! Remembers the answers of probes between runs. An answer that is lost is only asked for again.

use std::fmt::Debug;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

/// Raise this when a question or the form of its answer changes.
const VERSION: u32 = 1;

pub(super) struct Memo(Option<PathBuf>);

impl Memo {
    pub fn of(folder: Option<&Path>, question: &impl Debug) -> Self {
        let digest = Sha256::digest(format!("{VERSION} {question:?}"));
        let name: String = digest.iter().map(|byte| format!("{byte:02x}")).collect();
        Self(folder.map(|folder| folder.join(name)))
    }

    pub fn recall<T: DeserializeOwned>(&self) -> Option<T> {
        serde_json::from_slice(&fs::read(self.0.as_ref()?).ok()?).ok()
    }

    pub fn remember(&self, answer: &impl Serialize) {
        let write = || {
            let file = self.0.as_ref()?;
            let folder = file.parent()?;
            fs::create_dir_all(folder).ok()?;
            let mut draft = tempfile::NamedTempFile::new_in(folder).ok()?;
            draft.write_all(&serde_json::to_vec(answer).ok()?).ok()?;
            draft.persist(file).ok()
        };
        write();
    }
}
