//! The rest of `run`'s command line.

use serde_json::Value;

use super::support::{copy_of, design_text, one_core, project};
use crate::common::Outcome;

const COPY: &str = "for (int i = 0; i < 64; ++i) out[i] = in[i];";

#[test]
fn it_says_what_ran_where_and_shows_each_argument() {
    let sandbox = project("counted", "");
    sandbox.write_values("x", &(0..16).collect::<Vec<i32>>());
    let outcome = sandbox.run([
        "run",
        "design.mlir",
        "--arg=count=16",
        "--in=x=x",
        "--npu=99",
    ]);
    let outcome = outcome.succeeds().mentions(&["on the simulator (", "NPU"]);
    let lines: Vec<_> = outcome.stdout.lines().collect();
    let glance = "i32[16]  [0, 1, 2, 3, 4, 5, ...]  min 0, max 15, mean 7.5";
    let expected = [
        "device  simulator (npu2)",
        &format!("in      x      {glance}"),
        &format!("out     y      {glance}"),
        "in      count  i64      16",
    ];
    assert_eq!(lines[..4], expected);
    assert!(lines[4].ends_with("says nothing of an NPU)"));
}

#[test]
fn an_npu_that_is_asked_for_must_be_there() {
    let sandbox = copy_of("samples/passthrough_npu2");
    let command = || sandbox.command(["run", "design.mlir", "--npu=99"]);
    Outcome::of(command().arg("--backend=npu")).exits(3);
    Outcome::of(command().arg("--compare=sim")).exits(3);
    Outcome::of(command().env("NPU_BUILD_BACKEND", "npu")).exits(3);
    Outcome::of(command().env("NPU_BUILD_BACKEND", "")).succeeds();
    Outcome::of(command().args(["--backend=npu", "--sanitize"])).exits(2);
}

#[test]
fn wrong_usage_names_the_arguments() {
    let sandbox = project("counted", "");
    for (words, why) in [
        ("", "`count` needs a value"),
        ("--arg count=many", "`many` is not a value of `count`"),
        ("--arg cuont=4", "did you mean `count`?"),
        ("--arg x=4", "--in fills"),
        ("--arg 2=4 --arg count=4", "given twice"),
        ("--arg 2=4 --in 3=f", "1  y (out) memref<16xi32>"),
        ("--arg 2=4 --in f", "a position or a name"),
        ("--arg 2=4 --expect x=f", "never writes `x`"),
        ("--arg 2=4 --out x=f --out y=f", "another output, `f`"),
        ("--arg 2=4 --repeat 0", "--repeat"),
    ] {
        sandbox
            .simulate(&format!("design.mlir {words}"))
            .exits(2)
            .mentions(&[why]);
    }
}

#[test]
fn a_scalar_decides_how_much_is_written() {
    let sandbox = project("counted", "");
    let short = sandbox
        .simulate("design.mlir --arg count=12 --json")
        .succeeds();
    let short = short.mentions(&[
        "16 of the 64 bytes of `y` were never written",
        "elements 12 to 15",
    ]);
    assert_eq!(short.json()["args"][1]["unwritten_bytes"], 16);

    sandbox.write_values("x", &[7; 40]);
    let long = sandbox.simulate("design.mlir --arg count=0x28 --in x=x --expect y=x");
    long.succeeds().mentions(&["i32[40]", "exactly"]);
}

#[test]
fn random_inputs_follow_the_seed() {
    let sandbox = copy_of("samples/passthrough_npu2");
    let input = |flag| {
        sandbox
            .simulate(&format!("design.mlir --out 0=x {flag}"))
            .succeeds();
        sandbox.read("x")
    };
    assert_eq!(input(""), input(""));
    assert_ne!(input(""), input("--seed 1"));
}

#[test]
fn repeats_keep_the_first_launch_apart_and_notice_a_change() {
    let sandbox = one_core("static int calls; *out = ++calls;");
    let outcome = sandbox
        .simulate("design.mlir kernel.cc --repeat 5 --json")
        .succeeds();
    let report = outcome.mentions(&["launch 5 gave other outputs"]).json();
    assert_eq!(report["args"][1]["glance"]["max"], 20);
    assert_eq!(report["time"]["launches"], 5);
    let seconds = |name: &str| report["time"][name].as_f64().unwrap();
    assert!(seconds("first_seconds") > 0.0 && seconds("median_seconds") <= seconds("p99_seconds"));
}

#[test]
fn a_placeholder_device_points_to_the_flag() {
    let sandbox = project("counted", "");
    sandbox.write(
        "design.mlir",
        design_text("counted").replace("npu2", "NPUDEVICE"),
    );
    let outcome = sandbox.simulate("design.mlir --arg count=4");
    assert_ne!(outcome.mentions(&["NPUDEVICE", "--device"]).status, Some(0));
    let outcome = sandbox.simulate("design.mlir --arg count=16 --device npu1_1col --json");
    assert_eq!(outcome.succeeds().json()["device"], "npu1_1col");
}

#[test]
fn a_trace_shows_the_kernels_calls_even_after_a_deadlock() {
    let sandbox = one_core(COPY);
    let calls = |file: &str| {
        let trace: Value = serde_json::from_slice(&sandbox.read(file)).unwrap();
        let events = trace["traceEvents"].as_array().unwrap();
        events
            .iter()
            .filter(|event| event["name"] == "kernel")
            .count()
    };
    sandbox
        .simulate("design.mlir kernel.cc --trace whole.json")
        .succeeds();
    assert_eq!(calls("whole.json"), 4);

    sandbox.write(
        "design.mlir",
        design_text("one_core").replacen("1, 256]", "1, 128]", 1),
    );
    let outcome = sandbox.simulate("design.mlir kernel.cc --no-check --trace stuck.json");
    outcome.exits(1).mentions(&["@in"]);
    assert_eq!(calls("stuck.json"), 2);
}
