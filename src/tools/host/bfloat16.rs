//! Second tries at a kernel that needs `bfloat16` to be a built-in type, as it is under Peano.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::Path;

use super::{HostCompiler, conditionals, is_foreign};
use crate::diagnostic::{Code, Diagnostic, Error, Result};
use crate::os::{Invocation, Outcome, WorkFolder};

/// The type of `a * b` in npu_sim/bfloat16.h, and the flag that makes it a plain `bfloat16`.
const UNROUNDED: &str = "unrounded_bfloat16";
const ROUND_EACH_OPERATOR: &str = "-DNPU_SIM_ROUND_EACH_OPERATOR";

impl HostCompiler {
    /// Runs a command that compiles `source`. The warning says if the result is less exact.
    pub(super) fn run_as_peano_would(
        &self,
        command: &Invocation,
        source: &Path,
    ) -> Result<(Outcome, Option<Diagnostic>)> {
        let outcome = self.run_with_conditionals(command)?;
        if outcome.succeeded() || !outcome.log().contains(UNROUNDED) {
            return Ok((outcome, None));
        }
        let warning = Diagnostic::warning(format!(
            "in `{}`, the simulator rounds to bfloat16 after each operator",
            source.display()
        ))
        .coded(Code::Compiler)
        .note("Peano rounds an expression such as `a * b + c` once, so last bits may differ")
        .help("where a template or a bit cast takes such an expression, write `bfloat16(a * b)`");
        let plain = command.clone().arg(ROUND_EACH_OPERATOR);
        Ok((self.run_with_conditionals(&plain)?, Some(warning)))
    }

    fn run_with_conditionals(&self, command: &Invocation) -> Result<Outcome> {
        let mut outcome = self.runner.run(command)?;
        let mut lines: BTreeSet<_> = conditionals::ambiguous_lines(&outcome.log()).collect();
        if lines.is_empty() {
            return Ok(outcome);
        }

        let work = WorkFolder::new()?;
        let file = work.path().join("kernel.ii");
        // This run also lists the headers. clang expands macros within pragmas only as it compiles.
        let preprocess = replacing(command, "-o", [file.as_os_str()])
            .arg("-E")
            .args(self.is_clang().then_some("-dD"));
        if !self.runner.run(&preprocess)?.succeeded() {
            return Ok(outcome);
        }
        let text = fs::read(&file).map_err(|cause| Error::io("read", &file, cause))?;
        let compile = replacing(command, "-x", ["c++-cpp-output".as_ref(), file.as_os_str()])
            .args(self.is_clang().then_some("-Qunused-arguments"));
        let headers = self.headers_folder()?;
        let is_users = |name: &str| {
            let name = Path::new(name);
            !is_foreign(name) && !name.starts_with(headers)
        };

        // An error hides those of the expressions around it, and one in a macro names its definition.
        let mut tried = 0;
        while lines.len() > tried {
            tried = lines.len();
            work.write(&file, conditionals::rewritten(&text, &lines, is_users))?;
            outcome = self.runner.run(&compile)?;
            lines.extend(conditionals::ambiguous_lines(&outcome.log()));
        }
        Ok(outcome)
    }
}

/// `command` with other arguments in place of as many after the last `flag`.
fn replacing<const N: usize>(command: &Invocation, flag: &str, new: [&OsStr; N]) -> Invocation {
    let mut command = command.clone();
    let at = command.arguments.iter().rposition(|word| word == flag);
    let start = 1 + at.expect("a compiler's command has this flag");
    (command.arguments).splice(start..start + N, new.map(OsString::from));
    command
}
