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
fn a_buffer_may_be_unaligned_only_at_a_known_address() {
    let name = "sym_name = \"held\"";
    let unaligned = (name, "aligned = false, sym_name = \"held\"");
    reports("undecided", ROUTES, &[unaligned], "`aligned`");
    let pinned = ("aligned = false", "aligned = false, address = 4 : i32");
    let found = findings(ROUTES, &[unaligned, pinned]);
    assert!(found.iter().all(|it| it.0 != "undecided"), "{found:?}");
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
fn a_flow_takes_only_the_ids_that_fit_its_mask() {
    let flow = |id: &str| {
        format!(
            "aie.packet_flow({id}) {{ aie.packet_source<%shim, DMA : 0> aie.packet_dest<%shim, DMA : 0> }}
             aie.runtime_sequence"
        )
    };
    let (start, end) = (
        SWITCHES.find("%mux").unwrap(),
        SWITCHES.find("aie.runtime").unwrap(),
    );
    let design = SWITCHES.replace(&SWITCHES[start..end], "");
    let with = |id| edited(&design, &[("aie.runtime_sequence", &flow(id))]);
    assert_eq!(findings(&with("1, mask = 3"), &[]), []);
    reports("unconnected", &with("1, mask = 7"), &[], "5");
    reports(
        "invalid-design",
        &with("5, mask = 3"),
        &[],
        "outside its mask",
    );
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

#[test]
fn a_cascade_needs_a_receiver_that_listens_to_that_side() {
    let design = "aie.device(npu2) {
        %upper = aie.tile(0, 3)
        %lower = aie.tile(0, 2)
        %shim = aie.tile(0, 0)
        aie.configure_cascade(%upper, North, South)
        aie.configure_cascade(%lower, North, South)
        aie.objectfifo @out(%lower, {%shim}, 2 : i32) : !aie.objectfifo<memref<1xi32>>
        aie.core(%upper) {
          cf.br ^again
        ^again:
          %zeros = arith.constant dense<0> : vector<16xi32>
          aie.put_cascade(%zeros : vector<16xi32>)
          cf.br ^again
        }
        aie.core(%lower) {
          cf.br ^again
        ^again:
          %zeros = aie.get_cascade() : vector<16xi32>
          %object = aie.objectfifo.acquire @out(Produce, 1) : memref<1xi32>
          aie.objectfifo.release @out(Produce, 1)
          cf.br ^again
        }
        aie.runtime_sequence(%y : memref<1xi32>) {
          aiex.npu.dma_memcpy_nd(%y[0, 0, 0, 0][1, 1, 1, 1][0, 0, 0, 1]) {id = 0 : i64, metadata = @out} : memref<1xi32>
          aiex.npu.dma_wait {symbol = @out}
        }
      }";
    let is_unconnected = |edits| {
        findings(design, edits)
            .iter()
            .any(|it| it.0 == "unconnected")
    };
    assert!(!is_unconnected(&[]));
    assert!(is_unconnected(&[("%lower, North", "%lower, West")]));
}

/// `@in` of the design with switches, as writes to registers.
const RAW_SEND: &str = "%address = arith.constant 0x1d000 : i32
    %zero = arith.constant 0 : i32
    %length = arith.constant 16 : i32
    %packet = arith.constant 0x40280000 : i32
    %valid = arith.constant 0x02000000 : i32
    aiex.npu.blockwrite_values(%address : i32) values %length, %zero, %packet, %zero, %zero, %zero, %zero, %valid : i32, i32, i32, i32, i32, i32, i32, i32
    aiex.npu.address_patch(%zero : i32) buffer %x : memref<16xi32> {addr = 0x1d004 : ui32}
    aiex.npu.push_queue(0, 0, MM2S : 0) bd_id %zero repeat %zero {issue_token = false} : i32, i32
    // ";

#[test]
fn a_descriptor_may_be_written_from_values() {
    let send = "aiex.npu.dma_memcpy_nd(%x";
    assert_eq!(findings(SWITCHES, &[(send, RAW_SEND)]), []);
    let short = ("constant 16 :", "constant 8 :");
    reports(
        "unbalanced-counts",
        SWITCHES,
        &[(send, RAW_SEND), short],
        "@in",
    );
}

#[test]
fn a_shim_lock_that_nothing_declares_starts_at_zero() {
    let send = "%zero = arith.constant 0 : i32
        aiex.npu.writebd {column = 0, row = 0, bd_id = 0, buffer_length = 16, valid_bd = 1, enable_packet = 1, packet_id = 5,
          lock_acq_enable = 1, lock_acq_id = 3, lock_acq_val = 0}
        aiex.npu.address_patch(%zero : i32) {addr = 0x1d004 : ui32, arg_idx = 0 : i32}
        aiex.npu.push_queue(0, 0, MM2S : 0) bd_id %zero repeat %zero {issue_token = false} : i32, i32
        // ";
    let edit = ("aiex.npu.dma_memcpy_nd(%x", send);
    assert_eq!(findings(SWITCHES, &[edit]), []);
    reports(
        "lock-starved",
        SWITCHES,
        &[edit, ("acq_val = 0", "acq_val = 1")],
        "3 of shim tile",
    );
}

#[test]
fn a_count_of_passes_stops_a_fifo_between_cores() {
    let counted = |passes: u32| format!("[2, 2]) {{iter_count = {passes} : i32}}");
    assert_eq!(findings(FIFOS, &[("[2, 2])", &counted(32))]), []);
    reports("channel-ended", FIFOS, &[("[2, 2])", &counted(15))], "@mid");
}

#[test]
fn windows_over_the_objects_of_a_link_are_named() {
    let windows = "@staged(%memory dimensionsToStream [<size = 31, stride = 256>, <size = 2, stride = 256>, <size = 128, stride = 1>],";
    reports(
        "undecided",
        FIFOS,
        &[("@staged(%memory,", windows)],
        "windows",
    );
}

#[test]
fn a_view_of_more_than_addresses_can_count_is_named() {
    let view = "%dst : memref<8192xi32>, %all : memref<5000000000xi8>) {
        %far = memref.subview %all[4294967296] [4] [1] : memref<5000000000xi8> to memref<4xi8, strided<[1], offset: 4294967296>>";
    reports(
        "undecided",
        FIFOS,
        &[("%dst : memref<8192xi32>) {", view)],
        "4 GiB",
    );
}
