//! An open device node, with one safe method for each ioctl.

#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use bytemuck::Pod;
use nix::errno::Errno;
use nix::libc;
use nix::time::ClockId;

use super::errors::refused;
use super::fd_thread::FdThread;
use super::uapi::{self, Request};
use super::version::DriverVersion;
use crate::diagnostic::Result;
use crate::os::Mapping;
use crate::runtime::npu::{cannot_open, not_an_npu};

const DRIVER_NAME: &[u8] = b"amdxdna";

#[derive(Debug)]
pub(super) struct Node {
    descriptor: Descriptor,
    pub version: DriverVersion,
}

#[derive(Debug)]
enum Descriptor {
    Direct(File),
    OnThread(FdThread),
}

impl Node {
    /// Enough for queries. Contexts need [`Self::open_for_contexts`].
    pub fn open(path: &Path) -> Result<Self> {
        let file = open_file(path).map_err(|cause| cannot_open(path, cause))?;
        let mut name = [0_u8; 32];
        let request = uapi::Version {
            name_len: name.len() as u64,
            name: address_mut(&mut name),
            ..Default::default()
        };
        // SAFETY: the name's buffer has that length, and the other strings have none.
        match unsafe { ioctl(file.as_fd(), request) } {
            Ok(reply) if name.starts_with(DRIVER_NAME) => Ok(Self {
                descriptor: Descriptor::Direct(file),
                version: DriverVersion(reply.version_major, reply.version_minor),
            }),
            _ => Err(not_an_npu(path)),
        }
    }

    pub fn open_for_contexts(path: &Path) -> Result<Self> {
        let mut node = Self::open(path)?;
        if node.version.destroys_contexts_on_close() {
            let owned = path.to_owned();
            let thread = FdThread::start(move || open_file(&owned));
            node.descriptor = Descriptor::OnThread(thread.map_err(|it| cannot_open(path, it))?);
        }
        Ok(node)
    }

    fn with<R: Send + 'static>(
        &self,
        work: impl FnOnce(BorrowedFd<'_>) -> nix::Result<R> + Send + 'static,
    ) -> nix::Result<R> {
        match &self.descriptor {
            Descriptor::Direct(file) => work(file.as_fd()),
            Descriptor::OnThread(thread) => thread.with(work),
        }
    }

    /// # Safety
    /// As for [`ioctl`].
    unsafe fn call<R: Request>(&self, request: R) -> nix::Result<R> {
        // SAFETY: the caller's. It is blocked until the call has been made.
        self.with(move |file| unsafe { ioctl(file, request) })
    }

    pub fn create_bo(self: &Arc<Self>, kind: u32, bytes: usize) -> nix::Result<Handle> {
        let request = uapi::CreateBo {
            size: bytes as u64,
            r#type: kind,
            ..Default::default()
        };
        // SAFETY: the request holds no address.
        let reply = unsafe { self.call(request) }?;
        Ok(Handle::new(self, reply.handle))
    }

    pub fn bo_info(&self, handle: &Handle) -> Result<uapi::BoInfo> {
        let request = uapi::BoInfo {
            handle: handle.id,
            ..Default::default()
        };
        // SAFETY: the request holds no address.
        unsafe { self.call(request) }.map_err(|cause| refused("describe a buffer", cause))
    }

    /// Without `MAP_LOCKED`: the driver pins its own pages, and the limit is often only 8 MiB.
    pub fn map(&self, offset: u64, bytes: usize) -> Result<Mapping> {
        self.with(move |file| Mapping::shared(file, offset, bytes))
            .map_err(|cause| refused(&format!("map {bytes} bytes"), cause))
    }

    /// # Safety
    /// Nothing may be using that part of the reservation.
    pub unsafe fn map_into(
        &self,
        space: &Arc<Mapping>,
        part: Range<usize>,
        offset: u64,
    ) -> Result<()> {
        let space = Arc::clone(space);
        // SAFETY: the caller's.
        self.with(move |file| unsafe { space.replace(part, file, offset) })
            .map_err(|cause| refused("map its heap", cause))
    }

