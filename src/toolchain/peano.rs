//! Peano, the compiler for the cores.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::{Identity, Invocation, Tools};
use crate::diagnostic::{Diagnostic, Result};
use crate::target::Generation;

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

#[derive(Debug, Default)]
pub(crate) struct Compiled {
    /// The source and its headers, but not those that [`Peano::identity`] covers behind a launcher.
    pub files_read: Vec<PathBuf>,
    pub warnings: Vec<Diagnostic>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Peano<'a> {
    tools: &'a Tools,
}

/// Every `output` is to be in a [`Tools::work_folder`]. In a dry run, none is written.
impl Peano<'_> {
    /// Covers `compile`, `rename` and `archive`, and nothing of aiecc's.
    pub fn identity(&self) -> Identity {
        todo!("{:?}", self.tools)
    }

    /// The release, if it was installed from a wheel.
    pub fn version(&self) -> Option<&str> {
        todo!()
    }

    /// The flags that we add, for a cache key. They hold no path.
    pub fn fixed_flags(&self, compile: &Compile<'_>) -> Vec<String> {
        todo!("{compile:?}")
    }

    /// The folders searched for headers before Peano's own, in order, as far as we can see them.
    pub fn search_path(&self, compile: &Compile<'_>) -> Vec<PathBuf> {
        todo!("{compile:?}")
    }

    /// The command without its launcher, for compile_commands.json.
    pub fn command(&self, compile: &Compile<'_>, output: &Path) -> Invocation {
        todo!("{compile:?} {output:?}")
    }

    pub fn compile(&self, compile: &Compile<'_>, output: &Path) -> Result<Compiled> {
        todo!("{compile:?} {output:?}")
    }

    /// Renames symbols in place, in an object, an archive or LLVM IR as text.
    pub fn rename(&self, output: &Path, renames: &BTreeMap<String, String>) -> Result<()> {
        todo!("{output:?} {renames:?}")
    }

    /// Makes an archive of objects, and of the members of any archives among them.
    pub fn archive(&self, members: &[PathBuf], output: &Path) -> Result<()> {
        todo!("{members:?} {output:?}")
    }
}
