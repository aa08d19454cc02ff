//! The simulator's C++ headers and compiler flags, which ship inside the crate.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{fs, io};

use crate::cache::Cache;
use crate::diagnostic::{Diagnostic, Error, Result};
use crate::os::{Digest, WorkFolder};

/// Debug information and messages name the headers as if they were in this folder.
pub(crate) const HEADERS_ALIAS: &str = "/npu-build";
/// Within the cache's folder. Each release has a folder of its own there.
pub(crate) const INSTALLED: &str = "npu-sim-headers";

/// Those of toolchain/sim, by their paths there.
const FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/simulator_files.rs"));

pub(crate) static HEADERS_DIGEST: LazyLock<Digest> =
    LazyLock::new(|| Digest::of_parts(FILES.iter().copied().flat_map(<[&str; 2]>::from)));

/// The flags in one of the `.txt` files.
pub(super) fn flags(file: &str) -> impl Iterator<Item = &'static str> {
    let found = FILES.iter().find(|&&(name, _)| name == file);
    let lines = found.expect("the list of flags is embedded").1.lines();
    lines.filter(|line| !line.is_empty() && !line.starts_with('#'))
}

/// The files, written out for a compiler or an editor.
#[derive(Debug)]
pub(crate) struct Headers {
    folder: PathBuf,
    _temporary: Option<WorkFolder>,
}

impl Headers {
    /// Into a folder that goes when they are dropped.
    pub(super) fn unpack() -> Result<Self> {
        let work = WorkFolder::new()?;
        let folder = work.path().to_owned();
        write_files(&folder).map_err(|cause| Error::io("fill", &folder, cause))?;
        Ok(Self {
            folder,
            _temporary: Some(work),
        })
    }

    /// A copy in the cache's folder, for people to open. No compiler of ours reads it.
    pub fn installed(cache: &Cache) -> Option<Self> {
        let parent = cache.store()?.folder().join(INSTALLED);
        let folder = parent.join(&HEADERS_DIGEST.to_string()[..16]);
        if !folder.exists() {
            fs::create_dir_all(&parent).ok()?;
            let staged = tempfile::tempdir_in(&parent).ok()?;
            write_files(staged.path()).ok()?;
            // Another process may have been faster.
            let _ = fs::rename(staged.path(), &folder);
        }
        folder.exists().then_some(Self {
            folder,
            _temporary: None,
        })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Has only `aie_api`, which must win over AMD's if the user's `-I` reaches that.
    pub fn searched_first(&self) -> PathBuf {
        self.folder().join("first")
    }

    /// Has everything. A user's own helper header wins over ours of the same name.
    pub fn searched_last(&self) -> PathBuf {
        self.folder().join("include")
    }

    pub fn prelude(&self) -> PathBuf {
        self.searched_last().join("npu_sim/prelude.h")
    }

    pub fn sanitizer(&self) -> PathBuf {
        self.folder().join("sanitizer.c")
    }
}

fn write_files(folder: &Path) -> io::Result<()> {
    for (name, text) in FILES {
        let path = folder.join(name);
        fs::create_dir_all(path.with_file_name(""))?;
        fs::write(path, text)?;
    }
    fs::create_dir(folder.join("first"))?;
    std::os::unix::fs::symlink("../include/aie_api", folder.join("first/aie_api"))
}

/// Gives the finding's places in the headers paths that can be opened.
pub(crate) fn with_real_paths(mut finding: Diagnostic, cache: &Cache) -> Diagnostic {
    for place in finding.labels.iter_mut().map(|it| &mut it.place) {
        if let Ok(within) = Path::new(&place.file).strip_prefix(HEADERS_ALIAS)
            && let Some(headers) = Headers::installed(cache)
        {
            place.file = headers.folder.join(within).display().to_string();
        }
    }
    finding
}
