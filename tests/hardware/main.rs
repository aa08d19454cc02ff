//! The hardware suite: every ready design, and the runtime's features, on one device.
//!
//! ```sh
//! cargo test --test hardware -- --ignored on_the_npu
//! ```

#![allow(
    unsafe_code,
    reason = "dma-bufs are unsafe to share, and the mock is written in C"
)]

#[path = "../common/mod.rs"]
mod common;
#[path = "../../designs/hosts.rs"]
mod hosts;
#[path = "../mock-driver/mod.rs"]
mod mock;

mod designs;
mod features;
mod models;
mod report;
mod selftest;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use npu_build::{Artifact, Generation, Npu, Session, Target, Toolchain};

use common::doubles::Doubles;
use common::{Outcome, Sandbox, data, repository};
use features::Passthrough;
use models::Bench;
use report::Report;

/// For each run. It is longer than the driver's own limit, which is what resets a context.
const PATIENCE: Duration = Duration::from_secs(30);

fn suite_with(report: &mut Report, bench: &Bench<'_>, toolchain: &Toolchain) {
    let (session, generation) = (bench.session, bench.generation);
    for (name, host) in hosts::ALL {
        report.case(name, |tools| {
            let (design, artifact) = (hosts::design(name, generation)?, (bench.ready)(name)?);
            tools.learn_from(&artifact)?;
            designs::check(session, &artifact, host, || {
                toolchain.build(&design, Target::Simulator)
            })
        });
    }
    for (name, case) in models::ALL {
        report.case(name, |_| case(bench));
    }
    for (name, case) in features::ALL {
        report.case(name, |_| {
            let artifact = (bench.ready)("passthrough")?;
            case(&mut Passthrough::load(session, &artifact, generation)?)
        });
    }
}

fn suite(report: &mut Report, session: &Session, toolchain: &Toolchain, generation: Generation) {
    let target = session.target();
    let bench = Bench {
        session,
        generation,
        ready: &|name| Ok(toolchain.build(&hosts::design(name, generation)?, target)?),
        sample: &|name| models::build_sample(toolchain, name, generation, target),
    };
    suite_with(report, &bench, toolchain);
}

/// Builds a ready design with the drop-ins, in place of AMD's compilers.
fn build_under_exec(name: &str) -> hosts::Result<Artifact> {
    const BUILD: &str = r#"for source in "$0"/*.cc; do
        [ ! -f "$source" ] || "$PEANO_INSTALL_DIR"/bin/clang++ --target=aie2p -c "$source"
    done; aiecc --get-xclbin --get-npu-insts --xclbin-name="$1" --npu-insts-name="$2" "$0"/design.mlir"#;
    let [xclbin, insts] = ["xclbin", "bin"].map(|it| format!("{name}.{it}"));
    if !Path::new(&xclbin).exists() {
        let mut shell = Command::new("sh");
        shell
            .args(["-ec", BUILD])
            .arg(repository("designs").join(name));
        Outcome::of(shell.args([&xclbin, &insts])).succeeds();
    }
    Ok(Artifact::open_xclbin(xclbin, insts)?)
}

/// Only AMD's tools make ELFs, so their doubles build these, and are given the real aiecc's files.
fn build_elves(sandbox: &Sandbox) {
    let tools = Doubles::new(sandbox);
    for (name, elf, flags) in [
        (models::HALVES, "halves.elf", &[][..]),
        (models::WINDOW, "window.elf", &[]),
        (models::WRAPPED, "insts.elf", &["--emit", "elf"]),
    ] {
        let elf = data("samples/elf").join(elf);
        let copy = format!(
            r#"for it in *.elf; do [ ! -f "$it" ] || cp '{}' "$it"; done"#,
            elf.display()
        );
        tools.after("aiecc", &copy);
        let mut build = tools.command(sandbox, ["build", "-o", &elf_folder(name)]);
        Outcome::of(build.arg(data("samples").join(name)).args(flags)).succeeds();
    }
}

fn elf_folder(sample: &str) -> String {
    sample.replace(['/', '.'], "_")
}

/// `prefix` starts the test's program under `exec`.
fn on_the_virtual_npu_with(prefix: &[PathBuf], open: fn(usize) -> npu_build::Result<Session>) {
    let sandbox = Sandbox::new();
    if !common::is_under_exec() {
        build_elves(&sandbox);
    }
    sandbox.under_exec_through(prefix, || {
        let (session, mut report) = (open(0).unwrap(), Report::about(&Npu::list()[0]));
        let bench = Bench {
            session: &session,
            generation: Generation::Npu2,
            ready: &build_under_exec,
            sample: &|name| Ok(Artifact::open(elf_folder(name))?),
        };
        suite_with(&mut report, &bench, &Toolchain::from_env());
        assert!(report.passed() && report.skipped().is_empty(), "{report}");
    });
}

/// Through the runtime's real calls to the driver.
#[test]
fn on_the_virtual_npu() {
    on_the_virtual_npu_with(&[], Session::open);
}

#[test]
#[ignore = "needs NPU_BUILD_XRT"]
fn on_the_virtual_npu_through_xrt() {
    on_the_virtual_npu_with(&common::xrt_loader(), Session::open_xrt);
}

/// Through XRT if `NPU_BUILD_BACKEND` is `xrt`.
#[test]
#[ignore = "needs an NPU, aiecc and Peano"]
fn on_the_npu() {
    let session = Session::from_env().expect("the hardware suite needs an NPU");
    let npu = session.npu().expect("NPU_BUILD_BACKEND names no NPU");
    let generation = npu
        .generation()
        .expect("the NPU is of an unknown generation");
    let mut report = Report::about(npu);
    suite(&mut report, &session, &Toolchain::from_env(), generation);
    // Past the test harness, which shows only a failure's output.
    write!(io::stdout(), "\n{report}").unwrap();
    assert!(report.passed(), "please paste the report into a bug");
}

fn on_the_simulator(generation: Generation) {
    let (sandbox, mut report) = (Sandbox::new(), Report::default());
    let toolchain = Toolchain::from_env().cache_dir(sandbox.outside("cache"));
    suite(&mut report, &Session::simulator(), &toolchain, generation);
    assert!(report.passed(), "{report}");
    let skipped = [
        "a full ELF",
        "a scratchpad",
        "instructions in an ELF",
        "dma-buf",
    ];
    let first = if generation == Generation::Npu1 { 0 } else { 2 };
    assert_eq!(report.skipped(), skipped[first..]);
}

#[test]
fn on_the_simulator_as_npu1() {
    on_the_simulator(Generation::Npu1);
}

#[test]
fn on_the_simulator_as_npu2() {
    on_the_simulator(Generation::Npu2);
}

/// The mock's array only copies, so it takes the passthrough sample alone.
#[test]
fn features_on_the_mock_driver() {
    mock::on(mock::BOTH, |driver| {
        let sample = data("samples/passthrough_npu2");
        let artifact = Artifact::open_xclbin(sample.join("final.xclbin"), sample.join("insts.bin"));
        let (session, artifact) = (Session::open(0).unwrap(), artifact.unwrap());
        let mut report = Report::about(&Npu::list()[0]);
        for (name, case) in features::ALL {
            if name == features::RECOVERY {
                driver.order("end timeout at 1");
            }
            report.case(name, |_| {
                case(&mut Passthrough::load(
                    &session,
                    &artifact,
                    Generation::Npu2,
                )?)
            });
        }
        assert!(report.passed(), "{report}");
        assert_eq!(report.skipped().is_empty(), !driver.is_early(), "{report}");
        assert!(report.to_string().contains("RyzenAI-npu4"), "{report}");
    });
}
