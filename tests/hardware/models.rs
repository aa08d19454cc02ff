//! What whole models need: fused designs, ELFs, and more programs than there are contexts.

use fastrand::Rng;
use npu_build::{
    Artifact, Chain, Design, ErrorKind, Extra, Generation, LoadOptions, Program, Session, Target,
    Toolchain,
};

use crate::PATIENCE;
use crate::common::data;
use crate::features::same;
use crate::hosts::{self, Result};
use crate::report::Verdict;

type Case = fn(&Bench<'_>) -> Result<Verdict>;

pub const ALL: [(&str, Case); 5] = [
    ("fused designs", fused_designs),
    ("a full ELF", full_elf),
    ("a scratchpad", scratchpad),
    ("instructions in an ELF", wrapped_instructions),
    ("eviction", eviction),
];

/// The designs that are built as ELFs, within tests/data/samples. Each takes 1,024 words.
pub const HALVES: &str = "elf/halves.mlir";
pub const WINDOW: &str = "elf/window.mlir";
pub const WRAPPED: &str = "passthrough_npu2/design.mlir";
const WORDS: i32 = 1024;

/// A device, and the means to build for it.
pub struct Bench<'a> {
    pub session: &'a Session,
    pub generation: Generation,
    /// Makes the ready design of a name.
    pub ready: &'a dyn Fn(&str) -> Result<Artifact>,
    /// Makes one of the samples above, with its ELF.
    pub sample: &'a dyn Fn(&str) -> Result<Artifact>,
}

pub fn build_sample(
    toolchain: &Toolchain,
    name: &str,
    generation: Generation,
    target: Target,
) -> Result<Artifact> {
    let mut design = Design::open(data("samples").join(name))?;
    if name == WRAPPED {
        design = design.device(generation.device()).emit(Extra::Elf);
    }
    Ok(toolchain.build(&design, target)?)
}

impl Bench<'_> {
    fn load(&self, artifact: &Artifact, options: &LoadOptions) -> npu_build::Result<Program> {
        let mut program = self.session.load_with(artifact, options)?;
        program.set_timeout(Some(PATIENCE));
        Ok(program)
    }

    /// Runs `case` on the full ELF of a sample, if the machine can load one.
    fn with_full_elf(
        &self,
        name: &str,
        case: impl FnOnce(&Program) -> Result<&'static str>,
    ) -> Result<Verdict> {
        if self.generation == Generation::Npu1 {
            return Ok(Verdict::Skipped("npu1 cannot run a full ELF"));
        }
        match self.load(&(self.sample)(name)?, &LoadOptions::new()) {
            Err(error)
                if error.kind() == ErrorKind::Unavailable
                    && error.message().contains("full ELF") =>
            {
                Ok(Verdict::Skipped("the driver or the firmware is too old"))
            }
            program => Ok(Verdict::Passed(case(&program?)?.into())),
        }
    }
}

fn ramp(first: i32, len: i32) -> Vec<i32> {
    (first..first + len).collect()
}

fn fused_designs(it: &Bench<'_>) -> Result<Verdict> {
    const RUNS: i32 = 3;
    const COPIED: i32 = 16_384;
    const CLAMPED: i32 = 8192;
    let members = [(it.ready)("passthrough")?, (it.ready)("clamp")?];
    let fused = Artifact::fuse("pair", &members)?;
    let [copy, clamp] = [0, 1].map(|member| it.load(&fused[member], &LoadOptions::new()));
    let (session, copy, clamp) = (it.session, copy?, clamp?);

    let bounds = session.upload(&[100, 5000])?;
    let [x, a, b, y] = [(); 4].map(|()| session.alloc::<i32>(COPIED as usize));
    let (mut x, mut a, mut b, mut y) = (x?, a?, b?, y?);
    // It comes back to the first design, which must be loaded again.
    let mut chain = Chain::new();
    chain.push(&copy, (&x, &mut a))?;
    chain.push(&clamp, (&bounds, &a, &mut b))?;
    chain.push(&copy, (&b, &mut y))?;

    let mut before = None;
    for run in 0..RUNS {
        x.upload(0, &ramp(run, COPIED))?;
        chain.run_with((&mut y,))?;
        let expected = ramp(run, CLAMPED).into_iter().map(|it| it.clamp(100, 5000));
        same(&y.read()?[..CLAMPED as usize], &Vec::from_iter(expected))?;
        let switches = session.counts().context_switches;
        if *before.get_or_insert(switches) != switches {
            return Err("the chain changed context".into());
        }
    }
    Ok(Verdict::Passed(format!(
        "a chain across two designs, run {RUNS} times"
    )))
}

