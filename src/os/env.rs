//! The one place that reads the environment, so that a build script can tell Cargo what to watch.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Mutex;

use crate::os::locked;

static READ: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());

/// The value of a variable, unless it is unset or empty.
pub(crate) fn var(name: &'static str) -> Option<OsString> {
    locked(&READ).insert(name);
    std::env::var_os(name).filter(|value| !value.is_empty())
}

pub(crate) fn text(name: &'static str) -> Option<String> {
    var(name).map(|value| value.to_string_lossy().into_owned())
}

/// A variable's value as an absolute path.
pub(crate) fn path(name: &'static str) -> Option<PathBuf> {
    std::path::absolute(var(name)?).ok()
}

/// The folders of a list such as `PATH`.
pub(crate) fn paths(name: &'static str) -> Vec<PathBuf> {
    var(name).map_or_else(Vec::new, |list| std::env::split_paths(&list).collect())
}

/// The program that a shell would start for `name`.
pub(crate) fn program(name: impl AsRef<std::ffi::OsStr>) -> Option<PathBuf> {
    let here = std::env::current_dir().unwrap_or_default();
    which::which_in(name, var("PATH"), here).ok()
}

/// Every variable that this process has asked for so far, whether or not it was set.
pub(crate) fn variables_read() -> Vec<&'static str> {
    let read = locked(&READ);
    read.iter().copied().collect()
}
