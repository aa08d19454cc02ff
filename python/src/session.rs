//! An open NPU, or the simulator.

use std::time::Duration;

use npu_build::{Target, internal};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::buffer::Memory;
use crate::designs::Request;
use crate::findings::{Finding, findings, raise};
use crate::program::Program;
use crate::signals::with_toolchain;

#[pyclass(frozen)]
pub struct Session(npu_build::Session);

#[pymethods]
impl Session {
    /// With `None`, the simulator is taken if the NPU is unavailable. A warning then says why.
    #[staticmethod]
    fn open(wants_npu: Option<bool>, index: usize) -> PyResult<(Self, Vec<Finding>)> {
        let target = wants_npu.map(|it| if it { Target::Npu } else { Target::Simulator });
        let (session, warning) = internal::open_session(target, index).map_err(raise)?;
        Ok((Self(session), findings(&warning)))
    }

    fn is_npu(&self) -> bool {
        self.0.target() == Target::Npu
    }

    fn alloc(&self, bytes: usize) -> PyResult<Memory> {
        self.0.alloc(bytes).and_then(Memory::new).map_err(raise)
    }

    fn load(
        &self,
        py: Python<'_>,
        request: Request,
        timeout: Option<f64>,
    ) -> PyResult<(Program, Vec<Finding>)> {
        let timeout = timeout.map(Duration::try_from_secs_f64).transpose();
        let timeout =
            timeout.map_err(|cause| PyValueError::new_err(format!("timeout: {cause}")))?;
        let options = request.options()?;
        with_toolchain(py, |toolchain| {
            let (mut program, artifact) = internal::load(&options, &self.0, toolchain)?;
            program.set_timeout(timeout);
            Ok(Program::new(program, &artifact))
        })
    }
}
