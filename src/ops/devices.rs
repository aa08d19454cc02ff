//! `npu-build devices`.

use std::fmt;
use std::path::PathBuf;

use serde::Serialize;

use crate::diagnostic::counted;
use crate::{Diagnostic, Error, Generation, Npu, NpuStatus, PowerMode, Result};

#[derive(Debug, Default, Serialize)]
pub struct DevicesReport {
    devices: Vec<Entry>,
    /// Why some could not be opened.
    #[serde(skip)]
    pub failures: Vec<Diagnostic>,
}

#[derive(Debug, Serialize)]
struct Entry {
    index: usize,
    path: PathBuf,
    name: String,
    pci_address: String,
    generation: Option<Generation>,
    /// `None` if the device cannot be opened.
    #[serde(flatten)]
    status: Option<NpuStatus>,
}

/// Lists every NPU, or only the one with this index, after setting its power mode if one is given.
pub fn devices(only: Option<usize>, power_mode: Option<PowerMode>) -> Result<DevicesReport> {
    // If there is no such NPU, this says why.
    Npu::by_index(only.unwrap_or(0))?;
    let is_wanted = |&(index, _): &(usize, Npu)| only.is_none_or(|it| it == index);
    let mut report = DevicesReport::default();
    for (index, npu) in Npu::list().into_iter().enumerate().filter(is_wanted) {
        power_mode.map_or(Ok(()), |mode| npu.set_power_mode(mode))?;
        let record = |error: &Error| report.failures.extend_from_slice(error.diagnostics());
        let status = npu.status().inspect_err(record).ok();
        report.devices.push(Entry {
            index,
            path: npu.path().into(),
            name: npu.name(),
            pci_address: npu.address(),
            generation: npu.generation(),
            status,
        });
    }
    Ok(report)
}

impl DevicesReport {
    pub fn has_usable(&self) -> bool {
        self.devices.iter().any(|entry| entry.status.is_some())
    }
}

impl fmt::Display for DevicesReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for npu in &self.devices {
            let (index, name, address) = (npu.index, &npu.name, &npu.pci_address);
            let (path, kind) = (npu.path.display(), npu.generation.map(|it| it.to_string()));
            let kind = kind.as_deref().unwrap_or("unsupported");
            writeln!(f, "NPU {index}: {name} ({kind}), {path} at {address}")?;
            npu.status.iter().try_for_each(|it| write_status(f, it))?;
        }
        Ok(())
    }
}

fn write_status(f: &mut fmt::Formatter<'_>, status: &NpuStatus) -> fmt::Result {
    let (columns, rows) = (counted(status.columns, "column"), status.core_rows);
    let clocks = (status.array_mhz.zip(status.controller_mhz))
        .map(|(array, controller)| format!("array {array} MHz, controller {controller} MHz"));
    let limit = status.context_limit.map(|limit| format!(" of {limit}"));
    let (contexts, limit) = (status.contexts.len(), limit.unwrap_or_default());
    for (label, value) in [
        ("driver", Some(format!("amdxdna {}", status.driver))),
        ("firmware", status.firmware.clone()),
        ("array", Some(format!("{columns} of {rows} cores"))),
        ("clocks", clocks),
        ("power mode", status.power_mode.map(|it| it.to_string())),
        ("contexts", Some(format!("{contexts}{limit} in use"))),
    ] {
        writeln!(f, "  {label:<12}{}", value.as_deref().unwrap_or("unknown"))?;
    }
    for context in &status.contexts {
        let name = context.process.as_ref().map(|name| format!(" ({name})"));
        write!(f, "    process {}{}", context.pid, name.unwrap_or_default())?;
        let columns = counted(context.columns, "column");
        write!(f, ": {columns} from {}", context.first_column)?;
        let submitted = counted(context.submitted, "command");
        writeln!(f, ", {} of {submitted} done", context.completed)?;
    }
    Ok(())
}