fn full_elf(it: &Bench<'_>) -> Result<Verdict> {
    it.with_full_elf(HALVES, |halves| {
        // Each run has other buffers, and so needs other addresses in its control code.
        for first in [1, 2] {
            let x = it.session.upload(&ramp(first, WORDS + 4))?;
            let (mut a, mut y) = (
                it.session.alloc::<i32>(x.len())?,
                it.session.alloc::<i32>(1024)?,
            );
            let mut chain = Chain::new();
            chain.push(halves, (x.slice(4..), &mut a))?;
            chain.push(halves, (&a, &mut y))?;
            chain.run()?;
            same(y.read()?, &ramp(first + 4, WORDS))?;
        }
        Ok("two devices in turn, in a chain")
    })
}

fn scratchpad(it: &Bench<'_>) -> Result<Verdict> {
    it.with_full_elf(WINDOW, |window| {
        let x = it.session.upload(&ramp(0, WORDS))?;
        let mut started = Vec::new();
        for first in [0, 40, 768] {
            let mut y = it.session.alloc::<i32>(256)?;
            started.push((window.start((&x, &mut y, first))?, y, first));
        }
        for (run, y, first) in started {
            run.wait()?;
            same(y.read()?, &ramp(first, 256))?;
        }
        Ok("three runs in flight, each with its own offset")
    })
}

fn wrapped_instructions(it: &Bench<'_>) -> Result<Verdict> {
    if it.session.target() == Target::Simulator {
        return Ok(Verdict::Skipped("the simulator runs no xclbin"));
    }
    let built = (it.sample)(WRAPPED)?;
    let (xclbin, elf) =
        (built.xclbin().zip(built.extra(Extra::Elf))).ok_or("the build has no ELF")?;
    let program = it.load(
        &Artifact::from_xclbin_bytes(xclbin, elf)?,
        &LoadOptions::new(),
    )?;
    for first in [1, 2] {
        let (x, mut y) = (
            it.session.upload(&ramp(first, WORDS))?,
            it.session.alloc::<i32>(1024)?,
        );
        program.run((&x, &mut y))?;
        same(y.read()?, &ramp(first, WORDS))?;
    }
    Ok(Verdict::Passed("2 runs".into()))
}

fn eviction(it: &Bench<'_>) -> Result<Verdict> {
    let count = 2 + if it.generation == Generation::Npu1 {
        6
    } else {
        16
    };
    let ((name, host), before) = (hosts::ALL[0], it.session.counts().evictions);
    let artifact = (it.ready)(name)?;
    // Programs with different hints share no context. A rate alone changes nothing else.
    let load = |rate| it.load(&artifact, &LoadOptions::new().rate(rate));
    let programs = (1..=count)
        .map(load)
        .collect::<npu_build::Result<Vec<_>>>()?;
    let mut random = Rng::with_seed(3);
    for program in &programs {
        host(it.session, program, &mut random)?;
    }
    match it.session.counts().evictions - before {
        0 => Ok(Verdict::Skipped("the driver has more contexts than usual")),
        evictions => Ok(Verdict::Passed(format!(
            "{count} programs, with {evictions} evictions"
        ))),
    }
}
