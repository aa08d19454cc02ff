//! What hardware hides is reported, with the core, the kernel's line and the design's call.

use super::support::{copy_of, floats, one_core, pairwise};
use crate::common::Outcome;

const CALL: &str = "func.call @kernel(%in, %out)";

/// Runs a kernel whose fault is on the first line of `body`.
#[track_caller]
fn fails(body: &str, flags: &str, what: &str) -> Outcome {
    let outcome = one_core(body).simulate(&format!("design.mlir kernel.cc {flags}"));
    (outcome.exits(1)).mentions(&["kernel `kernel` on core (0, 2)", what, "kernel.cc:5", CALL])
}

#[test]
fn a_write_just_past_a_buffer() {
    let sandbox = copy_of("cases/write_past_buffer");
    let mentions = [
        "reverse_block",
        "past the end",
        "@result",
        "bad.cc:5",
        "bad.mlir:17",
    ];
    sandbox
        .simulate("bad.mlir bad.cc")
        .exits(1)
        .mentions(&mentions);
    sandbox.simulate("good.mlir good.cc").succeeds();
}

#[test]
fn a_misaligned_load() {
    let sandbox = copy_of("cases/misaligned_load");
    let mentions = ["drop_first", "misaligned", "multiple of 32", "bad.cc:7"];
    sandbox
        .simulate("bad.mlir bad.cc")
        .exits(1)
        .mentions(&mentions);
    sandbox.simulate("good.mlir good.cc").succeeds();
}

#[test]
fn errors_that_lean_one_way_point_at_the_rounding_mode() {
    let sandbox = copy_of("cases/bf16_rounding_unset");
    let (x, y) = (floats(1, 2048), floats(2, 2048));
    sandbox.write_values("x", &x);
    sandbox.write_values("y", &y);
    sandbox.write_values("sums", &pairwise(&x, &y, |x, y| x + y));
    let run = |name| {
        let data = "--in 0=x --in 1=y --expect 2=sums --ulps 1";
        sandbox
            .simulate(&format!("{name}.mlir {name}.cc {data}"))
            .succeeds()
    };
    run("bad").mentions(&[
        "warning[rounding-bias]",
        "too low",
        "set_rounding",
        "mean error -",
    ]);
    assert!(!run("good").stderr.contains("warning"));
}

#[test]
fn a_write_just_before_a_buffer() {
    fails("out[-1] = in[0];", "", "before the start of").mentions(&["at byte -4"]);
}

#[test]
fn a_vector_load_out_of_bounds() {
    let body = "aie::store_v(out, aie::load_v<16>(in + 64));";
    fails(body, "", "reads out of bounds").mentions(&["bytes at byte 256", "@in"]);
}

#[test]
fn a_null_pointer() {
    fails(
        "*(volatile int *)(long)(in == out) = 1;",
        "",
        "null pointer",
    );
}

#[test]
fn a_division_by_zero() {
    fails(
        "out[0] = in[0] / *(volatile int *)out;",
        "",
        "division by zero",
    );
}

#[test]
fn an_abort_comes_after_what_was_printed() {
    let outcome = fails(r#"printf("got %d words", 64); abort();"#, "", "`abort`");
    assert!(outcome.stderr.contains("got 64 words") && outcome.stdout.is_empty());
}

#[test]
fn an_exit() {
    fails("exit(0);", "", "called `exit`");
}

#[test]
fn a_stack_overflow() {
    let body = "volatile int local[256]; local[in[0] & 1] = 0; kernel(in, out); out[0] = local[0];";
    let outcome = one_core(body).simulate("design.mlir kernel.cc").exits(1);
    outcome.mentions(&["overflowed its stack", CALL]);
}

#[test]
fn a_kernel_that_never_returns() {
    fails(
        "for (;;) *(volatile int *)out = 1;",
        "--timeout 0.3",
        "did not return",
    );
}

#[test]
fn an_intrinsic_that_the_simulator_lacks() {
    fails("out[0] = read_tm(0);", "", "the simulator lacks: read_tm");
}

#[test]
fn without_the_checks_a_stray_write_is_still_found() {
    let outcome = one_core("out[-1] = in[0];").simulate("design.mlir kernel.cc --no-sanitize");
    outcome.exits(1).mentions(&["before the start of", CALL]);
}

#[test]
fn sanitizing_passes_a_sound_design() {
    let outcome = copy_of("samples/eltwise_mul").simulate("design.mlir mul.cc --sanitize");
    assert!(!outcome.succeeds().stderr.contains("warning"));
}

#[test]
fn a_kernel_that_does_not_compile() {
    let outcome = one_core("aie::store_v(out, nothing);").simulate("design.mlir kernel.cc");
    outcome.exits(1).mentions(&["kernel.cc:5:19", "nothing"]);
}

#[test]
fn a_function_that_nothing_defines() {
    let outcome = one_core("void helper(); helper();").simulate("design.mlir kernel.cc");
    outcome
        .exits(1)
        .mentions(&["`helper", "nothing defines", "kernel.cc:5"]);
}

#[test]
fn a_missing_file_or_a_syntax_error() {
    let sandbox = one_core("");
    let refuses = |words, why| sandbox.simulate(words).exits(1).mentions(why);
    refuses("other.mlir kernel.cc", &["other.mlir", "No such file"]);
    refuses("design.mlir other.cc", &["other.cc", "No such file"]);
    refuses("design.mlir", &["kernel.o", "design.mlir:8"]);
    sandbox.write("cut.mlir", &sandbox.read("design.mlir")[..400]);
    refuses("cut.mlir kernel.cc", &["cut.mlir:"]);
}

#[test]
fn a_missing_compiler_is_a_missing_tool() {
    let sandbox = one_core("");
    let mut command = sandbox.command(["run", "--backend=sim", "design.mlir", "kernel.cc"]);
    Outcome::of(command.env("CXX", "/no/such/c++"))
        .exits(3)
        .mentions(&["/no/such/c++", "CXX"]);
    Outcome::of(command.env_remove("CXX").env("PATH", ""))
        .exits(3)
        .mentions(&["install g++"]);
}
