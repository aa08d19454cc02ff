//! How the command is started, and how it ends.

use std::path::Path;
use std::process::Stdio;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::common::{Outcome, Sandbox, wait_until};

fn shell(script: &str) -> [&str; 5] {
    ["exec", "--", "sh", "-c", script]
}

#[test]
fn the_commands_streams_and_status_are_its_own() {
    let sandbox = Sandbox::new();
    let input = std::fs::File::open(sandbox.write("input", "typed")).unwrap();
    let mut command = sandbox.command(shell("cat; echo aside >&2; exit 7"));
    let outcome = Outcome::of(command.stdin(input)).exits(7);
    assert_eq!((&*outcome.stdout, &*outcome.stderr), ("typed", "aside\n"));
    sandbox.run(shell("kill -s KILL $$")).exits(137);
    let missing = sandbox.run(["exec", "no-such-program", "--version"]);
    missing.exits(3).mentions(&["cannot run `no-such-program`"]);
}

#[test]
fn json_is_alone_on_stdout() {
    let outcome = Sandbox::new().run(["exec", "--json", "echo", "hello"]);
    assert_eq!(outcome.json()["status"], 0);
    assert_eq!(outcome.stderr, "hello\n");
}

#[test]
fn the_socket_is_private_and_goes_with_the_command() {
    let sandbox = Sandbox::new();
    let script =
        r#"test -S "$NPU_BUILD_EXEC_SOCKET" && stat -c '%a %n' "${NPU_BUILD_EXEC_SOCKET%/*}""#;
    let too_long = sandbox.outside(&"t".repeat(120));
    std::fs::create_dir(&too_long).unwrap();
    let outcome = Outcome::of(sandbox.command(shell(script)).env("TMPDIR", too_long)).succeeds();
    let (mode, folder) = outcome.stdout.trim().split_once(' ').unwrap();
    assert_eq!(mode, "700");
    assert!(!Path::new(folder).exists());
}

#[test]
fn a_signal_goes_to_the_command_which_may_take_its_time() {
    let sandbox = Sandbox::new();
    let script = "trap 'sleep 0.5; exit 9' TERM; touch ready; while :; do sleep 0.05; done";
    let mut command = sandbox.command(shell(script));
    let mut child = command.stdin(Stdio::null()).spawn().unwrap();
    wait_until(|| sandbox.path("ready").exists());
    kill(Pid::from_raw(child.id().cast_signed()), Signal::SIGTERM).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(9));
}
