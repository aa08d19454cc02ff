//! One small change to a sound design for each finding.

use npu_build::Severity;

use super::support::{DRAIN, FILL, WAIT, clean, error, fill, findings, reports, warning};
use super::{FIFOS, LOCKS, edited};

#[test]
fn the_unchanged_designs_are_clean() {
    assert_eq!([findings(FIFOS), findings(LOCKS)], [[], []]);
}

#[test]
fn counts_that_do_not_balance() {
    let short = (
        "1, 8192][0, 0, 0, 1]) {id = 0",
        "1, 4096][0, 0, 0, 1]) {id = 0",
    );
    let mentions = [
        "more from @in",
        "4096 of 8192 elements arrived",
        "16 of @staged",
    ];
    error("unbalanced-counts", FIFOS, &[short], &mentions);
    error(
        "unfilled-fifo",
        FIFOS,
        &[(FILL, "//")],
        &["never fills @in"],
    );
    let awaited = [
        (DRAIN, "//"),
        ("{id = 0", "{issue_token = true, id = 0"),
        ("symbol = @out", "symbol = @in"),
    ];
    error("undrained-fifo", FIFOS, &awaited, &["never drains @out"]);
}

#[test]
fn a_wait_before_the_transfer_that_it_needs() {
    let early = format!("aiex.npu.dma_wait {{symbol = @in}}\n{DRAIN}");
    let edits = [("{id = 0", "{issue_token = true, id = 0"), (DRAIN, &*early)];
    error(
        "early-wait",
        FIFOS,
        &edits,
        &["starts the transfer on @out", "never reached"],
    );
}

#[test]
fn mistakes_that_aiecc_would_refuse() {
    let invalid = |edit, why| error("invalid-design", FIFOS, &[edit], &[why]);
    invalid(("release @mid", "release @mdi"), "did you mean `@mid`?");
    invalid(("addi %v, %b", "addi %v, %c"), "`%c` is not defined");
    invalid(
        ("@out(Produce, 1) :", "@out(Consume, 1) :"),
        "is not a consumer of @out",
    );
    invalid(
        (
            "@mid(Consume, 1) : memref<256",
            "@mid(Consume, 1) : memref<512",
        ),
        "@mid holds memref<256xi32>",
    );
    let novel = [("aie.buffer(%first)", "aie.novel_buffer(%first)")];
    reports(
        Severity::Note,
        "undecided",
        FIFOS,
        &novel,
        &["aie.novel_buffer"],
    );
}

#[test]
fn an_input_that_is_never_released() {
    let edits = [("aie.objectfifo.release @staged(Consume, 1)", "")];
    warning(
        "missing-release",
        FIFOS,
        &edits,
        &["never releases @staged", "the same object"],
    );
}

#[test]
fn a_core_that_ends() {
    let passes = "%passes = arith.constant 9223372036854775807";
    error(
        "core-ended",
        FIFOS,
        &[(passes, "%passes = arith.constant 31")],
        &["core (0, 5)"],
    );
    warning(
        "single-launch",
        FIFOS,
        &[(passes, "%passes = arith.constant 32")],
        &["in a second, core (0, 5)"],
    );
    // If no core loops on, the design was written for one launch.
    clean(&FIFOS.replace("9223372036854775807", "32"), &[]);
}

#[test]
fn acquires_and_releases() {
    let window = [(
        "%x = aie.objectfifo.acquire @mid(Consume, 1) : memref<256xi32>",
        "%x, %x1, %x2 = aie.objectfifo.acquire @mid(Consume, 3) : memref<256xi32>, memref<256xi32>, memref<256xi32>",
    )];
    error(
        "acquire-too-large",
        FIFOS,
        &window,
        &["3 objects at once; there are 2"],
    );
    let twice = [("release @mid(Consume, 1)", "release @mid(Consume, 2)")];
    error(
        "over-release",
        FIFOS,
        &twice,
        &["releases 2 objects, holding 1"],
    );
}

#[test]
fn a_bypass_that_is_shallower_than_its_detour() {
    let bypass = "aie.objectfifo @bypass(%first, {%second}, [1, 1]) : !aie.objectfifo<memref<256xi32>>\naie.core(";
    let sends = "aie.objectfifo.acquire @bypass(Produce, 1) : memref<256xi32>\naie.objectfifo.release @bypass(Produce, 1)\n";
    let takes = "aie.objectfifo.acquire @bypass(Consume, 1) : memref<256xi32>\naie.objectfifo.release @bypass(Consume, 1)\n";
    let thrice = |text: &str, then: &str| {
        (0..3)
            .map(|it| format!("%extra{it} = {text}"))
            .collect::<String>()
            + then
    };
    let (sent, taken) = (
        thrice(sends, "%b = "),
        thrice(takes, "%y = aie.objectfifo.acquire @out"),
    );
    let edits = [
        ("aie.core(", bypass),
        ("%b = ", &*sent),
        ("%y = aie.objectfifo.acquire @out", &*taken),
    ];
    error(
        "too-little-buffering",
        FIFOS,
        &edits,
        &["@bypass cannot hold enough"],
    );
    assert_eq!(
        findings(&edited(&edited(FIFOS, &edits), &[("[1, 1])", "[2, 1])")])),
        []
    );
}

