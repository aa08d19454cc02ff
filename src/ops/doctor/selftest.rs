//! `npu-build doctor --selftest`: a copy through the NPU, with artifacts that the program carries.

use std::time::Duration;

use crate::{Artifact, Error, ErrorKind, Generation, Result, Session};

/// What the samples copy.
const WORDS: usize = 1024;
/// Later runs show whether the first has left anything behind, in the array or in a cache.
const RUNS: usize = 3;
const TIMEOUT: Duration = Duration::from_secs(10);

pub(super) fn copy_through_npu() -> Result<String> {
    copy().map_err(|error| {
        error
            .note(
                "this is inconclusive: the test's own xclbin has never been shown to run on an NPU",
            )
            .help("install the tools and try `npu-build new demo`, or report this output in a bug")
    })
}

fn sample(generation: Generation) -> Result<Artifact> {
    macro_rules! embedded {
        ($file:literal) => {
            include_bytes!(concat!("../../../tests/data/samples/passthrough_", $file))
        };
    }
    let (xclbin, insts): (&[u8], &[u8]) = match generation {
        Generation::Npu1 => (embedded!("npu1/final.xclbin"), embedded!("npu1/insts.bin")),
        Generation::Npu2 => (embedded!("npu2/final.xclbin"), embedded!("npu2/insts.bin")),
    };
    Artifact::from_xclbin_bytes(xclbin, insts)
}

fn copy() -> Result<String> {
    let session = Session::open(0)?;
    let fitting = (Generation::ALL.into_iter()).find(|it| session.fits(it.device()));
    let message = "there is no test for this kind of NPU";
    let generation = fitting.ok_or_else(|| Error::new(ErrorKind::Unsupported, message))?;
    let mut program = session.load(&sample(generation)?)?;
    program.set_timeout(Some(TIMEOUT));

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
