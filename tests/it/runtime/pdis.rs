//! What a PDI configures: in `inspect`, and against the control code that is loaded with it.

use std::fs;

use npu_build::{Artifact, ControlCode, ErrorKind, Instruction, Session};
use serde_json::{Value, json};

use super::{edited, fails, sample, sample_code};
use crate::common::corpus::{Entry, entries};
use crate::common::{Outcome, Sandbox};
use crate::mock::{self, CURRENT};

const SHIM: u32 = 0;
const CORE: u32 = 2 << 20;
const MEMORY_TILE: u32 = 1 << 20;
const ENABLED: u32 = 1 << 31;
const PACKETS: u32 = 3 << 30;

fn write(address: u32, value: u32) -> Vec<u32> {
    vec![0x2_0103, address, value]
}

fn block(address: u32, values: &[u32]) -> Vec<u32> {
    [&[0xff_0105, 2 + values.len() as u32, 0, address], values].concat()
}

/// A boot image with one partition.
fn pdi(commands: &[Vec<u32>]) -> Vec<u8> {
    let (mut words, commands) = (vec![0; 18], commands.concat());
    (words[0], words[1], words[7], words[8], words[17]) = (0xdd, 0x1122_3344, 1, 9, 18);
    words.extend([4, 0x4f_4443, 0x200, commands.len() as u32, 0]);
    words.extend(commands);
    words.into_iter().flat_map(u32::to_le_bytes).collect()
}

fn inspect(file: &[u8], flags: &[&str]) -> Outcome {
    let sandbox = Sandbox::new();
    sandbox.write("it", file);
    sandbox.run([&["inspect", "it"], flags].concat())
}

#[test]
fn an_xclbin_shows_its_routes_descriptors_and_locks() {
    let xclbin = fs::read(sample("final.xclbin")).unwrap();
    inspect(&xclbin, &[]).succeeds().mentions(&[
        "route from MM2S 0 of (0, 0) to S2MM 0 of (0, 1)",
        "route from MM2S 0 of (0, 1) to S2MM 0 of (0, 0)",
        "locks: 0 = 2, 1 = 0",
        "S2MM 0 runs for ever: descriptors 0, 1",
        "descriptor 0: 1024 bytes at 0x0, takes 1 from lock 0, gives 1 to lock 1",
    ]);
    let report = inspect(&xclbin, &["--json"]).succeeds().json();
    let tiles = report["pdis"][0]["configuration"]["tiles"]
        .as_array()
        .unwrap();
    let memory = tiles.iter().find(|it| it["kind"] == "memory").unwrap();
    assert_eq!(
        memory["descriptors"][0]["acquire"],
        json!({"column": 0, "lock": 0, "value": -1})
    );
}

#[test]
fn a_program_is_measured_and_packets_are_followed() {
    let file = pdi(&[
        block(CORE | 0x20000, &[7; 1024]),
        block(CORE | 0x400, &[1; 4]),
        vec![0x3_0102, CORE | 0x32000, 1, 1],
        // The core's trace leaves southwards as packets 4 and 5, and goes on as a circuit.
        write(CORE | 0x3f15c, PACKETS),
        write(CORE | 0x3f370, 4 << 24 | 0x1e << 16 | 0x100 | 2 << 4 | 3),
        write(CORE | 0x3f014, PACKETS | 4 << 3 | 3),
        // This exit is of the same arbiter, but not of the same output.
        write(CORE | 0x3f004, PACKETS | 1 << 3 | 3),
        write(MEMORY_TILE | 0xb0134, ENABLED),
        write(MEMORY_TILE | 0xb001c, ENABLED | 13),
        write(SHIM | 0x3f138, ENABLED),
        write(SHIM | 0x3f014, ENABLED | 14),
    ]);
    inspect(&file, &[]).succeeds().mentions(&[
        "1 tile and 1 route",
        "program: 4096 of 16384 bytes (25%)\n",
        "initial data: 16 bytes",
        "from trace port 0 of (0, 2) to S2MM 1 of (0, 0), for packets 4, 5",
    ]);
    let report = inspect(&file, &["--json"]).succeeds().json();
    let program = json!({"bytes": 4096, "limit": 16384, "enabled": true});
    assert_eq!(report["tiles"][0]["program"], program);
    assert_eq!(
        report["routes"][0]["to"],
        json!({"column": 0, "row": 0, "port": "dma", "index": 1})
    );
}

#[test]
fn a_pdi_that_cannot_be_read_says_why() {
    let whole = pdi(&[block(CORE | 0x20000, &[7; 8])]);
    for (file, why) in [
        (whole[..whole.len() - 4].to_vec(), "truncated"),
        (pdi(&[vec![0x1_0199, 0]]), "command 0x199 is not understood"),
        (pdi(&[vec![0xff_0105, u32::MAX]]), "past the end"),
        (pdi(&[write(9 << 25, 0)]), "tile (9, 0), which no NPU has"),
    ] {
        inspect(&file, &[])
            .exits(1)
            .mentions(&["`it` is a PDI", why]);
    }
}

/// The sample's xclbin, with the first occurrence of some bytes replaced.
fn altered_xclbin(old: &[u8], new: &[u8]) -> Vec<u8> {
    let mut xclbin = fs::read(sample("final.xclbin")).unwrap();
    let start = xclbin.windows(old.len()).position(|it| it == old).unwrap();
    xclbin[start..][..new.len()].copy_from_slice(new);
    xclbin
}

/// As Vitis would leave it: a section that nothing reads has become its record of the build.
fn xclbin_from_vitis() -> Vec<u8> {
    let mut xclbin = fs::read(sample("final.xclbin")).unwrap();
    assert_eq!(std::mem::replace(&mut xclbin[456], 14), 6);
    xclbin
}