#[test]
fn hand_written_locks_and_flows() {
    error(
        "lock-starved",
        LOCKS,
        &[("%full, Release", "%free, Release")],
        &["nothing releases lock %full"],
    );
    error(
        "cyclic-wait",
        LOCKS,
        &[("init = 1", "init = 0")],
        &["%free", "%full", "it is 0"],
    );
    error(
        "channel-ended",
        LOCKS,
        &[("next_bd ^drain", "next_bd ^end")],
        &["MM2S 1 of memory tile (0, 1)"],
    );
    error(
        "unconnected",
        LOCKS,
        &[("%shim, DMA : 1", "%shim, DMA : 0")],
        &["nothing sends to @out"],
    );
    error(
        "out-of-bounds",
        LOCKS,
        &[(", 0, 256)", ", 4, 256)")],
        &["%block", "byte 1040 of 1024"],
    );
    warning(
        "lock-overflow",
        LOCKS,
        &[("%free, Release, 1", "%free, Release, 40")],
        &["%free"],
    );
}

#[test]
fn what_a_launch_leaves_behind() {
    let short = (
        "1, 8192][0, 0, 0, 1]) {id = 1",
        "1, 7936][0, 0, 0, 1]) {id = 1",
    );
    warning("leftover-data", FIFOS, &[short], &["1 object in @out"]);
    warning("unawaited-output", FIFOS, &[(WAIT, "")], &["@out"]);
    let token = |text: String| text.replace("{id", "{issue_token = true, id");
    let halves = token(fill(0, 0, 4096)) + &token(fill(2, 4096, 4096)) + "//";
    let both = format!("{WAIT}\naiex.npu.dma_wait {{symbol = @in}}");
    warning(
        "leftover-token",
        FIFOS,
        &[(FILL, &halves), (WAIT, &both)],
        &["1 token on @in"],
    );
}

#[test]
fn a_run_that_needs_the_streams_to_hold_words() {
    let first = fill(0, 0, 260).replace("{id", "{issue_token = true, id")
        + "aiex.npu.dma_wait {symbol = @in}\n";
    let edits = [(FILL, &*(first + &fill(0, 260, 764) + "//"))];
    warning(
        "stream-buffering",
        LOCKS,
        &edits,
        &["streams hold a few words"],
    );
}

#[test]
fn a_parameter_that_is_read_too_early() {
    let load = "%b = memref.load %bias[%zero] : memref<1xi32>";
    let early = format!("{load}\n%x = ");
    warning(
        "unsynchronised-parameter",
        FIFOS,
        &[(load, ""), ("%x = ", &early)],
        &["@bias"],
    );
}

#[test]
fn what_a_tile_has() {
    error(
        "memory-overflow",
        FIFOS,
        &[("memref<1xi32>", "memref<15200xi32>")],
        &["core tile (0, 2) needs 65920 bytes", "60800 bytes"],
    );
    error(
        "too-many-descriptors",
        FIFOS,
        &[("[2, 2]", "[15, 2]")],
        &["needs 17 buffer descriptors, and has 16"],
    );
    // The other buffers fit below one that has an address.
    clean(
        FIFOS,
        &[(
            "{sym_name = \"bias\"",
            "{address = 65504 : i32, sym_name = \"bias\"",
        )],
    );
    let deep = |depth| FIFOS.replace("{%memory}, 2 :", &format!("{{%memory}}, {depth} :"));
    error(
        "too-many-descriptors",
        &deep(13),
        &[],
        &["needs 26 buffer descriptors, and has 24 for its even channels"],
    );
    clean(&deep(12), &[]);
    let unplaced = [("aie.tile(0, 1)", "aie.logical_tile<MemTile>(?, ?)")];
    warning(
        "too-many-descriptors",
        &deep(13),
        &unplaced,
        &["other channels"],
    );
    let numbered = [(", 0, 256)", ", 0, 256) {bd_id = 30 : i32}")];
    warning(
        "too-many-descriptors",
        LOCKS,
        &numbered,
        &["cannot run descriptor 30", "0 to 23"],
    );
    let locks: String = (0..13)
        .map(|it| format!("%lock{it} = aie.lock(%first)\n"))
        .collect();
    error(
        "too-many-locks",
        FIFOS,
        &[("%bias = ", &(locks + "%bias = "))],
        &["needs 17 locks"],
    );
    let fifo = |name| {
        format!(
            "aie.objectfifo @{name}(%memory, {{%second}}, 1 : i32) : !aie.objectfifo<memref<4xi32>>\n"
        )
    };
    error(
        "too-many-channels",
        FIFOS,
        &[("aie.core(", &(fifo("a") + &fifo("b") + "aie.core("))],
        &["3 S2MM channels"],
    );
    error(
        "no-such-tile",
        FIFOS,
        &[("tile(0, 5)", "tile(8, 5)")],
        &["8 columns"],
    );
    error(
        "too-many-descriptors",
        FIFOS,
        &[("id = 1", "id = 16")],
        &["no descriptor 16"],
    );
}

