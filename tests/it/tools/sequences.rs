//! Sequences that aiecc cannot turn into fixed instructions.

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
