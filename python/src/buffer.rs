//! A device's memory, which Python views in place.

#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::num::NonZero;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Mutex, MutexGuard, PoisonError};

use nix::sys::mman::{MapFlags, ProtFlags, mmap_anonymous};
use npu_build::{Buffer, Result};
use pyo3::ffi;
use pyo3::prelude::*;

use crate::detached::Detached;
use crate::findings::raise;

/// A view holds a reference to this object, so it cannot outlive the memory.
#[pyclass(frozen)]
pub struct Memory {
    buffer: Detached<Mutex<Buffer<u8>>>,
    /// Where every view points.
    address: usize,
    bytes: usize,
    views: AtomicUsize,
    /// Whether a view may have written to it since its last run began.
    was_viewed: AtomicBool,
}

impl Memory {
    pub fn new(mut buffer: Buffer<u8>) -> Result<Self> {
        Ok(Self {
            address: buffer.write()?.as_mut_ptr().expose_provenance(),
            bytes: buffer.len(),
            buffer: Detached::new(Mutex::new(buffer)),
            views: AtomicUsize::new(0),
            was_viewed: AtomicBool::new(false),
        })
    }

    fn lock(&self) -> MutexGuard<'_, Buffer<u8>> {
        self.buffer.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn has_views(&self) -> bool {
        self.views.load(SeqCst) > 0
    }

    /// Locks the buffer for the start of a run, which will see what the views have written.
    pub fn lock_for_run(&self) -> Result<MutexGuard<'_, Buffer<u8>>> {
        let mut buffer = self.lock();
        if !self.was_viewed.swap(self.has_views(), SeqCst) {
            return Ok(buffer);
        }
        if buffer.read().is_err() {
            // It holds the output of a failed run, which `write` would let pass for good data.
            return buffer.flush().map(|()| buffer);
        }
        let host = buffer.write()?.as_mut_ptr();
        // The runtime gives the host a copy of a buffer whose output a design never awaits.
        if host.addr() != self.address {
            let viewed = std::ptr::with_exposed_provenance(self.address);
            // SAFETY: the buffer keeps both mapped, and they are apart and of this length.
            unsafe { host.copy_from_nonoverlapping(viewed, self.bytes) };
        }
        Ok(buffer)
    }

    /// Lets the views that exist see what a run has written.
    pub fn refresh_views(&self) -> Result<()> {
        match self.has_views() {
            true => self.lock().read().map(drop),
            false => Ok(()),
        }
    }
}

#[pymethods]
impl Memory {
    /// Waits until it may be viewed. The output of a failed run can only be overwritten.
    fn wait(&self, py: Python<'_>, to_overwrite: bool) -> PyResult<()> {
        let waited = py.detach(|| match to_overwrite {
            true => self.lock().write().map(drop),
            false => self.lock().read().map(drop),
        });
        waited.map_err(raise)
    }

    unsafe fn __getbuffer__(
        object: Bound<'_, Self>,
        view: *mut ffi::Py_buffer,
        flags: c_int,
    ) -> PyResult<()> {
        let memory = object.get();
        let start = std::ptr::with_exposed_provenance_mut(memory.address);
        let bytes = memory.bytes.cast_signed();
        // SAFETY: Python gives a view to fill, and the view takes a reference to the memory's owner.
        if unsafe { ffi::PyBuffer_FillInfo(view, object.as_ptr(), start, bytes, 0, flags) } < 0 {
            return Err(PyErr::fetch(object.py()));
        }
        memory.views.fetch_add(1, SeqCst);
        viewed().insert(memory.address, memory.bytes);
        memory.was_viewed.store(true, SeqCst);
        Ok(())
    }

    unsafe fn __releasebuffer__(&self, _view: *mut ffi::Py_buffer) {
        if self.views.fetch_sub(1, SeqCst) == 1 {
            viewed().remove(&self.address);
        }
    }
}

/// The size of each memory that has views, by its address. Only a thread with the GIL takes it, so
/// a fork finds it free.
fn viewed() -> MutexGuard<'static, BTreeMap<usize, usize>> {
    static VIEWED: Mutex<BTreeMap<usize, usize>> = Mutex::new(BTreeMap::new());
    VIEWED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// For a forked child, which lacks its parent's memory: keeps those addresses from being used again,
/// so that an inherited view cannot reach other data.
#[pyfunction]
pub fn reserve_viewed_addresses() {
    let flags = MapFlags::MAP_PRIVATE | MapFlags::MAP_FIXED_NOREPLACE;
    for (&address, &bytes) in viewed().iter() {
        if let Some(bytes) = NonZero::new(bytes) {
            // SAFETY: this replaces nothing. It fails if the child has the memory after all.
            let _ = unsafe {
                mmap_anonymous(NonZero::new(address), bytes, ProtFlags::PROT_NONE, flags)
            };
        }
    }
}
