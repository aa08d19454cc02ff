//! A checkout of a small design, with doubles of the tools.

use std::ffi::OsString;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use crate::common::doubles::{Doubles, SCALE_DESIGN};
use crate::common::{Outcome, Sandbox};

/// The tools that a build starts.
pub const NOTHING: &[&str] = &[];
pub const COMPILER: &[&str] = &["clang++"];
pub const AIECC: &[&str] = &["aiecc"];
pub const BOTH: &[&str] = &["aiecc", "clang++"];

/// A kernel that starts with `head`, and whose code depends on `FACTOR`.
pub fn kernel(head: &str) -> String {
    format!("{head}\nextern \"C\" void scale(int *in, int *out) {{ *out = FACTOR * *in; }}\n")
}

pub fn factor(value: impl std::fmt::Display) -> String {
    format!("#define FACTOR {value}\n")
}

#[derive(Clone)]
pub struct Project {
    pub sandbox: Arc<Sandbox>,
    pub tools: Arc<Doubles>,
    pub folder: PathBuf,
    pub cache: PathBuf,
    /// What every build is given.
    pub arguments: Vec<String>,
    pub variables: Vec<(&'static str, OsString)>,
}

impl Project {
    /// `scale.cc` includes `factor.h`, which is in `include`. `first` is searched before that.
    pub fn new() -> Self {
        let sandbox = Arc::new(Sandbox::new());
        let arguments = ["scale.mlir", "scale.cc", "-Ifirst", "-Iinclude"];
        let project = Self {
            tools: Arc::new(Doubles::new(&sandbox)),
            folder: sandbox.path(""),
            cache: sandbox.outside("cache"),
            arguments: arguments.map(String::from).into(),
            variables: Vec::new(),
            sandbox,
        };
        project.write("scale.mlir", SCALE_DESIGN);
        project.write("scale.cc", kernel("#include \"factor.h\""));
        project.write("first/unused.h", "");
        project.write("include/factor.h", factor(3));
        project
    }

    /// The same, built once.
    pub fn built() -> Self {
        let project = Self::new();
        project.starts(&[], BOTH);
        project
    }

    /// Without the checks, whose compile for the host would be one more entry.
    pub fn unchecked() -> Self {
        let mut project = Self::new();
        project.arguments.push("--no-check".into());
        project
    }

    /// Another checkout, with the same tools and the same cache.
    pub fn copy(&self, name: &str) -> Self {
        let folder = self.sandbox.outside(name);
        copy(&self.folder, &folder);
        _ = fs::remove_dir_all(folder.join("build"));
        Self {
            folder,
            ..self.clone()
        }
    }

    /// Another checkout, with an empty cache of its own.
    pub fn colleague(&self, name: &str) -> Self {
        Self {
            cache: self.sandbox.outside(&format!("cache of {name}")),
            ..self.copy(name)
        }
    }

    pub fn with(&self, name: &'static str, value: impl Into<OsString>) -> Self {
        let mut project = self.clone();
        project.variables.push((name, value.into()));
        project
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.join(name)
    }

    pub fn write(&self, name: impl AsRef<Path>, contents: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    pub fn replace(&self, name: &str, old: &str, new: &str) {
        let text = fs::read_to_string(self.path(name)).unwrap();
        assert!(text.contains(old), "no `{old}` in {name}");
        self.write(name, text.replace(old, new));
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.tools.command(&self.sandbox, arguments);
        command.current_dir(&self.folder);
        command.env("NPU_BUILD_CACHE", &self.cache);
        command.envs(self.variables.iter().cloned());
        command
    }

    pub fn building(&self, more: &[&str]) -> Command {
        let mut command = self.command(&["build", "--explain"]);
        command.args(&self.arguments).args(more);
        command
    }

    #[track_caller]
    pub fn build(&self, more: &[&str]) -> Outcome {
        Outcome::of(&mut self.building(more)).succeeds()
    }

    /// Builds, and asserts that exactly these tools did any work.
    #[track_caller]
    pub fn starts(&self, more: &[&str], tools: &[&str]) -> Outcome {
        self.tools.take_starts();
        let outcome = self.build(more);
        assert_eq!(self.tools.take_tools(), tools, "{}", outcome.stderr);
        outcome
    }

    /// Asserts that a build starts these tools for this reason, and that the next is a hit.
    #[track_caller]
    pub fn misses(&self, more: &[&str], tools: &[&str], reason: &str) {
        self.starts(more, tools).mentions(&[reason]);
        self.starts(more, NOTHING);
    }

    /// Asserts that a build gives what one without the cache gives.
    #[track_caller]
    pub fn is_right(&self, more: &[&str]) {
        let log = self.build(more).stderr;
        assert!(self.outputs("build") == self.uncached(more), "stale: {log}");
    }

    pub fn uncached(&self, more: &[&str]) -> [Vec<u8>; 2] {
        let folder = self.sandbox.outside("uncached");
        let folder = folder.to_str().unwrap();
        self.build(&[more, &["--no-cache", "-o", folder]].concat());
        self.outputs(folder)
    }

    pub fn outputs(&self, folder: &str) -> [Vec<u8>; 2] {
        ["scale.xclbin", "scale.insts.bin"].map(|it| fs::read(self.path(folder).join(it)).unwrap())
    }

    /// Runs `npu-build cache --json ...`.
    pub fn upkeep(&self, arguments: &[&str]) -> Outcome {
        Outcome::of(self.command(&["cache", "--json"]).args(arguments))
    }

    #[track_caller]
    pub fn stat(&self, name: &str) -> u64 {
        let stats = self.upkeep(&["stats"]).succeeds().json();
        stats[name].as_u64().unwrap()
    }
}

pub fn copy(from: &Path, to: &Path) {
    Outcome::of(Command::new("cp").arg("-a").args([from, to])).succeeds();
}

pub fn append(path: &Path, text: &str) {
    let mut file = fs::File::options().append(true).open(path).unwrap();
    file.write_all(text.as_bytes()).unwrap();
}

/// Changes a file, and leaves its size, inode and modification time as they were.
pub fn edit_unseen(path: &Path, old: &str, new: &str) {
    assert_eq!(old.len(), new.len());
    let modified = path.metadata().unwrap().modified().unwrap();
    fs::write(path, fs::read_to_string(path).unwrap().replace(old, new)).unwrap();
    let file = fs::File::open(path).unwrap();
    file.set_modified(modified).unwrap();
}

/// The regular files at any depth.
pub fn files_below(folder: &Path) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(folder).sort_by_file_name();
    let files = entries
        .into_iter()
        .flatten()
        .filter(|it| it.file_type().is_file());
    files.map(walkdir::DirEntry::into_path).collect()
}
