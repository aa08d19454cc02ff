//! `npu-build check`.

use std::collections::HashSet;
use std::fmt;
use std::process::ExitCode;

use clap::{Args, ValueEnum};
use serde::Serialize;

use super::options::{DesignOptions, ToolOptions};
use super::output::Output;
use crate::diagnostic::{Code, counted};
use crate::{Findings, Result, Severity, Verdict};

/// The exit status when no fault was found, but not everything could be checked.
const UNDECIDED: u8 = 4;

#[derive(Debug, Args)]
#[command(mut_arg("no_check", |it| it.hide(true)))]
pub(super) struct Check {
    /// Fail on these too
    #[arg(long, value_name = "WHAT", value_delimiter = ',')]
    deny: Vec<Deniable>,

    #[command(flatten)]
    design: DesignOptions,

    #[command(flatten)]
    tools: ToolOptions,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Deniable {
    Warnings,
    Undecided,
}

impl Check {
    pub fn run(self, output: &Output) -> Result<ExitCode> {
        let toolchain = self.tools.toolchain(output)?;
        let designs = toolchain.each(&self.design.designs()?, |design| {
            Ok(Checked {
                name: design.name.clone(),
                allows_undecided: design.allowed.contains(Code::Undecided.name()),
                findings: toolchain.check(design)?,
            })
        })?;
        let diagnostics = designs.iter().flat_map(|it| it.findings.diagnostics());
        // A design's devices mostly have the same findings.
        let mut said = HashSet::new();
        (diagnostics.filter(|it| said.insert(it.to_string()))).for_each(|it| output.diagnostic(it));

        let verdicts = designs.iter().map(|it| it.findings.verdict());
        let verdict = verdicts.max().unwrap_or(Verdict::Passed);
        let is_denied = self.deny.iter().any(|denied| match denied {
            Deniable::Warnings => designs.iter().any(|it| it.count(Severity::Warning) > 0),
            Deniable::Undecided => verdict == Verdict::Undecided,
        });
        let status = if verdict == Verdict::Failed || is_denied {
            ExitCode::FAILURE
        } else if designs.iter().any(Checked::lacks_verdict) {
            ExitCode::from(UNDECIDED)
        } else {
            ExitCode::SUCCESS
        };
        output.result(&Report { verdict, designs })?;
        Ok(status)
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
    #[serde(skip)]
    allows_undecided: bool,
    #[serde(flatten)]
    findings: Findings,
}

impl Checked {
    fn lacks_verdict(&self) -> bool {
        self.findings.verdict() == Verdict::Undecided && !self.allows_undecided
    }

    fn count(&self, severity: Severity) -> usize {
        let diagnostics = self.findings.diagnostics().iter();
        diagnostics.filter(|it| it.severity() == severity).count()
    }
}

/// One line a design.
impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for design in &self.designs {
            write!(f, "{} ({}): ", design.name, design.findings.device)?;
            match design.findings.verdict() {
                Verdict::Passed => write!(f, "no error found")?,
                Verdict::Undecided => write!(f, "undecided")?,
                Verdict::Failed => {
                    write!(f, "{}", counted(design.count(Severity::Error), "error"))?
                }
            }
            match design.count(Severity::Warning) {
                0 => writeln!(f)?,
                warnings => writeln!(f, ", {}", counted(warnings, "warning"))?,
            }
        }
        Ok(())
    }
}
