//! Tools behind a prefix.

use std::fs;

use crate::common::project::{NONE, Project, SCALE};
use crate::common::{Outcome, script};

#[test]
fn every_tool_goes_through_a_launcher_that_alone_knows_where_they_are() {
    let project = Project::new();
    let launcher = project.outside("my tools/enter");
    let (venv, path) = (project.tools.venv(), project.tools.search_path());
    let environment = format!("VIRTUAL_ENV={venv:?} PATH={path:?} INSIDE=\"$word\"");
    script(
        &launcher,
        &format!("word=$1; shift; exec env -i {environment} \"$@\""),
    );
    for tool in ["aiecc", "clang++"] {
        project
            .tools
            .before(tool, r#"test "$INSIDE" = "two words""#);
    }
    let mut command = project.command(SCALE.split(' '));
    command.env("IRON_TOOL_LAUNCHER", format!("{launcher:?} 'two words'"));
    Outcome::of(&mut command).succeeds();
    assert_eq!(project.tools.take_tools(), ["aiecc", "clang++"]);
    Outcome::of(&mut command).succeeds();
    assert_eq!(project.tools.take_tools(), NONE);

    fs::remove_file(project.tools.tool("aiecc")).unwrap();
    let outcome = Outcome::of(&mut command).exits(3);
    outcome.mentions(&["found no aiecc behind the launcher"]);
}

#[test]
fn a_plain_prefix_gives_what_the_tools_themselves_give() {
    let project = Project::new();
    project.build(SCALE).succeeds();
    let launched = format!("{SCALE} --launcher 'nice -n 1' -o nice -v --explain");
    project
        .build(&launched)
        .succeeds()
        .mentions(&["nice -n 1 ", "from this machine to a launcher"]);
    assert!(project.read("nice/design.xclbin") == project.read("build/design.xclbin"));
}

#[test]
fn a_library_of_a_python_aiecc_counts_behind_a_launcher() {
    let project = Project::of_release("1.2.0");
    let launched = format!("{SCALE} --launcher env --no-check");
    project.build(&launched).succeeds();
    let folder = project.tools.mlir_aie().join("lib");
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("libnew.so"), "new").unwrap();
    assert_ne!(project.started_by(&launched), NONE);
}

#[test]
fn a_launcher_that_does_not_work_is_explained() {
    let project = Project::new();
    script(
        &project.path("down"),
        "echo the box is not running >&2; exit 125",
    );
    for (launcher, status, cause) in [
        ("no-such-launcher", 3, "is not a program"),
        ("./down", 3, "the box is not running"),
        ("true", 3, "cannot look for the tools"),
        ("env 'A", 2, "a quote left open"),
    ] {
        let arguments = SCALE.split(' ').chain(["--launcher", launcher]);
        let outcome = project.tools.run(&project, arguments);
        outcome.exits(status).mentions(&[cause]);
    }
}

#[test]
fn a_later_search_starts_the_launcher_once() {
    let project = Project::new();
    let starts = project.outside("starts");
    script(
        &project.path("enter"),
        &format!("echo >>{starts:?}; exec \"$@\""),
    );
    let launched = format!("{SCALE} --launcher ./enter");
    project.build(&launched).succeeds();
    fs::remove_file(&starts).unwrap();
    project.build(&launched).succeeds();
    assert_eq!(fs::read_to_string(starts).unwrap(), "\n");
}
