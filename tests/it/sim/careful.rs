//! What a run finds with no flag, and what it lets pass as hardware would.

use std::fs;

use npu_build::{Artifact, Design, Result, Session, Target, Toolchain};

use super::support::{design_text, one_core, project};
use crate::common::{Outcome, Sandbox, data};

/// Runs one_core.mlir on the numbers from 0 up, and gives the first object of the output.
fn run(sandbox: &Sandbox, flags: &str) -> (Outcome, Vec<i32>) {
    sandbox.write_values("x", &(0..256).collect::<Vec<i32>>());
    let outcome = sandbox.simulate(&format!("design.mlir kernel.cc --in 0=x --out 1=y {flags}"));
    let saved = sandbox.path("y").exists();
    let output = saved.then(|| sandbox.read_values("y")[..64].to_vec());
    (outcome, output.unwrap_or_default())
}

/// The body of a kernel that sets each `out[i]`, after `setup`.
fn each(setup: &str, value: &str) -> String {
    format!("{setup} for (int i = 0; i < 64; ++i) out[i] = {value};")
}

#[track_caller]
fn fails(body: &str, mentions: &[&str]) -> Sandbox {
    let sandbox = one_core(body);
    let outcome = run(&sandbox, "").0.exits(1);
    outcome.mentions(mentions).mentions(&["kernel.cc:5"]);
    sandbox
}

#[track_caller]
fn warns(body: &str, mentions: &[&str]) -> Vec<i32> {
    let (outcome, output) = run(&one_core(body), "");
    outcome.succeeds().mentions(mentions);
    output
}

#[track_caller]
fn is_quiet((outcome, output): (Outcome, Vec<i32>)) -> Vec<i32> {
    let outcome = outcome.succeeds();
    assert!(!outcome.stderr.contains("warning"), "{}", outcome.stderr);
    output
}

#[test]
fn a_stray_update_fails_whichever_byte_it_changes() {
    for (element, step) in [("float", "1.0f"), ("int", "256")] {
        let update = format!("static {element} h[16]; h[in[16] & 31] += {step};");
        fails(&each(&update, "h[i % 16]"), &["error[out-of-bounds]"]);
    }
}

#[test]
fn a_memcpy_is_checked_where_the_compiler_fortifies_it_by_default() {
    let copy = "static int to[1024], from[8] = {1}, next[1024] = {2}, last[1024] = {3}; \
        ++from[1], ++next[1], ++last[1]; memcpy(to, from, 2048 + in[0]);";
    let sandbox = one_core(&each(copy, "to[i] + next[i] + last[i]"));
    sandbox.write_values("x", &[0; 256]);
    let mut command = sandbox.command([
        "run",
        "--backend=sim",
        "design.mlir",
        "kernel.cc",
        "--in=0=x",
    ]);
    Outcome::of(command.env("CXX", "g++ -D_FORTIFY_SOURCE=3"))
        .exits(1)
        .mentions(&["error[out-of-bounds]", "kernel.cc:5"]);
}

#[test]
fn a_stray_read_that_reaches_an_output_fails() {
    let said = ["error[out-of-bounds]", "reaches an output"];
    let sandbox = fails(&each("", "in[i + 1]"), &said);
    assert_eq!(is_quiet(run(&sandbox, "--allow out-of-bounds"))[62], 63);
    is_quiet(run(&sandbox, "--no-sanitize"));

    // Only a value above all the real ones shows.
    fails(&each("", "in[i - 1] > 1000"), &["before the start"]);
    let table = "static const int table[4] = {1, 2, 3, 5};";
    fails(&each(table, "table[in[i] % 5]"), &["local or static"]);
    let local = "int local[4] = {in[0], in[1], in[2], in[3]};";
    fails(&each(local, "local[in[i] % 5]"), &["local or static"]);
}

