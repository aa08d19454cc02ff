//! Hosts that find an NPU under `exec`: on XRT, on taconite, on our runtime and on bare ioctls.

use std::fs;
use std::path::PathBuf;
use std::process::Stdio;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use npu_build::{ControlCode, Instruction};
use serde_json::json;
use taconite::compile::{Arch, Design, KernelSource, Toolchain};

use super::{BUILD, RUN, incrementing, shell};
use crate::common::doubles::Doubles;
use crate::common::{Outcome, Sandbox, data, repository, wait_until};
use crate::runtime::xrt::tool;

fn xrt() -> PathBuf {
    std::env::var_os("NPU_BUILD_XRT")
        .expect("set NPU_BUILD_XRT with .ci/xrt")
        .into()
}

/// Has the doubles build `full.elf`, which holds the real control code of the design that copies.
fn build_full_elf(sandbox: &Sandbox, tools: &Doubles) {
    let own = ControlCode::parse(&sandbox.read("insts.bin")).unwrap();
    let mut code = own.emptied();
    code.push(Instruction::LoadPdi {
        id: 1,
        bytes: 0,
        address: 0,
    });
    code.extend(own.instructions());
    sandbox.write("loading.bin", code.to_bytes());
    sandbox.write("main.pdi", "not a real PDI");
    let argument = |it| json!({"name": format!("arg_{it}"), "type": "char *", "offset": format!("{:#x}", 8 * it)});
    let kernel = json!({
        "name": "main",
        "arguments": ([0, 1, 2].map(argument)),
        "PDIs": [{"id": 1, "PDI_file": "main.pdi"}],
        "instance": [{"id": "sequence", "TXN_ctrl_code_file": "loading.bin"}],
    });
    sandbox.write("config.json", json!({"xrt-kernels": [kernel]}).to_string());
    tool(
        sandbox,
        "aiebu-asm",
        "-t aie2_config -j config.json -o assembled.elf",
    );

    let design = String::from_utf8(sandbox.read("design.mlir")).unwrap();
    let load = "aiex.npu.load_pdi {device_ref = @main}\naiex.npu.dma_memcpy_nd(%src";
    sandbox.write(
        "loading.mlir",
        design.replace("aiex.npu.dma_memcpy_nd(%src", load),
    );
    tools.after("aiecc", "[ ! -f full.elf ] || cp assembled.elf full.elf");
    let words = "exec aiecc --get-full-elf --full-elf-name=full.elf loading.mlir";
    tools.run(sandbox, words.split(' ')).succeeds();
}

#[test]
#[ignore = "needs NPU_BUILD_XRT and make"]
fn an_xrt_host_and_its_makefile_run_as_they_are() {
    let sandbox = incrementing();
    sandbox.copy(&repository("tests/it/exec/hosts"));
    let make = Outcome::of(sandbox.command(["exec", "make", "run"]).env("XRT", xrt())).succeeds();
    let make = make.mentions(&["run: state 4, 4096 right", "list: state 4, 4096 right"]);
    assert_eq!(make.stderr.matches("on the simulator;").count(), 1);

    // Real control code, wrapped in an ELF, on an xclbin that npu-build has built.
    let tools = Doubles::new(&sandbox);
    sandbox.copy(&data("samples/passthrough_npu2"));
    tools.run(&sandbox, ["design.mlir"]).succeeds();
    tool(
        &sandbox,
        "aiebu-asm",
        "-t aie2txn -c insts.bin -o insts.elf",
    );
    let run =
        |words: &str| Outcome::of(&mut shell(&sandbox, "", &format!("./host {words} 1024 0")));
    run("elf build/design.xclbin insts.elf").succeeds();
    run("run build/design.xclbin insts.bin").succeeds();
    run("run final.xclbin insts.bin").mentions(&["sources are not known", "make clean"]);

    build_full_elf(&sandbox, &tools);
    run("full-elf - full.elf").succeeds();
    sandbox.write("main.pdi", "another one");
    tool(
        &sandbox,
        "aiebu-asm",
        "-t aie2_config -j config.json -o other.elf",
    );
    run("full-elf - other.elf").mentions(&["this full ELF, whose sources are not known"]);

    let waiting = String::from_utf8(sandbox.read("design.mlir")).unwrap();
    let lines = waiting.lines().filter(|it| !it.contains("%src["));
    sandbox.write("hang.mlir", Vec::from_iter(lines).join("\n"));
    let hang =
        "aiecc --get-xclbin --get-npu-insts hang.mlir && ./host run aie.xclbin insts_*.bin 1024 0";
    let outcome = Outcome::of(&mut shell(&sandbox, "--no-check", hang)).exits(1);
    outcome.mentions(&["run: state 8", "error[unfilled-fifo]", "hang.mlir:6"]);
}

