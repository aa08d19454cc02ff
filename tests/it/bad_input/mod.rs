//! Files that are wrong, damaged or far too large, each tried with 1 GB of memory.

mod limits;
mod mistaken;

use std::process::Command;

use crate::common::{Outcome, Sandbox};

const DESIGN: &str = include_str!("../../data/check/fifos.mlir");

/// Runs `npu-build` with words that are parted by spaces.
fn capped(sandbox: &Sandbox, words: &str) -> Outcome {
    let plain = sandbox.command(words.split(' '));
    let mut command = Command::new("sh");
    command.args(["-c", "ulimit -d 1000000 && exec \"$@\"", "sh"]);
    command.arg(plain.get_program()).args(plain.get_args());
    let variables = plain
        .get_envs()
        .filter_map(|(name, value)| Some((name, value?)));
    Outcome::of(
        command
            .env_clear()
            .envs(variables)
            .current_dir(sandbox.path("")),
    )
}

fn check(design: impl AsRef<[u8]>) -> Outcome {
    let sandbox = Sandbox::new();
    sandbox.write("design.mlir", design);
    capped(&sandbox, "check design.mlir")
}
