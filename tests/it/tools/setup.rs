//! `npu-build setup`, with the real `venv` and pip, on wheels of the doubles. No index is asked.

use std::fs;
use std::process::{Command, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::common::doubles::Doubles;
use crate::common::project::{Project, SCALE};
use crate::common::{Outcome, Sandbox, script, wait_until};

const WHEELS: &str = "roues t\u{e9}l\u{e9}charg\u{e9}es";
const HOME: &str = "../home/.local/share/npu-build/toolchains";

fn with_wheels(release: &str) -> Project {
    let project = Project::of_release(release);
    project.tools.pack_wheels(&project.path(WHEELS));
    project
}

fn setup(sandbox: &Sandbox, arguments: &[&str]) -> Command {
    let mut command = sandbox.command(["setup", "--wheels", WHEELS]);
    command.args(arguments).env("PIP_NO_INDEX", "1");
    command
}

fn environments(project: &Project) -> usize {
    let names = project.files_in(HOME);
    names.iter().filter(|it| it.contains("-env-")).count()
}

/// With nothing said of the tools.
fn run(project: &Project, arguments: &str) -> Outcome {
    let mut command = project.command(arguments.split(' '));
    Outcome::of(command.env("PATH", project.tools.search_path()))
}

#[test]
#[ignore = "needs python3"]
fn what_is_installed_is_found_and_builds() {
    let project = with_wheels("1.4.4");
    run(&project, SCALE).exits(3).mentions(&["npu-build setup"]);
    Outcome::of(&mut setup(&project, &[]))
        .succeeds()
        .mentions(&[
            "Installing Peano 22.0.0.2026092101+0006955e from",
            "mlir-aie 1.4.4 and Peano 22.0.0.2026092101+0006955e are now in",
        ]);
    run(&project, SCALE).succeeds();
    run(&project, "doctor").mentions(&["To build for an NPU: ready", "ok       iron"]);

    let other = Doubles::of_release(&project, "1.4.2");
    let mut again = setup(&project, &["--json"]);
    let again = Outcome::of(again.env("VIRTUAL_ENV", other.venv())).succeeds();
    assert_eq!(again.json()["changed"], false);
    again.mentions(&["builds from here take", "tools-1.4.2"]);

    other.pack_wheels(&project.path(WHEELS));
    for (arguments, release) in [(&["--release=v1.4.2"][..], "1.4.2"), (&[], "1.4.4")] {
        Outcome::of(&mut setup(&project, arguments)).succeeds();
        run(&project, SCALE).succeeds();
        assert_eq!(
            project.json("build/design.json")["tools"]["aiecc"]["version"],
            release
        );
        assert_eq!(environments(&project), 2);
    }
}

#[test]
#[ignore = "needs python3"]
fn an_interrupted_install_leaves_nothing_in_use() {
    let project = with_wheels("1.4.4");
    let hold = project.outside("hold");
    let stop_at_the_last_stage = |signal| {
        let waiting = format!(": >{hold:?}; while [ -e {hold:?} ]; do sleep 0.05; done");
        project.tools.before("clang++", &waiting);
        let mut command = setup(&project, &["--force"]);
        let mut child = command.stderr(Stdio::null()).spawn().unwrap();
        wait_until(|| hold.exists());
        kill(Pid::from_raw(child.id().cast_signed()), signal).unwrap();
        assert!(!child.wait().unwrap().success());
        project.tools.before("clang++", "");
        fs::remove_file(&hold).unwrap();
    };
    stop_at_the_last_stage(Signal::SIGKILL);
    run(&project, SCALE).exits(3);
    Outcome::of(&mut setup(&project, &[])).succeeds();
    assert_eq!(environments(&project), 1);

    stop_at_the_last_stage(Signal::SIGTERM);
    assert_eq!(environments(&project), 1);
    run(&project, SCALE).succeeds();
}

#[test]
#[ignore = "needs python3"]
fn a_nightly_that_has_vanished_is_explained() {
    let project = with_wheels("1.4.4");
    let outcome = Outcome::of(&mut setup(
        &project,
        &["--peano-version", "22.0.0.2026090701"],
    ));
    outcome.exits(3).mentions(&[
        "has no wheel of Peano 22.0.0.2026090701",
        "its newest are 22.0.0.2026092101+0006955e",
        "old ones are deleted",
        "--peano-version",
    ]);
    assert_eq!(environments(&project), 0);
}

#[test]
#[ignore = "needs python3"]
fn a_pinned_nightly_that_has_vanished_gives_way_to_the_next() {
    let project = with_wheels("1.4.4");
    Doubles::of_release(&project, "1.4.5").pack_wheels(&project.path(WHEELS));
    let pinned = "llvm_aie-22.0.0.2026092101+0006955e-py3-none-any.whl";
    fs::remove_file(project.path(WHEELS).join(pinned)).unwrap();
    for changed in [true, false] {
        let outcome = Outcome::of(&mut setup(&project, &["--release=1.4.4", "--json"])).succeeds();
        assert_eq!(outcome.json()["peano"], "22.0.0.2026102001+4f5df13d");
        assert_eq!(outcome.json()["changed"], changed);
        outcome.mentions(&["Peano 22.0.0.2026092101+0006955e is gone"]);
    }
    run(&project, SCALE).succeeds();
}

#[test]
fn no_network_is_not_taken_for_a_missing_wheel() {
    let project = Project::new();
    fs::create_dir(project.path(WHEELS)).unwrap();
    let python = r#"
        if [ "$3" = venv ]; then mkdir "$4/bin"; exec cp "$0" "$4/bin/python"; fi
        echo "WARNING: Retrying (Retry(total=0)) after connection broken by 'NewConnectionError(\
'Temporary failure in name resolution')': /page" >&2
        echo "ERROR: Could not find a version that satisfies it (from versions: none)" >&2
        exit 1"#;
    script(&project.path("bin/python3"), python);
    let outcome = Outcome::of(&mut setup(
        &project,
        &["--python=bin/python3", "--release=1.4.5"],
    ));
    let expected = [
        "Peano 22.0.0.2026102001",
        "is the network down?",
        "name resolution",
        "HTTPS_PROXY",
    ];
    outcome.exits(3).mentions(&expected);
    assert_eq!(environments(&project), 0);
}

#[test]
#[ignore = "needs python3"]
fn a_missing_dependency_fails_the_whole() {
    let project = with_wheels("1.4.4");
    fs::remove_file(
        project
            .path(WHEELS)
            .join("iron_helper-1.0-py3-none-any.whl"),
    )
    .unwrap();
    let outcome = Outcome::of(&mut setup(&project, &[])).exits(3);
    outcome.mentions(&["the Python packages that mlir-aie 1.4.4 needs", "helper"]);
    assert_eq!(environments(&project), 0);
}

#[test]
fn what_cannot_work_is_refused_at_once() {
    let project = Project::new();
    let refusal = |arguments: &[&str]| Outcome::of(&mut setup(&project, arguments));
    refusal(&[])
        .exits(1)
        .mentions(&["--wheels takes the folder"]);
    fs::create_dir(project.path(WHEELS)).unwrap();
    refusal(&["--release=../x"])
        .exits(2)
        .mentions(&["is not a version"]);
    refusal(&["--release=1.1"])
        .exits(2)
        .mentions(&["--peano-version"]);
    script(&project.path("bin/python3"), "echo 9; test \"$2\" = -c");
    refusal(&["--python=bin/python3"])
        .exits(3)
        .mentions(&["python3-venv"]);
    let outcome = Outcome::of(setup(&project, &[]).env("PATH", project.path("bin")));
    outcome.exits(3).mentions(&["needs Python 3.11 to 3.14"]);
}

#[test]
#[ignore = "needs python3"]
fn the_default_pair_is_the_containerfiles() {
    let sandbox = Sandbox::new();
    let commands = sandbox.run(["setup", "--dry-run"]).succeeds().stdout;
    assert!(!sandbox.outside("home").exists() && !sandbox.path("ironenv").exists());
    let mut recipe = include_str!("../../../toolchain/Containerfile").to_owned();
    for line in recipe.clone().lines() {
        if let Some((name, value)) = line.strip_prefix("ARG ").and_then(|it| it.split_once('=')) {
            recipe = recipe.replace(&format!("${name}"), value);
        }
    }
    let words = commands.split_whitespace();
    let pins: Vec<_> = words
        .filter(|it| it.contains("==") || it.contains("https:"))
        .collect();
    assert_eq!(pins.len(), 6);
    for pin in pins {
        assert!(
            recipe.contains(pin.trim_start_matches("--find-links=")),
            "{pin}"
        );
    }
}
