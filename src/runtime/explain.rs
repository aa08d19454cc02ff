//! Adds what the design and its control code can tell to the error of a run that hung on an NPU.

use super::program::Routine;
use crate::diagnostic::Error;

/// `instruction` is the index of the one that the firmware had reached, if it said.
pub(super) fn timeout(mut error: Error, routine: &Routine, instruction: Option<usize>) -> Error {
    let code = routine.control_code.as_ref();
    if let Some((index, code)) = instruction.zip(code)
        && let Some(instruction) = code.instructions().nth(index)
    {
        error = error.note(format!(
            "the firmware was at instruction {index}: {instruction}"
        ));
    }
    error.help("`npu-build check` on the design looks for deadlocks")
}
