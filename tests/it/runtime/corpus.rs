//! Other people's xclbins and control code.

use std::fs;

use npu_build::{Artifact, ControlCode, ErrorKind, Instruction, Session};

use super::{fails, paired};
use crate::common::corpus::{Entry, entries};
use crate::common::{Outcome, Sandbox};
use crate::mock::{self, CURRENT};

/// Each stream that has a transaction header.
pub fn streams() -> Vec<(Entry, ControlCode)> {
    let mut streams = entries("insts");
    streams.retain(|entry| entry.fact("format") != Some("pre-transaction"));
    assert!(!streams.is_empty());
    let read = |entry: Entry| {
        let code = ControlCode::parse(&fs::read(&entry.path).unwrap());
        let code = code.unwrap_or_else(|error| panic!("{:?}: {error}", entry.path));
        (entry, code)
    };
    streams.into_iter().map(read).collect()
}

#[track_caller]
fn agrees(entry: &Entry, fact: &str, ours: impl ToString) {
    assert_eq!(
        entry.fact(fact),
        Some(&*ours.to_string()),
        "{fact} of {:?}",
        entry.path
    );
}

fn inspect(entry: &Entry) -> serde_json::Value {
    Outcome::of(
        Sandbox::new()
            .command(["inspect", "--json"])
            .arg(&entry.path),
    )
    .succeeds()
    .json()
}

#[test]
#[ignore = "needs NPU_BUILD_CORPUS"]
fn every_xclbin_has_the_manifests_facts() {
    let xclbins = entries("xclbin");
    for entry in &xclbins {
        let report = inspect(entry);
        let list = |key: &str| report[key].as_array().unwrap();
        let kernels: Vec<_> = list("kernels")
            .iter()
            .map(|it| it.as_str().unwrap())
            .collect();
        agrees(entry, "uuid", report["uuid"].as_str().unwrap());
        agrees(entry, "kernels", kernels.join(","));
        agrees(entry, "sections", list("sections").len());
        agrees(entry, "pdis", list("pdis").len());
        agrees(entry, "columns", &report["columns"]);
    }
    assert!(!xclbins.is_empty());
}

#[test]
#[ignore = "needs NPU_BUILD_CORPUS"]
fn every_stream_has_the_manifests_facts_and_is_written_back_as_it_was() {
    for (entry, code) in streams() {
        let is_patch = |it: &Instruction| matches!(it, Instruction::Patch { .. });
        agrees(
            &entry,
            "format",
            format!("txn{}.{}", code.version().0, code.version().1),
        );
        agrees(&entry, "words", code.words().len());
        agrees(
            &entry,
            "address_patches",
            code.instructions().filter(is_patch).count(),
        );
        let report = inspect(&entry);
        agrees(&entry, "ops", report["ops"].as_array().unwrap().len());
        assert!(report["unbounded"].is_null(), "{:?}", entry.path);

        let mut bytes = fs::read(&entry.path).unwrap();
        if entry.fact("encoding") == Some("hex-text") {
            let words = str::from_utf8(&bytes).unwrap().split_whitespace();
            bytes = words
                .flat_map(|it| u32::from_str_radix(it, 16).unwrap().to_le_bytes())
                .collect();
        }
        let mut rebuilt = code.emptied();
        rebuilt.extend(code.instructions());
        assert!(rebuilt.to_bytes() == bytes, "{:?} changed", entry.path);
        let is_obscure = |it: Instruction| matches!(it, Instruction::Other { .. });
        assert!(!code.instructions().any(is_obscure), "{:?}", entry.path);
    }
}

#[test]
#[ignore = "needs NPU_BUILD_CORPUS"]
fn every_stream_loads_on_its_generation() {
    mock::on(&[CURRENT, "npu1"], |_| {
        let session = Session::open(0).unwrap();
        let generation = session.npu().unwrap().generation().unwrap();
        let xclbin = format!("samples/passthrough_{generation}/final.xclbin");
        let mut loaded = 0;
        for (entry, code) in streams() {
            match session.load(&paired(&xclbin, &code)) {
                Ok(_) => loaded += 1,
                Err(error) => {
                    let misfits = [
                        "but this NPU is an",
                        "buffers, but the xclbin has 5",
                        "does not route",
                    ];
                    let is_misfit = misfits.iter().any(|it| error.message().contains(it));
                    assert!(is_misfit, "{:?}: {error}", entry.path);
                }
            }
        }
        assert!(loaded > 0);
    });
}

#[test]
#[ignore = "needs NPU_BUILD_CORPUS"]
fn streams_from_before_the_transaction_format_are_refused_as_such() {
    let mut early = entries("insts");
    early.retain(|entry| entry.fact("format") == Some("pre-transaction"));
    for entry in &early {
        let outcome = ControlCode::parse(&fs::read(&entry.path).unwrap());
        fails(
            outcome,
            ErrorKind::Unsupported,
            &["before the transaction format"],
        );
    }
    assert!(!early.is_empty());
}

#[test]
#[ignore = "needs NPU_BUILD_CORPUS"]
fn every_xclbin_loads_unless_its_kernels_are_of_another_kind() {
    mock::on(&[CURRENT], |_| {
        let session = Session::open(0).unwrap();
        let code = ControlCode::new("npu2".parse().unwrap()).to_bytes();
        for entry in entries("xclbin") {
            let artifact =
                Artifact::from_xclbin_bytes(&fs::read(&entry.path).unwrap(), &code).unwrap();
            if let Err(error) = session.load(&artifact) {
                assert_ne!(
                    entry.fact("kernels"),
                    Some("MLIR_AIE"),
                    "{:?}: {error}",
                    entry.path
                );
                let reasons = [
                    "does not take control code as aiecc's do",
                    "has several kernels",
                ];
                assert!(
                    reasons.iter().any(|it| error.to_string().contains(it)),
                    "{error}"
                );
            }
        }
    });
}
