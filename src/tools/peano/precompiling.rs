//! Precompiles a kernel's preamble, with the intrinsics that Peano puts before every source.
//!
//! The kernel itself is then compiled as it is, so it goes through its preamble a second time. That
//! gives the same object only if the second time changes nothing, which is checked first.

use std::collections::HashMap;
use std::path::Path;

use super::{Compile, Compiled, Peano, beside};
use crate::diagnostic::{Error, ErrorKind, Result};
use crate::os::{self, Invocation, WorkFolder};
use crate::tools::messages::compiler_failure;

/// A token between the two copies of a preamble, and the name of the file that has them.
const AGAIN: &str = "npu_build_preamble_again";

impl Peano<'_> {
    /// The command that reads `header` as [`Self::command`] reads the source. It has no output yet.
    pub fn reading_header(&self, compile: &Compile<'_>, header: &Path) -> Invocation {
        let command = self.command_without_files(compile);
        command.args(["-x", "c++-header"]).arg(header)
    }

    /// Makes `output`, which is valid while the file `preamble` stays where it is.
    pub fn precompile(
        &self,
        compile: &Compile<'_>,
        preamble: &Path,
        output: &Path,
    ) -> Result<Compiled> {
        self.require_repeatable(compile, preamble)?;
        // The cache goes by the headers' contents, and not their times.
        let command = self.reading_header(compile, preamble);
        let command = command.args(["-Xclang", "-fno-pch-timestamp", "-o"]);
        self.run_compiler(command.arg(output), compile, output)
    }

    /// As [`Self::compile`], with what [`Self::precompile`] has made of the source's preamble.
    pub fn compile_after(
        &self,
        precompiled: &Path,
        compile: &Compile<'_>,
        output: &Path,
    ) -> Result<Compiled> {
        let command = self.command(compile, output).arg("-include-pch");
        self.run_compiler(command.arg(precompiled), compile, output)
    }

    fn require_repeatable(&self, compile: &Compile<'_>, preamble: &Path) -> Result<()> {
        let (work, text) = (WorkFolder::new()?, os::read(preamble)?);
        let twice = [&text, AGAIN.as_bytes(), &text].join(&b'\n');
        let twice = work.write(format!("{AGAIN}.h"), twice)?;
        let output = twice.with_extension("i");
        let command = self.reading_header(compile, &twice);
        let command = command.args(["-E", "-dD", "-o"]).arg(&output);
        let outcome = self.tools.run(command, beside(&output))?;
        if !outcome.succeeded() {
            return Err(compiler_failure(preamble, &outcome));
        }
        let is_repeatable = is_repeatable(&String::from_utf8_lossy(&os::read(&output)?));
        let refusal = || Error::new(ErrorKind::Build, "the preamble cannot be read twice");
        is_repeatable.then_some(()).ok_or_else(refusal)
    }
}

/// Whether the second copy gives no code, and leaves every macro as it was.
fn is_repeatable(preprocessed: &str) -> bool {
    let (mut macros, mut after_first) = (HashMap::new(), None);
    for line in preprocessed.lines().map(str::trim) {
        if let Some(definition) = line.strip_prefix("#define ") {
            macros.insert(definition.split([' ', '(']).next(), definition);
        } else if let Some(name) = line.strip_prefix("#undef ") {
            macros.remove(&Some(name));
        } else if line == AGAIN {
            after_first = Some(macros.clone());
        } else if !line.is_empty() && !line.starts_with("# ") {
            // A header can learn the name of the source, from `__BASE_FILE__`.
            if after_first.is_some() || line.contains(AGAIN) {
                return false;
            }
        }
    }
    after_first == Some(macros)
}
