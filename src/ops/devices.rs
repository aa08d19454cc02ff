//! `npu-build devices`.

use std::fmt;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde::Serialize;

use super::output::Output;
use crate::diagnostic::counted;
use crate::{Generation, Npu, NpuStatus, PowerMode, Result};

#[derive(Debug, clap::Args)]
pub(super) struct Devices {
    /// Only the NPU with this index
    index: Option<usize>,

    /// Set the power mode, for all users; this takes root
    #[arg(long, value_name = "MODE", value_parser = power_modes())]
    power_mode: Option<PowerMode>,
}

fn power_modes() -> impl TypedValueParser<Value = PowerMode> {
    let names = PossibleValuesParser::new(["default", "low", "medium", "high", "turbo"]);
    names.try_map(|name| {
        (PowerMode::ALL.into_iter())
            .find(|it| it.to_string() == name)
            .ok_or("unknown mode")
    })
}

#[derive(Serialize)]
struct Report {
    devices: Vec<Entry>,
}

#[derive(Serialize)]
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

impl Devices {
    pub fn run(self, output: &Output) -> Result<ExitCode> {
        // With no NPU, this says why.
        Npu::by_index(self.index.unwrap_or(0))?;
        let is_chosen = |&(index, _): &(usize, Npu)| self.index.is_none_or(|it| it == index);
        let mut devices = Vec::new();
        for (index, npu) in Npu::list().into_iter().enumerate().filter(is_chosen) {
            if let Some(mode) = self.power_mode {
                npu.set_power_mode(mode)?;
            }
            let status = npu.status().inspect_err(|error| {
                error
                    .diagnostics()
                    .iter()
                    .for_each(|it| output.diagnostic(it));
            });
            devices.push(Entry {
                index,
                path: npu.path().into(),
                name: npu.name(),
                pci_address: npu.address(),
                generation: npu.generation(),
                status: status.ok(),
            });
        }
        let any_usable = devices.iter().any(|entry| entry.status.is_some());
        output.result(&Report { devices })?;
        Ok(ExitCode::from(if any_usable { 0 } else { 3 }))
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for entry in &self.devices {
            let Entry {
                index,
                name,
                pci_address,
                ..
            } = entry;
            let generation = entry
                .generation
                .map_or("unsupported".into(), |it| it.to_string());
            writeln!(
                f,
                "NPU {index}: {name} ({generation}), {} at {pci_address}",
                entry.path.display()
            )?;
            if let Some(status) = &entry.status {
                write_status(f, status)?;
            }
        }
        Ok(())
    }
}

fn write_status(f: &mut fmt::Formatter<'_>, status: &NpuStatus) -> fmt::Result {
    let array = format!(
        "{} of {} cores",
        counted(status.columns, "column"),
        status.core_rows
    );
    let clocks = status.array_mhz.zip(status.controller_mhz);
    let limit = status.context_limit.map(|limit| format!(" of {limit}"));
    let rows = [
        ("driver", Some(format!("amdxdna {}", status.driver))),
        ("firmware", status.firmware.clone()),
        ("array", Some(array)),
        (
            "clocks",
            clocks.map(|(array, controller)| {
                format!("array {array} MHz, controller {controller} MHz")
            }),
        ),
        ("power mode", status.power_mode.map(|it| it.to_string())),
        (
            "contexts",
            Some(format!(
                "{}{} in use",
                status.contexts.len(),
                limit.unwrap_or_default()
            )),
        ),
    ];
    for (label, value) in rows {
        writeln!(f, "  {label:<12}{}", value.as_deref().unwrap_or("unknown"))?;
    }
    for context in &status.contexts {
        let name = context
            .process
            .as_ref()
            .map(|name| format!(" ({name})"))
            .unwrap_or_default();
        writeln!(
            f,
            "    process {}{name}: {} from {}, {} of {} done",
            context.pid,
            counted(context.columns, "column"),
            context.first_column,
            context.completed,
            counted(context.submitted, "command"),
        )?;
    }
    Ok(())
}
