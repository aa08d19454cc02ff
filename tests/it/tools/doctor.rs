//! What `npu-build doctor` says of the tools. tests/it/runtime has the hardware.

use std::fs;

use serde_json::Value;

use crate::common::project::Project;
use crate::common::{Outcome, Sandbox, script};

/// The status of each check for building, in a line.
fn statuses(outcome: &Outcome) -> String {
    let report = outcome.json();
    let checks = report["sections"][1]["checks"].as_array().unwrap().iter();
    let status = |check: &Value| format!("{}:{}", check["name"], check["status"]).replace('"', "");
    checks.map(status).collect::<Vec<_>>().join(" ")
}

#[test]
fn working_tools_are_ready_and_named() {
    let project = Project::new();
    let outcome = project.build("doctor --json");
    let expected = "aiecc:ok peano:ok aiebu-asm:ok iron:warning";
    assert_eq!(statuses(&outcome), expected);
    project.build("doctor").mentions(&[
        "To run on the simulator: ready",
        "To build for an NPU: ready",
        &format!("1.4.2, {}", project.tools.tool("aiecc").display()),
    ]);
}

#[test]
fn a_bare_machine_is_told_how_to_get_each_tool() {
    let sandbox = Sandbox::new();
    let outcome = Outcome::of(sandbox.command(["doctor"]).env("PATH", sandbox.path("")));
    let remedies = ["apt install g++", "npu-build setup"];
    outcome.exits(3).mentions(&remedies);
}

#[test]
fn a_tool_that_is_there_but_unfit_fails() {
    let project = Project::of_release("1.3.3");
    let tools = &project.tools;
    script(
        &tools.tool("aiecc"),
        "echo 'GLIBC_2.35 not found' >&2; exit 1",
    );
    script(
        &project.outside("old-g++"),
        "echo 'error: no C++20' >&2; exit 1",
    );
    fs::remove_dir_all(tools.mlir_aie().join("include")).unwrap();
    let mut command = tools.command(&project, ["doctor", "--json"]);
    let outcome = Outcome::of(command.env("CXX", project.outside("old-g++"))).exits(3);
    assert!(statuses(&outcome).starts_with("aiecc:failed release:warning peano:failed aiebu"));
    outcome.mentions(&[
        "GLIBC_2.35 not found",
        "Peano cannot read",
        "aie_api/aie.hpp",
        "cannot compile a kernel",
    ]);
}

#[test]
fn a_wrong_setting_is_reported_once() {
    let outcome = Project::new().build("doctor --json --mlir-aie /no/such");
    assert!(statuses(&outcome).starts_with("aiecc:failed peano:skipped"));
    outcome.exits(3).mentions(&["--mlir-aie names `/no/such`"]);
}

#[test]
#[ignore = "needs the real aiecc"]
fn the_real_tools_pass() {
    let outcome = Outcome::of(&mut Sandbox::new().with_real_tools(["doctor", "--json"]));
    let expected = "aiecc:ok peano:ok aiebu-asm:ok iron:ok";
    assert_eq!(statuses(&outcome), expected, "{}", outcome.stdout);
}
