//! Hardware traces: saved ones, and those of a run.

use std::collections::BTreeSet;
use std::path::PathBuf;

use npu_build::Instruction;
use serde_json::{Value, json};

use super::{WORDS, build_sample, copying, sample_code};
use crate::common::{Outcome, Sandbox, data};
use crate::mock::Machine;

/// Of the core at (0, 2) of the design, which the driver has put in column 1.
const CORE_HEADER: u32 = 0x0022_0001;
const START: [u8; 8] = [0xf0, 0, 0, 0, 0, 4, 6, 0xff];
/// Frames of every kind, for the slots of tests/data/trace/design.mlir.
#[rustfmt::skip]
const FRAMES: [u8; 24] = [
    0x20, 0xd8, 99,         // A lock stalls in cycle 1, and for 99 more.
    0x04,                   // event0 in cycle 105.
    0xc0, 0x80, 0xe9,       // The port runs from 106 to 115.
    0x85, 0x00,             // event1 in 372.
    0xd0, 0x44, 27,         // event0 and a release in 400.
    0xfe, 0xff,             // A filler, and 2^18 cycles with nothing.
    0xa4, 0x04, 0x00,       // event1 in 263569.
    0x42, 0xe2,             // Releases in 263572, 263575 and 263578.
    0xd4, 0x10, 0x00, 0x01, // A stall in 263580.
    0xfe,
];

fn packets(header: u32, frames: &[u8]) -> Vec<u32> {
    let mut bytes = [&START, frames].concat();
    bytes.resize(bytes.len().next_multiple_of(28), 0xfe);
    let packet = |bytes: &[u8]| {
        let payload = bytes.as_chunks().0.iter().map(|&it| u32::from_be_bytes(it));
        Vec::from_iter([header].into_iter().chain(payload))
    };
    bytes.chunks(28).flat_map(packet).collect()
}

fn capture() -> Vec<u32> {
    [packets(CORE_HEADER, &FRAMES), vec![0; 16]].concat()
}

fn raw(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|it| it.to_le_bytes()).collect()
}

fn text(words: &[u32], line: impl Fn(u32) -> String) -> Vec<u8> {
    String::from_iter(words.iter().copied().map(line)).into()
}

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.copy(&data("trace"));
    sandbox
}

fn inspect(sandbox: &Sandbox, file: impl AsRef<[u8]>, flags: &str) -> Outcome {
    sandbox.write("capture", file);
    sandbox.run(
        ["inspect", "capture"]
            .into_iter()
            .chain(flags.split_whitespace()),
    )
}

/// The name, the first cycle and the length of each span of a timeline.
fn spans(sandbox: &Sandbox, file: &str, category: &str) -> Vec<(String, u64, u64)> {
    let timeline: Value = serde_json::from_slice(&sandbox.read(file)).unwrap();
    let events = timeline["traceEvents"].as_array().unwrap().iter();
    let span = |it: &Value| {
        let [start, length] = ["cycle", "cycles"].map(|key| it["args"][key].as_u64().unwrap());
        (it["name"].as_str().unwrap().into(), start, length)
    };
    events
        .filter(|it| it["cat"] == category)
        .map(span)
        .collect()
}

#[test]
fn every_kind_of_frame_is_decoded_and_named() {
    let sandbox = sandbox();
    inspect(
        &sandbox,
        raw(&capture()),
        "--design design.mlir --trace t.json",
    )
    .succeeds()
    .mentions(&[
        "core (0, 2): 263580 cycles",
        "2 calls of twice: 263436 cycles, each 267 to 263169",
    ]);
    let release = "INSTR_LOCK_RELEASE_REQ";
    let expected = [
        ("INSTR_EVENT_0", 105, 1),
        ("INSTR_EVENT_0", 400, 1),
        ("INSTR_EVENT_1", 372, 1),
        ("INSTR_EVENT_1", 263_569, 1),
        ("LOCK_STALL", 1, 100),
        ("LOCK_STALL", 263_580, 1),
        ("PORT_RUNNING_0 (@in, S2MM 0)", 106, 10),
        (release, 400, 1),
        (release, 263_572, 1),
        (release, 263_575, 1),
        (release, 263_578, 1),
    ];
    assert_eq!(
        spans(&sandbox, "t.json", "event"),
        expected.map(|it| (it.0.into(), it.1, it.2))
    );
    assert_eq!(
        spans(&sandbox, "t.json", "kernel")[0],
        ("twice".into(), 105, 267)
    );
}

