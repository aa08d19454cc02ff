//! One start of a tool.
//!
//! It is recorded in `HOME/starts`. `HOME/before-TOOL` and `HOME/after-TOOL` are shell scripts that
//! run around the tool, with its arguments. If one fails, so does the tool.

use std::env;
use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::process::Command;

use nix::unistd::{AccessFlags, access};

use crate::failure::{Failure, Result};
use crate::release::Release;
use crate::salt::Salt;
use crate::{aiecc, peano};

pub fn start(home: &Path, release: Release, file: &Path, arguments: &[&str]) -> Result {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let tool = name.trim_end_matches(".py");
    record(home, tool, arguments)?;
    let salt = Salt::of(file)?;

    hook(&home.join(format!("before-{tool}")), arguments)?;
    match tool {
        "aiecc" => aiecc::run(release, &salt, arguments)?,
        "clang++" => peano::compile(&salt, arguments)?,
        "llvm-objcopy" => peano::objcopy(arguments)?,
        "llvm-ar" => peano::ar(arguments)?,
        // The others only have to exist.
        _ => {}
    }
    hook(&home.join(format!("after-{tool}")), arguments)
}

fn record(home: &Path, tool: &str, arguments: &[&str]) -> Result {
    // Within an image, the home may be read-only.
    if access(home, AccessFlags::W_OK).is_err() {
        return Ok(());
    }
    let line = serde_json::to_string(&(tool, arguments, env::current_dir()?))? + "\n";
    let starts = home.join("starts");
    let mut starts = File::options().create(true).append(true).open(starts)?;
    // In one write, since tools run at the same time.
    Ok(starts.write_all(line.as_bytes())?)
}

fn hook(script: &Path, arguments: &[&str]) -> Result {
    if !script.exists() || arguments.contains(&"--help") {
        return Ok(());
    }
    let mut shell = Command::new("/bin/sh");
    let status = shell.arg(script).args(arguments).status()?;
    status.success().then_some(()).ok_or_else(Failure::silent)
}
