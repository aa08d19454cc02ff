//! What the search for tools asks of a machine, which may be the one behind a launcher.

use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::os::{entries, env};

pub(crate) trait System {
    /// `None` if it is unset or empty.
    fn var(&self, name: &'static str) -> Option<OsString>;
    /// The existing paths below `root` that match `pattern`, sorted. `*` is any part of a name.
    fn glob(&self, root: &Path, pattern: &str) -> Vec<PathBuf>;
    /// The absolute path without links, if there is such a file.
    fn resolve(&self, path: &Path) -> Option<PathBuf>;
    fn is_folder(&self, path: &Path) -> bool;
    fn is_program(&self, path: &Path) -> bool;
    /// Whether it belongs to us or to root.
    fn is_trusted(&self, path: &Path) -> bool;

    fn path_var(&self, name: &'static str) -> Option<PathBuf> {
        std::path::absolute(self.var(name)?).ok()
    }

    fn search_path(&self) -> Vec<PathBuf> {
        self.var("PATH")
            .iter()
            .flat_map(std::env::split_paths)
            .collect()
    }

    /// The first of `folders` that has the program `name`, joined with it.
    fn program_in(&self, folders: &[PathBuf], name: &Path) -> Option<PathBuf> {
        let mut files = folders
            .iter()
            .flat_map(|it| std::path::absolute(it.join(name)));
        files.find(|file| self.is_program(file))
    }
}

pub(crate) struct ThisMachine;

impl System for ThisMachine {
    fn var(&self, name: &'static str) -> Option<OsString> {
        super::drop_ins::look_past(name, env::var(name)?)
    }

    fn glob(&self, root: &Path, pattern: &str) -> Vec<PathBuf> {
        pattern
            .split('/')
            .fold(vec![root.to_owned()], |paths, step| {
                let below = |path: &PathBuf| -> Vec<_> {
                    if !step.contains('*') {
                        return Vec::from_iter(Some(path.join(step)).filter(|it| it.exists()));
                    }
                    let names = names_in(path).into_iter().filter(|it| matches(step, it));
                    names.map(|name| path.join(name)).collect()
                };
                paths.iter().flat_map(below).collect()
            })
    }

    fn resolve(&self, path: &Path) -> Option<PathBuf> {
        path.canonicalize().ok()
    }

    fn is_folder(&self, path: &Path) -> bool {
        path.is_dir()
    }

    fn is_program(&self, path: &Path) -> bool {
        path.metadata()
            .is_ok_and(|it| it.is_file() && it.mode() & 0o111 != 0)
    }

    fn is_trusted(&self, path: &Path) -> bool {
        let owners = [0, nix::unistd::geteuid().as_raw()];
        path.symlink_metadata()
            .is_ok_and(|it| owners.contains(&it.uid()))
    }
}

/// Sorted, and empty if there is no such folder.
pub(crate) fn names_in(folder: &Path) -> Vec<String> {
    let mut names: Vec<_> = entries(folder)
        .flat_map(|it| it.file_name().into_string())
        .collect();
    names.sort();
    names
}

fn matches(pattern: &str, name: &str) -> bool {
    let Some((head, tail)) = pattern.split_once('*') else {
        return pattern == name;
    };
    name.strip_prefix(head).is_some_and(|rest| {
        (0..=rest.len()).any(|skip| rest.get(skip..).is_some_and(|rest| matches(tail, rest)))
    })
}
