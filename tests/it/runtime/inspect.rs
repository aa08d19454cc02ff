//! `npu-build inspect`, on binaries.

use serde_json::json;

use super::{build_sample, edited, sample_code};
use crate::common::{Outcome, Sandbox, data};

fn inspect(file: &str, options: &[&str]) -> Outcome {
    Outcome::of(
        Sandbox::new()
            .command(["inspect"])
            .arg(data(file))
            .args(options),
    )
}

#[test]
fn an_xclbin_shows_its_kernels_and_pdis() {
    let file = "xclbins/two_kernels.xclbin";
    let texts = [
        "8 columns",
        "kernel SECOND(opcode, instr, ninstr, bo0,",
        "AIE_PARTITION",
    ];
    inspect(file, &[]).succeeds().mentions(&texts);
    let report = inspect(file, &["--json"]).succeeds().json();
    assert_eq!(report["kernels"], json!(["MLIR_AIE", "SECOND"]));
    assert_eq!(report["pdis"][1]["kernels"], json!(["SECOND"]));
}

#[test]
fn control_code_shows_its_transfers() {
    let file = "samples/passthrough_npu2/insts.bin";
    inspect(file, &[]).succeeds().mentions(&[
        "control code 0.1 for npu2",
        "read 4096 bytes of argument 0 to MM2S 0 of",
        "write 4096 bytes of argument 1 from S2MM 0 of",
    ]);
    inspect(file, &["--instructions"])
        .succeeds()
        .mentions(&["word 4 ", "write 8 words to descriptor 0"]);
    let report = inspect(file, &["--json"]).succeeds().json();
    assert_eq!(report["ops"].as_array().unwrap().len(), 8);
    assert_eq!(
        report["args"][1],
        json!({"direction": "out", "extent": 4096})
    );
}

#[test]
fn a_strided_transfer_shows_its_sizes_and_strides() {
    let transposing = edited(|mut instruction| {
        if let npu_build::Instruction::BlockWrite { values, .. } = &mut instruction {
            // A size lies above bit 20, and a stride less one below it.
            (values[3], values[4]) = (16 << 20 | 63, 64 << 20);
        }
        Some(instruction)
    });
    let sandbox = Sandbox::new();
    sandbox.write("named wrongly.txt", transposing.to_bytes());
    let outcome = sandbox.run(["inspect", "named wrongly.txt"]);
    outcome
        .succeeds()
        .mentions(&["sizes [64, 16] and strides [1, 64] in words"]);
}

#[test]
fn an_artifact_shows_its_arguments_and_both_binaries() {
    let sandbox = Sandbox::new();
    build_sample(&sandbox, &sample_code());
    let texts = [
        "artifact `design` for npu2",
        "argument 1: dst",
        "kernel MLIR_AIE",
        "read 4096 bytes",
    ];
    sandbox
        .run(["inspect", "build"])
        .succeeds()
        .mentions(&texts);
    let report = sandbox
        .run(["inspect", "build/design.json", "--json"])
        .succeeds()
        .json();
    assert_eq!(
        (&report["kind"], &report["device"]),
        (&json!("artifact"), &json!("npu2"))
    );
}

#[test]
fn a_damaged_or_missing_file_is_named() {
    let sandbox = Sandbox::new();
    sandbox.write("cut.bin", &sample_code().to_bytes()[..100]);
    sandbox
        .run(["inspect", "cut.bin"])
        .exits(1)
        .mentions(&["`cut.bin` is truncated"]);
    sandbox
        .run(["inspect", "gone.xclbin"])
        .exits(1)
        .mentions(&["gone.xclbin"]);
}
