//! What a run of a C++ compiler depends on.

mod depfile;
mod scan;
mod search;

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use super::Work;
use super::explain::shown;
use super::observation::Observation;
use super::roots::absolute;
use search::Search;

/// Variables that add to a compiler's search path.
const PATH_VARIABLES: [&str; 3] = ["CPATH", "CPLUS_INCLUDE_PATH", "C_INCLUDE_PATH"];

/// Other variables that change what clang or GCC makes.
const OTHER_VARIABLES: [&str; 5] = [
    "CCC_OVERRIDE_OPTIONS",
    "COMPILER_PATH",
    "GCC_EXEC_PREFIX",
    "LIBRARY_PATH",
    "SOURCE_DATE_EPOCH",
];

/// A run of clang or GCC that has succeeded.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Compilation<'a> {
    /// What `-MD` wrote.
    pub depfile: &'a Path,
    /// The compiler's working directory.
    pub directory: &'a Path,
    /// Its arguments, in which `-I` and its like are looked for.
    pub arguments: &'a [OsString],
    /// Whether it ran behind a launcher, and so may have read files that are not to be seen here.
    pub launched: bool,
}

impl Work<'_> {
    /// The product depends on the headers that the compiler read, on those that would now be found
    /// in their stead, and on the variables that compilers read.
    pub fn compiled(&self, compilation: &Compilation<'_>) {
        for name in PATH_VARIABLES.into_iter().chain(OTHER_VARIABLES) {
            self.variable(name);
        }
        let text = fs::read(compilation.depfile).unwrap_or_default();
        let Some(listed) = depfile::prerequisites(&text).filter(|it| !it.is_empty()) else {
            return self.do_not_keep("the compiler did not list the headers that it read");
        };
        let full = |path: &PathBuf| absolute(&compilation.directory.join(path));
        let read: BTreeSet<_> = listed.iter().map(full).collect();
        let mut search = Search::new(compilation);
        let mut arguments = compilation.arguments.iter();
        if let Some(name) = arguments.find_map(|it| scan::untrackable(it.to_str()?)) {
            self.do_not_keep(format!("a flag uses `{name}`"));
        }

        for file in &read {
            self.read(file);
            let Ok(source) = fs::read(file) else {
                if !compilation.launched {
                    self.do_not_keep(format!("`{}` cannot be read", shown(file)));
                }
                continue;
            };
            let scan = scan::scan(&source);
            if let Some(name) = scan.untrackable {
                self.do_not_keep(format!("`{}` uses `{name}`", shown(file)));
            }
            search.add(file, scan);
        }
        for path in search.absolute_names() {
            self.observe(Observation::Location(path.clone(), path));
        }

        // A header may be listed under another spelling, or skipped as a copy of one that is listed.
        let digest = |path: &PathBuf| self.cache().digest(path).ok();
        let contents: HashSet<_> = read.iter().filter_map(digest).collect();
        for place in search.places(&read).difference(&read) {
            if digest(place).is_some_and(|content| contents.contains(&content)) {
                self.read(place);
            } else {
                self.looked_for(place);
            }
        }
    }
}
