//! A content-addressed cache of build steps. It knows nothing of NPUs.
//!
//! A step's [`Key`] holds the inputs that are known beforehand. While it runs, the step reports
//! whatever else it reads to its [`Work`]. A stored [`Product`] is reused if the key is the same
//! and all those observations still hold.
//!
//! ```text
//! let object = cache.key("kernel object", "mul.o")
//!     .file("the source", &source)
//!     .folder("an include folder", &include)
//!     .list("the flags", &flags)
//!     .run(waiting, |work| {
//!         compile(&source, work.scratch()?)?;
//!         work.read(&header);
//!         Ok(Product::new(()).file("object", bytes))
//!     })?;
//! ```
//!
//! An error in the cache itself never fails a step: see [`Cache::take_warnings`].

mod checksum;
mod dependencies;
mod explain;
mod file_hashes;
mod hashed_key;
mod index;
mod key;
mod last_run;
mod lookup;
mod observation;
mod product;
mod remote;
mod roots;
mod settings;
mod shortcut;
mod store;
mod work;

use std::path::Path;
use std::sync::{Arc, Mutex};

pub(crate) use dependencies::Dependencies;
pub(crate) use key::Key;
pub(crate) use lookup::Lookup;
pub(crate) use observation::Observation;
pub(crate) use product::Product;
pub(crate) use roots::{absolute, is_system_path, shown};
#[cfg(feature = "cli")]
pub(crate) use settings::parse_size;
#[cfg(feature = "cli")]
pub(crate) use store::{Counters, Removed, Usage, Verified};
pub(crate) use work::Work;

use crate::diagnostic::{Code, Diagnostic, Error, Result};
use crate::os::{Digest, locked};
use file_hashes::{FileHashes, Hashed};
use remote::Remote;
use store::Bucket;
pub(crate) use store::Store;
use work::Trace;

/// A handle on the cache. It is cheap to clone, and touches no file until it is used.
#[derive(Clone, Debug, Default)]
pub(crate) struct Cache {
    shared: Arc<Shared>,
    /// The running step that contains the steps of this handle, if any.
    parent: Option<Arc<Trace>>,
}

#[derive(Debug, Default)]
struct Shared {
    store: Option<Store>,
    remote: Option<Remote>,
    files: FileHashes,
    /// Warnings about invalid settings.
    warnings: Mutex<Vec<Diagnostic>>,
}

impl Cache {
    /// The cache that the environment names, or else the user's.
    pub fn from_env() -> Self {
        settings::folder().map_or_else(Self::disabled, Self::at)
    }

    /// As [`Self::from_env`], but in this folder.
    pub fn at(folder: impl AsRef<Path>) -> Self {
        let mut warnings = Vec::new();
        let limit = settings::size().unwrap_or_else(|why| {
            let message = format!("{} is ignored: {why}", settings::SIZE);
            warnings.push(Diagnostic::warning(message));
            settings::DEFAULT_SIZE
        });
        let remote = Remote::from_env().unwrap_or_else(|why| {
            warnings.push(Diagnostic::warning(format!(
                "the shared cache is not used: {why}"
            )));
            None
        });
        let shared = Arc::new(Shared {
            store: Some(Store::new(folder.as_ref(), limit)),
            remote,
            files: FileHashes::default(),
            warnings: Mutex::new(warnings),
        });
        Self {
            shared,
            parent: None,
        }
    }

    /// A cache that runs every step and stores nothing. Dependencies are still reported.
    pub fn disabled() -> Self {
        Self::default()
    }

    /// Starts the key of a step.
    ///
    /// `kind` is hashed, and doubles as the step's version: change it, as to `xclbin 2`, when the
    /// products of earlier releases are no longer right. `subject` is not hashed. It finds the
    /// step's last run, which explains a miss.
    pub fn key(&self, kind: &'static str, subject: &str) -> Key {
        Key {
            cache: self.clone(),
            kind,
            subject: subject.to_owned(),
            ..Key::default()
        }
    }

    /// The SHA-256 of a file, which is read only if its stat data are new.
    pub fn digest(&self, path: &Path) -> Result<Digest> {
        let hashed = self.hash(path).map_err(|it| Error::io("read", path, it))?;
        Ok(hashed.digest)
    }

    fn hash(&self, path: &Path) -> std::io::Result<Hashed> {
        self.shared.files.hash(path, self.store())
    }

    /// What has gone wrong with the cache itself since the last call, such as a full disk.
    pub fn take_warnings(&self) -> Vec<Diagnostic> {
        let mut warnings = std::mem::take(&mut *locked(&self.shared.warnings));
        warnings.extend(self.store().and_then(Store::take_error).map(|error| {
            Diagnostic::warning(error.message())
                .note("the build is complete, but the next may have to repeat it")
                .help(format!(
                    "make room, or set {} to another folder",
                    settings::FOLDER
                ))
        }));
        warnings.extend(self.remote().into_iter().flat_map(Remote::take_warnings));
        let coded = warnings.into_iter().map(|it| it.coded(Code::Cache));
        coded.collect()
    }

    /// The local folder, unless the cache is disabled.
    pub fn store(&self) -> Option<&Store> {
        self.shared.store.as_ref()
    }

    pub fn remote(&self) -> Option<&Remote> {
        self.shared.remote.as_ref()
    }

    /// The stored result of probing a tool.
    pub fn recall(&self, question: &str) -> Option<Vec<u8>> {
        self.store()?.get(Bucket::Answers, Digest::of(question))
    }

    pub fn remember(&self, question: &str, answer: &[u8]) {
        if let Some(store) = self.store() {
            store.put(Bucket::Answers, Digest::of(question), answer);
        }
    }
}
