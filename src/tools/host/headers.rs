//! The simulator's C++ headers and compiler flags, which ship inside the crate.

use std::path::{Path, PathBuf};

use crate::diagnostic::{Error, Result};
use crate::os::WorkFolder;

/// Debug information and messages name the headers as if they were in this folder.
pub(super) const HEADERS_ALIAS: &str = "/npu-build";

/// Those of toolchain/sim, by their paths there.
const FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/simulator_files.rs"));

/// The name and the text of every file, for a cache key.
pub(crate) fn embedded_files() -> impl Iterator<Item = (&'static str, &'static str)> {
    FILES.iter().copied()
}

/// The flags in one of the `.txt` files.
pub(super) fn flags(file: &str) -> impl Iterator<Item = &'static str> {
    let found = FILES.iter().find(|&&(name, _)| name == file);
    let lines = found.expect("the list of flags is embedded").1.lines();
    lines.filter(|line| !line.is_empty() && !line.starts_with('#'))
}

/// The files, written out for a compiler.
#[derive(Debug)]
pub(super) struct Headers(WorkFolder);

impl Headers {
    pub fn unpack() -> Result<Self> {
        let headers = Self(WorkFolder::new()?);
        for (name, text) in embedded_files() {
            headers.0.write(name, text)?;
        }
        let first = headers.searched_first();
        std::fs::create_dir(&first)
            .and_then(|()| std::os::unix::fs::symlink("../include/aie_api", first.join("aie_api")))
            .map_err(|cause| Error::io("create", &first, cause))?;
        Ok(headers)
    }

    pub fn folder(&self) -> &Path {
        self.0.path()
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
