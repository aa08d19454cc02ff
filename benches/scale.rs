//! Each stage on a large input against one a tenth the size. Neither time nor memory may grow faster.

mod common;

use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, fs};

use common::{Target, compare, median, race, row, time};
use nix::sys::resource::{UsageWho, getrusage};
use npu_build::{Artifact, ControlCode, Extra};
use tempfile::TempDir;

const ROUNDS: usize = 7;
const PASSTHROUGH: &str = include_str!("../tests/data/check/locks.mlir");
const PIPELINE: &str = include_str!("../tests/data/check/fifos.mlir");
const XCLBIN: &[u8] = include_bytes!("../tests/data/samples/passthrough_npu2/final.xclbin");
const INSTRUCTIONS: &[u8] = include_bytes!("../tests/data/samples/passthrough_npu2/insts.bin");
const MEASURE: &str = "--measure";

/// A design of about so many bytes, nearly all in its sequence.
fn long_sequence(bytes: usize) -> String {
    let start = PIPELINE.find("      aiex.npu.rtp_write").unwrap();
    let (head, rest) = PIPELINE.split_at(start);
    let (steps, tail) = rest.split_at(rest.find("\n    }").unwrap() + 1);
    [
        head,
        &steps
            .replace("1, 8192]", "1, 256]")
            .repeat(bytes / steps.len()),
        tail,
    ]
    .concat()
}

/// The same, nearly all in a core.
fn long_core(bytes: usize) -> String {
    let line = |index| format!("        %sum{index:07} = arith.addi %b, %b : i32\n");
    let lines: String = (0..bytes / line(0).len()).map(line).collect();
    PIPELINE.replacen("        %y = ", &(lines + "        %y = "), 1)
}

/// A copy whose two buffers have so many bytes together.
fn large_buffers(bytes: usize) -> String {
    PASSTHROUGH.replace("1024", &(bytes / 8).to_string())
}

fn bytes_of(words: impl IntoIterator<Item = u32>) -> Vec<u8> {
    words.into_iter().flat_map(u32::to_le_bytes).collect()
}

/// The trace of one core, whose events never repeat at once.
fn long_trace(bytes: usize) -> Vec<u8> {
    const HEADER: u32 = 0x8002_0001;
    let mut words = [[HEADER].as_slice(), &[0x1122_3344; 7]]
        .concat()
        .repeat(bytes / 32);
    // The frame that starts it.
    (words[1], words[2]) = (0xf000_0000, 0);
    bytes_of(words)
}

/// A PDI that sets a core's locks, descriptors and switch over and over.
fn long_pdi(bytes: usize) -> Vec<u8> {
    let write = |register: u32| [0x2_0103, 2 << 20 | register, 1];
    let commands = [0x1_f000, 0x1_d000, 0x3_f000]
        .map(write)
        .concat()
        .repeat(bytes / 36);
    let mut image = [0; 18];
    (image[0], image[1], image[7], image[8], image[17]) = (0xdd, 0x1122_3344, 1, 9, 18);
    let list = [4, 0x4f_4443, 0x200, commands.len() as u32, 0];
    bytes_of(image.into_iter().chain(list).chain(commands))
}

fn long_control_code(bytes: usize) -> Vec<u8> {
    let once = ControlCode::parse(INSTRUCTIONS).unwrap();
    let mut code = once.emptied();
    for _ in 0..bytes / INSTRUCTIONS.len() {
        once.instructions().for_each(|it| code.push(it));
    }
    code.to_bytes()
}

/// So many designs to fuse, each with so many bytes of control code.
fn members(count: usize, bytes: usize) -> Vec<Artifact> {
    let folder = TempDir::new().unwrap();
    let member = |index| {
        let [xclbin, code] =
            ["xclbin", "bin"].map(|it| folder.path().join(format!("m{index}.{it}")));
        fs::write(&xclbin, XCLBIN).unwrap();
        fs::write(&code, long_control_code(bytes)).unwrap();
        Artifact::open_xclbin(xclbin, code).unwrap()
    };
    (0..count).map(member).collect()
}

