//! Which files of an installation reach which outputs.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::package::names_in;
use super::{Installation, Package};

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
    /// As the probe behind a launcher reports it, and as an explanation of a cache miss shows it.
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
                let own = self.mlir_aie.as_ref().and_then(Package::aiecc);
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
        // XRT's programs are scripts in front of the real ones.
        let unwrapped = path.with_file_name("unwrapped").join(label);
        if unwrapped.is_file() {
            self.0.insert(format!("unwrapped/{label}"), unwrapped);
        }
    }

    fn of_package(&mut self, name: &str, package: &Option<Package>, patterns: &[&str]) {
        let Some(Package { root, .. }) = package else {
            return;
        };
        for relative in patterns.iter().flat_map(|pattern| expand(root, pattern)) {
            let path = root.join(&relative);
            if path.is_file() {
                self.0
                    .insert(format!("{name}'s {}", relative.display()), path);
            }
        }
    }
}

/// The paths below `root` that a pattern allows, where `*` stands for any part of a name.
fn expand(root: &Path, pattern: &str) -> Vec<PathBuf> {
    pattern
        .split('/')
        .fold(vec![PathBuf::new()], |paths, step| {
            let names = |path: &PathBuf| match step.contains('*') {
                true => names_in(&root.join(path)),
                false => vec![step.to_owned()],
            };
            let below = |path: &PathBuf| {
                let names = names(path).into_iter().filter(|name| matches(step, name));
                names.map(|name| path.join(name)).collect::<Vec<_>>()
            };
            paths.iter().flat_map(below).collect()
        })
}

fn matches(pattern: &str, name: &str) -> bool {
    let Some((head, tail)) = pattern.split_once('*') else {
        return pattern == name;
    };
    name.strip_prefix(head).is_some_and(|rest| {
        (0..=rest.len()).any(|skip| rest.get(skip..).is_some_and(|rest| matches(tail, rest)))
    })
}
