//! Python's `venv` and pip, and what their failures mean.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use super::wheels::{Source, Wheel};
use crate::diagnostic::{Error, ErrorKind, Result};
use crate::os::{Invocation, Outcome, Runner, env};
use crate::tools::messages::quoting;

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

    /// Never asks a package index, where anyone could publish a package of this name.
    pub fn install(&self, wheel: &Wheel) -> Result<()> {
        let command = self.command(wheel).args(["--no-index", "--no-deps"]);
        let outcome = self.runner.run(&command)?;
        if outcome.succeeded() {
            return Ok(());
        }
        match wheel.substitute(&offered_versions(&outcome).unwrap_or_default()) {
            Some(substitute) => self.install(&substitute),
            None => Err(explain(wheel, &outcome)),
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
        if let Some(error) = offline_error("pip's index", &outcome) {
            return Err(error);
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
            .args(["--disable-pip-version-check", "--no-input", "--retries=2"])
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

/// The versions that pip found in place of the one it was asked for, oldest first.
fn offered_versions(outcome: &Outcome) -> Option<Vec<&str>> {
    let (_, rest) = outcome.stderr.split_once("(from versions: ")?;
    let versions = rest.split_once(')')?.0.split(", ");
    Some(versions.filter(|&it| it != "none").collect())
}

/// pip reports a page that it cannot reach as one with no wheels, after its warnings.
fn offline_error(source: impl std::fmt::Display, outcome: &Outcome) -> Option<Error> {
    let (_, cause) = outcome.stderr.rsplit_once("connection broken by ")?;
    if offered_versions(outcome).is_some_and(|it| !it.is_empty()) {
        return None;
    }
    let error = Error::new(
        ErrorKind::Unavailable,
        format!("cannot reach {source}: is the network down?"),
    );
    Some(quoting(error, cause.lines().next()?).help(
        "behind a proxy, set HTTPS_PROXY; with no network, bring the wheels and use --wheels",
    ))
}

fn explain(wheel: &Wheel, outcome: &Outcome) -> Error {
    let source = &wheel.source;
    if let Some(error) = offline_error(source, outcome) {
        return error;
    }
    let Some(offered) = offered_versions(outcome) else {
        return unavailable(format!("cannot install {wheel} from {source}"), outcome);
    };
    let message = format!("{source} has no wheel of {wheel} for this machine");
    if offered.is_empty() {
        return unavailable(message, outcome).help(match source {
            Source::Page(_) => "if the page cannot be reached, get the wheels and use --wheels",
            Source::Folder(_) => "a wheel must keep its name, and suit this Python and this glibc",
        });
    }
    let newest: Vec<_> = offered
        .into_iter()
        .rev()
        .take(MAX_VERSIONS_LISTED)
        .collect();
    let error = Error::new(ErrorKind::Unavailable, message)
        .note(format!("its newest are {}", newest.join(", ")));
    if !wheel.is_peano() {
        return error.help("choose one with --release");
    }
    error
        .note("Peano is published as nightly builds, and old ones are deleted")
        .help("give a kept copy with --wheels, or the nearest later build with --peano-version")
}
