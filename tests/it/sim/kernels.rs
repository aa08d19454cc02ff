//! How kernels are built and called.

use std::io::Write;
use std::process::Stdio;

use super::support::{design_text, each, kernel_with, one_core, project};
use crate::common::Sandbox;

/// Runs on the numbers 0 to 255.
fn output(sandbox: &Sandbox, words: &str) -> Vec<i32> {
    sandbox.write_values("x", &counting());
    (sandbox.simulate(&format!("design.mlir {words} --in x=x --out y=y"))).succeeds();
    sandbox.read_values("y")
}

fn counting() -> Vec<i32> {
    (0..256).collect()
}

fn two_cores(shared: &str, first: &str, second: &str) -> Sandbox {
    let define =
        |name, body| format!("extern \"C\" void {name}(int32_t *in, int32_t *out) {{ {body} }}");
    let (first, second) = (define("first", first), define("second", second));
    project(
        "two_cores",
        &format!("#include <aie_api/aie.hpp>\n{shared}\n{first}\n{second}\n"),
    )
}

#[test]
fn statics_and_modes_are_each_cores_own() {
    let sandbox = two_cores(
        "template <class T> inline T count() { static T calls; return ++calls; }",
        "count<int>(); aie::set_rounding(aie::rounding_mode::conv_even);",
        "out[0] = count<int>(); out[1] = get_rnd();",
    );
    let y = output(&sandbox, "kernel.cc");
    assert!(
        y.chunks(64)
            .map(|it| &it[..2])
            .eq([[1, 0], [2, 0], [3, 0], [4, 0]])
    );
}

#[test]
fn kernels_block_on_streams_and_cascades() {
    let sandbox = two_cores(
        "",
        "for (int i = 0; i < 64; i += 16) put_mcd(*(v16int32 *)(in + i));
         for (int i = 0; i < 64; ++i) put_ms(1000 * in[i]);",
        "for (int i = 0; i < 64; i += 16) *(v16int32 *)(out + i) = get_scd_v16int32();
         for (int i = 0; i < 64; ++i) out[i] += get_ss_int();",
    );
    for seed in ["", "--schedule-seed 1", "--schedule-seed 2"] {
        let y = output(&sandbox, &format!("kernel.cc {seed}"));
        assert_eq!(y, each(&counting(), |x| 1001 * x));
    }
}

#[test]
fn a_seed_exposes_a_race_and_repeats_it() {
    let copy = "for (int i = 0; i < 64; ++i) out[i] = in[i];";
    let sandbox = two_cores("", copy, copy);
    let with = |seed| output(&sandbox, &format!("kernel.cc --schedule-seed {seed}"));
    let usual = output(&sandbox, "kernel.cc");
    let other = (1..20)
        .find(|&seed| with(seed) != usual)
        .expect("a seed that changes the order");
    assert_eq!(with(other), with(other));
}

#[test]
fn scalars_of_every_kind_cross_in_registers_and_on_the_stack() {
    let scalars = [
        ("i8", "int8_t", "-3"),
        ("f32", "float", "2.0"),
        ("i16", "int16_t", "-300"),
        ("bf16", "bfloat16", "-8.0"),
        ("i64", "int64_t", "70000"),
        ("f64", "double", "5.0"),
    ];
    let scalars: Vec<_> = scalars.iter().cycle().take(30).enumerate().collect();
    let list = |item: &dyn Fn(usize, &str, &str, &str) -> String| -> String {
        (scalars
            .iter()
            .map(|&(i, (mlir, c, value))| item(i, mlir, c, value)))
        .collect()
    };
    let types = list(&|_, mlir, _, _| format!(", {mlir}"));
    let call = format!(
        "{}%half = func.call @kernel(%out{}) : (memref<64xi32>{types}) -> f32
        %last = arith.constant 63 : index
        %whole = arith.fptosi %half : f32 to i32
        memref.store %whole, %out[%last] : memref<64xi32>",
        list(&|i, mlir, _, value| format!("%s{i} = arith.constant {value} : {mlir}\n")),
        list(&|i, _, _, _| format!(", %s{i}")),
    );
    let design = design_text("one_core")
        .replace(
            "func.call @kernel(%in, %out) : (memref<64xi32>, memref<64xi32>) -> ()",
            &call,
        )
        .replace(
            "@kernel(memref<64xi32>, memref<64xi32>)",
            &format!("@kernel(memref<64xi32>{types}) -> f32"),
        );
    let sandbox = Sandbox::new();
    sandbox.write("design.mlir", design);
    let parameters = list(&|i, _, c, _| format!(", {c} s{i}"));
    let stores = list(&|i, _, _, _| format!("out[{i}] = float(s{i});"));
    let kernel =
        format!("extern \"C\" float kernel(int *out{parameters}) {{ {stores} return -7.5f; }}");
    sandbox.write("kernel.cc", kernel);

    let y = output(&sandbox, "kernel.cc");
    assert_eq!(y[..30], [-3, 2, -300, -8, 70_000, 5].repeat(5));
    assert_eq!(y[63], -7);
}

