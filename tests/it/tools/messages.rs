//! aiecc's failures: replayed from its recorded messages, and provoked in the real one.
//!
//! Those that are left out come from a command line, which a user does not write.

use std::fs;

use crate::common::project::{NONE, Project, SCALE};
use crate::common::{Outcome, data};

/// A fault that a user can make.
struct Fault {
    /// The name of the recording.
    name: &'static str,
    /// Replacements in the design or the kernel.
    edits: &'static [(&'static str, &'static str, &'static str)],
    arguments: &'static str,
    cause: &'static str,
}

const DESIGN: &str = "design.mlir";
const KERNEL: &str = "scale.cc";

#[rustfmt::skip]
const FAULTS: &[Fault] = &[
    Fault { name: "parse_error", edits: &[(DESIGN, "tile(0, 2)", "tile(0 2)")], arguments: "", cause: ": expected " },
    Fault { name: "verify_error", edits: &[(DESIGN, "tile(0, 2)", "tile(9, 2)")], arguments: "", cause: "column" },
    Fault { name: "bad_device", edits: &[(DESIGN, "(npu2)", "(npu9)")], arguments: "", cause: "device" },
    Fault { name: "no_device", edits: &[(DESIGN, "(npu2)", "(xcvc1902)")], arguments: "", cause: "is not " },
    Fault { name: "buffers_overflow", edits: &[(DESIGN, "2 : i32", "8 : i32"), (DESIGN, "<64x", "<4096x")], arguments: "", cause: "tile (0, 2)" },
    Fault { name: "bss_overflow", edits: &[(KERNEL, "3 *", "big[i] *"), (KERNEL, "extern", "volatile int big[20000];\nextern")], arguments: "", cause: "static data of core (0, 2) exceeds" },
    Fault { name: "program_overflow", edits: &[(KERNEL, "  for", "asm volatile(\".space 20000\"); for")], arguments: "", cause: "16 KiB of program memory" },
    Fault { name: "debug_object", edits: &[], arguments: "--kernel-flag=-g", cause: "has a section `.debug" },
    Fault { name: "undefined_symbol", edits: &[(KERNEL, "3 *", "add_i32() *"), (KERNEL, "extern", "extern \"C\" int add_i32();\nextern")], arguments: "", cause: "undefined symbol `add_i32`" },
    Fault { name: "bo_count", edits: &[(DESIGN, "256xi32>) {", SEVENTEEN)], arguments: "", cause: "17" },
    Fault { name: "bad_selector", edits: &[], arguments: "--aiecc-flag=--get-foo", cause: "not take the flag `--get-foo`" },
    Fault { name: "old_flag", edits: &[], arguments: "--aiecc-flag=--aie-generate-xclbin", cause: "not take the flag `--aie-generate-xclbin`" },
    Fault { name: "no_xchesscc", edits: &[], arguments: "--aiecc-flag=--no-xchesscc", cause: "not take the flag `--no-xchesscc`" },
    Fault { name: "bad_peano", edits: &[], arguments: "--peano=/no/such", cause: "does not exist" },
];

const SEVENTEEN: &str = "256xi32>, %3: memref<4xi32>, %4: memref<4xi32>, %5: memref<4xi32>, \
    %6: memref<4xi32>, %7: memref<4xi32>, %8: memref<4xi32>, %9: memref<4xi32>, \
    %10: memref<4xi32>, %11: memref<4xi32>, %12: memref<4xi32>, %13: memref<4xi32>, \
    %14: memref<4xi32>, %15: memref<4xi32>, %16: memref<4xi32>, %17: memref<4xi32>) {";

#[track_caller]
fn assert_leads_with(outcome: &Outcome, cause: &str) {
    assert!(
        matches!(outcome.status, Some(1 | 3)),
        "{cause}: {outcome:?}"
    );
    let mut lines = outcome.stderr.lines().take(5);
    assert!(
        lines.any(|it| it.contains(cause)),
        "no `{cause}` at the head of:\n{}",
        outcome.stderr
    );
}

