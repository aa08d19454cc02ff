//! Each stage on a large input against one a tenth the size. Neither time nor memory may grow faster.

mod common;

use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, fs};

use common::{Target, compare, median, row, time};
use nix::sys::resource::{UsageWho, getrusage};
use tempfile::TempDir;

const ROUNDS: usize = 7;
const PASSTHROUGH: &str = include_str!("../tests/data/check/locks.mlir");
const PIPELINE: &str = include_str!("../tests/data/check/fifos.mlir");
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

/// The median time and the peak memory in KiB. A process of its own counts the memory, since the
/// kernel reports only the largest of all children.
fn measure(design: &str, words: &str) -> (Duration, f64) {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("design.mlir"), design).unwrap();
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
    command
        .args(words.split(' '))
        .arg("design.mlir")
        .stdout(Stdio::null());
    let times = (0..ROUNDS).map(|_| time(|| assert!(command.status().unwrap().success())));
    let seconds = median(times).as_secs_f64();
    print!(
        "{seconds} {}",
        getrusage(UsageWho::RUSAGE_CHILDREN).unwrap().max_rss()
    );
}

fn grows(what: &str, words: &str, design: fn(usize) -> String, bytes: usize) {
    let [small, large] =
        [bytes / 10 / 8192 * 8192, bytes / 10 / 8192 * 81920].map(|it| measure(&design(it), words));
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
    let simulate = "run --backend=sim --no-cache --no-check";
    for (stage, words) in [
        ("inspect", "inspect"),
        ("check", "check --no-cache"),
        ("simulate", simulate),
    ] {
        grows(
            &format!("{stage}, 3 MB of sequence / 0.3"),
            words,
            long_sequence,
            3 << 20,
        );
        grows(
            &format!("{stage}, 3 MB of core / 0.3"),
            words,
            long_core,
            3 << 20,
        );
    }
    grows(
        "check, 256 MB of buffers / 25.6",
        "check --no-cache",
        large_buffers,
        256 << 20,
    );
    grows(
        "simulate, 256 MB of buffers / 25.6",
        simulate,
        large_buffers,
        256 << 20,
    );
}
