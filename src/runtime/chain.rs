//! Several launches, submitted as one.

use std::sync::Arc;

use super::backend::Value;
use super::fork::ProcessLocal;
use super::queue::{Queue, Submission};
use super::storage::Region;
use super::{Arguments, Program, Report, Run};
use crate::diagnostic::{Error, ErrorKind, Result};

/// Launches that are submitted together and run in order, with no trip to the host between them.
///
/// A step may read what an earlier one writes. Until the chain is started or dropped, the host
/// cannot write to its buffers, or read its outputs; a run that starts meanwhile comes before it.
/// If a step fails, the whole chain has failed.
///
/// ```no_run
/// # fn twice(program: &npu_build::Program, [a, mut b, mut c]: [npu_build::Buffer<i32>; 3]) -> npu_build::Result<()> {
/// let mut chain = npu_build::Chain::new();
/// chain.push(program, (&a, &mut b))?;
/// chain.push(program, (&b, &mut c))?;
/// chain.run()?;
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
    /// A program and its [variants](Program::variant) do. On an NPU, but not on the simulator, so do
    /// programs that a session has loaded from one xclbin with the same hints.
    pub fn push<'a>(&mut self, program: &Program, arguments: impl Arguments<'a>) -> Result<()> {
        self.submission.local()?;
        if (self.queue.as_ref()).is_some_and(|queue| !Arc::ptr_eq(queue, &program.queue)) {
            let message = "the programs of a chain must share a context";
            return Err(Error::new(ErrorKind::Argument, message)
                .help("chain a program and its variants, or on an NPU the kernels of one xclbin; `start` others in turn"));
        }
        let added = program.append(&mut self.submission, arguments.into_list().as_ref())?;
        (added.iter().filter_map(Value::region)).for_each(Region::reserve);
        self.queue.get_or_insert_with(|| program.queue.clone());
        Ok(())
    }

    /// Runs the chain to its end.
    pub fn run(self) -> Result<Report> {
        self.start()?.wait()
    }

    /// Starts the chain, and returns without waiting for it.
    pub fn start(self) -> Result<Run> {
        let empty = || Error::new(ErrorKind::Argument, "the chain has no steps");
        let queue = self.queue.as_ref().ok_or_else(empty)?;
        Run::start(queue.local()?, Submission::clone(&self.submission))
    }
}

impl Drop for Chain {
    fn drop(&mut self) {
        if let Ok(submission) = self.submission.local() {
            submission.regions().for_each(Region::unreserve);
        }
    }
}