#[test]
fn accesses_that_the_host_could_gather_or_mask_are_checked_too() {
    let through_a_local = |value| {
        let fill = format!("int x[64]; for (int i = 0; i < 64; ++i) x[i] = {value};");
        each(&fill, "x[i]")
    };
    let said = ["error[out-of-bounds]", "reads"];
    fails(&through_a_local("in[in[i] % 64 + 1]"), &said);
    fails(&through_a_local("in[i] > 5 ? in[i + 1] : 0"), &said);
    let mark = "static int t[60]; for (int i = 0; i < 64; ++i) if (in[i] > 5) t[i] = 1;";
    fails(&each(mark, "t[i % 60]"), &["writes out of bounds"]);
}

#[test]
fn a_stray_read_whose_value_is_dropped_is_a_warning() {
    let sandbox = one_core(&each("volatile int *v = in;", "(v[i + 1], v[i])"));
    let (outcome, output) = run(&sandbox, "--repeat 3");
    let outcome = outcome.succeeds().mentions(&["reaches no output"]);
    assert_eq!(outcome.stderr.matches("warning[stray-read]").count(), 1);
    assert_eq!(output[63], 63);
    is_quiet(run(&sandbox, "--allow stray-read"));
}

#[test]
fn of_two_stray_reads_the_one_that_matters_is_blamed() {
    let body = "volatile int *v = in; v[70];\n".to_owned() + &each("", "v[i + 1]");
    let outcome = run(&one_core(&body), "").0.exits(1);
    assert!(!outcome.mentions(&["kernel.cc:6"]).stderr.contains("cc:5"));
}

#[test]
fn other_data_can_make_a_stray_read_matter() -> Result<()> {
    let sandbox = one_core(&each("", "in[i + 1] * in[0]"));
    let design = Design::open(sandbox.path("design.mlir"))?.kernel(sandbox.path("kernel.cc"));
    let toolchain = Toolchain::from_env().no_cache();
    let session = Session::simulator();
    let program = session.load(&toolchain.build(&design, Target::Simulator)?)?;
    let mut output = session.alloc::<i32>(256)?;
    program.run((&session.upload(&[0; 256])?, &mut output))?;
    let error = program.run((&session.upload(&[1; 256])?, &mut output));
    assert_eq!(
        error.unwrap_err().diagnostics()[0].code(),
        Some("out-of-bounds")
    );
    Ok(())
}

#[test]
fn a_stray_write_to_a_variable_fails() {
    let said = ["writes out of bounds of a local or static variable"];
    for storage in ["", "static"] {
        let count = format!("{storage} int n[4] = {{}}; for (int i = 0; i < 5; ++i) ++n[in[i]];");
        fails(&each(&count, "n[i % 4]"), &said);
    }
    let wide = "alignas(64) int few[2]; aie::store_v(few, aie::load_v<32>(in));";
    fails(&each(wide, "few[in[i] % 2]"), &said);
}

#[test]
fn statics_that_the_compiler_does_not_pad_are_checked_too() {
    let said = ["out of bounds of a local or static variable"];
    fails(
        &each("static const int t[16] = {1, 2};", "t[in[i] % 16 - 1]"),
        &said,
    );
    fails(
        &each("static short t[5] = {1};", "t[in[i] % 2 * 200]++"),
        &said,
    );
    fails(
        &each("alignas(128) static int t[16];", "t[in[i] % 17]++"),
        &said,
    );

    let kernel = "template <int N> char count(int i) { static char n[N]; return ++n[i]; }
        extern \"C\" void kernel(int *in, int *out) {
          for (int i = 0; i < 64; ++i) out[i] = count<SIZE>(in[i] % 14); }";
    let sandbox = project("one_core", kernel);
    run(&sandbox, "-DSIZE=13").0.exits(1).mentions(&said);
    assert_eq!(is_quiet(run(&sandbox, "-DSIZE=14"))[13..15], [1, 2]);
}

