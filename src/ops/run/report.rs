//! What a run reports, at its end and as it goes.

use std::fmt;
use std::time::Duration;

use serde::Serialize;

use super::contents::Summary;
use crate::format::Number;
use crate::ops::trace::TraceReport;
use crate::sim::NonFinite;
use crate::{Comparison, Device, Diagnostic, ElementType, Parameter, Profile};

#[derive(Debug, Serialize)]
pub(crate) struct RunReport {
    pub backend: &'static str,
    /// Why `auto` chose the simulator.
    pub reason: Option<String>,
    #[serde(flatten)]
    pub first: DeviceReport,
    /// The simulator runs each of a project's devices.
    pub other_devices: Vec<DeviceReport>,
    pub passed: bool,
    pub diagnostics: Vec<Diagnostic>,
    /// Whether an output went to stdout.
    #[serde(skip)]
    pub wrote_to_stdout: bool,
    /// Those of the first device, if they were to be kept.
    #[serde(skip)]
    pub outputs: Vec<(Parameter, Vec<u8>)>,
}

#[derive(Debug, Serialize)]
pub(crate) struct DeviceReport {
    pub device: Option<Device>,
    #[serde(flatten)]
    pub profile: Option<Profile>,
    pub(super) args: Vec<ArgumentReport>,
    /// Those that were asked for.
    pub(super) fifos: Vec<ArgumentReport>,
    /// The summary of what `--trace` has decoded, on an NPU.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) trace: Option<TraceReport>,
    pub(super) time: Times,
}

#[derive(Debug, Serialize)]
pub(super) struct ArgumentReport {
    #[serde(flatten)]
    pub parameter: Parameter,
    /// A file's type, if it gives the bytes another than the design does.
    pub shown_as: ElementType,
    /// Of a buffer, in that type.
    pub elements: Option<usize>,
    /// Of a scalar.
    pub value: Option<Number>,
    /// What `--in` named.
    pub file: Option<String>,
    pub glance: Option<Summary>,
    pub unwritten_bytes: usize,
    pub comparisons: Vec<Comparison>,
}

/// The first launch wakes the device, so the median and p99 are of the rest.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub(super) struct Times {
    launches: usize,
    first_seconds: f64,
    median_seconds: Option<f64>,
    p99_seconds: Option<f64>,
}

impl Times {
    pub fn of(mut times: Vec<Duration>) -> Self {
        let launches = times.len();
        let (first, rest) = times.split_first_mut().expect("there is always one launch");
        rest.sort_unstable();
        let percentile = |percent: usize| {
            let rank = (rest.len() * percent).div_ceil(100);
            Some(rest[rank.checked_sub(1)?].as_secs_f64())
        };
        Self {
            launches,
            first_seconds: first.as_secs_f64(),
            median_seconds: percentile(50),
            p99_seconds: percentile(99),
        }
    }

    pub fn typical_seconds(&self) -> f64 {
        self.median_seconds.unwrap_or(self.first_seconds)
    }
}

impl fmt::Display for Times {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let first = Duration::from_secs_f64(self.first_seconds);
        let Some(times) = self.median_seconds.zip(self.p99_seconds) else {
            return write!(f, "{first:.2?}");
        };
        let [median, p99] = <[f64; 2]>::from(times).map(Duration::from_secs_f64);
        let rest = self.launches - 1;
        write!(
            f,
            "first launch {first:.2?}; median {median:.2?} and p99 {p99:.2?} of {rest} more"
        )
    }
}

impl fmt::Display for RunReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_simulated = self.backend == "sim";
        let has_several = !self.other_devices.is_empty();
        self.first.write(f, is_simulated, has_several)?;
        self.other_devices.iter().try_for_each(|device| {
            writeln!(f)?;
            device.write(f, is_simulated, has_several)
        })
    }
}

