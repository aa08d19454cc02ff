//! `npu-build completions`.

use std::process::ExitCode;

use clap::{Args, Command, CommandFactory};
use clap_complete::Shell;

use super::Cli;
use super::commands::Build;
use super::output::{Output, Text};
use crate::Result;

pub(super) fn print(shell: Shell, output: &Output) -> Result<ExitCode> {
    // With no command, the program takes the options of `build`.
    let build = Build::augment_args(Command::new("build"));
    let options = build.get_arguments().filter(|it| !it.is_positional());
    let mut cli = Cli::command().args(options);

    let mut script = Vec::new();
    clap_complete::generate(shell, &mut cli, "npu-build", &mut script);
    // For bash, clap_complete takes the hyphen in the name for a subcommand in half the places.
    let text = String::from_utf8_lossy(&script).replace("npu__subcmd__build", "npu__build");
    output.success(&Text { text })
}
