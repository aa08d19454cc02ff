//! `npu-build exec`, and the scripts that `run` and `check` let run to their end.

mod command;
mod drop_ins;
mod elf;
mod hosts;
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

/// As a Makefile would build `incrementing`, and a run on the NPU that checks the result.
const COMPILE: &str =
    "$PEANO_INSTALL_DIR/bin/clang++ --target=aie2p-none-unknown-elf -O2 -c kernel.cc";
const BUILD: &str = "$PEANO_INSTALL_DIR/bin/clang++ --target=aie2p-none-unknown-elf -O2 -c kernel.cc && \
                     aiecc --get-xclbin --get-npu-insts --npu-insts-name=insts.bin design.mlir";
const RUN: &str = "npu-build run --backend npu aie.xclbin insts.bin --in 0=x.bin --expect 1=y.bin";

/// A new project, which adds 1 to each of 4,096 words.
fn incrementing() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.copy(&repository("src/ops/new/template"));
    for (name, first) in [("x.bin", 0_i32), ("y.bin", 1)] {
        sandbox.write(
            name,
            Vec::from_iter((first..first + 4096).flat_map(i32::to_le_bytes)),
        );
    }
    sandbox
}

/// A script under `exec`, in which `npu-build` is the program under test.
fn shell(sandbox: &Sandbox, flags: &str, script: &str) -> Command {
    let script = script.replace("npu-build", env!("CARGO_BIN_EXE_npu-build"));
    let mut command = sandbox.command(["exec"]);
    command
        .args(flags.split_whitespace())
        .args(["sh", "-c", &script]);
    command
}
