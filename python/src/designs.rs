//! Naming, checking and building designs.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

use npu_build::internal::{self, BuildOptions, DesignOptions};
use npu_build::{Kernel, Verdict};
use pyo3::prelude::*;
use serde_json::json;

use crate::findings::{Finding, findings, name, raise};
use crate::signals::with_toolchain;

/// Python's `Request`.
#[derive(FromPyObject)]
pub struct Request {
    design: Option<PathBuf>,
    kernels: Vec<KernelRequest>,
    manifest: Option<PathBuf>,
    flags: Vec<String>,
    aiecc_flags: Vec<String>,
    script_args: Vec<OsString>,
    device: Option<String>,
    device_symbol: Option<String>,
    sequence: Option<String>,
    names: Vec<String>,
    check: bool,
    allow: Vec<String>,
}

/// Python's `Kernel`.
#[derive(FromPyObject)]
struct KernelRequest {
    path: PathBuf,
    #[pyo3(attribute("_all_flags"))]
    flags: Vec<String>,
    object: Option<String>,
    prefix: Option<String>,
    renames: BTreeMap<String, String>,
}

impl Request {
    pub fn options(self) -> PyResult<DesignOptions> {
        let device = self.device.map(|name| name.parse()).transpose();
        let mut options = DesignOptions::default();
        options.design = self.design;
        options.manifest = self.manifest;
        options.kernels = self.kernels.into_iter().map(Kernel::from).collect();
        options.script_arguments = self.script_args;
        options.aiecc_flags = self.aiecc_flags;
        options.parameter_names = self.names;
        options.no_check = !self.check;
        options.allow = self.allow;
        options.add_kernel_flags(self.flags);
        options.select(device.map_err(raise)?, self.device_symbol, self.sequence);
        Ok(options)
    }
}

impl From<KernelRequest> for Kernel {
    fn from(request: KernelRequest) -> Self {
        let kernel = Self::new(request.path).flags(request.flags);
        let kernel = request.object.into_iter().fold(kernel, Self::object);
        let kernel = request.prefix.into_iter().fold(kernel, Self::prefix);
        (request.renames.into_iter()).fold(kernel, |kernel, (from, to)| kernel.rename(from, to))
    }
}

/// The verdict, whether `npu-build check` would succeed, the findings, and a line for each design.
#[pyfunction]
pub fn check(py: Python<'_>, request: Request) -> PyResult<(String, bool, Vec<Finding>, String)> {
    let options = request.options()?;
    let (report, _) = with_toolchain(py, |toolchain| internal::check(&options, toolchain))?;
    let passed = report.verdict != Verdict::Failed && !report.lacks_verdict();
    let verdict = name(json!(report.verdict));
    Ok((
        verdict,
        passed,
        findings(report.diagnostics()),
        report.to_string(),
    ))
}

/// The JSON of `npu-build build`, and the warnings.
#[pyfunction]
pub fn build(
    py: Python<'_>,
    request: Request,
    out_dir: Option<PathBuf>,
) -> PyResult<(String, Vec<Finding>)> {
    let options = BuildOptions {
        design: request.options()?,
        out_dir,
        emit: Vec::new(),
    };
    with_toolchain(py, |toolchain| {
        Ok(json!(internal::build(&options, toolchain)?).to_string())
    })
}

/// The nearest npu.toml, or the one at `path`, with the names of its designs.
#[pyfunction]
pub fn design_names(path: Option<PathBuf>) -> PyResult<(PathBuf, Vec<String>)> {
    internal::design_names(path.as_deref()).map_err(raise)
}
