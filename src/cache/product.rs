//! What a step makes, and its stored form.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::roots::Roots;
use crate::diagnostic::Diagnostic;

/// What a step makes. Paths in the value and warnings are rewritten when the key's folders move.
#[derive(Clone, Debug)]
pub(crate) struct Product<T = ()> {
    pub value: T,
    /// The names are labels, and are never used as paths.
    pub files: BTreeMap<String, Arc<[u8]>>,
    pub warnings: Vec<Diagnostic>,
}

/// The first line of a stored product. The second holds the value and the warnings, and then come
/// the files, end to end.
#[derive(Serialize, Deserialize)]
struct Header {
    roots: Vec<PathBuf>,
    lengths: BTreeMap<String, usize>,
}

impl<T> Product<T> {
    pub fn new(value: T) -> Self {
        Self {
            value,
            files: BTreeMap::new(),
            warnings: Vec::new(),
        }
    }

    pub fn file(mut self, name: impl Into<String>, bytes: impl Into<Arc<[u8]>>) -> Self {
        self.files.insert(name.into(), bytes.into());
        self
    }

    pub fn warnings(mut self, warnings: impl IntoIterator<Item = Diagnostic>) -> Self {
        self.warnings.extend(warnings);
        self
    }

    /// The contents of the file of a step that makes just one.
    pub fn only_file(&self) -> Arc<[u8]> {
        self.files.values().next().cloned().unwrap_or_default()
    }

    /// Whether a file contains a path below `folder`, as from `__FILE__`.
    pub(super) fn mentions(&self, folder: &str) -> bool {
        let prefix = format!("{folder}/");
        (self.files.values()).any(|bytes| String::from_utf8_lossy(bytes).contains(&prefix))
    }
}

impl<T: Serialize> Product<T> {
    pub(super) fn encode(&self, roots: &Roots) -> serde_json::Result<Vec<u8>> {
        let lengths = self.files.iter().map(|(name, it)| (name.clone(), it.len()));
        let mut bytes = serde_json::to_vec(&Header {
            roots: roots.iter().cloned().collect(),
            lengths: lengths.collect(),
        })?;
        bytes.push(b'\n');
        serde_json::to_writer(&mut bytes, &(&self.value, &self.warnings))?;
        bytes.push(b'\n');
        self.files
            .values()
            .for_each(|it| bytes.extend_from_slice(it));
        Ok(bytes)
    }
}

impl<T: DeserializeOwned> Product<T> {
    pub(super) fn decode(bytes: &[u8], roots: &Roots) -> Option<Self> {
        let mut lines = bytes.splitn(3, |&byte| byte == b'\n');
        let header: Header = serde_json::from_slice(lines.next()?).ok()?;
        let json = str::from_utf8(lines.next()?).ok()?;
        let (value, warnings) = if header.roots.iter().eq(roots.iter()) {
            serde_json::from_str(json).ok()?
        } else {
            serde_json::from_str(&relocate(json, &header.roots, roots)?).ok()?
        };
        let mut rest = lines.next()?;
        let files = (header.lengths.into_iter())
            .map(|(name, length)| Some((name, rest.split_off(..length)?.into())))
            .collect::<Option<_>>()?;
        Some(Self {
            value,
            files,
            warnings,
        })
    }
}

/// Rewrites the paths in `json` that start with one of the `old` folders.
fn relocate(json: &str, old: &[PathBuf], new: &Roots) -> Option<String> {
    let escaped = |path| {
        let quoted = serde_json::to_string(path).ok()?;
        Some(quoted[1..quoted.len() - 1].to_owned())
    };
    let moves = (old.iter().zip(new.iter()))
        .filter(|(old, _)| old.is_absolute() && old.parent().is_some())
        .map(|(old, new)| Some((escaped(old)?, escaped(new)?)))
        .collect::<Option<Vec<_>>>()?;
    let in_name = |c: char| c.is_alphanumeric() || "._-+".contains(c);

    let mut moved = String::with_capacity(json.len());
    let mut rest = json;
    while let Some(slash) = rest.find('/') {
        moved.push_str(&rest[..slash]);
        rest = &rest[slash..];
        let starts_path = !moved.ends_with(in_name) || moved.ends_with("\\n");
        let (old, new) = (moves.iter())
            .filter(|(old, _)| starts_path && rest.starts_with(old))
            .filter(|(old, _)| !rest[old.len()..].starts_with(in_name))
            .max_by_key(|(old, _)| old.len())
            .map_or(("/", "/"), |(old, new)| (old, new));
        moved.push_str(new);
        rest = &rest[old.len()..];
    }
    Some(moved + rest)
}
