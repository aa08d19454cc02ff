//! Parallel jobs and interruption.

use std::fs;
use std::process::Stdio;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::{NONE, Project, SCALE};
use crate::common::wait_until;

/// Two designs of two kernels each.
fn project_of_four() -> Project {
    let project = Project::new();
    let mut manifest = String::new();
    for (design, [a, b]) in [("one", ["a", "b"]), ("two", ["c", "d"])] {
        project.calls(&[(a, &format!("{a}.o")), (b, &format!("{b}.o"))]);
        project.write(&format!("{design}.mlir"), project.read("design.mlir"));
        for name in [a, b] {
            project.defines(&format!("{name}.cc"), name);
        }
        manifest += &format!(
            "designs.{design} = {{ file = '{design}.mlir', kernels = ['{a}.cc', '{b}.cc'] }}\n"
        );
    }
    project.write("npu.toml", manifest);
    project
}

#[test]
fn kernels_and_designs_build_at_once() {
    let project = project_of_four();
    for (tool, together) in [("clang++", 4), ("aiecc", 2)] {
        let room = project
            .write(&format!("{tool}/.empty"), "")
            .with_file_name("");
        let room = room.display();
        let meets_the_others = format!(
            "touch {room}/$$; for _ in $(seq 600); do \
             [ $(ls {room} | wc -l) = {together} ] && exit; sleep 0.1; done; exit 1"
        );
        project.tools.before(tool, &meets_the_others);
    }
    project.build("-j4").succeeds();
    assert!(project.last("aiecc").has("-j2"));
}

#[test]
fn one_job_means_one_tool_at_a_time() {
    let project = project_of_four();
    let busy = project.path("busy");
    for tool in ["clang++", "aiecc"] {
        project
            .tools
            .before(tool, &format!("mkdir {}", busy.display()));
        project
            .tools
            .after(tool, &format!("rmdir {}", busy.display()));
    }
    project.build("-j1").succeeds();
    assert!(project.last("aiecc").has("-j1"));
}

#[test]
fn an_interrupt_stops_the_tools_and_leaves_nothing() {
    let project = Project::new();
    let file = project.outside("sleeper");
    let sleeps = format!(
        "echo $$ > {0}.new; mv {0}.new {0}; exec sleep 600",
        file.display()
    );
    project.tools.after("aiecc", &sleeps);
    let mut command = project.tools.command(&project, SCALE.split(' '));
    let mut build = command.stderr(Stdio::null()).spawn().unwrap();
    wait_until(|| file.exists());

    // A shell makes its background jobs ignore SIGINT.
    kill(Pid::from_raw(build.id() as i32), Signal::SIGTERM).unwrap();
    assert!(!build.wait().unwrap().success());
    let sleeper = format!(
        "/proc/{}/cmdline",
        fs::read_to_string(&file).unwrap().trim()
    );
    wait_until(|| fs::read(&sleeper).unwrap_or_default().is_empty());
    assert_eq!(project.files_in("build"), NONE);
    assert_eq!(project.files_in("../tmp"), NONE);

    project.tools.after("aiecc", "");
    assert_eq!(project.started_by(SCALE), ["aiecc"]);
}
