//! Whole designs give the right answers.

use npu_build::bf16;

use super::support::{copy_of, each, floats, integers, pairwise};
use crate::common::{Sandbox, repository};

/// Runs with the sequence, and for a design that is placed, with what aiecc compiled it to.
#[track_caller]
fn gives_expected(sandbox: &Sandbox, words: &str) {
    let is_placed = !String::from_utf8_lossy(&sandbox.read("design.mlir")).contains("logical_tile");
    for control_code in [""]
        .into_iter()
        .chain(is_placed.then_some("--insts insts.bin"))
    {
        let outcome = sandbox.simulate(&format!("design.mlir {words} {control_code}"));
        let outcome = outcome.succeeds().mentions(&["matches expected exactly"]);
        assert!(!outcome.stderr.contains("warning"), "{}", outcome.stderr);
    }
}

fn write_products(sandbox: &Sandbox, count: usize) {
    let (a, b) = (floats(1, count), floats(2, count));
    sandbox.write_values("a", &a);
    sandbox.write_values("b", &b);
    sandbox.write_values::<bf16>("expected", &pairwise(&a, &b, |a, b| a * b));
}

#[test]
fn the_ready_design_multiplies_on_both_generations() {
    let sandbox = Sandbox::new();
    sandbox.copy(&repository("designs/eltwise_mul"));
    write_products(&sandbox, 65_536);
    for device in ["npu1", "npu2"] {
        let words = "design.mlir mul.cc --in a=a --in b=b --expect c=expected --device";
        let outcome = sandbox.simulate(&format!("{words} {device}")).succeeds();
        outcome.mentions(&[&format!("simulator ({device})"), "matches expected exactly"]);
    }
}

#[test]
fn eltwise_mul() {
    let sandbox = copy_of("samples/eltwise_mul");
    write_products(&sandbox, 4096);
    gives_expected(&sandbox, "mul.cc --in 0=a --in 1=b --expect 2=expected");
}

#[test]
fn passthrough() {
    for sample in ["samples/passthrough_npu1", "samples/passthrough_npu2"] {
        let sandbox = copy_of(sample);
        sandbox.write_values::<i32>("expected", &integers(1, 1024, 1 << 31));
        gives_expected(&sandbox, "--in 0=expected --expect 1=expected");
    }
}

#[test]
fn rtp_pipeline() {
    let sandbox = copy_of("samples/rtp_pipeline");
    let x: Vec<i32> = integers(1, 1024, 1 << 31);
    sandbox.write_values("x", &x);
    sandbox.write_values(
        "expected",
        &each(&x, |x| x.wrapping_mul(3).wrapping_sub(7).max(0)),
    );
    gives_expected(
        &sandbox,
        "affine.cc relu.cc --in 0=x --expect 1=expected --repeat 3",
    );
}

#[test]
fn a_profile_names_an_unplaced_core_with_its_kernels() {
    copy_of("samples/rtp_pipeline")
        .profile("design.mlir affine.cc relu.cc")
        .succeeds()
        .mentions(&[
            "core %logical_core (affine_i32)",
            "core %logical_core_0 (relu_i32)",
        ]);
}

#[test]
fn prefixed_symbol() {
    let sandbox = copy_of("samples/prefixed_symbol");
    let x: Vec<u8> = integers(1, 2048, 256);
    sandbox.write_values("x", &x);
    sandbox.write_values("expected", &each(&x, |x| 255 - x));
    gives_expected(&sandbox, "negative.cc --in 0=x --expect 1=expected");
}
