//! The simulator against plain loops and the C++ compiler, and its use of memory.
//!
//! The GEMM needs the corpus in `NPU_BUILD_CORPUS`.

mod common;
#[path = "../tests/common/corpus.rs"]
#[allow(dead_code, reason = "the tests use the rest")]
mod corpus;

use std::path::Path;
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use common::{Target, compare, median, race, row, skip, time};
use nix::sys::resource::{UsageWho, getrusage};
use tempfile::TempDir;

const ROUNDS: usize = 9;
const LAUNCHES: &str = "21";
const DESIGN: &str = include_str!("../designs/eltwise_mul/design.mlir");
const KERNEL: &str = include_str!("../designs/eltwise_mul/mul.cc");
const DESIGN_ELEMENTS: &str = "65536";

/// Prints the median time, in seconds, of the loop that its argument names.
const PLAIN_LOOPS: &str = r#"
#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>

alignas(64) static uint16_t a[1 << 20], b[1 << 20], c[1 << 20];

static void gemm() {
  std::fill_n(c, 512 * 512, 0);
  for (int i = 0; i < 512; ++i)
    for (int k = 0; k < 512; ++k)
      for (int j = 0; j < 512; ++j)
        c[i * 512 + j] += int16_t(a[i * 512 + k]) * int16_t(b[k * 512 + j]);
}

static void products() {
  const auto widened = [](uint32_t bits) { return __builtin_bit_cast(float, bits << 16); };
  for (int i = 0; i < 1 << 20; ++i)
    c[i] = __builtin_bit_cast(uint32_t, widened(a[i]) * widened(b[i])) >> 16;
}

int main(int, char **words) {
  for (int i = 0; i < 1 << 20; ++i)
    a[i] = 0x3f00 + rand() % 256, b[i] = 0x3f00 + rand() % 256;
  double times[21];
  for (double &time : times) {
    const auto start = std::chrono::steady_clock::now();
    words[1][0] == 'g' ? gemm() : products();
    asm volatile("" : : "r"(a), "r"(b), "r"(c) : "memory");
    time = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
  std::sort(times, times + 21);
  printf("%.9f", times[10]);
}
"#;

/// Kernels to put in the place of that design's, whose objects have 1,024 elements.
const SCALAR_HEAD: &str =
    "extern \"C\" void mul_bf16(const short *a, const short *b, short *c, int)";
const SCALAR_KERNELS: [(&str, &str); 2] = [
    (
        "filter",
        "for (int i = 0; i < 1024; ++i) {
           int sum = 0;
           for (int k = 0; k < 9 && k <= i; ++k) sum += a[i - k] * b[k];
           c[i] = sum >> 8;
         }",
    ),
    (
        "matrix product",
        "for (int i = 0; i < 32; ++i)
           for (int j = 0; j < 32; ++j) {
             int sum = 0;
             for (int k = 0; k < 32; ++k) sum += a[32 * i + k] * b[32 * k + j];
             c[32 * i + j] = sum;
           }",
    ),
];

struct Bench(TempDir);

