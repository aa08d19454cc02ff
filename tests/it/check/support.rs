//! What a check must report of a design, once that has been edited.

use npu_build::{Design, Diagnostic, Severity, Toolchain};

use super::edited;

pub const WAIT: &str = "aiex.npu.dma_wait {symbol = @out}";
pub const DRAIN: &str = "aiex.npu.dma_memcpy_nd(%dst";
pub const FILL: &str = "aiex.npu.dma_memcpy_nd(%src";

pub fn findings(text: &str) -> Vec<Diagnostic> {
    let design = Design::from_mlir("design", text).unwrap();
    let findings = Toolchain::from_env().no_cache().check(&design).unwrap();
    findings.diagnostics().to_vec()
}

/// The first finding must have this severity and code, and say all of `mentions`.
#[track_caller]
pub fn reports(
    severity: Severity,
    code: &str,
    design: &str,
    edits: &[(&str, &str)],
    mentions: &[&str],
) {
    let findings = findings(&edited(design, edits));
    let first = findings.first().expect("a finding");
    assert_eq!(
        (first.severity(), first.code()),
        (severity, Some(code)),
        "{first}"
    );
    let text = first.to_string();
    assert!(mentions.iter().all(|it| text.contains(it)), "{text}");
}

#[track_caller]
pub fn error(code: &str, design: &str, edits: &[(&str, &str)], mentions: &[&str]) {
    reports(Severity::Error, code, design, edits, mentions);
}

#[track_caller]
pub fn warning(code: &str, design: &str, edits: &[(&str, &str)], mentions: &[&str]) {
    reports(Severity::Warning, code, design, edits, mentions);
}

/// A transfer of `length` elements of `%src`, on a line of its own.
pub fn fill(id: usize, offset: usize, length: usize) -> String {
    let attributes = format!("{{id = {id} : i64, metadata = @in}}");
    format!(
        "{FILL}[0, 0, 0, {offset}][1, 1, 1, {length}][0, 0, 0, 1]) {attributes} : memref<8192xi32>\n"
    )
}

/// For a fault that a device may get past, and the check cannot.
#[track_caller]
pub fn doubtful(code: &str, design: &str, edits: &[(&str, &str)], mention: &str) {
    warning(code, design, edits, &[mention]);
    let found = findings(&edited(design, edits));
    assert!(found.iter().any(|it| it.code() == Some("undecided")));
}

#[track_caller]
pub fn clean(design: &str, edits: &[(&str, &str)]) {
    let mut found = findings(&edited(design, edits));
    found.retain(|it| it.code() != Some("no-kernels"));
    assert!(found.is_empty(), "{}", found[0]);
}
