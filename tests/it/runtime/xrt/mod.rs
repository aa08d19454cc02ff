//! The runtime beside the real XRT, on the same mock.

mod aiebu;
mod backend;
mod elf;
mod host;

use std::path::PathBuf;
use std::process::Command;

use npu_build::{Argument, Buffer, Chain, LoadOptions, Program, Session};

use super::{WORDS, copying, paired, ramp};
use crate::common::{Outcome, Sandbox, data};
use crate::mock::{self, CURRENT, Machine};

const SAMPLE: &str = "samples/passthrough_npu2/final.xclbin";

fn root() -> PathBuf {
    host::root().expect("set NPU_BUILD_XRT with .ci/xrt")
}

/// Runs one of XRT's programs, with words that are parted by spaces, and returns what it prints.
pub fn tool(sandbox: &Sandbox, name: &str, words: &str) -> String {
    let (root, mut command) = (root(), Command::new(root().join(host::LOADER)));
    command
        .arg("--library-path")
        .arg(root.join(host::LIBRARIES));
    command
        .arg(root.join("usr/bin").join(name))
        .args(words.split(' '));
    Outcome::of(command.current_dir(sandbox.path("")))
        .succeeds()
        .stdout
}

/// A trace, without the differences that docs/verification.md lists.
fn essence(trace: &str) -> Vec<String> {
    let is_teardown = |line: &String| line.contains("CLOSE") || line.contains("DESTROY");
    let manages_a_command = |line: &str| line.split(' ').nth(1) == Some("cmd");
    let lines = trace
        .lines()
        .filter(|&line| line != "VERSION" && !manages_a_command(line));
    let (mut teardown, mut rest): (Vec<_>, Vec<_>) = lines
        .map(|line| line.replace(" locked", ""))
        .partition(is_teardown);
    teardown.sort();
    rest.extend(teardown);
    rest
}

/// Compares the trace of host.cc's `scenario` with that of `ours`, which copies to buffer `to`.
fn compare(
    scenario: &str,
    xclbin: &str,
    kernel: &str,
    to: u32,
    ours: impl FnOnce(&Session, &Program),
) {
    let (sandbox, code) = (Sandbox::new(), copying(0, to));
    mock::on(&[CURRENT], |driver| {
        let session = Session::open(0).unwrap();
        let program = session.load_with(&paired(xclbin, &code), &LoadOptions::new().kernel(kernel));
        ours(&session, &program.unwrap());
        drop(session);

        let (machine, mut xrt) = (Machine::new("lenient"), host::command(&root()));
        xrt.arg(scenario)
            .arg(data(xclbin))
            .arg(sandbox.write("insts.bin", code.to_bytes()));
        let ours = essence(&driver.take_trace());
        Outcome::of(machine.host_traced(&mut xrt)).succeeds();
        let theirs = essence(&machine.take_trace());
        assert!(
            ours == theirs,
            "ours:\n{}\n\nXRT's:\n{}",
            ours.join("\n"),
            theirs.join("\n")
        );
    });
}

fn pair(session: &Session) -> (Buffer<i32>, Buffer<i32>) {
    (
        session.upload(&ramp(0)).unwrap(),
        session.alloc(WORDS).unwrap(),
    )
}

fn run_once(session: &Session, program: &Program) {
    let (input, mut output) = pair(session);
    program.run((&input, &mut output)).unwrap();
}

#[test]
#[ignore = "needs NPU_BUILD_XRT"]
fn one_run() {
    compare("one-run", SAMPLE, "MLIR_AIE", 1, run_once);
}

#[test]
#[ignore = "needs NPU_BUILD_XRT"]
fn the_second_of_two_pdis() {
    compare(
        "second-kernel",
        "xclbins/two_kernels.xclbin",
        "SECOND",
        1,
        run_once,
    );
}

#[test]
#[ignore = "needs NPU_BUILD_XRT"]
fn eight_buffers_and_a_scalar() {
    compare(
        "eight-buffers",
        "xclbins/eight_buffers.xclbin",
        "MLIR_AIE",
        7,
        |session, program| {
            let mut buffers = [0; 8].map(|_| session.alloc::<i32>(WORDS).unwrap());
            let mut arguments: Vec<_> = buffers.iter_mut().map(Argument::from).collect();
            arguments.push(0xabcd.into());
            program.run(arguments).unwrap();
        },
    );
}

#[test]
#[ignore = "needs NPU_BUILD_XRT"]
fn sub_buffers() {
    compare("sub-buffers", SAMPLE, "MLIR_AIE", 1, |session, program| {
        let mut parent = session.alloc::<i32>(3 * WORDS).unwrap();
        program
            .run(parent.slice_mut(16..).split_at(2 * WORDS - 16))
            .unwrap();
    });
}

#[test]
#[ignore = "needs NPU_BUILD_XRT"]
fn a_chain_of_30() {
    compare("chain", SAMPLE, "MLIR_AIE", 1, |session, program| {
        let ((input, mut output), mut chain) = (pair(session), Chain::new());
        for _ in 0..30 {
            chain.push(program, (&input, &mut output)).unwrap();
        }
        chain.run().unwrap();
    });
}

#[test]
#[ignore = "needs NPU_BUILD_XRT and the real aiecc"]
fn the_xclbin_of_a_real_build() {
    let sandbox = Sandbox::new();
    sandbox.copy(&data("samples/eltwise_mul"));
    Outcome::of(&mut sandbox.with_real_tools(["design.mlir", "mul.cc"])).succeeds();
    let xclbin = sandbox.path("build/design.xclbin");
    compare("one-run", xclbin.to_str().unwrap(), "MLIR_AIE", 1, run_once);
}