#[test]
fn a_misaligned_access_to_a_static_fails_or_else_drops_the_low_bits() {
    let body = "alignas(64) static struct { int n, v[31]; } s = {7, {8}}; s.v[30] = in[0];";
    let body = body.to_owned()
        + "for (int i = 0; i < 64; i += 16) aie::store_v(out + i, aie::load_v<16>(s.v));";
    let sandbox = fails(&body, &["misaligned vector load", "at byte 4"]);
    let output = is_quiet(run(&sandbox, "--allow misaligned-access"));
    assert_eq!(output[..2], [7, 8]);
}

#[test]
fn a_buffer_is_as_aligned_as_its_address() {
    let kernel = "#include <aie_api/aie.hpp>\nextern \"C\" void step(int *x, int *y) {
        for (int i = 0; i < 64; i += 16) aie::store_v(y + i, aie::load_v<16>(x + i)); }";
    let sandbox = project("pinned_buffer", kernel);
    let outcome = run(&sandbox, "").0.exits(1);
    outcome.mentions(&["@scratch", "address 8224", "multiple of 64"]);
    sandbox.write(
        "design.mlir",
        design_text("pinned_buffer").replace("8224", "8256"),
    );
    is_quiet(run(&sandbox, ""));
}

#[test]
fn an_unset_local_is_named_and_is_not_zero() {
    let output = warns(
        &each("int sum;", "sum += in[i]"),
        &["warning[unset-local]", "sum"],
    );
    assert_ne!(output[0], 0);
}

#[test]
fn an_array_that_is_partly_unset() {
    let half = "int a[64]; for (int i = 0; i < 32 * (in[1] - in[0]); ++i) a[i] = in[i];";
    let (outcome, output) = run(&one_core(&each(half, "a[in[i] % 64]")), "");
    assert_ne!(output[63], 0);
    // clang fills it with a byte that real data often has.
    if !std::env::var("CXX").is_ok_and(|it| it.contains("clang")) {
        outcome.mentions(&["warning[unset-local]", "outputs depend", "kernel.cc:5"]);
    }
}

#[test]
fn a_failed_assert() {
    let body = each("assert(in[1] == 2);", "in[i]");
    let sandbox = fails(&body, &["error[failed-assert]", "`assert(in[1] == 2)`"]);
    assert_eq!(is_quiet(run(&sandbox, "--allow failed-assert"))[5], 5);
}

#[test]
fn a_loop_keeps_its_promise() {
    let kernel = "#include <aie_kernel_utils.h>
        extern \"C\" void kernel(int *in, int *out) {
          int i = 0;
          #pragma clang loop min_iteration_count(LEAST)
          while (i < in[2] - in[0]) out[i++] = 1;
          if (in) AIE_LOOP_RANGE(1, MOST) AIE_LOOP_UNROLL(2) for (; i < 64; ++i) out[i] = 2; else out[0] = 3;
        }";
    let sandbox = project("one_core", kernel);
    assert_eq!(
        is_quiet(run(&sandbox, "-DLEAST=2 -DMOST=62"))[..3],
        [1, 1, 2]
    );
    let outcome = run(&sandbox, "-DLEAST=4*4 -DMOST=62").0.exits(1);
    outcome.mentions(&[
        "error[loop-count]",
        "2 iterations",
        "at least 16",
        "kernel.cc:5",
    ]);
    let outcome = run(&sandbox, "-DLEAST=2 -DMOST=61").0;
    outcome.mentions(&["[loop-count]", "62 iterations", "at most 61", "kernel.cc:6"]);
    is_quiet(run(&sandbox, "-DLEAST=4*4 -DMOST=62 --allow loop-count"));
}

#[test]
fn every_form_of_loop_is_counted() {
    for form in [
        "do ++*out; while (++n < 3);",
        "for (int it : three) *out += it;",
        "for (;;) if (++n == 3) break;",
    ] {
        let setup = "int n = 0, three[3] = {}; _Pragma(\"clang loop min_iteration_count(4)\")";
        fails(&format!("{setup} {form}"), &["3 iterations", "at least 4"]);
    }
}

