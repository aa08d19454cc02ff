//! The designs of designs/, against their CPU references.

use std::collections::BTreeSet;

use fastrand::Rng;
use npu_build::{Artifact, ControlCode, Design, Generation, Session, Target, Toolchain};

use crate::PATIENCE;
use crate::common::{Sandbox, repository};
use crate::hosts::{self, Checked, Host, Result};
use crate::report::Verdict;

/// The second run shows what the first left behind.
const SEEDS: [u64; 2] = [1, 2];

/// Checks a design against the CPU and, if `session` is an NPU, against the simulator.
pub fn check(
    session: &Session,
    artifact: &Artifact,
    host: Host,
    simulated: impl FnOnce() -> npu_build::Result<Artifact>,
) -> Result<Verdict> {
    let outputs = run(session, artifact, host)?;
    let mut summary = outputs[0].to_string();
    if session.target() == Target::Npu {
        let models = run(&Session::simulator(), &simulated()?, host)?;
        summary += &compare(&outputs, &models)?;
    }
    Ok(Verdict::Passed(summary))
}

fn run(session: &Session, artifact: &Artifact, host: Host) -> Result<Vec<Checked>> {
    let mut program = session.load(artifact)?;
    program.set_timeout(Some(PATIENCE));
    let run = |&seed| host(session, &program, &mut Rng::with_seed(seed));
    SEEDS.iter().map(run).collect()
}

/// Floats that differ within the design's tolerance pass, but are worth a maintainer's look.
fn compare(outputs: &[Checked], models: &[Checked]) -> Result<String> {
    let mut different = 0;
    for (output, model) in outputs.iter().zip(models) {
        Checked::within(output.tolerance, &output.values, &model.values)
            .map_err(|cause| format!("against the simulator, {cause}"))?;
        let pairs = output.values.iter().zip(&model.values);
        different += pairs.filter(|(one, other)| one != other).count();
    }
    Ok(match different {
        0 => "; the same as the simulator".to_owned(),
        _ => format!("; {different} are not the simulator's bit for bit"),
    })
}

#[test]
fn a_difference_from_the_simulator_is_counted_or_fails() {
    let output = |tolerance, value| {
        let values = vec![1.0, value];
        [Checked { values, tolerance }]
    };
    let said = |tolerance, value| compare(&output(tolerance, value), &output(tolerance, 100.0));
    assert!(said(0.0, 100.0).unwrap().contains("the same"));
    assert!(said(0.01, 100.5).unwrap().contains("1 are not"));
    for (tolerance, value) in [(0.0, 100.5), (0.01, 102.0), (0.01, f64::NAN)] {
        let error = said(tolerance, value).unwrap_err().to_string();
        assert!(error.contains("1 of 2 differ; element 1"), "{error}");
    }
}

#[test]
fn every_folder_has_a_host_and_is_declared_and_clean_for_both_generations() {
    let entries = repository("designs").read_dir().unwrap().flatten();
    let folders = entries.filter(|it| it.path().join("design.mlir").exists());
    let folders: BTreeSet<_> = folders.map(|it| it.file_name()).collect();
    assert_eq!(folders, hosts::ALL.map(|it| it.0.into()).into());

    let designs = repository("designs");
    let checked = Sandbox::new().run(["check".as_ref(), designs.as_os_str()]);
    let clean = hosts::ALL
        .map(|(name, _)| format!("{name} (npu2): no error found\n{name} (npu1): no error found\n"));
    assert_eq!(
        (checked.stdout, checked.stderr),
        (clean.concat(), String::new())
    );
}

/// The simulator executes aiecc's instructions, on the design as aiecc placed it.
#[test]
#[ignore = "needs the real aiecc"]
fn real_aiecc_builds_every_design_and_its_instructions_give_right_results() -> Result<()> {
    let (sandbox, session) = (Sandbox::new(), Session::simulator());
    let toolchain = Toolchain::from_env().cache_dir(sandbox.outside("cache"));
    for generation in [Generation::Npu1, Generation::Npu2] {
        for (name, host) in hosts::ALL {
            println!("{name} for {generation}");
            let built = toolchain.build(&hosts::design(name, generation)?, Target::Npu)?;
            assert!(built.xclbin().unwrap().starts_with(b"xclbin2"));
            let placed = hosts::with_kernels(Design::placed(&built)?, name)?;
            let program = session.load(&toolchain.build(&placed, Target::Simulator)?)?;
            let program = program.variant(ControlCode::parse(built.instructions().unwrap())?)?;
            for seed in SEEDS {
                host(&session, &program, &mut Rng::with_seed(seed))?;
            }
        }
    }
    Ok(())
}
