//! Works out where a compiler looked for headers.
//!
//! A depfile lists the headers that were found. It leaves out the places where the compiler looked
//! first and found none, though a new file there changes the result.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::environment_folders;
use super::scan::{Request, Scan, identifier};
use crate::cache::absolute;
use crate::tools::preprocessor::{Role, all_flags};

/// A file that was looked for, and the folder that the search started from.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Place {
    pub folder: PathBuf,
    pub file: PathBuf,
}

/// The compiler's search for headers, replayed.
#[derive(Default)]
pub(super) struct Search {
    /// The folders of `-I`, in order.
    ordered: Vec<PathBuf>,
    /// All other folders. Their order is not known, so all are assumed to be searched first.
    unordered: BTreeSet<PathBuf>,
    /// Each request, with the including file's folder if the search starts there.
    requests: HashSet<(Request, Option<PathBuf>)>,
    /// The folders of files that name a header through a macro.
    computing: BTreeSet<PathBuf>,
    /// Each macro that `__has_include` is given, with the folder of the file that asks.
    probes: BTreeSet<(String, PathBuf)>,
    /// Every definition of every macro, whether or not its condition holds.
    macros: Vec<(String, String)>,
    /// A flag that changes the search in a way that cannot be replayed.
    pub unfollowed: Option<&'static str>,
}

impl Search {
    pub fn new(arguments: &[OsString]) -> Self {
        let mut search = Self::default();
        for flag in all_flags(arguments) {
            let (path, text) = (Path::new(flag.value), flag.value.to_string_lossy());
            let is_in_sysroot = text.starts_with('=') || text.starts_with("$SYSROOT");
            match flag.role {
                Role::Define if let Some((name, body)) = text.split_once('=') => {
                    search.macros.push((name.to_owned(), format!(" {body}")));
                }
                Role::Define | Role::Undefine | Role::PassedOn | Role::Other => {}
                Role::Header if path.is_absolute() => {}
                Role::Header => search.ask(Request::quoted(flag.value), &absolute(Path::new("."))),
                Role::Folder if !is_in_sysroot => search.ordered.push(absolute(path)),
                Role::SystemFolder | Role::OtherFolder if !is_in_sysroot => {
                    search.unordered.insert(absolute(path));
                }
                _ => search.unfollowed = Some(flag.name),
            }
        }
        let folders = environment_folders();
        (search.unordered).extend(folders.iter().map(|it| absolute(it)));
        search
    }

    /// Adds the requests and macros of a file that was read.
    pub fn add(&mut self, file: &Path, scan: Scan) {
        let folder = file.parent().unwrap_or(file);
        for request in scan.requests {
            self.ask(request, folder);
        }
        if scan.computed {
            self.computing.insert(folder.to_owned());
        }
        let probes = scan.probes.into_iter().map(|it| (it, folder.to_owned()));
        self.probes.extend(probes);
        self.macros.extend(scan.macros);
    }

    /// Asks for each header that a macro in a `__has_include` may name. `false` if one is unknown.
    pub fn expand_probes(&mut self) -> bool {
        let mut pending = Vec::from_iter(self.probes.clone());
        let mut are_known = true;
        while let Some((name, from)) = pending.pop() {
            for (_, body) in self.macros.iter().filter(|it| it.0 == name) {
                let (alias, rest) = identifier(body);
                // As if for `__has_include_next`, which looks in the most places.
                if let Some(request) = Request::parse(body, true) {
                    let beside = request.quoted.then(|| from.clone());
                    self.requests.insert((request, beside));
                } else if !rest.trim().is_empty() {
                    are_known = false;
                } else if self.probes.insert((alias.to_owned(), from.clone())) {
                    pending.push((alias.to_owned(), from.clone()));
                }
            }
        }
        are_known
    }

    /// The headers that were asked for by their full paths, which do not move with a checkout.
    pub fn absolute_names(&self) -> impl Iterator<Item = PathBuf> {
        let names = self.requests.iter().map(|(it, _)| PathBuf::from(&it.name));
        names.filter(|name| name.is_absolute())
    }

    fn ask(&mut self, request: Request, from: &Path) {
        let beside = request.quoted.then(|| from.to_owned());
        self.requests.insert((request, beside));
    }

    /// Infers the compiler's built-in folders, and the names behind `#include MACRO`, from what was
    /// read.
    fn complete(&mut self, read: &HashSet<PathBuf>) {
        let names: HashSet<_> = (self.requests.iter().filter(|(it, _)| !it.quoted))
            .map(|(request, _)| Path::new(&request.name))
            .collect();
        for (folder, name) in read.iter().flat_map(|file| splits(file)) {
            if names.contains(name) && !self.ordered.iter().any(|it| it == folder) {
                self.unordered.insert(folder.to_owned());
            }
        }
        if self.unordered.contains(Path::new("/usr/include")) {
            self.unordered.insert("/usr/local/include".into());
        }
        for from in std::mem::take(&mut self.computing) {
            for (folder, name) in read.iter().flat_map(|file| splits(file)) {
                if self.unordered.contains(folder) || self.ordered.iter().any(|it| it == folder) {
                    self.ask(Request::quoted(name.as_os_str()), &from);
                }
            }
        }
    }

    /// Everywhere that the compiler may have looked.
    pub fn places(mut self, read: &HashSet<PathBuf>) -> HashSet<Place> {
        self.complete(read);
        let mut places = HashSet::new();
        for (request, beside) in &self.requests {
            let mut look = |folder: &PathBuf| {
                let file = absolute(&folder.join(&request.name));
                let found = !request.next && read.contains(&file);
                let folder = folder.clone();
                places.insert(Place { folder, file });
                found
            };
            if beside.as_ref().is_some_and(&mut look) {
                continue;
            }
            self.unordered.iter().for_each(|folder| _ = look(folder));
            // An `-I` folder that is also a system folder is searched later, so it does not end the
            // search.
            _ = (self.ordered.iter()).any(|it| look(it) && !self.unordered.contains(it));
        }
        places
    }
}

/// Each way to cut a path into a folder and a name within it.
fn splits(path: &Path) -> impl Iterator<Item = (&Path, &Path)> {
    (path.ancestors().skip(1)).filter_map(|folder| Some((folder, path.strip_prefix(folder).ok()?)))
}
