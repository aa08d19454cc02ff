//! Where faults are looked for during a build. The findings are cached with the build as a whole.

use std::panic::resume_unwind;
use std::thread;

use super::job::Job;
use super::plan::{Plan, Planner};
use crate::diagnostic::{Diagnostic, Error, ErrorKind, Result, Severity};

/// Runs `compile` while the design is checked. A fault in the design outranks a tool's failure,
/// which it has most likely caused.
pub(super) fn beside<T>(job: &Job<'_>, compile: impl FnOnce() -> Result<T>) -> Result<T> {
    if !job.design.check {
        return compile();
    }
    thread::scope(|scope| {
        let checking = scope.spawn(|| job.judge(design_findings(job)));
        let compiled = compile();
        let verdict = checking.join().unwrap_or_else(|panic| resume_unwind(panic));
        match compiled {
            Err(error) if error.kind() == ErrorKind::Interrupted => Err(error),
            compiled => verdict.and(compiled),
        }
    })
}

/// Checks the compiled kernels against the design, before anything is linked.
pub(super) fn kernels(job: &Job<'_>, planner: Planner<'_>, plan: &Plan) -> Result<()> {
    if !job.design.check {
        return Ok(());
    }
    let mut findings = planner.findings(plan);
    if job.reading.model.is_err() {
        // The design may link kernels in a way that was not understood.
        findings
            .iter_mut()
            .for_each(|it| it.severity = Severity::Warning);
    }
    job.judge(findings)
}

/// All that can be found without a compiled kernel.
fn design_findings(job: &Job<'_>) -> Vec<Diagnostic> {
    let unread = job.reading.model.as_ref().err().into_iter();
    let findings = unread.flat_map(Error::diagnostics);
    findings.filter(|it| it.code().is_some()).cloned().collect()
}
