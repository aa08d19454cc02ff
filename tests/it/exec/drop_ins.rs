//! aiecc and Peano's clang++ under `exec`, and the files that they leave.

use std::fs;

use super::{BUILD, COMPILE, RUN, incrementing, shell};
use crate::common::doubles::Doubles;
use crate::common::{Outcome, Sandbox, data, repository};
use crate::mock::{self, CURRENT, Machine};

fn run(sandbox: &Sandbox, script: &str) -> Outcome {
    Outcome::of(&mut shell(sandbox, "", script))
}

/// The project, with a kernel that is quick to compile and adds the `STEP` of a header.
fn stepping() -> Sandbox {
    let sandbox = incrementing();
    sandbox.write("step.h", "#define STEP 1");
    let body = "(int *x, int *y, int n) { while (n--) y[n] = x[n] + STEP; }";
    sandbox.write(
        "kernel.cc",
        format!("#include \"step.h\"\nextern \"C\" void transform{body}"),
    );
    sandbox
}

#[test]
fn the_command_line_of_each_release_is_taken() {
    let (sandbox, old) = (
        stepping(),
        "--no-xchesscc --no-xbridge --aie-generate-xclbin --aie-generate-npu-insts",
    );
    run(&sandbox, COMPILE).succeeds();
    for (line, files) in [
        (format!("aiecc.py {old} --no-compile-host --xclbin-name a --npu-insts-name=b design.mlir"), "a b"),
        (format!("aiecc {old} -j 4 --peano=$PEANO_INSTALL_DIR design.mlir"), "main.xclbin main_sequence.bin"),
        ("aiecc --no-xchesscc --get-xclbin --get-npu-insts design.mlir".into(), "aie.xclbin insts_main_sequence.bin"),
        ("$AIECC_PATH design.mlir --get=xclbin,npu-insts --output-dir=o -j0 --npu-insts-name={0}".into(), "o/aie.xclbin o/main_sequence"),
    ] {
        let script = format!("{line} && {}", RUN.replace("aie.xclbin insts.bin", files));
        run(&sandbox, &script).succeeds();
    }
    for (line, cause) in [
        (
            "aiecc --get-full-elf design.mlir",
            "does not support `--get-full-elf`",
        ),
        (
            "aiecc --get-elf design.mlir",
            "an ELF of instructions cannot be built",
        ),
        (
            "aiecc --get-xclbin --device-name=other design.mlir",
            "no such device",
        ),
        (
            "$PEANO_INSTALL_DIR/bin/clang++ --target=aie2 -S kernel.cc",
            "anything but `-c SOURCE`",
        ),
        (
            "cc -c -x c /dev/null -o kernel.o; aiecc --get-xclbin design.mlir",
            "does not know the source of",
        ),
        (
            "rm kernel.o; aiecc --get-xclbin design.mlir",
            "cannot find `kernel.o`",
        ),
    ] {
        run(&sandbox, line).exits(1).mentions(&[cause]);
    }
}

#[test]
fn an_xclbin_runs_the_sources_that_it_was_built_from() {
    let sandbox = stepping();
    run(&sandbox, &BUILD.replace(" -c ", " -MD -c ")).succeeds();
    let rule = format!("kernel.o: kernel.cc {}\n", sandbox.path("step.h").display());
    assert_eq!(sandbox.read("kernel.d"), rule.as_bytes());
    sandbox.write("kernel.cc", "edited");
    fs::remove_dir_all(sandbox.outside("cache")).unwrap();
    run(&sandbox, RUN).succeeds();
    sandbox.write("step.h", "#define STEP 2");
    run(&sandbox, RUN)
        .exits(1)
        .mentions(&["step.h` has changed since"]);
}

#[test]
fn an_object_may_be_renamed_and_archived_even_with_no_cache() {
    let sandbox = stepping();
    let script = format!(
        "{COMPILE} -Dtransform=other -o k.o && cd $PEANO_INSTALL_DIR/bin && tools=$PWD && cd - &&
         $tools/llvm-objcopy --redefine-sym other=transform k.o && $tools/llvm-ar rcs kernel.o k.o &&
         aiecc --get-xclbin --get-npu-insts --npu-insts-name=insts.bin design.mlir && {RUN}"
    );
    Outcome::of(&mut shell(&sandbox, "--no-cache", &script)).succeeds();
}

