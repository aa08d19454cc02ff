//! What all the clients of one command share.

use std::collections::HashSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use super::options::ExecOptions;
use crate::os::{WorkFolder, locked};
use crate::{Diagnostic, Findings, Toolchain};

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
    launches: AtomicU64,
    /// What `check` has found, by the designs' names.
    checked: Mutex<Vec<(String, Findings)>>,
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
            launches: AtomicU64::new(0),
            checked: Mutex::default(),
        }
    }

    /// Says where designs run, unless that has been said.
    pub fn announce(&self, backend: &str) {
        // Clients differ in the reasons that they add.
        let place = backend.split([';', '(']).next().unwrap_or_default();
        if locked(&self.said).insert(place.trim_end().to_owned()) {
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

    /// Keeps findings that a client shows itself.
    pub fn record(&self, findings: &[Diagnostic]) {
        let mut kept = locked(&self.findings);
        for finding in findings {
            if !kept.contains(finding) {
                kept.push(finding.clone());
            }
        }
    }

    pub fn findings(&self) -> Vec<Diagnostic> {
        locked(&self.findings).clone()
    }

    pub fn count_launch(&self) {
        self.launches.fetch_add(1, Ordering::Relaxed);
    }

    pub fn launches(&self) -> u64 {
        self.launches.load(Ordering::Relaxed)
    }

    /// A design that is built at several sizes is listed once, if they fare alike.
    pub fn add_checked(&self, name: &str, findings: Findings) {
        let mut checked = locked(&self.checked);
        let is_alike = |it: &Findings| {
            it.device == findings.device && it.diagnostics() == findings.diagnostics()
        };
        if !checked.iter().any(|it| it.0 == name && is_alike(&it.1)) {
            checked.push((name.to_owned(), findings));
        }
    }

    pub fn take_checked(&self) -> Vec<(String, Findings)> {
        std::mem::take(&mut locked(&self.checked))
    }
}