#[test]
fn the_events_come_from_a_design_in_any_form_or_are_numbered() {
    let sandbox = sandbox();
    let report = |flags: &str| inspect(&sandbox, raw(&capture()), flags).succeeds().json();
    let declared = report("--json --design design.mlir");
    assert_eq!(
        declared["units"][0]["calls"]["cycles"],
        json!([267, 263_169])
    );
    let placed = &report("--json --design placed.mlir")["units"][0];
    assert_eq!(placed["calls"], declared["units"][0]["calls"]);
    assert_eq!(
        placed["events"][3]["port"],
        "buffer @in_cons_buff_0, S2MM 0"
    );
    let events = &report("--json --design insts.bin")["units"][0]["events"];
    assert_eq!(
        (&events[3]["name"], &events[3]["port"]),
        (&json!("PORT_RUNNING_0"), &json!("S2MM 0"))
    );
    inspect(&sandbox, raw(&capture()), "")
        .succeeds()
        .mentions(&["core (1, 2)", "slot 2  2 times, for 101 cycles", "--design"]);
    let untraced = format!(
        "--design {}",
        data("samples/passthrough_npu2/insts.bin").display()
    );
    inspect(&sandbox, raw(&capture()), &untraced)
        .exits(2)
        .mentions(&["sets up no trace"]);
}

#[test]
fn a_capture_reads_the_same_however_it_was_saved() {
    let (sandbox, words) = (sandbox(), capture());
    let units = |file: Vec<u8>| inspect(&sandbox, file, "--json").succeeds().json()["units"].take();
    let header = format!(
        "{{'descr': '<u4', 'fortran_order': False, 'shape': ({},), }}\n",
        words.len()
    );
    let npy = [
        b"\x93NUMPY\x01\0",
        &[header.len() as u8, 0][..],
        header.as_bytes(),
        &raw(&words),
    ]
    .concat();
    let windows = String::from_utf8(text(&words, |it| format!("{it:08X}\r\n"))).unwrap();
    let windows = format!("\u{feff}{windows}");
    let bytes: Vec<_> = raw(&words).into_iter().map(u32::from).collect();
    let expected = units(raw(&words));
    for (index, file) in [
        text(&words, |it| format!("{it:08x}\n")),
        text(&words[..16], |it| format!("{it:#x}, ")),
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        windows.into(),
        text(&words, |it| format!("{}\n", it as i32)),
        text(&words, |it| format!("{:.18e}\n", f64::from(it))),
        text(&bytes, |it| format!("{it}\n")),
        npy,
        // An output lies ahead of the trace, and some of it looks like headers.
        raw(&[Vec::from_iter(0..99), words.clone()].concat()),
    ]
    .into_iter()
    .enumerate()
    {
        assert_eq!(units(file), expected, "form {index}");
    }
}

#[test]
fn what_is_wrong_with_a_capture_is_said() {
    let sandbox = sandbox();
    let hexadecimal = |words: &[u32]| text(words, |it| format!("{it:08x}\n"));
    inspect(&sandbox, hexadecimal(&[0; 64]), "")
        .exits(1)
        .mentions(&["only zeros"]);
    inspect(
        &sandbox,
        [hexadecimal(&capture()), b"PASS!\n".into()].concat(),
        "",
    )
    .exits(1)
    .mentions(&["line 33"]);
    inspect(
        &sandbox,
        raw(&packets(CORE_HEADER, &[0x00, 0xf8, 0x00])),
        "",
    )
    .succeeds()
    .mentions(&["its byte 9, 0xf8, begins no frame", "slot 0  1 time"]);
    inspect(&sandbox, raw(&packets(CORE_HEADER, &START)), "")
        .succeeds()
        .mentions(&["starts 2 times"]);
    let endless = [&[0xcf, 0xf1][..], &[0xdb, 0xff].repeat(1100)].concat();
    inspect(&sandbox, raw(&packets(CORE_HEADER, &endless)), "")
        .exits(1)
        .mentions(&["over the limit"]);
    inspect(&sandbox, raw(&capture()), "--trace capture").exits(2);
    inspect(&sandbox, raw(&capture()), "--trace t.svg")
        .exits(2)
        .mentions(&["Perfetto"]);
    assert_eq!(sandbox.read("capture"), raw(&capture()));
}