    pub fn export(&self, handle: &Handle) -> nix::Result<OwnedFd> {
        let flags = (libc::O_CLOEXEC | libc::O_RDWR) as u32;
        let request = uapi::Export {
            handle: handle.id,
            flags,
            fd: -1,
        };
        let work = move |file: BorrowedFd<'_>| {
            // SAFETY: the request holds no address, and the reply's descriptor is new.
            unsafe { ioctl(file, request).map(|reply| OwnedFd::from_raw_fd(reply.fd)) }
        };
        match &self.descriptor {
            Descriptor::Direct(file) => work(file.as_fd()),
            Descriptor::OnThread(thread) => thread.with_new_fd(work),
        }
    }

    /// The handle is not new if the file already holds that buffer.
    pub fn import(&self, buffer: BorrowedFd<'_>) -> nix::Result<u32> {
        let work = |file: BorrowedFd<'_>, buffer: BorrowedFd<'_>| {
            let request = uapi::Import {
                fd: buffer.as_raw_fd(),
                ..Default::default()
            };
            // SAFETY: the request holds no address.
            unsafe { ioctl(file, request) }.map(|reply| reply.handle)
        };
        match &self.descriptor {
            Descriptor::Direct(file) => work(file.as_fd(), buffer),
            Descriptor::OnThread(thread) => thread.with_other_fd(buffer, work),
        }
    }

    pub fn create_context(
        self: &Arc<Self>,
        tiles: u32,
        operations_per_cycle: u32,
        qos: &uapi::Qos,
    ) -> nix::Result<ContextHandle> {
        // AMD's legacy driver reads a longer structure.
        let padded = [*qos, uapi::Qos::default()];
        let request = uapi::CreateContext {
            qos_p: address(&padded),
            max_opc: operations_per_cycle,
            num_tiles: tiles,
            ..Default::default()
        };
        // SAFETY: `padded` outlives the call.
        let reply = unsafe { self.call(request) }?;
        Ok(ContextHandle {
            node: Arc::clone(self),
            id: reply.handle,
            syncobj: reply.syncobj_handle,
        })
    }

    /// A reply of a fixed size.
    pub fn query<T: Pod>(&self, what: u32) -> nix::Result<T> {
        let mut reply = T::zeroed();
        self.query_into(what, std::slice::from_mut(&mut reply))?;
        Ok(reply)
    }

    pub fn query_into<T: Pod>(&self, what: u32, reply: &mut [T]) -> nix::Result<()> {
        let request = uapi::GetInfo {
            param: what,
            buffer_size: size_of_val(reply) as u32,
            buffer: address_mut(reply),
        };
        // SAFETY: the buffer has that size. Old drivers ignore it, so callers pass a whole reply.
        unsafe { self.call(request) }.map(drop)
    }

    pub fn last_fault(&self) -> nix::Result<uapi::Fault> {
        let mut reply = uapi::Fault::default();
        let request = uapi::GetArray {
            param: uapi::ARRAY_LAST_FAULT,
            element_size: size_of_val(&reply) as u32,
            num_element: 1,
            pad: 0,
            buffer: address_mut(&mut reply),
        };
        // SAFETY: the buffer holds one element of that size.
        unsafe { self.call(request) }?;
        Ok(reply)
    }

    pub fn set<T: Pod>(&self, what: u32, value: &T) -> nix::Result<()> {
        let request = uapi::SetState {
            param: what,
            buffer_size: size_of::<T>() as u32,
            buffer: address(value),
        };
        // SAFETY: the buffer has that size.
        unsafe { self.call(request) }.map(drop)
    }
}

/// A buffer object, closed on drop.
#[derive(Debug)]
pub(super) struct Handle {
    node: Arc<Node>,
    /// 0 once closed.
    pub id: u32,
}

impl Handle {
    pub fn new(node: &Arc<Node>, id: u32) -> Self {
        let node = Arc::clone(node);
        Self { node, id }
    }

    pub fn close(&mut self) {
        if let handle @ 1.. = std::mem::take(&mut self.id) {
            // SAFETY: the request holds no address.
            let _ = unsafe { self.node.call(uapi::GemClose { handle, pad: 0 }) };
        }
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        self.close();
    }
}

