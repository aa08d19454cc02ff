//! Results go to stdout; progress and findings to stderr.

use std::fmt::{self, Display};
use std::io::{self, IsTerminal, Write};

use serde::Serialize;
use serde_json::json;

use crate::{Diagnostic, Error};

#[derive(Clone, Copy, Debug)]
pub(super) struct Output {
    json: bool,
    colour: bool,
}

impl Output {
    pub fn new(json: bool) -> Self {
        let wants_plain = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
        Self {
            json,
            colour: io::stderr().is_terminal() && !wants_plain,
        }
    }

    /// Prints a command's one result, as JSON or for a person. The text ends its own last line.
    pub fn result(&self, report: &(impl Serialize + Display)) {
        if self.json {
            print_json(report);
        } else {
            // A reader that has gone away, such as `head`, is no reason to fail.
            let _ = write!(io::stdout().lock(), "{report}");
        }
    }

    /// Prints a line of progress, as Cargo does.
    pub fn status(&self, verb: &str, what: impl Display) {
        let (bold, plain) = if self.colour {
            ("\x1b[1;32m", "\x1b[0m")
        } else {
            ("", "")
        };
        // In one write, so that the lines of parallel builds stay whole.
        let line = format!("{bold}{verb:>12}{plain} {what}\n");
        let _ = io::stderr().write_all(line.as_bytes());
    }

    pub fn diagnostic(&self, diagnostic: &Diagnostic) {
        let _ = if self.colour {
            writeln!(io::stderr(), "{diagnostic:#}")
        } else {
            writeln!(io::stderr(), "{diagnostic}")
        };
    }

    pub fn failure(&self, error: &Error) {
        for diagnostic in error.diagnostics() {
            self.diagnostic(diagnostic);
        }
        if self.json {
            print_json(&json!({ "error": error.kind(), "diagnostics": error.diagnostics() }));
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

fn print_json(document: &impl Serialize) {
    let mut stdout = io::BufWriter::new(io::stdout().lock());
    let _ = serde_json::to_writer_pretty(&mut stdout, document);
    let _ = writeln!(stdout);
}
