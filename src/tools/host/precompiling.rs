//! Precompiles the headers that a kernel starts with, which are most of the time that it takes.
//!
//! What is precompiled is their preprocessed text, which is also its key. So it cannot be stale,
//! whatever macros, folders or versions of the headers gave that text.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::rewriting::{replacing, without_flags};
use super::split::Split;
use super::{HEADERS_ALIAS, HostCompiler, cpu_features};
use crate::cache::{Cache, Key, Work};
use crate::diagnostic::{Diagnostic, Result};
use crate::os::{Digest, Invocation, Outcome, WorkFolder};
use crate::tools::messages::compiler_failure;

/// They say where to find or put files, and mean nothing to preprocessed text.
const PLACES: [&str; 6] = [
    "-I",
    "--include-directory",
    "-ffile-prefix-map=",
    "-fdump-tree-optimized-lineno=",
    "-o",
    "-x",
];

impl HostCompiler {
    /// Lets it keep in `cache` what many kernels have in common.
    pub fn reusing(mut self, cache: &Cache) -> Self {
        if !self.runner.is_recording() {
            self.cache = cache.for_shortcuts();
        }
        self
    }

    /// The key of something that `command` makes of this text alone.
    pub(super) fn key(&self, kind: &'static str, command: &Invocation, text: Digest) -> Key {
        let words = Digest::of_parts(command.words().map(OsStrExt::as_bytes));
        let subject = Digest::of_parts([words, text]).to_string();
        let mut key = self.cache.key(kind, &subject);
        for program in self.programs() {
            key.tool("the host's compiler", &program);
        }
        key.value("the compiler's version", self.version())
            .list("the CPU's features", cpu_features())
            .value("the flags and the text", subject)
            .local();
        key
    }

    /// Runs a command that compiles C++ and has no flags of the preprocessor's, on `kernel`.
    pub(super) fn run_split(&self, command: &Invocation, kernel: &Split) -> Result<Outcome> {
        let work = WorkFolder::new()?;
        let headers = work.write("headers.h", &kernel.headers)?;
        let rest = work.write("kernel.cc", &kernel.rest)?;
        let mut alias = work.path().as_os_str().to_owned();
        alias.push(format!("={HEADERS_ALIAS}"));

        // The source gives way to a flag that is harmless twice.
        let bare = replacing(command, "-x", ["c++", "-c"].map(OsStr::new));
        let bare = without_flags(&bare, &PLACES);
        let key = self.key("host headers", &bare, Digest::of(&kernel.headers));
        let precompile = bare.joined("-ffile-prefix-map=", &alias);
        let precompiled = headers.with_added_extension("gch");
        let make = |_: &Work<'_>| self.precompile(precompile, &headers, &precompiled);
        let is_precompiled = key.shortcut(&precompiled, make).is_some();
        if !is_precompiled {
            key.demand();
        }
        // g++ looks beside the header, and reads that if it cannot use what it finds.
        let (flag, file) = match is_precompiled && self.is_clang() {
            true => ("-include-pch", precompiled),
            false => ("-include", headers),
        };
        // The name of the main file reaches the object, so it must not be a temporary one.
        let compile = replacing(command, "-x", ["c++", "/dev/null"].map(OsStr::new));
        let compile = compile.joined("-ffile-prefix-map=", alias);
        (self.runner).run(&compile.arg(flag).arg(file).arg("-include").arg(rest))
    }

    fn precompile(
        &self,
        mut command: Invocation,
        headers: &Path,
        output: &Path,
    ) -> Result<Vec<Diagnostic>> {
        command.arguments.retain(|it| it != "-S");
        // Otherwise clang wants the header to stay where it is.
        let embed = ["-Xclang", "-fmodules-embed-all-files"];
        let command = (command.args(embed.iter().filter(|_| self.is_clang())))
            .args(["-x", "c++-header"])
            .arg(headers)
            .arg("-o")
            .arg(output);
        let outcome = self.runner.run(&command)?;
        if !outcome.succeeded() {
            // g++ would use a part of one.
            _ = fs::remove_file(output);
            return Err(compiler_failure(headers, &outcome));
        }
        Ok(Vec::new())
    }
}