impl Bench {
    fn new() -> Self {
        let bench = Self(TempDir::new().unwrap());
        bench.write("mul.cc", KERNEL);
        bench.write(
            "includes.cc",
            "#include <vector>\n#include <algorithm>\n#include <tuple>\n",
        );
        bench.write("plain.cc", PLAIN_LOOPS);
        bench.output(Command::new("g++").args(["-O3", "-march=native", "plain.cc", "-o", "plain"]));
        bench
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.0.path().join(name), text).unwrap();
    }

    /// The words that run designs/eltwise_mul, resized.
    fn products(&self, elements: usize) -> Vec<String> {
        let name = format!("products{elements}.mlir");
        self.write(
            &name,
            &DESIGN.replace(DESIGN_ELEMENTS, &elements.to_string()),
        );
        vec![name, "mul.cc".into()]
    }

    fn output(&self, command: &mut Command) -> String {
        let output = command.current_dir(&self.0).output().unwrap();
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8(output.stdout).unwrap()
    }

    fn run(&self, words: &[String], more: &[&str], cache: &Path) -> String {
        let mut command = Command::new(env!("CARGO_BIN_EXE_npu-build"));
        command
            .args(["run", "--backend=sim"])
            .args(words)
            .args(more);
        command.env_remove("NPU_BUILD_HEADER_CACHE");
        self.output(command.env("NPU_BUILD_CACHE", cache))
    }

    /// Compares a launch of a loaded design with one of the plain loops.
    fn launch(&self, what: &str, words: &[String], plain_loop: &str, limit: f64) {
        let round = |_| {
            let report = self.run(words, &["--json", "--repeat", LAUNCHES], "cache".as_ref());
            let plain = self.output(Command::new(self.0.path().join("plain")).arg(plain_loop));
            (
                launch_time(&report),
                Duration::from_secs_f64(plain.parse().unwrap()),
            )
        };
        let (ours, plain): (Vec<_>, Vec<_>) = (0..ROUNDS).map(round).unzip();
        compare(what, median(ours), median(plain), Target::AtMost(limit));
    }

    fn gemm(&self) {
        const WHAT: &str = "run-gemm-16core / plain loop";
        if env::var_os("NPU_BUILD_CORPUS").is_none() {
            return skip(WHAT, "NPU_BUILD_CORPUS is not set");
        }
        self.launch(WHAT, &corpus::command_line("run-gemm-16core"), "gemm", 4.0);
    }

    /// Compares a launch of a scalar kernel with one of the same kernel, unchecked.
    fn scalar(&self, what: &str, kernel: &str) {
        self.write("scalar.cc", kernel);
        let words = [self.products(1 << 20).swap_remove(0), "scalar.cc".into()];
        let launch = |flags: &[&str]| {
            let more = [flags, &["--json", "--repeat", LAUNCHES]].concat();
            launch_time(&self.run(&words, &more, "cache".as_ref()))
        };
        let round = |_| (launch(&[]), launch(&["--no-sanitize"]));
        let (checked, unchecked): (Vec<_>, Vec<_>) = (0..ROUNDS).map(round).unzip();
        compare(
            what,
            median(checked),
            median(unchecked),
            Target::AtMost(3.0),
        );
    }

    fn start_up(&self) {
        let words = self.products(DESIGN_ELEMENTS.parse().unwrap());
        let cold = || drop(self.run(&words, &[], TempDir::new().unwrap().path()));
        let flags = ["-std=c++20", "-O2", "-c", "includes.cc"];
        let compile = || drop(self.output(Command::new("g++").args(flags)));
        let (ours, peer) = race(ROUNDS, cold, compile);
        compare(
            "cold run / g++ on three includes",
            ours,
            peer,
            Target::AtMost(3.0),
        );

        // The first two edits are not timed, since the second precompiles the headers.
        let edited = || {
            let body = format!("conv_even);\n  count -= count < -{};", fastrand::u16(1..));
            self.write("mul.cc", &KERNEL.replace("conv_even);", &body));
            self.run(&words, &[], "cache".as_ref());
        };
        (0..2).for_each(|_| edited());
        let (ours, peer) = race(2 * ROUNDS + 1, edited, compile);
        compare(
            "run after an edit / g++ on three includes",
            ours,
            peer,
            Target::AtMost(0.75),
        );
        self.write("mul.cc", KERNEL);

        let warm = median((0..31).map(|_| time(|| drop(self.run(&words, &[], "cache".as_ref())))));
        let milliseconds = warm.as_secs_f64() * 1e3;
        row(
            "warm run, in ms",
            &format!("{warm:.2?}"),
            milliseconds,
            Target::AtMost(30.0),
        );
    }

    fn memory(&self) {
        const ELEMENTS: usize = 42 << 20;
        let words = self.products(ELEMENTS);
        let elapsed = time(|| drop(self.run(&words, &["--out=c=c.bin"], "cache".as_ref())));
        self.run(&words, &["--expect=c=c.bin"], "cache".as_ref());
        let peak = getrusage(UsageWho::RUSAGE_CHILDREN).unwrap().max_rss() as f64 * 1024.0 / 1e6;
        let buffers = (3 * 2 * ELEMENTS) as f64 / 1e6;
        // The program and its worker both map all the buffers, and the peak is the larger one's.
        let beyond = 2.0 * (peak - buffers);
        let figures = format!("{buffers:.0} MB in {elapsed:.2?}");
        row(
            "MB beyond the host buffers, at most",
            &figures,
            beyond,
            Target::AtMost(100.0),
        );
    }
}

fn launch_time(report: &str) -> Duration {
    let report: serde_json::Value = serde_json::from_str(report).unwrap();
    Duration::from_secs_f64(report["time"]["median_seconds"].as_f64().unwrap())
}

fn main() {
    let bench = Bench::new();
    bench.gemm();
    let million = bench.products(1 << 20);
    bench.launch(
        "a million bf16 products / plain loop",
        &million,
        "products",
        8.0,
    );
    for (what, body) in SCALAR_KERNELS {
        let what = format!("a scalar {what} / itself unchecked");
        bench.scalar(&what, &format!("{SCALAR_HEAD} {{ {body} }}"));
    }
    bench.start_up();
    bench.memory();
}
