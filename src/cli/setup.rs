//! `npu-build setup`.

use std::cell::Cell;
use std::fmt;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::{Arc, mpsc};

use serde::Serialize;

use super::output::Output;
use super::progress::{Progress, Verbosity};
use crate::build::{Event, Step};
use crate::os::Runner;
use crate::tools::Request;
use crate::{Diagnostic, Result};

#[derive(Debug, clap::Args)]
pub(super) struct Setup {
    /// The release of mlir-aie [default: the pinned one, or the only one in --wheels]
    #[arg(long, value_name = "VERSION")]
    release: Option<String>,

    /// The build of Peano [default: the one that the release pins]
    #[arg(long, value_name = "VERSION")]
    peano_version: Option<String>,

    /// Take the wheels from this folder, and not from the release pages
    #[arg(long, value_name = "DIR")]
    wheels: Option<PathBuf>,

    /// The Python to install for [default: the first suitable one on PATH]
    #[arg(long, value_name = "PROGRAM")]
    python: Option<PathBuf>,

    /// Install again what is installed already
    #[arg(long)]
    force: bool,

    /// Print the commands that would install into ./ironenv, and run none
    #[arg(short = 'n', long)]
    dry_run: bool,

    /// Print every command
    #[arg(short, long)]
    verbose: bool,

    /// Print no progress
    #[arg(short, long, conflicts_with = "verbose")]
    quiet: bool,
}

#[derive(Serialize)]
struct Report {
    folder: String,
    mlir_aie: String,
    peano: String,
    /// Whether anything had to be installed.
    changed: bool,
    warnings: Vec<Diagnostic>,
}

#[derive(Serialize)]
struct Rehearsal {
    commands: Vec<String>,
}

impl Setup {
    pub fn run(self, output: &Output) -> Result<ExitCode> {
        let request = Request {
            release: self.release,
            peano: self.peano_version,
            wheels: self.wheels,
            python: self.python,
            force: self.force,
        };
        if self.dry_run {
            output.result(&rehearse(&request)?)?;
        } else {
            let verbosity = Verbosity::of(self.quiet, self.verbose);
            let report = install(&request, Progress::new(*output, verbosity))?;
            report.warnings.iter().for_each(|it| output.diagnostic(it));
            output.result(&report)?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn rehearse(request: &Request) -> Result<Rehearsal> {
    let (sender, heard) = mpsc::channel();
    request.rehearse(&Runner::new(move |it| _ = sender.send(it.to_owned())).recording())?;
    let commands = heard.try_iter().collect();
    Ok(Rehearsal { commands })
}

fn install(request: &Request, progress: Progress) -> Result<Report> {
    let (progress, current) = (Arc::new(progress), Cell::new(None));
    let turn_to = |next: Option<Step>| {
        if let Some(step) = current.replace(next.clone()) {
            progress.show(Event::Finished(&step));
        }
        next.inspect(|step| progress.show(Event::Started(step)));
    };
    let listener = Arc::clone(&progress);
    let runner = Runner::new(move |it| listener.show(Event::Command(it)));
    let installed = request.install(&runner, &|verb, what| turn_to(Some(Step::new(verb, what))));
    turn_to(None);
    installed.map(|it| Report {
        folder: it.folder.display().to_string(),
        mlir_aie: it.mlir_aie,
        peano: it.peano,
        changed: it.is_new,
        warnings: it.warnings,
    })
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pair = format!("mlir-aie {} and Peano {}", self.mlir_aie, self.peano);
        let when = if self.changed { "now" } else { "already" };
        writeln!(f, "{pair} are {when} in {}", self.folder)
    }
}

impl fmt::Display for Rehearsal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.commands.iter().try_for_each(|it| writeln!(f, "{it}"))
    }
}