#[test]
fn an_object_that_is_sent_partly_unwritten() {
    let said = [
        "warning[unwritten-object]",
        "128 of the 256",
        "from byte 4",
        "@out",
    ];
    warns("for (int i = 0; i < 64; i += 2) out[i] = 1;", &said);
}

#[test]
fn a_result_that_holds_only_on_fresh_memory() {
    let said = ["warning[fresh-memory]", "kernel.cc:5", "@out"];
    assert_eq!(warns(&each("", "out[i] + in[i]"), &said)[9], 9);
    // A read that is then dropped is nothing to speak of.
    is_quiet(run(&one_core(&each("*(volatile int *)out;", "in[i]")), ""));
}

#[test]
fn a_rounding_mode_that_another_kernel_leaves() {
    let kernels = "#include <aie_api/aie.hpp>
        extern \"C\" void square(const bfloat16 *x, bfloat16 *y) { FIRST;
          aie::store_v(y, aie::mul_square(aie::load_v<64>(x)).to_vector<bfloat16>()); }
        extern \"C\" void damp(bfloat16 *) { aie::set_rounding(aie::rounding_mode::conv_even); }";
    let sandbox = project("two_kernels", kernels);
    let outcome = sandbox
        .simulate("design.mlir kernel.cc -DFIRST=")
        .succeeds();
    outcome.mentions(&["warning[leaked-mode]", "`square`", "rounding", "`damp`"]);
    let own = "design.mlir kernel.cc -DFIRST=aie::set_rounding(aie::rounding_mode::floor)";
    is_quiet((sandbox.simulate(own), Vec::new()));
}

/// two_devices.mlir, whose first core calls `@last` after each object. Each launch reloads it.
fn reloaded(first: &str, last: &str) -> Outcome {
    let kernels = format!(
        "#include <aie_api/aie.hpp>
        extern \"C\" void count_calls(int *in, int *out, int *kept) {{ {first} }}
        extern \"C\" void last(int *kept) {{ {last} }}
        extern \"C\" void add_kept(int *, int *out, int *kept) {{
          for (int i = 0; i < 4; ++i) out[i] = kept[i]; }}"
    );
    let (declare, release) = ("func.func private @count_calls", "release @out(Produce, 1)");
    let declaration =
        "func.func private @last(memref<4xi32>) attributes {link_with = \"kernel.o\"}";
    let call = "func.call @last(%kept) : (memref<4xi32>) -> ()";
    let design = design_text("two_devices")
        .replacen(declare, &format!("{declaration}\n{declare}"), 1)
        .replacen(release, &format!("{release}\n{call}"), 1);
    let sandbox = project("two_devices", &kernels);
    sandbox.write("design.mlir", design);
    sandbox.simulate("design.mlir kernel.cc --repeat 3")
}

#[test]
fn a_reload_frees_the_stack_of_a_blocked_kernel() {
    let first = "volatile int all[128]; for (int i = 0; i < 128; ++i) all[i] = in[i % 4];
        for (int i = 0; i < 4; ++i) kept[i] = out[i] = all[i];";
    let last = "volatile int a[2] = {}, b[2] = {}, c[2] = {};
        kept[a[*kept & 1] + b[*kept & 1] + c[*kept & 1]] += get_ss_int();";
    is_quiet((reloaded(first, last), Vec::new()));
}

#[test]
fn a_reload_resets_the_rounding_mode() {
    let first = "aie::accum<acc64, 16> sums(aie::broadcast<int, 16>(*in | 1));
        for (int i = 0; i < 4; ++i) kept[i] = out[i] = sums.to_vector<int>(1)[i];";
    let last = "aie::set_rounding(aie::rounding_mode::ceil);";
    let outcome = reloaded(first, last).succeeds();
    assert!(
        !outcome.stderr.contains("unrepeatable"),
        "{}",
        outcome.stderr
    );
}

