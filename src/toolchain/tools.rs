//! AMD's tools, found when first needed.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::{Aiecc, Peano, Printed, Runner, WorkFolder};
use crate::diagnostic::Result;
use crate::target::Device;

/// What the user has said about the tools. What is left out comes from the environment.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Settings {
    pub aiecc: Option<PathBuf>,
    pub mlir_aie: Option<PathBuf>,
    pub peano: Option<PathBuf>,
    pub launcher: Option<Launcher>,
    /// Folders in and above which to look for a virtual environment, before the working directory.
    pub near: Vec<PathBuf>,
    /// A folder in which to remember what probing a tool has shown.
    pub memo: Option<PathBuf>,
}

/// What starts the tools, when they are not simply run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Launcher {
    /// A command, split as a shell would, that is given the tool and its arguments.
    Prefix(String),
    /// An image for Podman or Docker.
    Container(String),
}

/// All about a tool that can change its output, for a cache key.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Identity {
    /// Files to be hashed by content, under labels that do not depend on where they are installed.
    pub files: BTreeMap<String, PathBuf>,
    /// The variables that the tool reads and, behind a launcher, digests of its files.
    pub facts: BTreeMap<String, String>,
}

/// AMD's tools. Finding them starts no process, except one probe behind a launcher.
#[derive(Debug)]
pub(crate) struct Tools {
    settings: Settings,
    runner: Runner,
}

impl Tools {
    pub fn new(settings: Settings, runner: Runner) -> Self {
        Self { settings, runner }
    }

    pub fn runner(&self) -> &Runner {
        &self.runner
    }

    /// Fails with `Unavailable`, saying how to get it and that `npu-build run` works without.
    pub fn aiecc(&self) -> Result<Aiecc<'_>> {
        todo!("{:?}", self.settings)
    }

    pub fn peano(&self) -> Result<Peano<'_>> {
        todo!()
    }

    /// A fresh folder that the tools can see and whose path they accept. Ask only on a cache miss.
    pub fn work_folder(&self) -> Result<WorkFolder> {
        WorkFolder::new()
    }

    /// Runs a design's Python script, also in a dry run, and never lets it launch anything.
    pub fn run_script(
        &self,
        script: &Path,
        arguments: &[OsString],
        device: Option<Device>,
    ) -> Result<Printed> {
        todo!("{script:?} {arguments:?} {device:?}")
    }
}
