//! `npu-build check`.

use std::fmt;

use serde::Serialize;

use super::design_options::DesignOptions;
use super::exec::check_script;
use crate::diagnostic::{Code, counted};
use crate::{Diagnostic, Findings, Result, Severity, Toolchain, Verdict};

/// Looks for faults in every design, on each of its devices.
pub fn check(options: &DesignOptions, toolchain: &Toolchain) -> Result<CheckReport> {
    let designs = toolchain.each(&options.designs()?, |design| {
        let design = toolchain.run_script(design)?;
        let checked = match design.is_launched_by_script() {
            true => check_script(&design, toolchain)?,
            false => vec![(String::new(), toolchain.check(&design)?)],
        };
        let is_alone = checked.len() == 1;
        let named = checked
            .into_iter()
            .map(|(function, findings)| CheckedDesign {
                name: match is_alone {
                    true => design.name.clone(),
                    false => format!("{}.{function}", design.name),
                },
                allows_undecided: design.allowed.contains(Code::Undecided.name()),
                findings,
            });
        Ok(named.collect::<Vec<_>>())
    })?;
    let designs: Vec<_> = designs.into_iter().flatten().collect();
    let verdicts = designs.iter().map(|it| it.findings.verdict());
    let verdict = verdicts.max().unwrap_or(Verdict::Passed);
    Ok(CheckReport { verdict, designs })
}

#[derive(Debug, Serialize)]
pub struct CheckReport {
    pub verdict: Verdict,
    designs: Vec<CheckedDesign>,
}

#[derive(Debug, Serialize)]
struct CheckedDesign {
    name: String,
    #[serde(skip)]
    allows_undecided: bool,
    #[serde(flatten)]
    findings: Findings,
}

impl CheckReport {
    pub fn diagnostics(&self) -> impl Iterator<Item = &Diagnostic> {
        self.designs.iter().flat_map(|it| it.findings.diagnostics())
    }

    pub fn has_warning(&self) -> bool {
        self.diagnostics()
            .any(|it| it.severity == Severity::Warning)
    }

    /// Whether a design is undecided, and does not allow that.
    pub fn lacks_verdict(&self) -> bool {
        let mut strict = self.designs.iter().filter(|it| !it.allows_undecided);
        strict.any(|it| it.findings.verdict() == Verdict::Undecided)
    }
}

impl CheckedDesign {
    fn count(&self, severity: Severity) -> usize {
        let diagnostics = self.findings.diagnostics().iter();
        diagnostics.filter(|it| it.severity() == severity).count()
    }
}

/// One line a design.
impl fmt::Display for CheckReport {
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
