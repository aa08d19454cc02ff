//! What aiecc refuses.

use super::support::{clean, error};
use super::{FIFOS, edited};
use crate::common::{Outcome, Sandbox};

const COUNTED: &str = include_str!("../../data/sim/counted.mlir");
const JOIN: &str = include_str!("../../data/check/join.mlir");
const OBJECT: &str = "!aie.objectfifo<memref<16xi32>>";

/// Operations for a device, those for its sequence, and what is said of them. `OBJECT` is a FIFO's type.
const BREACHES: &[(&str, &str, &str)] = &[
    (
        "%far = aie.buffer(%east) : memref<4xi32>
        aie.core(%core) {
          %zero = arith.constant 0 : index
          %word = memref.load %far[%zero] : memref<4xi32>
          aie.end
        }",
        "",
        "core (0, 2) cannot reach buffer %far",
    ),
    (
        "%far = aie.lock(%memory)
        aie.core(%core) {
          aie.use_lock(%far, Release, 1)
          aie.end
        }",
        "",
        "core (0, 2) cannot reach lock %far",
    ),
    (
        "%far = aie.buffer(%north) : memref<4xi32>
        aie.mem(%core) {
          aie.dma_start(MM2S, 0, ^send, ^end)
        ^send:
          aie.dma_bd(%far : memref<4xi32>)
          aie.next_bd ^send
        ^end:
          aie.end
        }",
        "",
        "a channel of core tile (0, 2) cannot reach buffer %far",
    ),
    (
        "%beside = aie.tile(1, 1)
        %far = aie.buffer(%beside) : memref<4xi32>
        aie.memtile_dma(%memory) {
          aie.dma_start(MM2S, 4, ^send, ^end)
        ^send:
          aie.dma_bd(%far : memref<4xi32>)
          aie.next_bd ^send
        ^end:
          aie.end
        }",
        "",
        "channels 0 to 3",
    ),
    (
        "",
        "%task = aiex.dma_configure_task(%memory, MM2S, 0) {
          aie.dma_bd(%host : memref<16xi32> offset = 0 len = 16)
          aie.end
        }",
        "cannot reach the host's memory",
    ),
    ("aie.cascade_flow(%core, %north)", "", "no cascade can lead"),
    ("aie.cascade_flow(%core, %memory)", "", "no cascade can lead"),
    ("aie.configure_cascade(%core, South, East)", "", "no cascade can be set up"),
    ("aie.flow(%shim, DMA : 0, %core, DMA : 2)", "", "no DMA channel 2"),
    ("aie.flow(%memory, Core : 0, %core, DMA : 0)", "", "no core port 0"),
    (
        "aie.flow(%shim, DMA : 0, %core, DMA : 0)
        aie.flow(%memory, DMA : 0, %core, DMA : 0)",
        "",
        "two flows end at one port of core tile (0, 2)",
    ),
    (
        "aie.flow(%core, DMA : 0, %memory, DMA : 0)
        aie.flow(%core, DMA : 1, %memory, DMA : 1)
        aie.flow(%north, DMA : 0, %memory, DMA : 2)
        aie.flow(%north, DMA : 1, %memory, DMA : 3)
        aie.flow(%east, DMA : 0, %memory, DMA : 4)
        %other = aie.tile(1, 1)
        %corner = aie.tile(1, 3)
        aie.flow(%east, DMA : 1, %other, DMA : 0)
        aie.flow(%corner, DMA : 0, %other, DMA : 1)
        aie.flow(%corner, DMA : 1, %other, DMA : 2)
        aie.flow(%corner, Core : 0, %other, DMA : 3)",
        "",
        "9 flows must pass from row 2 to row 1, and the array has 8",
    ),
    (
        "aie.packet_flow(32) {
          aie.packet_source<%shim, DMA : 0>
          aie.packet_dest<%core, DMA : 0>
        }",
        "",
        "id is at most 31",
    ),
    (
        "aie.objectfifo @f(%shim dimensionsToStream [<size = 4, stride = 1>, <size = 4, stride = 4>], {%core}, 2 : i32) : OBJECT",
        "",
        "dimensions at a shim",
    ),
    (
        "aie.objectfifo @f(%shim, {%core}, 2 : i32) {repeat_count = 2 : i32} : OBJECT",
        "",
        "`repeat_count`, and starts at a shim",
    ),
    (
        "aie.objectfifo @f(%memory, {%core}, 2 : i32) {iter_count = 257 : i32} : OBJECT",
        "",
        "`iter_count`",
    ),
    (
        "aie.objectfifo @f(%memory, {%core}, 2 : i32) : OBJECT = [dense<1> : memref<16xi32>]",
        "",
        "one initial value for each",
    ),
    (
        "aie.objectfifo @f(%memory, {%core}, 2 : i32) : OBJECT -> !aie.objectfifo<memref<5xi32>>",
        "",
        "does not divide",
    ),
    (
        "aie.objectfifo @a(%shim, {%memory}, 2 : i32) : OBJECT
        aie.objectfifo @b(%memory, {%core}, 2 : i32) : OBJECT
        aie.objectfifo @c(%core, {%shim}, 2 : i32) : OBJECT
        aie.objectfifo.link [@a] -> [@b]([] [])
        aie.objectfifo.link [@b] -> [@c]([] [])",
        "",
        "@b is in two links",
    ),
    (
        "aie.objectfifo @a(%shim, {%memory}, 2 : i32) : OBJECT
        aie.objectfifo @b(%memory, {%core}, 2 : i32) {repeat_count = 2 : i32} : OBJECT
        aie.objectfifo @c(%memory, {%north}, 2 : i32) : OBJECT
        aie.objectfifo.link [@a] -> [@b, @c]([] [0, 8])",
        "",
        "differ in their `repeat_count`",
    ),
    ("%b = aie.buffer(%shim) : memref<4xi32>", "", "no memory for a buffer"),
    ("aie.mem(%memory) { aie.end }", "", "is for a core tile"),
    ("%t = aie.logical_tile<MemTile>(1, 2)", "", "row 2 has no memory tile"),
    ("", "aiex.core_reset(%memory)", "has no core to reset"),
    ("", "aiex.dma_channel_reset(%shim, MM2S, 0)", "cannot reset its channels"),
    (
        "%b = aie.buffer(%memory) : memref<16xi32>",
        "%task = aiex.dma_configure_task(%memory, S2MM, 0) {
          aie.dma_bd(%b : memref<16xi32> offset = 0 len = 8 sizes = [2, 4] strides = [8, 1]
            pad [<const_pad_before = 0, const_pad_after = 0>, <const_pad_before = 1, const_pad_after = 0>])
          aie.end
        }",
        "cannot be padded",
    ),
    (
        "%a = aie.logical_tile<ShimNOCTile>(?, ?)
        %b = aie.logical_tile<ShimNOCTile>(?, ?)
        aie.objectfifo @f0(%shim, {%core}, 2 : i32) : OBJECT
        aie.objectfifo @f1(%a, {%core}, 2 : i32) : OBJECT
        aie.objectfifo @f2(%a, {%north}, 2 : i32) : OBJECT
        aie.objectfifo @f3(%b, {%north}, 2 : i32) : OBJECT
        aie.objectfifo @f4(%b, {%east}, 2 : i32) : OBJECT",
        "",
        "needs 5 shim tile MM2S channels, and npu2_2col has 4",
    ),
    (
        "aie.objectfifo @a(%shim, {%memory}, 2 : i32) : OBJECT
        aie.objectfifo @b(%core, {%shim}, 2 : i32) : OBJECT
        aie.objectfifo.link [@a] -> [@b]([] [])",
        "",
        "must meet on one tile",
    ),
    ("%lock = aie.lock(%core, 16)", "", "no lock 16"),
    ("%a = aie.lock(%core, 3)\n%b = aie.lock(%core, 3)", "", "two locks of a tile"),
    ("%lock = aie.lock(%core, 0)", "aiex.set_lock(%lock, 64)", "holds at most 63"),
    (
        "%a = aie.buffer(%memory) {address = 0 : i32} : memref<64xi32>
        %b = aie.buffer(%memory) {address = 128 : i32} : memref<64xi32>",
        "",
        "buffer %b, at 0x80, overlaps buffer %a",
    ),
    (
        "%a = aie.buffer(%core) {address = 512 : i32} : memref<64xi32>
        aie.core(%core) { aie.end }",
        "",
        "overlaps the stack",
    ),
    (
        "",
        "%task = aiex.dma_configure_task(%shim, MM2S, 0) {
          aie.dma_bd(%host : memref<16xi32> offset = 0 len = 16 sizes = [2, 1, 2, 4] strides = [8, 0, 1, 2])
          aie.end
        }",
        "a length of 16, and its sizes cover 8",
    ),
    (
        "",
        "%task = aiex.dma_configure_task(%shim, MM2S, 0) {
          aie.dma_bd(%host : memref<16xi32> offset = 0 len = 0)
          aie.end
        }",
        "a length or a size of 0",
    ),
    (
        "",
        "%task = aiex.dma_configure_task(%shim, MM2S, 0) {
          aie.dma_bd(%host : memref<16xi32> offset = 0 len = 8 sizes = [0, 1, 1, 8] strides = [8, 0, 0, 1])
          aie.end
        }",
        "a length or a size of 0",
    ),
    (
        "aie.shim_dma_allocation @in(%shim, MM2S, 0)",
        "aiex.npu.dma_memcpy_nd(%host[0, 0, 0, 0][1, 1, 0, 8][0, 0, 8, 1]) {id = 0 : i64, metadata = @in} : memref<16xi32>",
        "a length or a size of 0",
    ),
];