#[test]
fn taconite_builds_through_the_drop_ins_and_gets_right_numbers() {
    incrementing().under_exec(|| {
        let toolchain = Toolchain::from_env().unwrap();
        let (xclbin, insts) = ("out/final.xclbin".as_ref(), "out/insts.bin".as_ref());
        let kernel = KernelSource::new("kernel.cc", Arch::Aie2p);
        toolchain
            .compile_kernel(&kernel, "kernel.o".as_ref())
            .unwrap();
        let design = Design::new("design.mlir", "work").link("kernel.o");
        toolchain.compile_design(&design, xclbin, insts).unwrap();

        let session = taconite::direct::Session::open(0).unwrap();
        let kernel = session.load_kernel(xclbin, insts, None, 0).unwrap();
        let [mut x, y] = [0; 2].map(|_| session.alloc_of::<i32>(4096).unwrap());
        x.write(&Vec::from_iter(0..4096)).unwrap();
        kernel.run(&[&x, &y]).unwrap();
        assert_eq!(y.as_slice::<i32>(), Vec::from_iter(1..4097));
    });
}

#[test]
fn each_misuse_gets_the_drivers_error() {
    let sandbox = Sandbox::new();
    sandbox.copy(&data("samples/passthrough_npu2"));
    sandbox.write("misuse.c", include_str!("misuse.c"));
    let script = "cc -pthread misuse.c && aiecc --get-pdi --get-npu-insts design.mlir && ./a.out main.pdi insts_*.bin";
    Outcome::of(&mut shell(&sandbox, "", script))
        .succeeds()
        .mentions(&[
            "copied",
            "does not support the ioctl 0x7f",
            "names no compute unit",
            "is in no buffer of the heap",
            "its length is given as 1",
            "the address of buffer 1 is in no buffer",
            "reaches byte 4096 of 4092",
        ]);
}

#[test]
fn a_hang_and_a_fault_are_shown_with_their_lines() {
    let sandbox = Sandbox::new();
    sandbox.copy(&data("cases/unfilled_fifo"));
    fs::rename(sandbox.path("bad.mlir"), sandbox.path("design.mlir")).unwrap();
    let script = format!("{BUILD} && npu-build run --backend npu aie.xclbin insts.bin");
    let run = |flags| Outcome::of(&mut shell(&sandbox, flags, &script)).exits(1);
    assert!(
        !run("")
            .mentions(&["never fills @weights"])
            .stderr
            .contains("TIMEOUT")
    );
    run("--no-check").mentions(&["never fills @weights", "design.mlir:6", "TIMEOUT (8)"]);

    sandbox.write("design.mlir", incrementing().read("design.mlir"));
    sandbox.write(
        "kernel.cc",
        "extern \"C\" void transform(int *x, int *y, int n) {\n  y[n] = *x;\n}",
    );
    run("").mentions(&["error[out-of-bounds]", "kernel.cc:2", "ERROR (5)"]);
}

#[test]
fn the_device_is_of_the_generation_that_is_asked_for() {
    let sandbox = incrementing();
    let script = "echo NPU2=$NPU2; npu-build devices";
    Outcome::of(&mut shell(&sandbox, "--device npu1", script))
        .mentions(&["NPU2=0", "RyzenAI-npu1"]);
    Outcome::of(&mut shell(&sandbox, "", script)).mentions(&["NPU2=1", "RyzenAI-npu4"]);
    let on_the_simulator = sandbox.run([
        "exec",
        env!("CARGO_BIN_EXE_npu-build"),
        "run",
        "design.mlir",
        "kernel.cc",
    ]);
    assert!(!on_the_simulator.succeeds().stderr.contains("warning"));
    let none = Outcome::of(&mut shell(
        &sandbox,
        "--backend npu",
        "test -z \"$LD_PRELOAD$AIECC_PATH\"",
    ));
    none.succeeds();
}

#[test]
fn a_host_that_is_killed_in_a_run_leaves_no_worker() {
    let sandbox = incrementing();
    let spin = "#include <stdio.h>\nextern \"C\" void transform(int *, int *, int) {\n\
        printf(\"spinning\\n\"); fflush(stdout); for (volatile int i = 1; i;) {} }";
    sandbox.write("kernel.cc", spin);
    let script = format!("{BUILD} && {{ {RUN} & echo $! >host; wait; read -r _; }}");
    let mut command = shell(&sandbox, "--timeout 600", &script);
    let log = fs::File::create(sandbox.path("log")).unwrap();
    let mut exec = command.stdin(Stdio::piped()).stderr(log).spawn().unwrap();
    wait_until(|| String::from_utf8_lossy(&sandbox.read("log")).contains("spinning"));

    let children = || {
        let threads = fs::read_dir(format!("/proc/{}/task", exec.id()))
            .unwrap()
            .flatten();
        let lists = threads.flat_map(|it| fs::read_to_string(it.path().join("children")));
        lists.map(|it| it.split_whitespace().count()).sum::<usize>()
    };
    assert_eq!(children(), 2);
    let host = String::from_utf8(sandbox.read("host")).unwrap();
    kill(Pid::from_raw(host.trim().parse().unwrap()), Signal::SIGKILL).unwrap();
    wait_until(|| children() == 1);
    exec.wait().unwrap();
}
