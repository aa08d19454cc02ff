//! Past each of the limits in the manual.

use std::fs::File;

use super::{DESIGN, capped, check};
use crate::common::Sandbox;

/// The design, with `operations` at the start of its sequence.
fn with_sequence(operations: &str) -> String {
    let constants = "%0 = arith.constant 0 : index\n%1 = arith.constant 1 : index\n";
    let many = "%many = arith.constant 1000000000000 : index\n";
    DESIGN.replace(
        "aiex.npu.rtp_write(@bias, 0, 5)",
        &format!("{constants}{many}{operations}"),
    )
}

#[test]
fn a_file_of_many_gigabytes_is_not_read() {
    let sandbox = Sandbox::new();
    sandbox.write("design.mlir", DESIGN);
    File::create(sandbox.path("huge"))
        .unwrap()
        .set_len(20 << 30)
        .unwrap();
    capped(&sandbox, "check huge")
        .exits(1)
        .mentions(&["`huge`", "64 MiB"]);
    capped(&sandbox, "inspect huge")
        .exits(1)
        .mentions(&["`huge`", "256 MiB"]);
    capped(&sandbox, "run design.mlir --backend=sim --in 0=huge")
        .exits(1)
        .mentions(&["`huge`", "32768"]);
    capped(&sandbox, "check /dev/zero")
        .exits(1)
        .mentions(&["64 MiB"]);
}

#[test]
fn text_that_is_too_deep_or_too_dense() {
    check("{".repeat(100_000)).exits(1).mentions(&["100"]);
    check("a ".repeat(9 << 20)).exits(1).mentions(&["tokens"]);
}

#[test]
fn code_that_grows_without_bound() {
    let calls = |level: usize| format!("func.call @f{}() : () -> ()\n", level + 1).repeat(8);
    let function = |level| format!("func.func @f{level}() {{\n{}return\n}}\n", calls(level));
    let functions = (0..20).map(function).collect::<String>() + "func.func @f20() {\nreturn\n}\n";
    let design = DESIGN.replacen(
        "aie.core(%first) {",
        &format!("{functions}aie.core(%first) {{\n{}", calls(0)),
        1,
    );
    check(&design)
        .exits(4)
        .mentions(&["undecided", "operations"]);
    check(design.replace("call @f2(", "call @f1("))
        .exits(4)
        .mentions(&["undecided", "recursion"]);
}

#[test]
fn a_sequence_that_never_ends() {
    let writes = "scf.for %i = %0 to %many step %1 {\naiex.npu.rtp_write(@bias, 0, 5)\n}";
    check(with_sequence(writes))
        .exits(4)
        .mentions(&["undecided", "steps"]);
}

#[test]
fn more_memory_than_any_array_has() {
    check(DESIGN.replace("[2, 2]", "[2, 2000000000]"))
        .exits(4)
        .mentions(&["undecided", "depth over 1024"]);
    let deep = DESIGN
        .replace("[2, 2]", "[1024, 1024]")
        .replace("256xi32", "131072xi32");
    check(deep).exits(4).mentions(&["undecided", "256 MiB"]);
    check(DESIGN.replace("memref<1xi32>", "memref<99999999999xi32>"))
        .exits(1)
        .mentions(&["memory-overflow"]);

    let buffer = |it| format!("%b{it} = aie.buffer(%memory) : memref<131072xi32> = dense<1>\n");
    let buffers: String = (0..4000).map(buffer).collect();
    check(DESIGN.replacen("%bias = ", &(buffers + "%bias = "), 1)).mentions(&["256 MiB"]);
}

#[test]
fn arguments_that_cannot_be_allocated() {
    let sandbox = Sandbox::new();
    sandbox.write("design.mlir", DESIGN.replace("8192", "400000000000000"));
    capped(&sandbox, "run design.mlir --backend=sim --no-check")
        .exits(1)
        .mentions(&["1600000000000000"]);
}
