//! NumPy's DLPack knows no bfloat16, so such tensors pass through it as 16-bit integers.

#![allow(unsafe_code)]

use std::ffi::c_void;

use pyo3::prelude::*;
use pyo3::types::PyCapsule;

/// The start of a `DLTensor`, which is also the start of a `DLManagedTensor`.
#[repr(C)]
struct Tensor {
    data: *mut c_void,
    device: [i32; 2],
    dimensions: i32,
    type_code: u8,
    bits: u8,
}

/// The start of a `DLManagedTensorVersioned`.
#[repr(C)]
struct VersionedTensor {
    version: [u32; 2],
    owner: *mut c_void,
    deleter: *mut c_void,
    flags: u64,
    tensor: Tensor,
}

/// If the capsule holds 16-bit elements with the type code `old`, gives them `new` and says so.
#[pyfunction]
pub fn relabel_dlpack(capsule: &Bound<'_, PyCapsule>, old: u8, new: u8) -> PyResult<bool> {
    let tensor = match capsule.pointer_checked(Some(c"dltensor_versioned")) {
        // SAFETY: DLPack gives a capsule of this name this layout, and its consumer owns it.
        Ok(it) => unsafe { &mut it.cast::<VersionedTensor>().as_mut().tensor },
        // SAFETY: likewise.
        Err(_) => unsafe {
            capsule
                .pointer_checked(Some(c"dltensor"))?
                .cast::<Tensor>()
                .as_mut()
        },
    };
    let matches = (tensor.type_code, tensor.bits) == (old, 16);
    if matches {
        tensor.type_code = new;
    }
    Ok(matches)
}
