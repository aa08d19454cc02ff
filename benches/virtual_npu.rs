//! What `exec` costs: a launch on the virtual NPU beside one on the simulator, and a build that
//! never opens the device beside the same build alone.

mod common;

use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, fs};

use common::{Target, compare, race, row};
use npu_build::{Artifact, Design, Session, Toolchain};

const DESIGN: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/tests/data/samples/passthrough_npu2/design.mlir"
);
const LAUNCHES: usize = 5000;
/// Twenty small files of C, which start a hundred processes in all.
const BUILD: &str = "for i in $(seq 20); do cat main.c | cc -O2 -c -x c - -o $i.o && rm $i.o; done";

fn main() {
    if env::var_os("NPU_BUILD_EXEC_SOCKET").is_some() {
        return launches();
    }
    let folder = tempfile::TempDir::new().unwrap();
    let in_folder = |program| {
        let mut command = Command::new(program);
        command
            .current_dir(&folder)
            .env("NPU_BUILD_CACHE", folder.path().join("cache"));
        command
    };
    let exec = || {
        let mut command = in_folder(env!("CARGO_BIN_EXE_npu-build"));
        command.args(["exec", "--backend", "sim", "--"]);
        command
    };
    run(exec()
        .arg(env::current_exe().unwrap())
        .stderr(Stdio::null()));

    fs::write(
        folder.path().join("main.c"),
        "#include <stdio.h>\nint main() { puts(\"\"); }",
    )
    .unwrap();
    let (under, alone) = race(
        21,
        || run(exec().args(["sh", "-c", BUILD])),
        || run(in_folder("sh").args(["-c", BUILD])),
    );
    compare(
        "a build of C under exec / alone",
        under,
        alone,
        Target::AtMost(1.05),
    );
    let (under, alone) = race(
        101,
        || run(exec().arg("true")),
        || run(&mut in_folder("true")),
    );
    compare("`true` under exec / alone", under, alone, Target::None);
}

fn run(command: &mut Command) {
    assert!(command.status().unwrap().success(), "{command:?} failed");
}

fn launches() {
    run(Command::new("aiecc").args(["--get-xclbin", "--get-npu-insts", DESIGN]));
    let on_the_npu = Artifact::open_xclbin("aie.xclbin", "insts_main_sequence.bin").unwrap();
    let simulated =
        Toolchain::from_env().build(&Design::open(DESIGN).unwrap(), npu_build::Target::Simulator);
    let launch = |session: Session, artifact| {
        let program = session.load(&artifact).unwrap();
        let [input, mut output] = [0; 2].map(|_| session.alloc::<i32>(1024).unwrap());
        move || _ = program.run((&input, &mut output)).unwrap()
    };
    let (ours, peer) = race(
        LAUNCHES,
        launch(Session::open(0).unwrap(), on_the_npu),
        launch(Session::simulator(), simulated.unwrap()),
    );
    let extra = ours
        .saturating_sub(peer)
        .div_duration_f64(Duration::from_micros(1));
    row(
        "a launch on the virtual NPU - on the simulator, µs",
        &format!("{ours:.2?} - {peer:.2?}"),
        extra,
        Target::AtMost(100.0),
    );
}
