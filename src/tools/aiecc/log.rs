//! What aiecc printed, with its places moved from the staged design to the user's.

use std::collections::HashSet;

use super::STAGED;
use crate::diagnostic::{Code, Diagnostic, Place, Severity, Source};
use crate::os::Outcome;
use crate::tools::messages::{Location, Message, shortened};

const MAX_WARNINGS: usize = 10;
/// Lines that say only that something before them failed.
const FOLLOW_UPS: [&str; 9] = [
    "aiecc: pipeline failed",
    "aiecc: edge '",
    "PassPipeline could not obtain input module",
    "command failed with exit code",
    "Command failed with exit code",
    "' failed:",
    "Compilation failed",
    "Error encountered while running",
    "may not occur within a group",
];

/// Warnings that only say that aiecc went on to its other allocator. If that fails, so does aiecc.
const ALLOCATOR_RETRIES: [&str; 4] = [
    "Failed to allocate buffer",
    "Not all requested buffers fit",
    "allocated buffers exceeded available memory",
    "Bank-aware allocation failed",
];

pub(super) struct Log<'a> {
    pub text: &'a str,
    /// The user's design, and the text that aiecc was given for it.
    pub source: &'a Source,
    pub staged: &'a str,
}

impl<'a> Log<'a> {
    /// The line of the design whose spelling a failed run refused.
    pub fn misspelt_line(outcome: &Outcome) -> Option<usize> {
        let text = Some(outcome).filter(|it| !it.succeeded())?.log();
        let first = messages(&text).find(|it| it.severity == Severity::Error)?;
        let was_parsed = first.text.starts_with('\'') || text.contains("see current operation");
        // Where only a type has changed between releases, it is the verifier that objects.
        let is_spelling = !was_parsed || first.text.contains("' op result #");
        let location = first.location.filter(|at| is_in_design(at) && is_spelling);
        location.map(|at| at.line)
    }

    /// The errors that are causes, in order. Unrolled loops repeat theirs, so each comes once.
    pub fn errors(&self) -> impl Iterator<Item = Message<'a>> {
        let mut seen = HashSet::new();
        messages(self.text)
            .filter(|it| it.severity == Severity::Error && !is_follow_up(it.text))
            .filter(move |it| seen.insert((it.text, it.location.map(|at| at.line))))
    }

    /// Each warning about the design, once, in the order of its lines.
    pub fn warnings(&self) -> Vec<Diagnostic> {
        let mut warnings: Vec<Diagnostic> = Vec::new();
        let mut found: Vec<_> = messages(self.text)
            .filter(|it| it.severity == Severity::Warning && !is_allocator_retry(it.text))
            .collect();
        found.sort_by_key(|it| (it.location.map(|at| (at.line, at.column)), it.text));
        for message in found {
            let warning = self.diagnostic(message).coded(Code::Aiecc);
            if warnings.len() < MAX_WARNINGS
                && warnings.iter().all(|it| it.message != warning.message)
            {
                warnings.push(warning);
            }
        }
        warnings
    }

    pub fn diagnostic(&self, message: Message<'_>) -> Diagnostic {
        Diagnostic::new(message.severity, shortened(message.text)).label(self.place(message), "")
    }

    /// Where a message points in the user's design. A column holds only if the line is unchanged.
    pub fn place(&self, message: Message<'_>) -> Option<Place> {
        let Location { line, column, .. } = message.location.filter(is_in_design)?;
        let index = line.checked_sub(1)?;
        let unchanged = self.staged.lines().nth(index) == self.source.text().lines().nth(index);
        self.source
            .place_at(line, if unchanged { column } else { 0 })
    }

    /// The first place in the user's design that has this text.
    pub fn place_of(&self, text: &str) -> Option<Place> {
        let start = u32::try_from(self.source.text().find(text)?).ok()?;
        let end = start + text.len() as u32;
        Some(self.source.place(crate::diagnostic::Span { start, end }))
    }

    /// What follows `mark` on the first line that has it.
    pub fn after(&self, mark: &str) -> Option<&'a str> {
        self.text.split_once(mark)?.1.lines().next()
    }

    /// The lines that may hold a cause.
    pub fn relevant_lines(&self) -> Vec<&'a str> {
        let lines = lines(self.text).map(str::trim_end);
        let is_cause = |line: &&str| !is_follow_up(line) || line.contains("duplicate output");
        lines
            .filter(|line| !line.is_empty())
            .filter(is_cause)
            .collect()
    }
}

/// Lines as a terminal would leave them, since progress is redrawn after a carriage return.
fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter_map(|line| line.rsplit('\r').next())
}

fn messages(text: &str) -> impl Iterator<Item = Message<'_>> {
    lines(text).filter_map(|line| {
        let mut message = Message::parse(line)?;
        // MLIR's Python bindings put the place after the severity, and quote the file's name.
        if let (None, Some((head, text))) = (message.location, message.text.split_once(": "))
            && let Some(location) = Location::parse(head).filter(is_in_design)
        {
            (message.location, message.text) = (Some(location), text);
        }
        Some(message)
    })
}

fn is_in_design(location: &Location<'_>) -> bool {
    let file = location.file.trim_matches('"');
    file.ends_with(STAGED) || file == "-"
}

fn is_follow_up(line: &str) -> bool {
    FOLLOW_UPS.iter().any(|text| line.contains(text))
}

pub(crate) fn is_allocator_retry(warning: &str) -> bool {
    ALLOCATOR_RETRIES.iter().any(|it| warning.contains(it))
}