#[test]
fn simulator_only_files_are_listed_named_and_refused_elsewhere() {
    let sandbox = stepping();
    let listed = [
        "for the simulator only",
        "note: aie.xclbin",
        "note: insts.bin",
        "note: kernel.o",
    ];
    run(&sandbox, BUILD).succeeds().mentions(&listed);
    for file in ["aie.xclbin", "insts.bin"] {
        sandbox
            .run(["inspect", file])
            .succeeds()
            .mentions(&listed[..1]);
    }
    let mut command = sandbox.command(["run", "aie.xclbin", "insts.bin"]);
    Outcome::of(&mut command).exits(1).mentions(&listed[..1]);
    Outcome::of(Machine::new(CURRENT).host(&mut command))
        .exits(1)
        .mentions(&listed[..1]);

    let mut changed = sandbox.read("insts.bin");
    *changed.last_mut().unwrap() ^= 1;
    sandbox.write("insts.bin", changed);
    run(&sandbox, RUN)
        .exits(1)
        .mentions(&["the control code has been changed"]);
}

#[test]
fn a_driver_refuses_a_simulator_only_xclbin() {
    mock::on(&["lenient"], |driver| {
        let sandbox = Sandbox::new();
        sandbox.copy(&data("samples/passthrough_npu2"));
        run(&sandbox, "aiecc --get-xclbin design.mlir").succeeds();
        let session = taconite::direct::Session::open(0).unwrap();
        let load =
            |name| session.load_kernel(&sandbox.path(name), &sandbox.path("insts.bin"), None, 0);
        assert!(load("final.xclbin").is_ok() && load("aie.xclbin").is_err());
        assert!(
            driver
                .take_trace()
                .contains("CREATE_HWCTX fails with EINVAL")
        );
    });
}

#[test]
fn with_the_real_tools_one_xclbin_serves_an_npu_and_the_simulator() {
    let sandbox = Sandbox::new();
    sandbox.copy(&repository("designs/eltwise_mul"));
    let copy = "void mul_bf16(short *a, short *, short *c, int n) { while (n--) c[n] = a[n]; }";
    sandbox.write("mul.cc", format!("extern \"C\" {copy}"));
    sandbox.write(
        "a.bin",
        Vec::from_iter((0..65536_u32).flat_map(|it| [it as u8, 0x3f])),
    );
    let tools = Doubles::new(&sandbox);
    // The double's instructions move no data. These are the real aiecc's.
    let real = data("docs/mul.insts.bin");
    let replace = format!("case $word in --npu-insts-name=*) cp {real:?} \"${{word#*=}}\"; esac");
    tools.after("aiecc", &format!("for word; do {replace}; done"));
    let run = |script: &str| {
        let script = script.replace("npu-build", env!("CARGO_BIN_EXE_npu-build"));
        Outcome::of(&mut tools.command(
            &sandbox,
            ["exec", "--allow=signature-element", "sh", "-c", &script],
        ))
        .succeeds()
    };
    let launch = |files| {
        run(&format!(
            "npu-build run --backend npu {files} --in 0=a.bin --expect 2=a.bin"
        ))
    };

    let build = BUILD.replace("kernel.cc", "mul.cc");
    assert!(!run(&build).stderr.contains("simulator only"));
    assert_eq!(tools.take_tools(), ["aiecc", "clang++"]);
    run(&build);
    assert_eq!(tools.take_tools(), [""; 0]);
    launch("aie.xclbin insts.bin");
    sandbox
        .run(["inspect", "aie.xclbin"])
        .mentions(&["8 columns"]);

    // What we do not make is left to the real aiecc, and our own builds look past the drop-ins.
    run("aiecc --peano=$PEANO_INSTALL_DIR --get-full-elf --full-elf-name=full.elf design.mlir");
    assert!(sandbox.read("full.elf").starts_with(b"\x7fELF"));
    sandbox.write(
        "mul.cc",
        format!("extern \"C\" {}", copy.replace("n--", "n-- > 0")),
    );
    run("npu-build design.mlir mul.cc");
    launch("build/design.xclbin");
}
