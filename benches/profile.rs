//! `profile` against `run`, and `run` against a program from before kernels could count.
//!
//! The second needs that program in `NPU_BUILD_BASELINE`. The designs need python3.

mod common;

use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use common::{Target, compare, median, race, skip};
use tempfile::TempDir;

const ROUNDS: usize = 7;
const PROGRAM: &str = env!("CARGO_BIN_EXE_npu-build");

/// Each is the design of examples/tuning, with a kernel and the arguments of its script.
const CASES: [(&str, &str, &str); 3] = [
    ("scalar floats", "scalar.cc", "--size 4194304"),
    (
        "vectors on 32 cores",
        "vector.cc",
        "--size 16777216 --rows 4 --columns 8 --depth 2",
    ),
    (
        "tiny objects",
        "vector.cc -DTILE=32",
        "--tile 32 --size 4194304",
    ),
];

fn output(command: &mut Command) -> Vec<u8> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/tuning");
    let output = command.current_dir(folder).output().unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    output.stdout
}

/// The printed design and its kernel, in a folder that also holds their cache.
struct Case {
    folder: TempDir,
    kernel: &'static str,
}

impl Case {
    fn new(kernel: &'static str, script: &str) -> Self {
        let design = output(
            Command::new("python3")
                .arg("design.py")
                .args(script.split(' ')),
        );
        let folder = TempDir::new().unwrap();
        std::fs::write(folder.path().join("design.mlir"), design).unwrap();
        Self { folder, kernel }
    }

    fn start(&self, program: impl AsRef<OsStr>, words: &str) -> Vec<u8> {
        let mut command = Command::new(program);
        (command
            .args(words.split(' '))
            .args(["--backend=sim", "--json"]))
        .arg(self.folder.path().join("design.mlir"))
        .args(self.kernel.split(' '))
        .env("NPU_BUILD_CACHE", self.folder.path().join("cache"));
        output(&mut command)
    }

    /// The median of several launches.
    fn launch(&self, program: impl AsRef<OsStr>) -> Duration {
        let report = self.start(program, "run --repeat=6");
        let report: serde_json::Value = serde_json::from_slice(&report).unwrap();
        Duration::from_secs_f64(report["time"]["median_seconds"].as_f64().unwrap())
    }
}

fn main() {
    for (what, kernel, script) in CASES {
        let case = Case::new(kernel, script);
        for (state, flag) in [("cold", " --no-cache"), ("warm", "")] {
            let start = |command| drop(case.start(PROGRAM, &format!("{command}{flag}")));
            let (profile, run) = race(ROUNDS, || start("profile"), || start("run"));
            let what = format!("profile / run, {state}, {what}");
            compare(&what, profile, run, Target::AtMost(3.0));
        }
        let what = format!("run / baseline, {what}");
        let Some(baseline) = std::env::var_os("NPU_BUILD_BASELINE") else {
            skip(&what, "NPU_BUILD_BASELINE is not set");
            continue;
        };
        let round = |_| (case.launch(PROGRAM), case.launch(&baseline));
        let (now, before): (Vec<_>, Vec<_>) = (0..ROUNDS).map(round).unzip();
        compare(&what, median(now), median(before), Target::AtMost(1.03));
    }
}
