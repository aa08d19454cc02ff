//! Peano, the compiler for the cores.

mod ir;
mod precompiling;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::find::{Installation, Package, Part};
use super::launcher::Access;
use super::messages::{compiler_diagnostics, compiler_failure, quoting};
use super::{Identity, Tools};
use crate::arch::Generation;
use crate::cache::absolute;
use crate::diagnostic::{Diagnostic, Error, ErrorKind, Result};
use crate::os::Invocation;

const CXX_FLAGS: &[&str] = &[
    "-x",
    "c++",
    "-std=c++20",
    // Without it, aie_api includes a header that only Vitis has.
    "-D__AIE_API_AIE_ADF_HPP__",
    "-Wno-missing-template-arg-list-after-template-kw",
];
const C_FLAGS: &[&str] = &["-x", "c", "-std=gnu17"];
const COMMON_FLAGS: &[&str] = &[
    "-O2",
    "-DNDEBUG",
    // These let the link drop what no core calls.
    "-ffunction-sections",
    "-fdata-sections",
    // aie_api triggers these warnings.
    "-Wno-parentheses",
    "-Wno-attributes",
    "-Wno-macro-redefined",
    "-Wno-empty-body",
    "-Wno-unknown-warning-option",
];
/// Peano has taken this flag since June 2025. With it, aiecc can check the size of a core's stack.
const STACK_SIZES: (&str, &str) = ("20250701", "-fstack-size-section");

/// One source to compile. Relative paths start from the working directory.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Compile<'a> {
    /// C if it ends in `.c`, and otherwise C++.
    pub source: &'a Path,
    pub generation: Generation,
    pub defines: &'a [String],
    pub includes: &'a [PathBuf],
    pub flags: &'a [String],
    /// Gives LLVM IR, for `link_with_mode = "merge"`, in place of an object.
    pub merge: bool,
}

#[derive(Debug)]
pub(crate) struct Compiled {
    /// Lists the files that were read. It lies beside the output.
    pub depfile: PathBuf,
    pub warnings: Vec<Diagnostic>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Peano<'a> {
    tools: &'a Tools,
    installation: &'a Installation,
    package: &'a Package,
}

impl Tools {
    /// Fails with `Unavailable`, and says how to get it.
    pub fn peano(&self) -> Result<Peano<'_>> {
        let installation = self.installation()?;
        let missing = || match installation.aiecc {
            Some(_) => self.missing("Peano (llvm-aie)", "PEANO_INSTALL_DIR"),
            None => self.missing(
                "aiecc or Peano",
                "MLIR_AIE_INSTALL_DIR and PEANO_INSTALL_DIR",
            ),
        };
        Ok(Peano {
            tools: self,
            installation,
            package: installation.peano.as_ref().ok_or_else(missing)?,
        })
    }
}

/// Every `output` must be in a [`Tools::work_folder`].
impl<'a> Peano<'a> {
    /// Covers `compile` and `archive`. It does not depend on mlir-aie.
    pub fn identity(&self) -> Identity {
        self.tools.identity(&[Part::Compiler])
    }

    /// Covers `rename` as well.
    pub fn renaming_identity(&self) -> Identity {
        self.tools.identity(&[Part::Compiler, Part::Linker])
    }

