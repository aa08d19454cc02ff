//! The host's cost of opening, loading, dispatching and uploading, beside XRT's and taconite's.
//!
//! All run on the preloaded mock driver, so no time of a driver or an NPU is included. Each sample
//! is a new process, which is this program again with a role as its first argument.

#![allow(
    unsafe_code,
    reason = "it counts allocations, and flushes caches as the peers do"
)]

mod common;
#[path = "../tests/mock-driver/mod.rs"]
mod mock;
#[path = "../tests/it/runtime/xrt/host.rs"]
mod xrt;

use std::alloc::{GlobalAlloc, Layout, System};
use std::arch::x86_64::{_mm_clflush, _mm_mfence};
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use common::{Target, compare, median, race, row, skip, time};
use mock::Machine;
use npu_build::{Artifact, Session};

macro_rules! sample {
    ($file:literal) => {
        concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/tests/data/samples/passthrough_npu2/",
            $file
        )
    };
}

const XCLBIN: &str = sample!("final.xclbin");
const INSTS: &str = sample!("insts.bin");
const BYTES: usize = 4096;
const PROCESSES: usize = 101;
const RUNS: u32 = 5000;

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;
static ALLOCATIONS: AtomicUsize = AtomicUsize::new(0);

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.fetch_add(1, Relaxed);
        // SAFETY: the caller's promises are passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(memory, layout) }
    }
}

fn main() {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    match &arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["ours", runs] => ours(runs.parse().unwrap()),
        ["taconite", runs] => taconite(runs.parse().unwrap()),
        ["upload"] => upload(),
        _ => report(),
    }
}

fn report() {
    let (strict, lenient) = (Machine::new("idle"), Machine::new("idle;lenient"));
    let (early, runs) = (Machine::new("idle;6.14"), RUNS.to_string());
    let mut sides = vec![
        (&strict, again(&["ours", &runs])),
        (&lenient, again(&["taconite", &runs])),
    ];
    if let Some(root) = xrt::root() {
        let mut command = xrt::command(&root);
        command.args(["time", XCLBIN, INSTS, &runs]);
        sides.push((&lenient, command));
    }
    let medians = take_turns(&mut sides);
    let [load, dispatch] = medians[0];
    compare(
        "open and load / taconite",
        load,
        medians[1][0],
        Target::AtMost(1.0),
    );
    compare("dispatch / taconite", dispatch, medians[1][1], Target::None);
    if let Some(xrt) = medians.get(2) {
        compare("open and load / XRT", load, xrt[0], Target::AtMost(0.1));
        compare(
            "dispatch / XRT's reused run",
            dispatch,
            xrt[1],
            Target::AtMost(1.0),
        );
    } else {
        skip(
            "open, load and dispatch / XRT",
            "set NPU_BUILD_XRT with .ci/xrt",
        );
    }
    let on_early = take_turns(&mut [(&early, again(&["ours", "200"]))])[0];
    compare(
        "open and load on Linux 6.14 / on a later one",
        on_early[0],
        load,
        Target::None,
    );
    compare(
        "dispatch on Linux 6.14 / on a later one",
        on_early[1],
        dispatch,
        Target::None,
    );

    let per_run = |what, count: u64, limit| {
        let figures = format!("{count} / {RUNS}");
        row(
            what,
            &figures,
            count as f64 / f64::from(RUNS),
            Target::AtMost(limit),
        );
    };
    per_run(
        "allocations / dispatch",
        figures(&strict, &mut sides[0].1)[2],
        0.0,
    );
    match system_calls(&strict, 2 * RUNS).zip(system_calls(&strict, RUNS)) {
        Some((more, fewer)) => per_run("system calls / dispatch", more - fewer, 2.0),
        None => skip(
            "system calls / dispatch",
            "strace is missing, or may not trace",
        ),
    }
    assert!(
        strict
            .host(&mut again(&["upload"]))
            .status()
            .unwrap()
            .success()
    );
}

