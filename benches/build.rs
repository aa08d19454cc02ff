//! Builds against Peano and aiecc run by hand, and how they grow with the number of kernels.
//!
//! Needs mlir-aie 1.4.1 or later in `MLIR_AIE_INSTALL_DIR`, Peano in `PEANO_INSTALL_DIR`, and
//! xclbinutil on `PATH`.

mod common;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use common::{Target, compare, median, race, skip, time};
use tempfile::TempDir;

const ROUNDS: usize = 9;

/// What IRON's own Makefiles and JIT give Peano.
const KERNEL_FLAGS: &str = "--target=aie2p-none-unknown-elf -std=c++20 -O2 -DNDEBUG \
    -D__AIE_API_AIE_ADF_HPP__ -ffunction-sections -fdata-sections -w -c";
const AIECC_FLAGS: &str = "--get-xclbin --get-npu-insts --xclbin-name=final.xclbin \
    --npu-insts-name=insts.bin --tmpdir=prj --no-progress";

/// Peano's intrinsics for aie2p have 67,000 lines, and aie_api 75,000 for this architecture.
const HEADER_LINES: usize = 142_000;

/// Only Peano is given this macro. The host's compiler never reads Peano's headers, or AMD's aie_api.
const LARGE_API: &str = r#"#pragma once
#include <aie_api/aie.hpp>
#ifdef __AIE_API_AIE_ADF_HPP__
#include "parts.h"
#endif
"#;

/// Inline functions and templates, for a compiler that stands in for Peano to parse.
fn large_header() -> String {
    let part = |n| {
        format!(
            "inline __attribute__((always_inline)) int intrinsic{n}(int a, int b, int sign) {{
               int control = (sign & 1) << {n} % 8 | {n} % 5;
               return a * b + control;
             }}
             template <class T, unsigned Lanes> struct operation{n} {{
               static T run(const T (&in)[Lanes]) {{
                 if constexpr (Lanes == 16) return intrinsic{n}(in[0], in[1], T(-1) < 0);
                 else return in[Lanes - 1];
               }}
             }};\n"
        )
    };
    (0..HEADER_LINES / 10).map(part).collect()
}

/// A design whose core calls one function of each kernel.
struct Project {
    folder: TempDir,
    kernels: Vec<String>,
}

impl Project {
    fn new(kernels: usize, header: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let kernels: Vec<_> = (0..kernels).map(|index| format!("k{index}")).collect();
        let (mut declarations, mut calls) = (String::new(), String::new());
        for (index, name) in kernels.iter().enumerate() {
            let source = format!(
                "#include <{header}>\nextern \"C\" void {name}(int32_t *x) {{ x[{index}] += 1; }}\n"
            );
            fs::write(folder.path().join(format!("{name}.cc")), source).unwrap();
            declarations += &format!(
                "func.func private @{name}(memref<64xi32>) attributes {{link_with = \"{name}.o\"}}\n"
            );
            calls += &format!("func.call @{name}(%data) : (memref<64xi32>) -> ()\n");
        }
        let core = format!(
            "%worker = aie.tile(0, 2)\n%data = aie.buffer(%worker) : memref<64xi32>\n{declarations}\
             aie.core(%worker) {{\n{calls}aie.end\n}}\naie.runtime_sequence"
        );
        let passthrough = include_str!("../tests/data/samples/passthrough_npu2/design.mlir");
        let design = passthrough.replace("aie.runtime_sequence", &core);
        fs::write(folder.path().join("design.mlir"), design).unwrap();
        Self { folder, kernels }
    }

    fn build(&self, cache: &Path) {
        let mut command = Command::new(env!("CARGO_BIN_EXE_npu-build"));
        command.env_remove("NPU_BUILD_HEADER_CACHE");
        self.run(command.args([".", "-I."]).env("NPU_BUILD_CACHE", cache));
    }

    /// Makes every step miss, as an edit to each kernel would.
    fn edit(&self) {
        for name in &self.kernels {
            let path = self.folder.path().join(format!("{name}.cc"));
            let source = fs::read_to_string(&path).unwrap();
            let (head, _) = source.split_once("+=").unwrap();
            fs::write(path, format!("{head}+= {}; }}\n", fastrand::i32(..))).unwrap();
        }
    }

    fn build_by_hand(&self, mlir_aie: &Path, peano: &Path) {
        for name in &self.kernels {
            let mut clang = Command::new(peano.join("bin/clang++"));
            clang
                .args(KERNEL_FLAGS.split(' '))
                .args(["-I.", "-I"])
                .arg(mlir_aie.join("include"));
            self.run(clang.args([&format!("{name}.cc"), "-o", &format!("{name}.o")]));
        }
        let mut aiecc = Command::new(mlir_aie.join("bin/aiecc"));
        self.run(
            aiecc
                .args(AIECC_FLAGS.split(' '))
                .arg("--peano")
                .arg(peano)
                .arg("design.mlir"),
        );
    }

    fn run(&self, command: &mut Command) {
        let output = command.current_dir(self.folder.path()).output().unwrap();
        assert!(
            output.status.success(),
            "{command:?}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
    }
}

fn main() {
    let folder = |name| env::var_os(name).map(PathBuf::from);
    let (Some(mlir_aie), Some(peano)) =
        (folder("MLIR_AIE_INSTALL_DIR"), folder("PEANO_INSTALL_DIR"))
    else {
        return skip(
            "cold builds",
            "set MLIR_AIE_INSTALL_DIR and PEANO_INSTALL_DIR",
        );
    };
    let cache = TempDir::new().unwrap();
    let cache = cache.path();

    // A Peano that has no intrinsics of its own is another clang, and has only small headers.
    let mut files = walkdir::WalkDir::new(peano.join("lib/clang"))
        .into_iter()
        .flatten();
    let is_real = files.any(|it| it.file_name() == "aie2pintrin.h");
    for kernels in [1, 4] {
        let project = Project::new(
            kernels,
            if is_real {
                "aie_api/aie.hpp"
            } else {
                "large.h"
            },
        );
        fs::write(project.folder.path().join("large.h"), LARGE_API).unwrap();
        fs::write(project.folder.path().join("parts.h"), large_header()).unwrap();
        let edited = || {
            project.edit();
            project.build(cache);
        };
        // The second build precompiles the headers.
        (0..2).for_each(|_| edited());
        let (ours, peer) = race(ROUNDS, edited, || project.build_by_hand(&mlir_aie, &peano));
        let what = format!("build after an edit, kernels: {kernels} / by hand");
        compare(&what, ours, peer, Target::AtMost(0.7));
    }

    // Only the very first build hashes and probes the tools.
    let project = Project::new(1, "aie_api/aie.hpp");
    let first = || project.build(TempDir::new().unwrap().path());
    let (ours, peer) = race(ROUNDS, first, || project.build_by_hand(&mlir_aie, &peano));
    compare(
        "first build, with new tools / by hand",
        ours,
        peer,
        Target::None,
    );

    let [few, many] = [5, 50].map(|kernels| {
        let project = Project::new(kernels, "stdint.h");
        project.edit();
        let cold = time(|| project.build(cache));
        (
            cold,
            median((0..ROUNDS).map(|_| time(|| project.build(cache)))),
        )
    });
    compare(
        "cold build, 50 kernels / 5",
        many.0,
        few.0,
        Target::AtMost(10.0),
    );
    compare("hit, 50 kernels / 5", many.1, few.1, Target::AtMost(10.0));
}
