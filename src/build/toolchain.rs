//! How builds are carried out: with which tools, which cache and how many jobs.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Design;
use super::event::{Event, Observer};
use super::job_slots::JobSlots;
use crate::cache::Cache;
use crate::diagnostic::Result;
use crate::os::process::quoted;
use crate::os::{CancelToken, Runner};
use crate::tools::{Launcher, Settings, Tools};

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
    pub(crate) settings: Settings,
    pub(crate) cache: Cache,
    pub(super) jobs: Arc<JobSlots>,
    pub(crate) observer: Observer,
    pub(super) explains: bool,
    pub(super) cancel: Option<CancelToken>,
}

impl Toolchain {
    /// The tools and the cache that the environment names, or else those in the usual places.
    pub fn from_env() -> Self {
        Self {
            settings: Settings::default(),
            cache: Cache::from_env(),
            jobs: Arc::new(JobSlots::local(0)),
            observer: Observer::default(),
            explains: false,
            cancel: None,
        }
    }

    /// Uses the mlir-aie in this folder, as `MLIR_AIE_INSTALL_DIR` does.
    pub fn mlir_aie(mut self, folder: impl Into<PathBuf>) -> Self {
        self.settings.mlir_aie = Some(folder.into());
        self
    }

    /// Uses this aiecc, as `AIECC_PATH` does.
    pub fn aiecc(mut self, program: impl Into<PathBuf>) -> Self {
        self.settings.aiecc = Some(program.into());
        self
    }

    /// Uses the Peano in this folder, as `PEANO_INSTALL_DIR` does.
    pub fn peano(mut self, folder: impl Into<PathBuf>) -> Self {
        self.settings.peano = Some(folder.into());
        self
    }

    /// Puts these words before the command line of every AMD tool, as `IRON_TOOL_LAUNCHER` does.
    pub fn launcher(mut self, words: impl IntoIterator<Item: AsRef<str>>) -> Self {
        let words: Vec<_> = words.into_iter().map(|it| quoted(it.as_ref())).collect();
        self.settings.launcher = Some(Launcher::Prefix(words.join(" ")));
        self
    }

    /// Runs every AMD tool in this image, with Podman or Docker.
    pub fn container(mut self, image: impl Into<String>) -> Self {
        self.settings.launcher = Some(Launcher::Container(image.into()));
        self
    }

    /// Keeps the cache in this folder, as `NPU_BUILD_CACHE` does.
    pub fn cache_dir(mut self, folder: impl AsRef<Path>) -> Self {
        self.cache = Cache::at(folder);
        self
    }

    /// Neither reads nor writes a cache.
    pub fn no_cache(mut self) -> Self {
        self.cache = Cache::disabled();
        self
    }

    /// Runs at most this many compilers at once, aiecc's own included; 0 means one for each CPU.
    pub fn jobs(mut self, jobs: usize) -> Self {
        self.jobs = Arc::new(JobSlots::local(jobs));
        self
    }

    /// Lets `token` stop the builds and checks of this toolchain.
    ///
    /// The tools then run in process groups of their own, which end when this process does.
    pub fn cancel_token(mut self, token: CancelToken) -> Self {
        self.cancel = Some(token);
        self
    }

    /// Applies `work` to several designs at once.
    pub(crate) fn each<T: Sync, R: Send>(
        &self,
        designs: &[T],
        work: impl Fn(&T) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        self.jobs.map_fairly(designs, work)
    }

    /// Takes its slots from Cargo's or make's jobserver, up to `limit` (0: one for each CPU).
    pub(crate) fn jobserver(mut self, server: jobserver::Client, limit: usize) -> Self {
        self.jobs = Arc::new(JobSlots::shared(server, limit));
        self
    }

    /// Calls `callback` with each [event](Event) of its builds, from any thread.
    pub fn observe(mut self, callback: impl Fn(Event<'_>) + Send + Sync + 'static) -> Self {
        self.observer = Observer::new(callback);
        self
    }

    /// With `true`, sends [`Event::Missed`] for each step that is not in the cache.
    pub fn explain(mut self, explains: bool) -> Self {
        self.explains = explains;
        self
    }

    /// AMD's tools as they are found for `design`, whose project may have its own.
    pub(crate) fn tools(&self, design: &Design) -> Tools {
        let observer = self.observer.clone();
        let runner = Runner::new(move |command| observer.send(Event::Command(command)));
        self.tools_with(design, runner)
    }

    pub(super) fn tools_with(&self, design: &Design, runner: Runner) -> Tools {
        let settings = Settings {
            near: vec![design.folder().to_owned()],
            cache: Some(self.cache.clone()),
            ..self.settings.clone()
        };
        Tools::new(settings, runner.cancelled_by(self.cancel.clone()))
    }
}
