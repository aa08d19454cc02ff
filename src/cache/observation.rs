//! Facts about files and variables that a step relied on, and whether they still hold.

use std::env;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::roots::shown;
use super::{Cache, Digest};
use crate::os::entries;

/// A fact that a product depends on. `P` is a path on this machine, or a portable one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Observation<P = PathBuf> {
    /// The file has this content.
    File(P, Digest),
    /// As `File`, for a program or a file that it needs.
    Tool(P, Digest),
    /// The folder holds files of these names: see [`Observation::listing`].
    Listing(P, Digest),
    /// There is a file here, which was not read.
    Present(P),
    /// There is no file here, though there may be a folder.
    NoFile(P),
    /// There is no folder here, and so no file below it.
    NoFolder(P),
    /// The file or folder is at this absolute path, which the product contains.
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
            | Self::Tool(path, _)
            | Self::Listing(path, _)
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
        self.path()
            .filter(|_| matches!(self, Self::File(..) | Self::Tool(..)))
    }

    pub fn map_path<Q>(&self, map: impl FnOnce(&P) -> Option<Q>) -> Option<Observation<Q>> {
        Some(match self {
            Self::File(path, digest) => Observation::File(map(path)?, *digest),
            Self::Tool(path, digest) => Observation::Tool(map(path)?, *digest),
            Self::Listing(path, digest) => Observation::Listing(map(path)?, *digest),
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

    /// The file's content, or that there is no such file.
    pub fn content(path: &Path, cache: &Cache) -> Self {
        match cache.digest(path) {
            Ok(digest) => Self::File(path.to_owned(), digest),
            Err(_) => Self::existence(path),
        }
    }

    /// The names of a folder's files. Hidden files and folders, such as `target`, do not count.
    pub fn listing(folder: &Path) -> Self {
        let files = entries(folder).filter(|it| it.path().is_file());
        let mut names: Vec<_> = files
            .map(|it| it.file_name().into_encoded_bytes())
            .collect();
        names.retain(|name| !name.starts_with(b"."));
        names.sort();
        Self::Listing(folder.to_owned(), Digest::of_parts(names))
    }

    /// The product is valid only while `path` stays where it is.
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
            Self::File(path, digest) | Self::Tool(path, digest) => {
                cache.digest(path).is_ok_and(|now| now == *digest)
            }
            Self::Listing(folder, _) => Self::listing(folder) == *self,
            Self::Present(path) => path.is_file(),
            Self::NoFile(path) => !path.is_file(),
            Self::NoFolder(path) => !path.is_dir(),
            Self::Location(path, spelt) => path == spelt,
            Self::Here(path) => env::current_dir().is_ok_and(|here| here == *path),
            Self::Variable(name, _) => Self::variable(name) == *self,
        }
    }

    /// What has happened, if it no longer holds.
    pub fn describe_change(&self) -> String {
        match self {
            Self::File(path, _) | Self::Tool(path, _) if path.exists() => {
                format!("`{}` changed", shown(path))
            }
            Self::File(path, _) | Self::Tool(path, _) | Self::Present(path) => {
                format!("`{}` is gone", shown(path))
            }
            Self::Listing(path, _) => format!("`{}` gained or lost a file", shown(path)),
            Self::NoFile(path) | Self::NoFolder(path) => {
                format!("`{}` is new, where a file was looked for", shown(path))
            }
            Self::Location(_, old) => format!("the path `{}` was built in", old.display()),
            Self::Here(_) => "the working directory changed".into(),
            Self::Variable(name, _) => format!("the variable `{name}` changed"),
        }
    }
}
