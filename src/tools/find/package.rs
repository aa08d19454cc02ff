//! The layout of mlir-aie and of Peano, as wheels or as source builds.

use std::path::{Path, PathBuf};

use super::System;

pub(super) const SITE_PACKAGES: &str = "lib/python3*/site-packages";

/// The folder that holds a project's `bin`, `lib` and `include`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Package {
    pub root: PathBuf,
    /// Known only for a wheel, such as `1.4.4` or `22.0.0.2026092101+0006955e`.
    pub version: Option<String>,
}

impl Package {
    /// Takes the version from the `.dist-info` folder beside `root`.
    pub fn at(system: &dyn System, root: &Path) -> Self {
        let name = root.file_name().unwrap_or_default().to_string_lossy();
        let wheels = system.glob(root.parent().unwrap_or(root), "*_aie*.dist-info");
        let version = wheels.iter().find_map(|wheel| {
            let (project, version) = wheel.file_stem()?.to_str()?.split_once('-')?;
            (project.trim_end_matches("_no_rtti") == name.replace('-', "_"))
                .then(|| version.to_owned())
        });
        let root = root.to_owned();
        Self { root, version }
    }

    /// mlir-aie in a virtual environment, in a built checkout, or in its own folder.
    pub fn mlir_aie(system: &dyn System, folder: &Path) -> Option<Self> {
        let roots = site_package(system, folder, "mlir_aie").into_iter();
        let mut roots = roots.chain([folder.to_owned(), folder.join("install")]);
        Some(Self::at(
            system,
            &roots.find(|root| aiecc_in(system, root).is_some())?,
        ))
    }

    /// Peano in a virtual environment, or in its own folder.
    pub fn peano(system: &dyn System, folder: &Path) -> Option<Self> {
        let root = site_package(system, folder, "llvm-aie").unwrap_or_else(|| folder.to_owned());
        system
            .is_program(&root.join("bin/clang++"))
            .then(|| Self::at(system, &root))
    }

    /// The aiecc that `program` is, or that it is pip's stub for, with the package that holds it.
    pub fn of_program(system: &dyn System, program: PathBuf) -> (PathBuf, Option<Self>) {
        let real = system.resolve(&program).unwrap_or_default();
        let Some(prefix) = real.ancestors().nth(2) else {
            return (program, None);
        };
        let package = Self::mlir_aie(system, prefix);
        let is_stub = real.file_stem().is_some_and(|stem| stem == "aiecc")
            && site_package(system, prefix, "mlir_aie").is_some();
        let wrapped = package.as_ref().filter(|_| is_stub);
        (
            wrapped
                .and_then(|it| aiecc_in(system, &it.root))
                .unwrap_or(program),
            package,
        )
    }

    /// The version, without the commit that follows a `+`.
    pub fn release(&self) -> Option<&str> {
        self.version.as_ref()?.split('+').next()
    }

    pub fn bin(&self) -> PathBuf {
        self.root.join("bin")
    }

    /// The virtual environment that it is installed in.
    pub fn environment(&self) -> Option<&Path> {
        let site = self.root.parent()?;
        site.ends_with("site-packages")
            .then(|| site.ancestors().nth(3))?
    }
}

pub(super) fn aiecc_in(system: &dyn System, root: &Path) -> Option<PathBuf> {
    let programs = ["bin/aiecc", "bin/aiecc.py"].map(|name| root.join(name));
    programs.into_iter().find(|it| system.is_program(it))
}

/// The folder of a package that pip has installed under `prefix`.
pub(super) fn site_package(system: &dyn System, prefix: &Path, name: &str) -> Option<PathBuf> {
    system
        .glob(prefix, &format!("{SITE_PACKAGES}/{name}"))
        .pop()
}
