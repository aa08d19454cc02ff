//! An open NPU, or the simulator.

use std::collections::BTreeMap;
use std::time::Duration;

use npu_build::{ProfileOptions, SimulatorOptions, Target, internal};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::buffer::Memory;
use crate::designs::Request;
use crate::findings::{Finding, findings, raise};
use crate::program::Program;
use crate::signals::with_toolchain;

#[pyclass(frozen)]
pub struct Session {
    session: npu_build::Session,
    is_profiling: bool,
}

#[pymethods]
impl Session {
    /// With `None`, the simulator is taken if the NPU is unavailable. A warning then says why.
    #[staticmethod]
    fn open(
        wants_npu: Option<bool>,
        index: usize,
        through_xrt: bool,
    ) -> PyResult<(Self, Vec<Finding>)> {
        let target = wants_npu.map(|it| if it { Target::Npu } else { Target::Simulator });
        let npu = internal::NpuChoice { index, through_xrt };
        let (session, warning) = internal::open_session(target, npu).map_err(raise)?;
        let is_profiling = false;
        Ok((
            Self {
                session,
                is_profiling,
            },
            findings(&warning),
        ))
    }

    /// The simulator, with kernels that count their work. The clock is in GHz.
    #[staticmethod]
    fn profiling(clock: Option<f64>, kernel_cycles: BTreeMap<String, u64>) -> Self {
        let options =
            (clock.into_iter()).fold(ProfileOptions::new(), |all, it| all.clock(it * 1e9));
        let options =
            (kernel_cycles.into_iter()).fold(options, |all, it| all.kernel_cycles(it.0, it.1));
        Self {
            session: npu_build::Session::simulator_with(SimulatorOptions::new().profile(options)),
            is_profiling: true,
        }
    }

    fn is_npu(&self) -> bool {
        self.session.target() == Target::Npu
    }

    fn alloc(&self, bytes: usize) -> PyResult<Memory> {
        self.session
            .alloc(bytes)
            .and_then(Memory::new)
            .map_err(raise)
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
        let mut options = request.options()?;
        options.count_work = self.is_profiling;
        with_toolchain(py, |toolchain| {
            let (mut program, artifact) = internal::load(&options, &self.session, toolchain)?;
            program.set_timeout(timeout);
            Ok(Program::new(program, &artifact))
        })
    }
}
