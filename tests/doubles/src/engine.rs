//! `podman run` on bubblewrap, which refuses any flag that it does not know.
//!
//! The one image, `iron`, is this machine's /usr, with the doubles of `IMAGE_FOLDER` at
//! /opt/only-inside. Nothing else is seen but what is mounted.

use std::env;
use std::os::unix::process::CommandExt;
use std::process::Command;

use crate::failure::{Result, fail};

pub fn run(words: &[&str]) -> Result {
    let ["run", words @ ..] = words else {
        fail!("Error: unrecognized command `{}`", words.join(" "));
    };
    let flags = words.iter().take_while(|it| it.starts_with('-')).count();
    let (flags, operands) = words.split_at(flags);
    let mut bwrap = image()?;
    for flag in flags {
        let Some(translation) = translate(flag) else {
            fail!("Error: unknown flag: {flag}");
        };
        bwrap.args(translation);
    }
    let ["iron", tool @ ..] = operands else {
        fail!("Error: {}: image not known", operands.join(" "));
    };
    Err(bwrap.args(tool).exec().into())
}

fn image() -> Result<Command> {
    let (tools, program) = (env::var("IMAGE_FOLDER")?, env::current_exe()?);
    let mut bwrap = Command::new("bwrap");
    bwrap
        .args(["--clearenv", "--chdir", "/"])
        .args(["--dev", "/dev", "--tmpfs", "/tmp"])
        .args(["--ro-bind", "/usr", "/usr"])
        .args(["--symlink", "usr/bin", "/bin"])
        .args(["--symlink", "usr/lib", "/lib"])
        .args(["--symlink", "usr/lib64", "/lib64"])
        .args(["--ro-bind", &tools, "/opt/only-inside"])
        .args(["--setenv", "VIRTUAL_ENV", "/opt/only-inside/venv"])
        .args(["--setenv", "PATH", "/opt/only-inside/xrt:/usr/bin"])
        // The tools' scripts start this program.
        .arg("--ro-bind")
        .args([&program, &program]);
    Ok(bwrap)
}

/// Bubblewrap's words for one of Podman's flags.
fn translate(flag: &str) -> Option<Vec<&str>> {
    match flag.split_once('=').unwrap_or((flag, "")) {
        ("--volume", volume) => match volume.split(':').collect::<Vec<_>>()[..] {
            [source, target, "ro"] => Some(vec!["--ro-bind", source, target]),
            [source, target, "rw"] => Some(vec!["--bind", source, target]),
            _ => None,
        },
        ("--env", assignment) => {
            let (name, value) = assignment.split_once('=')?;
            Some(vec!["--setenv", name, value])
        }
        ("--workdir", folder) => Some(vec!["--chdir", folder]),
        ("--name" | "--user", _)
        | ("--rm" | "--entrypoint", "")
        | ("--network", "none")
        | ("--security-opt", "label=disable") => Some(vec![]),
        _ => None,
    }
}