#[test]
fn the_pdi_of_a_vendors_xclbin_is_left_alone() {
    let report = inspect(&xclbin_from_vitis(), &["--json"]).succeeds().json();
    assert_eq!(report["pdis"][0]["configuration"], Value::Null);
    assert!(
        report["pdis"][0]["not_decoded"]
            .as_str()
            .unwrap()
            .contains("licence")
    );
}

#[test]
fn a_transfer_with_no_route_is_refused_unless_that_is_in_doubt() {
    mock::on(&[CURRENT], |_| {
        let session = Session::open(0).unwrap();
        let load = |xclbin: &[u8], code: &ControlCode| {
            session.load(&Artifact::from_xclbin_bytes(xclbin, &code.to_bytes()).unwrap())
        };
        let with = |mut code: ControlCode, writes: &[(u32, u32)]| {
            code.extend(
                writes
                    .iter()
                    .map(|&(address, value)| Instruction::Write { address, value }),
            );
            code
        };
        let on_channel_1 = edited(|mut instruction| {
            if let Instruction::Write {
                address: address @ 0x1d214,
                ..
            } = &mut instruction
            {
                *address += 8;
            }
            Some(instruction)
        });
        let xclbin = fs::read(sample("final.xclbin")).unwrap();
        let texts = [
            "MM2S 1 of (0, 0), which the xclbin does not route",
            "routes S2MM 0 of (0, 0), MM2S 0",
        ];
        fails(load(&xclbin, &on_channel_1), ErrorKind::Invalid, &texts);
        let sandbox = Sandbox::new();
        sandbox.write("it.xclbin", &xclbin);
        for (code, status, text) in [
            (&on_channel_1, 1, texts[0]),
            (&sample_code(), 0, "control code"),
        ] {
            sandbox.write("it.bin", code.to_bytes());
            sandbox
                .run(["inspect", "it.xclbin", "it.bin"])
                .exits(status)
                .mentions(&[text]);
        }
        let program = load(&xclbin, &sample_code()).unwrap();
        fails(
            program.variant(on_channel_1.clone()),
            ErrorKind::Invalid,
            &texts,
        );

        load(&xclbin, &with(on_channel_1.clone(), &[(0x3f124, ENABLED)])).unwrap();
        let as_bytes = |words: &[u32]| Vec::from_iter(words.iter().flat_map(|it| it.to_le_bytes()));
        let to_control_port = altered_xclbin(
            &as_bytes(&write(0x14000, 0)),
            &as_bytes(&write(0x3f000, PACKETS)),
        );
        for xclbin in [
            to_control_port,
            altered_xclbin(b"CDO\0", b"????"),
            xclbin_from_vitis(),
        ] {
            load(&xclbin, &on_channel_1).unwrap();
        }

        // A buffer that nothing waits for hangs nothing, if it is a trace's.
        let unawaited = with(sample_code(), &[(0x1d20c, 1)]);
        fails(
            load(&xclbin, &unawaited),
            ErrorKind::Invalid,
            &["S2MM 1 of (0, 0)"],
        );
        load(&xclbin, &with(unawaited, &[(CORE | 0x340e0, 33)])).unwrap();
    });
}

/// Each xclbin from aiecc, with the instructions of its build.
fn true_pairs() -> Vec<(Entry, ControlCode)> {
    let streams = super::corpus::streams();
    // `final_8x8.xclbin` goes with `insts_8x8.txt`, and `add.xclbin` with `add.insts.bin`.
    let key = |entry: &Entry| {
        let name = entry.path.file_name().unwrap().to_str().unwrap();
        let stem = name
            .split('.')
            .next()
            .unwrap()
            .trim_end_matches("_main_sequence");
        let stem = ["final", "insts", "aie"]
            .iter()
            .fold(stem, |stem, it| stem.trim_start_matches(it));
        entry.path.with_file_name(format!("_{stem}"))
    };
    let mut xclbins = entries("xclbin");
    xclbins.retain(|it| it.fact("kernels") == Some("MLIR_AIE"));
    let paired = |xclbin: Entry| {
        let (_, code) = streams.iter().find(|it| key(&it.0) == key(&xclbin))?;
        Some((xclbin, code.clone()))
    };
    xclbins.into_iter().filter_map(paired).collect()
}

#[test]
#[ignore = "needs NPU_BUILD_CORPUS"]
fn every_true_pair_of_the_corpus_loads_and_many_crossed_ones_do_not() {
    mock::on(&[CURRENT, "npu1"], |_| {
        let session = Session::open(0).unwrap();
        let load = |xclbin: &Entry, code: &ControlCode| {
            let xclbin = fs::read(&xclbin.path).unwrap();
            session.load(&Artifact::from_xclbin_bytes(&xclbin, &code.to_bytes()).unwrap())
        };
        let mut pairs = true_pairs();
        assert!(pairs.len() > 40, "{}", pairs.len());
        pairs.retain(|it| it.1.generation() == session.npu().unwrap().generation());
        let (mut crossed, mut unrouted, mut otherwise) = (0, 0, 0);
        for (index, (xclbin, own)) in pairs.iter().enumerate() {
            if let Err(error) = load(xclbin, own) {
                panic!("{:?}: {error}", xclbin.path);
            }
            for (_, (_, other)) in pairs.iter().enumerate().filter(|it| it.0 != index) {
                crossed += 1;
                match load(xclbin, other) {
                    Err(error) if error.message().contains("does not route") => unrouted += 1,
                    outcome => otherwise += usize::from(outcome.is_err()),
                }
            }
        }
        let count = pairs.len();
        println!(
            "{count} pairs; of {crossed} crossed, {unrouted} lack a route and {otherwise} are refused otherwise"
        );
        assert!(unrouted > 0);
    });
}
