//! The repository that a corpus file came from, at that file's commit.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::common::Outcome;
use crate::common::corpus::Entry;

pub struct Snapshot {
    git_dir: PathBuf,
    commit: String,
    paths: BTreeSet<String>,
}

impl Snapshot {
    pub fn of(entry: &Entry) -> Self {
        let repos = std::env::var_os("NPU_BUILD_CORPUS_REPOS")
            .expect("set NPU_BUILD_CORPUS_REPOS to the folder with each OWNER+NAME/repo");
        let git_dir = Path::new(&repos)
            .join(entry.repo.replace('/', "+"))
            .join("repo");
        let listing = git(&git_dir, &["ls-tree", "-r", "--name-only", &entry.commit]);
        Self {
            git_dir,
            commit: entry.commit.clone(),
            paths: listing.lines().map(Into::into).collect(),
        }
    }

    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.paths.iter().map(String::as_str)
    }

    pub fn find(&self, path: &str) -> Option<&str> {
        self.paths.get(path).map(String::as_str)
    }

    pub fn read(&self, path: &str) -> String {
        git(
            &self.git_dir,
            &["cat-file", "blob", &format!("{}:{path}", self.commit)],
        )
    }

    /// Copies a file to its place under `root`, and gives its text.
    pub fn write(&self, path: &str, root: &Path) -> String {
        let (text, copy) = (self.read(path), root.join(path));
        fs::create_dir_all(copy.parent().unwrap()).unwrap();
        fs::write(copy, &text).unwrap();
        text
    }
}

fn git(git_dir: &Path, arguments: &[&str]) -> String {
    let mut command = Command::new("git");
    Outcome::of(command.arg("--git-dir").arg(git_dir).args(arguments))
        .succeeds()
        .stdout
}
