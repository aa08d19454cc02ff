//! Outputs that control code never awaits, and that an NPU may so write after their run has ended.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::memory::Memory;
use super::submission::Submission;
use crate::arch::ShimResource;
use crate::diagnostic::{Error, ErrorKind, Result};

/// Those of one context. It must outlive the context.
#[derive(Debug, Default)]
pub(super) struct LateWrites {
    /// What the outputs that no run has awaited are still using.
    unfinished: BTreeSet<ShimResource>,
    /// The memory that those outputs may write to, by its address.
    retained: BTreeMap<usize, Arc<dyn Memory>>,
}

impl LateWrites {
    /// Finds the buffers that the device may write to after the batch has ended. They stay allocated
    /// for as long as the context, and the host sees only a copy of them.
    pub fn guard(&mut self, submission: &Submission) -> Result<()> {
        for (program, values) in submission.steps() {
            let Some(footprint) = &program.footprint else {
                continue;
            };
            self.unfinished.extend(&footprint.unfinished);
            let is_unsure = footprint.unbounded.is_some() && !program.source.trusted;
            if self.unfinished.is_empty() && !is_unsure {
                continue;
            }
            for (index, value) in values.iter().enumerate() {
                let Some(region) = value.region() else {
                    continue;
                };
                let used = footprint.buffers.get(index).filter(|it| it.extent > 0);
                let is_exposed = used.is_some_and(|it| !it.resources.is_disjoint(&self.unfinished));
                if region.direction.is_written() && (is_exposed || is_unsure) {
                    region.isolate_host()?;
                    let memory = &region.storage.memory;
                    (self.retained.entry(Arc::as_ptr(memory).addr()))
                        .or_insert_with(|| Arc::clone(memory));
                } else if is_exposed {
                    return Err(input_at_risk(program.signature.parameters()[index].name()));
                }
            }
        }
        Ok(())
    }
}

fn input_at_risk(name: &str) -> Error {
    let message = format!("an earlier run's output could still be written to the input `{name}`");
    Error::new(ErrorKind::Unsupported, message)
        .note("that run never awaited it, and this control code reuses its descriptor")
        .help("await every output, or give the input another descriptor")
}
