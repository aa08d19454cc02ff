//! What the Python package needs of the library. Arrays, names and defaults are handled in Python.

mod buffer;
mod compare;
mod designs;
mod detached;
mod dlpack;
mod findings;
mod program;
mod session;
mod signals;

use std::ffi::OsString;
use std::process::ExitCode;

use npu_build::{Npu, internal};
use pyo3::prelude::*;

use findings::raise;

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::{
        buffer::Memory, buffer::reserve_viewed_addresses, compare::compare, designs::build,
        designs::check, designs::design_names, devices, dlpack::relabel_dlpack, main,
        program::Program, session::Session,
    };
}

/// Runs the command line, and returns its exit status.
#[pyfunction]
fn main(py: Python<'_>, words: Vec<OsString>) -> Option<u8> {
    let code = py.detach(|| internal::main(words));
    (0..=u8::MAX).find(|&status| ExitCode::from(status) == code)
}

/// The JSON of `npu-build devices`, unless there is no NPU.
#[pyfunction]
fn devices() -> PyResult<Option<String>> {
    if Npu::list().is_empty() {
        return Ok(None);
    }
    let report = internal::devices(None, None).map_err(raise)?;
    Ok(Some(serde_json::json!(report).to_string()))
}
