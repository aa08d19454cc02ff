//! `run` on what a build has left.

use super::support::copy_of;
use crate::common::Outcome;

#[test]
fn an_xclbin_with_no_design_cannot_be_simulated() {
    let outcome = copy_of("samples/passthrough_npu2").simulate("final.xclbin insts.bin");
    outcome
        .exits(3)
        .mentions(&["without its design", "--insts"]);
}

#[test]
#[ignore = "needs the real aiecc"]
fn real_instructions_give_the_bytes_that_the_sequence_gives() {
    for (sample, kernels, output) in [
        ("eltwise_mul", "mul.cc", 2),
        ("prefixed_symbol", "negative.cc", 1),
        ("rtp_pipeline", "affine.cc relu.cc", 1),
    ] {
        let sandbox = copy_of(&format!("samples/{sample}"));
        Outcome::of(&mut sandbox.with_real_tools(["."])).succeeds();
        sandbox
            .simulate(&format!("design.mlir {kernels} --out {output}=y"))
            .succeeds();
        let words = format!("build/design.json {kernels} --expect {output}=y --repeat 2");
        sandbox.simulate(&words).succeeds().mentions(&["exactly"]);
    }
}

#[test]
#[ignore = "needs the real aiecc"]
fn a_real_build_is_simulated_with_its_own_kernels_or_not_at_all() {
    let sandbox = copy_of("samples/eltwise_mul");
    let manifest =
        "designs.mul = { file = 'design.mlir', kernels = ['mul.cc'], defines = { ROWS = 1 } }";
    sandbox.write("npu.toml", manifest);
    sandbox.write("note.h", "");
    sandbox.write(
        "mul.cc",
        [b"#include \"note.h\"\n".into(), sandbox.read("mul.cc")].concat(),
    );
    Outcome::of(&mut sandbox.with_real_tools(["--device", "npu2"])).succeeds();
    let run = |words: &str| sandbox.simulate(&format!("build/mul/npu2/mul.json {words} --json"));
    for same in ["--manifest npu.toml", "mul.cc -DROWS=1"] {
        assert_eq!(
            run(same).succeeds().json()["diagnostics"],
            serde_json::json!([])
        );
    }
    run("mul.cc --allow other-kernel").succeeds();
    run("mul.cc")
        .exits(1)
        .mentions(&["other-kernel", "with `-DROWS=1`"]);
    run("").exits(1).mentions(&["add mul.cc", "--manifest"]);
    sandbox.write("note.h", "// Edited.\n");
    run("mul.cc -DROWS=1")
        .exits(1)
        .mentions(&["`note.h` has changed since"]);
}

#[test]
fn control_code_with_an_early_header_is_told_by_its_width() {
    let sandbox = copy_of("samples/passthrough_npu2");
    let mut early = sandbox.read("insts.bin");
    let npu1 = 3;
    early[2] = npu1;
    sandbox.write("early.bin", early);
    sandbox.simulate("design.mlir --insts early.bin").succeeds();
    sandbox
        .simulate("design.mlir --insts early.bin --device npu1")
        .exits(1)
        .mentions(&["the control code is for npu2"]);
}
