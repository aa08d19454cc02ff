//! A second try at a kernel that needs `bfloat16` to be a built-in type, as it is under Peano.

use std::path::Path;

use super::HostCompiler;
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::os::{Invocation, Outcome};

/// The type of `a * b` in npu_sim/bfloat16.h, and the flag that makes it a plain `bfloat16`.
const UNROUNDED: &str = "unrounded_bfloat16";
const ROUND_EACH_OPERATOR: &str = "-DNPU_SIM_ROUND_EACH_OPERATOR";

impl HostCompiler {
    /// Runs a command that compiles `source`. The warnings say if the result is less exact.
    pub(super) fn run_as_peano_would(
        &self,
        command: &Invocation,
        source: &Path,
        listed: &dyn Fn(),
    ) -> Result<(Outcome, Vec<Diagnostic>)> {
        let (outcome, warnings) = self.run_rewritten(command, source, listed)?;
        if outcome.succeeded() || !outcome.log().contains(UNROUNDED) {
            return Ok((outcome, warnings));
        }
        let warning = Diagnostic::warning(format!(
            "in `{}`, the simulator rounds to bfloat16 after each operator",
            source.display()
        ))
        .coded(Code::Compiler)
        .note("Peano rounds an expression such as `a * b + c` once, so last bits may differ")
        .help("where a template or a bit cast takes such an expression, write `bfloat16(a * b)`");
        let plain = command.clone().arg(ROUND_EACH_OPERATOR);
        let (outcome, mut warnings) = self.run_rewritten(&plain, source, listed)?;
        warnings.push(warning);
        Ok((outcome, warnings))
    }
}
