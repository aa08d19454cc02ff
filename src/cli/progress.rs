//! Shows a build's events: a line for each step and, on a terminal, a spinner for those under way.

use std::io::{self, IsTerminal};
use std::sync::Mutex;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::output::Output;
use crate::build::{Event, Step};
use crate::os::locked;

#[derive(Clone, Copy, Debug, clap::Args)]
pub(super) struct Verbosity {
    /// Print every command, and each step that comes from the cache
    #[arg(short, long)]
    verbose: bool,

    /// Print no progress
    #[arg(short, long, conflicts_with = "verbose")]
    pub quiet: bool,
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
    /// `None` between steps, so that it does not draw over other output.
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
        if !self.verbosity.quiet {
            running.follow(event);
        }
    }

    fn print(&self, event: Event<'_>) {
        let output = &self.output;
        let Verbosity { verbose, quiet } = self.verbosity;
        match event {
            Event::Finding(finding) => output.diagnostics([finding]),
            Event::Missed(step, reasons) => {
                for reason in reasons {
                    output.status("Stale", format_args!("{}: {reason}", step.subject));
                }
            }
            _ if quiet => {}
            Event::Started(step) => output.status(step.verb, &step.subject),
            Event::Waiting(step) => {
                let subject = &step.subject;
                output.status("Waiting", format_args!("for another build of {subject}"));
            }
            Event::Fresh(step) if verbose => output.status("Fresh", &step.subject),
            Event::Command(command) if verbose => output.status("Running", command),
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
