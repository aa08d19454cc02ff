//! The runtime's features, each shown with a design that copies.

use std::ops::Range;

use npu_build::{
    Artifact, Buffer, Chain, ControlCode, ErrorKind, Generation, Instruction, Program, Session,
    Target,
};

use crate::PATIENCE;
use crate::hosts::{Checked, Result};
use crate::report::Verdict;

pub const RECOVERY: &str = "recovery from a timeout";

type Case = fn(&mut Passthrough) -> Result<Verdict>;

/// The recovery comes last, since its failure may leave the device unusable.
pub const ALL: [(&str, Case); 6] = [
    ("reused buffers", reused_buffers),
    ("runs in flight", runs_in_flight),
    ("chains", chains),
    ("sub-buffers", sub_buffers),
    ("dma-buf", dma_buf),
    (RECOVERY, recovery),
];

pub struct Passthrough {
    session: Session,
    program: Program,
    generation: Generation,
    len: usize,
}

impl Passthrough {
    pub fn load(session: &Session, artifact: &Artifact, generation: Generation) -> Result<Self> {
        let mut program = session.load(artifact)?;
        program.set_timeout(Some(PATIENCE));
        let first = &program.parameters()[0];
        Ok(Self {
            len: first.elements() * first.element().size() / size_of::<i32>(),
            session: session.clone(),
            program,
            generation,
        })
    }

    fn ramp(&self, first: i32) -> Vec<i32> {
        (first..).take(self.len).collect()
    }

    fn buffers(&self, count: usize) -> Result<Vec<Buffer<i32>>> {
        (0..count)
            .map(|_| Ok(self.session.alloc(self.len)?))
            .collect()
    }

    fn copies(&self, first: i32) -> Result<()> {
        let (input, mut output) = (
            self.session.upload(&self.ramp(first))?,
            self.session.alloc(self.len)?,
        );
        self.program.run((&input, &mut output))?;
        same(output.read()?, &self.ramp(first))
    }
}

pub fn same(actual: &[i32], expected: &[i32]) -> Result<()> {
    Checked::within(0.0, actual, expected).map(drop)
}

/// Stale lines in the CPU's caches would show here.
fn reused_buffers(it: &mut Passthrough) -> Result<Verdict> {
    const RUNS: i32 = 20;
    let (mut input, mut output) = (it.session.alloc(it.len)?, it.session.alloc(it.len)?);
    for run in 1..=RUNS {
        let data = it.ramp(run << 16);
        match run % 2 {
            0 => input.upload(0, &data)?,
            _ => input.write()?.copy_from_slice(&data),
        }
        it.program.run((&input, &mut output))?;
        same(output.read()?, &data)?;
    }
    Ok(Verdict::Passed(format!("{RUNS} runs")))
}

fn runs_in_flight(it: &mut Passthrough) -> Result<Verdict> {
    const RUNS: usize = 8;
    let mut buffers = it.buffers(RUNS + 1)?;
    buffers[0].upload(0, &it.ramp(1))?;
    let mut runs = Vec::new();
    for step in 0..RUNS {
        let [from, to] = buffers.get_disjoint_mut([step, step + 1])?;
        runs.push(it.program.start((&*from, to))?);
    }
    for run in runs {
        run.wait()?;
    }
    same(buffers[RUNS].read()?, &it.ramp(1))?;
    Ok(Verdict::Passed(format!(
        "{RUNS} runs, each on the last one's output"
    )))
}

fn chains(it: &mut Passthrough) -> Result<Verdict> {
    // The second is too long for one command of the driver.
    for steps in [3, 30] {
        let mut buffers = it.buffers(steps + 1)?;
        buffers[0].upload(0, &it.ramp(2))?;
        let mut chain = Chain::new();
        for step in 0..steps {
            let [from, to] = buffers.get_disjoint_mut([step, step + 1])?;
            chain.push(&it.program, (&*from, to))?;
        }
        chain.run()?;
        same(buffers[steps].read()?, &it.ramp(2))?;
    }
    Ok(Verdict::Passed("3 and 30 steps".into()))
}

fn sub_buffers(it: &mut Passthrough) -> Result<Verdict> {
    // Neither part begins or ends with a cache line.
    let from: Range<usize> = 3..3 + it.len;
    let to = from.end + 7..from.end + 7 + it.len;
    let mut expected: Vec<i32> = (1..).take(to.end + 5).collect();
    let mut buffer = it.session.upload(&expected)?;
    let (input, rest) = buffer.slice_mut(from.start..to.end).split_at(it.len);
    it.program
        .run((input, rest.split_at(to.start - from.end).1))?;
    expected.copy_within(from, to.start);
    same(buffer.read()?, &expected)?;
    Ok(Verdict::Passed("two parts of one buffer".into()))
}

fn dma_buf(it: &mut Passthrough) -> Result<Verdict> {
    if it.session.target() == Target::Simulator {
        return Ok(Verdict::Skipped("the simulator has none"));
    }
    let mut owner = Session::open(0)?.upload(&it.ramp(3))?;
    // SAFETY: no view of either buffer is alive while the other is used.
    let mut shared = match unsafe { it.session.import::<i32>(owner.export()?) } {
        Err(error) if error.kind() == ErrorKind::Unsupported => {
            return Ok(Verdict::Skipped("the driver cannot import one"));
        }
        imported => imported?,
    };
    let mut output = it.session.alloc(it.len)?;
    it.program.run((&shared, &mut output))?;
    same(output.read()?, &it.ramp(3))?;

    it.program
        .run((&it.session.upload(&it.ramp(4))?, &mut shared))?;
    owner.invalidate()?;
    same(owner.read()?, &it.ramp(4))?;
    Ok(Verdict::Passed("both ways, between two sessions".into()))
}

fn recovery(it: &mut Passthrough) -> Result<Verdict> {
    it.copies(5)?;
    // It waits for a transfer that it never starts.
    let mut code = ControlCode::new(it.generation.device());
    code.push(Instruction::Wait {
        column: 0,
        row: 0,
        columns: 1,
        rows: 1,
        sends: false,
        channel: 0,
    });
    let stalled = it.program.variant(code)?;
    let mut buffers = it.buffers(2)?;
    match stalled.run(Vec::from_iter(&mut buffers)) {
        Ok(_) => return Err("a run that cannot end has ended".into()),
        Err(error) if error.kind() == ErrorKind::Timeout => {}
        // The simulator need not wait to know.
        Err(error) if error.diagnostics()[0].code() == Some("missing-token") => {}
        Err(error) => return Err(error.into()),
    }
    it.copies(6)?;
    Ok(Verdict::Passed("the next run is right".into()))
}
