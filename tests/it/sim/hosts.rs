//! Host programs as they are: with shared libraries, signals, forks and limits.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use super::support::one_core;
use crate::common::doubles::build_example;
use crate::common::{Outcome, Sandbox, repository};

/// The first word of a launch's output is 7, plus the calls that its program has had before.
const COUNTING: &str = "static int calls; out[0] = in[0] + calls++;";

fn compile(arguments: &[&str], source: &Path, output: &Path) {
    let mut compiler = Command::new("g++");
    Outcome::of(compiler.args(arguments).arg(source).arg("-o").arg(output)).succeeds();
}

/// Runs hosts/host.cc, with hosts/library.rs as a `cdylib`.
fn host(kernel: &str, steps: &str) -> Outcome {
    static LIBRARY: LazyLock<PathBuf> = LazyLock::new(|| build_example("simulator_library"));
    let sandbox = one_core(kernel);
    fs::copy(&*LIBRARY, sandbox.path("library.so")).unwrap();
    let program = sandbox.outside("host");
    compile(&[], &repository("tests/it/sim/hosts/host.cc"), &program);
    Outcome::of(in_sandbox(&sandbox, &program).args(steps.split(' ')))
}

/// Another program, with the folder and the environment that `npu-build` would have.
pub fn in_sandbox(sandbox: &Sandbox, program: &Path) -> Command {
    let (model, mut command) = (sandbox.command([""]), Command::new(program));
    let variables = model.get_envs();
    command.env_clear().current_dir(sandbox.path(""));
    command.envs(variables.filter_map(|(name, value)| Some((name, value?))));
    command
}

#[track_caller]
fn prints(steps: &str, expected: &[&str]) {
    let outcome = host(COUNTING, steps).succeeds();
    assert_eq!(outcome.stdout.lines().collect::<Vec<_>>(), expected);
}

#[test]
fn a_shared_library_works_whatever_becomes_of_its_file() {
    for steps in ["uninstall load", "load replace load", "load chdir load"] {
        prints(&format!("{steps} run"), &["7 with 0 spare"]);
    }
}

#[test]
fn an_interrupt_that_the_host_handles_spares_the_worker() {
    let steps = "new-group load run ctrl-c run";
    prints(steps, &["7 with 0 spare", "11 with 0 spare"]);
}

#[test]
fn a_forked_child_leaves_the_parents_worker_and_buffers_alone() {
    let steps = "load run unload-in-child run";
    prints(steps, &["7 with 0 spare", "11 with 0 spare"]);
}

#[test]
fn buffers_need_no_descriptors() {
    prints("hoard run", &["7 with 5000 spare"]);
}

#[test]
fn exit_statuses_reach_us_whatever_the_host_does_with_sigchld() {
    for step in ["ignore-children", "reap-children"] {
        prints(&format!("{step} load run"), &["7 with 0 spare"]);
    }
    let fails = |kernel| host(kernel, "ignore-children load run").exits(1);
    fails("nothing;").mentions(&["kernel.cc:5", "nothing"]);
    fails("abort();").mentions(&["kernel.cc:5", "`abort`"]);
}

#[test]
fn a_host_that_was_started_through_the_loader() {
    let sandbox = one_core(COUNTING);
    let mut loader = in_sandbox(&sandbox, Path::new("/lib64/ld-linux-x86-64.so.2"));
    loader.args(["--inhibit-cache", env!("CARGO_BIN_EXE_npu-build")]);
    Outcome::of(loader.args(["run", "--backend=sim", "design.mlir", "kernel.cc"])).succeeds();
}

#[test]
fn what_is_preloaded_into_the_host_stays_out_of_the_worker() {
    let sandbox = one_core(COUNTING);
    let source = "#include <stdio.h>\nstatic int once = fputs(\"constructed\\n\", stderr);";
    let (source, library) = (sandbox.write("noisy.cc", source), sandbox.path("noisy.so"));
    compile(&["-shared", "-fPIC"], &source, &library);
    let mut run = sandbox.command(["run", "--backend=sim", "design.mlir", "kernel.cc"]);
    let outcome = Outcome::of(run.env("LD_PRELOAD", library)).succeeds();
    assert_eq!(outcome.stderr.matches("constructed").count(), 1);
}
