//! The command line. It parses flags, calls a function of `ops`, and prints the report.

mod commands;
mod completions;
mod exec;
mod flags;
mod man;
mod output;
mod profile;
mod progress;
mod run;
mod test;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;
use std::{env, io};

use clap::error::{ContextKind, ContextValue};
use clap::{CommandFactory, Parser, Subcommand};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::os::process::stop_tools_on_interrupt;
use crate::{Error, ErrorKind, Result, ops};
use output::Output;

// Exit statuses.
const FAILED: u8 = 1;
const USAGE: u8 = 2;
const UNAVAILABLE: u8 = 3;
const UNDECIDED: u8 = 4;
const INTERRUPTED: u8 = 130;

/// The flags that may come before a subcommand's name.
const LEADING_FLAGS: [&str; 5] = ["--json", "-v", "--verbose", "-q", "--quiet"];
/// The words that are about the program as a whole.
const PROGRAM_WORDS: [&str; 5] = ["help", "-h", "--help", "-V", "--version"];
/// How a compiler's flags begin, other than `-D` and `-I`.
const COMPILER_FLAGS: [&str; 8] = ["-O", "-U", "-W", "-f", "-g", "-i", "-m", "-s"];

#[derive(Debug, Parser)]
#[command(name = "npu-build", version, about)]
#[command(override_usage = "npu-build [DESIGN] [KERNEL]... [OPTIONS]\n       npu-build <COMMAND>")]
#[command(after_help = "With no command, it builds: see `npu-build build --help`.")]
struct Cli {
    /// Print one JSON document on stdout
    #[arg(long, global = true)]
    json: bool,

    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, Subcommand)]
// Only the flags of the command that is given are set up. A doc comment on a struct of flags would
// then replace the description here.
#[command(defer = true)]
#[allow(clippy::large_enum_variant, reason = "there is only ever one")]
enum Command {
    /// Build the files that an NPU loads: an xclbin and its instructions
    Build(commands::Build),
    /// Look for hangs and other faults, without AMD's tools or an NPU
    Check(commands::Check),
    /// Describe a design, xclbin, control code, trace or artifact
    Inspect(commands::Inspect),
    /// Check the tools, the driver and the NPU, and say how to fix each fault
    Doctor(commands::Doctor),
    /// Install AMD's compilers, mlir-aie and Peano, into a private environment
    Setup(commands::Setup),
    /// List the NPUs, with their state
    Devices(commands::Devices),
    /// Show, trim, verify or clear the cache of build results
    #[command(subcommand)]
    Cache(commands::CacheCommand),
    /// Build a design and run it, on an NPU or on the simulator
    Run(run::Run),
    /// Work out the least time that a design can take on an NPU, and what limits it
    Profile(profile::Profile),
    /// Run an IRON script, a Makefile or an XRT host unmodified, on the simulator or an NPU
    Exec(exec::Exec),
    /// Run the test cases of npu.toml
    Test(test::Test),
    /// Make a small working project to start from
    New(commands::New),
    /// Print a shell's completions
    #[command(
        after_help = "For bash, add this line to ~/.bashrc: source <(npu-build completions bash)"
    )]
    Completions {
        /// The shell that is to read them
        shell: clap_complete::Shell,
    },
    /// Print the manual page
    #[command(after_help = "To read it: npu-build man | man -l -")]
    Man,
}

impl Command {
    fn run(self, output: &Output) -> Result<ExitCode> {
        match self {
            Self::Build(command) => command.run(output),
            Self::Check(command) => command.run(output),
            Self::Inspect(command) => command.run(output),
            Self::Doctor(command) => command.run(output),
            Self::Setup(command) => command.run(output),
            Self::Devices(command) => command.run(output),
            Self::Cache(command) => command.run(output),
            Self::Run(command) => command.run(output),
            Self::Profile(command) => command.run(output),
            Self::Exec(command) => command.run(output),
            Self::Test(command) => command.run(output),
            Self::New(command) => command.run(output),
            Self::Completions { shell } => completions::print(shell, output),
            Self::Man => man::print(output),
        }
    }
}

