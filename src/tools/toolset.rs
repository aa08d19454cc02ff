//! AMD's tools, found when first needed.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use super::find::{Installation, Package, Part, Search, ThisMachine};
use super::launcher::{self, Access, Launcher};
use super::{Identity, Settings};
use crate::diagnostic::{Error, ErrorKind, Result};
use crate::os::{Invocation, Outcome, Runner, WorkFolder, env};

/// The tools and, behind a launcher, a digest of each part.
type Found = (Installation, BTreeMap<Part, String>);

/// AMD's tools. Finding them starts no process, unless they are behind a launcher.
#[derive(Debug, Default)]
pub(crate) struct Tools {
    pub(super) settings: Settings,
    runner: Runner,
    launcher: OnceLock<Option<Launcher>>,
    found: OnceLock<Result<Found>>,
    /// A parent for work folders that the tools behind a prefix can write to.
    shared_folder: OnceLock<Option<PathBuf>>,
    pub(super) command_line: OnceLock<Result<super::aiecc::CommandLine>>,
}

impl Tools {
    pub fn new(settings: Settings, runner: Runner) -> Self {
        Self {
            settings,
            runner,
            ..Self::default()
        }
    }

    pub fn runner(&self) -> &Runner {
        &self.runner
    }

    /// Whether the tools run behind a launcher, and so may see other files than we do.
    pub fn is_launched(&self) -> bool {
        self.launcher().is_some()
    }

    /// A fresh folder that the tools can see and whose path they accept. Ask only on a cache miss.
    pub fn work_folder(&self) -> Result<WorkFolder> {
        let Some(launcher @ Launcher::Prefix(_)) = self.launcher() else {
            return WorkFolder::new();
        };
        let parent = self.shared_folder.get_or_init(|| {
            let others = [
                env::path("HOME").map(|home| home.join(".cache")),
                Some(".".into()),
            ];
            let mut folders = WorkFolder::candidates(others.into_iter().flatten());
            let seen = folders.find(|folder| self.can_write_in(folder.path()))?;
            seen.path().parent().map(Path::to_owned)
        });
        self.runner.check_cancelled()?;
        let folder = parent.as_deref().and_then(WorkFolder::within);
        folder.ok_or_else(|| {
            let message = format!("the tools {launcher} cannot write to any work folder of ours");
            Error::new(ErrorKind::Unavailable, message)
                .note("it must have the same path on both sides, of letters, digits and /+._- only")
                .help("set TMPDIR to such a folder, or use --container, which mounts one")
        })
    }

    fn can_write_in(&self, folder: &Path) -> bool {
        let test = Invocation::new("sh")
            .args(["-c", r#"test -w "$0""#])
            .arg(folder);
        self.ask(test).is_ok_and(|outcome| outcome.succeeded())
    }

    pub(super) fn launcher(&self) -> Option<&Launcher> {
        let launcher = self
            .launcher
            .get_or_init(|| Launcher::chosen(&self.settings));
        launcher.as_ref()
    }

    pub(crate) fn installation(&self) -> Result<&Installation> {
        Ok(&self.found()?.0)
    }

    fn found(&self) -> Result<&Found> {
        let found = self.found.get_or_init(|| {
            let found = match self.launcher() {
                Some(launcher) => launcher::probe(launcher, &self.settings, &self.runner)?,
                None => (
                    Installation::on_this_machine(&self.settings)?,
                    BTreeMap::new(),
                ),
            };
            tracing::debug!(installation = ?found.0);
            Ok(found)
        });
        found.as_ref().map_err(Error::duplicate)
    }

    pub(super) fn identity(&self, parts: &[Part]) -> Identity {
        let mut identity = Identity {
            is_launched: self.is_launched(),
            ..Identity::default()
        };
        let Ok((installation, digests)) = self.found() else {
            return identity;
        };
        for &part in parts {
            if self.is_launched() {
                let digest = digests.get(&part).cloned();
                identity
                    .facts
                    .extend(digest.map(|it| (part.name().to_owned(), it)));
            } else {
                identity.files.extend(installation.files(part));
                let value = |&name: &&'static str| Some((name.to_owned(), env::text(name)?));
                identity
                    .facts
                    .extend(part.variables().iter().filter_map(value));
            }
        }
        identity
    }

    /// Runs a quick command that changes nothing, where the tools are.
    pub(crate) fn ask(&self, question: Invocation) -> Result<Outcome> {
        self.launched(question, Access::default())?.ask()
    }

    /// Runs a step of a build, where the tools are.
    pub(super) fn run(&self, tool: Invocation, access: Access) -> Result<Outcome> {
        self.runner.run(&self.launched(tool, access)?)
    }

    /// `tool`, wrapped in the launcher if there is one.
    pub(crate) fn launched(&self, tool: Invocation, mut access: Access) -> Result<Invocation> {
        let Some(launcher) = self.launcher() else {
            return Ok(tool);
        };
        // A mount must not hide the image's own tools.
        let Installation {
            mlir_aie, peano, ..
        } = self.installation()?;
        let roots: Vec<_> = mlir_aie.iter().chain(peano).map(|it| &it.root).collect();
        let overlaps =
            |folder: &Path, root| folder.starts_with(root) || Path::starts_with(root, folder);
        (access.read).retain(|folder| !roots.iter().any(|root| overlaps(folder, root)));
        let outputs = tool.outputs.clone();
        Ok(launcher.wrap(tool, &access)?.writes(outputs))
    }

    /// A command for one of mlir-aie's programs, which finds the others and IRON's modules.
    pub(crate) fn in_mlir_aie(&self, program: &Path, is_python: bool) -> Result<Invocation> {
        let installation = self.installation()?;
        let mut command = Invocation::new(program);
        if let Ok(path) = std::env::join_paths(&installation.search_path) {
            command = command.env("PATH", path);
        }
        let Some(package @ Package { root, .. }) = &installation.mlir_aie else {
            return Ok(command);
        };
        let is_local = !self.is_launched();
        if is_local && env::path("MLIR_AIE_INSTALL_DIR").is_some_and(|given| given != *root) {
            command = command.env("MLIR_AIE_INSTALL_DIR", root);
        }
        // A wheel puts its modules on the path itself.
        if is_python && package.environment().is_none() {
            let inherited = if is_local {
                env::paths("PYTHONPATH")
            } else {
                Vec::new()
            };
            if let Ok(path) = std::env::join_paths([vec![root.join("python")], inherited].concat())
            {
                command = command.env("PYTHONPATH", path);
            }
        }
        Ok(command)
    }

    /// Such as ` in the image `iron``, or nothing.
    pub(crate) fn location(&self) -> String {
        (self.launcher()).map_or_else(String::new, |launcher| format!(" {launcher}"))
    }

    /// Paths at which something appears when the missing tools are installed.
    pub fn places_to_install(&self) -> Vec<PathBuf> {
        Search::new(&ThisMachine, &self.settings, &[]).places_to_install()
    }

    pub(super) fn missing(&self, what: &str, variables: &str) -> Error {
        let message = format!(
            "cannot build for an NPU: found no {what}{}",
            self.location()
        );
        let help = match self.launcher() {
            Some(_) => format!("install the tools there, and set {variables} there"),
            None => format!(
                "run `npu-build setup` to install the tools; if you have them, \
                 activate their virtual environment or set {variables}"
            ),
        };
        Error::new(ErrorKind::Unavailable, message)
            .help(help)
            .help("`npu-build run` works without them, on the simulator")
    }
}
