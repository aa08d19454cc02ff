//! What is used or changed while another part of the array may still need it.

use super::support::{FILL, WAIT, clean, error, fill, findings, warning};
use super::{FIFOS, LOCKS, edited};
use crate::common::{Sandbox, data};

const BARRIER: &str = include_str!("../../data/check/barrier.mlir");
const REUSED: &str = include_str!("../../data/check/reused_descriptor.mlir");
const SHARED_LOCK: &str = include_str!("../../data/check/shared_lock.mlir");

/// The edits that put `line` before `place`.
fn moved(design: &str, line: &str, place: &str) -> String {
    edited(design, &[(line, ""), (place, &format!("{line}\n{place}"))])
}

#[test]
fn an_object_that_is_used_after_its_release() {
    let input = moved(
        BARRIER,
        "aie.objectfifo.release @feed(Consume, 1)",
        "func.call",
    );
    warning(
        "use-after-release",
        &input,
        &[],
        &["@feed", "func.call @scale"],
    );
    // The check skips this loop.
    let output = moved(
        FIFOS,
        "aie.objectfifo.release @mid(Produce, 1)",
        "scf.for %i",
    );
    warning("use-after-release", &output, &[], &["@mid", "memref.store"]);

    let acquire = "%x = aie.objectfifo.acquire @staged(Consume, 1) : memref<256xi32>";
    let again = format!("{}\n%b = ", acquire.replace("%x", "%next"));
    let stale = moved(FIFOS, acquire, "scf.for %pass");
    warning(
        "use-after-release",
        &stale,
        &[("%b = ", &again)],
        &["@staged"],
    );
}

#[test]
fn a_window_keeps_the_objects_that_it_has_not_released() {
    let window = [
        (
            "%x = aie.objectfifo.acquire @mid(Consume, 1) : memref<256xi32>",
            "%old, %x = aie.objectfifo.acquire @mid(Consume, 2) : memref<256xi32>, memref<256xi32>",
        ),
        (
            "1, 8192][0, 0, 0, 1]) {id = 1",
            "1, 7936][0, 0, 0, 1]) {id = 1",
        ),
        ("aie.objectfifo.release @mid(Consume, 1)", ""),
        (
            "%y = aie.objectfifo.acquire @out",
            "aie.objectfifo.release @mid(Consume, 1)\n%y = aie.objectfifo.acquire @out",
        ),
    ];
    let is_late = |text: &str| {
        findings(text)
            .iter()
            .any(|it| it.code() == Some("use-after-release"))
    };
    let sliding = edited(FIFOS, &window);
    assert!(!is_late(&sliding));
    assert!(is_late(&sliding.replace("%old, %x", "%x, %new")));
}

#[test]
fn a_barrier_that_is_left_open() {
    let open = ("aie.use_lock(%gate, Release, 1)", "");
    clean(BARRIER, &[]);
    warning(
        "open-barrier",
        BARRIER,
        &[open],
        &["@knob", "lock @gate is still open"],
    );
    clean(BARRIER, &[open, ("@knob, 0, 5", "@knob, 0, 2")]);
    clean(BARRIER, &[open, ("@knob, 0, 5", "@knob, 1, 5")]);
    let late = moved(
        BARRIER,
        "%gain = memref.load %knob[%c0] : memref<4xi32>",
        "func.call",
    );
    clean(&late, &[open]);
}

#[test]
fn a_started_task_has_its_own_copy_of_its_descriptor() {
    clean(REUSED, &[]);
    let sandbox = Sandbox::new();
    sandbox.write("d.mlir", REUSED);
    sandbox.write_values("x", &Vec::from_iter(0..8192));
    sandbox.simulate("d.mlir --in a=x --expect b=x").succeeds();

    let halves = fill(0, 0, 4096) + &fill(0, 4096, 4096) + "//";
    clean(FIFOS, &[(FILL, &halves)]);
}

#[test]
fn a_descriptor_that_has_yet_to_be_read() {
    let thirds = fill(2, 0, 4096) + &fill(0, 4096, 2048) + &fill(0, 6144, 2048);
    error(
        "descriptor-in-flight",
        FIFOS,
        &[(FILL, &(thirds.clone() + "//"))],
        &["descriptor 0", "@in"],
    );
    warning(
        "descriptor-race",
        FIFOS,
        &[(FILL, "//"), (WAIT, &(thirds + WAIT))],
        &["descriptor 0"],
    );

    let repeated = [
        ("len = 8192 sizes = [1, 1, 1, 8192]", "len = 4096"),
        (" strides = [0, 0, 0, 1]", ""),
        ("aie.end\n      }", "aie.end\n} {repeat_count = 1 : i32}"),
    ];
    error("descriptor-in-flight", REUSED, &repeated, &["descriptor 0"]);
    let chained = [(
        "len = 8192 sizes = [1, 1, 1, 8192] strides = [0, 0, 0, 1])",
        "len = 4096)\naie.next_bd ^rest\n^rest:\naie.dma_bd(%a : memref<8192xi32> offset = 4096 len = 4096)",
    )];
    warning("descriptor-race", REUSED, &chained, &["descriptor 0"]);
}

#[test]
fn channels_that_wait_on_one_lock_each_get_their_share() {
    warning(
        "shared-lock",
        SHARED_LOCK,
        &[],
        &["@full", "MM2S 0", "MM2S 1"],
    );
    clean(LOCKS, &[]);
    let sandbox = Sandbox::new();
    sandbox.copy(&data("check"));
    sandbox.write_values("x", &Vec::from_iter(0..1024));
    sandbox.write_values("y", &Vec::from_iter((256..512).chain(768..1024)));
    sandbox
        .simulate("shared_lock.mlir --in 0=x --expect 2=y")
        .succeeds();
}
