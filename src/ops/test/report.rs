//! What became of each case.

use std::fmt;
use std::time::Duration;

use serde::Serialize;

use crate::{Device, Diagnostic};

#[derive(Debug, Serialize)]
pub(crate) struct TestReport {
    /// Whether some case ran, and none failed.
    pub passed: bool,
    pub seconds: f64,
    pub cases: Vec<CaseReport>,
}

#[derive(Debug, Serialize)]
pub(crate) struct CaseReport {
    pub design: String,
    pub name: String,
    /// `None` for the design's own.
    pub device: Option<Device>,
    /// `None` unless it was launched.
    pub backend: Option<&'static str>,
    pub outcome: Outcome,
    pub seconds: f64,
    pub diagnostics: Vec<Diagnostic>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Outcome {
    Passed,
    Failed,
    /// Its device does not fit the NPU that was asked for.
    Skipped,
}

impl CaseReport {
    /// Such as `mul::small (npu2)`.
    pub fn title(&self) -> String {
        format!("{}::{}", self.design, self.name_with_device())
    }

    pub(super) fn name_with_device(&self) -> String {
        match self.device {
            Some(device) => format!("{} ({device})", self.name),
            None => self.name.clone(),
        }
    }
}

pub(super) fn count<'a>(
    cases: impl IntoIterator<Item = &'a CaseReport>,
    outcome: Outcome,
) -> usize {
    cases.into_iter().filter(|it| it.outcome == outcome).count()
}

impl TestReport {
    pub(super) fn new(cases: Vec<CaseReport>, elapsed: Duration) -> Self {
        Self {
            passed: count(&cases, Outcome::Failed) == 0 && count(&cases, Outcome::Passed) > 0,
            seconds: elapsed.as_secs_f64(),
            cases,
        }
    }
}

impl fmt::Display for TestReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for case in self.cases.iter().filter(|it| it.outcome == Outcome::Failed) {
            writeln!(f, "failed: {}", case.title())?;
        }
        let [passed, failed, skipped] =
            [Outcome::Passed, Outcome::Failed, Outcome::Skipped].map(|it| count(&self.cases, it));
        let on_npu = self
            .cases
            .iter()
            .filter(|it| it.outcome == Outcome::Passed && it.backend == Some("npu"));
        match on_npu.count() {
            _ if passed == 0 => write!(f, "0 passed")?,
            0 => write!(f, "{passed} passed on the simulator")?,
            all if all == passed => write!(f, "{passed} passed on the NPU")?,
            some => write!(
                f,
                "{passed} passed ({some} on the NPU, the rest on the simulator)"
            )?,
        }
        write!(f, ", {failed} failed")?;
        if skipped > 0 {
            write!(f, ", {skipped} skipped as they do not fit the NPU")?;
        }
        writeln!(f, ", in {:.2} s", self.seconds)
    }
}
