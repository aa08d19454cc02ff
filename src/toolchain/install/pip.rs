//! Python's `venv` and pip, and what their failures mean.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use super::wheels::{Source, Wheel};
use crate::diagnostic::{Error, ErrorKind, Result};
use crate::toolchain::messages::quoting;
use crate::toolchain::{Invocation, Outcome, Runner, env};

/// The minor versions of Python 3 that mlir-aie has wheels for.
const PYTHONS: RangeInclusive<u32> = 11..=14;
const MAX_VERSIONS_LISTED: usize = 4;

/// The pip of a new environment.
pub(super) struct Pip<'a> {
    python: PathBuf,
    runner: &'a Runner,
}

impl<'a> Pip<'a> {
    pub fn create(python: Option<&Path>, folder: &Path, runner: &'a Runner) -> Result<Self> {
        let python = python.map_or_else(suitable_python, named_python)?;
        let command = Invocation::new(&python).args(["-I", "-m", "venv"]);
        let outcome = runner.run(&command.arg(folder))?;
        if !outcome.succeeded() {
            let message = format!("`{}` cannot make a virtual environment", python.display());
            return Err(unavailable(message, &outcome)
                .help("on Debian and Ubuntu, that takes `sudo apt install python3-venv`"));
        }
        let python = folder.join("bin/python");
        Ok(Self { python, runner })
    }

    /// Installs it from its source alone: anyone may publish its name on an index.
    pub fn install(&self, wheel: &Wheel) -> Result<()> {
        let command = self.command(wheel).args(["--no-index", "--no-deps"]);
        let outcome = self.runner.run(&command)?;
        match outcome.succeeded() {
            true => Ok(()),
            false => Err(explain(wheel, &outcome)),
        }
    }

    /// Installs what an installed wheel requires. A folder that has it all needs no network.
    pub fn install_dependencies(&self, wheel: &Wheel) -> Result<()> {
        let offline = self.command(wheel).arg("--no-index");
        if matches!(wheel.source, Source::Folder(_)) && self.runner.run(&offline)?.succeeded() {
            return Ok(());
        }
        let outcome = self.runner.run(&self.command(wheel))?;
        if outcome.succeeded() {
            return Ok(());
        }
        let message = format!("cannot install the Python packages that {wheel} needs");
        Err(unavailable(message, &outcome)
            .help("they come from pip's index, or from the folder of --wheels if it has them"))
    }

    fn command(&self, wheel: &Wheel) -> Invocation {
        let source = match &wheel.source {
            Source::Page(address) => address.as_ref(),
            Source::Folder(path) => path.as_os_str(),
        };
        Invocation::new(&self.python)
            // With IRON on PYTHONPATH, pip would take its packages for installed.
            .args(["-I", "-m", "pip", "install", "--no-user"])
            .args(["--disable-pip-version-check", "--no-input"])
            .joined("--find-links=", source)
            .arg(wheel.requirement())
    }
}

fn named_python(name: &Path) -> Result<PathBuf> {
    env::program(name).ok_or_else(|| {
        let message = format!(
            "--python names `{}`, which is not a program",
            name.display()
        );
        Error::new(ErrorKind::Unavailable, message)
    })
}

fn suitable_python() -> Result<PathBuf> {
    let is_suitable = |python: &PathBuf| {
        let question = ["-I", "-c", "import sys; print(sys.version_info.minor)"];
        let answer = Invocation::new(python).args(question).ask();
        answer.is_ok_and(|it| (it.stdout.trim().parse()).is_ok_and(|it| PYTHONS.contains(&it)))
    };
    let numbered = PYTHONS.rev().map(|minor| format!("python3.{minor}"));
    let names = std::iter::once("python3".to_owned()).chain(numbered);
    names
        .filter_map(env::program)
        .find(is_suitable)
        .ok_or_else(|| {
            let (oldest, newest) = PYTHONS.into_inner();
            let message =
                format!("mlir-aie needs Python 3.{oldest} to 3.{newest}, and PATH has none");
            Error::new(ErrorKind::Unavailable, message)
                .help("install one or name it with --python, or build with --container")
        })
}

fn unavailable(message: String, outcome: &Outcome) -> Error {
    let words = Some(outcome.stderr.clone()).filter(|it| !it.trim().is_empty());
    let error = Error::new(ErrorKind::Unavailable, message);
    quoting(error, &words.unwrap_or_else(|| outcome.log()))
}

fn explain(wheel: &Wheel, outcome: &Outcome) -> Error {
    let source = &wheel.source;
    let offered = outcome.stderr.split_once("(from versions: ");
    let Some((offered, _)) = offered.and_then(|(_, rest)| rest.split_once(')')) else {
        return unavailable(format!("cannot install {wheel} from {source}"), outcome);
    };
    let message = format!("{source} has no wheel of {wheel} for this machine");
    if offered == "none" {
        return unavailable(message, outcome).help(match source {
            Source::Page(_) => "if the page cannot be reached, get the wheels and use --wheels",
            Source::Folder(_) => "a wheel must keep its name, and suit this Python and this glibc",
        });
    }
    let newest: Vec<_> = offered.rsplit(", ").take(MAX_VERSIONS_LISTED).collect();
    let error = Error::new(ErrorKind::Unavailable, message)
        .note(format!("its newest are {}", newest.join(", ")));
    if !wheel.is_peano() {
        return error.help("choose one with --release");
    }
    error
        .note("Peano is published as nightly builds, and old ones are deleted")
        .help("give a kept copy with --wheels, or the nearest later build with --peano-version")
}
