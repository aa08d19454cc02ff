//! `npu-build test`.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use super::support::{one_core, project};
use crate::common::Sandbox;

const DESIGN: &str =
    "[designs.add]\nfile = 'design.mlir'\nkernels = 'kernel.cc'\ndefines = { STEP = 1 }\n";
const RIGHT: &str =
    "[[designs.add.tests]]\nname = 'right'\nin = { x = 'x' }\nexpect = { y = 'y' }\n";

/// Its design adds STEP, and `y` is `x` plus 1.
fn suite(manifest: &str) -> Sandbox {
    let sandbox = one_core("for (int i = 0; i < 64; ++i) out[i] = in[i] + STEP;");
    sandbox.write("npu.toml", manifest);
    sandbox.write_values("x", &Vec::from_iter(0..256));
    sandbox.write_values("y", &Vec::from_iter(1..257));
    sandbox
}

fn outcomes(report: &serde_json::Value) -> Vec<String> {
    let cases = report["cases"].as_array().unwrap().iter();
    cases
        .map(|it| format!("{} {}", it["name"], it["outcome"]).replace('"', ""))
        .collect()
}

#[test]
fn a_broken_case_fails_alone() {
    let case = |name: &str, keys: &str| RIGHT.replace("right", name) + keys + "\n";
    let cases = [
        case("wrong", "defines = { STEP = 2 }"),
        case("typo", "atoll = 1"),
        case("missing", "").replace("'x'", "'gone'"),
        case("empty", "").replace("expect", "scalars"),
        case("right", ""),
    ];
    let sandbox = suite(&(DESIGN.to_owned() + &cases.concat()));
    let outcome = sandbox.run(["test", "--json"]).exits(1);
    let outcome = outcome.mentions(&[
        "are 1 too high",
        "did you mean `atol`?",
        "gone",
        "does not say what is right",
    ]);
    assert_eq!(
        outcomes(&outcome.json()),
        [
            "wrong failed",
            "typo failed",
            "missing failed",
            "empty failed",
            "right passed"
        ]
    );
    sandbox
        .run(["test", "::right"])
        .succeeds()
        .mentions(&["1 passed on the simulator, 0 failed"]);
    sandbox
        .run(["test", "nothing"])
        .exits(2)
        .mentions(&["add::right"]);
    sandbox.run(["check"]).succeeds();
}

#[test]
fn cases_under_a_misspelt_key_do_not_pass_unseen() {
    let misspelt = RIGHT.replace(".tests", ".test");
    let sandbox = suite(&format!("{DESIGN}{misspelt}[[kernels.alone.test]]"));
    let said = [
        "did you mean `tests`?",
        "`alone` has no `tests`",
        "2 failed",
    ];
    sandbox.run(["test"]).exits(1).mentions(&said);
}

