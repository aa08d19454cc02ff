//! A cache shared through a folder.

use std::fs;
use std::path::PathBuf;

use super::project::*;
use crate::common::Outcome;

pub const REMOTE: &str = "NPU_BUILD_REMOTE_CACHE";
pub const WRITE: &str = "NPU_BUILD_REMOTE_CACHE_WRITE";

/// A project that may read an empty shared folder.
fn sharing() -> (Project, PathBuf) {
    let project = Project::new();
    let folder = project.sandbox.outside("the team");
    fs::create_dir(&folder).unwrap();
    (project.with(REMOTE, &folder), folder)
}

#[test]
fn nothing_is_written_unless_asked() {
    let (project, folder) = sharing();
    project.starts(&[], BOTH);
    assert!(files_below(&folder).is_empty());

    // What is already built is then offered too.
    project.with(WRITE, "1").starts(&[], NOTHING);
    project.colleague("other").starts(&[], NOTHING);
}

#[test]
fn a_colleague_gets_each_level_and_keeps_it() {
    let (project, folder) = sharing();
    project.with(WRITE, "1").starts(&[], BOTH);
    let url = format!("file://{}", folder.display()).replace(' ', "%20");
    let other = project.colleague("other").with(REMOTE, url);
    other.starts(&[], NOTHING);
    assert!(other.outputs("build") == project.outputs("build"));
    assert_eq!(other.stat("remote_hits"), 1);
    other.with(REMOTE, "").starts(&[], NOTHING);

    other.replace("scale.mlir", "2 : i32", "3 : i32");
    other.starts(&[], AIECC);
    other.write("first/factor.h", factor(4));
    other.starts(&[], BOTH);
    other.is_right(&[]);
    project.colleague("third").starts(&["--no-cache"], BOTH);
}

#[test]
fn a_damaged_or_missing_entry_is_rebuilt_and_then_mended() {
    let (project, folder) = sharing();
    project.with(WRITE, "1").starts(&[], BOTH);
    let products = files_below(&folder.join("npu-build-v1/products"));
    fs::copy(&products[0], &products[1]).unwrap();
    fs::remove_file(&products[0]).unwrap();
    append(&products[2], "!");

    let other = project.colleague("other").with(WRITE, "1");
    other.starts(&[], BOTH).mentions(&["damaged entry"]);
    assert!(other.outputs("build") == project.outputs("build"));
    project.colleague("third").starts(&[], NOTHING);
}

#[test]
fn a_setting_that_cannot_work_costs_a_warning() {
    let (project, folder) = sharing();
    let missing = project.with(REMOTE, folder.join("unmounted"));
    missing.starts(&[], BOTH).mentions(&["no such folder"]);
    for (name, value, complaint) in [
        (
            REMOTE,
            "ftp://127.0.0.1/cache",
            "is not `s3://BUCKET/PREFIX`",
        ),
        (REMOTE, "s3://", "not a bucket's name"),
        (WRITE, "perhaps", "not `0` or `1`"),
        ("NPU_BUILD_REMOTE_CACHE_TIMEOUT", "-1", "seconds"),
    ] {
        let outcome = project.with(name, value).starts(&[], NOTHING);
        outcome.mentions(&["the shared cache is not used", complaint]);
    }
}

#[test]
fn the_simulators_libraries_stay_local() {
    let (project, folder) = sharing();
    let run = |project: &Project| {
        let mut command = project.command(&["run", "--backend=sim"]);
        Outcome::of(command.args(&project.arguments))
            .succeeds()
            .stderr
    };
    let project = project.with(WRITE, "1");
    assert!(run(&project).contains("Compiling"));
    assert!(!run(&project).contains("Compiling"));
    assert!(files_below(&folder).is_empty());

    // Nor are they looked for, or this would be complained of.
    let log = run(&project
        .colleague("other")
        .with(REMOTE, project.path("scale.cc/x")));
    assert!(
        log.contains("Compiling") && !log.contains("shared"),
        "{log}"
    );
}
