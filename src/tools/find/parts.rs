//! The files of an installation that each kind of output depends on.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::package::aiecc_in;
use super::{Installation, Package, System, ThisMachine};

/// Files that are identified together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Part {
    /// What makes kernel objects and archives.
    Compiler,
    /// What renames the symbols of kernels, and compiles and links cores.
    Linker,
    Aiecc,
    Aiebu,
}

impl Part {
    pub const ALL: [Self; 4] = [Self::Compiler, Self::Linker, Self::Aiecc, Self::Aiebu];

    /// In cache keys, and so in the explanation of a miss.
    pub fn name(self) -> &'static str {
        match self {
            Self::Compiler => "Peano",
            Self::Linker => "Peano's linker",
            Self::Aiecc => "aiecc",
            Self::Aiebu => "aiebu-asm",
        }
    }

    /// The variables that change what it makes. The cache knows those that all compilers read.
    pub fn variables(self) -> &'static [&'static str] {
        match self {
            Self::Compiler | Self::Linker => &["CCC_OVERRIDE_OPTIONS"],
            Self::Aiecc | Self::Aiebu => &[],
        }
    }
}

impl Installation {
    /// The files of a part on this machine. Headers are left to the compiler, which lists those it read.
    pub fn files(&self, part: Part) -> BTreeMap<String, PathBuf> {
        let peano = |patterns| package_files("Peano", &self.peano, patterns);
        let mlir_aie = |patterns| package_files("mlir-aie", &self.mlir_aie, patterns);
        let groups = match part {
            Part::Compiler => vec![
                peano("bin/clang++ lib/*.so*"),
                program("llvm-ar", &self.archiver),
            ],
            Part::Linker => vec![
                peano("bin/opt bin/llc bin/clang bin/ld.lld bin/llvm-link"),
                peano("lib/*.so* lib/aie2*/* lib/clang/*/lib/aie2*/*"),
                program("llvm-objcopy", &self.objcopy),
            ],
            Part::Aiecc => {
                let root = self.mlir_aie.as_ref().map(|it| &it.root);
                let own = root.and_then(|it| aiecc_in(&ThisMachine, it));
                let wrapped = own.filter(|it| Some(it) != self.aiecc.as_ref());
                let python = "bin/aie-* python/aie/compiler/aiecc/*.py python/aie/_mlir_libs/*.so*";
                vec![
                    program("aiecc", &self.aiecc),
                    program("the wrapped aiecc", &wrapped),
                    mlir_aie("bin/bootgen lib/*.so* lib/regdb/*"),
                    mlir_aie(if self.aiecc_is_python() { python } else { "" }),
                ]
            }
            Part::Aiebu => vec![program("aiebu-asm", &self.aiebu)],
        };
        groups.into_iter().flatten().collect()
    }

    pub fn aiecc_is_python(&self) -> bool {
        (self.aiecc.as_ref()).is_some_and(|aiecc| aiecc.extension().is_some_and(|it| it == "py"))
    }
}

/// With the real program, where XRT has installed a wrapper script in front of it.
fn program(label: &str, path: &Option<PathBuf>) -> Vec<(String, PathBuf)> {
    let real = format!("unwrapped/{label}");
    let unwrapped = path
        .iter()
        .map(|it| (real.clone(), it.with_file_name(&real)));
    let own = path.iter().map(|it| (label.to_owned(), it.clone()));
    own.chain(unwrapped.filter(|it| it.1.is_file())).collect()
}

fn package_files(name: &str, package: &Option<Package>, patterns: &str) -> Vec<(String, PathBuf)> {
    let Some(Package { root, .. }) = package else {
        return Vec::new();
    };
    let labelled = |path: PathBuf| {
        let label = format!("{name}'s {}", path.strip_prefix(root).ok()?.display());
        path.is_file().then_some((label, path))
    };
    let paths = patterns.split(' ').map(|it| ThisMachine.glob(root, it));
    paths.flatten().filter_map(labelled).collect()
}
