//! The real aiecc and Peano, as `MLIR_AIE_INSTALL_DIR`, `PEANO_INSTALL_DIR` and `PATH` give them.

use npu_build::{Design, Target, Toolchain};

use crate::common::{Outcome, Sandbox, data, repository};

fn run(sandbox: &Sandbox, arguments: &[&str]) -> Outcome {
    Outcome::of(&mut sandbox.with_real_tools(arguments)).succeeds()
}

#[test]
#[ignore = "needs the real aiecc"]
fn every_sample_gives_the_stored_instructions_and_then_hits() {
    for sample in [
        "passthrough_npu1",
        "passthrough_npu2",
        "eltwise_mul",
        "prefixed_symbol",
        "rtp_pipeline",
    ] {
        let sandbox = Sandbox::new();
        sandbox.copy(&data(&format!("samples/{sample}")));
        run(&sandbox, &["."]);
        assert!(
            sandbox.read("build/design.insts.bin") == sandbox.read("insts.bin"),
            "{sample}"
        );
        let again = run(&sandbox, &[".", "-v", "--json"]);
        assert_eq!(again.json()["artifacts"][0]["cached"], true, "{sample}");
        assert!(!again.stderr.contains("Running"), "{again:?}");
    }
}

#[test]
#[ignore = "needs the real aiecc"]
fn every_ready_design_builds() {
    let sandbox = Sandbox::new();
    let entries = repository("designs")
        .read_dir()
        .unwrap()
        .map(|it| it.unwrap().path());
    let folders: Vec<_> = entries.filter(|it| it.is_dir()).collect();
    assert!(!folders.is_empty());
    for folder in folders {
        let report = run(&sandbox, &[folder.to_str().unwrap(), "--json"]).json();
        for artifact in report["artifacts"].as_array().unwrap() {
            assert!(
                sandbox
                    .read(artifact["xclbin"].as_str().unwrap())
                    .starts_with(b"xclbin2")
            );
        }
    }
}

#[test]
#[ignore = "needs the real aiecc"]
fn instructions_built_alone_are_those_of_a_full_build() {
    let sandbox = Sandbox::new();
    sandbox.copy(&data("samples/rtp_pipeline"));
    run(&sandbox, &[".", "--emit=pdi"]);
    let xclbin = sandbox.read("build/design.xclbin");

    let design = String::from_utf8(sandbox.read("design.mlir")).unwrap();
    assert!(design.contains("constant -7 "));
    let write = "aiex.npu.rtp_write(@params, 1, %c-7_i32) : i32\n";
    let longer = design.replace(write, &write.repeat(2));
    sandbox.write(
        "design.mlir",
        longer.replace("constant -7 ", "constant -9 "),
    );
    run(&sandbox, &[".", "--emit=pdi"]).mentions(&["the instructions of design"]);
    assert!(
        sandbox.read("build/design.xclbin") == xclbin,
        "the xclbin was built again"
    );

    run(&sandbox, &[".", "--emit=pdi", "--no-cache", "-o", "full"]);
    assert!(sandbox.read("build/design.insts.bin") != sandbox.read("insts.bin"));
    for file in ["design.insts.bin", "design.pdi"] {
        assert!(
            sandbox.read(&format!("build/{file}")) == sandbox.read(&format!("full/{file}")),
            "{file}"
        );
    }
}

#[test]
#[ignore = "needs the real aiecc and aiebu-asm"]
fn both_kinds_of_elf_are_made() {
    let sandbox = Sandbox::new();
    sandbox.copy(&data("samples/passthrough_npu2"));
    run(&sandbox, &["design.mlir", "--emit=elf,full-elf"]);
    for file in ["build/design.insts.elf", "build/design.elf"] {
        assert!(sandbox.read(file).starts_with(b"\x7fELF"), "{file}");
    }
}

#[test]
#[ignore = "needs the real aiecc"]
fn the_library_builds_a_design_from_text() {
    let sample = data("samples/passthrough_npu1");
    let text = std::fs::read_to_string(sample.join("design.mlir")).unwrap();
    let design = Design::from_mlir("copy", &text).unwrap();
    let artifact = Toolchain::from_env()
        .no_cache()
        .build(&design, Target::Npu)
        .unwrap();
    assert_eq!(
        artifact.instructions().unwrap(),
        std::fs::read(sample.join("insts.bin")).unwrap()
    );
}
