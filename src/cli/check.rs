//! `npu-build check`.

use std::fmt;
use std::process::ExitCode;

use clap::Args;
use serde::Serialize;

use super::options::{DesignOptions, ToolOptions};
use super::output::Output;
use crate::check::UNDECIDED;
use crate::diagnostic::counted;
use crate::{Device, Diagnostic, Result, Severity};

#[derive(Debug, Args)]
pub(super) struct Check {
    /// Fail on warnings too
    #[arg(long)]
    deny_warnings: bool,

    #[command(flatten)]
    design: DesignOptions,

    #[command(flatten)]
    tools: ToolOptions,
}

impl Check {
    pub fn run(self, output: &Output) -> Result<ExitCode> {
        let toolchain = self.tools.toolchain(output)?;
        let designs = toolchain.each(&self.design.designs()?, |design| {
            let findings = toolchain.check(design)?;
            Ok(Checked {
                name: design.name.clone(),
                device: design.selection.device,
                verdict: Verdict::of(&findings),
                findings,
            })
        })?;
        let findings = || designs.iter().flat_map(|it| &it.findings);
        findings().for_each(|it| output.diagnostic(it));
        let gravest_allowed = if self.deny_warnings {
            Severity::Note
        } else {
            Severity::Warning
        };
        let passes = findings().all(|it| it.severity() <= gravest_allowed);
        let verdict = designs.iter().map(|it| it.verdict).max();
        output.result(&Report {
            verdict: verdict.unwrap_or(Verdict::Sound),
            designs,
        });
        Ok(ExitCode::from(u8::from(!passes)))
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
enum Verdict {
    Sound,
    Undecided,
    Faulty,
}

impl Verdict {
    fn of(findings: &[Diagnostic]) -> Self {
        let verdict = |finding: &Diagnostic| match finding.code() {
            _ if finding.is_error() => Self::Faulty,
            Some(UNDECIDED) => Self::Undecided,
            _ => Self::Sound,
        };
        findings.iter().map(verdict).max().unwrap_or(Self::Sound)
    }
}

#[derive(Serialize)]
struct Report {
    verdict: Verdict,
    designs: Vec<Checked>,
}

#[derive(Serialize)]
struct Checked {
    name: String,
    /// Only if it replaces the design's own.
    device: Option<Device>,
    verdict: Verdict,
    findings: Vec<Diagnostic>,
}

/// One line a design.
impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for design in &self.designs {
            let count = |severity| {
                design
                    .findings
                    .iter()
                    .filter(|it| it.severity() == severity)
                    .count()
            };
            write!(f, "{}", design.name)?;
            design
                .device
                .iter()
                .try_for_each(|it| write!(f, " ({it})"))?;
            match design.verdict {
                Verdict::Sound => write!(f, ": no fault found")?,
                Verdict::Undecided => write!(f, ": undecided")?,
                Verdict::Faulty => write!(f, ": {}", counted(count(Severity::Error), "error"))?,
            }
            match count(Severity::Warning) {
                0 => writeln!(f)?,
                warnings => writeln!(f, ", {}", counted(warnings, "warning"))?,
            }
        }
        Ok(())
    }
}
