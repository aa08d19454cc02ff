//! Findings and errors with source spans, rendered as rustc does.

mod code;
mod error;
mod origin;
mod render;
mod source;

use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Serialize};

pub(crate) use code::Code;
pub use error::{Error, ErrorKind, Result};
pub(crate) use source::{Source, Span, decode_text, from_here};

/// How much a [`Diagnostic`] matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Severity {
    /// Worth knowing; nothing is wrong.
    Note,
    /// May go wrong, depending on timing, data or the release of a tool.
    Warning,
    /// Certain to go wrong.
    Error,
}

/// One finding: what is wrong, where, and what to do about it.
///
/// `Display` renders it as rustc would; the alternate form, `{:#}`, adds terminal colours.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Diagnostic {
    pub(crate) severity: Severity,
    /// As text, so that a record from a later release keeps its codes.
    pub(crate) code: Option<String>,
    pub(crate) message: String,
    /// The first is the primary place.
    pub(crate) labels: Vec<Label>,
    pub(crate) notes: Vec<String>,
    pub(crate) help: Vec<String>,
    /// Whether an error in reading or running a design is a fault of the design. Any other such
    /// error only means that we cannot go on.
    #[serde(skip)]
    pub(crate) is_certain: bool,
}

/// A message about one place in a file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Label {
    #[serde(flatten)]
    pub place: Place,
    pub message: String,
}

/// A place in a file. It carries its own line, so it outlives the file's text.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Place {
    pub file: String,
    /// From 1.
    pub line: usize,
    /// From 1, in characters.
    pub column: usize,
    /// The line's text; empty if the file could not be read.
    pub excerpt: String,
    /// The bytes of `excerpt` to underline.
    pub highlight: Range<usize>,
    /// Where an operation's `loc` says that it was written.
    #[serde(skip)]
    pub origin: Option<Box<Place>>,
}

/// A place in a file. It prints as `file:line:column`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Location<'a> {
    /// The file's name, as the finding shows it.
    pub file: &'a str,
    /// Counts from 1.
    pub line: usize,
    /// Counts characters, from 1.
    pub column: usize,
}

impl fmt::Display for Location<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.file, self.line, self.column)
    }
}

impl Diagnostic {
    /// How much the finding matters.
    pub fn severity(&self) -> Severity {
        self.severity
    }

    /// The finding's stable name, such as `unfilled-fifo`, if it has one.
    pub fn code(&self) -> Option<&str> {
        self.code.as_deref()
    }

    /// The headline, without places or advice.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The place that it points to first.
    pub fn location(&self) -> Option<Location<'_>> {
        let place = &self.labels.first()?.place;
        Some(Location {
            file: &place.file,
            line: place.line,
            column: place.column,
        })
    }

    /// What else is worth knowing.
    pub fn notes(&self) -> impl Iterator<Item = &str> {
        self.notes.iter().map(String::as_str)
    }

    /// What to do about it: the lines that it shows as `help`.
    pub fn remedies(&self) -> impl Iterator<Item = &str> {
        self.help.iter().map(String::as_str)
    }

    pub(crate) fn new(severity: Severity, message: impl Into<String>) -> Self {
        Self {
            severity,
            code: None,
            message: message.into(),
            labels: Vec::new(),
            notes: Vec::new(),
            help: Vec::new(),
            is_certain: false,
        }
    }

    pub(crate) fn error(message: impl Into<String>) -> Self {
        Self::new(Severity::Error, message)
    }

    pub(crate) fn warning(message: impl Into<String>) -> Self {
        Self::new(Severity::Warning, message)
    }

    pub(crate) fn new_note(message: impl Into<String>) -> Self {
        Self::new(Severity::Note, message)
    }

    pub(crate) fn coded(mut self, code: Code) -> Self {
        self.code = Some(code.name().to_owned());
        self
    }

    pub(crate) fn certain(mut self, code: Code) -> Self {
        self.is_certain = true;
        self.coded(code)
    }

    /// The same finding as a warning, whose message begins with what it has led to.
    pub(crate) fn leading_to(&self, consequence: &str) -> Self {
        Self {
            severity: Severity::Warning,
            message: format!("{consequence}: {}", self.message),
            ..self.clone()
        }
    }

    /// Points at `place` if there is one, or at its origin if that can be opened. The message may be
    /// empty.
    pub(crate) fn label(
        mut self,
        place: impl Into<Option<Place>>,
        message: impl Into<String>,
    ) -> Self {
        let Some(mut place) = place.into() else {
            return self;
        };
        match place.origin.take() {
            Some(origin) if origin.excerpt.is_empty() => {
                let Place {
                    file, line, column, ..
                } = *origin;
                let own = place.line;
                self.notes.push(format!(
                    "line {own} comes from {file}:{line}:{column}, which was not found"
                ));
            }
            Some(origin) => place = *origin,
            None => {}
        }
        let message = message.into();
        self.labels.push(Label { place, message });
        self
    }

    pub(crate) fn note(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }

    pub(crate) fn help(mut self, help: impl Into<String>) -> Self {
        self.help.push(help.into());
        self
    }

    pub(crate) fn is(&self, code: Code) -> bool {
        self.code() == Some(code.name())
    }

    pub(crate) fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&render::render(self, f.alternate()))
    }
}

/// `a`, `a and b`, `a, b and c`.
pub(crate) fn listed(names: &[String]) -> String {
    match names {
        [first @ .., last] if !first.is_empty() => format!("{} and {last}", first.join(", ")),
        _ => names.concat(),
    }
}

/// "did you mean `NAME`?", if `given` is [near](nearest) a candidate.
pub(crate) fn suggestion<'a>(
    given: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<String> {
    nearest(given, candidates).map(|near| format!("did you mean `{near}`?"))
}

/// The candidate that `given` is most likely a misspelling of.
pub(crate) fn nearest<'a>(
    given: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    candidates
        .into_iter()
        .map(|candidate| (strsim::osa_distance(given, candidate), candidate))
        .filter(|&(distance, _)| distance <= given.len().div_ceil(3))
        .min_by_key(|&(distance, _)| distance)
        .map(|(_, candidate)| candidate)
}

/// `1 object`, `2 objects`.
pub(crate) fn counted(count: impl fmt::Display, noun: &str) -> String {
    let count = count.to_string();
    let plural = if count == "1" { "" } else { "s" };
    format!("{count} {noun}{plural}")
}
