//! A GEMM on all 32 cores of an npu2, simulated on several threads against one.

mod common;

use std::fmt::Write;
use std::process::Command;
use std::time::Duration;
use std::{fs, thread};

use common::{Target, compare, median, skip};
use tempfile::TempDir;

const SIDE: usize = 2048;
const ROUNDS: usize = 5;
const LARGE: &str = "--repeat 3 --in=a=a.bin --in=b=b.bin";
const COLUMNS: usize = 8;
const ROWS: usize = 4;
const TILE: &str = "memref<64x64xi16>";

/// A core has its 64 x 64 tiles in blocks: 4 x 4 for A, and 4 x 8 for B and C.
const KERNEL: &str = r#"#include <aie_api/aie.hpp>

extern "C" void clear(int16_t *c) {
  for (unsigned i = 0; i < 64 * 64; i += 32)
    aie::store_v(c + i, aie::zeros<int16_t, 32>());
}

extern "C" void multiply_add(const int16_t *a, const int16_t *b, int16_t *c) {
  for (unsigned row = 0; row < 16; row++)
    for (unsigned column = 0; column < 8; column++) {
      int16_t *out = c + (row * 8 + column) * 32;
      aie::mmul<4, 4, 8, int16_t, int16_t> sum(aie::load_v<32>(out));
      for (unsigned k = 0; k < 16; k++)
        sum.mac(aie::load_v<16>(a + (row * 16 + k) * 16), aie::load_v<32>(b + (k * 8 + column) * 32));
      aie::store_v(out, sum.to_vector<int16_t>());
    }
}
"#;

fn list(count: usize, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect::<Vec<_>>().join(", ")
}

fn fifo(name: &str, from: &str, pattern: &[(usize, usize)], to: &str, of: &str) -> String {
    let step = |it: usize| format!("<size = {}, stride = {}>", pattern[it].0, pattern[it].1);
    let pattern = match pattern.len() {
        0 => String::new(),
        count => format!(" dimensionsToStream [{}]", list(count, step)),
    };
    format!("aie.objectfifo @{name}({from}{pattern}, {{{to}}}, 2 : i32) : !aie.objectfifo<{of}>\n")
}

/// Each row of cores shares its tiles of A, and each column its tiles of B.
fn fifos(column: usize) -> String {
    let (shim, memory) = (&format!("%shim{column}"), &format!("%memory{column}"));
    let mut text = String::new();
    let mut broadcast = |name: String, pattern: &[_], cores: String| {
        text += &fifo(&format!("in_{name}"), shim, &[], memory, TILE);
        text += &fifo(&name, memory, pattern, &cores, TILE);
        _ = writeln!(text, "aie.objectfifo.link [@in_{name}] -> [@{name}]([] [])");
    };
    if column < ROWS {
        let cores = list(COLUMNS, |it| format!("%core{it}_{column}"));
        broadcast(
            format!("a{column}"),
            &[(16, 256), (16, 4), (4, 64), (4, 1)],
            cores,
        );
    }
    let cores = list(ROWS, |it| format!("%core{column}_{it}"));
    broadcast(
        format!("b{column}"),
        &[(16, 256), (8, 8), (4, 64), (8, 1)],
        cores,
    );
    for row in 0..ROWS {
        let core = format!("%core{column}_{row}");
        text += &fifo(&format!("c{column}_{row}"), &core, &[], memory, TILE);
    }
    let in_rows = [(16, 256), (4, 8), (8, 32), (8, 1)];
    text += &fifo(
        &format!("c{column}"),
        memory,
        &in_rows,
        shim,
        "memref<256x64xi16>",
    );
    let parts = list(ROWS, |it| format!("@c{column}_{it}"));
    text + &format!("aie.objectfifo.link [{parts}] -> [@c{column}]([0, 4096, 8192, 12288] [])\n")
}

fn core(column: usize, row: usize) -> String {
    let depth = SIDE / 64;
    format!(
        "aie.core(%core{column}_{row}) {{
           %zero = arith.constant 0 : index
           %one = arith.constant 1 : index
           %depth = arith.constant {depth} : index
           %forever = arith.constant 9223372036854775807 : index
           scf.for %pass = %zero to %forever step %one {{
             %c = aie.objectfifo.acquire @c{column}_{row}(Produce, 1) : {TILE}
             func.call @clear(%c) : ({TILE}) -> ()
             scf.for %k = %zero to %depth step %one {{
               %a = aie.objectfifo.acquire @a{row}(Consume, 1) : {TILE}
               %b = aie.objectfifo.acquire @b{column}(Consume, 1) : {TILE}
               func.call @multiply_add(%a, %b, %c) : ({TILE}, {TILE}, {TILE}) -> ()
               aie.objectfifo.release @a{row}(Consume, 1)
               aie.objectfifo.release @b{column}(Consume, 1)
             }}
             aie.objectfifo.release @c{column}_{row}(Produce, 1)
           }}
           aie.end
         }}\n"
    )
}