#[test]
fn each_recording_gives_its_cause_at_once() {
    let others = [
        ("missing_object", "links `add.o`, which no kernel provides"),
        ("no_xclbinutil", "needs `xclbinutil`"),
        ("no_peano", "needs `opt`"),
        ("two_fixed", "duplicate output path"),
    ];
    let project = Project::new();
    for (name, cause) in FAULTS.iter().map(|it| (it.name, it.cause)).chain(others) {
        let recording = data(&format!("samples/aiecc-messages/{name}.txt"));
        let recording = fs::read_to_string(recording).unwrap();
        let (_, log) = recording.split_once("--stderr\n").unwrap();
        let (log, _) = log.split_once("--files").unwrap();
        let log = project.write("log", log.replace("e.mlir:", "/work/aie.mlir:"));
        project
            .tools
            .before("aiecc", &format!("cat {log:?} >&2; exit 1"));
        let outcome = project.build(&format!("{SCALE} --quiet"));
        assert_leads_with(&outcome, cause);
        assert!(!outcome.stderr.contains("aie.mlir"), "{}", outcome.stderr);
    }
}

#[test]
#[ignore = "needs the real aiecc"]
fn each_fault_of_the_real_aiecc_gives_its_cause_at_once() {
    for fault in FAULTS {
        let project = Project::new();
        for (file, from, to) in fault.edits {
            project.edit(file, from, to);
        }
        // The checks would find some of these before aiecc does.
        let arguments = format!("{SCALE} --quiet --no-check {}", fault.arguments);
        let outcome = Outcome::of(&mut project.with_real_tools(arguments.split_whitespace()));
        println!("{}:\n{}", fault.name, outcome.stderr);
        assert_leads_with(&outcome, fault.cause);
    }
}

#[test]
fn the_errors_of_newer_releases_get_their_remedy() {
    #[rustfmt::skip]
    let errors = [
        ("'aie.buffer' op could not be placed: buffer \"b\" needs 4096 bytes", "FIFOs shallower"),
        ("stack_size is absent, so this core uses the device default of 1024 bytes", "set `stack_size`"),
        ("stack_size = 512 is insufficient: this core needs 1088 bytes", "set `stack_size`"),
        ("data_size 64 is smaller than the 96 bytes this core's linked sections occupy", "raise `data_size`"),
        ("Cannot translate write32 with non-constant address or value to a static TXN binary", "scalar arguments"),
    ];
    let project = Project::new();
    for (error, remedy) in errors {
        let log = project.write("log", format!("/w/aie.mlir:4:5: error: {error}\n"));
        project
            .tools
            .before("aiecc", &format!("cat {log:?} >&2; exit 1"));
        let outcome = project.build(SCALE).exits(1);
        outcome.mentions(&[error, "--> design.mlir:4:5", remedy]);
    }
}

#[test]
fn a_cached_warning_names_the_design_that_is_built() {
    let project = Project::new();
    let log = "/w/aie.mlir:5:5: warning: later\n/w/aie.mlir:4:5: warning: earlier\n\
               /w/aie.mlir:4:5: warning: Bank-aware allocation failed, trying basic allocation.\n";
    let log = project.write("log", log);
    project.tools.before("aiecc", &format!("cat {log:?} >&2"));
    let shown = |design: &str| {
        let outcome = project.build(&format!("{design} scale.cc")).succeeds();
        let lines = outcome.stderr.lines().map(str::trim);
        let lines = lines.filter(|it| it.starts_with("warning") || it.starts_with("-->"));
        lines
            .collect::<Vec<_>>()
            .join(" ")
            .replace(design, "DESIGN")
    };
    let expected = "warning[aiecc]: earlier --> DESIGN:4:5 warning[aiecc]: later --> DESIGN:5:5";
    assert_eq!(shown(DESIGN), expected);
    project.tools.take_starts();
    for copy in [DESIGN, "other.mlir", "two/second.mlir"] {
        project.write(copy, project.read(DESIGN));
        assert_eq!(shown(copy), expected, "{copy}");
    }
    assert_eq!(project.tools.take_tools(), NONE);
}
