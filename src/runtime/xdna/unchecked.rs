//! The public operations whose safety only the caller can ensure.

use std::any::Any;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;

use super::memory::HostMemory;
use crate::diagnostic::{Error, ErrorKind, Result};
use crate::runtime::{Buffer, Element, LoadOptions, Session};

impl LoadOptions {
    /// Accepts control code whose transfers cannot be bounded, here and in variants and patches.
    ///
    /// # Safety
    /// An NPU can reach all the memory of the process. Every run must stay within the buffers that
    /// it is given, and write only to those passed as `&mut`.
    pub unsafe fn trust_control_code(mut self) -> Self {
        self.trusted = true;
        self
    }
}

impl Session {
    /// A buffer on the memory of a dma-buf, such as one that a GPU exported.
    ///
    /// Use [`Buffer::flush`] and [`Buffer::invalidate`] around the other device's work.
    ///
    /// # Safety
    /// While a view from [`Buffer::read`] lives, nothing else may write to the memory; and while one
    /// from [`Buffer::write`] does, nothing else may use it. That includes other buffers on it.
    pub unsafe fn import<T: Element>(&self, dma_buf: impl AsFd) -> Result<Buffer<T>> {
        self.backend.local()?;
        let allocator = &self.xdna().ok_or_else(cannot_share)?.allocator;
        let (allocation, bytes) = allocator.import(dma_buf.as_fd())?;
        let buffer = Buffer::new(allocation, self.id, bytes / size_of::<T>());
        buffer.flush()?;
        Ok(buffer)
    }
}

impl<T: Element> Buffer<T> {
    /// A dma-buf on its memory, for a GPU or another process to import.
    ///
    /// # Safety
    /// As for [`Session::import`], from now on.
    pub unsafe fn export(&mut self) -> Result<OwnedFd> {
        self.flush()?;
        let memory: Arc<dyn Any + Send + Sync> = self.storage.memory.clone();
        memory
            .downcast::<HostMemory>()
            .map_err(|_| cannot_share())?
            .export()
    }
}

fn cannot_share() -> Error {
    Error::new(
        ErrorKind::Unsupported,
        "only an NPU's buffers can be shared with another device",
    )
}
