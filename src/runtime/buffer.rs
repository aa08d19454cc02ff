//! Typed memory that the host and a device share.

#![allow(unsafe_code)]

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Bound, Range, RangeBounds};
use std::os::fd::OwnedFd;
use std::ptr::NonNull;
use std::sync::Arc;

use half::{bf16, f16};

use super::fork::ProcessLocal;
use super::memory::Memory;
use super::storage::{Access, Storage};
use crate::arch::ElementType;
use crate::diagnostic::{Error, ErrorKind, Result};

const PAGE_BYTES: usize = 4096;

/// A type that a [`Buffer`] can hold: an integer, a float, [`bf16`] or [`f16`](struct@f16).
pub trait Element: bytemuck::Pod + Send + Sync + sealed::Element {
    /// The same type, as a design names it.
    const TYPE: ElementType;
}

mod sealed {
    pub trait Element {}
}

macro_rules! elements {
    ($($rust:ty: $design:ident),*) => {$(
        impl sealed::Element for $rust {}
        impl Element for $rust {
            const TYPE: ElementType = ElementType::$design;
        }
    )*};
}

elements!(i8: I8, u8: U8, i16: I16, u16: U16, i32: I32, u32: U32, i64: I64, u64: U64);
elements!(bf16: Bf16, f16: F16, f32: F32, f64: F64);

/// Memory that both the host and a session's device can reach.
///
/// A buffer knows which runs are using it. Reading waits for those that write it; writing and
/// dropping wait for all. It flushes and invalidates the CPU's caches itself, when that is needed.
///
/// A run that writes to a buffer takes it as `&mut`, so a view of its contents cannot outlive the
/// start of one:
///
/// ```compile_fail,E0502
/// # fn f(program: &npu_build::Program, mut output: npu_build::Buffer<i32>) -> npu_build::Result<i32> {
/// let view = output.read()?;
/// std::mem::forget(program.start((&mut output,))?);
/// Ok(view[0])
/// # }
/// ```
pub struct Buffer<T: Element> {
    pub(super) storage: ProcessLocal<Arc<Storage>>,
    len: usize,
    element: PhantomData<T>,
}

impl<T: Element> Buffer<T> {
    pub(super) fn new(memory: Arc<dyn Memory>, session: u64, len: usize) -> Self {
        Self {
            storage: ProcessLocal::new(Storage::new(memory, session, len * size_of::<T>())),
            len,
            element: PhantomData,
        }
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The contents, in place. Fails if they are the output of a run that failed.
    pub fn read(&self) -> Result<&[T]> {
        let place = self.storage.local()?.view(Access::Read, self.all())?;
        // SAFETY: no run is writing to the bytes, and none can start to while `self` is borrowed.
        Ok(bytemuck::cast_slice(unsafe { place.as_ref() }))
    }

    /// The contents, to be changed in place. After a failed run, they are whatever it left.
    pub fn write(&mut self) -> Result<&mut [T]> {
        let mut place = self.storage.local()?.view(Access::Modify, self.all())?;
        // SAFETY: no run is using the bytes, and none can start while `self` is borrowed mutably.
        Ok(bytemuck::cast_slice_mut(unsafe { place.as_mut() }))
    }

    /// Copies `source` in, from element `offset` on. This is the fastest way to fill a buffer.
    pub fn upload(&mut self, offset: usize, source: &[T]) -> Result<()> {
        let (storage, bytes) = (self.storage.local()?, self.span(offset, source.len())?);
        storage.copy(Access::Store, bytes, |mut place| {
            // SAFETY: no run is using the bytes, and `self` is borrowed mutably.
            (storage.memory).store(unsafe { place.as_mut() }, bytemuck::cast_slice(source));
        })
    }

    /// Fills `destination` from element `offset` on.
    pub fn download(&self, offset: usize, destination: &mut [T]) -> Result<()> {
        let (storage, bytes) = (self.storage.local()?, self.span(offset, destination.len())?);
        storage.copy(Access::Read, bytes, |place| {
            // SAFETY: no run is writing to the bytes, and `self` is borrowed.
            destination.copy_from_slice(bytemuck::cast_slice(unsafe { place.as_ref() }));
        })
    }

    /// Some elements, as the input of a run. They must start on a multiple of 4 bytes.
    ///
    /// # Panics
    /// If `elements` is out of bounds.
    #[track_caller]
    pub fn slice(&self, elements: impl RangeBounds<usize>) -> Slice<'_, T> {
        Slice {
            buffer: self,
            elements: within(elements, self.len),
        }
    }

