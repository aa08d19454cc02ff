//! How builds are carried out: with which tools, which cache and how many jobs.

use std::path::PathBuf;
use std::sync::Arc;

use super::Design;
use super::event::{Event, Observer};
use super::jobs::Jobs;
use crate::artifact::Artifact;
use crate::diagnostic::Result;
use crate::target::Target;

/// Builds designs, through a cache.
///
/// Tools are looked for when first needed, so a build for the simulator needs none of AMD's.
///
/// ```no_run
/// use npu_build::{Design, Target, Toolchain};
///
/// let design = Design::open("design.mlir")?.kernel("mul.cc");
/// Toolchain::from_env().build(&design, Target::Npu)?.save("build")?;
/// # Ok::<(), npu_build::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Toolchain {
    pub(super) jobs: Arc<Jobs>,
    pub(super) observer: Observer,
}

#[derive(Debug)]
pub(crate) struct Built {
    pub artifact: Artifact,
    /// Whether no compiler had to run.
    pub cached: bool,
}

impl Toolchain {
    /// The tools and the cache that the environment names, or else those in the usual places.
    pub fn from_env() -> Self {
        Self {
            jobs: Arc::new(Jobs::local(0)),
            observer: Observer::default(),
        }
    }

    /// Runs at most this many compilers at once, aiecc's own included; 0 means one for each CPU.
    pub fn jobs(mut self, jobs: usize) -> Self {
        self.jobs = Arc::new(Jobs::local(jobs));
        self
    }

    /// Builds `design` for `target`, or takes the result from the cache.
    pub fn build(&self, design: &Design, target: Target) -> Result<Artifact> {
        Ok(self.produce(design, target)?.artifact)
    }

    /// Uses the mlir-aie in this folder.
    pub fn mlir_aie(self, _folder: impl Into<PathBuf>) -> Self {
        self
    }

    /// Uses this aiecc.
    pub fn aiecc(self, _program: impl Into<PathBuf>) -> Self {
        self
    }

    /// Uses the Peano in this folder.
    pub fn peano(self, _folder: impl Into<PathBuf>) -> Self {
        self
    }

    /// Puts these words before the command line of every AMD tool.
    pub fn launcher(self, _words: impl IntoIterator<Item: Into<String>>) -> Self {
        self
    }

    /// Runs every AMD tool in this image, with Podman or Docker.
    pub fn container(self, _image: impl Into<String>) -> Self {
        self
    }

    /// Neither reads nor writes the cache.
    pub fn no_cache(self) -> Self {
        self
    }

    pub(crate) fn explain(self, _explain: bool) -> Self {
        self
    }

    pub(crate) fn produce(&self, design: &Design, target: Target) -> Result<Built> {
        todo!("{design:?} {target:?}")
    }

    /// Applies `work` to several designs at once.
    pub(crate) fn each<R: Send>(
        &self,
        designs: &[Design],
        work: impl Fn(&Design) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        self.jobs.map(designs, work)
    }

    /// Takes its slots from Cargo's or make's jobserver, up to `limit` (0: one for each CPU).
    pub(crate) fn jobserver(mut self, server: jobserver::Client, limit: usize) -> Self {
        self.jobs = Arc::new(Jobs::shared(server, limit));
        self
    }

    pub(crate) fn observe(mut self, callback: impl Fn(Event<'_>) + Send + Sync + 'static) -> Self {
        self.observer = Observer::new(callback);
        self
    }
}
