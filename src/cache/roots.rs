//! Paths that mean the same in every checkout.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// The folders that a key names, in order. Where they are is no part of the key.
#[derive(Clone, Debug, Default)]
pub(super) struct Roots(Vec<PathBuf>);

/// A path from the root with this index, or else an absolute one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Portable(Option<usize>, PathBuf);

impl Roots {
    pub fn add(&mut self, folder: &Path) {
        self.0.push(absolute(folder));
    }

    pub fn all(&self) -> &[PathBuf] {
        &self.0
    }

    /// Counts from the outermost root that holds `path`. A key covers how its roots nest, so the
    /// result is right whichever of them the path was reached through.
    pub fn portable(&self, path: &Path) -> Portable {
        (self.0.iter().enumerate())
            .filter(|(_, root)| root.parent().is_some())
            .filter_map(|(index, root)| Some((index, path.strip_prefix(root).ok()?)))
            .min_by_key(|&(index, _)| self.0[index].as_os_str().len())
            .map_or_else(
                || Portable(None, path.to_owned()),
                |(index, rest)| Portable(Some(index), rest.to_owned()),
            )
    }

    pub fn resolve(&self, Portable(root, rest): &Portable) -> Option<PathBuf> {
        Some(match root {
            Some(index) if rest.as_os_str().is_empty() => self.0.get(*index)?.clone(),
            Some(index) => self.0.get(*index)?.join(rest),
            None => rest.clone(),
        })
    }

    /// How the roots lie within one another.
    pub fn nesting(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(|root| {
            let Portable(outer, rest) = self.portable(root);
            format!("{outer:?} {rest:?}")
        })
    }
}

/// Leaves `..` and symbolic links alone, as compilers do.
pub(super) fn absolute(path: &Path) -> PathBuf {
    let path = Path::new(".").join(path);
    let path = std::path::absolute(&path).unwrap_or(path);
    path.components().collect()
}
