//! `npu-build doctor --selftest`: a copy through the NPU, with artifacts that the program carries.

use std::time::Duration;

use super::{Check, Section, Status};
use crate::{Artifact, Error, ErrorKind, Generation, Result, Session};

/// What the samples copy.
const WORDS: usize = 1024;
/// Later runs show whether the first has left anything behind, in the array or in a cache.
const RUNS: usize = 3;
const PATIENCE: Duration = Duration::from_secs(10);

/// With `can_run` false, the machine has already been found wanting.
pub(super) fn section(can_run: bool) -> Section {
    let check = match can_run {
        true => Check::of("passthrough", copy().map_err(inconclusive)),
        false => Check::skipped("passthrough"),
    };
    Section {
        ready: check.status == Status::Ok,
        ..Section::new("selftest", "To pass the self-test", vec![check])
    }
}

fn inconclusive(error: Error) -> Error {
    error
        .note("this is inconclusive: the test's own xclbin has never been shown to run on an NPU")
        .help("install the tools and try `npu-build new demo`, or report this output in a bug")
}

fn sample(generation: Generation) -> Result<Artifact> {
    macro_rules! embedded {
        ($folder:literal) => {
            Artifact::from_xclbin_bytes(
                include_bytes!(concat!(
                    "../../../tests/data/samples/",
                    $folder,
                    "/final.xclbin"
                )),
                include_bytes!(concat!(
                    "../../../tests/data/samples/",
                    $folder,
                    "/insts.bin"
                )),
            )
        };
    }
    match generation {
        Generation::Npu1 => embedded!("passthrough_npu1"),
        Generation::Npu2 => embedded!("passthrough_npu2"),
    }
}

fn copy() -> Result<String> {
    let session = Session::open(0)?;
    let mut generations = Generation::ALL.into_iter();
    let generation = generations
        .find(|it| session.fits(it.device()))
        .ok_or_else(|| {
            Error::new(
                ErrorKind::Unsupported,
                "there is no test for this kind of NPU",
            )
        })?;
    let mut program = session.load(&sample(generation)?)?;
    program.set_timeout(Some(PATIENCE));

    let (mut input, mut output) = (session.alloc::<u32>(WORDS)?, session.alloc::<u32>(WORDS)?);
    let mut random = fastrand::Rng::with_seed(0);
    for run in 1..=RUNS {
        input.write()?.fill_with(|| random.u32(..));
        program.run((&input, &mut output))?;
        let pairs = input.read()?.iter().zip(output.read()?);
        let wrong = pairs.filter(|(sent, got)| sent != got).count();
        if wrong > 0 {
            let message = format!("{wrong} of {WORDS} words came back wrong in run {run}");
            return Err(Error::new(ErrorKind::Run, message));
        }
    }
    Ok(format!(
        "{WORDS} words were copied through {generation}, {RUNS} times"
    ))
}
