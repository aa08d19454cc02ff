//! Reads the `file:line:column: error: text` lines that clang, gcc and MLIR all print.

use std::path::Path;

use crate::diagnostic::{Code, Diagnostic, Error, ErrorKind, Place, Severity, counted, from_here};
use crate::os::process::Outcome;

/// Later errors mostly follow from the first ones.
const MAX_ERRORS: usize = 5;
/// Each costs a read of its source, and a compiler can print millions.
const MAX_READ_PER_SEVERITY: usize = 100;
const MAX_NOTES: usize = 4;
const MAX_QUOTED_LINES: usize = 12;
const MAX_QUOTED_CHARS: usize = 300;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Message<'a> {
    pub location: Option<Location<'a>>,
    pub severity: Severity,
    pub text: &'a str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Location<'a> {
    pub file: &'a str,
    pub line: usize,
    /// In bytes from 1, or 0 for none.
    pub column: usize,
}

impl<'a> Message<'a> {
    pub fn parse(line: &'a str) -> Option<Self> {
        const MARKS: [(&str, Severity); 4] = [
            ("fatal error: ", Severity::Error),
            ("error: ", Severity::Error),
            ("warning: ", Severity::Warning),
            ("note: ", Severity::Note),
        ];
        // Quoted source is indented, or follows its line number and a bar.
        let quoted = line.trim_start_matches(|c: char| c.is_ascii_digit());
        if quoted.starts_with([' ', '\t']) && !line.starts_with(" note: ") {
            return None;
        }
        let found = MARKS.iter().filter_map(|&(mark, severity)| {
            let (head, text) = line.split_once(mark)?;
            let head = head.trim();
            (head.is_empty() || head.ends_with(':')).then_some((head, severity, text))
        });
        let (head, severity, text) = found.min_by_key(|(head, ..)| head.len())?;
        Some(Self {
            location: Location::parse(head.trim_end_matches(':')),
            severity,
            text: text.trim_end(),
        })
    }
}

impl<'a> Location<'a> {
    /// Reads `file:line` or `file:line:column`.
    pub fn parse(text: &'a str) -> Option<Self> {
        let number = |text: &'a str| {
            let (head, digits) = text.rsplit_once(':')?;
            Some((head, digits.parse().ok()?))
        };
        let (head, last) = number(text)?;
        let (file, line, column) = match number(head) {
            Some((file, line)) => (file, line, last),
            None => (head, last, 0),
        };
        Some(Self { file, line, column })
    }

    /// The place, named from the working directory if it is within it.
    pub fn place(self) -> Place {
        Place::in_file(from_here(self.file.as_ref()), self.line, self.column)
    }
}

/// A C or C++ compiler's errors and warnings, each with its notes. Relative paths are taken as ours.
pub(crate) fn compiler_diagnostics(log: &str) -> Vec<Diagnostic> {
    let mut found: Vec<Diagnostic> = Vec::new();
    // gcc names the lines that led to an error before the error itself.
    let mut required_from = None;
    let (mut errors, mut warnings, mut is_skipping) = (0, 0, false);
    for line in log.lines() {
        if let Some(head) = line.strip_suffix(":   required from here") {
            required_from = Location::parse(head);
        }
        let Some(message) = Message::parse(line) else {
            continue;
        };
        if message.severity != Severity::Note {
            let is_error = message.severity == Severity::Error;
            let count = if is_error { &mut errors } else { &mut warnings };
            *count += 1;
            is_skipping = *count > MAX_READ_PER_SEVERITY;
        }
        if is_skipping {
            continue;
        }
        let text = shortened(message.text);
        if message.severity != Severity::Note {
            let mut diagnostic = Diagnostic::new(message.severity, text).coded(Code::Compiler);
            let own = message.location.map(|at| (at, ""));
            let cause = required_from.take().map(|at| (at, "required from here"));
            for (location, remark) in own.into_iter().chain(cause) {
                diagnostic = diagnostic.label(location.place(), remark);
            }
            found.push(diagnostic);
        } else if let Some(last) = found.pop() {
            // The outermost instantiation is the user's own line, and comes late.
            let has_room = last.labels.len() + last.notes.len() <= MAX_NOTES
                || message.text.ends_with("requested here");
            found.push(match message.location {
                _ if !has_room => last,
                Some(location) => last.label(location.place(), text),
                None => last.note(text),
            });
        }
    }
    found
}

/// The error for a failed compile of `source`: the compiler's own errors, or else the end of its log.
pub(crate) fn compiler_failure(source: &Path, outcome: &Outcome) -> Error {
    let log = outcome.log();
    let mut errors = compiler_diagnostics(&log);
    errors.retain(Diagnostic::is_error);
    let subject = format!("could not compile `{}`", source.display());
    let bound = if errors.len() == MAX_READ_PER_SEVERITY {
        "at least "
    } else {
        ""
    };
    let summary = format!("{subject}, for {bound}{}", counted(errors.len(), "error"));
    errors.truncate(MAX_ERRORS);
    match Error::from_findings(ErrorKind::Build, errors) {
        Some(error) => error.note(summary),
        None => {
            let message = format!("{subject}: the compiler {}", outcome.ending());
            quoting(Error::new(ErrorKind::Build, message), &log)
        }
    }
}

/// Adds the end of a log to an error whose cause is not known more exactly.
pub(crate) fn quoting(error: Error, log: &str) -> Error {
    let lines: Vec<_> = log.lines().filter(|line| !line.trim().is_empty()).collect();
    let last = &lines[lines.len().saturating_sub(MAX_QUOTED_LINES)..];
    let last: Vec<_> = last.iter().map(|line| shortened(line)).collect();
    match &last[..] {
        [] => error,
        last => error.note(last.join("\n")),
    }
}

pub(super) fn shortened(text: &str) -> String {
    match text.char_indices().nth(MAX_QUOTED_CHARS) {
        Some((end, _)) => format!("{} ...", &text[..end]),
        None => text.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn notes_join_the_error_before_them() {
        let log = "In file included from a.cc:1:\n\
                   my dir/a:b.h:3:7: error: no matching function: error: x\n    \
                   3 | puts(\"x:1: error: no\");\n\
                   b.h:9: note: candidate\n\
                   clang++: warning: unused argument\n";
        let [error, warning] = &compiler_diagnostics(log)[..] else {
            panic!("expected two findings");
        };
        assert_eq!(error.message, "no matching function: error: x");
        let places = error.labels.iter().map(|l| (&*l.place.file, l.place.line));
        assert!(places.eq([("my dir/a:b.h", 3), ("b.h", 9)]));
        assert_eq!(warning.severity, Severity::Warning);
    }
}
