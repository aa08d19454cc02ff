//! Builds a design's kernels for the simulator.

use super::job::Job;
use super::{Design, Inputs};
use crate::artifact::Artifact;
use crate::cache::Key;
use crate::diagnostic::Result;

/// Adds to the key of the whole build all that the libraries depend on beyond the design and the
/// kernels: the compiler, the CPU, the built-in headers.
pub(super) fn add_tools(key: &mut Key, design: &Design, inputs: &Inputs) -> Result<()> {
    todo!("{key:?} {design:?} {inputs:?}")
}

/// An artifact with only `simulator` and `provenance.tools` filled in.
pub(super) fn build(job: &Job<'_>) -> Result<Artifact> {
    todo!("{:?}", job.design)
}
