//! Shows a build's events: a line for each step and, on a terminal, a spinner for those under way.

use std::io::{self, IsTerminal};
use std::sync::Mutex;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::output::Output;
use crate::build::{Event, Step};
use crate::os::locked;

/// How much is said.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Verbosity {
    /// Findings alone.
    Quiet,
    /// The steps that run, too.
    Normal,
    /// Commands, and the steps that the cache answers, too.
    Verbose,
}

impl Verbosity {
    pub fn of(quiet: bool, verbose: bool) -> Self {
        match (quiet, verbose) {
            (true, _) => Self::Quiet,
            (_, true) => Self::Verbose,
            _ => Self::Normal,
        }
    }
}

#[derive(Debug)]
pub(super) struct Progress {
    output: Output,
    verbosity: Verbosity,
    running: Mutex<Running>,
}

#[derive(Debug, Default)]
struct Running {
    steps: Vec<Step>,
    /// There is none between steps, so that others may print.
    spinner: Option<ProgressBar>,
}

impl Progress {
    pub fn new(output: Output, verbosity: Verbosity) -> Self {
        Self {
            output,
            verbosity,
            running: Mutex::default(),
        }
    }

    pub fn show(&self, event: Event<'_>) {
        let mut running = locked(&self.running);
        match &running.spinner {
            Some(spinner) => spinner.suspend(|| self.print(event)),
            None => self.print(event),
        }
        if self.verbosity > Verbosity::Quiet {
            running.follow(event);
        }
    }

    fn print(&self, event: Event<'_>) {
        let output = &self.output;
        match (event, self.verbosity) {
            (Event::Finding(finding), _) => output.diagnostic(finding),
            (Event::Missed(step, reasons), _) => {
                for reason in reasons {
                    output.status("Stale", format_args!("{}: {reason}", step.subject));
                }
            }
            (_, Verbosity::Quiet) => {}
            (Event::Started(step), _) => output.status(step.verb, &step.subject),
            (Event::Waiting(step), _) => {
                output.status(
                    "Waiting",
                    format_args!("for another build of {}", step.subject),
                );
            }
            (Event::Fresh(step), Verbosity::Verbose) => output.status("Fresh", &step.subject),
            (Event::Command(command), Verbosity::Verbose) => output.status("Running", command),
            _ => {}
        }
    }
}

impl Running {
    fn follow(&mut self, event: Event<'_>) {
        match event {
            Event::Started(step) => self.steps.push(step.clone()),
            Event::Finished(step) => {
                let index = self.steps.iter().position(|running| running == step);
                index.map(|index| self.steps.remove(index));
            }
            _ => return,
        }
        if self.steps.is_empty() {
            self.spinner.take().inspect(|it| it.finish_and_clear());
        } else if io::stderr().is_terminal() {
            let subjects: Vec<_> = self.steps.iter().map(|step| &*step.subject).collect();
            let spinner = self.spinner.get_or_insert_with(spinner);
            spinner.set_message(subjects.join(", "));
        }
    }
}

fn spinner() -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner:>12.cyan} {elapsed} {wide_msg}");
    let spinner = ProgressBar::new_spinner()
        .with_style(style.expect("the template is valid"))
        .with_finish(ProgressFinish::AndClear);
    spinner.enable_steady_tick(Duration::from_millis(100));
    spinner
}
