//! The outcome of a check.

use std::cmp::Reverse;

use serde::Serialize;

use crate::arch::Device;
use crate::diagnostic::{Code, Diagnostic};

/// What a check makes of a design as a whole, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Verdict {
    /// No error was found. There may be warnings.
    Passed,
    /// No error was found, but something could not be checked.
    Undecided,
    /// There is a fault that is certain.
    Failed,
}

/// What [`Toolchain::check`](crate::Toolchain::check) has found.
#[derive(Clone, Debug, Serialize)]
#[must_use = "a faulty design shows only in the verdict"]
pub struct Findings {
    pub(crate) device: Device,
    verdict: Verdict,
    diagnostics: Vec<Diagnostic>,
}

impl Findings {
    /// An error that `is_allowed` no longer counts, but silencing a doubt does not settle it.
    pub(crate) fn new(
        device: Device,
        mut diagnostics: Vec<Diagnostic>,
        is_allowed: impl Fn(&Diagnostic) -> bool,
    ) -> Self {
        let verdicts = diagnostics.iter().map(|finding| {
            if finding.is(Code::Undecided) {
                Verdict::Undecided
            } else if finding.is_error() && !is_allowed(finding) {
                Verdict::Failed
            } else {
                Verdict::Passed
            }
        });
        let verdict = verdicts.max().unwrap_or(Verdict::Passed);
        diagnostics.retain(|it| !is_allowed(it));
        diagnostics.sort_by_key(|it| Reverse(it.severity));
        Self {
            device,
            verdict,
            diagnostics,
        }
    }

    /// With a further finding, if there is one.
    #[cfg(feature = "cli")]
    pub(crate) fn and(
        self,
        more: Option<Diagnostic>,
        is_allowed: impl Fn(&Diagnostic) -> bool,
    ) -> Self {
        let all = self.diagnostics.into_iter().chain(more).collect();
        let all = Self::new(self.device, all, is_allowed);
        Self {
            verdict: self.verdict.max(all.verdict),
            ..all
        }
    }

    /// Whether the design is fit to build.
    pub fn verdict(&self) -> Verdict {
        self.verdict
    }

    /// The errors, then the warnings, then the notes.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.diagnostics
    }
}
