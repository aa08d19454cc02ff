//! The host buffers, as a worker sees them.

#![allow(unsafe_code)]

use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
use std::collections::VecDeque;
use std::hash::{DefaultHasher, Hasher};
use std::ops::Range;
use std::os::fd::OwnedFd;

use memmap2::MmapRaw;

use crate::diagnostic::Result;
use crate::sim::protocol::HostBuffer;
use crate::sim::system::{PAGE_BYTES, Window};

/// Mapping costs more than a small run, so the buffers of the last few runs stay mapped.
const SPARE_MAPPINGS: usize = 16;
const CACHE_LINE_BYTES: usize = 64;

#[derive(Debug)]
pub(super) struct HostMemory {
    pool: OwnedFd,
    /// In a trial, the parent sees nothing that is written.
    is_private: bool,
    /// The most recently used first.
    mappings: VecDeque<(Window, MmapRaw)>,
    /// By parameter, for the current run.
    bound: Vec<Option<Bound>>,
}

#[derive(Clone, Copy, Debug)]
struct Bound {
    bytes: *mut [u8],
    writable: bool,
}

impl HostMemory {
    pub fn new(pool: OwnedFd, is_private: bool) -> Self {
        Self {
            pool,
            is_private,
            mappings: VecDeque::new(),
            bound: Vec::new(),
        }
    }

    /// Makes `buffers` the arguments of the next run.
    pub fn bind(&mut self, buffers: &[Option<HostBuffer>]) -> Result<()> {
        self.bound.clear();
        for buffer in buffers {
            let bound = buffer.as_ref().map(|it| self.map(it)).transpose()?;
            self.bound.push(bound);
        }
        self.mappings.truncate(buffers.len() + SPARE_MAPPINGS);
        Ok(())
    }

    fn map(&mut self, &HostBuffer { window, ref range }: &HostBuffer) -> Result<Bound> {
        let known = self.mappings.iter().position(|it| it.0 == window);
        let mapping = match known.and_then(|index| self.mappings.remove(index)) {
            Some((_, mapping)) => mapping,
            None if self.is_private && window.writable => window.map_private(&self.pool)?,
            // One system call is far cheaper than a fault for each page.
            None => window.map(&self.pool, range.len() == window.bytes)?,
        };
        assert!(range.end <= window.bytes);
        let start = mapping.as_mut_ptr().wrapping_add(range.start);
        self.mappings.push_front((window, mapping));
        Ok(Bound {
            bytes: std::ptr::slice_from_raw_parts_mut(start, range.len()),
            writable: window.writable,
        })
    }

    /// Of all that the run may have written.
    pub fn digest(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        for output in self.bound.iter().flatten().filter(|it| it.writable) {
            // SAFETY: as in `bytes`.
            hasher.write(unsafe { &*output.bytes });
        }
        hasher.finish()
    }

    pub fn is_read_only(&self, parameter: u32) -> bool {
        matches!(self.bound.get(parameter as usize), Some(Some(it)) if !it.writable)
    }

    #[inline]
    pub fn prefetch(&self, parameter: u32, range: Range<usize>) {
        let Some(Some(Bound { bytes, .. })) = self.bound.get(parameter as usize) else {
            return;
        };
        // In a longer copy the processor's own prefetching has time to start.
        if range.len() <= 2 * PAGE_BYTES && range.end <= bytes.len() {
            for offset in range.step_by(CACHE_LINE_BYTES) {
                // SAFETY: every x86-64 has the instruction, and it changes nothing.
                unsafe { _mm_prefetch(bytes.cast::<i8>().wrapping_add(offset), _MM_HINT_T1) };
            }
        }
    }

    /// An input's bytes are mapped read-only, so a write to them ends the worker.
    #[inline]
    pub fn bytes(&mut self, parameter: u32) -> Option<&mut [u8]> {
        let bytes = (*self.bound.get(parameter as usize)?)?.bytes;
        // SAFETY: bound memory stays mapped until the next `bind`. Buffers may overlap, but the
        // borrow of `self` allows one reference at a time, and the parent keeps off during a run.
        Some(unsafe { &mut *bytes })
    }
}
