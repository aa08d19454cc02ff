//! One kernel file, and how it is to be compiled.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::{Path, PathBuf};

use super::CompileOptions;
use super::headers::probes_by_macro;
use crate::cache::Key;
use crate::tools::preprocessor::{self, Role};

/// A file that defines functions which a design calls: C++ or C, or a ready object or archive.
///
/// It is matched to the design's `link_with` names by its stem, then by the symbols it defines.
///
/// ```
/// use npu_build::Kernel;
///
/// // One source, compiled twice.
/// let small = Kernel::new("mm.cc").define("DIM_M", 32).object("mm_32.o");
/// let large = Kernel::new("mm.cc").define("DIM_M", 64).object("mm_64.o");
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Kernel {
    pub(crate) path: PathBuf,
    pub(crate) options: CompileOptions,
    /// The `link_with` name that it provides, if the user gave one.
    pub(crate) object: Option<String>,
    /// The prefix for every symbol that it defines and that is not in `renames`.
    pub(crate) prefix: Option<String>,
    /// From a symbol's name in the source to its name in the design.
    pub(crate) renames: BTreeMap<String, String>,
}

impl Kernel {
    /// The kernel in the file at `path`.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self {
            path: path.into(),
            options: CompileOptions::default(),
            object: None,
            prefix: None,
            renames: BTreeMap::new(),
        }
    }

    /// Defines a macro, as `-DNAME=VALUE` does.
    pub fn define(mut self, name: &str, value: impl Display) -> Self {
        self.options.defines.push(format!("{name}={value}"));
        self
    }

    /// Searches a folder for headers, as `-I` does.
    pub fn include(mut self, folder: impl Into<PathBuf>) -> Self {
        self.options.includes.push(folder.into());
        self
    }

    /// Passes flags to Peano. Of these, the simulator's compiler gets only the preprocessor's.
    ///
    /// `@FILE` stands for the flags in that file.
    pub fn flags(mut self, flags: impl IntoIterator<Item: Into<String>>) -> Self {
        self.options.extend(flags, Path::new(""));
        self
    }

    /// Says which `link_with` name it serves. Kernels with the same name go into one archive.
    pub fn object(mut self, name: impl Into<String>) -> Self {
        self.object = Some(name.into());
        self
    }

    /// Puts `prefix` before every symbol that it defines. IRON's hash prefixes need no such help.
    pub fn prefix(mut self, prefix: impl Into<String>) -> Self {
        self.prefix = Some(prefix.into());
        self
    }

    /// Gives the function `from` the name `to`, by which the design calls it.
    pub fn rename(mut self, from: impl Into<String>, to: impl Into<String>) -> Self {
        self.renames.insert(from.into(), to.into());
        self
    }

    /// Whether it names the same file as `other`, and no different object.
    #[cfg(feature = "cli")]
    pub(crate) fn amends(&self, other: &Self) -> bool {
        let place = |it: &Self| it.path.canonicalize().unwrap_or_else(|_| it.path.clone());
        let by_stem = Path::new(&self.name()).with_extension("o");
        let serves = other.object.as_deref().map_or(&*by_stem, Path::new);
        let is_same_object = self
            .object
            .as_ref()
            .is_none_or(|it| Path::new(it) == serves);
        place(self) == place(other) && is_same_object
    }

    /// Takes the options of `other`, which win over its own.
    #[cfg(feature = "cli")]
    pub(crate) fn amend(&mut self, other: &Self) {
        self.options = other.options.over(&self.options);
        self.object = other.object.clone().or(self.object.take());
        self.prefix = other.prefix.clone().or(self.prefix.take());
        self.renames.extend(other.renames.clone());
    }

    /// The file's name, for progress and messages.
    pub(crate) fn name(&self) -> String {
        let name = self.path.file_name().unwrap_or(self.path.as_os_str());
        name.to_string_lossy().into_owned()
    }

    /// Its name, with the object's name to tell apart several uses of one source.
    pub(crate) fn title(&self) -> String {
        match &self.object {
            Some(object) => format!("{} for {object}", self.name()),
            None => self.name(),
        }
    }

    /// Adds the source and its compile options to the key.
    pub(super) fn add_to(&self, key: &mut Key) {
        let CompileOptions {
            defines,
            includes,
            flags,
            flags_as_written: _,
            flag_files: _,
        } = &self.options;
        key.file("the source", &self.path)
            .list("the defines", defines)
            .list("the flags", flags)
            .distrust_old_entries(probes_by_macro);
        for folder in includes {
            key.folder("an include folder", folder);
        }
        let may_be_path =
            |it: &String| !it.starts_with('-') || it.starts_with("-i") || it.contains('/');
        // Release 0.1.0 overlooked these, so its entries may not notice a new header.
        let was_overlooked = preprocessor::flags(flags).any(|it| {
            it.name.starts_with("--")
                || matches!(it.role, Role::FolderPart | Role::Setup | Role::PassedOn)
        });
        if was_overlooked {
            key.value("the search for headers", "by every flag");
        }
        if was_overlooked || flags.iter().any(may_be_path) {
            key.folder("the working directory", Path::new("."));
        }
    }
}

/// What a kernel's source is written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Language {
    C,
    Cxx,
}

impl Language {
    /// By the file's extension, as compilers go.
    pub fn of(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()? {
            "c" => Some(Self::C),
            other => ["c", "cc", "cpp", "cxx", "c++"]
                .contains(&&*other.to_lowercase())
                .then_some(Self::Cxx),
        }
    }
}
