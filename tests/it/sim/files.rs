//! No command loses a file, or leaves a part of one.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::{Child, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::data::{copier, counting};
use super::support::{kernel_with, one_core, project};
use crate::common::project::Project;
use crate::common::{Sandbox, wait_until};

#[test]
fn no_output_of_a_run_lands_on_a_file_that_it_reads() {
    let kernel = format!("#include \"inc/k.h\"\n{}", kernel_with(""));
    let sandbox = project("one_core", &kernel);
    sandbox.write("inc/k.h", "// A header.\n");
    sandbox.write("flags", "-DDIM_N=1\n");
    let manifest = "designs.d = { file = 'design.mlir', kernels = ['kernel.cc'] }";
    sandbox.write("npu.toml", manifest);
    symlink("kernel.cc", sandbox.path("soft")).unwrap();
    fs::hard_link(sandbox.path("kernel.cc"), sandbox.path("hard")).unwrap();
    let read = ["design.mlir", "kernel.cc", "inc/k.h", "flags", "npu.toml"];
    let before = read.map(|file| sandbox.read(file));
    let aliases = ["soft", "hard", "new/../inc/k.h", "inc/k.h --no-cache"];
    for file in read.into_iter().chain(aliases) {
        for flag in ["--trace ", "--out 1="] {
            let outcome = sandbox.simulate(&format!("--kernel-flag @flags {flag}{file}"));
            let outcome = outcome.exits(2).mentions(&["which this command reads"]);
            assert!(!outcome.stderr.contains("Running"));
        }
    }
    assert_eq!(read.map(|file| sandbox.read(file)), before);
    assert!(!sandbox.path("new").exists());
}

#[test]
fn no_output_lands_on_another_or_on_a_protected_file() {
    let sandbox = copier("i32");
    symlink("o.npy", sandbox.path("link")).unwrap();
    for other in ["--out 1=./o.npy", "--out 1=link", "--trace o.npy"] {
        let outcome = sandbox.simulate(&format!("design.mlir --out 0=o.npy {other}"));
        outcome.exits(2).mentions(&["another output, `o.npy`"]);
    }
    sandbox
        .simulate("design.mlir --out 0=/dev/null --out 1=/dev/null")
        .succeeds();
    fs::set_permissions(sandbox.write("kept", "kept"), Permissions::from_mode(0o444)).unwrap();
    sandbox
        .simulate("design.mlir --out 1=kept")
        .exits(1)
        .mentions(&["write-protected"]);
    assert_eq!(sandbox.read("kept"), b"kept");
}

#[test]
fn no_output_of_a_build_lands_on_a_source_or_a_protected_file() {
    let project = Project::new();
    project.write("design.pdi", "// A header.\n");
    project.write(
        "scale.cc",
        [
            b"#include \"design.pdi\"\n".into(),
            project.read("scale.cc"),
        ]
        .concat(),
    );
    let outcome = project.build("design.mlir scale.cc -o . --emit pdi");
    outcome
        .exits(1)
        .mentions(&["design.pdi`, which this command reads"]);
    assert!(!project.path("design.xclbin").exists());

    for name in ["design.xclbin", "compile_commands.json"] {
        let path = project.write(&format!("out/{name}"), "[]");
        fs::set_permissions(&path, Permissions::from_mode(0o444)).unwrap();
        project
            .build("design.mlir scale.cc -o out")
            .exits(1)
            .mentions(&["write-protected"]);
        assert_eq!(project.files_in("out"), [name]);
        fs::remove_file(path).unwrap();
    }
    project.write("out/compile_commands.json", "[ // by hand");
    project.build("design.mlir scale.cc -o out").succeeds();
    assert_eq!(project.read("out/compile_commands.json"), b"[ // by hand");
}

#[test]
fn data_on_stdout_has_it_to_itself() {
    let sandbox = copier("i32");
    sandbox.write_values("x", &counting::<i32>());
    for stdout in ["1=-", "1=/dev/stdout"] {
        let words = [
            "run",
            "design.mlir",
            "--backend=sim",
            "--in",
            "0=-",
            "--out",
            stdout,
        ];
        let input = fs::File::open(sandbox.path("x")).unwrap();
        let output = sandbox.command(words).stdin(input).output().unwrap();
        assert_eq!(output.stdout, sandbox.read("x"));
    }
    sandbox.simulate("design.mlir --out 1=- --json").exits(2);
}

fn start(sandbox: &Sandbox, words: &str) -> Child {
    let mut command = sandbox.command(["run", "--backend=sim", "--json"]);
    command.args(words.split(' ')).stdout(Stdio::piped());
    command.stderr(Stdio::null()).spawn().unwrap()
}

fn assert_ends_cleanly(child: Child, signal: Signal) {
    kill(Pid::from_raw(child.id() as i32), signal).unwrap();
    let output = child.wait_with_output().unwrap();
    let report: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(output.status.code(), Some(130));
    assert_eq!(report["error"], "interrupted");
}

#[test]
fn an_interrupt_while_a_kernel_runs_is_reported() {
    let sandbox = one_core(r#"fopen("started", "w"); for (volatile int i = 0;; i = 0) {}"#);
    let child = start(&sandbox, "design.mlir kernel.cc --timeout 100");
    wait_until(|| sandbox.path("started").exists());
    assert_ends_cleanly(child, Signal::SIGTERM);
}

#[test]
fn an_interrupt_while_an_output_is_written_leaves_nothing() {
    let sandbox = copier("f32");
    // The transfers stay small, and the text of this many floats takes long to write.
    let design = String::from_utf8(sandbox.read("design.mlir")).unwrap();
    let (head, sequence) = design.split_once("aie.runtime_sequence").unwrap();
    let sequence = sequence.replace("memref<1024x", "memref<4194304x");
    sandbox.write(
        "design.mlir",
        format!("{head}aie.runtime_sequence{sequence}"),
    );
    fs::create_dir(sandbox.path("out")).unwrap();
    let child = start(&sandbox, "design.mlir --out 0=out/x.csv");
    wait_until(|| {
        let open = fs::read_dir(format!("/proc/{}/fd", child.id())).unwrap();
        let mut files = open.flatten().flat_map(|it| fs::read_link(it.path()));
        files.any(|file| file.starts_with(sandbox.path("out")))
    });
    assert_ends_cleanly(child, Signal::SIGTERM);
    assert_eq!(fs::read_dir(sandbox.path("out")).unwrap().count(), 0);
}
