//! Runs a build's commands, or only records them.

use std::sync::Arc;
use std::{fmt, fs};

use super::{CancelToken, Invocation, Outcome, check_interrupt, spawn};
use crate::diagnostic::{Error, Result};

/// The default one runs commands and reports nothing.
#[derive(Clone, Default)]
pub(crate) struct Runner {
    report: Option<Arc<Report>>,
    is_recording: bool,
    cancel: Option<CancelToken>,
}

type Report = dyn Fn(&str) + Send + Sync;

impl Runner {
    /// `report` is given each command, quoted for a shell.
    pub fn new(report: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self {
            report: Some(Arc::new(report)),
            ..Self::default()
        }
    }

    /// A dry run: gives the commands that `work` would run. Each of their outputs is a blank line.
    #[cfg(feature = "cli")]
    pub fn record(work: impl FnOnce(Self) -> Result<()>) -> Result<Vec<String>> {
        let (sender, commands) = std::sync::mpsc::channel();
        let mut recorder = Self::new(move |command| _ = sender.send(command.to_owned()));
        recorder.is_recording = true;
        work(recorder)?;
        Ok(commands.try_iter().collect())
    }

    pub fn cancelled_by(mut self, token: Option<CancelToken>) -> Self {
        self.cancel = token;
        self
    }

    pub fn is_recording(&self) -> bool {
        self.is_recording
    }

    pub fn check_cancelled(&self) -> Result<()> {
        self.cancel
            .as_ref()
            .map_or_else(check_interrupt, CancelToken::check)
    }

    /// Fails only if the program could not start or was stopped.
    pub fn run(&self, invocation: &Invocation) -> Result<Outcome> {
        if !self.is_recording {
            return self.run_even_if_dry(invocation);
        }
        self.report(invocation);
        for path in &invocation.outputs {
            fs::write(path, "\n").map_err(|cause| Error::io("write", path, cause))?;
        }
        Ok(Outcome::default())
    }

    /// For a command whose output decides what the later commands are.
    pub fn run_even_if_dry(&self, invocation: &Invocation) -> Result<Outcome> {
        self.report(invocation);
        self.ask(invocation)
    }

    /// Runs a command that changes nothing, without reporting it.
    pub fn ask(&self, invocation: &Invocation) -> Result<Outcome> {
        spawn::run(invocation, self.cancel.as_ref())
    }

    fn report(&self, invocation: &Invocation) {
        if let Some(report) = &self.report {
            report(&invocation.to_string());
        }
    }
}

impl fmt::Debug for Runner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Runner").finish_non_exhaustive()
    }
}
