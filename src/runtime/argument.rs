//! The arguments of a run, as the caller gives them.

use std::ops::Range;
use std::sync::Arc;

use half::{bf16, f16};

use super::buffer::{Buffer, Element, Slice, SliceMut};
use super::storage::Storage;
use crate::arch::ElementType;

/// One argument of a run: `&Buffer` or a [`Slice`] for an input, `&mut Buffer` or a [`SliceMut`]
/// for an output, or a number.
#[derive(Debug)]
pub struct Argument<'a> {
    pub(super) name: Option<&'a str>,
    pub(super) value: ArgumentValue<'a>,
}

#[derive(Debug)]
pub(super) enum ArgumentValue<'a> {
    Buffer {
        storage: &'a Arc<Storage>,
        bytes: Range<usize>,
        element: ElementType,
        writable: bool,
    },
    Integer(i128),
    Float(f64),
}

impl<'a> Argument<'a> {
    /// An argument for the parameter with this name. Arguments without a name go, in order, to the
    /// parameters that are left.
    pub fn named(name: &'a str, value: impl Into<Self>) -> Self {
        Self {
            name: Some(name),
            ..value.into()
        }
    }

    /// Notes that the buffer is borrowed now, so that no slice which that rules out is alive.
    pub(super) fn end_views(&self) {
        if let ArgumentValue::Buffer {
            storage, writable, ..
        } = self.value
        {
            storage.end_views(writable);
        }
    }

    fn of_slice<T: Element>(slice: &Slice<'a, T>, writable: bool) -> Self {
        let (storage, bytes) = (&*slice.buffer.storage, slice.bytes());
        Self {
            name: None,
            value: ArgumentValue::Buffer {
                storage,
                bytes,
                element: T::TYPE,
                writable,
            },
        }
    }
}

impl<'a, T: Element> From<Slice<'a, T>> for Argument<'a> {
    fn from(slice: Slice<'a, T>) -> Self {
        Self::of_slice(&slice, false)
    }
}

impl<'a, T: Element> From<SliceMut<'a, T>> for Argument<'a> {
    fn from(slice: SliceMut<'a, T>) -> Self {
        Self::of_slice(&slice.0, true)
    }
}

impl<'a, T: Element> From<&'a Buffer<T>> for Argument<'a> {
    fn from(buffer: &'a Buffer<T>) -> Self {
        Slice::from(buffer).into()
    }
}

impl<'a, T: Element> From<&'a mut Buffer<T>> for Argument<'a> {
    fn from(buffer: &'a mut Buffer<T>) -> Self {
        SliceMut::from(buffer).into()
    }
}

macro_rules! scalars {
    ($variant:ident: $($rust:ty),*) => {$(
        impl From<$rust> for Argument<'_> {
            fn from(value: $rust) -> Self {
                Self { name: None, value: ArgumentValue::$variant(value.into()) }
            }
        }
    )*};
}

scalars!(Integer: i8, u8, i16, u16, i32, u32, i64, u64);
scalars!(Float: bf16, f16, f32, f64);

impl From<usize> for Argument<'_> {
    fn from(value: usize) -> Self {
        (value as u64).into()
    }
}

/// All the arguments of a run: a tuple, array or `Vec` of things that make an [`Argument`].
pub trait Arguments<'a>: sealed::Arguments<'a> {}

impl<'a, T: sealed::Arguments<'a>> Arguments<'a> for T {}

mod sealed {
    pub trait Arguments<'a> {
        fn into_list(self) -> impl AsRef<[super::Argument<'a>]>;
    }
}

impl<'a, A: Into<Argument<'a>>, const N: usize> sealed::Arguments<'a> for [A; N] {
    fn into_list(self) -> impl AsRef<[Argument<'a>]> {
        self.map(Into::into)
    }
}

impl<'a, A: Into<Argument<'a>>> sealed::Arguments<'a> for Vec<A> {
    fn into_list(self) -> impl AsRef<[Argument<'a>]> {
        self.into_iter().map(Into::into).collect::<Vec<_>>()
    }
}

macro_rules! tuples {
    (@one $($name:ident)*) => {
        impl<'a, $($name: Into<Argument<'a>>),*> sealed::Arguments<'a> for ($($name,)*) {
            #[allow(non_snake_case, reason = "each value is named after its type")]
            fn into_list(self) -> impl AsRef<[Argument<'a>]> {
                let ($($name,)*) = self;
                [$($name.into()),*]
            }
        }
    };
    () => {
        tuples!(@one);
    };
    ($first:ident $($rest:ident)*) => {
        tuples!(@one $first $($rest)*);
        tuples!($($rest)*);
    };
}

tuples!(A B C D E F G H I J K L M N O P);
