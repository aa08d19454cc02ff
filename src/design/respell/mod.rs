//! Rewrites a design into the spelling that another release of mlir-aie takes, line for line.
//!
//! No table says which release takes what. The caller names a line whose spelling aiecc refused, and
//! the rule that knows another spelling of that line is applied to the whole design. A rule leaves
//! alone whatever it cannot rewrite with the same meaning.

mod acquire;
mod descriptors;
mod editor;
mod frame;
mod links;
mod operands;

use std::ops::RangeInclusive;

use crate::diagnostic::{Code, Diagnostic, Source};
use editor::{Rewrite, Rewritten};

/// One change in the dialect's history.
#[derive(Debug)]
struct Rule {
    subject: &'static str,
    /// The rewrite to the newer spelling, and perhaps one to the older. At most one is applied.
    directions: &'static [Rewrite],
}

/// Oldest first, since one line may need several.
const RULES: &[Rule] = &[
    Rule::new("the names of operations", &[frame::lower_case_names]),
    Rule::new("the device's name", &[frame::current_device]),
    Rule::new("the sequence's function", &[frame::function_to_sequence]),
    Rule::new(
        "`runtime_sequence`",
        &[frame::sequence_to_aie, frame::sequence_to_aiex],
    ),
    Rule::new("the offsets of links", &[links::with_offsets]),
    Rule::new("`dma_memcpy_nd`", &[descriptors::current_copy]),
    Rule::new("`shim_dma_allocation`", &[descriptors::allocation_by_tile]),
    Rule::new(
        "`dma_bd`",
        &[descriptors::with_keywords, descriptors::by_position],
    ),
    Rule::new(
        "`use_lock`",
        &[
            operands::lock_value_to_operand,
            operands::lock_value_to_number,
        ],
    ),
    Rule::new(
        "`rtp_write`",
        &[
            operands::parameter_to_operand,
            operands::parameter_to_number,
        ],
    ),
    Rule::new(
        "register operations",
        &[operands::fields_to_operands, operands::operands_to_fields],
    ),
    Rule::new(
        "`acquire`",
        &[acquire::without_subview, acquire::with_subview],
    ),
];

impl Rule {
    const fn new(subject: &'static str, directions: &'static [Rewrite]) -> Self {
        Self {
            subject,
            directions,
        }
    }
}

/// A design's text, and the changes that have led to it.
#[derive(Clone, Debug)]
pub(crate) struct Respelling {
    text: String,
    subjects: Vec<&'static str>,
    /// The lines that the latest rewrite changed.
    latest: Vec<RangeInclusive<usize>>,
}

impl Respelling {
    pub fn new(text: &str) -> Self {
        Self {
            text: text.to_owned(),
            subjects: Vec::new(),
            latest: Vec::new(),
        }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// Applies the first unused rule that changes `line`.
    pub fn at_line(&self, line: usize) -> Option<Self> {
        let tree = editor::parse(&self.text)?;
        let unused = RULES
            .iter()
            .filter(|rule| !self.subjects.contains(&rule.subject));
        let rewrites = unused.flat_map(|rule| rule.directions.iter().map(|&it| (rule.subject, it)));
        rewrites
            .map(|(subject, rewrite)| {
                self.then(subject, editor::apply(&tree, rewrite, self.subjects.len()))
            })
            .find(|next| next.just_changed(line))
    }

    /// Whether the latest rewrite changed `line`.
    pub fn just_changed(&self, line: usize) -> bool {
        self.latest.iter().any(|lines| lines.contains(&line))
    }

    /// Names each core's object on the core, for releases that silently ignore it on a function.
    pub fn with_objects_on_cores(self) -> Self {
        self.everywhere("`link_with`", frame::object_to_core)
    }

    /// Patches each descriptor that names its host buffer in a way that every release silently ignores.
    pub fn with_patches(self) -> Self {
        self.everywhere("`ddr_id`", descriptors::host_buffer_to_patch)
    }

    fn everywhere(self, subject: &'static str, rewrite: Rewrite) -> Self {
        let tree = editor::parse(&self.text);
        match tree.map(|tree| editor::apply(&tree, rewrite, self.subjects.len())) {
            Some(rewritten) if !rewritten.lines.is_empty() => self.then(subject, rewritten),
            _ => self,
        }
    }

    /// Tells the user what was respelled, if anything was.
    pub fn note(&self, source: &Source, release: Option<&str>) -> Option<Diagnostic> {
        let aiecc = release.map_or("this aiecc".to_owned(), |it| format!("mlir-aie {it}"));
        let (name, subjects) = (source.name(), self.subjects.join(", "));
        let message = format!("a copy of `{name}` was respelled for {aiecc}: {subjects}");
        (!subjects.is_empty()).then(|| Diagnostic::new_note(message).coded(Code::Respelled))
    }

    fn then(&self, subject: &'static str, rewritten: Rewritten) -> Self {
        Self {
            text: rewritten.text,
            subjects: [&self.subjects[..], &[subject]].concat(),
            latest: rewritten.lines,
        }
    }
}

#[cfg(test)]
pub(crate) mod real_tests;
#[cfg(test)]
mod tests;
