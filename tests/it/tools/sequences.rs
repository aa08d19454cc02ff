//! Sequences with scalars, branches and loops, of which aiecc must make fixed instructions.

use npu_build::{Design, Session, Toolchain};

use crate::common::project::{NONE, Project};
use crate::common::{Outcome, data};

const BRANCH: &str = include_str!("../../data/check/branch.mlir");

/// The same transfers, three times over, with no scalar.
fn looped() -> String {
    let bounds = "%c0 = arith.constant 0 : index\n%c1 = arith.constant 1 : index\n\
                  %c3 = arith.constant 3 : index\nscf.for %i = %c0 to %c3 step %c1";
    BRANCH
        .replace(", %wanted: i1", "")
        .replace("scf.if %wanted", bounds)
}

#[test]
fn one_that_depends_on_a_scalar_is_refused_before_aiecc_starts() {
    let project = Project::new();
    project.write("branch.mlir", BRANCH);
    let outcome = project.build("branch.mlir").exits(1);
    outcome.mentions(&[
        "depends on its scalar arguments",
        "branch.mlir:10:",
        "--arg NAME=VALUE",
        "--backend sim",
    ]);
    assert_eq!(project.tools.take_tools(), NONE);
    assert_eq!(project.files_in("build"), NONE);

    project.edit("design.mlir", "256xi32>) {", "256xi32>, %unused: i32) {");
    project.build("design.mlir scale.cc").succeeds();
}

#[test]
fn instructions_that_lack_part_of_a_loop_are_refused() {
    let project = Project::new();
    project.write("loop.mlir", looped());
    let one_round = data("samples/passthrough_npu2/insts.bin");
    project
        .tools
        .after("aiecc", &format!("cp {one_round:?} insts.bin"));
    for _ in ["built", "cached"] {
        let outcome = project.build("loop.mlir").exits(1);
        outcome.mentions(&[
            "aiecc left out part of the sequence",
            "2 of its 6 transfers",
        ]);
    }
    assert_eq!(project.files_in("build"), NONE);
}

#[test]
#[ignore = "needs the real aiecc"]
fn the_real_aiecc_unrolls_a_loop_in_full() {
    let project = Project::new();
    project.write("loop.mlir", looped());
    Outcome::of(&mut project.with_real_tools(["loop.mlir"])).succeeds();
    let code = npu_build::ControlCode::parse(&project.read("build/loop.insts.bin")).unwrap();
    let waits = code
        .instructions()
        .filter(|it| matches!(it, npu_build::Instruction::Wait { .. }));
    assert_eq!(waits.count(), 6);
}

const COUNTED: &str = include_str!("../../data/sim/counted.mlir");

#[test]
fn another_value_of_a_scalar_builds_only_the_instructions() {
    let project = Project::new();
    project.write("counted.mlir", COUNTED);
    project.build("counted.mlir --arg count=8").succeeds();
    let outputs = || ["xclbin", "insts.bin"].map(|it| project.read(&format!("build/counted.{it}")));
    let [xclbin, insts] = outputs();
    project.write(
        "npu.toml",
        "designs.counted = { file = 'counted.mlir', values = { count = 4 } }",
    );
    assert_eq!(project.started_by("counted.mlir --arg 2=12"), ["aiecc"]);
    assert!(outputs()[0] == xclbin && outputs()[1] != insts);

    project.build("counted").succeeds();
    assert!(!project.last("aiecc").has("--get-pdi"));
    assert_eq!(
        project.json("build/counted/npu2/counted.json")["args"][2]["value"],
        4
    );
    assert_eq!(project.started_by("counted --arg count=8"), NONE);
}

#[test]
fn a_value_must_be_one_of_a_scalar() {
    let project = Project::new();
    project.write("branch.mlir", BRANCH);
    for (assignment, text) in [
        ("from=1", "its scalars are wanted"),
        ("wanted=2", "`2` is not a value of `wanted`, which is i1"),
        ("'wanted=1 : i1 }'", "is not a value"),
        ("wanted", "a name, `=`, and a value"),
    ] {
        let outcome = project.build(&format!("branch.mlir --arg {assignment}"));
        outcome.exits(2).mentions(&[text]);
    }
    let run = |value| project.run(["run", "branch.mlir", "--backend=sim", "--arg", value]);
    run("wanted=true").succeeds();
    run("wanted=2").exits(2).mentions(&["which is i1"]);
}

#[test]
fn with_its_values_a_sequence_is_decided_and_runs_for_those_alone() {
    let project = Project::new();
    let path = project.write("counted.mlir", COUNTED);
    project.run(["check", "counted.mlir"]).exits(4);
    project
        .run(["check", "counted.mlir", "--arg", "count=8"])
        .succeeds();
    project
        .run(["check", "counted.mlir", "--arg", "count=6"])
        .exits(1);

    let negative = project.build("counted.mlir --arg count=-4").exits(1);
    negative.mentions(&["transfer-limit", "has -4 for"]);

    let toolchain = Toolchain::from_env().cache_dir(project.outside("cache"));
    let design = Design::open(path).unwrap().arg("count", 8);
    let session = Session::simulator();
    let artifact = toolchain.build(&design, session.target()).unwrap();
    let program = session.load(&artifact).unwrap();
    let (x, mut y) = (
        session.upload(&[7; 8]).unwrap(),
        session.alloc::<i32>(16).unwrap(),
    );
    program.run((&x, &mut y)).unwrap();
    assert_eq!(y.read().unwrap()[7..9], [7, 0]);
    program.run((&x, &mut y, 8)).unwrap();
    let refusal = program.run((&x, &mut y, 4)).unwrap_err();
    assert!(refusal.message().contains("`count` must be 8"), "{refusal}");

    // On the command line, `--arg` wins over npu.toml.
    project.write(
        "npu.toml",
        "designs.counted = { file = 'counted.mlir', values = { count = 4 } }",
    );
    for (arguments, count) in [(&[][..], 4), (&["--arg", "count=12"], 12)] {
        let ran = project.run([&["run", "--json", "counted"], arguments].concat());
        assert_eq!(ran.succeeds().json()["args"][2]["value"], count);
    }
}

#[test]
#[ignore = "needs the real aiecc"]
fn the_real_aiecc_builds_a_sequence_for_each_value() {
    let project = Project::new();
    project.write("counted.mlir", COUNTED);
    for count in [4, 12] {
        let value = format!("count={count}");
        Outcome::of(&mut project.with_real_tools(["counted.mlir", "--arg", &value])).succeeds();
        let shown = project.run(["inspect", "build/counted.insts.bin"]);
        shown.mentions(&[&format!("argument 1: out, {} bytes", 4 * count)]);
        let ran = project.run(["run", "--json", "--backend", "sim", "build/counted.json"]);
        assert_eq!(ran.succeeds().json()["args"][2]["value"], count);
    }
}
