//! Rewrites a design into the spelling that another release of mlir-aie takes, line for line.

use crate::diagnostic::{Diagnostic, Source};

/// A design's text, and the changes that have led to it.
#[derive(Clone, Debug)]
pub(crate) struct Respelling {
    text: String,
}

impl Respelling {
    pub fn new(text: &str) -> Self {
        Self { text: text.into() }
    }
    pub fn text(&self) -> &str {
        &self.text
    }
    pub fn with_objects_on_cores(self) -> Self {
        self
    }
    pub fn at_line(&self, _line: usize) -> Option<Self> {
        None
    }
    pub fn note(&self, _source: &Source, _release: Option<&str>) -> Option<Diagnostic> {
        None
    }
}
