//! `npu-build setup`: installs mlir-aie and Peano into a virtual environment of our own.

mod environments;
mod pip;
mod wheels;

use std::cell::Cell;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Serialize;

use super::build::DryRunReport;
use super::doctor::tools as examine;
use crate::build::{Event, Step};
use crate::diagnostic::{Code, Diagnostic, Error, ErrorKind, Result};
use crate::os::Runner;
use crate::tools::find::Installation;
use crate::tools::releases::Pins;
use crate::tools::{Launcher, Settings, Tools};
use environments::Environments;
use pip::Pip;
use wheels::WheelPair;

/// What to install. A version that is not given is the pinned one.
#[derive(Debug, Default)]
pub(crate) struct SetupOptions {
    pub release: Option<String>,
    pub peano: Option<String>,
    /// A folder of wheels, in place of the release pages.
    pub wheels: Option<PathBuf>,
    pub python: Option<PathBuf>,
    /// Whether to install a pair that is there already.
    pub force: bool,
}

#[derive(Debug, Serialize)]
pub(crate) struct SetupReport {
    /// The virtual environment.
    folder: String,
    mlir_aie: String,
    peano: String,
    /// Whether anything had to be installed.
    changed: bool,
    pub warnings: Vec<Diagnostic>,
}

impl fmt::Display for SetupReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pair = format!("mlir-aie {} and Peano {}", self.mlir_aie, self.peano);
        let when = if self.changed { "now" } else { "already" };
        writeln!(f, "{pair} are {when} in {}", self.folder)
    }
}

/// Installs the tools, and makes them the ones that builds fall back on. After a failure, the
/// earlier ones stay in use.
pub(crate) fn setup(
    options: &SetupOptions,
    observer: impl Fn(Event<'_>) + Send + Sync + 'static,
) -> Result<SetupReport> {
    let (observer, current) = (Arc::new(observer), Cell::new(None));
    let switch_to = |next: Option<Step>| {
        (current.replace(next.clone())).inspect(|step| observer(Event::Finished(step)));
        next.inspect(|step| observer(Event::Started(step)));
    };
    let listener = Arc::clone(&observer);
    let runner = Runner::new(move |it| listener(Event::Command(it)));
    let stage = |verb, what: String| switch_to(Some(Step::new(verb, what)));
    let report = options.install(&runner, &stage);
    switch_to(None);
    report
}

/// The commands that would install into `./ironenv`.
pub(crate) fn setup_dry_run(options: &SetupOptions) -> Result<DryRunReport> {
    let (folder, pair) = (Path::new("ironenv"), options.pair()?);
    let commands = Runner::record(|runner| options.fill(folder, &pair, &runner, &|_, _| {}))?;
    Ok(DryRunReport { commands })
}

/// Called as each stage begins, with a verb and its object.
type Stage<'a> = &'a dyn Fn(&'static str, String);

impl SetupOptions {
    fn install(&self, runner: &Runner, stage: Stage<'_>) -> Result<SetupReport> {
        let pair = self.pair()?;
        let environments =
            Environments::lock(|| stage("Waiting", "for another `npu-build setup`".into()))?;
        let present = environments.find(&pair).filter(|_| !self.force);
        let present = present.filter(|folder| {
            verify(folder).is_ok()
                && (pair.peano.is_replaceable || substitute_in(folder, &pair).is_none())
        });
        let changed = present.is_none();
        let folder = match present {
            Some(folder) => folder,
            None => {
                let draft = environments.draft()?;
                self.fill(draft.path(), &pair, runner, stage)?;
                stage("Checking", "the new tools".into());
                verify(draft.path())?;
                environments.complete(draft, &pair)?
            }
        };
        environments.select(&folder, &pair)?;
        let substitute = substitute_in(&folder, &pair);
        let mut warnings = warnings_for(&folder)?;
        warnings.extend(substitute.iter().map(|version| {
            Diagnostic::warning(format!(
                "{} is gone, so {version} was installed",
                pair.peano
            ))
            .coded(Code::PeanoMismatch)
            .note("Peano is published as nightly builds, and old ones are deleted")
            .help("`--force --wheels DIR` installs a kept copy")
        }));
        Ok(SetupReport {
            warnings,
            folder: folder.display().to_string(),
            mlir_aie: pair.mlir_aie.version,
            peano: substitute.unwrap_or(pair.peano.version),
            changed,
        })
    }

    fn pair(&self) -> Result<WheelPair> {
        if self.wheels.is_none() && !cfg!(all(target_os = "linux", target_arch = "x86_64")) {
            let message = "the wheels of mlir-aie and Peano are for Linux on x86-64 only";
            return Err(Error::new(ErrorKind::Unavailable, message));
        }
        WheelPair::choose(self, &Pins::load())
    }

    fn fill(
        &self,
        folder: &Path,
        pair: &WheelPair,
        runner: &Runner,
        stage: Stage<'_>,
    ) -> Result<()> {
        stage("Creating", "a virtual environment".into());
        let pip = Pip::create(self.python.as_deref(), folder, runner)?;
        // Peano goes first, since it is the one that may have vanished.
        for wheel in [&pair.peano, &pair.mlir_aie] {
            stage("Installing", format!("{wheel} from {}", wheel.source));
            pip.install(wheel)?;
        }
        stage("Installing", "the Python packages that IRON needs".into());
        pip.install_dependencies(&pair.mlir_aie)
    }
}

/// The tools in `folder`, whatever the environment names.
fn tools_in(folder: &Path) -> Tools {
    let settings = Settings {
        mlir_aie: Some(folder.into()),
        peano: Some(folder.into()),
        launcher: Some(Launcher::NONE),
        ..Settings::default()
    };
    Tools::new(settings, Runner::default())
}

/// The version of the Peano in `folder`, if it is not the one that was asked for.
fn substitute_in(folder: &Path, pair: &WheelPair) -> Option<String> {
    let version = tools_in(folder).peano().ok()?.version()?.to_owned();
    (!pair.peano.is_met_by(&version)).then_some(version)
}

fn verify(folder: &Path) -> Result<()> {
    let tools = tools_in(folder);
    tools.installation().map_err(|_| {
        let message = "the wheels do not hold `mlir_aie/bin/aiecc` and `llvm-aie/bin/clang++`";
        Error::new(ErrorKind::Invalid, message).help("take them from the projects' release pages")
    })?;
    examine::aiecc(&tools)?;
    examine::peano(&tools).map(drop)
}

/// Warnings about these tools, and about others that builds would take first.
fn warnings_for(folder: &Path) -> Result<Vec<Diagnostic>> {
    let tools = tools_in(folder);
    let mut warnings = tools.aiecc()?.warnings();
    let preferred = Installation::on_this_machine(&Settings::default()).map(|it| it.aiecc);
    let is_ours = |aiecc: &PathBuf| folder.canonicalize().is_ok_and(|it| aiecc.starts_with(it));
    let other = match (Launcher::chosen(&Settings::default()), preferred) {
        (Some(launcher), _) => Some(format!("the tools {launcher}")),
        (_, Ok(aiecc)) => (aiecc.filter(|it| !is_ours(it))).map(|it| format!("`{}`", it.display())),
        (_, Err(_)) => Some("what the environment names".to_owned()),
    };
    warnings.extend(other.map(|other| {
        Diagnostic::warning(format!("builds from here take {other} first"))
            .coded(Code::OtherToolchain)
            .help("`npu-build doctor` shows what is found; `--mlir-aie` and `--peano` choose")
    }));
    Ok(warnings)
}
