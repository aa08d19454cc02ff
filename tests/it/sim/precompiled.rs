//! Precompiled headers change how long a kernel takes to compile, and nothing else.

use std::fs;

use super::support::project;
use crate::common::{Outcome, Sandbox};

const KERNEL: &str = r#"#include <aie_api/aie.hpp>
extern "C" void kernel(int32_t *in, int32_t *out) {
  for (int i = 0; i < 64; i += 16)
    aie::store_v(out + i, aie::broadcast<int32_t, 16>(VALUE));
}
"#;

/// Runs a kernel with a header cache of the sandbox's own. Returns how it went and what it compiled.
fn run(sandbox: &Sandbox, kernel: &str) -> (Outcome, Vec<&'static str>) {
    sandbox.write("kernel.cc", kernel);
    let words = "run --backend sim design.mlir kernel.cc -v --out y=y.bin";
    let mut command = sandbox.command(words.split(' '));
    let outcome = Outcome::of(command.env_remove("NPU_BUILD_HEADER_CACHE"));
    let made = ["c++-header", "sanitizer.c"].into_iter();
    let made = made.filter(|it| outcome.stderr.contains(it)).collect();
    (outcome, made)
}

#[track_caller]
fn gives(sandbox: &Sandbox, kernel: &str, value: i32) -> Vec<&'static str> {
    let (outcome, made) = run(sandbox, kernel);
    outcome.succeeds();
    assert_eq!(sandbox.read_values::<i32>("y.bin"), [value; 256]);
    made
}

#[test]
fn headers_are_precompiled_once_and_serve_only_the_same_text() {
    let sandbox = project("one_core", "");
    let with = |value: &str| format!("#define VALUE {value}\n{KERNEL}");
    assert_eq!(gives(&sandbox, &with("1"), 1), ["sanitizer.c"]);
    // After a new comment the object is the same, so the library is not linked again.
    let (outcome, made) = run(&sandbox, &(with("1") + "// A comment."));
    assert_eq!(made, ["c++-header"]);
    // Only with clang does a precompiled header change the debugging information.
    let is_clang = std::env::var("CXX").is_ok_and(|it| it.contains("clang"));
    assert!(!outcome.succeeds().stderr.contains("Linking") || is_clang);
    // One that is rewritten shares them too, and its faults keep their lines.
    assert!(gives(&sandbox, &with("(12 << (i & 0) - 2)"), 3).is_empty());
    let (outcome, made) = run(&sandbox, &with("4").replace("out + i", "out + i + 16"));
    outcome.mentions(&["kernel.cc:5"]).exits(1);
    assert!(made.is_empty());

    // What the kernel's own macros do to the headers still happens.
    let (outcome, _) = run(&sandbox, &format!("#define N 1\n{}", with("5")));
    outcome.mentions(&["rename the macro"]).exits(1);
    let asserting = with("(assert(!in), 6)");
    run(&sandbox, &asserting).0.mentions(&["!in"]).exits(1);
    assert!(gives(&sandbox, &format!("#define NDEBUG\n{asserting}"), 6).is_empty());

    let folder = sandbox.outside("cache/npu-build-v1/shortcuts");
    let stored = folder.read_dir().unwrap().next().unwrap().unwrap().path();
    sandbox.run(["cache", "verify"]).succeeds();
    let mut bytes = fs::read(&stored).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    fs::write(stored, bytes).unwrap();
    assert!(gives(&sandbox, &with("7"), 7).is_empty());
    assert_eq!(gives(&sandbox, &with("8"), 8), ["c++-header"]);
}

#[test]
fn the_assembler_finds_a_file_in_an_include_folder() {
    let sandbox = project("one_core", "");
    sandbox.write("weights/w.bin", 5_i32.to_le_bytes());
    let data = r#"asm(".pushsection .rodata; .balign 4; w: .incbin \"w.bin\"; .popsection");
        extern "C" __attribute__((visibility("hidden"))) const int w;"#;
    // The shift has the kernel compiled from rewritten text.
    let kernel = KERNEL.replace("VALUE", "w << (i & 0)");
    sandbox.write("kernel.cc", format!("{data}\n{kernel}"));
    let words = "run --backend sim design.mlir kernel.cc -Iweights --out y=y.bin";
    let outcome = sandbox.run(words.split(' ')).succeeds();
    assert!(!outcome.stderr.contains("warning"), "{}", outcome.stderr);
    assert_eq!(sandbox.read_values::<i32>("y.bin"), [5; 256]);
}
