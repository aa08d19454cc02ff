//! What a step saw of the world, and whether it is still so.

use std::env;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Cache, Digest};

/// A fact that a product depends on. `P` is a path on this machine, or a portable one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Observation<P = PathBuf> {
    /// The file has this content.
    File(P, Digest),
    /// There is a file here, which was not read.
    Present(P),
    /// There is no file here, though there may be a folder.
    NoFile(P),
    /// There is no folder here, and so no file below it.
    NoFolder(P),
    /// The path is spelt so: the product has it built in.
    Location(P, PathBuf),
    /// This is the working directory.
    Here(P),
    /// The environment variable has this value, or none.
    Variable(String, Option<Digest>),
}

impl<P> Observation<P> {
    pub fn path(&self) -> Option<&P> {
        match self {
            Self::File(path, _)
            | Self::Present(path)
            | Self::NoFile(path)
            | Self::NoFolder(path)
            | Self::Location(path, _)
            | Self::Here(path) => Some(path),
            Self::Variable(..) => None,
        }
    }

    /// The path, if its content was read.
    pub fn file(&self) -> Option<&P> {
        self.path().filter(|_| matches!(self, Self::File(..)))
    }

    pub fn map_path<Q>(&self, map: impl FnOnce(&P) -> Option<Q>) -> Option<Observation<Q>> {
        Some(match self {
            Self::File(path, digest) => Observation::File(map(path)?, *digest),
            Self::Present(path) => Observation::Present(map(path)?),
            Self::NoFile(path) => Observation::NoFile(map(path)?),
            Self::NoFolder(path) => Observation::NoFolder(map(path)?),
            Self::Location(path, spelt) => Observation::Location(map(path)?, spelt.clone()),
            Self::Here(path) => Observation::Here(map(path)?),
            Self::Variable(name, value) => Observation::Variable(name.clone(), *value),
        })
    }
}

impl Observation {
    pub fn variable(name: &str) -> Self {
        let value = env::var_os(name).map(|value| Digest::of(value.as_encoded_bytes()));
        Self::Variable(name.to_owned(), value)
    }

    /// Ties a product to the place where `path` is now.
    pub fn location(path: &Path) -> Self {
        Self::Location(path.to_owned(), path.to_owned())
    }

    /// Whether there is a file at `path`. One missing folder stands for all the files below it.
    pub fn existence(path: &Path) -> Self {
        let missing = path.ancestors().skip(1).take_while(|it| !it.is_dir());
        match missing.last() {
            Some(folder) => Self::NoFolder(folder.to_owned()),
            None if path.is_file() => Self::Present(path.to_owned()),
            None => Self::NoFile(path.to_owned()),
        }
    }

    pub fn holds(&self, cache: &Cache) -> bool {
        match self {
            Self::File(path, digest) => cache.digest(path).is_ok_and(|now| now == *digest),
            Self::Present(path) => path.is_file(),
            Self::NoFile(path) => !path.is_file(),
            Self::NoFolder(path) => !path.is_dir(),
            Self::Location(path, spelt) => path == spelt,
            Self::Here(path) => env::current_dir().is_ok_and(|here| here == *path),
            Self::Variable(name, _) => Self::variable(name) == *self,
        }
    }
}