fn design(device: &str, sequence: &str) -> String {
    format!(
        "module {{ aie.device(npu2_2col) {{
          %shim = aie.tile(0, 0)
          %memory = aie.tile(0, 1)
          %core = aie.tile(0, 2)
          %north = aie.tile(0, 3)
          %east = aie.tile(1, 2)
          {}
          aie.runtime_sequence(%host : memref<16xi32>) {{
            {sequence}
          }}
        }} }}",
        device.replace("OBJECT", OBJECT)
    )
}

#[test]
fn each_breach_is_named() {
    for (device, sequence, mention) in BREACHES {
        let code = if device.contains("%far") {
            "out-of-reach"
        } else {
            "invalid-design"
        };
        error(code, &design(device, sequence), &[], &[mention]);
    }
}

#[test]
#[ignore = "needs the real aiecc"]
fn aiecc_refuses_each_breach() {
    let sandbox = Sandbox::new();
    let build = |device, sequence| {
        sandbox.write("d.mlir", design(device, sequence));
        Outcome::of(&mut sandbox.with_real_tools(["d.mlir", "--no-check"]))
    };
    build("", "").succeeds();
    for (device, sequence, mention) in BREACHES {
        let log = build(device, sequence).exits(1).stderr;
        assert!(log.contains("aiecc"), "{mention}: {log}");
    }
}

