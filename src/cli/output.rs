//! Results go to stdout; progress and findings to stderr.

use std::fmt::{self, Display};
use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering};

use serde::Serialize;
use serde_json::json;

use crate::{Diagnostic, Error, Result};

#[derive(Clone, Copy, Debug)]
pub(super) struct Output {
    pub json: bool,
    colour: bool,
}

/// Set by the first JSON document. An interrupt may race with the command to print one.
static HAS_PRINTED_JSON: AtomicBool = AtomicBool::new(false);

impl Output {
    pub fn new(json: bool) -> Self {
        let wants_plain = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
        Self {
            json,
            colour: io::stderr().is_terminal() && !wants_plain,
        }
    }

    /// Prints a command's one result, as JSON or for a person. The text ends its own last line.
    pub fn result(&self, report: &(impl Serialize + Display)) -> Result<()> {
        let printed = match self.json {
            true => print_json(report),
            false => print(|stdout| write!(stdout, "{report}")),
        };
        printed.or_else(|cause| match cause.kind() {
            // A reader that has gone away, such as `head`, is no reason to fail.
            io::ErrorKind::BrokenPipe => Ok(()),
            _ => Err(Error::io("write to", "stdout".as_ref(), cause)),
        })
    }

    /// Prints the result of a command that has succeeded.
    pub fn success(&self, report: &(impl Serialize + Display)) -> Result<ExitCode> {
        self.result(report).map(|()| ExitCode::SUCCESS)
    }

    /// Prints a result on stderr, since stdout carries data.
    pub fn aside(&self, report: &impl Display) {
        let _ = write!(io::stderr(), "{report}");
    }

    /// Prints a line of progress, as Cargo does.
    pub fn status(&self, verb: &str, what: impl Display) {
        self.line("\x1b[1;32m", verb, what);
    }

    /// As [`Self::status`], in red.
    pub fn alert(&self, verb: &str, what: impl Display) {
        self.line("\x1b[1;31m", verb, what);
    }

    fn line(&self, style: &str, verb: &str, what: impl Display) {
        let (bold, plain) = [("", ""), (style, "\x1b[0m")][usize::from(self.colour)];
        // In one write, so that the lines of parallel builds stay whole.
        let line = format!("{bold}{verb:>12}{plain} {what}\n");
        let _ = io::stderr().write_all(line.as_bytes());
    }

    pub fn diagnostics<'a>(&self, diagnostics: impl IntoIterator<Item = &'a Diagnostic>) {
        for diagnostic in diagnostics {
            let _ = match self.colour {
                true => writeln!(io::stderr(), "{diagnostic:#}"),
                false => writeln!(io::stderr(), "{diagnostic}"),
            };
        }
    }

    pub fn failure(&self, error: &Error) {
        self.diagnostics(error.diagnostics());
        if self.json {
            let report = json!({ "error": error.kind(), "diagnostics": error.diagnostics() });
            let _ = print_json(&report);
        }
    }
}

/// A result that is one document, such as a script.
#[derive(Serialize)]
pub(super) struct Text {
    pub text: String,
}

impl Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let mut stdout = io::BufWriter::new(io::stdout().lock());
    write(&mut stdout)?;
    stdout.flush()
}

fn print_json(document: &impl Serialize) -> io::Result<()> {
    if HAS_PRINTED_JSON.swap(true, Ordering::SeqCst) {
        return Ok(());
    }
    print(|stdout| {
        serde_json::to_writer_pretty(&mut *stdout, document)?;
        writeln!(stdout)
    })
}
