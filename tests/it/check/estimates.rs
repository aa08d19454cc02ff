//! Stack, statics and program memory, as `check`, `run` and `inspect` estimate them.

use serde_json::{Value, json};

use super::edited;
use crate::common::Sandbox;

const DESIGN: &str = include_str!("../../data/sim/one_core.mlir");
/// What that design leaves of its core's memory.
const FREE_BYTES: usize = 65536 - 1024 - 4 * 256;

/// `before` is on line 2 of the kernel, and `body` on line 4.
fn project(before: &str, body: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let head = "extern \"C\" void kernel(int *in, int *out)";
    sandbox.write("design.mlir", DESIGN);
    sandbox.write(
        "kernel.cc",
        format!("#include <stdint.h>\n{before}\n{head} {{\n{body}\n}}\n"),
    );
    sandbox
}

fn estimate(sandbox: &Sandbox, more: &[&str]) -> Value {
    let words = ["inspect", "design.mlir", "kernel.cc", "--json"];
    let report = sandbox.run(words.iter().chain(more)).succeeds().json();
    report["estimates"][0].clone()
}

const CHECK: [&str; 4] = ["check", "design.mlir", "kernel.cc", "--deny=warnings"];

#[test]
fn a_local_array_must_fit_the_stack() {
    let body = "int seen[1024] = {}; for (int i = 0; i < 64; ++i) out[i] = seen[in[i] & 1023]++;";
    let sandbox = project("", body);
    let said = [
        "warning[stack-overflow]",
        "`seen` takes 4096 bytes",
        "kernel.cc:4",
        "stack_size = 4352",
    ];
    sandbox.run(CHECK).exits(1).mentions(&said);
    let run = ["run", "--backend=sim", "design.mlir", "kernel.cc"];
    sandbox.run(run).succeeds().mentions(&said);

    let larger = ("aie.end\n    }", "aie.end\n    } {stack_size = 4352 : i32}");
    sandbox.write("design.mlir", edited(DESIGN, &[larger]));
    sandbox.run(CHECK).succeeds();
}

#[test]
fn the_stack_holds_the_deepest_chain_of_scopes_and_calls() {
    let helper = "template <int N> int pick(int *in) { \
        int a[N] = {}; for (int i = 0; i < 64; ++i) ++a[in[i]]; return a[*in]; } \
        __attribute__((noinline)) int apart(int *in) { return pick<300>(in); }";
    let body = "struct { int *p[50]; } s = {}; int unused[5000]; s.p[*in] = in;
        *out = pick<100>(in) + pick<200>(in + 1) + apart(in) + *s.p[in[1]];";
    let estimate = estimate(&project(helper, body), &[]);
    assert_eq!(
        estimate["stack"],
        json!({"used": 4 * (50 + 200 + 300), "limit": 1024})
    );
}

#[test]
fn vectors_are_in_registers_and_constant_tables_are_statics() {
    let body = "aie::vector<int, 16> v[20]; const int table[500] = {1, 2, 3};
        for (int i = 0; i < *in; ++i) v[i] = aie::load_v<16>(in + 16 * i);
        aie::store_v(out, v[table[in[1]]]);";
    let estimate = estimate(&project("#include <aie_api/aie.hpp>", body), &[]);
    assert_eq!(estimate["stack"]["used"], 0);
    assert_eq!(estimate["statics"], 2000);
}

#[test]
fn statics_must_fit_beside_the_buffers() {
    let sandbox = project("static char seen[BYTES];", "*out = seen[*in]++;");
    let check = |bytes| sandbox.run(CHECK.iter().chain([&&*format!("-DBYTES={bytes}")]));
    check(FREE_BYTES).succeeds();
    check(FREE_BYTES + 1).exits(1).mentions(&[
        "warning[memory-overflow]",
        &format!("{FREE_BYTES} free"),
        "`seen` takes",
        "kernel.cc:2",
    ]);
}

#[test]
fn only_the_statics_that_a_core_reaches_count() {
    let before = "extern const short table[]; int spare[9000]; int other() { return ++spare[1]; } \
        template <int N> int count(int i) { static int n[N]; return ++n[i]; }";
    let sandbox = project(
        before,
        "*out = table[*in] + count<10>(in[1]) + count<10>(in[2]);",
    );
    sandbox.write("table.cc", "extern const short table[700] = {1};");
    assert_eq!(estimate(&sandbox, &["table.cc"])["statics"], 1440);
    let outcome = sandbox.run(["inspect", "design.mlir", "kernel.cc", "table.cc"]);
    let tile = format!("{}/65536", 65536 - FREE_BYTES + 1440);
    outcome
        .succeeds()
        .mentions(&[&tile, "estimated bytes", "0/1024"]);
}

#[test]
fn a_kernel_that_is_too_long() {
    let step = |it| format!("if (in[{it}] > {it}) *out += in[*out] * {it};\n");
    let sandbox = project("", &(0..300).map(step).collect::<String>());
    let said = ["warning[program-overflow]", "and has 16"];
    sandbox.run(CHECK).exits(1).mentions(&said);
}

#[test]
fn a_core_that_is_too_long_needs_no_kernel_to_show() {
    let call = DESIGN.lines().find(|it| it.contains("func.call")).unwrap();
    let sandbox = Sandbox::new();
    sandbox.write(
        "design.mlir",
        edited(DESIGN, &[(call, &[call; 600].join("\n"))]),
    );
    let outcome = sandbox.run(["check", "design.mlir"]).succeeds();
    outcome.mentions(&["warning[program-overflow]"]);
}

#[test]
fn inspect_goes_on_without_a_kernel_that_does_not_compile() {
    let outcome = project("", "nonsense").run(["inspect", "design.mlir", "kernel.cc"]);
    outcome
        .succeeds()
        .mentions(&["are not counted", "2048/65536"]);
}
