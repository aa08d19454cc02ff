//! Hangs whose cause is not the amount of data.

use super::support::{clean, error, warning};
use super::{FIFOS, edited};
use crate::common::{Outcome, Sandbox};

const PACKETS: &str = include_str!("../../data/check/packets.mlir");
const INITIAL_VALUES: &str = include_str!("../../data/check/initial_values.mlir");
const NO_HEADER: (&str, &str) = (", packet = <pkt_id = 5, pkt_type = 0>", "");

#[test]
fn a_packet_with_no_header() {
    clean(PACKETS, &[]);
    error(
        "missing-header",
        PACKETS,
        &[NO_HEADER],
        &["@up", "pkt_id = 5"],
    );
    // The header may be the first word of the data.
    clean(
        &PACKETS.replace("%src : memref<64", "%src : memref<65"),
        &[NO_HEADER, ("1, 64][", "1, 65][")],
    );

    let sandbox = Sandbox::new();
    sandbox.write("d.mlir", edited(PACKETS, &[NO_HEADER]));
    for first in [5, 9] {
        sandbox.write_values("x", &[first; 64]);
        let run = sandbox.simulate("d.mlir --no-check --in src=x");
        run.exits(1).mentions(&["missing-header"]);
    }
}

#[test]
fn a_header_that_arrives_as_data() {
    let kept = (
        "      aie.packet_dest<%mem, DMA : 0>\n    }",
        "aie.packet_dest<%mem, DMA : 0>\n} {keep_pkt_header = true}",
    );
    warning(
        "leftover-data",
        PACKETS,
        &[kept],
        &["delivers the packet header of @up too"],
    );
}

#[test]
fn a_transfer_that_ends_within_an_object() {
    let sent = ("8192][0, 0, 0, 1]) {id = 0", "8000][0, 0, 0, 1]) {id = 0");
    let mentions = [
        "sends 8000 elements on @in",
        "whole number",
        "multiple of 256",
    ];
    error("unbalanced-counts", FIFOS, &[sent], &mentions);
    let drained = ("8192][0, 0, 0, 1]) {id = 1", "8200][0, 0, 0, 1]) {id = 1");
    let mentions = ["waits for 8200 elements on @out", "multiple of 256"];
    error("unbalanced-counts", FIFOS, &[drained], &mentions);
}

#[test]
fn initial_values_are_sent_once() {
    let once = [(" {iter_count = 64 : i32}", "")];
    error(
        "unfilled-fifo",
        INITIAL_VALUES,
        &once,
        &["@taps has sent its initial values"],
    );
}

#[test]
fn the_route_for_tokens_hides_no_hang() {
    let route = "aie.packet_flow(15) {\naie.packet_source<%shim, TileControl : 0>\naie.packet_dest<%shim, South : 0>\n}\naie.flow";
    clean(PACKETS, &[("aie.flow", route)]);
    error(
        "cyclic-wait",
        PACKETS,
        &[("aie.flow", route), ("init = 1", "init = 0")],
        &["@room"],
    );
}

#[test]
#[ignore = "needs the real aiecc"]
fn a_hang_of_a_real_build_has_the_same_cause() {
    let sandbox = Sandbox::new();
    for (edit, code) in [
        (("aiex.npu.dma_memcpy_nd(%src", "//"), "unfilled-fifo"),
        (("init = 1", "init = 0"), "cyclic-wait"),
        (NO_HEADER, "missing-header"),
    ] {
        sandbox.write("d.mlir", edited(PACKETS, &[edit]));
        Outcome::of(&mut sandbox.with_real_tools(["d.mlir", "--no-check"])).succeeds();
        sandbox.simulate("build/d.json").exits(1).mentions(&[code]);
    }
}
