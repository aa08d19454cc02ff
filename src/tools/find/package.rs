//! The layout of mlir-aie and of Peano, as wheels or as source builds.

use std::fmt;
use std::path::{Path, PathBuf};

use super::is_program;

/// The folder that holds a project's `bin`, `lib` and `include`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Package {
    pub root: PathBuf,
    /// Known only for a wheel.
    pub version: Option<Version>,
}

impl Package {
    pub fn at(root: &Path) -> Self {
        Self::among(root, names_in(root.parent().unwrap_or(root)))
    }

    /// Takes the version from the `.dist-info` folder among the names beside `root`.
    pub fn among(root: &Path, siblings: impl IntoIterator<Item: AsRef<str>>) -> Self {
        let name = root.file_name().unwrap_or_default().to_string_lossy();
        let name = name.replace('-', "_");
        let version = siblings.into_iter().find_map(|sibling| {
            let stem = sibling.as_ref().strip_suffix(".dist-info")?;
            let (project, version) = stem.split_once('-')?;
            let project = project.trim_end_matches("_no_rtti");
            (project == name).then(|| Version(version.to_owned()))
        });
        Self {
            root: root.to_owned(),
            version,
        }
    }

    /// mlir-aie in a virtual environment, in a built checkout, or in its own folder.
    pub fn mlir_aie(folder: &Path) -> Option<Self> {
        let roots = site_package(folder, "mlir_aie").into_iter();
        let mut roots = roots.chain([folder.to_owned(), folder.join("install")]);
        Some(Self::at(&roots.find(|root| aiecc_in(root).is_some())?))
    }

    /// Peano in a virtual environment, or in its own folder.
    pub fn peano(folder: &Path) -> Option<Self> {
        let root = site_package(folder, "llvm-aie").unwrap_or_else(|| folder.to_owned());
        is_program(&root.join("bin/clang++")).then(|| Self::at(&root))
    }

    /// The aiecc that `program` is, or that it is pip's stub for, with the package that holds it.
    pub fn behind(program: PathBuf) -> (PathBuf, Option<Self>) {
        let real = program.canonicalize().unwrap_or_default();
        let Some(prefix) = real.ancestors().nth(2) else {
            return (program, None);
        };
        let package = Self::mlir_aie(prefix);
        let is_stub = real.file_stem().is_some_and(|stem| stem == "aiecc")
            && site_package(prefix, "mlir_aie").is_some();
        let unwrapped = package.as_ref().filter(|_| is_stub).and_then(Self::aiecc);
        (unwrapped.unwrap_or(program), package)
    }

    pub fn bin(&self) -> PathBuf {
        self.root.join("bin")
    }

    pub fn aiecc(&self) -> Option<PathBuf> {
        aiecc_in(&self.root)
    }

    /// The virtual environment that it is installed in.
    pub fn environment(&self) -> Option<&Path> {
        let site = self.root.parent()?;
        site.ends_with("site-packages")
            .then(|| site.ancestors().nth(3))?
    }
}

fn aiecc_in(root: &Path) -> Option<PathBuf> {
    let programs = ["bin/aiecc", "bin/aiecc.py"].map(|name| root.join(name));
    programs.into_iter().find(|program| is_program(program))
}

/// The folder of a package that pip has installed under `prefix`.
pub(super) fn site_package(prefix: &Path, name: &str) -> Option<PathBuf> {
    let lib = prefix.join("lib");
    let pythons = names_in(&lib).into_iter().rev();
    pythons
        .filter(|python| python.starts_with("python3"))
        .map(|python| lib.join(python).join("site-packages").join(name))
        .find(|folder| folder.is_dir())
}

/// Sorted, and empty if there is no such folder.
pub(crate) fn names_in(folder: &Path) -> Vec<String> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let mut names: Vec<_> = entries
        .filter_map(|entry| entry.file_name().into_string().ok())
        .collect();
    names.sort();
    names
}

/// A wheel's version, such as `1.4.4`, `1.3.3.dev25+g74df697` or `22.0.0.2026092101+0006955e`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Version(pub String);

impl Version {
    /// Without the commit that follows a `+`.
    pub fn public(&self) -> &str {
        self.0.split('+').next().unwrap_or_default()
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}