impl DeviceReport {
    fn write(
        &self,
        f: &mut fmt::Formatter<'_>,
        is_simulated: bool,
        is_among_several: bool,
    ) -> fmt::Result {
        if let Some(profile) = &self.profile {
            let device = self.device.map(|it| format!("device      {it}\n"));
            let device = device.unwrap_or_default();
            match is_among_several {
                true => write!(f, "{device}{profile}")?,
                false => write!(f, "{profile}{device}")?,
            }
            return self.write_checks(f, "check      ");
        }
        let backend = if is_simulated { "simulator" } else { "NPU" };
        match self.device {
            Some(device) => writeln!(f, "device  {backend} ({device})")?,
            None => writeln!(f, "device  {backend}")?,
        }
        let all = || self.args.iter().chain(&self.fifos);
        let names = all().map(|it| it.parameter.name.chars().count());
        let types = all().map(|it| it.type_name().len());
        let (names, types) = (names.max().unwrap_or(0), types.max().unwrap_or(0));
        for (index, argument) in all().enumerate() {
            let (name, direction) = (&argument.parameter.name, argument.parameter.direction);
            let direction = if index < self.args.len() {
                direction.to_string()
            } else {
                "fifo".into()
            };
            let contents = (argument.glance.as_ref().map(Summary::to_string))
                .or_else(|| argument.value.as_ref().map(Number::to_string))
                .unwrap_or_default();
            let of = argument.type_name();
            let line = format!("{direction:7} {name:names$}  {of:types$}  {contents}");
            writeln!(f, "{}", line.trim_end())?;
        }
        self.write_checks(f, "check  ")?;
        self.trace.iter().try_for_each(|it| write!(f, "{it}"))?;
        let caveat = is_simulated.then_some(" (on the CPU; this says nothing of an NPU)");
        writeln!(f, "time    {}{}", self.time, caveat.unwrap_or_default())
    }

    fn write_checks(&self, f: &mut fmt::Formatter<'_>, title: &str) -> fmt::Result {
        for argument in self.args.iter().chain(&self.fifos) {
            for comparison in &argument.comparisons {
                writeln!(f, "{title} {} {comparison}", argument.parameter.name)?;
            }
        }
        Ok(())
    }
}

impl ArgumentReport {
    /// What it holds that is not finite, if it is an output and no reference has accepted that.
    pub fn non_finite(&self) -> Option<NonFinite> {
        let is_accepted =
            !self.comparisons.is_empty() && self.comparisons.iter().all(Comparison::passed);
        let glance = self
            .glance
            .as_ref()
            .filter(|_| self.parameter.direction.is_written() && !is_accepted)?;
        glance.non_finite(self.unwritten_bytes / self.shown_as.size())
    }

    fn type_name(&self) -> String {
        match self.elements {
            Some(elements) => format!("{}[{elements}]", self.shown_as),
            None => self.shown_as.to_string(),
        }
    }
}

/// Something that happens during a run. Builds report to the toolchain's observer.
#[derive(Clone, Copy, Debug)]
pub(crate) enum RunEvent<'a> {
    /// Such as `mul on the simulator`.
    Launching(&'a str),
    Finding(&'a Diagnostic),
}

/// Announces each finding once, however many launches give it, and keeps it for the report.
pub(super) struct FindingLog<'a> {
    listener: &'a dyn Fn(RunEvent<'_>),
    allowed: &'a [String],
    pub all: Vec<Diagnostic>,
    /// Added to each error, to say which of several devices it is about.
    pub context: Option<String>,
}

impl<'a> FindingLog<'a> {
    pub fn new(listener: &'a dyn Fn(RunEvent<'_>), allowed: &'a [String]) -> Self {
        Self {
            listener,
            allowed,
            all: Vec::new(),
            context: None,
        }
    }

    pub fn extend(&mut self, findings: impl IntoIterator<Item = Diagnostic>) {
        for mut finding in findings {
            let is_allowed = finding.code.iter().any(|it| self.allowed.contains(it));
            if finding.is_error() {
                finding.notes.extend(self.context.clone());
            } else if is_allowed || self.all.iter().any(|it| it.message == finding.message) {
                continue;
            }
            (self.listener)(RunEvent::Finding(&finding));
            self.all.push(finding);
        }
    }

    /// Keeps the warnings that a build has already announced.
    pub fn record(&mut self, of_build: &[Diagnostic]) {
        for finding in of_build {
            if !self.all.contains(finding) {
                self.all.push(finding.clone());
            }
        }
    }

    pub fn has_error(&self) -> bool {
        self.all.iter().any(Diagnostic::is_error)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_launch_stays_out_of_the_percentiles() {
        let seconds = [1000].into_iter().chain((1..=200).rev());
        let times = Times::of(seconds.map(Duration::from_secs).collect());
        assert_eq!((times.launches, times.first_seconds), (201, 1000.0));
        assert_eq!(
            (times.median_seconds, times.p99_seconds),
            (Some(100.0), Some(198.0))
        );
    }
}