    /// Some elements, as the output of a run. The whole buffer is in use while that is in flight.
    ///
    /// # Panics
    /// If `elements` is out of bounds.
    #[track_caller]
    pub fn slice_mut(&mut self, elements: impl RangeBounds<usize>) -> SliceMut<'_, T> {
        SliceMut(self.slice(elements))
    }

    /// Waits for its runs, and writes it back from the CPU's caches, for another device to see.
    /// Runs need no such call.
    pub fn flush(&self) -> Result<()> {
        self.storage.local()?.flush()
    }

    /// Waits for its runs, and drops it from the CPU's caches, to show what another device wrote.
    /// Runs need no such call.
    pub fn invalidate(&mut self) -> Result<()> {
        // SAFETY: `self` is borrowed mutably.
        unsafe { self.storage.local()?.invalidate() }
    }

    /// A dma-buf on its memory, for a GPU or another process to import.
    ///
    /// # Safety
    /// As for [`Session::import`](crate::Session::import), from now on.
    pub unsafe fn export(&mut self) -> Result<OwnedFd> {
        self.flush()?;
        Arc::clone(&self.storage.memory).export()
    }

    /// The whole pages that hold its memory, for a device that imports memory by its address. They
    /// stay where they are for as long as the buffer lives, on the simulator too.
    ///
    /// Call [`flush`](Self::flush) before each use of them and [`invalidate`](Self::invalidate) after.
    /// What [`Session::import`](crate::Session::import) asks for holds for such uses too.
    pub fn pages(&mut self) -> Result<NonNull<[u8]>> {
        let start = self.storage.local()?.memory.host(0..0).cast();
        let bytes = self.all().end.next_multiple_of(PAGE_BYTES);
        Ok(NonNull::slice_from_raw_parts(start, bytes))
    }

    fn all(&self) -> Range<usize> {
        bytes_of::<T>(&(0..self.len))
    }

    fn span(&self, offset: usize, count: usize) -> Result<Range<usize>> {
        let (len, end) = (self.len, offset.saturating_add(count));
        if end > len {
            let message = format!("{count} elements from {offset} on do not fit a buffer of {len}");
            return Err(Error::new(ErrorKind::Argument, message));
        }
        Ok(bytes_of::<T>(&(offset..end)))
    }
}

impl<T: Element> Drop for Buffer<T> {
    fn drop(&mut self) {
        if let Ok(storage) = self.storage.local() {
            // A chain may go on using the memory, and so does a run if waiting for it fails.
            storage.end_views(true);
            let _ = storage.wait_until_idle();
        }
    }
}

impl<T: Element> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Buffer<{}>[{}]", T::TYPE, self.len)
    }
}

/// Part of a [`Buffer`], or all of it, that a run may read.
#[derive(Clone, Debug)]
pub struct Slice<'a, T: Element> {
    pub(super) buffer: &'a Buffer<T>,
    elements: Range<usize>,
}

/// Part of a [`Buffer`], or all of it, that a run may read and write.
#[derive(Debug)]
pub struct SliceMut<'a, T: Element>(pub(super) Slice<'a, T>);

impl<T: Element> Slice<'_, T> {
    /// The number of elements.
    pub fn len(&self) -> usize {
        self.elements.len()
    }

    /// Whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.elements.is_empty()
    }

    pub(super) fn bytes(&self) -> Range<usize> {
        bytes_of::<T>(&self.elements)
    }
}

impl<T: Element> SliceMut<'_, T> {
    /// The number of elements.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The same elements for a shorter time, so that the slice can serve another run afterwards.
    pub fn reborrow(&mut self) -> SliceMut<'_, T> {
        SliceMut(self.0.clone())
    }

    /// The first `count` elements and the rest, so that one buffer can hold several arguments.
    ///
    /// # Panics
    /// If it has fewer than `count` elements.
    #[track_caller]
    pub fn split_at(self, count: usize) -> (Self, Self) {
        let Slice { buffer, elements } = self.0;
        let middle = elements.start + within(..count, elements.len()).end;
        let part = |elements| Self(Slice { buffer, elements });
        (part(elements.start..middle), part(middle..elements.end))
    }
}

impl<'a, T: Element> From<&'a Buffer<T>> for Slice<'a, T> {
    fn from(buffer: &'a Buffer<T>) -> Self {
        buffer.slice(..)
    }
}

impl<'a, T: Element> From<&'a mut Buffer<T>> for Slice<'a, T> {
    fn from(buffer: &'a mut Buffer<T>) -> Self {
        buffer.slice(..)
    }
}

impl<'a, T: Element> From<&'a mut Buffer<T>> for SliceMut<'a, T> {
    fn from(buffer: &'a mut Buffer<T>) -> Self {
        buffer.slice_mut(..)
    }
}

impl<'a, T: Element> From<SliceMut<'a, T>> for Slice<'a, T> {
    fn from(slice: SliceMut<'a, T>) -> Self {
        slice.0
    }
}

fn bytes_of<T>(elements: &Range<usize>) -> Range<usize> {
    elements.start * size_of::<T>()..elements.end * size_of::<T>()
}

#[track_caller]
fn within(range: impl RangeBounds<usize>, len: usize) -> Range<usize> {
    let start = match range.start_bound() {
        Bound::Included(&start) => start,
        Bound::Excluded(&start) => start.saturating_add(1),
        Bound::Unbounded => 0,
    };
    let end = match range.end_bound() {
        Bound::Included(&end) => end.saturating_add(1),
        Bound::Excluded(&end) => end,
        Bound::Unbounded => len,
    };
    assert!(
        start <= end && end <= len,
        "elements {start}..{end} are not within {len}"
    );
    start..end
}
