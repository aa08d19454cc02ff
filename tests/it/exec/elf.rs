//! Full ELFs through the runtime's calls to the driver, on the virtual NPU.

use npu_build::{Artifact, Chain, Extra, LoadOptions, Session};

use super::shell;
use crate::common::{Outcome, Sandbox, data};
use crate::runtime::elf::{file, swapped, with_tools};

fn write_words(sandbox: &Sandbox, name: &str, words: impl IntoIterator<Item = i32>) {
    sandbox.write(
        name,
        Vec::from_iter(words.into_iter().flat_map(i32::to_le_bytes)),
    );
}

#[test]
fn a_full_elf_from_build_runs() {
    let (sandbox, tools) = with_tools("halves.elf");
    write_words(&sandbox, "x.bin", 0..1024);
    write_words(&sandbox, "swapped.bin", swapped());
    let run = |words: &str| {
        let script = format!("npu-build run --backend npu --in 0=x.bin {words}");
        Outcome::of(&mut shell(&sandbox, "", &script))
    };
    run("halves.elf")
        .exits(1)
        .mentions(&["whose sources are not known"]);
    tools.run(&sandbox, ["halves.mlir"]).succeeds();
    run("build/halves.json --expect dst=x.bin").succeeds();
    run("halves.elf --sequence swap --expect 1=swapped.bin").succeeds();
    run("halves.elf --xclbin-kernel low:keep")
        .exits(1)
        .mentions(&["the array is not configured"]);
}

/// Runs `test` under `exec`, beside what the doubles have built of this sample.
fn after_building(design: &str, test: impl FnOnce()) {
    // The test starts again under `exec`, where the doubles cannot be built.
    if std::env::var_os("NPU_BUILD_EXEC_SOCKET").is_some() {
        return test();
    }
    let (sandbox, tools) = with_tools("halves.elf");
    sandbox.copy(&data("samples/passthrough_npu2"));
    tools.run(&sandbox, [design]).succeeds();
    sandbox.under_exec(test);
}

#[test]
fn fused_designs_are_found_by_their_pdis() {
    after_building("design.mlir", || {
        let open = |name| {
            std::fs::copy("build/design.xclbin", name).unwrap();
            Artifact::open_xclbin(name, "insts.bin").unwrap()
        };
        let fused = Artifact::fuse("both", &["one.xclbin", "two.xclbin"].map(open)).unwrap();
        let (session, mut chain) = (Session::open(0).unwrap(), Chain::new());
        let bare = Artifact::from_elf_bytes(fused[1].extra(Extra::FullElf).unwrap()).unwrap();
        let one = session.load(&fused[0]).unwrap();
        let two = session
            .load_with(&bare, &LoadOptions::new().kernel("two"))
            .unwrap();
        let [mut x, mut y, mut z] = [0; 3].map(|_| session.alloc::<i32>(1024).unwrap());
        chain.push(&one, (&x, &mut y)).unwrap();
        chain.push(&two, (&y, &mut z)).unwrap();
        x.upload(0, &swapped()).unwrap();
        chain.run().unwrap();
        assert_eq!(z.read().unwrap(), swapped());
    });
}

#[test]
fn the_virtual_npu_has_no_more_contexts_than_a_real_one() {
    Sandbox::new().under_exec(|| {
        let (session, elf) = (
            Session::open(0).unwrap(),
            Artifact::open_elf(file("halves.elf")).unwrap(),
        );
        // Programs with other hints do not share a context.
        let load = |rate| session.load_with(&elf, &LoadOptions::new().rate(rate).keep_state(true));
        let _kept = Vec::from_iter((0..16).map(|it| load(it).unwrap()));
        assert!(load(16).unwrap_err().message().contains("no free context"));
    });
}

#[test]
fn the_sequences_of_a_full_elf_share_the_array() {
    after_building("halves.mlir", || {
        let (session, artifact) = (Session::open(0).unwrap(), Artifact::open("build").unwrap());
        let load = |it| {
            session
                .load_with(&artifact, &LoadOptions::new().kernel(it))
                .unwrap()
        };
        let programs = ["main:sequence", "main:swap", "high:cross"].map(load);
        let x = session.upload(&Vec::from_iter(0..1024)).unwrap();
        let ([mut a, mut b, mut c], mut chain) = (
            [0; 3].map(|_| session.alloc::<i32>(1024).unwrap()),
            Chain::new(),
        );
        chain.push(&programs[0], (&x, &mut a)).unwrap();
        chain.push(&programs[1], (&a, &mut b)).unwrap();
        // This one loads nothing, and finds its device loaded.
        chain.push(&programs[2], (&b, &mut c)).unwrap();
        chain.run().unwrap();
        assert_eq!(b.read().unwrap(), swapped());
        assert_eq!(c.read().unwrap()[..512], Vec::from_iter(0..512));
    });
}

/// Builds with the real tools, and runs the build on the virtual NPU and the design on the simulator.
fn agrees_with_the_simulator(sandbox: &Sandbox, design: &str, arguments: &str) -> Vec<i32> {
    Outcome::of(&mut sandbox.with_real_tools(format!("build -o out {design}").split(' ')))
        .succeeds();
    let simulate = format!("run --backend sim {design} {arguments} --out 1=simulated.bin");
    sandbox.run(simulate.split(' ')).succeeds();
    let run = format!("npu-build run --backend npu out {arguments} --out 1=y.bin");
    Outcome::of(&mut shell(sandbox, "", &run))
        .succeeds()
        .mentions(&["on the NPU"]);
    assert_eq!(sandbox.read("y.bin"), sandbox.read("simulated.bin"));
    let bytes = sandbox.read("y.bin");
    bytes
        .as_chunks()
        .0
        .iter()
        .map(|&it| i32::from_le_bytes(it))
        .collect()
}

#[test]
#[ignore = "needs the real aiecc and aiebu-asm"]
fn two_devices_give_the_simulators_numbers() {
    let kernels = "extern \"C\" void count_calls(int *x, int *y, int *kept) {
          for (int i = 0; i < 4; i++) kept[i] = y[i] = 10 * x[i];
        }
        extern \"C\" void add_kept(int *x, int *y, int *kept) {
          for (int i = 0; i < 4; i++) y[i] = x[i] + kept[i];
        }";
    for flag in [
        "",
        " --aiecc-flag=--expand-load-pdis",
        " --aiecc-flag=--load-pdi-to-ctrl-pkt",
    ] {
        let sandbox = Sandbox::new();
        sandbox.write(
            "design.mlir",
            std::fs::read(data("sim/two_devices.mlir")).unwrap(),
        );
        sandbox.write("kernel.cc", kernels);
        write_words(&sandbox, "x.bin", 1..9);
        let numbers = agrees_with_the_simulator(
            &sandbox,
            &format!("design.mlir kernel.cc{flag}"),
            "--in 0=x.bin",
        );
        assert_eq!(numbers, [10, 20, 30, 40, 15, 26, 37, 48], "{flag}");
    }
}

#[test]
#[ignore = "needs the real aiecc and aiebu-asm"]
fn a_scratchpad_needs_no_load_in_its_design() {
    let own = std::fs::read_to_string(data("samples/elf/window.mlir")).unwrap();
    for design in [
        own.replace("aiex.npu.load_pdi {device_ref = @main}", ""),
        own,
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("design.mlir", design);
        write_words(&sandbox, "x.bin", 0..1024);
        let numbers =
            agrees_with_the_simulator(&sandbox, "design.mlir", "--in 0=x.bin --arg first=7");
        assert_eq!(numbers, Vec::from_iter(7..263));
    }
}
