//! Starts programs, collects what they print, and stops them when the user interrupts.

mod cancel;
#[cfg(feature = "cli")]
mod foreground;
mod interrupt;
mod runner;
mod spawn;
mod status;

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use crate::diagnostic::Result;

pub use cancel::CancelToken;
#[cfg(feature = "cli")]
pub(crate) use foreground::run_in_foreground;
pub(crate) use interrupt::check_interrupt;
#[cfg(feature = "cli")]
pub(crate) use interrupt::stop_tools_on_interrupt;
pub(crate) use runner::Runner;

/// A program to run, and how. `Display` gives it as a shell would take it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub(crate) struct Invocation {
    pub program: PathBuf,
    pub arguments: Vec<OsString>,
    /// The working directory, if not ours.
    pub folder: Option<PathBuf>,
    /// Set on top of our own environment.
    pub variables: Vec<(&'static str, OsString)>,
    /// The files that it writes, for a runner that only records it.
    pub outputs: Vec<PathBuf>,
    /// Stops what a signal does not reach, such as a container.
    pub on_interrupt: Option<Box<Invocation>>,
}

impl Invocation {
    pub fn new(program: impl Into<PathBuf>) -> Self {
        Self {
            program: program.into(),
            ..Self::default()
        }
    }

    pub fn arg(self, argument: impl AsRef<OsStr>) -> Self {
        self.args([argument])
    }

    pub fn args(mut self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        let owned = arguments.into_iter().map(|word| word.as_ref().to_owned());
        self.arguments.extend(owned);
        self
    }

    /// One argument made of a flag and its value, such as `-I` and a folder.
    pub fn joined(self, flag: &str, value: impl AsRef<OsStr>) -> Self {
        let mut argument = OsString::from(flag);
        argument.push(value);
        self.arg(argument)
    }

    pub fn current_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.folder = Some(folder.into());
        self
    }

    pub fn env(mut self, name: &'static str, value: impl Into<OsString>) -> Self {
        self.variables.push((name, value.into()));
        self
    }

    pub fn writes(mut self, files: impl IntoIterator<Item: Into<PathBuf>>) -> Self {
        self.outputs.extend(files.into_iter().map(Into::into));
        self
    }

    /// The program, then its arguments.
    pub fn words(&self) -> impl Iterator<Item = &OsStr> {
        let arguments = self.arguments.iter().map(OsString::as_os_str);
        std::iter::once(self.program.as_os_str()).chain(arguments)
    }

    /// Runs it with no [`Runner`], which suits a quick command that changes nothing.
    pub fn ask(&self) -> Result<Outcome> {
        spawn::run(self, None)
    }
}

impl fmt::Display for Invocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(folder) = &self.folder {
            write!(f, "cd {} && ", quoted(folder))?;
        }
        for (name, value) in &self.variables {
            write!(f, "{name}={} ", abridged(name, value))?;
        }
        let words: Vec<_> = self.words().map(quoted).collect();
        f.write_str(&words.join(" "))
    }
}

/// Quotes a variable's new value, with `"$NAME"` in place of its old value where that is part of it.
fn abridged(name: &'static str, value: &OsStr) -> String {
    let (value, old) = (value.to_string_lossy(), super::env::text(name));
    match old.and_then(|old| value.split_once(&format!(":{old}"))) {
        Some((before, "")) => format!("{}:\"${name}\"", quoted(before)),
        Some((before, after)) => format!("{}:\"${name}\"{}", quoted(before), quoted(after)),
        None => quoted(&*value),
    }
}

/// A word as a shell would take it.
pub(crate) fn quoted(word: impl AsRef<OsStr>) -> String {
    let word = word.as_ref().to_string_lossy();
    let is_plain = |c: char| c.is_alphanumeric() || "+,-./:=@_%".contains(c);
    if !word.is_empty() && word.chars().all(is_plain) {
        return word.into_owned();
    }
    format!("'{}'", word.replace('\'', r"'\''"))
}

/// How a program ended, and what it printed.
#[derive(Clone, Debug, Default)]
pub(crate) struct Outcome {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    pub fn succeeded(&self) -> bool {
        self.status.success()
    }

    /// Both streams, since tools disagree about where errors belong.
    pub fn log(&self) -> String {
        let streams = [&*self.stdout, &self.stderr].map(str::trim_end);
        streams.join("\n").trim_start_matches('\n').to_owned()
    }

    /// Such as `exited with status 1` or `was killed by SIGSEGV`.
    pub fn ending(&self) -> String {
        let signal = self.status.signal().map(nix::sys::signal::Signal::try_from);
        match (self.status.code(), signal) {
            (Some(code), _) => format!("exited with status {code}"),
            (_, Some(Ok(signal))) => format!("was killed by {signal}"),
            _ => "was killed".to_owned(),
        }
    }

    /// Saves the command and all that it printed. A failure to write is ignored.
    pub fn save(&self, command: &Invocation, file: &Path) {
        let text = format!("$ {command}\n{}\n({})\n", self.log(), self.ending());
        let _ = std::fs::write(file, text);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_printed_command_does_the_same_in_a_shell() {
        let command = Invocation::new("sh")
            .args(["-c", r#"printf '%s|' "$PWD" "$X" "$@""#, "sh"])
            .args(["", "a b", "it's", "$HOME", "é*", "~"])
            .env("X", "1; 2")
            .current_dir("/");
        let printed = Invocation::new("sh").arg("-c").arg(command.to_string());
        for command in [command, printed] {
            let expected = "/|1; 2||a b|it's|$HOME|é*|~|";
            assert_eq!(command.ask().unwrap().stdout, expected);
        }
    }

    #[test]
    fn a_program_left_in_the_background_is_not_waited_for() {
        let command = Invocation::new("sh").args(["-c", "sleep 600 & echo $!"]);
        let sleeper = command.ask().unwrap().stdout;
        let stop = Invocation::new("sh").args(["-c", &format!("kill {sleeper}")]);
        assert!(stop.ask().unwrap().succeeded());
    }
}
