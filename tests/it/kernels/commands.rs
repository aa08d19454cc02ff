//! What `check` and `run` make of kernels that lean on Peano, or that it would not build.

use std::fs;

use super::compiler::Compiler;
use crate::common::{Outcome, Sandbox, data};

/// A design for npu2, and a kernel with `declarations` on line 2 and `body` from line 4 on.
fn project(declarations: &str, body: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let design = fs::read(data("sim/one_core.mlir")).unwrap();
    sandbox.write("design.mlir", design);
    let signature = "extern \"C\" void kernel(int32_t *in, int32_t *out)";
    let source =
        format!("#include <aie_api/aie.hpp>\n{declarations}\n{signature} {{\n{body}\n}}\n");
    sandbox.write("kernel.cc", source);
    sandbox
}

fn npu_build(sandbox: &Sandbox, compiler: Compiler, words: &str) -> Outcome {
    let mut command = sandbox.command(words.split(' '));
    Outcome::of(command.env("CXX", compiler.program()))
}

/// The first `count` numbers that the kernel writes, from the numbers 0 to 63.
fn run(sandbox: &Sandbox, compiler: Compiler, count: usize) -> (Outcome, Vec<i32>) {
    sandbox.write("x", (0..256).flat_map(i32::to_le_bytes).collect::<Vec<_>>());
    let words = "run design.mlir kernel.cc --backend sim --in x=x --out y=y";
    let outcome = npu_build(sandbox, compiler, words).succeeds();
    let bytes = sandbox.read("y");
    let numbers = bytes.chunks(4).map(bytemuck::pod_read_unaligned::<i32>);
    (outcome, numbers.take(count).collect())
}

const CLEAR: &str = "for (int i = 0; i < 64; ++i) out[i] = 0;";

fn refusals_are_one_error_a_line(compiler: Compiler) {
    let sandbox = project(
        "template <class T> auto square(T a) { return aie::mmul<4, 4, 4, int16>().mul(a, a); }",
        "out[0] = square(aie::zeros<int16, 16>()).to_vector<int32>().get(0);
         out[1] = aie::max(aie::zeros<int8, 64>(), 0).get(0);",
    );
    let outcome = npu_build(&sandbox, compiler, "check design.mlir kernel.cc").exits(1);
    outcome.mentions(&["error[refused-by-api]: npu2 has no aie::mmul", "4x4x8"]);

    let outcome = npu_build(
        &sandbox,
        compiler,
        "run design.mlir kernel.cc --backend sim",
    );
    let outcome = (outcome.exits(1)).mentions(&["kernel.cc:2:", "kernel.cc:5:", "int8(0)"]);
    assert_eq!(outcome.stderr.matches("error[").count(), 2);
    assert!(!outcome.stderr.contains(".hpp"), "{}", outcome.stderr);
}

fn bfloat16_is_as_if_built_in(compiler: Compiler) {
    let sandbox = project(
        "#define RELU(x) ((x) > 0 ? (x) : 0)
         template <class T> auto or_one(T x) { return x ? x : 1; }",
        &format!(
            "{CLEAR}
             const bfloat16 one = in[1], big = 256 * one;
             out[0] = one > 2 ? one : 257.0f;
             out[1] = sizeof RELU(one);
             out[2] = sizeof(in[0] ? one * one : in[1] ? 0.5 : one);
             out[3] = or_one(in[1] + 256) + int(or_one(one));
             out[4] = bfloat16(big + one - big);
             #pragma clang loop min_iteration_count(1)
             for (int i = 5; i < 6; ++i) out[i] = in[i];"
        ),
    );
    assert_eq!(run(&sandbox, compiler, 6).1, [257, 2, 8, 258, 1, 5]);
}

#[test]
fn under_gcc_refusals_are_one_error_a_line() {
    refusals_are_one_error_a_line(Compiler::Gcc);
}

#[test]
fn under_gcc_bfloat16_is_as_if_built_in() {
    bfloat16_is_as_if_built_in(Compiler::Gcc);
}

#[test]
#[ignore = "needs clang"]
fn under_clang_both_hold_too() {
    refusals_are_one_error_a_line(Compiler::Clang);
    bfloat16_is_as_if_built_in(Compiler::Clang);
}

#[test]
fn a_kernel_that_needs_the_exact_type_of_a_product_runs_with_a_warning() {
    let sandbox = project(
        "template <class T> T sum(T a, T b) { return a + b; }",
        &format!("{CLEAR} const bfloat16 x = in[3]; out[0] = sum(x * x, x);"),
    );
    let (outcome, numbers) = run(&sandbox, Compiler::Gcc, 1);
    outcome.mentions(&["warning", "after each operator"]);
    assert_eq!(numbers, [12]);
}

#[test]
fn peanos_macros_choose_the_code_and_the_hosts_functions_are_told_of() {
    let sandbox = project(
        "#include <cmath>\n#include \"aie_bank_placement.h\"\nstatic int table[1] AIE_BANK_A = {7};",
        &format!(
            "{CLEAR}
             #if defined(__AIECC__) && defined(__AIE2P__) && !defined(__AIE2__)
             out[0] = __AIE_MODEL_VERSION__ + table[0];
             #endif
             out[1] = aie::exp2(aie::broadcast<float, 16>(in[3])).get(0) + powf(2, 3);
             out[2] = std::exp(float(in[2]));"
        ),
    );
    let (outcome, numbers) = run(&sandbox, Compiler::Gcc, 3);
    let outcome = outcome.mentions(&["missing-c-function", "`expf`", "kernel.cc:11:"]);
    assert_eq!(outcome.stderr.matches("missing-c-function").count(), 1);
    assert_eq!(numbers, [11507, 16, 7]);
}

#[test]
fn a_macro_that_breaks_amds_headers_is_refused() {
    let words = "check design.mlir kernel.cc -DN=64";
    let outcome = npu_build(&project("", CLEAR), Compiler::Gcc, words);
    outcome.exits(1).mentions(&["refused-by-api", "DIM_N"]);
}