#[test]
fn what_is_within_the_rules_is_clean() {
    let (far, _, _) = BREACHES[0];
    for owner in ["%core", "%north"] {
        clean(
            &design(far, ""),
            &[("buffer(%east)", &format!("buffer({owner})"))],
        );
    }
    clean(
        &design(far, ""),
        &[("aie.tile(1, 2)", "aie.logical_tile<CoreTile>(?, ?)")],
    );
    clean(
        &design(
            "aie.cascade_flow(%north, %core)\naie.cascade_flow(%core, %east)",
            "",
        ),
        &[],
    );
}

#[test]
fn a_scalar_may_empty_only_a_transfer_that_is_skipped() {
    let sandbox = Sandbox::new();
    let check = |design: &str| {
        sandbox.write("d.mlir", design);
        sandbox.run(["check", "d.mlir", "--arg", "count=0"])
    };
    check(COUNTED)
        .exits(1)
        .mentions(&["invalid-design", "a size of 0"]);
    let condition = "%zero = arith.constant 0 : i64
        %any = arith.cmpi ne, %count, %zero : i64
        scf.if %any {
        %fill =";
    let wait = "aiex.dma_await_task(%drain)";
    let edits = [("%fill =", condition), (wait, &format!("{wait}\n}}"))];
    check(&edited(COUNTED, &edits)).succeeds();
}

#[test]
fn there_are_only_so_many_cores() {
    let core =
        |it| format!("%t{it} = aie.logical_tile<CoreTile>(?, ?)\naie.core(%t{it}) {{ aie.end }}\n");
    let cores = |count| design(&String::from_iter((0..count).map(core)), "");
    clean(&cores(8), &[]);
    error(
        "invalid-design",
        &cores(9),
        &[],
        &["needs 9 cores, and npu2_2col has 8"],
    );
}

/// aiecc takes this, and the channel would read its own tile's memory.
#[test]
fn a_task_reaches_no_further_than_its_channel() {
    let task = "%task = aiex.dma_configure_task(%core, MM2S, 0) {
        aie.dma_bd(%far : memref<4xi32> offset = 0 len = 4)
        aie.end
    }";
    error(
        "out-of-reach",
        &design("%far = aie.buffer(%north) : memref<4xi32>", task),
        &[],
        &["its own tile"],
    );
}

#[test]
fn the_dimensions_of_a_join_apply_to_each_slice() {
    let dimensions = |outer| {
        format!(
            "@both(%mem dimensionsToStream [<size = {outer}, stride = 1>, <size = 2, stride = {outer}>]"
        )
    };
    clean(JOIN, &[("@both(%mem", &dimensions(4))]);
    error(
        "invalid-design",
        JOIN,
        &[("@both(%mem", &dimensions(8))],
        &["element 15 of a slice of 8"],
    );
}

#[test]
fn the_simulator_does_not_run_what_aiecc_refuses() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "d.mlir",
        edited(
            FIFOS,
            &[(
                "{%memory}, 2 : i32)",
                "{%memory}, 2 : i32) {iter_count = 300 : i32}",
            )],
        ),
    );
    sandbox
        .simulate("d.mlir")
        .exits(1)
        .mentions(&["invalid-design"]);
}
