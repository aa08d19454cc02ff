//! The command line: one file a subcommand, parsing and printing only. Not part of the library's API.

mod options;
mod output;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::{ErrorKind, Result};
use output::Output;

#[derive(Debug, Parser)]
#[command(name = "npu-build", version, about)]
struct Cli {
    /// Print one JSON document on stdout
    #[arg(long, global = true)]
    json: bool,

    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, Subcommand)]
enum Command {}

impl Command {
    fn run(self, _output: &Output) -> Result<ExitCode> {
        match self {}
    }
}

/// Runs the program.
pub fn main() -> ExitCode {
    let cli = Cli::parse();
    let output = Output::new(cli.json);
    cli.command.run(&output).unwrap_or_else(|error| {
        output.failure(&error);
        ExitCode::from(match error.kind() {
            ErrorKind::Usage => 2,
            ErrorKind::Unavailable => 3,
            ErrorKind::Interrupted => 130,
            _ => 1,
        })
    })
}