#[test]
fn a_trace_of_program_counters_gives_the_busiest_address() {
    let mut words = packets(
        CORE_HEADER,
        &[0xc4, 0x04, 0x01, 0x50, 0xc4, 0x04, 0x03, 0x30, 0xe3],
    );
    words[1] |= 1 << 24;
    let outcome = inspect(&sandbox(), raw(&words), "");
    outcome
        .succeeds()
        .mentions(&["slot 0  5 times, most often at address 0x330"]);
}

/// The units of the trace that the simulator has made.
fn simulated(sandbox: &Sandbox, design: &str, flags: &str) -> Value {
    let words = format!("run {design} twice.cc --backend sim --out 2=capture.bin {flags}");
    let outcome = sandbox.run(words.split_whitespace()).succeeds();
    assert_eq!(
        outcome.stderr.matches("is no measurement").count(),
        1,
        "{}",
        outcome.stderr
    );
    outcome.mentions(&["never happen: MEMORY_STALL"]);
    let report = sandbox.run(["inspect", "capture.bin", "--json", "--design", design]);
    report.succeeds().json()["units"].take()
}

fn counts(units: &Value) -> Vec<Vec<u64>> {
    let list = |it: &Value| it.as_array().unwrap().clone();
    let of_unit = |unit: Value| {
        Vec::from_iter(
            list(&unit["events"])
                .iter()
                .map(|it| it["count"].as_u64().unwrap()),
        )
    };
    list(units).into_iter().map(of_unit).collect()
}

#[test]
fn the_simulator_fills_the_trace_buffer_of_a_design_in_any_form() {
    let sandbox = sandbox();
    let declared = simulated(&sandbox, "design.mlir", "");
    let [shim, core, memory] = &counts(&declared)[..] else {
        panic!("{declared}");
    };
    // Each of the four calls is followed by two releases, and sends one object.
    assert_eq!(
        (&shim[..], &core[..2], &core[4..], &memory[..]),
        (&[1, 1][..], &[4, 4][..], &[8, 0][..], &[4][..])
    );
    let core = &declared[1];
    assert!(core["events"][2]["cycles"].as_u64() > Some(256), "{core}");
    // A call makes 256 scalar stores.
    assert!(
        (256..4096).contains(&core["calls"]["median"].as_u64().unwrap()),
        "{core}"
    );

    for flags in ["", "--insts insts.bin", "--repeat 3"] {
        let placed = simulated(&sandbox, "placed.mlir", flags);
        assert_eq!(placed[1]["calls"], core["calls"], "{flags}");
        assert_eq!(
            [&counts(&placed)[0], &counts(&placed)[2]],
            [shim, memory],
            "{flags}"
        );
    }
}

#[test]
fn a_cores_own_events_mark_calls_on_an_unplaced_tile() {
    let sandbox = sandbox();
    let design = String::from_utf8(sandbox.read("design.mlir")).unwrap();
    let design = (design.replace("aie.tile(0, 2)", "aie.logical_tile<CoreTile>(?, ?)"))
        .replace("func.call", "aie.event(0)\nfunc.call")
        .replace(
            "aie.objectfifo.release @out",
            "aie.event(1)\naie.objectfifo.release @out",
        );
    sandbox.write("design.mlir", design);
    sandbox.write("twice.cc", "extern \"C\" void twice(int *x, int *y) { for (int i = 0; i < 256; i++) y[i] = x[i] + x[i]; }");
    let core = &simulated(&sandbox, "design.mlir", "")[1];
    assert_eq!(
        (&core["name"], &core["calls"]["count"]),
        (&json!("core %tile"), &json!(4))
    );
}

