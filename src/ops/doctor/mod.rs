//! `npu-build doctor`. Each section of its report is a function that makes the checks.

mod selftest;

use std::fmt;
use std::process::ExitCode;

use serde::Serialize;

use super::options::LocationOptions;
use super::output::Output;
use crate::os::Runner;
use crate::os::process::check_interrupt;
use crate::runtime::Hardware;
use crate::tools::{Tools, examine_host_compiler};
use crate::{Diagnostic, Result};

#[derive(Debug, clap::Args)]
pub(super) struct Doctor {
    /// Check only the NPU, and run a small design on it; this needs no toolchain
    #[arg(long)]
    selftest: bool,

    #[command(flatten)]
    location: LocationOptions,
}

#[derive(Serialize)]
struct Report {
    version: &'static str,
    /// Whether no check has failed.
    healthy: bool,
    sections: Vec<Section>,
}

/// The checks that one use of the program depends on.
#[derive(Serialize)]
struct Section {
    name: &'static str,
    #[serde(skip)]
    title: &'static str,
    ready: bool,
    checks: Vec<Check>,
}

#[derive(Serialize)]
struct Check {
    name: &'static str,
    status: Status,
    detail: String,
    notes: Vec<String>,
    help: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Status {
    Ok,
    /// Only some designs or outputs are affected.
    Warning,
    Failed,
    /// It depends on a check that has failed.
    Skipped,
}

impl Doctor {
    pub fn run(self, output: &Output) -> Result<ExitCode> {
        let tools = Tools::new(self.location.settings(), Runner::default());
        let npu = running();
        let can_run = npu.ready;
        let (sections, failure) = match self.selftest {
            true => (
                vec![npu, selftest::section(can_run)],
                if can_run { 1 } else { 3 },
            ),
            false => (vec![simulating(), building(&tools), npu], 3),
        };
        check_interrupt()?;
        let healthy = sections.iter().all(|section| section.ready);
        output.result(&Report {
            version: env!("CARGO_PKG_VERSION"),
            healthy,
            sections,
        })?;
        Ok(ExitCode::from(if healthy { 0 } else { failure }))
    }
}

fn simulating() -> Section {
    let checks = vec![Check::of("c++", examine_host_compiler())];
    Section::new("simulate", "To run on the simulator", checks)
}

fn building(tools: &Tools) -> Section {
    let mut checks = vec![Check::of("aiecc", tools.examine_aiecc())];
    let warnings = tools.aiecc().map(|it| it.warnings()).unwrap_or_default();
    checks.extend(
        warnings
            .iter()
            .map(|it| Check::finding("release", Status::Warning, it)),
    );
    checks.extend(match tools.are_reachable() {
        true => [
            Check::of("peano", tools.examine_peano()),
            Check::of("aiebu-asm", tools.examine_aiebu()).optional(),
            Check::of("iron", tools.examine_iron()).optional(),
        ],
        false => ["peano", "aiebu-asm", "iron"].map(Check::skipped),
    });
    Section::new("build", "To build for an NPU", checks)
}

fn running() -> Section {
    let checks = match Hardware::find() {
        Ok(npu) => {
            let driver = Check::of("driver", npu.examine_driver());
            let access = match driver.status {
                Status::Ok => Check::of("permissions", npu.examine_access()),
                _ => Check::skipped("permissions"),
            };
            vec![
                Check::of("npu", Ok(npu.description())),
                Check::of("iommu", npu.examine_iommu()),
                Check::of("firmware", npu.examine_firmware()),
                driver,
                access,
            ]
        }
        Err(error) => {
            let skipped = ["iommu", "firmware", "driver", "permissions"].map(Check::skipped);
            let absent = Check::of("npu", Err(error));
            std::iter::once(absent).chain(skipped).collect()
        }
    };
    Section::new("run", "To run on an NPU", checks)
}

impl Section {
    fn new(name: &'static str, title: &'static str, checks: Vec<Check>) -> Self {
        Self {
            name,
            title,
            ready: checks.iter().all(|check| check.status != Status::Failed),
            checks,
        }
    }
}

impl Check {
    /// From a description of what was found, or the fault.
    fn of(name: &'static str, outcome: Result<String>) -> Self {
        match outcome {
            Ok(detail) => Self::finding(name, Status::Ok, &Diagnostic::remark(detail)),
            Err(error) => Self::finding(name, Status::Failed, &error.diagnostics()[0]),
        }
    }

    fn skipped(name: &'static str) -> Self {
        Self::finding(name, Status::Skipped, &Diagnostic::remark(""))
    }

    fn finding(name: &'static str, status: Status, finding: &Diagnostic) -> Self {
        Self {
            name,
            status,
            detail: finding.message.clone(),
            notes: finding.notes.clone(),
            help: finding.help.clone(),
        }
    }

    fn optional(mut self) -> Self {
        if self.status == Status::Failed {
            self.status = Status::Warning;
        }
        self
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "npu-build {}", self.version)?;
        for section in &self.sections {
            let verdict = if section.ready { "ready" } else { "not ready" };
            writeln!(f, "\n{}: {verdict}", section.title)?;
            section.checks.iter().try_for_each(|check| check.fmt(f))?;
        }
        Ok(())
    }
}

impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let status = match self.status {
            Status::Ok => "ok",
            Status::Warning => "warning",
            Status::Failed => "FAILED",
            Status::Skipped => "skipped",
        };
        let line = format!("  {status:<9}{:<13}{}", self.name, self.detail);
        writeln!(f, "{}", line.trim_end())?;
        for (kind, texts) in [("note", &self.notes), ("help", &self.help)] {
            for text in texts {
                let text = text.replace('\n', &format!("\n{:30}", ""));
                writeln!(f, "{:24}{kind}: {text}", "")?;
            }
        }
        Ok(())
    }
}
