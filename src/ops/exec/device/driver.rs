//! The calls of one open device, with the errors that Linux gives for each misuse.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use nix::errno::Errno;
use nix::time::ClockId;

use super::buffers::Buffers;
use super::call::{ASK_AGAIN, Call, Memory};
use super::firmware::{Firmware, Surroundings};
use super::unit::Unit;
use super::{CORE_ROWS, VirtualNpu, queries, require};
use crate::format::{MAX_KERNELS, simulator_only};
use crate::ops::exec::host::Host;
use crate::os::locked;
use crate::runtime::protocol::CONTEXT_HEAP_BYTES;
use crate::runtime::uapi;
use crate::{CancelToken, Diagnostic};

/// The library's call for `mmap`.
const MAP: u32 = 256;
const MAX_CONFIGURATION_BYTES: u32 = 4096;
const MAX_PINNED_BUFFERS: u32 = 4095;
const WAIT_FOR_ALL: u32 = 1;

#[derive(Debug)]
struct Context {
    entry: Arc<Mutex<uapi::ContextEntry>>,
    /// The handle of its share of the heap.
    block: u32,
    firmware: Firmware,
}

pub(super) struct OpenFile<'a> {
    host: &'a Host,
    npu: &'a VirtualNpu,
    process: i64,
    closed: &'a CancelToken,
    buffers: Buffers<'a>,
    contexts: BTreeMap<u32, Context>,
    /// How many commands have ended, by the handle of their context, which this outlives.
    timelines: BTreeMap<u32, u64>,
    last_context: u32,
}

impl<'a> OpenFile<'a> {
    pub fn new(host: &'a Host, npu: &'a VirtualNpu, process: i64, closed: &'a CancelToken) -> Self {
        Self {
            host,
            npu,
            process,
            closed,
            buffers: Buffers::new(npu),
            contexts: BTreeMap::new(),
            timelines: BTreeMap::new(),
            last_context: 0,
        }
    }

    pub fn answer(&mut self, call: &mut Call) -> nix::Result<()> {
        match call.number {
            0x00 => call.with(queries::version),
            0x09 => call.with(|it: &mut uapi::GemClose, _| self.buffers.close(it.handle)),
            0x2d => call.with(|it: &mut uapi::Export, memory| {
                self.buffers
                    .export(it.handle)
                    .map(|it| memory.file = Some(it))
            }),
            0x2e => call.with(|it, memory| self.import(it, memory)),
            0x40 => call.with(|it, memory| self.create_context(it, memory)),
            0x41 => call.with(|it, _| self.destroy_context(it)),
            0x42 => call.with(|it, memory| self.configure(it, memory)),
            0x43 => call.with(|it, _| self.create_buffer(it)),
            0x44 => call.with(|it, _| self.buffers.describe(it)),
            // SYNC_BO. The simulator sees the CPU's caches, so there is nothing to flush.
            0x45 => call.with(|&mut [handle, offset, bytes]: &mut [u64; 3], _| {
                let size = self.buffers.get(handle as u32)?.bytes as u64;
                require(offset < size && offset.checked_add(bytes).is_some())
            }),
            0x46 => call.with(|it, memory| self.execute(it, memory)),
            0x47 => call.with(|it, memory| self.npu.info(it, memory)),
            // SET_STATE, which takes root, and WAIT_CMD, which is for another kind of device.
            0x48 => Err(Errno::EACCES),
            0x49 => Err(Errno::EOPNOTSUPP),
            0x4a => call.with(|it, memory| self.npu.list(it, memory)),
            0xc0 => call.with(|it: &mut uapi::DestroySyncobj, _| {
                require(it.pad == 0 && self.timelines.remove(&it.handle).is_some())
            }),
            0xca => call.with(|it, memory| self.wait(it, memory)),
            // SYNCOBJ_QUERY.
            0xcb => call.with(|&mut [_, points, count]: &mut [u64; 3], memory| {
                let last = self
                    .ended(memory, count as u32)?
                    .into_iter()
                    .map(|it| it.saturating_sub(1));
                memory.output(
                    points,
                    usize::MAX,
                    &Vec::from_iter(last.flat_map(u64::to_ne_bytes)),
                );
                Ok(())
            }),
            MAP => call.with(|[address, bytes, offset]: &mut [u64; 3], memory| {
                self.buffers
                    .map(*address, *bytes, offset)
                    .map(|it| memory.file = Some(it))
            }),
            other => Err(self.lacks(&format!("the ioctl {other:#04x}"), Errno::EINVAL)),
        }
    }

