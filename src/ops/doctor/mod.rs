//! `npu-build doctor`. Each section of its report is a function that makes the checks.

mod hardware;
mod selftest;
pub(super) mod tools;

use std::fmt;

use serde::Serialize;

use crate::os::{Runner, process::check_interrupt};
use crate::tools::{Settings, Tools};
use crate::{Diagnostic, Result};
use hardware::Hardware;

#[derive(Serialize)]
pub(crate) struct DoctorReport {
    version: &'static str,
    /// Whether no check has failed.
    pub healthy: bool,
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

/// Tries the host's compiler, AMD's tools and the NPU.
pub(crate) fn doctor(settings: Settings) -> Result<DoctorReport> {
    let tools = Tools::new(settings, Runner::default());
    DoctorReport::new(vec![simulating(), building(&tools), running()])
}

/// Tries the NPU, and copies data through it.
pub(crate) fn selftest() -> Result<DoctorReport> {
    let npu = running();
    let check = match npu.ready {
        true => Check::of("passthrough", selftest::copy_through_npu()),
        false => Check::skipped("passthrough"),
    };
    let mut test = Section::new("selftest", "To pass the self-test", vec![check]);
    test.ready &= npu.ready;
    DoctorReport::new(vec![npu, test])
}

impl DoctorReport {
    fn new(sections: Vec<Section>) -> Result<Self> {
        check_interrupt()?;
        Ok(Self {
            version: env!("CARGO_PKG_VERSION"),
            healthy: sections.iter().all(|section| section.ready),
            sections,
        })
    }

    /// Whether the NPU seems usable, and yet the copy failed.
    pub fn selftest_failed(&self) -> bool {
        matches!(&self.sections[..], [npu, test] if npu.ready && !test.ready)
    }
}

fn simulating() -> Section {
    let checks = vec![Check::of("c++", tools::host_compiler())];
    Section::new("simulate", "To run on the simulator", checks)
}

fn building(tools: &Tools) -> Section {
    let mut checks = vec![Check::of("aiecc", tools::aiecc(tools))];
    let warnings = tools.aiecc().map(|it| it.warnings()).unwrap_or_default();
    let warn = |it| Check::finding("release", Status::Warning, it);
    checks.extend(warnings.iter().map(warn));
    checks.extend(match tools.installation() {
        Ok(_) => [
            Check::of("peano", tools::peano(tools)),
            Check::of("aiebu-asm", tools::aiebu(tools)).optional(),
            Check::of("iron", tools::iron(tools)).optional(),
        ],
        Err(_) => ["peano", "aiebu-asm", "iron"].map(Check::skipped),
    });
    Section::new("build", "To build for an NPU", checks)
}

fn running() -> Section {
    let checks = match Hardware::find() {
        Ok(npu) => {
            let driver = Check::of("driver", hardware::driver());
            let access = match driver.status {
                Status::Ok => Check::of("permissions", hardware::access()),
                _ => Check::skipped("permissions"),
            };
            vec![
                Check::of("npu", Ok(npu.description())),
                Check::of("iommu", npu.iommu()),
                Check::of("firmware", npu.firmware()),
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
            Ok(detail) => Self::finding(name, Status::Ok, &Diagnostic::new_note(detail)),
            Err(error) => Self::finding(name, Status::Failed, &error.diagnostics()[0]),
        }
    }

    fn skipped(name: &'static str) -> Self {
        Self::finding(name, Status::Skipped, &Diagnostic::new_note(""))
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

impl fmt::Display for DoctorReport {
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
