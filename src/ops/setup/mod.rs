//! Installs mlir-aie and Peano into a virtual environment of our own.

mod home;
mod pip;
mod wheels;

use std::path::{Path, PathBuf};

use super::find::Installation;
use super::releases::Pins;
use super::{Launcher, Settings, Tools};
use crate::diagnostic::{Code, Diagnostic, Error, ErrorKind, Result};
use crate::os::Runner;
use home::Home;
use pip::Pip;
use wheels::Pair;

/// What to install. What is left out is pinned.
#[derive(Debug, Default)]
pub(crate) struct Request {
    pub release: Option<String>,
    pub peano: Option<String>,
    /// A folder of wheels, in place of the release pages.
    pub wheels: Option<PathBuf>,
    pub python: Option<PathBuf>,
    /// Whether to install a pair that is there already.
    pub force: bool,
}

#[derive(Debug)]
pub(crate) struct Installed {
    /// The virtual environment.
    pub folder: PathBuf,
    pub mlir_aie: String,
    pub peano: String,
    pub is_new: bool,
    pub warnings: Vec<Diagnostic>,
}

/// Is told of each stage as it begins, with a verb and its object.
pub(crate) type Stage<'a> = &'a dyn Fn(&'static str, String);

impl Request {
    /// Makes the pair the one that builds fall back on. A failure leaves the earlier one in use.
    pub fn install(&self, runner: &Runner, stage: Stage<'_>) -> Result<Installed> {
        let pair = self.pair()?;
        let home = Home::enter(|| stage("Waiting", "for another `npu-build setup`".into()))?;
        let present = home.find(&pair).filter(|_| !self.force);
        let present = present.filter(|folder| {
            verify(folder).is_ok()
                && (pair.peano.is_replaceable || substitute_in(folder, &pair).is_none())
        });
        let is_new = present.is_none();
        let folder = match present {
            Some(folder) => folder,
            None => {
                let draft = home.draft()?;
                self.fill(draft.path(), &pair, runner, stage)?;
                stage("Checking", "the new tools".into());
                verify(draft.path())?;
                home.complete(draft, &pair)?
            }
        };
        home.select(&folder, &pair)?;
        let substitute = substitute_in(&folder, &pair);
        let mut warnings = advice(&folder)?;
        warnings.extend(substitute.iter().map(|version| {
            Diagnostic::warning(format!(
                "{} is gone, so {version} was installed",
                pair.peano
            ))
            .coded(Code::PeanoMismatch)
            .note("Peano is published as nightly builds, and old ones are deleted")
            .help("`--force --wheels DIR` installs a kept copy")
        }));
        Ok(Installed {
            warnings,
            folder,
            mlir_aie: pair.mlir_aie.version,
            peano: substitute.unwrap_or(pair.peano.version),
            is_new,
        })
    }

    /// Gives `runner` the commands that would fill an environment, and changes nothing itself.
    pub fn rehearse(&self, runner: &Runner) -> Result<()> {
        self.fill(Path::new("ironenv"), &self.pair()?, runner, &|_, _| {})
    }

    fn pair(&self) -> Result<Pair> {
        if self.wheels.is_none() && !cfg!(all(target_os = "linux", target_arch = "x86_64")) {
            let message = "the wheels of mlir-aie and Peano are for Linux on x86-64 only";
            return Err(Error::new(ErrorKind::Unavailable, message));
        }
        Pair::choose(self, &Pins::load())
    }

    fn fill(&self, folder: &Path, pair: &Pair, runner: &Runner, stage: Stage<'_>) -> Result<()> {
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
fn substitute_in(folder: &Path, pair: &Pair) -> Option<String> {
    let version = tools_in(folder).peano().ok()?.version()?.to_owned();
    (!pair.peano.is_met_by(&version)).then_some(version)
}

fn verify(folder: &Path) -> Result<()> {
    let tools = tools_in(folder);
    tools.installation().map_err(|_| {
        let message = "the wheels do not hold `mlir_aie/bin/aiecc` and `llvm-aie/bin/clang++`";
        Error::new(ErrorKind::Invalid, message).help("take them from the projects' release pages")
    })?;
    tools.examine_aiecc()?;
    tools.examine_peano().map(drop)
}

/// What else stands between the user and a build with these tools.
fn advice(folder: &Path) -> Result<Vec<Diagnostic>> {
    let tools = tools_in(folder);
    let mut advice = tools.aiecc()?.warnings();
    let preferred = Installation::on_this_machine(&Settings::default()).map(|it| it.aiecc);
    let is_ours = |aiecc: &PathBuf| folder.canonicalize().is_ok_and(|it| aiecc.starts_with(it));
    let rival = match (Launcher::chosen(&Settings::default()), preferred) {
        (Some(launcher), _) => Some(format!("the tools {launcher}")),
        (_, Ok(aiecc)) => (aiecc.filter(|it| !is_ours(it))).map(|it| format!("`{}`", it.display())),
        (_, Err(_)) => Some("what the environment names".to_owned()),
    };
    advice.extend(rival.map(|rival| {
        Diagnostic::warning(format!("builds from here take {rival} first"))
            .coded(Code::OtherToolchain)
            .help("`npu-build doctor` shows what is found; `--mlir-aie` and `--peano` choose")
    }));
    Ok(advice)
}
