//! What a run of a C++ compiler depends on.
//!
//! A depfile lists the headers that were found. It leaves out the places where the compiler looked
//! first and found none, though a new file there changes the result. Those are worked out here.

use std::collections::{BTreeSet, HashSet};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use super::explain::shown;
use super::observation::Observation;
use super::roots::absolute;
use super::scan::{self, Request};
use super::{Work, depfile};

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
            let folder = file.parent().unwrap_or(file);
            for request in scan.requests {
                search.ask(request, folder);
            }
            if scan.computed {
                search.computing.insert(folder.to_owned());
            }
        }
        search.complete(&read);
        for place in search.places(&read).difference(&read) {
            self.looked_for(place);
        }
        for (request, _) in &search.requests {
            let path = PathBuf::from(&request.name);
            if path.is_absolute() {
                self.observe(Observation::Location(path.clone(), path));
            }
        }
    }
}

/// The compiler's search for headers, replayed.
#[derive(Default)]
struct Search {
    /// The folders of `-I`, in order.
    ordered: Vec<PathBuf>,
    /// All other folders, which are taken to come first, since their order is not known.
    unordered: BTreeSet<PathBuf>,
    /// Each with the folder of the file that asks, if the search starts there.
    requests: HashSet<(Request, Option<PathBuf>)>,
    /// The folders of files that name a header through a macro.
    computing: BTreeSet<PathBuf>,
}

impl Search {
    fn new(compilation: &Compilation<'_>) -> Self {
        let mut search = Self::default();
        let full = |path: &OsStr| absolute(&compilation.directory.join(path));
        let mut arguments = compilation.arguments.iter().map(OsString::as_os_str);
        while let Some(argument) = arguments.next() {
            let mut operand =
                |flag: &str| match argument.as_bytes().strip_prefix(flag.as_bytes())? {
                    [] => arguments.next(),
                    joined => Some(OsStr::from_bytes(joined)),
                };
            if let Some(folder) = operand("-I") {
                search.ordered.push(full(folder));
            } else if let Some(folder) =
                (["-iquote", "-isystem", "-idirafter"].into_iter()).find_map(&mut operand)
            {
                search.unordered.insert(full(folder));
            } else if let Some(name) = ["-include", "-imacros"].into_iter().find_map(operand) {
                let request = Request {
                    name: name.display().to_string(),
                    quoted: true,
                    next: false,
                };
                if Path::new(name).is_relative() {
                    search.ask(request, &full(OsStr::new(".")));
                }
            }
        }
        for list in PATH_VARIABLES.into_iter().filter_map(env::var_os) {
            (search.unordered).extend(env::split_paths(&list).map(|it| full(it.as_os_str())));
        }
        search
    }

    fn ask(&mut self, request: Request, from: &Path) {
        let beside = request.quoted.then(|| from.to_owned());
        self.requests.insert((request, beside));
    }

    /// Works out the compiler's own folders, and the names that macros gave, from what was found.
    fn complete(&mut self, read: &BTreeSet<PathBuf>) {
        let names: HashSet<_> = (self.requests.iter().filter(|(it, _)| !it.quoted))
            .map(|(request, _)| Path::new(&request.name))
            .collect();
        for (folder, name) in read.iter().flat_map(|file| splits(file)) {
            if names.contains(name) && !self.ordered.iter().any(|it| it == folder) {
                self.unordered.insert(folder.to_owned());
            }
        }
        for from in std::mem::take(&mut self.computing) {
            for (folder, name) in read.iter().flat_map(|file| splits(file)) {
                if self.unordered.contains(folder) || self.ordered.iter().any(|it| it == folder) {
                    let request = Request {
                        name: name.display().to_string(),
                        quoted: true,
                        next: false,
                    };
                    self.ask(request, &from);
                }
            }
        }
    }

    /// Everywhere that the compiler may have looked.
    fn places(&self, read: &BTreeSet<PathBuf>) -> BTreeSet<PathBuf> {
        let mut places = BTreeSet::new();
        for (request, beside) in &self.requests {
            let mut look = |folder: &PathBuf| {
                let place = absolute(&folder.join(&request.name));
                let found = !request.next && read.contains(&place);
                places.insert(place);
                found
            };
            if beside.as_ref().is_some_and(&mut look) {
                continue;
            }
            self.unordered.iter().for_each(|folder| _ = look(folder));
            // A folder that is a system folder too loses its place in the order.
            _ = (self.ordered.iter()).any(|it| look(it) && !self.unordered.contains(it));
        }
        places
    }
}

/// Each way to cut a path into a folder and a name within it.
fn splits(path: &Path) -> impl Iterator<Item = (&Path, &Path)> {
    (path.ancestors().skip(1)).filter_map(|folder| Some((folder, path.strip_prefix(folder).ok()?)))
}
