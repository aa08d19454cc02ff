//! What all the clients of one command share.

use std::collections::HashSet;
use std::sync::Mutex;

use super::options::ExecOptions;
use crate::os::{WorkFolder, locked};
use crate::{Diagnostic, Toolchain};

/// What is worth saying while the command runs.
#[derive(Clone, Copy, Debug)]
pub(crate) enum ExecEvent<'a> {
    /// Where designs run, such as `on the simulator`. Each is sent once.
    Backend(&'a str),
    Finding(&'a Diagnostic),
}

pub(super) type Listener = Box<dyn Fn(ExecEvent<'_>) + Send + Sync>;

pub(super) struct Host {
    pub options: ExecOptions,
    /// Its work is cancelled when the command ends.
    pub toolchain: Toolchain,
    /// Only this user can enter it, and it goes when the command ends.
    pub folder: WorkFolder,
    listener: Listener,
    /// The text of each event that has been sent.
    said: Mutex<HashSet<String>>,
    findings: Mutex<Vec<Diagnostic>>,
}

impl Host {
    pub fn new(
        options: ExecOptions,
        toolchain: Toolchain,
        folder: WorkFolder,
        listener: Listener,
    ) -> Self {
        Self {
            options,
            toolchain,
            folder,
            listener,
            said: Mutex::default(),
            findings: Mutex::default(),
        }
    }

    /// Says where designs run, unless that has been said.
    pub fn announce(&self, backend: &str) {
        if locked(&self.said).insert(backend.to_owned()) {
            (self.listener)(ExecEvent::Backend(backend));
        }
    }

    /// Shows each finding that is new, and that the user has not allowed.
    pub fn report<'a>(&self, findings: impl IntoIterator<Item = &'a Diagnostic>) {
        let allowed = &self.options.design.allow;
        for finding in findings {
            let is_allowed = allowed.iter().any(|it| finding.code() == Some(it));
            if (finding.is_error() || !is_allowed) && locked(&self.said).insert(finding.to_string())
            {
                (self.listener)(ExecEvent::Finding(finding));
                locked(&self.findings).push(finding.clone());
            }
        }
    }

    /// All that have been shown.
    pub fn findings(&self) -> Vec<Diagnostic> {
        locked(&self.findings).clone()
    }
}
