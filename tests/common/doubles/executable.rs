//! Where the doubles' program is.
//!
//! It is a package of its own, which Cargo does not build for our tests unless we ask.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use serde_json::Value;

use super::{Outcome, repository};

pub fn executable() -> &'static Path {
    static EXECUTABLE: LazyLock<PathBuf> = LazyLock::new(|| build("--package", "doubles"));
    &EXECUTABLE
}

pub fn build_example(name: &str) -> PathBuf {
    build("--example", name)
}

fn build(flag: &str, name: &str) -> PathBuf {
    let mut cargo = cargo_build();
    cargo.args([flag, name, "--message-format=json-render-diagnostics"]);
    let messages = Outcome::of(&mut cargo).succeeds().stdout;
    let executable = |line| {
        let message: Value = serde_json::from_str(line).ok()?;
        let file = message["filenames"][0].as_str().map(PathBuf::from);
        file.filter(|_| message["target"]["name"] == name)
    };
    messages
        .lines()
        .find_map(executable)
        .expect("Cargo names what it has built")
}

/// With the settings that we were built with, so that nothing is compiled twice.
fn cargo_build() -> Command {
    let outputs = Path::new(env!("CARGO_BIN_EXE_npu-build")).parent().unwrap();
    let profile = match outputs.file_name().unwrap().to_str().unwrap() {
        "debug" => "test",
        name => name,
    };
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(repository(""));
    // Not offline: `cargo test` has not downloaded the crates that only the doubles use.
    cargo.args(["build", "--locked", "--profile", profile]);
    cargo.arg("--target-dir").arg(outputs.parent().unwrap());
    // Cargo sets these for a test, and a build script that watches one would run again.
    for (name, _) in env::vars_os() {
        let prefixes = ["CARGO_PKG_", "CARGO_MANIFEST_", "OUT_DIR"];
        if prefixes
            .iter()
            .any(|it| name.to_string_lossy().starts_with(it))
        {
            cargo.env_remove(name);
        }
    }
    cargo
}
