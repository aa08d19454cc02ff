//! The library's comparison, over arrays of any type.

#![allow(unsafe_code)]

use npu_build::{ElementType, Tolerance, internal};
use pyo3::buffer::PyBuffer;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::findings::{Finding, findings};

/// The bytes of an array, and the name of its type.
#[derive(FromPyObject)]
pub struct Array(PyBuffer<u8>, String);

impl Array {
    fn element(&self) -> PyResult<ElementType> {
        let element = serde_json::from_value(self.1.as_str().into());
        element.map_err(|cause| PyValueError::new_err(cause.to_string()))
    }

    fn bytes(&self, _attached: Python<'_>) -> PyResult<&[u8]> {
        let bytes = self.0.as_slice_ptr();
        let bytes = bytes.ok_or_else(|| PyValueError::new_err("the array is not contiguous"))?;
        // SAFETY: `self` keeps the bytes alive, and no Python code runs while this thread has the GIL.
        Ok(unsafe { bytes.as_ref() })
    }
}

/// An error if they differ by more than the limits allow, and any warning.
#[pyfunction]
pub fn compare(
    py: Python<'_>,
    name: &str,
    shape: Vec<u64>,
    actual: Array,
    expected: Array,
    limits: (Option<u64>, [Option<f64>; 4]),
) -> PyResult<Vec<Finding>> {
    let (ulps, [atol, rtol, relative_l2, cosine]) = limits;
    let tolerance = ulps.into_iter().fold(Tolerance::default(), Tolerance::ulps);
    let tolerance = atol.into_iter().fold(tolerance, Tolerance::atol);
    let tolerance = rtol.into_iter().fold(tolerance, Tolerance::rtol);
    let tolerance = relative_l2
        .into_iter()
        .fold(tolerance, Tolerance::relative_l2);
    let tolerance = cosine.into_iter().fold(tolerance, Tolerance::cosine);
    let comparison = internal::compare_bytes(
        tolerance,
        (actual.bytes(py)?, actual.element()?),
        (expected.bytes(py)?, expected.element()?),
        &shape,
    );
    Ok(findings(&comparison.findings(name)))
}
