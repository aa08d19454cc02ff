//! Where the tools are looked for, and in what order.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use crate::common::doubles::Doubles;
use crate::common::project::{Project, SCALE};
use crate::common::{Outcome, script};

/// A build that has been told nothing of the tools.
fn bare(project: &Project) -> Command {
    let mut command = project.tools.command(project, SCALE.split(' '));
    command.env_remove("VIRTUAL_ENV");
    command
}

#[track_caller]
fn release_used(project: &Project, command: &mut Command) -> serde_json::Value {
    Outcome::of(command).succeeds();
    project.json("build/design.json")["tools"]["aiecc"]["version"].take()
}

#[test]
fn each_source_outranks_those_before_it() {
    let project = Project::new();
    let mut command = bare(&project);
    let install = |release| Doubles::of_release(&project, release);
    Outcome::of(&mut command).exits(3);

    let own = project.outside("home/.local/share/npu-build/toolchains");
    fs::create_dir_all(&own).unwrap();
    symlink(install("1.4.4").venv(), own.join("current")).unwrap();
    assert_eq!(release_used(&project, &mut command), "1.4.4");

    let bin = install("1.4.3").mlir_aie().join("bin");
    command.env(
        "PATH",
        format!("{}:{}", bin.display(), project.tools.search_path()),
    );
    assert_eq!(release_used(&project, &mut command), "1.4.3");

    symlink(install("1.4.1").venv(), project.outside("ironenv")).unwrap();
    assert_eq!(release_used(&project, &mut command), "1.4.1");

    command.env("VIRTUAL_ENV", project.tools.venv());
    assert_eq!(release_used(&project, &mut command), "1.4.2");

    command.env("MLIR_AIE_INSTALL_DIR", install("1.4.0").mlir_aie());
    assert_eq!(release_used(&project, &mut command), "1.4.0");

    command.arg("--aiecc").arg(install("1.3.4").tool("aiecc"));
    assert_eq!(release_used(&project, &mut command), "1.3.4");
    let peano = &project.json("build/design.json")["tools"]["peano"];
    assert_eq!(peano["version"], "21.0.0.2026062301");
}

#[test]
fn pips_stub_is_looked_behind() {
    let project = Project::new();
    let stub = project.tools.venv().join("bin/aiecc");
    script(&stub, "exit 1");
    let mut command = bare(&project);
    assert_eq!(
        release_used(&project, command.env("AIECC_PATH", stub)),
        "1.4.2"
    );
}

#[test]
fn a_wrong_path_is_never_passed_over() {
    let project = Project::new();
    for name in ["MLIR_AIE_INSTALL_DIR", "PEANO_INSTALL_DIR", "AIECC_PATH"] {
        let mut command = project.tools.command(&project, SCALE.split(' '));
        let outcome = Outcome::of(command.env(name, "/no/such")).exits(3);
        outcome.mentions(&[&format!("{name} names `/no/such`, which does not exist")]);
    }
    let outcome = project.build(&format!("{SCALE} --peano .")).exits(3);
    outcome.mentions(&["--peano names", "is not an installation of Peano"]);
}

#[test]
fn only_a_design_with_cores_needs_peano() {
    let project = Project::new();
    fs::remove_dir_all(project.tools.peano()).unwrap();
    project.build(SCALE).exits(3).mentions(&["found no Peano"]);
    project.copy(&crate::common::data("samples/passthrough_npu2"));
    project.build("design.mlir").succeeds();
}

#[test]
fn a_faulty_release_and_an_odd_pair_get_warnings() {
    let project = Project::of_release("1.3.0");
    for _ in ["built", "cached"] {
        let outcome = project.build(SCALE).succeeds();
        outcome.mentions(&["warning[faulty-release]", "wrong results"]);
    }
    let newer = Doubles::of_release(&project, "1.4.4");
    let mut command = newer.command(&project, SCALE.split(' '));
    let outcome = Outcome::of(command.arg("--peano").arg(project.tools.peano()));
    outcome
        .succeeds()
        .mentions(&["1.4.4 goes with Peano 22.0.0"]);
}

#[test]
fn aiecc_is_asked_for_its_flags_once_until_the_cache_is_cleared() {
    let project = Project::new();
    let questions = || {
        project.edit("design.mlir", "module {", "module { ");
        project.build(SCALE).succeeds();
        let starts = project.tools.take_starts();
        starts.iter().filter(|it| it.has("--help")).count()
    };
    assert_eq!([questions(), questions()], [1, 0]);
    project.build("cache clear").succeeds();
    assert_eq!(questions(), 1);
}