    fn lacks(&self, what: &str, errno: Errno) -> Errno {
        let message = format!("the virtual NPU does not support {what}");
        self.host.report([&Diagnostic::error(message)]);
        errno
    }

    fn create_buffer(&mut self, it: &mut uapi::CreateBo) -> nix::Result<()> {
        require(it.flags == 0)?;
        if it.vaddr != 0 {
            return Err(self.lacks("a buffer on the host's own memory", Errno::EOPNOTSUPP));
        }
        it.handle = self.buffers.create(it.r#type, it.size)?;
        Ok(())
    }

    fn import(&mut self, it: &mut uapi::Import, memory: &mut Memory) -> nix::Result<()> {
        let imported = self.buffers.import(memory.file.take().ok_or(Errno::EBADF)?);
        let what = "a dma-buf of another device, or of a buffer that is gone";
        it.handle = imported.map_err(|errno| self.lacks(what, errno))?;
        Ok(())
    }

    fn create_context(&mut self, it: &mut uapi::CreateContext, memory: &Memory) -> nix::Result<()> {
        require(it.ext == 0 && it.ext_flags == 0)?;
        memory.input::<uapi::Qos>(0, 1)?;
        let (model, columns) = (self.npu.model, it.num_tiles / CORE_ROWS);
        let fits = (1..=model.columns.into()).contains(&columns);
        require(fits || columns as usize == simulator_only::COLUMNS)?;
        if self.buffers.heap_address()? == uapi::NO_ADDRESS {
            return Err(Errno::EAGAIN);
        }
        require(self.buffers.has_aligned_heap())?;
        let mut all = locked(&self.npu.contexts);
        all.retain(|it| it.strong_count() > 0);
        if all.len() == self.npu.generation.contexts() {
            return Err(Errno::ENOSPC);
        }
        let block = self
            .buffers
            .create(uapi::BO_DEVICE, CONTEXT_HEAP_BYTES as u64)?;
        self.last_context += 1;
        let handle = self.last_context;
        let entry = Arc::new(Mutex::new(uapi::ContextEntry {
            context_id: handle,
            num_col: columns.min(model.columns.into()),
            pid: self.process,
            ..Default::default()
        }));
        all.push(Arc::downgrade(&entry));
        let firmware = Firmware::default();
        self.contexts.insert(
            handle,
            Context {
                entry,
                block,
                firmware,
            },
        );
        self.timelines.insert(handle, 0);
        (it.handle, it.syncobj_handle) = (handle, handle);
        Ok(())
    }

    fn destroy_context(&mut self, it: &mut uapi::DestroyContext) -> nix::Result<()> {
        require(it.pad == 0)?;
        let context = self.contexts.remove(&it.handle).ok_or(Errno::EINVAL)?;
        self.buffers.close(context.block)
    }

    /// Builds the design of each PDI. A real driver would notice a bad one only at its first command.
    fn configure(&mut self, it: &mut uapi::ConfigureContext, memory: &Memory) -> nix::Result<()> {
        require(it.pad == 0)?;
        if it.param_type != uapi::CONFIGURE_UNITS {
            return Err(self.lacks("a context's debug buffer", Errno::EINVAL));
        }
        if it.param_val_size > MAX_CONFIGURATION_BYTES {
            return Err(Errno::E2BIG);
        }
        let table = memory.input::<u8>(0, it.param_val_size)?;
        let context = self.contexts.get_mut(&it.handle).ok_or(Errno::EINVAL)?;
        let (head, entries) = table
            .as_chunks::<8>()
            .0
            .split_first()
            .ok_or(Errno::EINVAL)?;
        let count = bytemuck::cast::<_, uapi::ComputeUnitCount>(*head)
            .num_cus
            .into();
        require((1..=MAX_KERNELS).contains(&count) && context.firmware.units.is_empty())?;
        let unit = |&entry| {
            let buffer = self
                .buffers
                .get(bytemuck::cast::<_, uapi::ComputeUnit>(entry).cu_bo)
                .ok();
            let buffer = buffer
                .filter(|it| it.kind == uapi::BO_DEVICE)
                .ok_or(Errno::EINVAL)?;
            Unit::of_pdi(self.host, &buffer.read(0, usize::MAX)).map_err(|error| {
                self.host.report(error.diagnostics());
                Errno::EINVAL
            })
        };
        let entries = entries.get(..count).ok_or(Errno::EINVAL)?;
        context.firmware.units = entries.iter().map(unit).collect::<nix::Result<_>>()?;
        Ok(())
    }

    fn execute(&mut self, it: &mut uapi::Execute, memory: &Memory) -> nix::Result<()> {
        require(it.ext == 0 && it.ext_flags == 0 && it.r#type == 0 && it.cmd_count == 1)?;
        require(it.arg_count <= MAX_PINNED_BUFFERS)?;
        let pinned = memory.input::<u32>(0, it.arg_count)?;
        let command = self.buffers.command(it.cmd_handles).ok_or(Errno::EINVAL)?;
        pinned
            .iter()
            .try_for_each(|&it| self.buffers.get(it).map(drop))?;
        let context = self.contexts.get_mut(&it.hwctx).ok_or(Errno::EINVAL)?;
        if BTreeSet::from_iter(&pinned).len() < pinned.len() {
            return Err(Errno::EALREADY);
        }
        let surroundings = Surroundings {
            host: self.host,
            npu: self.npu,
            buffers: &self.buffers,
            closed: self.closed,
        };
        context.firmware.execute(surroundings, command);
        let mut entry = locked(&context.entry);
        it.seq = entry.command_submissions;
        (entry.command_submissions, entry.command_completions) = (it.seq + 1, it.seq + 1);
        self.timelines
            .entry(it.hwctx)
            .and_modify(|ended| *ended = it.seq + 1);
        Ok(())
    }

    /// How many commands have ended on each timeline that the call names.
    fn ended(&self, memory: &Memory, count: u32) -> nix::Result<Vec<u64>> {
        let ended = |handle| self.timelines.get(&handle).copied().ok_or(Errno::ENOENT);
        memory.input(0, count)?.into_iter().map(ended).collect()
    }

    /// Whatever has been submitted has ended, so only another thread's submission can be awaited.
    fn wait(&self, it: &mut uapi::TimelineWait, memory: &Memory) -> nix::Result<()> {
        let ended = self.ended(memory, it.count_handles)?;
        let points = memory.input::<u64>(1, it.count_handles)?;
        let reached: Vec<_> = points
            .iter()
            .zip(&ended)
            .map(|(point, ended)| point < ended)
            .collect();
        if reached.contains(&false) {
            require(it.flags & uapi::WAIT_FOR_SUBMIT != 0)?;
        }
        let first = reached.iter().position(|&it| it);
        if !reached.contains(&false) || first.is_some() && it.flags & WAIT_FOR_ALL == 0 {
            it.first_signaled = first.unwrap_or(0) as u32;
            return Ok(());
        }
        let now = Duration::from(ClockId::CLOCK_MONOTONIC.now()?);
        Err(match now.as_nanos() as i64 >= it.timeout_nsec {
            true => Errno::ETIME,
            false => ASK_AGAIN,
        })
    }
}