    /// The release, if it was installed from a wheel.
    pub fn version(&self) -> Option<&'a str> {
        self.package.version.as_deref()
    }

    pub fn root(&self) -> &'a Path {
        &self.package.root
    }

    /// The installed folders that headers come from, each under a label.
    pub fn folders(&self) -> Vec<(&'static str, &'a Path)> {
        let mlir_aie = self.installation.mlir_aie.iter();
        let mlir_aie = mlir_aie.map(|package| ("mlir-aie's folder", &*package.root));
        mlir_aie.chain([("Peano's folder", self.root())]).collect()
    }

    /// The flags that we add, for a cache key. They hold no path.
    pub fn fixed_flags(&self, compile: &Compile<'_>) -> Vec<String> {
        let is_c = compile.source.extension().is_some_and(|it| it == "c");
        let language = if is_c { C_FLAGS } else { CXX_FLAGS };
        let kind: &[_] = if compile.merge {
            &["-S", "-emit-llvm"]
        } else {
            &["-c"]
        };
        let date = self.package.release().and_then(|it| it.split('.').nth(3));
        let stack_sizes = date
            .filter(|&date| date >= STACK_SIZES.0)
            .map(|_| STACK_SIZES.1);
        let architecture = compile.generation.facts().architecture;
        let flags = [language, COMMON_FLAGS, stack_sizes.as_slice(), kind].concat();
        std::iter::once(format!("--target={architecture}-none-unknown-elf"))
            .chain(flags.into_iter().map(str::to_owned))
            .collect()
    }

    /// The command without its launcher, for compile_commands.json.
    pub fn command(&self, compile: &Compile<'_>, output: &Path) -> Invocation {
        let command = self.command_without_files(compile);
        command.arg(absolute(compile.source)).arg("-o").arg(output)
    }

    fn command_without_files(&self, compile: &Compile<'_>) -> Invocation {
        let source = absolute(compile.source);
        let mut command = Invocation::new(self.package.bin().join("clang++"))
            .args(self.fixed_flags(compile))
            .args(compile.flags);
        for define in compile.defines {
            command = command.joined("-D", define);
        }
        let own = self.installation.mlir_aie.iter().flat_map(|package| {
            let tables = compile.generation.facts().architecture.to_uppercase();
            let root = &package.root;
            [
                root.join("include"),
                root.join("aie_runtime_lib").join(tables),
            ]
        });
        for folder in compile.includes.iter().map(|it| absolute(it)).chain(own) {
            command = command.joined("-I", folder);
        }
        // `__FILE__` is then the same in every checkout.
        if let Some(folder) = source
            .parent()
            .and_then(Path::to_str)
            .filter(|it| !it.contains('='))
        {
            command = command.arg(format!("-fmacro-prefix-map={folder}/="));
        }
        command
    }

    pub fn compile(&self, compile: &Compile<'_>, output: &Path) -> Result<Compiled> {
        self.run_compiler(self.command(compile, output), compile, output)
    }

    fn run_compiler(
        &self,
        command: Invocation,
        compile: &Compile<'_>,
        output: &Path,
    ) -> Result<Compiled> {
        let depfile = output.with_added_extension("d");
        let mut command = command
            .args(["-MD", "-MF"])
            .arg(&depfile)
            .writes([output, &depfile]);
        let mut access = beside(output);
        if self.tools.is_launched() {
            let here = absolute(Path::new("."));
            access.read = self.tools.project_folders(compile.source);
            access
                .read
                .extend(compile.includes.iter().map(|it| absolute(it)));
            command = command.current_dir(here);
        }
        let outcome = self.tools.run(command, access)?;
        if !outcome.succeeded() {
            return Err(self.with_advice(compiler_failure(compile.source, &outcome)));
        }
        if !output.is_file() {
            let source = compile.source.display();
            let message = format!("Peano reported success for `{source}`, but wrote no object");
            return Err(quoting(
                Error::new(ErrorKind::Build, message),
                &outcome.log(),
            ));
        }
        if compile.merge {
            edit(output, ir::inlinable)?;
        }
        let warnings = compiler_diagnostics(&outcome.log());
        Ok(Compiled { depfile, warnings })
    }

    fn with_advice(&self, error: Error) -> Error {
        let cause = error.message();
        let lacks_header = cause.contains("file not found") || cause.contains("No such file");
        if lacks_header && cause.contains("aie_api/") {
            error.help("aie_api comes with mlir-aie: `npu-build doctor` shows which one was found")
        } else if lacks_header && self.tools.is_launched() {
            error
                .help("name the header's folder with -I; the compiler must see it at the same path")
        } else if lacks_header {
            error.help("name the header's folder with -I")
        } else if cause.contains("unknown target triple") {
            let root = self.root().display();
            error.help(format!(
                "`{root}` is another clang; set PEANO_INSTALL_DIR to llvm-aie"
            ))
        } else {
            error
        }
    }

    /// Renames symbols in place, in an object, an archive or LLVM IR as text.
    pub fn rename(&self, output: &Path, renames: &BTreeMap<String, String>) -> Result<()> {
        let is_binary = |bytes: Vec<u8>| bytes.contains(&0);
        if !fs::read(output).map_or(true, is_binary) {
            return edit(output, |text| ir::renamed(text, renames));
        }
        let flags = renames
            .iter()
            .map(|(old, new)| format!("--redefine-sym={old}={new}"));
        let objcopy = self.utility("llvm-objcopy", &self.installation.objcopy)?;
        self.run_utility(objcopy.args(flags).arg(output), beside(output))
    }

    /// Makes an archive of objects, and of the members of any archives among them.
    pub fn archive(&self, members: &[PathBuf], output: &Path) -> Result<()> {
        // `q` keeps members of the same name apart, and would keep those of an older archive too.
        let _ = fs::remove_file(output);
        let members: Vec<_> = members.iter().map(|member| absolute(member)).collect();
        let mut access = beside(output);
        let elsewhere = members.iter().filter_map(|member| member.parent());
        let elsewhere = elsewhere.filter(|&folder| Some(folder) != output.parent());
        access.read.extend(elsewhere.map(Path::to_owned));
        let archiver = self.utility("llvm-ar", &self.installation.archiver)?;
        self.run_utility(
            archiver
                .arg("qcsL")
                .arg(output)
                .args(members)
                .writes([output]),
            access,
        )
    }

    fn utility(&self, name: &str, path: &Option<PathBuf>) -> Result<Invocation> {
        path.as_ref().map(Invocation::new).ok_or_else(|| {
            let message = format!("found no `{name}`{}", self.tools.location());
            Error::new(ErrorKind::Unavailable, message)
                .help("install your distribution's `llvm` package, or run `npu-build setup`")
        })
    }

    fn run_utility(&self, command: Invocation, access: Access) -> Result<()> {
        let program = command.program.clone();
        let outcome = self.tools.run(command, access)?;
        if outcome.succeeded() {
            return Ok(());
        }
        let message = format!("`{}` {}", program.display(), outcome.ending());
        Err(quoting(
            Error::new(ErrorKind::Build, message),
            &outcome.log(),
        ))
    }
}

impl Tools {
    /// The folders from which a source may take files by a relative path.
    pub(super) fn project_folders(&self, source: &Path) -> Vec<PathBuf> {
        let source = absolute(source);
        let marks = ["npu.toml", "Cargo.toml", ".git"];
        let is_project = |folder: &&Path| marks.iter().any(|mark| folder.join(mark).exists());
        let real = source.canonicalize().unwrap_or_default();
        let folders = source.ancestors().skip(1).filter(is_project);
        let folders = folders.chain(source.parent()).chain(real.parent());
        let folders = folders.chain(self.settings.near.iter().map(PathBuf::as_path));
        folders.chain([Path::new(".")]).map(absolute).collect()
    }
}

fn beside(output: &Path) -> Access {
    Access::writing(output.parent().unwrap_or(output))
}

fn edit(file: &Path, change: impl FnOnce(&str) -> String) -> Result<()> {
    let text = fs::read_to_string(file).map_err(|cause| Error::io("read", file, cause))?;
    fs::write(file, change(&text)).map_err(|cause| Error::io("write", file, cause))
}
