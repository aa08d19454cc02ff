use std::path::Path;
use std::{fmt, io};

use serde::{Deserialize, Serialize};

use super::{Code, Diagnostic, Place};

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What kind of thing went wrong, for callers that handle some failures.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorKind {
    /// The request makes no sense as it stands, whatever the files hold.
    Usage,
    /// A tool, the driver or a device is not there, or may not be used.
    Unavailable,
    /// A file could not be read or written.
    Io,
    /// A file is not what it should be, or does not fit the device.
    Invalid,
    /// The design is faulty.
    Design,
    /// The design, or the request, needs something that is not implemented.
    Unsupported,
    /// A compiler failed.
    Build,
    /// The arguments of a run do not fit the design.
    Argument,
    /// A run failed, or the driver refused an operation.
    Run,
    /// A run did not finish in time.
    Timeout,
    /// The user interrupted the work.
    Interrupted,
}

/// A failure, with its cause, its place and its remedy.
///
/// `Display` and `Debug` both give the full report, which may have many lines, so that `?` in
/// `main` prints it. [`message`](Self::message) is the headline alone.
pub struct Error(Box<Inner>);

struct Inner {
    kind: ErrorKind,
    /// Never empty.
    diagnostics: Vec<Diagnostic>,
    cause: Option<io::Error>,
}

impl Error {
    /// What kind of thing went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The root cause, without places or advice.
    pub fn message(&self) -> &str {
        self.0.diagnostics[0].message()
    }

    /// The findings behind the failure, the root cause first. There is at least one.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.0.diagnostics
    }

    /// The system's error behind the failure, if there is one.
    ///
    /// It is no [`source`](std::error::Error::source), since the message already includes it.
    pub fn io_error(&self) -> Option<&io::Error> {
        self.0.cause.as_ref()
    }

    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self::from_diagnostic(kind, Diagnostic::error(message))
    }

    pub(crate) fn from_diagnostic(kind: ErrorKind, diagnostic: Diagnostic) -> Self {
        Self(Box::new(Inner {
            kind,
            diagnostics: vec![diagnostic],
            cause: None,
        }))
    }

    /// `None` if there are no findings. The first is the root cause.
    pub(crate) fn from_findings(
        kind: ErrorKind,
        findings: impl IntoIterator<Item = Diagnostic>,
    ) -> Option<Self> {
        let mut findings = findings.into_iter();
        Some(Self::from_diagnostic(kind, findings.next()?).and(findings))
    }

    /// `cannot {verb} {path}: {cause}`.
    pub(crate) fn io(verb: &str, path: &Path, cause: io::Error) -> Self {
        let text = cause.to_string();
        let text = text.split(" (os error").next().unwrap_or(&text);
        let message = format!("cannot {verb} `{}`: {text}", path.display());
        Self::new(ErrorKind::Io, message).caused_by(cause)
    }

    /// Says that `what` cannot be checked or simulated.
    pub(crate) fn unsupported(place: Place, what: impl fmt::Display) -> Self {
        let message = format!("{what} is not supported by the checks and the simulator");
        Self::new(ErrorKind::Unsupported, message).label(place, "")
    }

    /// A fault of the design that is certain.
    pub(crate) fn fault(code: Code, report: Diagnostic) -> Self {
        Self::from_diagnostic(ErrorKind::Design, report.certain(code))
    }

    /// Whether it is a fault of the design with a code, certain or in doubt.
    pub(crate) fn is_fault(&self) -> bool {
        self.kind() == ErrorKind::Design && self.0.diagnostics[0].code.is_some()
    }

    pub(crate) fn is_certain(&self) -> bool {
        self.0.diagnostics[0].is_certain
    }

    pub(crate) fn certain(self, code: Code) -> Self {
        self.amend(|first| first.certain(code))
    }

    /// For a fault that stops the simulator, but which a device may get past.
    pub(crate) fn in_doubt(mut self, why: impl Into<String>) -> Self {
        self.0.diagnostics[0].is_certain = false;
        self.note(why)
    }

    pub(crate) fn with_kind(mut self, kind: ErrorKind) -> Self {
        self.0.kind = kind;
        self
    }

    pub(crate) fn caused_by(mut self, cause: impl Into<io::Error>) -> Self {
        self.0.cause = Some(cause.into());
        self
    }

    /// Appends further findings.
    pub(crate) fn and(mut self, more: impl IntoIterator<Item = Diagnostic>) -> Self {
        self.0.diagnostics.extend(more);
        self
    }

    pub(crate) fn label(self, place: impl Into<Option<Place>>, message: impl Into<String>) -> Self {
        self.amend(|first| first.label(place, message))
    }

    pub(crate) fn note(self, note: impl Into<String>) -> Self {
        self.amend(|first| first.note(note))
    }

    pub(crate) fn help(self, help: impl Into<String>) -> Self {
        self.amend(|first| first.help(help))
    }

    /// Changes each of its findings.
    pub(crate) fn map(mut self, change: impl FnMut(Diagnostic) -> Diagnostic) -> Self {
        self.0.diagnostics = self.0.diagnostics.drain(..).map(change).collect();
        self
    }

    fn amend(mut self, change: impl FnOnce(Diagnostic) -> Diagnostic) -> Self {
        let first = self.0.diagnostics.remove(0);
        self.0.diagnostics.insert(0, change(first));
        self
    }

    /// The same report, without the underlying error.
    pub(crate) fn duplicate(&self) -> Self {
        Self(Box::new(Inner {
            kind: self.0.kind,
            diagnostics: self.0.diagnostics.clone(),
            cause: None,
        }))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let reports: Vec<_> = self.0.diagnostics.iter().map(|it| it.to_string()).collect();
        let report = reports.join("\n\n");
        // `main`, `unwrap` and error libraries say first that this is an error.
        let unannounced = report
            .strip_prefix("error: ")
            .or(report.strip_prefix("error"));
        f.write_str(unannounced.unwrap_or(&report))
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}
