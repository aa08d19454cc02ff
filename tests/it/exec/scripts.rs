//! `run`, `check` and `inspect` of a script that launches designs, with the double of IRON.

use super::Scaling;

const DOUBLES: &str = "scale(a, b); expect(b, RAMP * 2); print('right')";

#[test]
#[ignore = "needs python3 and NumPy"]
fn run_lets_a_script_check_itself_unless_it_is_given_data() {
    let project = Scaling::new();
    let outcome = project.run("run design.py", DOUBLES).succeeds();
    assert_eq!(outcome.stdout, "right\n");
    let outcome = project.run(
        "run design.py -DFACTOR=3 --kernel 'scale.cc -DSTEP=0 -o scale.o'",
        DOUBLES,
    );
    outcome.exits(1).mentions(&["not equal"]);

    let outcome = project.run("run design.py --out result=out.bin", DOUBLES);
    assert!(!outcome.succeeds().stdout.contains("right"));
    assert_eq!(project.0.read("out.bin").len(), 1024);
}

#[test]
#[ignore = "needs python3 and NumPy"]
fn run_launches_a_design_that_the_script_only_prints_or_compiles() {
    let project = Scaling::new();
    for script in ["print(with_kernel(MLIR))", "scale.compile()"] {
        let outcome = project.run("run design.py", script).succeeds();
        outcome.mentions(&["device  simulator (npu2)"]);
    }
}

#[test]
#[ignore = "needs python3 and NumPy"]
fn check_looks_at_every_design_that_is_launched() {
    let project = Scaling::new();
    let outcome = project.run("check design.py", DOUBLES).succeeds();
    assert_eq!(outcome.stdout, "design (npu2): no error found\n");

    let script = format!("{DOUBLES}\nhangs(a, b)");
    let outcome = project.run("check design.py --device npu1", &script);
    let outcome = outcome.exits(1).mentions(&["unfilled-fifo"]);
    let verdicts = "design.scale (npu1): no error found\ndesign.hangs (npu1): 1 error\n";
    assert_eq!(outcome.stdout, verdicts);
}

#[test]
#[ignore = "needs python3 and NumPy"]
fn check_is_undecided_if_the_script_fails_on_the_way() {
    let script = "scale(a, b); raise SystemExit('no weights'); hangs(a, b)";
    let outcome = Scaling::new().run("check design.py", script).exits(4);
    outcome.mentions(&["any later design is not checked", "no weights"]);
}

#[test]
#[ignore = "needs python3 and NumPy"]
fn a_module_of_a_package_runs_as_one() {
    let project = Scaling::new();
    project.0.write("net/__init__.py", "");
    project.0.write("net/sizes.py", "FACTOR = 5");
    for import in [".sizes", "net.sizes"] {
        let script = format!(
            "from scaling import *\nfrom {import} import FACTOR\n\
             scale(a, b, factor=FACTOR); expect(b, RAMP * 5)"
        );
        project.0.write("net/design.py", script);
        project.run("run net/design.py", "").succeeds();
    }
    let outcome = project.run("inspect net/design.py", "").succeeds();
    outcome.mentions(&["source", "result"]);
}