#[test]
fn what_a_descriptor_can_say() {
    let wide = [(
        "[0, 0, 0, 0][1, 1, 1, 8192][0, 0, 0, 1]",
        "[0, 0, 0, 0][1, 1, 4, 2048][0, 0, 1024, 1]",
    )];
    warning("transfer-limit", FIFOS, &wide, &["inner size of 2048"]);
    warning(
        "past-declared-type",
        FIFOS,
        &[("%src[0, 0, 0, 0]", "%src[0, 0, 0, 8]")],
        &["%src", "byte 32800"],
    );
    let levels = "[<size = 2, stride = 1>, <size = 2, stride = 4>, <size = 2, stride = 16>, <size = 32, stride = 2>]";
    let four = format!("@mid(%first dimensionsToStream {levels}");
    error(
        "transfer-limit",
        FIFOS,
        &[("@mid(%first", &four)],
        &["dimensions of 4"],
    );
    let bytes = LOCKS.replace("xi32", "xi8");
    error(
        "misaligned-transfer",
        &bytes,
        &[(", 0, 256)", ", 2, 252)")],
        &["offset"],
    );
}

#[test]
fn a_link_with_an_empty_slice() {
    let other = "aie.objectfifo @other(%memory, {%second}, 2 : i32) : !aie.objectfifo<memref<256xi32>>\naie.objectfifo.link [@in] -> [@other, @staged]([] [0, 0])\n//";
    let found = findings(&edited(FIFOS, &[("aie.objectfifo.link", other)]));
    assert!(
        found
            .iter()
            .any(|it| it.code() == Some("empty-slice") && it.message().contains("@other")),
        "{found:?}"
    );
}

#[test]
fn what_cannot_be_told_is_undecided() {
    let undecided = |edits, mentions| reports(Severity::Note, "undecided", FIFOS, edits, mentions);
    let release = "aie.objectfifo.release @out(Produce, 1)";
    let branch = format!(
        "%head = memref.load %y[%zero] : memref<256xi32>\n%keep = arith.cmpi sgt, %head, %nought : i32\nscf.if %keep {{\n{release}\n}}"
    );
    let on_data = [(release, &*branch)];
    undecided(&on_data, &["core (0, 5)", "depends on data"]);
    undecided(&[("aie.end", "aie.novelty\naie.end")], &["aie.novelty"]);
}

#[test]
fn a_huge_run_that_never_repeats_itself_is_undecided() {
    let huge = FIFOS.replace("8192", "4000000000");
    let release = "aie.objectfifo.release @out(Produce, 1)";
    let counting = format!(
        "{release}\n%next = arith.addi %pass, %one : index\n%unused = arith.divui %one, %next : index"
    );
    reports(
        Severity::Note,
        "undecided",
        &huge,
        &[(release, &counting)],
        &["steps"],
    );
}

#[test]
fn a_hang_that_depends_on_placement_is_undecided() {
    let window = "%x, %x1, %x2 = aie.objectfifo.acquire @mid(Consume, 3) : memref<256xi32>, memref<256xi32>, memref<256xi32>";
    let edits = [
        ("aie.tile(0, 5)", "aie.logical_tile<CoreTile>(?, ?)"),
        ("[2, 2]", "2 : i32"),
        (
            "%x = aie.objectfifo.acquire @mid(Consume, 1) : memref<256xi32>",
            window,
        ),
        (
            "1, 8192][0, 0, 0, 1]) {id = 1",
            "1, 4096][0, 0, 0, 1]) {id = 1",
        ),
    ];
    reports(
        Severity::Note,
        "undecided",
        FIFOS,
        &edits,
        &["side by side"],
    );
}

#[test]
fn slips_of_the_hand() {
    let invalid = |edit, mention| error("invalid-design", FIFOS, &[edit], &[mention]);
    invalid(("(Consume, 1)", "(Consum, 1)"), "`Consume`");
    invalid(
        ("aie.core(%first)", "aie.core(%memory)"),
        "cannot have a core",
    );
    let misspelt = [("aiex.npu.dma_wait", "aiex.npu.dma_wiat")];
    reports(
        Severity::Note,
        "undecided",
        FIFOS,
        &misspelt,
        &["mean `aiex.npu.dma_wait`?"],
    );
}

#[test]
fn only_the_outermost_stride_may_be_zero() {
    let design = include_str!("../../data/samples/passthrough_npu2/design.mlir");
    let repeated = [("[1, 1, 1, 1024][0, 0, 0, 1]", "[1, 1, 2, 512][0, 0, 0, 1]")];
    warning(
        "transfer-limit",
        design,
        &repeated,
        &["a size of 2 with a stride of 0"],
    );
}