#[test]
fn a_traced_design_keeps_its_checks_on_memory() {
    let sandbox = sandbox();
    let kernel = String::from_utf8(sandbox.read("twice.cc")).unwrap();
    sandbox.write("twice.cc", kernel.replace("x[i]", "x[i + 1]"));
    let outcome = sandbox.run(["run", "design.mlir", "twice.cc", "--backend", "sim"]);
    outcome.exits(1).mentions(&["twice.cc:5"]);
}

#[test]
fn a_run_on_an_npu_decodes_its_trace_beside_the_hosts_stages() {
    let (machine, sandbox) = (Machine::new(""), Sandbox::new());
    let run = |flags: &str| {
        let words = format!("run build/design.json --trace t.json {flags}");
        Outcome::of(machine.host(&mut sandbox.command(words.split_whitespace()))).succeeds()
    };
    // The mock copies its input, which is a capture, to the trace buffer.
    let mut code = copying(0, 2);
    code.push(Instruction::Write {
        address: 0x23_40e0,
        value: 0x1a_2221,
    });
    build_sample(&sandbox, &code);
    let mut words = capture();
    words.resize(WORDS, 0);
    sandbox.write("capture.bin", raw(&words));

    run("--in 0=capture.bin").mentions(&[
        "device  NPU",
        "core (0, 2)",
        "2 calls of a kernel",
        "LOCK_STALL",
    ]);
    let report = run("--in 0=capture.bin --json").json();
    assert_eq!(
        report["trace"]["units"][0]["calls"]["cycles"],
        json!([267, 263_169])
    );
    let timeline: Value = serde_json::from_slice(&sandbox.read("t.json")).unwrap();
    let events = timeline["traceEvents"].as_array().unwrap();
    let start = |name: &str| {
        events.iter().find(|it| it["name"] == name).unwrap()["ts"]
            .as_f64()
            .unwrap()
    };
    // The mock's array runs at 1.8 GHz, and times are in microseconds.
    assert!((start("INSTR_EVENT_0") - start("wait") - 105.0 / 1800.0).abs() < 1e-6);
    assert!(start("prepare") == 0.0 && start("submit") <= start("wait"));
    run("").mentions(&["no packet reached the trace buffer"]);

    build_sample(&sandbox, &sample_code());
    run("").mentions(&["device  simulator"]);
    run("--backend npu").mentions(&["device  NPU", "sets up no hardware trace"]);
}

#[test]
#[ignore = "needs the real sources of mlir-aie, in NPU_BUILD_MLIR_AIE_SOURCE"]
fn real_captures_decode_to_the_golden_timelines() {
    let root = PathBuf::from(std::env::var_os("NPU_BUILD_MLIR_AIE_SOURCE").unwrap());
    for test in ["test1", "test2"] {
        let sandbox = Sandbox::new();
        sandbox.copy(&root.join("test/parse-trace").join(test));
        let words = format!("inspect trace_{test}.txt --design aie_{test}.mlir --trace t.json");
        assert_eq!(sandbox.run(words.split(' ')).succeeds().stderr, "");
        let mut ours = BTreeSet::new();
        for (title, start, length) in spans(&sandbox, "t.json", "event") {
            let name = title.split(' ').next().unwrap().to_owned();
            ours.extend([(name.clone(), "B", start), (name, "E", start + length)]);
        }
        let golden: Vec<Value> = serde_json::from_slice(&sandbox.read("golden_json.txt")).unwrap();
        let edge = |it: &Value| {
            let phase = ["B", "E"].into_iter().find(|phase| it["ph"] == *phase)?;
            Some((it["name"].as_str()?.to_owned(), phase, it["ts"].as_u64()?))
        };
        let golden: BTreeSet<_> = golden.iter().filter_map(edge).collect();
        assert!(golden.len() > 300);
        assert_eq!(
            Vec::from_iter(golden.difference(&ours)),
            Vec::<&(_, _, _)>::new()
        );
        // mlir-aie leaves a unit's last span open.
        for (name, phase, cycle) in ours.difference(&golden) {
            let is_last = golden.iter().all(|it| it.0 != *name || it.2 < *cycle);
            assert!(*phase == "E" && is_last, "{test}: {name} {phase} {cycle}");
        }
    }
}
