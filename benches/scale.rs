//! Each stage on a large input against one a tenth the size. Neither time nor memory may grow faster.

mod common;

use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, fs};

use common::{Target, compare, race, row};
use nix::sys::resource::{UsageWho, getrusage};
use npu_build::{Artifact, ControlCode, Extra};
use tempfile::TempDir;

const ROUNDS: usize = 9;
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

/// A command on an input of its own, whose file the last of the words names.
struct Stage<'a> {
    folder: TempDir,
    words: &'a str,
}

impl<'a> Stage<'a> {
    fn new(words: &'a str, input: impl AsRef<[u8]>) -> Self {
        let folder = TempDir::new().unwrap();
        let name = words.rsplit(' ').next().unwrap();
        fs::write(folder.path().join(name), input).unwrap();
        Self { folder, words }
    }

    fn run(&self) {
        run_in(self.folder.path(), self.words);
    }

    /// In MiB. A process of its own counts it, since the kernel reports only the largest of all children.
    fn peak_memory(&self) -> f64 {
        let mut command = Command::new(env::current_exe().unwrap());
        command
            .args([MEASURE, self.words])
            .current_dir(&self.folder);
        let printed = String::from_utf8(command.output().unwrap().stdout).unwrap();
        printed.parse::<f64>().unwrap() / 1024.0
    }
}

fn run_in(folder: &Path, words: &str) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_npu-build"));
    command.args(words.split(' ')).current_dir(folder);
    let output = command.stdout(Stdio::null()).output().unwrap();
    assert!(
        output.status.success(),
        "{words}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
}

fn grows<T: AsRef<[u8]>>(what: &str, words: &str, input: fn(usize) -> T, bytes: usize) {
    let tenth = bytes / 10 / 8192 * 8192;
    let [large, small] = [10 * tenth, tenth].map(|it| Stage::new(words, input(it)));
    let times = race(ROUNDS, || large.run(), || small.run());
    compare(
        &format!("{what}: time"),
        times.0,
        times.1,
        Target::AtMost(10.0),
    );
    let [large, small] = [large, small].map(|it| it.peak_memory());
    let figures = format!("{large:.0} MiB / {small:.0} MiB");
    row(
        &format!("{what}: memory"),
        &figures,
        large / small,
        Target::AtMost(10.0),
    );
}

fn main() {
    if let [_, flag, words] = &env::args().collect::<Vec<_>>()[..]
        && flag == MEASURE
    {
        run_in(".".as_ref(), words);
        return print!(
            "{}",
            getrusage(UsageWho::RUSAGE_CHILDREN).unwrap().max_rss()
        );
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
