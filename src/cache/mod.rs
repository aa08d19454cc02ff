//! Remembers what steps made, by the content of all that they read. Knows nothing of NPUs.
//!
//! A step has a [`Key`], made of the ingredients known beforehand, and while it runs it tells its
//! [`Work`] of whatever else it reads. A stored [`Product`] is used again if the key is the same
//! and all those observations still hold.
//!
//! ```text
//! let object = cache.key("kernel object", "mul.o")
//!     .file("the source", &source)
//!     .folder("an include folder", &include)
//!     .list("the flags", &flags)
//!     .run(|work| {
//!         compile(&source, work.scratch()?)?;
//!         work.compiled(&Compilation { .. });
//!         Ok(Product::new(()).file("object", bytes))
//!     })?;
//! ```
//!
//! Trouble with the cache itself never fails a step: see [`Cache::take_warnings`].

mod depfile;
mod digest;
mod explain;
mod files;
mod includes;
mod key;
mod lookup;
mod manifest;
mod observation;
mod product;
mod roots;
mod scan;
mod store;
mod work;

use std::env;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub(crate) use digest::Digest;
pub(crate) use includes::Compilation;
pub(crate) use key::Key;
pub(crate) use lookup::Outcome;
pub(crate) use product::Product;
pub(crate) use work::Work;

use crate::diagnostic::{Diagnostic, Error, Result};
use files::Files;
use store::Store;
use work::Trace;

/// A handle on the cache. It is cheap to clone, and touches no file until it is used.
#[derive(Clone, Debug)]
pub(crate) struct Cache {
    shared: Arc<Shared>,
    /// The step that this handle's steps are part of.
    parent: Option<Arc<Trace>>,
}

#[derive(Debug)]
struct Shared {
    store: Store,
    files: Files,
}

impl Cache {
    /// The cache that the environment names, or else the user's.
    pub fn from_env() -> Self {
        default_folder().map_or_else(Self::disabled, Self::at)
    }

    /// As [`Self::from_env`], but in this folder.
    pub fn at(folder: impl AsRef<Path>) -> Self {
        Self::with(Store::at(folder.as_ref()))
    }

    /// Runs every step and keeps nothing. Outcomes still list what was read.
    pub fn disabled() -> Self {
        Self::with(Store::nowhere())
    }

    fn with(store: Store) -> Self {
        let files = Files::default();
        Self {
            shared: Arc::new(Shared { store, files }),
            parent: None,
        }
    }

    /// Starts the key of a step.
    ///
    /// `kind` is part of the key. `subject` is not: it tells the step from others of its kind, so
    /// that a miss can be explained by comparison with its last run.
    pub fn key(&self, kind: &'static str, subject: &str) -> Key {
        Key::new(self.clone(), kind, subject)
    }

    /// The SHA-256 of a file, which is read only if its stat data are new.
    pub fn digest(&self, path: &Path) -> Result<Digest> {
        let hashed = self.shared.files.hash(path, self.store());
        Ok(hashed.map_err(|it| Error::io("read", path, it))?.digest)
    }

    /// What has gone wrong with the cache itself since the last call, such as a full disk.
    pub fn take_warnings(&self) -> Vec<Diagnostic> {
        self.store().take_warnings()
    }

    fn store(&self) -> &Store {
        &self.shared.store
    }
}

fn default_folder() -> Option<PathBuf> {
    let path = |name| (env::var_os(name).filter(|it| !it.is_empty())).map(PathBuf::from);
    path("NPU_BUILD_CACHE").or_else(|| {
        let base = path("XDG_CACHE_HOME").filter(|base| base.is_absolute());
        let base = base.or_else(|| Some(env::home_dir()?.join(".cache")))?;
        Some(base.join("npu-build"))
    })
}

/// What these mutexes guard is whole after every statement, so another thread's panic is no matter.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
