//! `npu-build run`, as it is shipped, on the mock.

use super::{build_sample, copying, ramp, sample};
use crate::common::{Outcome, Sandbox};
use crate::mock::{BOTH, Machine};

fn run(machine: &Machine, sandbox: &Sandbox, arguments: &str) -> Outcome {
    sandbox.write("ramp.bin", bytemuck::cast_slice(&ramp(0)));
    let mut command = sandbox.command(["run", "--in", "0=ramp.bin"]);
    Outcome::of(machine.host_traced(command.args(arguments.split(' '))))
}

#[test]
fn an_xclbin_runs_repeatedly_and_is_compared() {
    for orders in BOTH {
        let (machine, sandbox) = (Machine::new(orders), Sandbox::new());
        sandbox.copy(&sample(""));
        let arguments = "final.xclbin insts.bin --expect 1=ramp.bin --repeat 20";
        let outcome = run(&machine, &sandbox, arguments).succeeds();
        outcome.mentions(&["on the NPU", "median", "p99"]);
        assert!(machine.take_trace().matches("EXEC_CMD").count() >= 20);
    }
}

#[test]
fn a_hang_fails_the_command_and_saves_nothing() {
    let (machine, sandbox) = (Machine::new("end timeout"), Sandbox::new());
    sandbox.copy(&sample(""));
    let outcome = run(&machine, &sandbox, "final.xclbin insts.bin --out 1=out.bin");
    outcome.exits(1).mentions(&["the run hung", "TIMEOUT"]);
    assert!(!sandbox.path("out.bin").exists());
}

#[test]
fn after_a_hang_the_design_is_checked_and_its_wait_is_shown() {
    let (machine, sandbox) = (Machine::new("end timeout"), Sandbox::new());
    build_sample(&sandbox, &copying(0, 1));
    let waiting = ["design.mlir:12", "it was waiting here"];
    let outcome = run(&machine, &sandbox, "build/design.json").exits(1);
    outcome
        .mentions(&waiting)
        .mentions(&["the design finishes"]);

    let record = String::from_utf8(sandbox.read("build/design.json")).unwrap();
    sandbox.write(
        "build/design.json",
        record.replacen("1, 1024]", "1, 512]", 1),
    );
    let outcome = run(&Machine::new("end timeout"), &sandbox, "build/design.json").exits(1);
    outcome.mentions(&["the design cannot finish", "512 of 1024 elements arrived"]);
}

#[test]
fn an_npu_that_goes_unused_gets_the_reason_and_the_remedy() {
    let (machine, sandbox) = (Machine::new(""), Sandbox::new());
    sandbox.copy(&sample(""));
    let outcome = run(&machine, &sandbox, "design.mlir --quiet").succeeds();
    outcome.mentions(&["simulator, not on the NPU", "aiecc", "npu-build setup"]);
    let chosen = run(&machine, &sandbox, "design.mlir --backend sim").succeeds();
    assert!(!chosen.stderr.contains("warning"));
}

#[test]
fn a_trace_is_saved() {
    let (machine, sandbox) = (Machine::new(""), Sandbox::new());
    build_sample(&sandbox, &copying(0, 2));
    run(&machine, &sandbox, "build/design.json --out 2=trace.bin").succeeds();
    assert_eq!(sandbox.read("trace.bin"), sandbox.read("ramp.bin"));
}

#[test]
fn on_an_npu_a_profile_measures() {
    let (machine, sandbox) = (Machine::new(""), Sandbox::new());
    sandbox.copy(&sample(""));
    let mut command = sandbox.command(
        "profile final.xclbin insts.bin --backend npu --json --clock 1 --kernel-cycles k=9"
            .split(' '),
    );
    let report = Outcome::of(machine.host_traced(&mut command))
        .succeeds()
        .json();
    for flag in ["--clock", "--kernel-cycles"] {
        let warnings = report["diagnostics"].to_string();
        assert!(warnings.contains(&format!("{flag} is ignored")), "{report}");
    }
    let point = &report["points"][0];
    assert!(
        report["backend"] == "npu" && point["cycles"].is_null(),
        "{report}"
    );
    assert!(point["seconds"].as_f64().unwrap() > 0.0);
    assert!(machine.take_trace().matches("EXEC_CMD").count() >= 21);
}
