//! The runtime on a mock of the NPU's driver, and the binary formats.

#![allow(
    unsafe_code,
    reason = "the mock is written in C, and dma-bufs are unsafe to share"
)]

mod buffers;
mod command;
mod contexts;
mod corpus;
mod devices;
mod doctor;
pub mod elf;
mod faults;
mod footprints;
mod formats;
mod fused;
mod hosts;
mod in_flight;
mod inspect;
mod loading;
mod pdis;
mod suite;
mod traces;
mod traffic;
pub mod xrt;

use std::fmt::Debug;
use std::fs;
use std::path::PathBuf;

use crate::common::doubles::Doubles;
use crate::common::{Sandbox, data};
use npu_build::{Artifact, Buffer, ControlCode, ErrorKind, Instruction, Program, Result, Session};
use sha2::{Digest, Sha256};

/// What the sample copies from its first buffer to its second.
const WORDS: usize = 1024;

/// A file of the design that aiecc built for npu2.
fn sample(file: &str) -> PathBuf {
    data("samples/passthrough_npu2").join(file)
}

fn sample_artifact() -> Artifact {
    Artifact::open_xclbin(sample("final.xclbin"), sample("insts.bin")).unwrap()
}

fn sample_code() -> ControlCode {
    ControlCode::parse(&fs::read(sample("insts.bin")).unwrap()).unwrap()
}

/// The sample's control code, with each instruction changed or left out.
fn edited(change: impl FnMut(Instruction) -> Option<Instruction>) -> ControlCode {
    let mut code = sample_code().emptied();
    code.extend(sample_code().instructions().filter_map(change));
    code
}

/// The sample's control code, for other buffers.
fn copying(from: u32, to: u32) -> ControlCode {
    edited(|mut instruction| {
        if let Instruction::Patch { buffer, offset, .. } = &mut instruction {
            *buffer = [from, to][*buffer as usize];
            *offset = if *buffer < 5 { 0 } else { 0x8000_0000 };
        }
        Some(instruction)
    })
}

/// An xclbin within tests/data, with this control code.
fn paired(xclbin: &str, code: &ControlCode) -> Artifact {
    Artifact::from_xclbin_bytes(&fs::read(data(xclbin)).unwrap(), &code.to_bytes()).unwrap()
}

/// The sample's xclbin under another UUID, so that it needs a context of its own.
fn rival(number: u8) -> Artifact {
    let mut xclbin = fs::read(sample("final.xclbin")).unwrap();
    xclbin[416] ^= number;
    Artifact::from_xclbin_bytes(&xclbin, &sample_code().to_bytes()).unwrap()
}

/// Builds the sample into `build`, with this control code in place of the one from aiecc's double.
fn build_sample(sandbox: &Sandbox, code: &ControlCode) {
    sandbox.copy(&sample(""));
    Doubles::new(sandbox)
        .run(sandbox, ["design.mlir"])
        .succeeds();
    let digest = Sha256::digest(code.to_bytes());
    let digest: String = digest.iter().map(|byte| format!("{byte:02x}")).collect();
    let mut record: serde_json::Value =
        serde_json::from_slice(&sandbox.read("build/design.json")).unwrap();
    record["insts"]["sha256"] = digest.into();
    sandbox.write("build/design.json", record.to_string());
    sandbox.write("build/design.insts.bin", code.to_bytes());
}

fn ramp(first: i32) -> Vec<i32> {
    (first..).take(WORDS).collect()
}

/// The NPU, through XRT if the test is one that xrt/backend.rs has started again.
fn npu() -> Session {
    Session::from_env().unwrap()
}

/// The sample on a device, with an input that holds `ramp(0)` and an output of zeros.
struct Rig {
    session: Session,
    program: Program,
    input: Buffer<i32>,
    output: Buffer<i32>,
}

impl Rig {
    fn new(session: Session, artifact: &Artifact) -> Self {
        Self {
            program: session.load(artifact).unwrap(),
            input: session.upload(&ramp(0)).unwrap(),
            output: session.alloc(WORDS).unwrap(),
            session,
        }
    }

    fn on_npu() -> Self {
        Self::new(npu(), &sample_artifact())
    }

    fn buffer(&self) -> Buffer<i32> {
        self.session.alloc(WORDS).unwrap()
    }

    fn start(&mut self) -> npu_build::Run {
        self.program.start((&self.input, &mut self.output)).unwrap()
    }

    /// Asserts that a run on new data gives the right result.
    #[track_caller]
    fn works(&mut self) {
        let data = ramp(self.input.read().unwrap()[0] + 1);
        self.input.upload(0, &data).unwrap();
        self.start().wait().unwrap();
        assert_eq!(self.output.read().unwrap(), data);
    }
}

/// Asserts that `outcome` is an error of this kind, which says each text.
#[track_caller]
fn fails<T: Debug>(outcome: Result<T>, kind: ErrorKind, texts: &[&str]) {
    let error = outcome.expect_err("it should have failed");
    let said: Vec<_> = error
        .diagnostics()
        .iter()
        .map(ToString::to_string)
        .collect();
    let said = said.join("\n");
    assert_eq!(error.kind(), kind, "{said}");
    for text in texts {
        assert!(said.contains(text), "no `{text}` in:\n{said}");
    }
}
