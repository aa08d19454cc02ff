//! `npu-build profile --sweep`: what it calls each point, and what it warns of.

use serde_json::{Value, json};

use super::profile::tuning;
use super::support::{design_text, project};
use crate::common::Sandbox;

/// It needs no aie_api, so each point compiles quickly.
fn plain(body: &str) -> Sandbox {
    let kernel = format!("extern \"C\" void kernel(int *in, int *out) {{ {body} }}");
    project("one_core", &kernel)
}

const COPY: &str = "for (int i = 0; i < 64; i++) out[i] = in[i];";

/// The outcome of each point, by its parameters' values.
fn outcomes(report: &Value) -> Value {
    let points = report["points"].as_array().unwrap().iter();
    Value::from_iter(points.map(|point| {
        let values = point["parameters"].as_object().unwrap().values();
        let key = Vec::from_iter(values.filter_map(Value::as_str)).join(" ");
        (key, point["outcome"].clone())
    }))
}

#[test]
fn without_a_reference_no_side_of_a_difference_is_ranked() {
    let sandbox = plain("for (int i = 0; i < 64; i++) out[i] = in[i] + STEP / 3;");
    let words = "design.mlir kernel.cc --sweep step=1,3,2";
    let outcome = sandbox.profile(&format!("{words} --json")).exits(1);
    let expected = json!({"1": "differs", "3": "differs", "2": "differs"});
    assert_eq!(outcomes(&outcome.json()), expected);
    outcome.mentions(&["give --reference"]);
    let text = sandbox.profile(words).exits(1).stdout;
    let rows = text.lines().filter(|it| it.contains("differs from step="));
    assert_eq!(
        rows.filter(|it| it.starts_with("   -")).count(),
        3,
        "{text}"
    );
}

#[test]
#[ignore = "needs python3"]
fn points_of_each_size_are_compared_with_each_other() {
    let words = "design.py vector.cc --json --sweep tile:=2048,1024 --sweep size:=2048,16384";
    let report = tuning().profile(words).exits(1).json();
    let expected = json!({
        "2048 2048": "differs", "2048 1024": "differs", "16384 2048": "differs", "16384 1024": "differs",
    });
    assert_eq!(outcomes(&report), expected);
}

#[test]
fn a_point_that_does_not_compile_does_not_build_and_some_point_must_run() {
    let sandbox = plain(&format!("static_assert(STEP == 1); {COPY}"));
    let report = sandbox.figures("design.mlir kernel.cc --sweep step=1,2");
    assert_eq!(
        outcomes(&report),
        json!({"1": "unchecked", "2": "does_not_build"})
    );
    let none = sandbox.profile("design.mlir kernel.cc --json --sweep step=2");
    assert_eq!(none.exits(1).json()["passed"], false);
}

#[test]
#[ignore = "needs python3"]
fn a_hang_fails_the_sweep_and_a_scripts_refusal_gives_its_reason() {
    let sandbox = plain(COPY);
    let script = "import sys
if sys.argv[2] == '3':
    print('usage: design.py\\nthree will not do', file=sys.stderr)
    sys.exit(2)
print(open('design.mlir').read().replace('%forever step', sys.argv[2] + ' step'))";
    sandbox.write("design.py", script);
    let words = "design.py kernel.cc --json --sweep passes:=%forever,%one,3";
    let report = sandbox.profile(words).exits(1).json();
    let expected = json!({"%forever": "unchecked", "%one": "failed", "3": "does_not_build"});
    assert_eq!(outcomes(&report), expected, "{report}");
    let remark = report["points"][2]["remark"].as_str().unwrap();
    assert!(remark.ends_with(": three will not do"), "{remark}");
}

#[test]
fn an_axis_that_reaches_nothing_is_refused_or_warned_of() {
    let sandbox = plain(COPY);
    let profile = |flags: &str| sandbox.profile(&format!("design.mlir kernel.cc {flags}"));
    (profile("--sweep depth:=1,2").exits(2)).mentions(&["goes only to a script"]);
    (profile("--sweep depth=1,2").succeeds()).mentions(&["`depth` changes no point's cycles"]);
    (profile("--sweep depth=1,2 --kernel-cycles kernel=9").succeeds())
        .mentions(&["--kernel-cycles is the same at every point"]);

    let sandbox = plain(&format!(
        "for (int i = 0; i < EXTRA; i++) ((volatile int *)out)[0] = i; {COPY}"
    ));
    let report = sandbox.figures("design.mlir kernel.cc --sweep extra=100,200");
    assert_eq!(report["diagnostics"], json!([]));
}

#[test]
fn the_device_is_named_and_comes_first_if_a_project_has_several() {
    let sandbox = plain(COPY);
    sandbox.write(
        "design.mlir",
        design_text("one_core").replace("npu2", "npu1"),
    );
    let manifest = "[designs.copy]
file = 'design.mlir'
kernels = ['kernel.cc']
devices = ['npu1', 'npu2']";
    sandbox.write("npu.toml", manifest);
    let text = sandbox.profile("").succeeds().stdout;
    assert!(text.starts_with("device      npu1\nbottleneck"), "{text}");
    assert!(text.contains("\ndevice      npu2\nbottleneck"), "{text}");
    let outcome = sandbox.profile("--sweep step=1").succeeds();
    assert!(
        outcome.stdout.starts_with("device  npu1\n"),
        "{}",
        outcome.stdout
    );
    outcome.mentions(&["choose another with --device"]);
    assert_eq!(
        sandbox.figures("--sweep step=1 --device npu2")["device"],
        "npu2"
    );
}
