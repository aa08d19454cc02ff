//! A file that is not what the command wants is named for what it is.

use super::{DESIGN, capped, check};
use crate::common::{Sandbox, data};

const LFS_POINTER: &str =
    "version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n";

fn sample() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.copy(&data("samples/passthrough_npu2"));
    sandbox
}

#[test]
fn a_git_lfs_pointer() {
    let sandbox = sample();
    for name in ["p.mlir", "p.xclbin", "p.bin", "p.npy", "p.cc"] {
        sandbox.write(name, LFS_POINTER);
    }
    for words in [
        "check p.mlir",
        "p.mlir",
        "inspect p.xclbin",
        "run p.xclbin insts.bin",
        "run final.xclbin p.bin",
        "run design.mlir --backend=sim --in 0=p.npy",
        "run design.mlir --backend=sim --insts p.bin",
        "run design.mlir p.cc --backend=sim",
    ] {
        capped(&sandbox, words)
            .exits(1)
            .mentions(&["Git LFS pointer", "git lfs pull"]);
    }
}

#[test]
fn a_compiled_kernel_for_the_simulator() {
    let sandbox = sample();
    for (name, contents, cause) in [
        ("k.ll", "define void @k() { ret void }", "already compiled"),
        ("k.a", "!<thin>\n", "a thin archive"),
    ] {
        sandbox.write(name, contents);
        let words = format!("run design.mlir {name} --backend=sim");
        capped(&sandbox, &words).exits(1).mentions(&[cause]);
    }
}

#[test]
fn a_bare_pdi() {
    let sandbox = sample();
    let xclbin = sandbox.read("final.xclbin");
    let start = xclbin
        .windows(8)
        .position(|it| it == b"\xdd\0\0\0\x44\x33\x22\x11");
    sandbox.write("bare.xclbin", &xclbin[start.unwrap()..]);
    capped(&sandbox, "inspect bare.xclbin")
        .succeeds()
        .mentions(&["PDI that configures"]);
    for words in ["run bare.xclbin insts.bin", "check bare.xclbin"] {
        capped(&sandbox, words).exits(1).mentions(&["PDI"]);
    }
}

#[test]
fn a_truncated_file() {
    let sandbox = sample();
    for name in ["final.xclbin", "insts.bin"] {
        let bytes = sandbox.read(name);
        sandbox.write("half", &bytes[..bytes.len() / 8 * 4]);
        capped(&sandbox, "inspect half")
            .exits(1)
            .mentions(&["truncated"]);
    }
    check(&DESIGN[..DESIGN.len() / 2])
        .exits(1)
        .mentions(&["the file ends before"]);
    check("").exits(1).mentions(&["empty"]);
}

#[test]
fn swapped_arguments() {
    let sandbox = sample();
    sandbox.write("kernel.cc", "extern \"C\" void kernel() {}\n");
    capped(&sandbox, "kernel.cc design.mlir")
        .exits(2)
        .mentions(&["put the design first"]);
    capped(&sandbox, "check kernel.cc")
        .exits(1)
        .mentions(&["`kernel.cc`", "C++"]);
    capped(&sandbox, "run insts.bin final.xclbin").mentions(&["The xclbin comes first"]);
    capped(&sandbox, "check final.xclbin")
        .exits(1)
        .mentions(&["is an xclbin, not a design"]);
    capped(&sandbox, "insts.bin")
        .exits(1)
        .mentions(&["is control code"]);
}
