//! Compiles a kernel by way of its rewritten text.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::rewrite::{rewrite, without_definitions};
use super::split::Split;
use super::tokens::Preprocessed;
use super::{HostCompiler, conditionals, is_foreign};
use crate::diagnostic::{Code, Diagnostic, Error, Result};
use crate::os::{self, Invocation, Outcome, WorkFolder};
use crate::tools::messages::{Location, compiler_diagnostics, compiler_failure};
use crate::tools::preprocessor::{self, Flag, Role};

impl HostCompiler {
    /// Runs a command that compiles `source`, but on text that means here what it means to Peano.
    pub(super) fn run_rewritten(
        &self,
        command: &Invocation,
        source: &Path,
        listed: &dyn Fn(),
    ) -> Result<(Outcome, Vec<Diagnostic>)> {
        let work = WorkFolder::new()?;
        let file = work.path().join("kernel.i");
        // This run also lists the headers. If it fails, so will the next, and say why.
        let preprocess = replacing(command, "-o", [file.as_os_str()]).args(["-E", "-dD"]);
        let preprocessed = self.runner.run(&preprocess.writes([&file]))?;
        if preprocessed.succeeded() {
            listed();
        }
        let text = match preprocessed.succeeded() {
            true => os::read(&file)?,
            false => Vec::new(),
        };
        let headers = self.headers_folder()?;
        let read = Preprocessed::read(&text, |name, is_system| {
            let name = Path::new(OsStr::from_bytes(name));
            let is_given = || system_folders(command).any(|it| name.starts_with(it));
            !name.starts_with(headers) && !is_foreign(name) && (!is_system || is_given())
        });
        let is_cxx = source.extension().is_none_or(|it| it != "c");
        let bare = for_preprocessed_text(command);
        let run_split = |text: &[u8]| {
            let start = read.users_start().filter(|_| is_cxx);
            let run = |start| self.run_split(&bare, &Split::of(text, start, headers));
            let outcome = start.map(run).transpose();
            outcome.map(|it| it.filter(Outcome::succeeded))
        };
        let Some(rewritten) = rewrite(&text, &read, is_cxx) else {
            // Whatever the compiler has to say, it says better of the original text.
            let is_silent = |it: &Outcome| compiler_diagnostics(&it.log()).is_empty();
            if is_silent(&preprocessed)
                && let Some(outcome) = run_split(&without_definitions(&text, &read))?
                && is_silent(&outcome)
            {
                return Ok((outcome, Vec::new()));
            }
            return Ok((self.run_with_narrowing(command)?, Vec::new()));
        };

        let outcome = match run_split(&rewritten.text)? {
            Some(outcome) => outcome,
            None => {
                work.write(&file, rewritten.text)?;
                let language = if is_cxx { "c++" } else { "c" };
                let again = replacing(&bare, "-x", [language.as_ref(), file.as_os_str()]);
                self.run_with_narrowing(&again)?
            }
        };
        if outcome.succeeded() {
            let warning = (rewritten.first_long).map(|(file, line)| long_width(&file, line));
            return Ok((outcome, warning.into_iter().collect()));
        }
        // The original text gives the better errors, if it has any.
        let warning = not_rewritten(source, &compiler_failure(source, &outcome));
        Ok((self.run_with_narrowing(command)?, vec![warning]))
    }

    /// Lets a pointer be cast to 32 bits, if nothing else is wrong.
    fn run_with_narrowing(&self, command: &Invocation) -> Result<Outcome> {
        let strict = self.run_with_conditionals(command)?;
        if strict.succeeded() || !is_narrowing(&strict.log()) {
            return Ok(strict);
        }
        let flags: &[&str] = match self.is_clang() {
            true => &["-fms-extensions", "-Wno-pointer-to-int-cast"],
            false => &["-fpermissive"],
        };
        let lenient = self.run_with_conditionals(&command.clone().args(flags))?;
        let is_excused = |line: &str| line.contains("[-fpermissive]") && !is_narrowing(line);
        Ok(if lenient.log().lines().any(is_excused) {
            strict
        } else {
            lenient
        })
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
        let text = os::read(&file)?;
        let compile = replacing(command, "-x", ["c++-cpp-output".as_ref(), file.as_os_str()]);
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
pub(super) fn replacing<const N: usize>(
    command: &Invocation,
    flag: &str,
    new: [&OsStr; N],
) -> Invocation {
    let mut command = command.clone();
    let at = command.arguments.iter().rposition(|word| word == flag);
    let start = 1 + at.expect("a compiler's command has this flag");
    (command.arguments).splice(start..start + N, new.map(OsString::from));
    command
}

/// Whether g++ or clang speaks of a cast from a pointer to 32 bits.
pub(super) fn is_narrowing(message: &str) -> bool {
    message.contains("loses precision") || message.contains("loses information")
}

/// `command` without the flags that have had their effect on preprocessed text.
fn for_preprocessed_text(command: &Invocation) -> Invocation {
    // The compiler's own macros would come back without `-U`, and the assembler searches `-I` too.
    const KEPT: [Role; 4] = [Role::Undefine, Role::Folder, Role::Setup, Role::Other];
    let is_kept = |it: &Flag<'_>| KEPT.contains(&it.role);
    let kept = preprocessor::flags(&command.arguments).filter(is_kept);
    let command = Invocation {
        arguments: kept.flat_map(Flag::words).map(OsString::from).collect(),
        ..command.clone()
    };
    without_flags(&command, &["-MD", "-MF"])
}

/// `command` without these flags and their values, which may be joined to them.
pub(super) fn without_flags(command: &Invocation, flags: &[&str]) -> Invocation {
    let (mut kept, mut words) = (Vec::<OsString>::new(), command.arguments.iter());
    while let Some(word) = words.next() {
        if word != "-MD" && flags.iter().any(|it| word == it) {
            words.next();
        } else if !(flags.iter()).any(|it| word.as_bytes().starts_with(it.as_bytes())) {
            kept.push(word.clone());
        }
    }
    Invocation {
        arguments: kept,
        ..command.clone()
    }
}

fn system_folders(command: &Invocation) -> impl Iterator<Item = &OsStr> {
    let flags = preprocessor::all_flags(&command.arguments);
    flags.filter_map(|it| (it.role == Role::SystemFolder).then_some(it.value))
}

fn long_width(file: &str, line: usize) -> Diagnostic {
    let place = Location {
        file,
        line,
        column: 0,
    }
    .place();
    Diagnostic::warning("`long` has 32 bits on a core, and so it has in the simulator")
        .coded(Code::LongWidth)
        .label(place, "its first use, as a type or as the suffix `L`")
        .help("write `int64_t` where 64 bits are needed, and `int32_t` elsewhere")
}

fn not_rewritten(source: &Path, cause: &Error) -> Diagnostic {
    let message = format!(
        "the simulator cannot adapt `{}` to a core's arithmetic",
        source.display()
    );
    let mut warning = Diagnostic::warning(message)
        .coded(Code::Compiler)
        .note("so `long` has 64 bits, a negative count of a shift is the host's, and loops' promises go unchecked");
    if let Some(label) = cause.diagnostics()[0].labels.first() {
        warning = warning.label(label.place.clone(), cause.message());
    }
    warning
}
