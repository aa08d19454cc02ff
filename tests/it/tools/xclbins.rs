//! Our xclbins beside those that the real aiecc has the real `xclbinutil` pack.

use std::fs;
use std::process::Command;

use crate::common::{Outcome, Sandbox, data};

const AIE_PARTITION: usize = 32;

/// Each section by its kind, with the PDIs' UUIDs cleared.
fn sections(file: &[u8]) -> Vec<(usize, Vec<u8>)> {
    let word =
        |bytes: &[u8], at: usize| u32::from_le_bytes(*bytes[at..].first_chunk().unwrap()) as usize;
    let section = |entry: &[u8]| {
        let mut bytes = file[word(entry, 24)..][..word(entry, 32)].to_vec();
        if word(entry, 0) == AIE_PARTITION {
            let (count, start) = (word(&bytes, 120), word(&bytes, 124));
            bytes[start..]
                .chunks_mut(96)
                .take(count)
                .for_each(|pdi| pdi[..16].fill(0));
        }
        (word(entry, 0), bytes)
    };
    let mut sections: Vec<_> = file[456..]
        .chunks(40)
        .take(word(file, 448))
        .map(section)
        .collect();
    sections.sort();
    sections
}

/// Builds with no `xclbinutil` on `PATH`, and then has aiecc pack the same design.
#[track_caller]
fn assert_agree(sandbox: &Sandbox, flags: &[&str]) {
    let mut ours = sandbox.with_real_tools(["design.mlir", "--json"]);
    ours.args(flags.iter().map(|it| format!("--aiecc-flag={it}")));
    let path = std::env::var_os("PATH").unwrap();
    let without = std::env::split_paths(&path).filter(|it| !it.join("xclbinutil").exists());
    Outcome::of(ours.env("PATH", std::env::join_paths(without).unwrap())).succeeds();

    let aiecc = format!(
        "{}/bin/aiecc",
        std::env::var("MLIR_AIE_INSTALL_DIR").unwrap()
    );
    let mut theirs = Command::new(aiecc);
    theirs
        .args(["--get-xclbin", "--xclbin-name=theirs.xclbin"])
        .args(flags);
    Outcome::of(theirs.arg("design.mlir").current_dir(sandbox.path(""))).succeeds();
    let [ours, theirs] =
        ["build/design.xclbin", "theirs.xclbin"].map(|it| sections(&sandbox.read(it)));
    assert_eq!(ours.len(), theirs.len());
    for (ours, theirs) in ours.iter().zip(&theirs) {
        assert!(
            ours == theirs,
            "section {} differs, with {flags:?}",
            theirs.0
        );
    }
    let mut info = Command::new("xclbinutil");
    let info = Outcome::of(
        info.args(["--info", "--input"])
            .arg(sandbox.path("build/design.xclbin")),
    );
    info.succeeds().mentions(&["AIE_PARTITION", "SRAM"]);
}

fn passthrough(device: &str) -> String {
    let design = fs::read_to_string(data("samples/passthrough_npu2/design.mlir")).unwrap();
    design.replace("(npu2)", &format!("({device})"))
}

#[test]
#[ignore = "needs the real aiecc and xclbinutil"]
fn the_real_xclbinutil_agrees_on_every_kind_of_device() {
    for device in [
        "npu1",
        "npu1_1col",
        "npu1_3col",
        "npu2",
        "npu2_1col",
        "npu2_5col",
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("design.mlir", passthrough(device));
        assert_agree(&sandbox, &[]);
    }
}

#[test]
#[ignore = "needs the real aiecc and xclbinutil"]
fn the_real_xclbinutil_agrees_on_a_second_kernel_with_nine_arguments() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "base.xclbin",
        fs::read(data("samples/passthrough_npu2/final.xclbin")).unwrap(),
    );
    let design = passthrough("npu2");
    let (head, rest) = design.split_once("runtime_sequence").unwrap();
    let more: String = (2..9)
        .map(|it| format!(", %more{it}: memref<4xi32>"))
        .collect();
    let rest = rest.replacen(')', &format!("{more})"), 1);
    sandbox.write("design.mlir", format!("{head}runtime_sequence{rest}"));
    let flags = [
        "--xclbin-input=base.xclbin",
        "--xclbin-kernel-name=SECOND",
        "--xclbin-instance-name=OTHER",
        "--xclbin-kernel-id=0x902",
    ];
    assert_agree(&sandbox, &flags);
}

#[test]
#[ignore = "needs the real aiecc, xclbinutil and NPU_BUILD_FIRST_RELEASE"]
fn a_real_xclbin_in_the_first_releases_cache_is_kept() {
    let sandbox = Sandbox::new();
    sandbox.copy(&data("samples/eltwise_mul"));
    let mut ours = sandbox.with_real_tools(["design.mlir", "mul.cc", "-v"]);
    let mut first = Command::new(std::env::var_os("NPU_BUILD_FIRST_RELEASE").unwrap());
    first
        .args(ours.get_args())
        .current_dir(sandbox.path(""))
        .env_clear();
    Outcome::of(first.envs(ours.get_envs().filter_map(|(name, it)| Some((name, it?))))).succeeds();
    let stored = sandbox.read("build/design.xclbin");

    let outcome = Outcome::of(&mut ours).succeeds();
    assert!(!outcome.stderr.contains("aie.mlir"), "{outcome:?}");
    assert!(sections(&sandbox.read("build/design.xclbin")) == sections(&stored));
}
