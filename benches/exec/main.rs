//! IRON programs under `npu-build exec`: a launch against Rust's, and a warm start against IRON's.
//!
//! It needs the real IRON and its tools, with `python3` on `PATH`. IRON's own start needs pyxrt too,
//! and `XILINX_XRT` if XRT is not in a usual place.

#[path = "../common/mod.rs"]
mod common;
#[path = "../../tests/mock-driver/mod.rs"]
#[allow(unsafe_code, reason = "the mock is written in C")]
mod mock;

use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use common::{Target, compare, median, skip, time};
use mock::Machine;
use npu_build::{Design, Session, Toolchain};

const ROUNDS: usize = 9;
const LAUNCHES: usize = 9;
const WORDS: usize = 16 << 20;
const DESIGNS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/exec");
const TIMED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/exec/timed.py");

/// timed.py, under `exec` on that back end or else by itself.
fn script(backend: Option<&str>) -> Command {
    let mut command = Command::new(backend.map_or("python3", |_| env!("CARGO_BIN_EXE_npu-build")));
    command.args(
        backend
            .iter()
            .flat_map(|it| ["exec", "--backend", it, "python3"]),
    );
    command.arg(TIMED).env("NPU_BUILD_CACHE", "cache");
    command
        .env("PYTHONPATH", DESIGNS)
        .env("PYTHONDONTWRITEBYTECODE", "1");
    command.env("NPU_CACHE_HOME", "iron-cache");
    command
}

/// The time that the script prints, or what it says as it fails.
fn reported(command: &mut Command) -> Result<Duration, String> {
    let output = command.output().map_err(|it| it.to_string())?;
    let time = String::from_utf8_lossy(&output.stdout).trim().parse();
    let complaint = |_| String::from_utf8_lossy(&output.stderr).into_owned();
    time.map(Duration::from_nanos).map_err(complaint)
}

fn launch() -> Result<(), Box<dyn std::error::Error>> {
    let small = include_str!("../../designs/passthrough/design.mlir");
    fs::write("copy.mlir", small.replace("16384", &WORDS.to_string()))?;
    let (session, toolchain) = (
        Session::simulator(),
        Toolchain::from_env().cache_dir("cache"),
    );
    let program = session.load(&toolchain.build(&Design::open("copy.mlir")?, session.target())?)?;
    let source = session.upload(&Vec::from_iter(0..WORDS as i32))?;
    let mut result = session.alloc::<i32>(WORDS)?;
    program.run((&source, &mut result))?;

    let mut under_exec = script(Some("sim"));
    under_exec.args([
        "launch",
        "copy.mlir",
        &WORDS.to_string(),
        &LAUNCHES.to_string(),
    ]);
    let (mut ours, mut peer) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        ours.push(reported(&mut under_exec)?);
        let run = |_| time(|| drop(program.run((&source, &mut result)).unwrap()));
        peer.push(median((0..LAUNCHES).map(run)));
    }
    let what = "launch, two tensors of 64 MiB: exec / Rust";
    compare(what, median(ours), median(peer), Target::AtMost(1.5));
    Ok(())
}

/// Each sample is a new process. IRON loads through XRT, on the mock driver.
fn warm_start() -> Result<(), String> {
    let machine = Machine::new(mock::CURRENT);
    let start = |backend| reported(machine.host(script(backend).arg("start")));
    for (backend, place) in [("npu", "the mock"), ("sim", "the simulator")] {
        let what = format!("warm start on {place} / IRON's cache hit");
        start(Some(backend))?;
        if let Err(complaint) = start(None) {
            skip(&what, complaint.lines().last().unwrap_or_default());
            continue;
        }
        let pairs = (0..ROUNDS).map(|_| Ok((start(Some(backend))?, start(None)?)));
        let (ours, peer): (Vec<_>, Vec<_>) = pairs.collect::<Result<_, String>>()?;
        compare(&what, median(ours), median(peer), Target::AtMost(1.0));
    }
    Ok(())
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    if env::var_os("MLIR_AIE_INSTALL_DIR").is_none() {
        skip("IRON programs under exec", "set MLIR_AIE_INSTALL_DIR");
        return Ok(());
    }
    let folder = tempfile::tempdir()?;
    env::set_current_dir(&folder)?;
    launch()?;
    Ok(warm_start()?)
}
