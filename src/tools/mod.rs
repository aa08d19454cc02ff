//! Finding and starting tools: Peano, aiecc, the host compiler, launchers, installation.

pub(crate) mod aiecc;
pub(crate) mod find;
pub(crate) mod host;
pub(crate) mod launcher;
pub(crate) mod messages;
mod peano;
pub(crate) mod preprocessor;
mod python;
pub(crate) mod releases;
mod toolset;

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::path::PathBuf;

use serde::{Serialize, de::DeserializeOwned};

use crate::cache::Cache;

pub(crate) use aiecc::{Assembly, Product, is_allocator_retry};
pub(crate) use launcher::Launcher;
pub(crate) use peano::{Compile, Peano};
#[cfg(feature = "cli")]
pub(crate) use python::{HookPackage, ScriptDesign};
pub(crate) use python::{Printed, ScriptKernel};
pub(crate) use toolset::Tools;

/// Where the user says that the tools are. Whatever is unset comes from the environment.
#[derive(Clone, Debug, Default)]
pub(crate) struct Settings {
    pub aiecc: Option<PathBuf>,
    pub mlir_aie: Option<PathBuf>,
    pub peano: Option<PathBuf>,
    pub launcher: Option<Launcher>,
    /// Folders in and above which to look for a virtual environment, before the working directory.
    pub near: Vec<PathBuf>,
    /// Keeps what probing a tool has shown.
    pub cache: Option<Cache>,
}

/// Everything about a tool that can change its output, for a cache key.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Identity {
    /// Files to be hashed by content, under labels that do not depend on where they are installed.
    pub files: BTreeMap<String, PathBuf>,
    /// The variables that the tool reads and, behind a launcher, digests of its files.
    pub facts: BTreeMap<String, String>,
    pub is_launched: bool,
}

impl Settings {
    /// The cached answer of a probe. If it is lost, or its form has changed, the probe runs again.
    fn recall<T: DeserializeOwned>(&self, question: &impl Debug) -> Option<T> {
        serde_json::from_slice(&self.cache.as_ref()?.recall(&format!("{question:?}"))?).ok()
    }

    fn remember(&self, question: &impl Debug, answer: &impl Serialize) {
        if let (Some(cache), Ok(answer)) = (&self.cache, serde_json::to_vec(answer)) {
            cache.remember(&format!("{question:?}"), &answer);
        }
    }
}
