//! A call from Python against the same call from Rust, on the simulator.
//!
//! `NPU_BUILD_PYTHON` must name a Python that has the package, built from this source.

mod common;

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, fs};

use common::{Target, median, row, skip, time};
use npu_build::{Design, Session, Toolchain};

const ROUNDS: usize = 41;
const CALLS: u32 = 500;
const DESIGN: &str = include_str!("../tests/data/sim/one_core.mlir");
const KERNEL: &str = r#"extern "C" void kernel(int *in, int *out) {
  for (int i = 0; i < 64; ++i) out[i] = in[i] + 1;
}"#;

/// For each line that it reads, it makes that many calls and prints the seconds.
const SCRIPT: &str = "
import sys, time, numpy, npu_build
add = npu_build.load('design.mlir', 'kernel.cc', backend='sim')
x = numpy.arange(256, dtype=numpy.int32).reshape(4, 64)
for calls in sys.stdin:
    start = time.perf_counter()
    for _ in range(int(calls)):
        y = add(x)
    print(time.perf_counter() - start, flush=True)
    assert (y == x + 1).all()
";

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let what = "a call from Python - from Rust, in µs";
    let Some(python) = env::var_os("NPU_BUILD_PYTHON") else {
        skip(what, "NPU_BUILD_PYTHON is not set");
        return Ok(());
    };
    let folder = tempfile::tempdir()?;
    env::set_current_dir(&folder)?;
    fs::write("design.mlir", DESIGN)?;
    fs::write("kernel.cc", KERNEL)?;

    let (session, design) = (Session::simulator(), Design::open("design.mlir")?);
    let toolchain = Toolchain::from_env().cache_dir("cache");
    let program = session.load(&toolchain.build(&design.kernel("kernel.cc"), session.target())?)?;
    let x: Vec<i32> = (0..256).collect();
    let (mut input, mut output) = (session.alloc(256)?, session.alloc::<i32>(256)?);
    let mut call = || -> npu_build::Result<Vec<i32>> {
        input.upload(0, &x)?;
        program.run((&input, &mut output))?;
        Ok(output.read()?.to_vec())
    };

    let mut child = (Command::new(python).args(["-c", SCRIPT]))
        .env("NPU_BUILD_CACHE", "cache")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    let mut orders = child.stdin.take().unwrap();
    let mut answers = BufReader::new(child.stdout.take().unwrap()).lines();
    let (mut from_python, mut from_rust) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        writeln!(orders, "{CALLS}")?;
        let seconds = answers.next().ok_or("Python has failed")??.parse()?;
        from_python.push(Duration::from_secs_f64(seconds) / CALLS);
        from_rust.push(time(|| (0..CALLS).for_each(|_| drop(call().unwrap()))) / CALLS);
    }
    drop(orders);
    child.wait()?;

    let (ours, peer) = (median(from_python), median(from_rust));
    let more = 1e6 * (ours.as_secs_f64() - peer.as_secs_f64());
    row(
        what,
        &format!("{ours:.2?} - {peer:.2?}"),
        more,
        Target::AtMost(20.0),
    );
    Ok(())
}