fn long_elf(bytes: usize) -> Vec<u8> {
    let fused = Artifact::fuse("all", &members(1, bytes)).unwrap();
    fused[0].extra(Extra::FullElf).unwrap().to_vec()
}

/// The median time and the peak memory in KiB. A process of its own counts the memory, since the
/// kernel reports only the largest of all children.
fn measure(input: &[u8], words: &str) -> (Duration, f64) {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join(words.rsplit(' ').next().unwrap()), input).unwrap();
    let mut command = Command::new(env::current_exe().unwrap());
    let output = command
        .args([MEASURE, words])
        .current_dir(&folder)
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{words}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    let text = String::from_utf8(output.stdout).unwrap();
    let (seconds, memory) = text.split_once(' ').unwrap();
    (
        Duration::from_secs_f64(seconds.parse().unwrap()),
        memory.parse().unwrap(),
    )
}

fn measure_here(words: &str) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_npu-build"));
    command.args(words.split(' ')).stdout(Stdio::null());
    let times = (0..ROUNDS).map(|_| time(|| assert!(command.status().unwrap().success())));
    let seconds = median(times).as_secs_f64();
    print!(
        "{seconds} {}",
        getrusage(UsageWho::RUSAGE_CHILDREN).unwrap().max_rss()
    );
}

/// The last of `words` names the input's file.
fn grows<T: AsRef<[u8]>>(what: &str, words: &str, input: fn(usize) -> T, bytes: usize) {
    let [small, large] = [bytes / 10 / 8192 * 8192, bytes / 10 / 8192 * 81920]
        .map(|it| measure(input(it).as_ref(), words));
    compare(
        &format!("{what}: time"),
        large.0,
        small.0,
        Target::AtMost(10.0),
    );
    let figures = format!("{:.0} MiB / {:.0} MiB", large.1 / 1024.0, small.1 / 1024.0);
    row(
        &format!("{what}: memory"),
        &figures,
        large.1 / small.1,
        Target::AtMost(10.0),
    );
}

fn main() {
    if let [_, flag, words] = &env::args().collect::<Vec<_>>()[..]
        && flag == MEASURE
    {
        return measure_here(words);
    }
    let check = "check --no-cache design.mlir";
    let simulate = "run --backend=sim --no-cache --no-check design.mlir";
    let profile = "profile --no-cache --no-check --trace=timeline.json design.mlir";
    for (stage, words) in [
        ("inspect", "inspect design.mlir"),
        ("check", check),
        ("simulate", simulate),
        ("profile", profile),
    ] {
        let what = |part| format!("{stage}, 3 MB of {part} / 0.3");
        grows(&what("sequence"), words, long_sequence, 3 << 20);
        grows(&what("core"), words, long_core, 3 << 20);
    }
    for (stage, words) in [
        ("check", check),
        ("simulate", simulate),
        ("profile", profile),
    ] {
        let what = format!("{stage}, 256 MB of buffers / 25.6");
        grows(&what, words, large_buffers, 256 << 20);
    }
    for (kind, input) in [
        ("trace", long_trace as fn(usize) -> Vec<u8>),
        ("PDI", long_pdi),
        ("control code", long_control_code),
        ("ELF", long_elf),
    ] {
        let what = format!("inspect, 3 MB of {kind} / 0.3");
        grows(&what, "inspect input.bin", input, 3 << 20);
    }

    let [few, many] = [3, 30].map(|count| members(count, 100 << 10));
    let fuse = |members| drop(Artifact::fuse("all", members).unwrap());
    let (many, few) = race(ROUNDS, || fuse(&many), || fuse(&few));
    compare("fuse, 30 designs / 3", many, few, Target::AtMost(10.0));
}
