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
        let mut files = Files::default();
        match part {
            Part::Compiler => {
                files.of_package("Peano", &self.peano, &["bin/clang++", "lib/*.so*"]);
                files.program("llvm-ar", &self.archiver);
            }
            Part::Linker => {
                let programs = ["bin/opt", "bin/llc", "bin/clang", "bin/ld.lld"];
                files.of_package("Peano", &self.peano, &programs);
                let others = ["bin/llvm-link", "lib/*.so*", "lib/aie2*/*"];
                files.of_package("Peano", &self.peano, &others);
                files.of_package("Peano", &self.peano, &["lib/clang/*/lib/aie2*/*"]);
                files.program("llvm-objcopy", &self.objcopy);
            }
            Part::Aiecc => {
                files.program("aiecc", &self.aiecc);
                let own = self
                    .mlir_aie
                    .as_ref()
                    .and_then(|it| aiecc_in(&ThisMachine, &it.root));
                files.program(
                    "the wrapped aiecc",
                    &own.filter(|it| Some(it) != self.aiecc.as_ref()),
                );
                let patterns = ["bin/bootgen", "lib/*.so*", "lib/regdb/*"];
                files.of_package("mlir-aie", &self.mlir_aie, &patterns);
                if self.aiecc_is_python() {
                    let patterns = [
                        "bin/aie-*",
                        "python/aie/compiler/aiecc/*.py",
                        "python/aie/_mlir_libs/*.so*",
                    ];
                    files.of_package("mlir-aie", &self.mlir_aie, &patterns);
                }
            }
            Part::Aiebu => files.program("aiebu-asm", &self.aiebu),
        }
        files.0
    }

    pub fn aiecc_is_python(&self) -> bool {
        (self.aiecc.as_ref()).is_some_and(|aiecc| aiecc.extension().is_some_and(|it| it == "py"))
    }
}

#[derive(Default)]
struct Files(BTreeMap<String, PathBuf>);

impl Files {
    fn program(&mut self, label: &str, path: &Option<PathBuf>) {
        let Some(path) = path else { return };
        self.0.insert(label.to_owned(), path.clone());
        // XRT installs a wrapper script in front of each program.
        let unwrapped = path.with_file_name("unwrapped").join(label);
        if unwrapped.is_file() {
            self.0.insert(format!("unwrapped/{label}"), unwrapped);
        }
    }

    fn of_package(&mut self, name: &str, package: &Option<Package>, patterns: &[&str]) {
        let Some(Package { root, .. }) = package else {
            return;
        };
        let paths = patterns.iter().flat_map(|it| ThisMachine.glob(root, it));
        for path in paths.filter(|it| it.is_file()) {
            let relative = path.strip_prefix(root).unwrap_or(&path).display();
            self.0.insert(format!("{name}'s {relative}"), path.clone());
        }
    }
}
