//! Explains a run that hung on an NPU, from its design and its control code.

use super::loaded::LoadedProgram;
use crate::design::Model;
use crate::diagnostic::{Diagnostic, Error, Span};
use crate::format::{ControlCode, Instruction};
use crate::machine::Action;
use crate::{Severity, check};

/// `reached` is the index of the instruction that the firmware was at, if it said.
pub(super) fn timeout(mut error: Error, program: &LoadedProgram, reached: Option<usize>) -> Error {
    let artifact = &program.source.artifact;
    // A variant runs other code than the design's sequence.
    let reading = program.original.then(|| artifact.read_design()).flatten();
    let model = reading.and_then(|it| it.model.ok());

    if let Some((index, code)) = reached.zip(program.control_code.as_ref())
        && let Some(instruction) = code.instructions().nth(index)
    {
        error = error.note(format!(
            "the firmware was at instruction {index}: {instruction}"
        ));
        if let Some(model) = &model
            && let Some(span) = next_wait(model, code, index)
        {
            let label = match instruction {
                Instruction::Wait { .. } => "it was waiting here",
                _ => "it had yet to reach this",
            };
            error = error.label(model.place(span), label);
        }
    }
    match model {
        Some(model) => with_verdict(error, check::hangs(&model)),
        None => error.help("`npu-build check` on the design looks for hangs"),
    }
}

fn with_verdict(error: Error, findings: Vec<Diagnostic>) -> Error {
    let has = |severity| findings.iter().any(|it| it.severity == severity);
    let verdict = if has(Severity::Error) {
        "the design cannot finish, whatever its kernels do; the cause follows"
    } else if has(Severity::Note) {
        "whether the design can finish is undecided; the reason follows"
    } else if has(Severity::Warning) {
        "with its kernels skipped the design finishes once, but has the hazards that follow"
    } else {
        "with its kernels skipped the design finishes, so suspect a kernel, its stack, or a run that is merely slow"
    };
    let error = error
        .note(verdict)
        .help("`npu-build run --backend sim` runs the kernels with their accesses checked");
    error.and(findings)
}

/// The sequence's line for the first wait from an instruction on. aiecc keeps waits in order.
fn next_wait(model: &Model, code: &ControlCode, index: usize) -> Option<Span> {
    let tokens = |instruction| match instruction {
        Instruction::Wait { columns, rows, .. } => usize::from(columns) * usize::from(rows),
        _ => 0,
    };
    let actions = model.actions(None).ok()?;
    let waits: Vec<_> = actions
        .list
        .iter()
        .filter(|it| matches!(it.0, Action::Await(_)))
        .collect();
    let agree = code.instructions().map(tokens).sum::<usize>() == waits.len();
    let passed: usize = code.instructions().take(index).map(tokens).sum();
    Some(waits.get(passed).filter(|_| agree)?.1)
}