/// Runs the program. The first word is its name.
pub fn main(words: Vec<OsString>) -> ExitCode {
    start_log();
    let given = words.len();
    let words = with_command(words);
    let first_design = words.get(2).filter(|_| words.len() > given);
    let cli = match Cli::try_parse_from(&words).map_err(|it| with_flag_advice(it, &words)) {
        Ok(cli) => cli,
        Err(refusal) if refusal.use_stderr() && words.iter().any(|word| word == "--json") => {
            let text = refusal.to_string();
            let message = text.trim_start_matches("error: ").trim_end();
            return fail(&Output::new(true), &Error::new(ErrorKind::Usage, message));
        }
        Err(refusal) => refusal.exit(),
    };
    let output = Output::new(cli.json);
    stop_tools_on_interrupt(move || {
        output.failure(&Error::new(ErrorKind::Interrupted, "interrupted"));
        std::process::exit(INTERRUPTED.into())
    });
    let outcome = cli
        .command
        .run(&output)
        .map_err(|it| with_commands_listed(it, first_design));
    outcome.unwrap_or_else(|error| fail(&output, &error))
}

fn status(succeeded: bool, failure: u8) -> ExitCode {
    ExitCode::from(if succeeded { 0 } else { failure })
}

fn fail(output: &Output, error: &Error) -> ExitCode {
    output.failure(error);
    ExitCode::from(match error.kind() {
        ErrorKind::Usage => USAGE,
        ErrorKind::Unavailable => UNAVAILABLE,
        ErrorKind::Interrupted => INTERRUPTED,
        _ => FAILED,
    })
}

/// Puts the subcommand's name first: the one that was given, or else `build`.
fn with_command(mut words: Vec<OsString>) -> Vec<OsString> {
    let is_leading = |word: &&OsString| LEADING_FLAGS.iter().any(|flag| word == flag);
    let index = 1 + words.iter().skip(1).take_while(is_leading).count();
    match words.get(index).and_then(|word| word.to_str()) {
        Some(word) if Command::has_subcommand(word) || PROGRAM_WORDS.contains(&word) => {
            words[1..=index].rotate_right(1);
        }
        _ => words.insert(words.len().min(1), "build".into()),
    }
    words
}

/// A bare word that names no design may have been meant as a command.
fn with_commands_listed(error: Error, design: Option<&OsString>) -> Error {
    let word = design
        .and_then(|it| it.to_str())
        .filter(|it| !it.contains(['.', '/']) && !it.starts_with('-'));
    let is_unknown = |word: &str| {
        let options = ops::DesignOptions {
            design: Some(word.into()),
            ..Default::default()
        };
        nearest_command(word).is_none() && !Path::new(word).exists() && options.designs().is_err()
    };
    if !word.is_some_and(is_unknown) {
        return error;
    }
    let cli = Cli::command();
    let names: Vec<_> = cli.get_subcommands().map(clap::Command::get_name).collect();
    error.help(format!(
        "if a command was meant, there are {}",
        names.join(", ")
    ))
}

/// Says where a compiler's flag, such as `-O3`, belongs.
fn with_flag_advice(mut refusal: clap::Error, words: &[OsString]) -> clap::Error {
    let unknown = refusal
        .get(ContextKind::InvalidArg)
        .map(ToString::to_string);
    let unknown = unknown.filter(|it| COMPILER_FLAGS.contains(&it.as_str()));
    let mut words = words.iter().filter_map(|word| word.to_str());
    if let Some(flag) = unknown.and_then(|start| words.rfind(|word| word.starts_with(&start))) {
        let tip = format!("to give it to the kernels' compiler, use '--kernel-flag={flag}'");
        refusal.insert(ContextKind::InvalidArg, ContextValue::String(flag.into()));
        refusal.insert(
            ContextKind::Suggested,
            ContextValue::StyledStrs(vec![tip.into()]),
        );
    }
    refusal
}

/// The subcommand that `word` is most likely a misspelling of.
fn nearest_command(word: &str) -> Option<String> {
    let cli = Cli::command();
    let names = cli.get_subcommands().map(clap::Command::get_name);
    crate::diagnostic::nearest(word, names).map(str::to_owned)
}

fn start_log() {
    let Ok(filter) = env::var("NPU_BUILD_LOG") else {
        return;
    };
    match filter.parse::<Targets>() {
        Ok(targets) => {
            let lines = tracing_subscriber::fmt::layer().with_writer(io::stderr);
            tracing_subscriber::registry()
                .with(lines)
                .with(targets)
                .init();
        }
        Err(fault) => {
            let help = "try `debug` or `npu_build::cache=trace`";
            let warning = crate::Diagnostic::warning(format!("NPU_BUILD_LOG is ignored: {fault}"));
            Output::new(false).diagnostics([&warning.help(help)]);
        }
    }
}
