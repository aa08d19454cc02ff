//! Several launches, submitted as one.

use std::sync::Arc;

use super::fork::ProcessLocal;
use super::queue::Queue;
use super::submission::Submission;
use super::{Argument, Arguments, Program, Report, Run};
use crate::diagnostic::{Error, ErrorKind, Result};

/// Launches that are submitted together and run in order, with no trip to the host between them.
///
/// A step may read what an earlier one writes. If a step fails, the whole chain has failed. A chain
/// keeps its programs and its buffers' memory alive, and can be run any number of times.
///
/// ```no_run
/// # fn twice(program: &npu_build::Program, [mut a, mut b, mut c]: [npu_build::Buffer<i32>; 3]) -> npu_build::Result<()> {
/// let mut chain = npu_build::Chain::new();
/// chain.push(program, (&a, &mut b))?;
/// chain.push(program, (&b, &mut c))?;
/// for value in 0..10 {
///     a.write()?.fill(value);
///     chain.run_with((&a, &mut c))?;
///     println!("{:?}", c.read()?);
/// }
/// # Ok(()) }
/// ```
#[derive(Debug, Default)]
#[must_use = "a chain does nothing until it is run or started"]
pub struct Chain {
    queue: Option<ProcessLocal<Arc<Queue>>>,
    submission: ProcessLocal<Submission>,
}

impl Chain {
    /// A chain with no steps.
    pub fn new() -> Self {
        Self::default()
    }

    /// Appends a launch. All the programs of a chain must share a context.
    ///
    /// Designs that were [fused](crate::Artifact::fuse) do, and so do a program and its
    /// [variants](Program::variant). On an NPU, but not on the simulator, so do any programs that a
    /// session has loaded from one xclbin with the same hints.
    pub fn push<'a>(&mut self, program: &Program, arguments: impl Arguments<'a>) -> Result<()> {
        self.submission.local()?;
        if (self.queue.as_ref()).is_some_and(|queue| !Arc::ptr_eq(queue, &program.queue)) {
            let message = "the programs of a chain must share a context";
            return Err(Error::new(ErrorKind::Argument, message)
                .note(format!("`{}` has another than the first step", program.name()))
                .help("fuse their designs, with `[fuse]` in npu.toml or `Artifact::fuse`, and load them with the same hints; or `start` them in turn"));
        }
        program.append(&mut self.submission, arguments.into_list().as_ref())?;
        self.queue.get_or_insert_with(|| program.queue.clone());
        Ok(())
    }

    /// Runs the chain once, to its end.
    pub fn run(self) -> Result<Report> {
        self.run_with(())
    }

    /// Starts the chain once, and returns without waiting for it.
    pub fn start(self) -> Result<Run> {
        self.start_with(())
    }

    /// Runs the chain to its end, and keeps it for another time.
    ///
    /// `lent` lists, in any order, those of its buffers that the host has looked at through
    /// [`read`](crate::Buffer::read) or [`write`](crate::Buffer::write) since it last lent them:
    /// `&mut` if a step writes the buffer, and else `&`. The borrow shows that no slice of it is
    /// still alive, and the run is refused without it. `upload` and `download` leave no slice, so a
    /// host that uses only those passes `()`.
    pub fn run_with<'a>(&self, lent: impl Arguments<'a>) -> Result<Report> {
        self.start_with(lent)?.wait()
    }

    /// As [`run_with`](Self::run_with), but returns without waiting.
    pub fn start_with<'a>(&self, lent: impl Arguments<'a>) -> Result<Run> {
        let empty = || Error::new(ErrorKind::Argument, "the chain has no steps");
        let queue = self.queue.as_ref().ok_or_else(empty)?.local()?;
        let lent = lent.into_list();
        lent.as_ref().iter().for_each(Argument::end_views);
        Run::start(queue, Submission::clone(&self.submission))
    }
}