fn again(arguments: &[&str]) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(arguments);
    command
}

/// What a side prints: nanoseconds to open and load, nanoseconds for a dispatch, and allocations.
fn figures(machine: &Machine, side: &mut Command) -> Vec<u64> {
    let output = machine.host(side).output().unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    let words = str::from_utf8(&output.stdout).unwrap().split_whitespace();
    words.map(|word| word.parse().unwrap()).collect()
}

/// Each side's median times to open and load, and to dispatch.
fn take_turns(sides: &mut [(&Machine, Command)]) -> Vec<[Duration; 2]> {
    let mut samples = vec![Vec::new(); sides.len()];
    for _ in 0..PROCESSES {
        for ((machine, command), samples) in sides.iter_mut().zip(&mut samples) {
            samples.push(figures(machine, command));
        }
    }
    let middle = |samples: &[Vec<u64>], index: usize| {
        median(samples.iter().map(|it| Duration::from_nanos(it[index])))
    };
    samples
        .iter()
        .map(|samples| [0, 1].map(|index| middle(samples, index)))
        .collect()
}

/// Those of a whole process. The mock makes one for each ioctl.
fn system_calls(machine: &Machine, runs: u32) -> Option<u64> {
    let mut strace = Command::new("strace");
    strace
        .args(["-f", "-c", "-U", "calls"])
        .arg(std::env::current_exe().unwrap());
    let output = machine
        .host(strace.args(["ours", &runs.to_string()]))
        .output()
        .ok()?;
    let total = str::from_utf8(&output.stderr)
        .ok()?
        .trim_end()
        .strip_suffix("total")?;
    total.split_whitespace().last()?.parse().ok()
}

fn print_figures(load: Duration, runs: u32, mut dispatch: impl FnMut()) {
    dispatch();
    let before = ALLOCATIONS.load(Relaxed);
    let each = time(|| (0..runs).for_each(|_| dispatch())) / runs;
    let allocations = ALLOCATIONS.load(Relaxed) - before;
    println!("{} {} {allocations}", load.as_nanos(), each.as_nanos());
}

fn ours(runs: u32) {
    let start = Instant::now();
    let session = Session::open(0).unwrap();
    let program = session
        .load(&Artifact::open_xclbin(XCLBIN, INSTS).unwrap())
        .unwrap();
    let load = start.elapsed();
    let [input, mut output] = [0; 2].map(|_| session.alloc::<u8>(BYTES).unwrap());
    print_figures(load, runs, || {
        drop(program.run((&input, &mut output)).unwrap())
    });
}

fn taconite(runs: u32) {
    let start = Instant::now();
    let session = taconite::direct::Session::open(0).unwrap();
    let kernel = session
        .load_kernel(XCLBIN.as_ref(), INSTS.as_ref(), None, 0)
        .unwrap();
    let load = start.elapsed();
    let [input, output] = [0; 2].map(|_| session.alloc(BYTES).unwrap());
    print_figures(load, runs, || _ = kernel.run(&[&input, &output]).unwrap());
}

fn upload() {
    let (session, source) = (Session::open(0).unwrap(), vec![7_u8; 4 << 20]);
    let [mut ours, mut theirs] = [0; 2].map(|_| session.upload(&source).unwrap());
    let theirs = theirs.write().unwrap();
    let copy_and_flush = || {
        theirs.copy_from_slice(&source);
        // SAFETY: each line is mapped.
        unsafe {
            _mm_mfence();
            theirs
                .chunks(64)
                .for_each(|line| _mm_clflush(line.as_ptr()));
            _mm_mfence();
        }
    };
    let (ours, theirs) = race(201, || ours.upload(0, &source).unwrap(), copy_and_flush);
    compare(
        "4 MiB upload / memcpy and clflush",
        ours,
        theirs,
        Target::AtMost(0.6),
    );
}
