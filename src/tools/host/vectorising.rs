//! Keeps g++ from hiding a kernel's accesses from the checks on memory.
//!
//! It adds the checks after vectorising, and has none for a gather, a scatter or a masked access.
//! No flag turns only those off. So the rare kernel that gets one is compiled again, unvectorised.

use std::fs;
use std::path::Path;

use super::{HEADERS_ALIAS, HostCompiler};
use crate::diagnostic::{Diagnostic, Result};
use crate::os::{Invocation, Outcome, WorkFolder};

/// One of gcc-sanitize-flags.txt.
const CHECKS_AFTER_VECTORISING: &str = "-fenable-tree-asan0";
const UNCHECKED: [&str; 5] = [
    ".MASK_",
    ".GATHER_",
    ".SCATTER_",
    "__builtin_ia32_gather",
    "__builtin_ia32_scatter",
];

impl HostCompiler {
    /// Runs a command that compiles `source`, so that any checks that it asks for miss no access.
    pub(super) fn run_fully_checked(
        &self,
        command: &Invocation,
        source: &Path,
        listed: &dyn Fn(),
    ) -> Result<(Outcome, Vec<Diagnostic>)> {
        if !command.words().any(|it| it == CHECKS_AFTER_VECTORISING) {
            return self.run_as_peano_would(command, source, listed);
        }
        let work = WorkFolder::new()?;
        let dump = work.path().join("optimised");
        let dumping = (command.clone()).joined("-fdump-tree-optimized-lineno=", &dump);
        let compiled = self.run_as_peano_would(&dumping, source, listed)?;

        // There is no dump if the kernel has no function.
        let statements = fs::read(&dump).unwrap_or_default();
        let ours = self.headers_folder()?.to_string_lossy();
        let is_unchecked = |statement: &str| {
            UNCHECKED.iter().any(|it| statement.contains(it))
                && !(statement.contains(&*ours) || statement.contains(HEADERS_ALIAS))
        };
        match String::from_utf8_lossy(&statements)
            .lines()
            .any(is_unchecked)
        {
            true => self.run_as_peano_would(
                &command.clone().arg("-fno-tree-loop-vectorize"),
                source,
                listed,
            ),
            false => Ok(compiled),
        }
    }
}
