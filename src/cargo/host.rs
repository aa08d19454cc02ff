//! What a build script hears from Cargo, and what it says back.

use std::collections::BTreeSet;
use std::env;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::build::{Event, Toolchain};
use crate::diagnostic::{Diagnostic, Error, ErrorKind, Result};
use crate::toolchain;

/// The Cargo that has started this process.
#[derive(Clone, Debug)]
pub(super) struct Cargo {
    pub out_dir: PathBuf,
    heard: Arc<Mutex<Heard>>,
}

#[derive(Debug, Default)]
struct Heard {
    paths: BTreeSet<PathBuf>,
    variables: BTreeSet<String>,
    /// Builds for several devices repeat each other's.
    warnings: BTreeSet<String>,
}

impl Cargo {
    pub fn from_env() -> Result<Self> {
        let out_dir = env::var_os("OUT_DIR").ok_or_else(|| {
            Error::new(ErrorKind::Usage, "`Build` works only in a build script")
                .note("OUT_DIR is not set")
                .help("elsewhere, use `Toolchain::build`")
        })?;
        Ok(Self {
            out_dir: out_dir.into(),
            heard: Arc::default(),
        })
    }

    /// Whether the profile is `release`, or inherits from it.
    pub fn is_release(&self) -> bool {
        env::var_os("PROFILE").is_some_and(|profile| profile == "release")
    }

    /// Whether the crate is for another kind of machine than this one.
    pub fn is_cross(&self) -> bool {
        env::var_os("TARGET") != env::var_os("HOST")
    }

    /// Whether only the crate's documentation is wanted, on a machine that has no tools.
    pub fn is_docs_rs(&self) -> bool {
        toolchain::env::var("DOCS_RS").is_some()
    }

    /// Makes `toolchain` report here, and share Cargo's jobs.
    pub fn adopt(&self, toolchain: Toolchain) -> Toolchain {
        let cargo = self.clone();
        let toolchain = toolchain.observe(move |event| match event {
            Event::Finding(finding) => cargo.warn(finding),
            Event::ReadFile(path) => cargo.watch(path),
            Event::ReadVariable(name) => drop(cargo.heard().variables.insert(name.to_owned())),
            _ => {}
        });
        let limit = env::var("NUM_JOBS").ok().and_then(|it| it.parse().ok());
        match jobserver() {
            Some(server) => toolchain.jobserver(server, limit.unwrap_or(0)),
            None => toolchain.jobs(limit.unwrap_or(0)),
        }
    }

    /// Has the script run again when this file, or anything in this folder, changes.
    pub fn watch(&self, path: &Path) {
        self.heard().paths.extend(std::path::absolute(path));
    }

    pub fn warn(&self, finding: &Diagnostic) {
        let text = finding.to_string();
        let mut heard = self.heard();
        if !heard.warnings.contains(&text) {
            // Cargo begins each line with "warning:" itself.
            for line in text.strip_prefix("warning: ").unwrap_or(&text).lines() {
                println!("cargo::warning={line}");
            }
            heard.warnings.insert(text);
        }
    }

    /// Says what to watch. Cargo runs a script that has failed again anyway, and would only print
    /// this list before the error.
    pub fn finish(&self) {
        let heard = self.heard();
        for path in heard.paths.iter().filter(|path| self.can_rest(path)) {
            // A name that cannot be told stands for a missing file, which always counts as changed.
            let name = path.to_string_lossy().replace(['\n', '\r'], "\u{fffd}");
            println!("cargo::rerun-if-changed={name}");
        }
        let mut variables = BTreeSet::from_iter(toolchain::env::variables_read());
        variables.extend(heard.variables.iter().map(String::as_str));
        for name in variables {
            println!("cargo::rerun-if-env-changed={name}");
        }
    }

    /// A temporary file that is gone, or a folder that Cargo builds in, would always seem changed.
    fn can_rest(&self, path: &Path) -> bool {
        let out_dir = self.out_dir.canonicalize().unwrap_or_default();
        let overlaps = |path: PathBuf| out_dir.starts_with(&path) || path.starts_with(&out_dir);
        path.canonicalize().is_ok_and(|path| !overlaps(path))
    }

    fn heard(&self) -> MutexGuard<'_, Heard> {
        self.heard.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[allow(unsafe_code, reason = "a jobserver is inherited as raw descriptors")]
fn jobserver() -> Option<jobserver::Client> {
    // SAFETY: Cargo keeps the descriptors that it names open for the whole of a build script. They
    // are checked to be pipes, and are duplicated rather than taken over.
    unsafe { jobserver::Client::from_env_ext(true) }.client.ok()
}