fn sequence() -> String {
    let matrix = format!("memref<{SIDE}x{SIDE}xi16>");
    let mut text =
        format!("aie.runtime_sequence(%a : {matrix}, %b : {matrix}, %c : {matrix}) {{\n");
    let transfer = |id: usize, fifo: String, offset: usize, pattern: [[usize; 4]; 2]| {
        let (buffer, [sizes, strides]) = (["%a", "%b", "%c"][id], pattern);
        format!(
            "aiex.npu.dma_memcpy_nd({buffer}[0, 0, 0, {offset}]{sizes:?}{strides:?}) \
             {{id = {id} : i64, metadata = @{fifo}}} : {matrix}\n"
        )
    };
    let (across, width) = (SIDE / 64 / COLUMNS, 64 * COLUMNS);
    let tiles = [across, SIDE / 64, 64, 64];
    for top in (0..SIDE).step_by(64 * ROWS) {
        for row in 0..ROWS {
            let offset = (top + 64 * row) * SIDE;
            text += &transfer(0, format!("in_a{row}"), offset, [tiles, [0, 64, SIDE, 1]]);
        }
        for column in 0..COLUMNS {
            let (left, down) = (64 * column, [width, 64 * SIDE, SIDE, 1]);
            text += &transfer(1, format!("in_b{column}"), left, [tiles, down]);
            let pattern = [[1, across, 64 * ROWS, 64], [0, width, SIDE, 1]];
            text += &transfer(2, format!("c{column}"), top * SIDE + left, pattern);
        }
        text.extend((0..COLUMNS).map(|it| format!("aiex.npu.dma_wait {{symbol = @c{it}}}\n")));
    }
    text + "}\n"
}

fn design() -> String {
    let cores = || (0..COLUMNS).flat_map(|column| (0..ROWS).map(move |row| (column, row)));
    let mut text = String::from("module { aie.device(npu2) {\n");
    for it in 0..COLUMNS {
        _ = writeln!(
            text,
            "%shim{it} = aie.tile({it}, 0)\n%memory{it} = aie.tile({it}, 1)"
        );
    }
    for (column, row) in cores() {
        _ = writeln!(
            text,
            "%core{column}_{row} = aie.tile({column}, {})",
            row + 2
        );
    }
    text.extend((0..COLUMNS).map(fifos));
    let link = r#"attributes {link_with = "gemm.o"}"#;
    _ = writeln!(text, "func.func private @clear({TILE}) {link}");
    _ = writeln!(
        text,
        "func.func private @multiply_add({TILE}, {TILE}, {TILE}) {link}"
    );
    text.extend(cores().map(|(column, row)| core(column, row)));
    text + &sequence() + "} }\n"
}

/// The time of a launch, and its product.
fn launch(folder: &TempDir, threads: usize, more: &str) -> (Duration, Vec<u8>) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_npu-build"));
    command.args("run --backend=sim design.mlir gemm.cc --json --out=c=c.bin".split(' '));
    command.args(more.split(' '));
    command.env("NPU_BUILD_SIM_THREADS", threads.to_string());
    command.env("NPU_BUILD_CACHE", "cache").current_dir(folder);
    let output = command.output().unwrap();
    let log = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{log}");
    let report: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    let seconds = report["time"]["median_seconds"].as_f64().unwrap();
    let product = fs::read(folder.path().join("c.bin")).unwrap();
    (Duration::from_secs_f64(seconds), product)
}

/// Compares so many threads with one, which must give the same bytes.
fn against_one(what: &str, folder: &TempDir, threads: usize, more: &str, target: Target) {
    let round = |_| {
        let [many, one] = [threads, 1].map(|count| launch(folder, count, more));
        assert!(many.1 == one.1, "{threads} threads give other bytes");
        (many.0, one.0)
    };
    let (many, one): (Vec<_>, Vec<_>) = (0..ROUNDS).map(round).unzip();
    let what = format!("{what}, {threads} threads / 1");
    compare(&what, median(many), median(one), target);
}

/// What the host allows: half the time of a launch that has another beside it, over one alone.
fn hosts_limit(folder: &TempDir) {
    let one = || launch(folder, 1, LARGE).0;
    let round = |_| {
        let shared = thread::scope(|scope| {
            let other = scope.spawn(one);
            (one() + other.join().unwrap()) / 4
        });
        (shared, one())
    };
    let (shared, alone): (Vec<_>, Vec<_>) = (0..ROUNDS).map(round).unzip();
    let what = "2048³ GEMM, each of 2 processes / 1";
    compare(what, median(shared), median(alone), Target::None);
}

fn main() {
    let cpus = thread::available_parallelism().map_or(1, Into::into);
    if cpus < 2 {
        return skip("2048³ GEMM, 2 threads / 1", "there is one CPU");
    }
    let folder = TempDir::new().unwrap();
    let write = |name, bytes: &[u8]| fs::write(folder.path().join(name), bytes).unwrap();
    write("design.mlir", design().as_bytes());
    write("gemm.cc", KERNEL.as_bytes());
    let [a, b] = ["a.bin", "b.bin"].map(|name| {
        let values: Vec<_> = (0..SIDE * SIDE).map(|_| fastrand::i16(-3..4)).collect();
        write(name, bytemuck::cast_slice(&values));
        values
    });

    let (_, expected) = launch(&folder, 1, LARGE);
    for (at, found) in expected.as_chunks().0.iter().enumerate().step_by(997) {
        let terms = (0..SIDE).map(|k| a[at / SIDE * SIDE + k] * b[k * SIDE + at % SIDE]);
        assert_eq!(
            i16::from_le_bytes(*found),
            terms.sum::<i16>(),
            "element {at}"
        );
    }
    against_one("2048³ GEMM", &folder, 2, LARGE, Target::AtMost(0.65));
    hosts_limit(&folder);
    if cpus > 2 {
        against_one("2048³ GEMM", &folder, cpus, LARGE, Target::None);
    }

    write("design.mlir", include_bytes!("../designs/gemm/design.mlir"));
    write("gemm.cc", include_bytes!("../designs/gemm/gemm.cc"));
    let what = "designs/gemm, with small calls";
    against_one(what, &folder, cpus, "--repeat 501", Target::AtMost(1.05));
}
