//! IRON programs, with the real IRON.

use std::process::Command;

use crate::common::{Outcome, Sandbox};
use crate::mock::{CURRENT, Machine};

const SCRIPT: &str = include_str!("real.py");

fn command(sandbox: &Sandbox, arguments: &str) -> Command {
    sandbox.write("design.py", SCRIPT);
    sandbox.with_real_tools(arguments.split(' '))
}

/// As a finding names the line that has `text`.
fn line_with(text: &str) -> String {
    let index = SCRIPT.lines().position(|it| it.contains(text)).unwrap();
    format!("design.py:{}:", index + 1)
}

#[test]
#[ignore = "needs the real IRON"]
fn a_script_passes_or_fails_by_its_own_check_with_no_peano() {
    let sandbox = Sandbox::new();
    let run = |arguments| Outcome::of(command(&sandbox, arguments).env_remove("PEANO_INSTALL_DIR"));
    run("exec python3 design.py forwards right").succeeds();
    let outcome = run("run design.py -- right wrong").exits(1);
    outcome.mentions(&["Arrays are not equal"]);
    assert!(!sandbox.outside("home/.npu").exists());
}

#[test]
#[ignore = "needs the real IRON"]
fn findings_point_to_the_lines_of_python() {
    let sandbox = Sandbox::new();
    let lines = ["name=\"up\"", "source.acquire", "collect.drain"].map(line_with);
    for arguments in [
        "check design.py -- right hangs",
        "build design.py -- hangs",
        "exec python3 design.py hangs",
        "run design.py --no-check --seed 1 -- hangs",
    ] {
        let outcome = Outcome::of(&mut command(&sandbox, arguments)).exits(1);
        outcome.mentions(&lines.each_ref().map(String::as_str));
    }
    let outcome = Outcome::of(&mut command(&sandbox, "inspect design.py -- right"));
    outcome.succeeds().mentions(&["given", "result"]);
}

#[test]
#[ignore = "needs the real IRON"]
fn a_script_runs_on_the_npu_runtime_without_pyxrt() {
    let (sandbox, machine) = (Sandbox::new(), Machine::new(CURRENT));
    sandbox.write("hidden/pyxrt.py", "raise ImportError");
    let mut command = command(&sandbox, "exec python3 design.py forwards forwards");
    command.env("PYTHONPATH", sandbox.path("hidden"));
    let outcome = Outcome::of(machine.host_traced(&mut command)).succeeds();
    outcome.mentions(&["on the NPU"]);
    assert_eq!(machine.take_trace().matches("CREATE_HWCTX").count(), 1);
}

#[test]
#[ignore = "needs the real IRON and aiebu-asm"]
fn a_scripts_full_elf_runs_on_the_npu_runtime_and_on_the_simulator() {
    let (sandbox, machine) = (Sandbox::new(), Machine::new(CURRENT));
    let script = || command(&sandbox, "exec python3 design.py full_elf saved_elf");
    Outcome::of(&mut script())
        .succeeds()
        .mentions(&["on the simulator"]);
    assert!(sandbox.read("saved.elf").starts_with(b"\x7fELF"));

    sandbox.write("hidden/pyxrt.py", "raise ImportError");
    let mut on_npu = script();
    on_npu.env("PYTHONPATH", sandbox.path("hidden"));
    Outcome::of(machine.host_traced(&mut on_npu))
        .succeeds()
        .mentions(&["on the NPU"]);
    assert_eq!(machine.take_trace().matches("3b00d001").count(), 2);
}

#[test]
#[ignore = "needs the real IRON"]
fn irons_own_parser_reads_the_simulators_trace() {
    let sandbox = Sandbox::new();
    sandbox.write("traced.py", include_str!("traced.py"));
    let mut exec = command(&sandbox, "exec python3 traced.py");
    let outcome = Outcome::of(exec.env_remove("PEANO_INSTALL_DIR")).succeeds();
    outcome.mentions(&["3 calls", "is no measurement"]);
    let words = "inspect trace.txt --design b/t.prj/input_with_addresses.mlir";
    let outcome = sandbox.run(words.split(' ')).succeeds();
    outcome.mentions(&["3 calls of f"]);
}
