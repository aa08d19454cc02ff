//! Findings and errors, as Python sees them.

use npu_build::Diagnostic;
use pyo3::prelude::*;
use serde_json::json;

pyo3::import_exception!(npu_build._findings, Error);

/// The fields of Python's `Finding`.
#[derive(IntoPyObject)]
pub struct Finding {
    severity: String,
    code: Option<String>,
    message: String,
    file: Option<String>,
    line: Option<usize>,
    column: Option<usize>,
    notes: Vec<String>,
    remedies: Vec<String>,
    report: String,
}

impl From<&Diagnostic> for Finding {
    fn from(diagnostic: &Diagnostic) -> Self {
        let location = diagnostic.location();
        Self {
            severity: name(json!(diagnostic.severity())),
            code: diagnostic.code().map(String::from),
            message: diagnostic.message().into(),
            file: location.map(|it| it.file.into()),
            line: location.map(|it| it.line),
            column: location.map(|it| it.column),
            notes: diagnostic.notes().map(String::from).collect(),
            remedies: diagnostic.remedies().map(String::from).collect(),
            report: diagnostic.to_string(),
        }
    }
}

pub fn findings<'a>(diagnostics: impl IntoIterator<Item = &'a Diagnostic>) -> Vec<Finding> {
    diagnostics.into_iter().map(Finding::from).collect()
}

pub fn raise(error: npu_build::Error) -> PyErr {
    let kind = name(json!(error.kind()));
    Error::new_err((error.to_string(), kind, findings(error.diagnostics())))
}

/// What the program's JSON calls a variant.
pub fn name(variant: serde_json::Value) -> String {
    variant.as_str().unwrap_or_default().into()
}
