//! Finds the errors by which our headers refuse what AMD's refuse, as npu_sim/refusal.h describes.

use std::collections::HashSet;
use std::path::Path;

use super::is_foreign;
use crate::diagnostic::{Code, Diagnostic, Severity};
use crate::tools::messages::{Location, Message};

const MOST: usize = 5;

/// One error for each of the user's lines that is refused, without the errors that follow from it.
/// There are none if an error of another line comes first, since they may follow from that.
pub(super) fn refusals(log: &str, headers: &Path) -> Vec<Diagnostic> {
    let errors = errors(log, headers);
    let refused = || errors.iter().filter_map(|it| Some((it, it.reason()?)));
    if refused().next().map(|(it, _)| it.line()) != errors.first().map(Reported::line) {
        return Vec::new();
    }
    let mut seen = HashSet::new();
    (refused().filter(|(error, _)| seen.insert(error.line())))
        .take(MOST)
        .map(|(error, reason)| error.diagnostic(reason))
        .collect()
}

/// An error, with the user's lines that led to it from the innermost outwards.
struct Reported<'a> {
    text: &'a str,
    is_in_headers: bool,
    trail: Vec<Location<'a>>,
}

impl<'a> Reported<'a> {
    fn line(&self) -> Option<(&'a str, usize)> {
        self.trail.first().map(|at| (at.file, at.line))
    }

    /// The sentence that a header gave, without the compiler's words around it.
    fn reason(&self) -> Option<&'a str> {
        let text = self.text;
        let reason = if let Some((_, reason)) = text.split_once("' is unavailable: ") {
            reason
        } else if !self.is_in_headers {
            return None;
        } else if let Some(reason) = text.strip_prefix("static assertion failed: ") {
            reason
        } else if text.starts_with("static assertion failed due to requirement") {
            text.rsplit_once("': ")?.1
        } else {
            let quoted = text.strip_prefix("#error ").unwrap_or(text);
            quoted.strip_prefix('"')?.strip_suffix('"')?
        };
        // With this word it is about a limit of ours.
        (!reason.contains("simulator")).then_some(reason)
    }

    fn diagnostic(&self, reason: &str) -> Diagnostic {
        let mut diagnostic = Diagnostic::error(reason).coded(Code::RefusedByApi);
        if let Some(innermost) = self.trail.first() {
            diagnostic = diagnostic.label(innermost.place(), "");
        }
        match self.trail[..] {
            [first, .., last] if (first.file, first.line) != (last.file, last.line) => {
                diagnostic.label(last.place(), "required from here")
            }
            _ => diagnostic,
        }
    }
}

fn errors<'a>(log: &'a str, headers: &Path) -> Vec<Reported<'a>> {
    let is_ours = |at: &Location<'_>| Path::new(at.file).starts_with(headers);
    let is_users = |at: &Location<'_>| !is_ours(at) && !is_foreign(Path::new(at.file));
    let mut errors: Vec<Reported<'a>> = Vec::new();
    // g++ gives the trail once, before all the errors of an instantiation. clang gives it in notes.
    let mut context = Vec::new();
    for line in log.lines() {
        match Message::parse(line) {
            Some(message) if message.severity == Severity::Error => {
                let trail = message.location.iter().chain(&context).copied();
                errors.push(Reported {
                    text: message.text,
                    is_in_headers: message.location.as_ref().is_some_and(is_ours),
                    trail: trail.filter(is_users).collect(),
                });
            }
            Some(note) if note.text.starts_with("in instantiation of") => {
                if let Some(error) = errors.last_mut() {
                    error.trail.extend(note.location.filter(is_users));
                }
            }
            Some(_) => {}
            None => match step_of_trail(line) {
                Some(location) => context.push(location),
                None if line.contains(": In ") || line.ends_with(": At global scope:") => {
                    context.clear();
                }
                None => {}
            },
        }
    }
    errors
}

/// Reads `k.cc:3:5:   required from here`.
fn step_of_trail(line: &str) -> Option<Location<'_>> {
    let (head, _) = line.split_once(":   ")?;
    Location::parse(head)
}
