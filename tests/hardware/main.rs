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
use std::time::Duration;

use npu_build::{Artifact, Generation, Npu, Session, Target, Toolchain};

use common::{Sandbox, data};
use features::Passthrough;
use report::Report;

/// For each run. It is longer than the driver's own limit, which is what resets a context.
const PATIENCE: Duration = Duration::from_secs(30);

fn suite(report: &mut Report, session: &Session, toolchain: &Toolchain, generation: Generation) {
    for (name, host) in hosts::ALL {
        report.case(name, |tools| {
            let design = hosts::design(name, generation)?;
            let artifact = toolchain.build(&design, session.target())?;
            tools.learn_from(&artifact)?;
            designs::check(session, &artifact, host, || {
                toolchain.build(&design, Target::Simulator)
            })
        });
    }
    for (name, case) in features::ALL {
        report.case(name, |_| {
            let design = hosts::design("passthrough", generation)?;
            let artifact = toolchain.build(&design, session.target())?;
            case(&mut Passthrough::load(session, &artifact, generation)?)
        });
    }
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
