//! Where a new crate gets npu-build from.

use std::path::{Path, PathBuf};
use std::{env, fmt, fs};

use serde_json::Value;

use crate::{Error, ErrorKind, Result};

#[derive(Debug, PartialEq)]
pub(super) enum Dependency {
    Registry,
    Folder(PathBuf),
    Git { url: String, commit: Option<String> },
}

impl Dependency {
    pub fn named(given: &str) -> Result<Self> {
        if given.contains("://") {
            let url = given.to_owned();
            return Ok(Self::Git { url, commit: None });
        }
        Self::folder(given.as_ref()).ok_or_else(|| {
            Error::new(ErrorKind::Usage, format!("`{given}` has no Cargo.toml"))
                .help("name a checkout of npu-build, or a git URL such as https://…")
        })
    }

    /// Where this program came from. `None` if that was a folder which no longer exists.
    pub fn of_this_program() -> Option<Self> {
        let installed = installed_package().and_then(|id| Self::of_package(&id));
        installed.or_else(|| Self::folder(env!("CARGO_MANIFEST_DIR").as_ref()))
    }

    fn folder(path: &Path) -> Option<Self> {
        let path = path.canonicalize().ok()?;
        path.join("Cargo.toml")
            .is_file()
            .then_some(Self::Folder(path))
    }

    /// From Cargo's `NAME VERSION (KIND+URL)`.
    fn of_package(id: &str) -> Option<Self> {
        let (kind, url) = id.split_once('(')?.1.strip_suffix(')')?.split_once('+')?;
        match kind {
            "registry" | "sparse" => Some(Self::Registry),
            "git" => {
                let (url, commit) = url.rsplit_once('#')?;
                let url = url.split('?').next()?;
                let local = url.strip_prefix("file://");
                let exists = local.is_none_or(|it| Path::new(it).exists());
                let (url, commit) = (url.to_owned(), Some(commit.to_owned()));
                exists.then_some(Self::Git { url, commit })
            }
            _ => None,
        }
    }
}

/// What `cargo install` has recorded of this program, beside its `bin` folder.
fn installed_package() -> Option<String> {
    let program = env::current_exe().ok()?;
    let list = program.parent()?.with_file_name(".crates2.json");
    let list: Value = serde_json::from_slice(&fs::read(list).ok()?).ok()?;
    let ours = concat!(env!("CARGO_PKG_NAME"), " ", env!("CARGO_PKG_VERSION"), " ");
    let mut packages = list["installs"].as_object()?.keys();
    packages.find(|id| id.starts_with(ours)).cloned()
}

/// As keys of a dependency in Cargo.toml, whose strings are written as JSON's are.
impl fmt::Display for Dependency {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "version = \"{}\"", env!("CARGO_PKG_VERSION"))?;
        let mut key = |key, text: &str| write!(f, ", {key} = {}", Value::from(text));
        match self {
            Self::Registry => Ok(()),
            Self::Folder(path) => key("path", &path.to_string_lossy()),
            Self::Git { url, commit } => {
                key("git", url)?;
                commit.iter().try_for_each(|commit| key("rev", commit))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_installed_program_names_its_own_source() {
        let source = |origin: &str| Dependency::of_package(&format!("npu-build 0.1.0 ({origin})"));
        assert_eq!(
            source("sparse+https://example.org/"),
            Some(Dependency::Registry)
        );
        assert_eq!(source("path+file:///npu-build"), None);
        assert_eq!(source("git+file:///no/such/folder#abc"), None);
        let git = source("git+https://example.org/npu?branch=next#abc").unwrap();
        let keys = r#", git = "https://example.org/npu", rev = "abc""#;
        assert!(git.to_string().ends_with(keys), "{git}");
    }
}
