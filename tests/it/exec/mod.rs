//! `npu-build exec`, and the scripts that `run` and `check` let run to their end.

mod command;
mod iron;
mod real;
mod scripts;

use std::process::Command;

use crate::common::doubles::SCALE_DESIGN;
use crate::common::{Outcome, Sandbox, repository};

/// A project whose Python has the double of IRON, and `scaling.py` to import.
pub struct Scaling(Sandbox);

impl Scaling {
    pub fn new() -> Self {
        let sandbox = Sandbox::new();
        let unnamed = SCALE_DESIGN.replace("%a", "%arg0").replace("%b", "%arg1");
        sandbox.write("scale.mlir", unnamed);
        sandbox.write("scale.cc", include_str!("scale.cc"));
        sandbox.write("scaling.py", include_str!("scaling.py"));
        Self(sandbox)
    }

    /// Writes `design.py`, and gives `npu-build` with arguments as a shell would split them.
    pub fn command(&self, arguments: &str, script: &str) -> Command {
        (self.0).write("design.py", format!("from scaling import *\n{script}\n"));
        let mut command = self.0.command(shlex::split(arguments).unwrap());
        command.env("PYTHONPATH", repository("tests/doubles/iron"));
        command.env("PYTHONDONTWRITEBYTECODE", "1");
        command
    }

    fn run(&self, arguments: &str, script: &str) -> Outcome {
        Outcome::of(&mut self.command(arguments, script))
    }

    fn exec(&self, script: &str) -> Outcome {
        self.run("exec python3 design.py", script)
    }
}
