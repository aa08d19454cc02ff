//! The simulator has no more contexts than an NPU, so that it evicts when an NPU would.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::arch::Generation;
use crate::diagnostic::Result;
use crate::runtime::backend::no_free_context;

/// Counts a session's contexts.
#[derive(Clone, Debug, Default)]
pub(super) struct Seats(Arc<AtomicUsize>);

/// One context's place among them.
#[derive(Debug)]
pub(super) struct Seat(Arc<AtomicUsize>);

impl Seats {
    pub fn take(&self, generation: Generation) -> Result<Seat> {
        let (seat, limit) = (Seat(Arc::clone(&self.0)), generation.contexts());
        if self.0.fetch_add(1, Relaxed) < limit {
            return Ok(seat);
        }
        Err(no_free_context()
            .note(format!(
                "the simulator has {limit}, as an {generation} does"
            ))
            .help("drop a program that was loaded with `keep_state`, or fuse some designs"))
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}