#[test]
fn one_source_serves_a_core_twice_under_two_names() {
    let sandbox = one_core("for (int i = 0; i < 64; ++i) out[i] = in[i] * GAIN + 1;");
    let call = "(%out, %out) : (memref<64xi32>, memref<64xi32>) -> ()";
    let declaration = r#"(memref<64xi32>, memref<64xi32>) attributes {link_with = "again.o"}"#;
    let design = design_text("one_core")
        .replace(
            "aie.core(",
            &format!("func.func private @again{declaration}\naie.core("),
        )
        .replace(
            "aie.objectfifo.release @in",
            &format!("func.call @again{call}\naie.objectfifo.release @in"),
        );
    sandbox.write("design.mlir", design);
    sandbox.write_values("x", &counting());
    let kernels = [
        "--kernel=kernel.cc -DGAIN=2 -o kernel.o",
        "--kernel=kernel.cc -DGAIN=10 -o again.o --rename kernel=again",
    ];
    let words = ["design.mlir", "--in=x=x", "--out=y=y"]
        .into_iter()
        .chain(kernels);
    sandbox.simulate_with(words).succeeds();
    assert_eq!(
        sandbox.read_values::<i32>("y"),
        each(&counting(), |x| 20 * x + 11)
    );
}

#[test]
fn a_c_kernel_in_an_awkward_folder() {
    let sandbox = project("one_core", "");
    let source = "\u{feff}#include <stdint.h>\r\nvoid kernel(int32_t *new, int32_t *out) { out[64] = *new; }\r\n";
    sandbox.write("mes é, $x/kernel.c", source);
    let outcome = sandbox.simulate_with(["design.mlir", "mes é, $x/kernel.c"]);
    outcome
        .exits(1)
        .mentions(&["past the end", "mes é, $x/kernel.c:2"]);
}

#[test]
fn a_kernel_is_compiled_again_only_when_it_changes() {
    let sandbox = project(
        "one_core",
        &format!("#include <gain.h>\n{}", kernel_with("*out = GAIN;")),
    );
    sandbox.write("include/gain.h", "#define GAIN 2");
    sandbox.write("include/aie_api/aie.hpp", "#error AMD's headers need Peano");
    let compiles = || {
        let outcome = sandbox
            .simulate("design.mlir kernel.cc -Iinclude --out y=y")
            .succeeds();
        (
            outcome.stderr.contains("Compiling"),
            sandbox.read_values::<i32>("y")[0],
        )
    };
    assert_eq!([compiles(), compiles()], [(true, 2), (false, 2)]);
    sandbox.write("include/gain.h", "#define GAIN 3");
    assert_eq!(compiles(), (true, 3));
}

#[test]
#[ignore = "needs gdb"]
fn gdb_stops_in_the_kernel() {
    let sandbox = one_core(
        "int twice = 2 * in[21]; bfloat16 half = 0.5; auto v = aie::broadcast<bfloat16, 8>(half); auto bytes = aie::broadcast<int8, 16>(65);\nout[0] = twice;",
    );
    sandbox.write_values("x", &counting());
    let mut command = sandbox.command(["run", "design.mlir", "kernel.cc", "--in=x=x", "--gdb"]);
    let piped = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = piped.spawn().unwrap();
    let commands = b"next\nprint twice\nprint half\nprint v\nprint bytes\ndelete\ncontinue\n";
    child.stdin.take().unwrap().write_all(commands).unwrap();
    let ended = child.wait_with_output().unwrap();
    let said = String::from_utf8_lossy(&ended.stderr);
    let values = ["$1 = 42", "$2 = 0.5", "$3 = {0.5, 0.5,", "$4 = {65"];
    assert!(
        ended.status.success() && values.iter().all(|it| said.contains(it)),
        "{said}"
    );
}

#[test]
fn one_letter_macros_that_amds_headers_bear_do_no_harm_to_ours() {
    let sandbox = one_core("out[0] = D * H * W + aie::reduce_add(aie::zeros<int32_t, 16>());");
    let defines: String = "DFGHJLOQWXYZ"
        .chars()
        .map(|it| format!(" -D{it}=3"))
        .collect();
    sandbox
        .simulate(&format!("design.mlir kernel.cc --out 1=y {defines}"))
        .succeeds();
    assert_eq!(sandbox.read_values::<i32>("y")[0], 27);
}

#[test]
fn flags_that_change_the_meaning_reach_the_kernel() {
    let sandbox = one_core("enum Small { one }; out[0] = char(-1); out[1] = sizeof(Small) + MORE;");
    let flags = "--kernel-flag=-funsigned-char --kernel-flag=-fshort-enums";
    let words = format!("design.mlir kernel.cc --out 1=y {flags} --kernel-flag=-Wp,-DMORE=10");
    sandbox.simulate(&words).succeeds();
    assert_eq!(sandbox.read_values::<i32>("y")[..2], [255, 11]);
}

#[test]
#[ignore = "needs gdb"]
fn leaving_gdb_is_no_fault_of_the_kernel() {
    let sandbox = one_core("std::array<int, 1> copy{*in}; *out = copy[0];");
    let outcome = sandbox.simulate("design.mlir kernel.cc --gdb");
    outcome
        .exits(130)
        .mentions(&["the debugger has ended the run"]);
}

#[test]
fn a_signal_that_ends_the_worker_is_no_fault_of_the_kernel() {
    let outcome = one_core(r#"system("kill -TERM $PPID");"#).simulate("design.mlir kernel.cc");
    outcome.exits(130).mentions(&["interrupted"]);
}
