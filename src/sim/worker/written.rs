//! Which bytes of a tile buffer have been written since the design was loaded.
//!
//! Until they are, the shadow forbids them, so that a kernel's first access to each is seen.

use std::ops::Range;

use super::shadow::{self, GRANULE};
use crate::sim::protocol::CallSite;

#[derive(Debug)]
pub(super) struct Written {
    pub addresses: Range<usize>,
    /// For each byte. It is emptied once they all are.
    bytes: Vec<bool>,
    remaining: usize,
    /// The latest call that wrote a byte for the first time.
    pub writer: Option<CallSite>,
}

impl Written {
    pub fn nothing(addresses: Range<usize>) -> Self {
        Self {
            bytes: vec![false; addresses.len()],
            remaining: addresses.len(),
            addresses,
            writer: None,
        }
    }

    pub fn is_complete(&self) -> bool {
        self.remaining == 0
    }

    pub fn mark_all(&mut self) {
        (self.bytes, self.remaining) = (Vec::new(), 0);
        shadow::allow(self.addresses.clone());
    }

    /// `range` counts from the start of the buffer, here and below.
    pub fn mark(&mut self, range: Range<usize>) {
        let Range { start, end } = self.addresses;
        let Some(bytes) = self.bytes.get_mut(range.clone()) else {
            return;
        };
        if bytes.len() < end - start {
            self.remaining -= bytes.iter().filter(|&&it| !it).count();
            bytes.fill(true);
        }
        if self.remaining == 0 || range.len() == end - start {
            return self.mark_all();
        }
        let first = (start + range.start) / GRANULE * GRANULE;
        for granule in (first..start + range.end).step_by(GRANULE) {
            let part = granule.max(start)..end.min(granule + GRANULE);
            if !self.bytes[part.start - start..part.end - start].contains(&false) {
                shadow::allow(part);
            }
        }
    }

    /// The first byte of `range` that is unwritten, and how many are.
    pub fn gaps(&self, range: Range<usize>) -> Option<(usize, usize)> {
        let bytes = self.bytes.get(range.clone())?;
        let first = bytes.iter().position(|&it| !it)?;
        let count = bytes.iter().filter(|&&it| !it).count();
        Some((range.start + first, count))
    }
}
