//! What the reader does not know is named, and what it knows to be harmless changes nothing.

use npu_build::{Design, Toolchain};

use super::{FIFOS, edited};
use crate::common::Sandbox;

const ROUTES: &str = include_str!("../../data/sim/routes.mlir");
const SWITCHES: &str = include_str!("../../data/sim/switches.mlir");
const FILL: &str = "{id = 0 : i64";

/// The code and the text of each finding.
fn findings(design: &str, edits: &[(&str, &str)]) -> Vec<(String, String)> {
    let design = Design::from_mlir("design", &edited(design, edits)).unwrap();
    let findings = Toolchain::from_env().no_cache().check(&design).unwrap();
    let findings = findings.diagnostics().iter();
    findings
        .map(|it| (it.code().unwrap().into(), it.to_string()))
        .collect()
}

#[track_caller]
fn reports(code: &str, design: &str, edits: &[(&str, &str)], mention: &str) {
    let findings = findings(design, edits);
    assert!(
        matches!(&findings[..], [first, ..] if first.0 == code && first.1.contains(mention)),
        "{findings:#?}"
    );
}

#[test]
fn an_unknown_attribute_is_undecided_and_not_simulated() {
    let edit = (FILL, "{isue_token = true, id = 0 : i64");
    let named = "the attribute `isue_token` of `aiex.npu.dma_memcpy_nd`";
    reports("undecided", FIFOS, &[edit], named);
    reports("undecided", FIFOS, &[edit], "did you mean `issue_token`?");

    let sandbox = Sandbox::new();
    sandbox.write("design.mlir", edited(FIFOS, &[edit]));
    let outcome = sandbox.run(["run", "--backend", "sim", "design.mlir"]);
    outcome.exits(1).mentions(&[named]);
}

#[test]
fn unknown_fields_and_operands_are_named() {
    let field = ("pkt_id = 1>", "pkt_id = 1, lane = 2>");
    reports(
        "undecided",
        ROUTES,
        &[field],
        "`lane` in the attribute `packet`",
    );
    let operand = ("Release, %one)", "Release, %one, NonBlocking)");
    reports(
        "undecided",
        ROUTES,
        &[operand],
        "the operand `NonBlocking` of `aie.use_lock`",
    );
    let transport = (
        ") : !aie.objectfifo",
        ") {transport = #aie.transport<cascade>} : !aie.objectfifo",
    );
    reports(
        "undecided",
        FIFOS,
        &[transport],
        "`cascade` in the attribute `transport`",
    );
}

#[test]
fn some_attributes_are_harmless_only_at_their_default() {
    let harmless = "{burst_length = 64 : i64, air.note, d0_zero_before = 0 : i64, id = 0 : i64";
    assert_eq!(findings(FIFOS, &[(FILL, harmless)]), []);
    let padded = "{d0_zero_before = 1 : i64, id = 0 : i64";
    reports("undecided", FIFOS, &[(FILL, padded)], "`d0_zero_before`");
}

#[test]
fn a_descriptor_may_not_name_a_successor_of_its_own() {
    let last = (
        "len = 16)\n        aie.end",
        "len = 16) {next_bd_id = 0 : i32}\n aie.end",
    );
    reports("undecided", ROUTES, &[last], "`next_bd_id`");
}

#[test]
fn a_start_without_a_token_cannot_be_awaited() {
    let silent = ("start_task(%receive)", "start_task(%receive) {no_token}");
    reports("missing-token", ROUTES, &[silent], "@receive");
}

#[test]
fn an_endpoint_has_the_direction_of_its_route() {
    let turned = ("dma_start(S2MM, @high", "dma_start(MM2S, @high");
    reports("undecided", ROUTES, &[turned], "that a route makes MM2S");
}

#[test]
fn a_shim_reaches_its_switch_only_through_its_multiplexer() {
    assert_eq!(findings(SWITCHES, &[]), []);
    assert_ne!(
        findings(SWITCHES, &[("aie.connect<DMA : 0, North : 3>", "")]),
        []
    );
}

#[test]
fn a_guard_refuses_scalar_arguments() {
    let guard = "%y : memref<16xi32>, %n : i32) {
        %limit = arith.constant 4 : i32
        %fits = arith.cmpi sle, %n, %limit : i32
        cf.assert %fits, \"n is at most 4\"
        aiex.npu.assert_bd_divisible(%n) {divisor = 2 : i32, allow_unit} : i32";
    let edit = ("%y : memref<16xi32>) {", guard);
    assert_eq!(findings(SWITCHES, &[edit]), []);

    let sandbox = Sandbox::new();
    sandbox.write("design.mlir", edited(SWITCHES, &[edit]));
    let run = |n| sandbox.run(["run", "--backend", "sim", "design.mlir", "--arg", n]);
    run("n=1").succeeds();
    run("n=4").succeeds();
    run("n=6").exits(1).mentions(&["n is at most 4"]);
    run("n=3").exits(1).mentions(&["a multiple of 2"]);
}
