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
mod report;
mod selftest;

use std::io::{self, Write};
use std::process::Command;
use std::time::Duration;

use npu_build::{Artifact, Generation, Npu, Session, Target, Toolchain};

use common::{Outcome, Sandbox, data, repository};
use features::Passthrough;
use report::Report;

/// For each run. It is longer than the driver's own limit, which is what resets a context.
const PATIENCE: Duration = Duration::from_secs(30);

/// `build` makes the design of a name, for the session.
fn suite_with(
    report: &mut Report,
    session: &Session,
    toolchain: &Toolchain,
    generation: Generation,
    build: impl Fn(&str) -> hosts::Result<Artifact>,
) {
    for (name, host) in hosts::ALL {
        report.case(name, |tools| {
            let (design, artifact) = (hosts::design(name, generation)?, build(name)?);
            tools.learn_from(&artifact)?;
            designs::check(session, &artifact, host, || {
                toolchain.build(&design, Target::Simulator)
            })
        });
    }
    for (name, case) in features::ALL {
        report.case(name, |_| {
            let artifact = build("passthrough")?;
            case(&mut Passthrough::load(session, &artifact, generation)?)
        });
    }
}

fn suite(report: &mut Report, session: &Session, toolchain: &Toolchain, generation: Generation) {
    let build =
        |name: &str| Ok(toolchain.build(&hosts::design(name, generation)?, session.target())?);
    suite_with(report, session, toolchain, generation, build);
}

/// Through the runtime's real calls to the driver, with the drop-ins in place of AMD's compilers.
#[test]
fn on_the_virtual_npu() {
    const BUILD: &str = r#"for source in "$0"/*.cc; do
        [ ! -f "$source" ] || "$PEANO_INSTALL_DIR"/bin/clang++ --target=aie2p -c "$source"
    done; aiecc --get-xclbin --get-npu-insts "$0"/design.mlir"#;
    Sandbox::new().under_exec(|| {
        let build = |name: &str| {
            let folder = repository("designs").join(name);
            Outcome::of(Command::new("sh").args(["-ec", BUILD]).arg(folder)).succeeds();
            Ok(Artifact::open_xclbin(
                "aie.xclbin",
                "insts_main_sequence.bin",
            )?)
        };
        let (session, mut report) = (Session::open(0).unwrap(), Report::about(&Npu::list()[0]));
        suite_with(
            &mut report,
            &session,
            &Toolchain::from_env(),
            Generation::Npu2,
            build,
        );
        assert!(report.passed() && report.skipped().is_empty(), "{report}");
    });
}

#[test]
#[ignore = "needs an NPU, aiecc and Peano"]
fn on_the_npu() {
    let session = Session::open(0).expect("the hardware suite needs an NPU");
    let npu = &Npu::list()[0];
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
    assert_eq!(report.skipped(), ["dma-buf"]);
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