#[test]
fn long_has_32_bits() {
    let body = each(
        "const unsigned long big = 1L << 30;",
        "(big * in[i] >> 30) + (INT64_C(1) << 40 >> 36)",
    );
    let output = warns(&body, &["warning[long-width]", "32 bits", "kernel.cc:5"]);
    assert_eq!(output[3..6], [19, 16, 17]);

    let sized = "template <class T, unsigned long N> void fill(T *to) { for (T i = 0; i < N; ++i) to[i] = i; }
        extern \"C\" void kernel(int *, int *out) { fill<int, 64>(out); }";
    is_quiet(run(&project("one_core", sized), ""));
}

#[test]
fn a_shift_takes_a_signed_count() {
    let body = "const int less = -in[1] + in[0], two = -2 * less; int8_t small = 64; small <<= less;
        const int values[] = {1 << less, 8 << less, 8 >> less, -8 >> two, -8 << less, -8 >> 20 * two,
                              1 << 16 * two, 1 << -1, small, int(1ull << 20 * two >> 38), 3 << two + 1};";
    let output = is_quiet(run(&one_core(&each(body, "values[i % 11]")), ""));
    assert_eq!(
        output[..11],
        [0, 4, 16, -2, 0x7fff_fffc, -1, 0, 0, 32, 4, 24]
    );
}

#[test]
fn in_c_such_a_shift_is_refused_by_name() {
    let sandbox = one_core("");
    sandbox.write(
        "kernel.c",
        "void kernel(int *in, int *out) { *out = 1 << (*in | -2); }",
    );
    let outcome = sandbox.simulate("design.mlir kernel.c").exits(1);
    outcome.mentions(&["shift by a negative", "kernel.c:1"]);
}

#[test]
fn a_pointer_fits_32_bits() {
    let setup =
        "int local[2] = {in[0], 100}; const uint32_t a = (uint32_t)in, b = (uint32_t)local;";
    let body = each(setup, "((int *)a)[i] + *(int *)(b + 4)");
    assert_eq!(is_quiet(run(&one_core(&body), ""))[7], 107);
    // No other error is let through with it.
    let sandbox = one_core("*out = (uint32_t)in; int *wrong = 1;");
    run(&sandbox, "").0.exits(1);
}

#[test]
fn the_checks_work_with_little_address_space() {
    let sandbox = one_core(&each("", "in[i + 1]"));
    let model = sandbox.command(["run", "--backend=sim", "design.mlir", "kernel.cc"]);
    let mut limited = super::hosts::in_sandbox(&sandbox, "sh".as_ref());
    limited.args(["-c", r#"ulimit -v 8000000 && exec "$@""#, "sh"]);
    let outcome = Outcome::of(limited.arg(model.get_program()).args(model.get_args()));
    outcome.exits(1).mentions(&["reaches an output"]);
}

/// tests/data/sim/abi1 has a record of the first release, and a library's source for its ABI.
#[test]
fn an_artifact_of_the_first_abi_still_runs() -> Result<()> {
    let sandbox = Sandbox::new();
    let (library, mut compiler) = (sandbox.path("k.so"), std::process::Command::new("g++"));
    compiler
        .args(["-shared", "-fPIC"])
        .arg(data("sim/abi1/kernel.cc"));
    Outcome::of(compiler.arg("-o").arg(&library)).succeeds();
    let digest = Outcome::of(std::process::Command::new("sha256sum").arg(&library)).stdout;
    let record = fs::read_to_string(data("sim/abi1/design.json")).unwrap();
    let record = record.replace("DIGEST", &digest[..64]);
    let artifact = Artifact::from_bytes(record.as_bytes(), &[&fs::read(library).unwrap()])?;

    let session = Session::simulator();
    let (program, mut output) = (session.load(&artifact)?, session.alloc::<i32>(256)?);
    program.run((&session.upload(&[0; 256])?, &mut output))?;
    assert_eq!(output.read()?[0], 256);
    let error = program.run((&session.upload(&[1; 256])?, &mut output));
    let error = error.unwrap_err().to_string();
    assert!(
        error.contains("reads out of bounds, past the end of"),
        "{error}"
    );
    Ok(())
}
