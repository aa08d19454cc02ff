//! What a run of a C++ compiler depends on.

mod depfile;
mod preamble;
mod scan;
mod search;

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::cache::{Observation, Work, absolute, shown};
pub(super) use preamble::preamble;
#[cfg(feature = "cli")]
pub(crate) use scan::code_of;
use search::{Place, Search};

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

/// The files in what a compiler's `-MD` wrote.
pub(super) fn listed(depfile: &Path) -> Option<Vec<PathBuf>> {
    depfile::prerequisites(&fs::read(depfile).ok()?).filter(|it| !it.is_empty())
}

/// Makes `work` depend on the headers that the compiler read, on the absence of any that would
/// shadow them, and on the variables that compilers read.
///
/// If it ran behind a launcher, it may have read files that are not visible here.
pub(super) fn observe(
    work: &Work<'_>,
    listed: Option<Vec<PathBuf>>,
    arguments: &[OsString],
    is_launched: bool,
) {
    for name in PATH_VARIABLES.into_iter().chain(OTHER_VARIABLES) {
        work.observe(Observation::variable(name));
    }
    let Some(listed) = listed else {
        return work.do_not_keep("the compiler did not list the headers that it read");
    };
    let mut listed: Vec<_> = listed.iter().map(|it| absolute(it)).collect();
    let mut read = HashSet::new();
    listed.retain(|it| read.insert(it.clone()));
    let mut search = Search::new(arguments);
    if let Some(name) = arguments
        .iter()
        .find_map(|it| scan::untrackable(it.to_str()?))
        .or(search.unfollowed)
    {
        work.do_not_keep(format!("a flag uses `{name}`"));
    }

    for file in &listed {
        work.read(file);
        let Ok(source) = fs::read(file) else {
            if !is_launched {
                work.do_not_keep(format!("`{}` cannot be read", shown(file)));
            }
            continue;
        };
        let scan = scan::scan(&source);
        if let Some(name) = scan.untrackable {
            work.do_not_keep(format!("`{}` uses `{name}`", shown(file)));
        }
        search.add(file, scan);
    }
    if !search.expand_probes() {
        work.do_not_keep(format!("a header uses `{}`", scan::COMPUTED_PROBE));
    }
    for folder in environment_folders() {
        // The variable would name the same folder in another checkout.
        work.observe(match folder.is_absolute() {
            true => Observation::location(&absolute(&folder)),
            false => Observation::Here(absolute(Path::new("."))),
        });
    }
    for path in search.absolute_names() {
        work.observe(Observation::location(&path));
    }
    observe_places(work, search.places(&read), &read);
}

fn observe_places(work: &Work<'_>, places: HashSet<Place>, read: &HashSet<PathBuf>) {
    let digest = |path: &PathBuf| work.cache().digest(path).ok();
    let contents: HashSet<_> = read.iter().filter_map(digest).collect();
    // Most places are in a few folders, many of which do not exist.
    let mut missing_folders = HashSet::new();
    for Place { folder, file } in places {
        let parent = file.parent().unwrap_or(&file);
        if work.ignores(&folder) && work.ignores(&file) {
            continue;
        }
        if read.contains(&file) {
            // The header was found through one root but is stored under another, so pin both.
            if !work.share_a_root(&folder, &file) {
                work.observe(Observation::location(&folder));
                work.observe(Observation::location(&file));
            }
        } else if missing_folders.contains(parent) {
            continue;
        } else if digest(&file).is_some_and(|content| contents.contains(&content)) {
            // The depfile lists it by another path, or it was skipped as a copy of a listed header.
            work.read(&file);
        } else {
            let existence = Observation::existence(&file);
            if let Observation::NoFolder(_) = existence {
                missing_folders.insert(parent.to_owned());
            }
            work.observe(existence);
        }
    }
}

/// Whether the file at `path` gives `__has_include` a macro.
pub(crate) fn probes_by_macro(path: &Path) -> bool {
    let source = fs::read(path).unwrap_or_default();
    String::from_utf8_lossy(&source).contains("__has_include") && {
        let scan = scan::scan(&source);
        !scan.probes.is_empty() || scan.untrackable.is_some()
    }
}

fn environment_folders() -> Vec<PathBuf> {
    let lists = PATH_VARIABLES.into_iter().filter_map(env::var_os);
    let folders = |list: OsString| env::split_paths(&list).collect::<Vec<_>>();
    lists.flat_map(folders).collect()
}