/// A hardware context and the timeline of its commands, destroyed on drop.
#[derive(Debug)]
pub(super) struct ContextHandle {
    node: Arc<Node>,
    id: u32,
    syncobj: u32,
}

impl ContextHandle {
    pub fn configure(&self, units: &[uapi::ComputeUnit]) -> nix::Result<()> {
        let count = uapi::ComputeUnitCount {
            num_cus: units.len() as u16,
            pad: [0; 3],
        };
        let table = [bytemuck::bytes_of(&count), bytemuck::cast_slice(units)].concat();
        let request = uapi::ConfigureContext {
            handle: self.id,
            param_type: uapi::CONFIGURE_UNITS,
            param_val: address(&table[..]),
            param_val_size: table.len() as u32,
            pad: 0,
        };
        // SAFETY: the table has that size.
        unsafe { self.node.call(request) }.map(drop)
    }

    /// Returns the command's point on the timeline.
    ///
    /// # Safety
    /// Until that point, the host must keep off all memory that the command makes the NPU use.
    pub unsafe fn execute(&self, command: &Handle, buffers: &[u32]) -> nix::Result<u64> {
        let request = uapi::Execute {
            hwctx: self.id,
            cmd_handles: command.id.into(),
            args: address(buffers),
            cmd_count: 1,
            arg_count: buffers.len() as u32,
            ..Default::default()
        };
        // SAFETY: the list has that length, and the rest is the caller's.
        unsafe { self.node.call(request) }.map(|reply| reply.seq)
    }

    /// Whether the timeline reached `point` by the deadline.
    pub fn wait(&self, point: u64, deadline: Option<Instant>) -> nix::Result<bool> {
        let request = uapi::TimelineWait {
            handles: address(&self.syncobj),
            points: address(&point),
            timeout_nsec: deadline.map_or(Ok(i64::MAX), monotonic_nanoseconds)?,
            count_handles: 1,
            flags: uapi::WAIT_FOR_SUBMIT,
            ..Default::default()
        };
        // SAFETY: both lists have one element.
        match unsafe { self.node.call(request) } {
            Err(Errno::ETIME) => Ok(false),
            outcome => outcome.map(|_| true),
        }
    }
}

impl Drop for ContextHandle {
    fn drop(&mut self) {
        let (node, handle) = (&self.node, self.syncobj);
        // SAFETY: the request holds no address.
        let _ = unsafe { node.call(uapi::DestroySyncobj { handle, pad: 0 }) };
        let handle = self.id;
        // SAFETY: as above.
        let _ = unsafe { node.call(uapi::DestroyContext { handle, pad: 0 }) };
    }
}

fn open_file(path: &Path) -> io::Result<File> {
    File::options().read(true).write(true).open(path)
}

/// Retries when interrupted, but not on `EAGAIN`, by which the driver asks for more heap.
///
/// # Safety
/// Each address in `request` must be valid for what the driver does with it.
unsafe fn ioctl<R: Request>(file: BorrowedFd<'_>, request: R) -> nix::Result<R> {
    loop {
        let mut reply = request;
        // SAFETY: the number states the size of `R`, and its contents are the caller's.
        let status = unsafe { libc::ioctl(file.as_raw_fd(), R::NUMBER as _, &raw mut reply) };
        match Errno::result(status) {
            Err(Errno::EINTR) => {}
            outcome => return outcome.map(|_| reply),
        }
    }
}

fn address<T: ?Sized>(value: &T) -> u64 {
    std::ptr::from_ref(value).expose_provenance() as u64
}

fn address_mut<T: ?Sized>(value: &mut T) -> u64 {
    std::ptr::from_mut(value).expose_provenance() as u64
}

/// The kernel takes a deadline as an absolute time.
fn monotonic_nanoseconds(deadline: Instant) -> nix::Result<i64> {
    let left = deadline.saturating_duration_since(Instant::now());
    if left.is_zero() {
        return Ok(0);
    }
    let now = std::time::Duration::from(ClockId::CLOCK_MONOTONIC.now()?);
    let nanoseconds = now.saturating_add(left).as_nanos();
    Ok(nanoseconds.try_into().unwrap_or(i64::MAX))
}
