//! Runs the programs in `programs/`, which compare the headers with a scalar model on seeded inputs.

use std::process::Command;

use super::compiler::{AIE2, AIE2P, Compiler, prelude};
use crate::common::{Outcome, Sandbox, repository};

fn agrees(program: &str, compiler: Compiler, flags: &[&str]) {
    let sandbox = Sandbox::new();
    let executable = sandbox.path(program);
    let source = repository(&format!("tests/it/kernels/programs/{program}.cc"));
    let mut command = compiler.cxx();
    command
        .args(flags)
        .arg("-Werror")
        .arg("-include")
        .arg(prelude());
    if program == "accesses" {
        compiler.add_checks_on_memory(&mut command, &sandbox);
    }
    Outcome::of(command.arg(source).arg("-o").arg(&executable)).succeeds();
    Outcome::of(&mut Command::new(executable))
        .succeeds()
        .mentions(&["comparisons agree"]);
}

/// Each program runs for one architecture under g++, and for the other under clang.
macro_rules! programs {
    ($($test:ident: $program:literal, $gcc:expr, $clang:expr;)*) => {$(
        mod $test {
            use super::*;

            #[test]
            fn under_gcc() {
                agrees($program, Compiler::Gcc, &$gcc);
            }

            #[test]
            #[ignore = "needs clang"]
            fn under_clang() {
                agrees($program, Compiler::Clang, &$clang);
            }
        }
    )*};
}

const OLDEST_HOST: &str = "-march=x86-64";

programs! {
    integer_arithmetic: "integers", [AIE2], [AIE2P];
    float_arithmetic: "floats", [AIE2], [AIE2P];
    aie2_matrices: "matrices", [AIE2], [AIE2];
    aie2_matrices_without_avx: "matrices", [AIE2, OLDEST_HOST], [AIE2, OLDEST_HOST];
    aie2p_matrices_and_blocks: "matrices", [AIE2P], [AIE2P];
    shuffles_masks_and_iterators: "lanes", [AIE2P], [AIE2];
    functions_and_tables: "functions", [AIE2P], [AIE2];
    checked_accesses: "accesses", [AIE2], [AIE2P];
}

#[test]
fn a_missing_intrinsic_is_an_error_with_its_name() {
    let sandbox = Sandbox::new();
    let kernel = sandbox.write(
        "kernel.cc",
        "v64acc32 f(v64int8 a) { return mul_8x8_8x8(a, a); }",
    );
    let compile = |architecture| {
        let mut command = Compiler::Gcc.cxx();
        command
            .args([architecture, "-fsyntax-only", "-include"])
            .arg(prelude());
        Outcome::of(command.arg(&kernel))
    };
    compile(AIE2P).succeeds();
    compile(AIE2)
        .exits(1)
        .mentions(&["kernel.cc:1", "'mul_8x8_8x8' was not declared"]);
}
