//! The host buffers, as a worker sees them.

use std::collections::VecDeque;
use std::os::fd::{AsFd, OwnedFd};
use std::ptr::NonNull;

use crate::diagnostic::{Error, ErrorKind, Result};
use crate::sim::protocol::HostBuffer;
use crate::sim::shared::{Mapping, Window};

/// Mapping costs more than a small run, so the buffers of the last few runs stay mapped.
const SPARE_MAPPINGS: usize = 16;

#[derive(Debug)]
pub(super) struct HostMemory {
    pool: OwnedFd,
    /// The most recently used first.
    mappings: VecDeque<(Window, Mapping)>,
    /// By parameter, for the current run.
    bound: Vec<Option<Bound>>,
}

#[derive(Clone, Copy, Debug)]
struct Bound {
    bytes: NonNull<[u8]>,
    writable: bool,
}

impl HostMemory {
    pub fn new(pool: OwnedFd) -> Self {
        Self {
            pool,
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
            // One system call is far cheaper than a fault for each page.
            None => Mapping::new(self.pool.as_fd(), window, range.len() == window.bytes)?,
        };
        let bytes = mapping.part(range.clone());
        self.mappings.push_front((window, mapping));
        let lost = || Error::new(ErrorKind::Run, "a buffer did not reach the simulator");
        Ok(Bound {
            bytes: bytes.ok_or_else(lost)?,
            writable: window.writable,
        })
    }

    pub fn is_read_only(&self, parameter: u32) -> bool {
        matches!(self.bound.get(parameter as usize), Some(Some(it)) if !it.writable)
    }

    /// A write to those of an input ends the worker.
    #[inline]
    pub fn bytes(&mut self, parameter: u32) -> Option<&mut [u8]> {
        let mut bytes = (*self.bound.get(parameter as usize)?)?.bytes;
        // SAFETY: bound memory stays mapped until the next `bind`. Buffers may overlap, but the
        // borrow of `self` allows one reference at a time, and the parent keeps off during a run.
        Some(unsafe { bytes.as_mut() })
    }
}
