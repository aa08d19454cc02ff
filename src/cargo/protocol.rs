//! A build script's interface to Cargo: its environment variables and `cargo::` directives.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::SystemTime;
use std::{env, io};

use crate::build::{Event, Toolchain};
use crate::diagnostic::{Diagnostic, Error, ErrorKind, Result};
use crate::os;
use crate::os::{Digest, locked};

/// The Cargo that has started this process.
#[derive(Clone, Debug)]
pub(super) struct Cargo {
    pub out_dir: PathBuf,
    state: Arc<Mutex<State>>,
}

#[derive(Debug, Default)]
struct State {
    paths: BTreeSet<PathBuf>,
    variables: BTreeSet<String>,
    /// The warnings already printed. Builds for several devices give the same ones.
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
            state: Arc::default(),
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
        os::env::var("DOCS_RS").is_some()
    }

    /// Makes `toolchain` send its events here, and use Cargo's jobserver.
    pub fn configure(&self, toolchain: Toolchain) -> Toolchain {
        let cargo = self.clone();
        let toolchain = toolchain.observe(move |event| cargo.handle(event));
        let limit = env::var("NUM_JOBS").ok().and_then(|it| it.parse().ok());
        match jobserver() {
            Some(server) => toolchain.jobserver(server, limit.unwrap_or(0)),
            None => toolchain.jobs(limit.unwrap_or(0)),
        }
    }

    /// Whether the crate comes from a registry or from git. Cargo shows no warning of such a one.
    pub fn hides_warnings(&self) -> bool {
        let folder = PathBuf::from(env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default());
        folder.join(".cargo-checksum.json").exists()
            || folder.ancestors().any(|it| it.join(".cargo-ok").exists())
    }

    pub fn handle(&self, event: Event<'_>) {
        match event {
            Event::Finding(finding) => self.warn(finding),
            // A folder of that name is not what was looked for.
            Event::NotFound(path) if path.is_dir() => {}
            Event::ReadFile(path) | Event::NotFound(path) => self.watch(path),
            Event::ReadVariable(name) => _ = self.state().variables.insert(name.to_owned()),
            _ => {}
        }
    }

    /// Has the script run again when this file, or anything in this folder, changes or appears.
    pub fn watch(&self, path: &Path) {
        self.state().paths.extend(std::path::absolute(path));
    }

    pub fn warn(&self, finding: &Diagnostic) {
        let text = finding.to_string();
        let mut state = self.state();
        if !state.warnings.contains(&text) {
            // Cargo begins each line with "warning:" itself.
            for line in text.strip_prefix("warning: ").unwrap_or(&text).lines() {
                println!("cargo::warning={line}");
            }
            state.warnings.insert(text);
        }
    }

    /// Prints what Cargo must watch. Call it only on success: Cargo always reruns a failed script,
    /// and would print this list before the error.
    pub fn finish(&self, folder: &Path) -> Result<()> {
        let state = self.state();
        let links = folder.join(".missing");
        let missing = state.paths.iter().filter(|path| !path.exists());
        link_to_missing(&links, missing).map_err(|cause| Error::io("write", &links, cause))?;
        for path in (state.paths.iter().filter(|path| self.is_watchable(path))).chain([&links]) {
            // A name that cannot be printed becomes a missing file, which always counts as changed.
            let name = path.to_string_lossy().replace(['\n', '\r'], "\u{fffd}");
            println!("cargo::rerun-if-changed={name}");
        }
        let mut variables = BTreeSet::from_iter(os::env::variables_read());
        variables.extend(state.variables.iter().map(String::as_str));
        // An editor's PATH differs from a terminal's. The programs found on it are watched instead.
        variables.remove("PATH");
        for name in variables {
            println!("cargo::rerun-if-env-changed={name}");
        }
        Ok(())
    }

    /// Cargo would always find a missing file changed, and likewise a folder that it builds in.
    fn is_watchable(&self, path: &Path) -> bool {
        let out_dir = self.out_dir.canonicalize().unwrap_or_default();
        let overlaps = |path: PathBuf| out_dir.starts_with(&path) || path.starts_with(&out_dir);
        path.canonicalize().is_ok_and(|path| !overlaps(path))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        locked(&self.state)
    }
}

/// Fills `folder` with a link to each of `paths`, so that Cargo can watch for them to appear.
///
/// Cargo takes a missing path for a changed one, and would always run the script. But within a
/// folder it passes over a dangling link, and counts one that has come to lead somewhere.
fn link_to_missing<'a>(folder: &Path, paths: impl Iterator<Item = &'a PathBuf>) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    for path in paths {
        let name = Digest::of(path.as_os_str().as_encoded_bytes()).to_string();
        match symlink(path, folder.join(name)) {
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error),
            _ => {}
        }
    }
    File::open(folder)?.set_modified(SystemTime::UNIX_EPOCH)
}

#[allow(unsafe_code, reason = "a jobserver is inherited as raw descriptors")]
fn jobserver() -> Option<jobserver::Client> {
    // SAFETY: Cargo keeps the descriptors that it names open for the whole of a build script. They
    // are checked to be pipes, and are duplicated rather than taken over.
    unsafe { jobserver::Client::from_env_ext(true) }.client.ok()
}