#[test]
fn junit_has_each_device_and_keeps_names_as_text() {
    let odd = RIGHT
        .replace("'right'", r#""<a> & \"b\" \u0001]]>""#)
        .replace("'y'", "'x'");
    let sandbox = suite(&format!("devices = ['npu1', 'npu2']\n{DESIGN}{RIGHT}{odd}"));
    sandbox.run(["test", "--junit", "out/report.xml"]).exits(1);
    let text = String::from_utf8(sandbox.read("out/report.xml")).unwrap();
    let document = roxmltree::Document::parse(&text).unwrap();
    let root = document.root_element();
    assert_eq!(
        ["tests", "failures"].map(|it| root.attribute(it).unwrap()),
        ["4", "2"]
    );
    let failure = root
        .descendants()
        .find(|it| it.has_tag_name("failure"))
        .unwrap();
    assert_eq!(
        failure.parent().unwrap().attribute("name"),
        Some("<a> & \"b\" \u{fffd}]]> (npu1)")
    );
    assert!(
        failure.text().unwrap().contains("y[0, 0] is 1, expected 0"),
        "{text}"
    );

    sandbox
        .run(["test", "--junit", "out/report.xml", "nothing"])
        .exits(2);
    assert!(!sandbox.path("out/report.xml").exists());

    for file in ["y", "kernel.cc", "npu.toml"] {
        sandbox
            .run(["test", "--junit", file])
            .exits(2)
            .mentions(&["would overwrite"]);
    }
}

#[test]
fn another_schedule_exposes_a_race() {
    let copy = |name| {
        format!(
            "extern \"C\" void {name}(int *in, int *out) {{ for (int i = 0; i < 64; ++i) out[i] = in[i]; }}\n"
        )
    };
    let sandbox = project("two_cores", &(copy("first") + &copy("second")));
    sandbox.write_values("x", &Vec::from_iter(0..256));
    sandbox
        .simulate("design.mlir kernel.cc --no-check --in x=x --out y=y")
        .succeeds();
    let of_fifo = RIGHT.replace("{ y =", "{ '@out' =");
    sandbox.write(
        "npu.toml",
        format!("check = false\n{DESIGN}{RIGHT}{of_fifo}"),
    );
    sandbox.run(["test", "--schedules", "0"]).succeeds();
    sandbox
        .run(["test", "--schedules", "16"])
        .exits(1)
        .mentions(&["--schedule-seed", "has a race", "2 failed"]);
}

const ALONE: &str = r#"
[kernels.mix]
file = "mix.cc"
args = ["in a: i16[2, 4]", "in b: u8[8]", "inout sum: i32[1]", "out y: f32[8]", "scale: f32 = 0.5", "bias: i32"]

[[kernels.mix.tests]]
scalars = { bias = -3 }
"#;
const MIX: &str = r#"#include <stdint.h>
extern "C" void mix(int16_t *a, uint8_t *b, int32_t *sum, float *y, float scale, int32_t bias) {
  for (int i = 0; i < 8; ++i) *sum += a[i], y[i] = scale * (a[i] + b[i] + bias);
}"#;

#[test]
fn a_kernel_is_tested_with_no_design() {
    let sandbox = Sandbox::new();
    sandbox.write("mix.cc", MIX);
    for (name, text) in [
        ("a", "1 2 3 4 5 6 7 8"),
        ("b", "0 0 0 0 200 0 0 1"),
        ("before", "100"),
        ("after", "136"),
        ("y", "-1 -0.5 0 0.5 101 1.5 2 3"),
    ] {
        sandbox.write(&format!("{name}.txt"), text);
    }
    let data = "in = { a = 'a.txt', b = 'b.txt', sum = 'before.txt' }\nexpect = { sum = 'after.txt', y = 'y.txt' }";
    let test = |old: &str, new: &str| {
        sandbox.write("npu.toml", ALONE.replace(old, new) + data);
        sandbox.run(["test"])
    };
    test("", "").succeeds().mentions(&["mix::1"]);
    test("= -3", "= 1").exits(1).mentions(&["are 2.0 too high"]);
    test("bias = -3", "")
        .exits(1)
        .mentions(&["`bias` needs a value"]);
    test("u8[8]", "u8[7]").exits(1).mentions(&["4-byte words"]);
    test("in b:", "b(x):")
        .exits(1)
        .mentions(&["does not describe an argument"]);
    test("u8[8]", "byte[8]").exits(1).mentions(&["`bf16`"]);
}

#[test]
#[ignore = "needs python3 and NumPy"]
fn a_python_function_is_the_reference_on_random_inputs() {
    let case = |name: &str| {
        format!(
            "[[designs.add.tests]]\nname = '{name}'\nreference = 'ref.py:{name}'\nrange = [1000, 1009]\n"
        )
    };
    let cases = ["add", "wrong", "raises", "short", "absent", "quits"]
        .map(case)
        .concat();
    let sandbox = suite(&format!(
        "{DESIGN}{cases}{ALONE}reference = 'ref.py:mix'\nrange = {{ a = [-9, 9] }}"
    ));
    sandbox.write("mix.cc", MIX);
    sandbox.write(
        "ref.py",
        "def add(x):
    assert (x.shape, x.min(), x.max()) == ((4, 64), 1000, 1009)
    return x + 1
def wrong(x): return {'y': x}
def raises(x): return 1 / 0
def quits(x): raise SystemExit(0)
def short(x): return x[0]
def mix(a, b, total, scale, bias): return total + a.sum(), scale * (a.ravel() + b + bias)",
    );
    let outcome = sandbox.run(["test", "--json"]).exits(1);
    let outcome = outcome.mentions(&[
        "differs from ref.py:wrong",
        "ref.py\", line 5",
        "`ref.py:short` holds 64",
        "no such function",
    ]);
    assert_eq!(
        outcomes(&outcome.json()),
        [
            "add passed",
            "wrong failed",
            "raises failed",
            "short failed",
            "absent failed",
            "quits failed",
            "1 passed"
        ]
    );
    assert!(!sandbox.path("__pycache__").exists());
    sandbox
        .simulate("--reference ref.py:add --range x=1000..1009")
        .succeeds();
    sandbox
        .simulate("--range 0..1e10")
        .exits(2)
        .mentions(&["cannot range"]);
}

#[test]
fn watching_runs_again_when_a_file_changes() {
    let sandbox = suite(&format!("{DESIGN}{RIGHT}"));
    let mut command = sandbox.command(["test", "--watch"]);
    let mut child = command
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(child.stderr.take().unwrap())
        .lines()
        .map(Result::unwrap);
    let mut next_round =
        || String::from_iter(lines.by_ref().take_while(|it| !it.contains("Watching")));
    let first = next_round();
    sandbox.write("y", sandbox.read("x"));
    let second = next_round();
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(
        first.contains("Passed") && second.contains("Failed"),
        "{first}\n{second}"
    );
}
