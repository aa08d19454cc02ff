//! The host buffers, as a worker sees them.

use std::collections::VecDeque;
use std::os::fd::{AsFd, OwnedFd};
use std::ptr::NonNull;

use nix::sys::mman::MapFlags;

use crate::diagnostic::{Error, ErrorKind, Result};
use crate::sim::protocol::HostBuffer;
use crate::sim::shared::Mapping;

/// Mapping costs more than a small run, so the buffers of the last run or two stay mapped. A mapping
/// also keeps its memory alive, so there are few.
const SPARE_MAPPINGS: usize = 4;

#[derive(Debug, Default)]
pub(super) struct HostMemory {
    /// By the parent's id, the most recently used first.
    mappings: VecDeque<(u64, Mapping)>,
    /// By parameter, for the current run.
    bound: Vec<Option<NonNull<[u8]>>>,
}

impl HostMemory {
    /// Makes `buffers` the arguments of the next run, taking one of `files` for each.
    pub fn bind(
        &mut self,
        buffers: &[Option<HostBuffer>],
        files: &mut impl Iterator<Item = OwnedFd>,
    ) -> Result<()> {
        self.bound.clear();
        for buffer in buffers {
            let bytes = buffer.as_ref().map(|it| self.map(it, files.next()));
            self.bound.push(bytes.transpose()?);
        }
        self.mappings.truncate(buffers.len() + SPARE_MAPPINGS);
        Ok(())
    }

    fn map(&mut self, buffer: &HostBuffer, file: Option<OwnedFd>) -> Result<NonNull<[u8]>> {
        let lost = || Error::new(ErrorKind::Run, "a buffer did not reach the simulator");
        let known = self.mappings.iter().position(|it| it.0 == buffer.memory);
        let mapping = match known.and_then(|index| self.mappings.remove(index)) {
            Some((_, mapping)) => mapping,
            None => {
                // One system call is far cheaper than a fault for each page.
                let mut flags = MapFlags::empty();
                flags.set(
                    MapFlags::MAP_POPULATE,
                    buffer.range.len() == buffer.memory_bytes,
                );
                Mapping::new(file.ok_or_else(lost)?.as_fd(), buffer.memory_bytes, flags)?
            }
        };
        let mut whole = mapping.0;
        self.mappings.push_front((buffer.memory, mapping));
        // SAFETY: the mapping is alive, and no other reference to it is.
        let part = unsafe { whole.as_mut() }.get_mut(buffer.range.clone());
        part.map(NonNull::from).ok_or_else(lost)
    }

    #[inline]
    pub fn bytes(&mut self, parameter: u32) -> Option<&mut [u8]> {
        let mut bytes = (*self.bound.get(parameter as usize)?)?;
        // SAFETY: bound memory stays mapped until the next `bind`. Buffers may overlap, but the
        // borrow of `self` allows one reference at a time, and the parent keeps off during a run.
        Some(unsafe { bytes.as_mut() })
    }
}
