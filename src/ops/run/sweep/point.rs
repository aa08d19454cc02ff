//! What came of one point of a sweep, and whether its result can be trusted.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::compare::Comparer;
use crate::diagnostic::Code;
use crate::ops::run::report::RunReport;
use crate::{Bottleneck, Device, Diagnostic, Error, ErrorKind, Result, Tolerance};

#[derive(Debug, Serialize)]
pub(super) struct Point {
    pub parameters: BTreeMap<String, String>,
    pub device: Option<Device>,
    pub outcome: Outcome,
    /// What the result was compared with, or what went wrong.
    pub remark: String,
    pub seconds: Option<f64>,
    pub cycles: Option<u64>,
    pub bottleneck: Option<Bottleneck>,
    pub diagnostics: Vec<Diagnostic>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Outcome {
    Passed,
    Unchecked,
    /// Its result is not that of another point, and no reference says which is right.
    Differs,
    Wrong,
    /// It needs more than the device has.
    DoesNotFit,
    /// Its script or a compiler refused it.
    DoesNotBuild,
    /// It hangs or crashes.
    Failed,
}

impl Point {
    pub fn of(parameters: BTreeMap<String, String>, report: &RunReport) -> Self {
        let device = &report.first;
        let is_compared =
            (device.args.iter().chain(&device.fifos)).any(|it| !it.comparisons.is_empty());
        let (outcome, remark) = match report.diagnostics.iter().find(|it| it.is_error()) {
            Some(error) => (Outcome::Wrong, format!("wrong: {}", error.message())),
            None if is_compared => (Outcome::Passed, "matches its reference".into()),
            None => (Outcome::Unchecked, "has no reference".into()),
        };
        let profile = device.profile.as_ref();
        Self {
            parameters,
            device: device.device,
            outcome,
            remark,
            seconds: Some(profile.map_or(device.time.typical_seconds(), |it| it.seconds)),
            cycles: profile.map(|it| it.cycles),
            bottleneck: profile.map(|it| it.array_bottleneck.clone()),
            diagnostics: report.diagnostics.clone(),
        }
    }

    /// Fails if the error is not the point's own, as one of usage is unless another point `has_run`.
    pub fn refused(
        parameters: BTreeMap<String, String>,
        error: Error,
        has_run: bool,
    ) -> Result<Self> {
        let cause = &error.diagnostics()[0];
        let code = cause.code().and_then(|it| it.parse::<Code>().ok());
        let outcome = match error.kind() {
            ErrorKind::Interrupted => return Err(error),
            ErrorKind::Usage | ErrorKind::Io | ErrorKind::Unavailable if !has_run => {
                return Err(error);
            }
            ErrorKind::Unavailable => Outcome::DoesNotFit,
            ErrorKind::Build | ErrorKind::Design if code.is_some_and(Code::is_limit) => {
                Outcome::DoesNotFit
            }
            ErrorKind::Build => Outcome::DoesNotBuild,
            ErrorKind::Design if code.is_none_or(Code::is_of_building) => Outcome::DoesNotBuild,
            _ => Outcome::Failed,
        };
        let verdict = match outcome {
            Outcome::DoesNotFit => "does not fit",
            Outcome::DoesNotBuild => "does not build",
            _ => "failed",
        };
        // A failure with no known place quotes its tool's log, which ends with the reason.
        let has_log =
            outcome == Outcome::DoesNotBuild && code.is_none() && cause.location().is_none();
        let last_line = cause.notes().next().and_then(|it| it.lines().last());
        let reason = last_line.filter(|_| has_log).map(|it| format!(": {it}"));
        Ok(Self {
            parameters,
            device: None,
            outcome,
            remark: format!(
                "{verdict}: {}{}",
                error.message(),
                reason.unwrap_or_default()
            ),
            seconds: None,
            cycles: None,
            bottleneck: None,
            diagnostics: error.diagnostics().into(),
        })
    }

    pub fn is_ranked(&self) -> bool {
        matches!(self.outcome, Outcome::Passed | Outcome::Unchecked)
    }

    fn differ_from(&mut self, label: &str) {
        self.outcome = Outcome::Differs;
        self.remark = format!("differs from {label}");
    }
}

/// Points with no reference whose arguments have the same sizes, so that their results must agree.
pub(super) struct Peers {
    /// These two are the first point's.
    label: String,
    report: RunReport,
    /// The indices of the points with its result, and its own.
    agreeing: Vec<usize>,
    /// The label of the first point with another result.
    dissenter: Option<String>,
}

impl Peers {
    /// Compares the last of `points` with its peers among `all`, or makes it the first of new ones.
    pub fn compare(
        all: &mut Vec<Self>,
        points: &mut [Point],
        label: String,
        report: RunReport,
        tolerance: Tolerance,
    ) {
        let sizes = |report: &RunReport| {
            Vec::from_iter(
                report
                    .first
                    .args
                    .iter()
                    .map(|it| (it.shown_as, it.elements)),
            )
        };
        let index = points.len() - 1;
        let Some(peers) = all
            .iter_mut()
            .find(|it| sizes(&it.report) == sizes(&report))
        else {
            all.push(Self {
                label,
                report,
                agreeing: vec![index],
                dissenter: None,
            });
            return;
        };
        let point = &mut points[index];
        for ((output, ours), (_, theirs)) in report.outputs.iter().zip(&peers.report.outputs) {
            let against = format!("the result of {}", peers.label);
            let mut comparer = Comparer::new(against, ours, output.element, tolerance);
            comparer.add(theirs, output.element);
            (point.diagnostics).extend(comparer.finish(&output.shape).findings(&output.name));
            point.outcome = Outcome::Passed;
            point.remark = format!("the same as {}", peers.label);
        }
        if point.diagnostics.iter().any(Diagnostic::is_error) {
            point.differ_from(&peers.label);
            peers.dissenter.get_or_insert(label);
        } else {
            peers.agreeing.push(index);
        }
        if let Some(dissenter) = &peers.dissenter {
            (peers.agreeing.drain(..)).for_each(|it| points[it].differ_from(dissenter));
        }
    }
}
