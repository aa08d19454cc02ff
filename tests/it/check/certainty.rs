//! Faults that stop the simulator, but are no errors of a check, since a device may get past them.

use npu_build::Severity;

use super::support::{doubtful, error, reports};
use super::{FIFOS, LOCKS};

const BARRIER: &str = include_str!("../../data/check/barrier.mlir");
const SHARED_LOCK: &str = include_str!("../../data/check/shared_lock.mlir");

#[test]
fn only_a_write_outside_a_buffer_is_certain() {
    doubtful(
        "out-of-bounds",
        FIFOS,
        &[("%bias[%zero]", "%bias[%one]")],
        "loads whatever",
    );
    let store =
        "%seven = arith.constant 7 : i32\nmemref.store %seven, %bias[%one] : memref<1xi32>\n%b = ";
    error("out-of-bounds", FIFOS, &[("%b = ", store)], &["@bias"]);
    let sent = (
        "%block : memref<256xi32>)",
        "%block : memref<256xi32>, 4, 256)",
    );
    doubtful("out-of-bounds", LOCKS, &[sent], "sends whatever");
}

#[test]
fn a_core_does_not_stop_at_a_division_by_zero() {
    let division = "%quotient = arith.divui %one, %pass : index\n%b = ";
    doubtful("division-by-zero", FIFOS, &[("%b = ", division)], "goes on");
}

#[test]
fn a_hang_at_a_lock_that_several_wait_for() {
    let starved = ("%full, Release, %two", "%full, Release, %one");
    doubtful("cyclic-wait", SHARED_LOCK, &[starved], "another order");
    error(
        "cyclic-wait",
        SHARED_LOCK,
        &[("init = 2", "init = 0")],
        &["@empty"],
    );
}

#[test]
fn a_hang_at_a_lock_that_is_set_twice_in_a_row() {
    let pulse = (
        "aiex.set_lock(%gate, 1)",
        "aiex.set_lock(%gate, 1)\naiex.set_lock(%gate, 0)",
    );
    doubtful("early-wait", BARRIER, &[pulse], "each value");
}

#[test]
fn a_depth_that_releases_of_aiecc_differ_on() {
    let edits = [
        ("aie.tile(0, 5)", "aie.tile(0, 3)"),
        ("[2, 2]", "[1, 2]"),
        (
            "%x = aie.objectfifo.acquire @mid(Consume, 1) : ",
            "%x, %next = aie.objectfifo.acquire @mid(Consume, 2) : memref<256xi32>, ",
        ),
    ];
    doubtful("acquire-too-large", FIFOS, &edits, "newer releases");
}

#[test]
fn a_descriptor_may_have_the_id_that_aiecc_gives_it() {
    let push = |row| {
        format!(
            "aiex.npu.push_queue(0, {row}, MM2S : 1) {{bd_id = 5 : i32, issue_token = false, repeat_count = 0 : i32}}\naiex.npu.dma_wait"
        )
    };
    error(
        "unset-descriptor",
        LOCKS,
        &[("aiex.npu.dma_wait", &push(0))],
        &["descriptor 5"],
    );
    let on_core = [("aiex.npu.dma_wait", &*push(2))];
    reports(
        Severity::Note,
        "undecided",
        FIFOS,
        &on_core,
        &["aiecc chooses the ids"],
    );
}

#[test]
fn a_sequence_by_itself_may_be_for_another_xclbin() {
    let flows = [("aie.flow", "//"); 2];
    doubtful("unconnected", LOCKS, &flows, "another xclbin");
}

#[test]
fn a_fault_after_the_end_of_the_sequence() {
    let edits = [
        ("release @mid(Consume, 1)", "release @mid(Consume, 2)"),
        ("aiex.npu.dma_wait", "//"),
    ];
    doubtful(
        "over-release",
        FIFOS,
        &edits,
        "after the sequence has ended",
    );
}
