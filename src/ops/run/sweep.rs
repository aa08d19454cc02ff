//! `npu-build profile --sweep`: one design at each point of a grid of parameters, ranked.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use serde::Serialize;

use super::options::RunOptions;
use super::report::{RunEvent, RunReport};
use super::run_subject;
use crate::build::is_script;
use crate::compare::Comparer;
use crate::ops::design_options::DesignOptions;
use crate::ops::output_files::FileGuard;
use crate::ops::subject::Subject;
use crate::profile::{duration, grouped, write_table};
use crate::{Bottleneck, Design, Diagnostic, Error, ErrorKind, Result, Target, Toolchain};

const MAX_POINTS: usize = 4096;
/// On an NPU, unless the user asks for a number. The first is left out of the median.
const LAUNCHES: u32 = 21;

/// A parameter with its values, from `NAME[:MACRO]=VALUE,...`.
#[derive(Clone, Debug)]
pub(crate) struct Axis {
    name: String,
    /// What a script is given, before the value.
    flag: Option<String>,
    macros: Vec<String>,
    values: Vec<String>,
}

impl FromStr for Axis {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const FORM: &str = "write it as tile=16,32,64, or as tile:MACRO=16,32,64";
        let (head, values) = text.split_once('=').ok_or(FORM)?;
        let (name, named) = head
            .split_once(':')
            .map_or((head, None), |it| (it.0, Some(it.1)));
        let upper = name
            .trim_start_matches('-')
            .replace('-', "_")
            .to_uppercase();
        let macros = match named {
            Some(named) => Vec::from_iter((!named.is_empty()).then(|| named.to_owned())),
            // aie_api does not compile beside a macro such as M.
            None if upper.len() < 2 => vec![format!("DIM_{upper}")],
            None => vec![format!("DIM_{upper}"), upper.clone()],
        };
        let is_word = |it: &String| it.chars().all(|it| it.is_ascii_alphanumeric() || it == '_');
        let values: Vec<_> = values.split(',').map(|it| it.trim().to_owned()).collect();
        let title = named.filter(|_| name.is_empty()).unwrap_or(name);
        if title.trim_start_matches('-').is_empty()
            || !macros.iter().all(is_word)
            || values.iter().any(String::is_empty)
        {
            return Err(FORM);
        }
        let dashes = match name.len() {
            _ if name.starts_with('-') => "",
            1 => "-",
            _ => "--",
        };
        Ok(Self {
            name: title.trim_start_matches('-').into(),
            flag: (!name.is_empty()).then(|| format!("{dashes}{name}")),
            macros,
            values,
        })
    }
}

impl Axis {
    fn apply(&self, value: &str, design: &mut Design) {
        let mut options = DesignOptions::default();
        options.compile.defines = self
            .macros
            .iter()
            .map(|it| format!("{it}={value}"))
            .collect();
        if let Some(flag) = &self.flag
            && design.path().is_some_and(is_script)
        {
            options.script_arguments = vec![flag.into(), value.into()];
        }
        options.apply(design);
    }
}

#[derive(Debug, Serialize)]
pub(crate) struct SweepReport {
    /// With `npu` the times are measured, and with `sim` they are bounds.
    backend: Option<&'static str>,
    /// The fastest first, and last those that are wrong or did not run.
    points: Vec<Point>,
    /// Whether some point ran, and none failed or gave a wrong result.
    pub passed: bool,
    #[serde(skip)]
    names: Vec<String>,
}

#[derive(Debug, Serialize)]
struct Point {
    parameters: BTreeMap<String, String>,
    outcome: Outcome,
    /// What the result was compared with, or what went wrong.
    remark: String,
    seconds: Option<f64>,
    cycles: Option<u64>,
    bottleneck: Option<Bottleneck>,
    diagnostics: Vec<Diagnostic>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Outcome {
    Passed,
    Unchecked,
    Wrong,
    /// The checks, the script or a compiler refused it.
    DoesNotFit,
    Failed,
}

/// With no axis, the grid has one point.
pub(crate) fn sweep(
    mut options: RunOptions,
    axes: &[Axis],
    toolchain: &Toolchain,
    listener: impl Fn(RunEvent<'_>),
) -> Result<SweepReport> {
    check_usage(&options, axes)?;
    let guard = FileGuard::default();
    let design_options = std::mem::take(&mut options.design);
    let subject = Subject::find(&design_options, &guard)?;
    options.design.allow.clone_from(&design_options.allow);
    options.keeps_outputs = true;

    if options.launches == 1 {
        options.launches_on_npu = Some(LAUNCHES);
    }

    let (mut points, mut backend, mut first) = (Vec::new(), None, None);
    for values in grid(axes) {
        let pairs = || axes.iter().zip(&values);
        let label =
            Vec::from_iter(pairs().map(|(axis, it)| format!("{}={it}", axis.name))).join(" ");
        listener(RunEvent::Launching(if axes.is_empty() {
            "the design"
        } else {
            &label
        }));
        let varied = match &subject {
            _ if axes.is_empty() => None,
            Subject::Designs(designs) => {
                let mut designs = designs.clone();
                for design in &mut designs {
                    pairs().for_each(|(axis, value)| axis.apply(value, design));
                }
                Some(Subject::Designs(designs))
            }
            Subject::Built(artifact, _) => {
                let message = format!("`{}` is already built, and cannot vary", artifact.name());
                return Err(Error::new(ErrorKind::Usage, message).help("sweep its design"));
            }
        };
        let subject = varied.as_ref().unwrap_or(&subject);
        let parameters = pairs()
            .map(|(axis, &it)| (axis.name.clone(), it.to_owned()))
            .collect();
        points.push(
            match run_subject(&options, subject, &guard, toolchain, &|_| {}) {
                Ok(report) => {
                    // Bounds and measurements must not share a table.
                    let is_measured = *backend.insert(report.backend) == "npu";
                    options.backend = Some(if is_measured {
                        Target::Npu
                    } else {
                        Target::Simulator
                    });
                    let point = Point::of(parameters, &report, first.as_ref(), &options);
                    if point.outcome == Outcome::Unchecked {
                        first.get_or_insert((label, report));
                    }
                    point
                }
                Err(error) => Point::refused(parameters, error, backend.is_some())?,
            },
        );
    }

    let rank = |it: &Point| {
        (
            it.seconds.is_none(),
            it.outcome == Outcome::Wrong,
            it.seconds,
        )
    };
    points.sort_by(|a, b| {
        rank(a)
            .partial_cmp(&rank(b))
            .unwrap_or(std::cmp::Ordering::Equal)
    });
    Ok(SweepReport {
        backend,
        passed: backend.is_some()
            && !points
                .iter()
                .any(|it| matches!(it.outcome, Outcome::Wrong | Outcome::Failed)),
        points,
        names: axes.iter().map(|it| it.name.clone()).collect(),
    })
}

fn check_usage(options: &RunOptions, axes: &[Axis]) -> Result<()> {
    let points = (axes.iter()).fold(1, |all: usize, it| all.saturating_mul(it.values.len()));
    let is_repeated =
        |(index, axis): &(usize, &Axis)| axes[..*index].iter().any(|it| it.name == axis.name);
    let (message, help) = if let Some((_, axis)) = axes.iter().enumerate().find(is_repeated) {
        (
            format!("`{}` is swept twice", axis.name),
            "list its values together, with commas",
        )
    } else if points > MAX_POINTS {
        (
            format!("the grid has more than {MAX_POINTS} points"),
            "sweep fewer values at a time",
        )
    } else if points > 1 && (options.trace.is_some() || !options.outputs.is_empty()) {
        (
            "a sweep has no one result for --out or --trace".into(),
            "profile the best point by itself",
        )
    } else {
        return Ok(());
    };
    Err(Error::new(ErrorKind::Usage, message).help(help))
}

/// Every choice of one value from each axis. The last varies fastest.
fn grid(axes: &[Axis]) -> Vec<Vec<&str>> {
    let mut points = vec![Vec::new()];
    for axis in axes {
        let longer = points.iter().flat_map(|point: &Vec<&str>| {
            (axis.values.iter()).map(move |value| [&point[..], &[value.as_str()]].concat())
        });
        points = longer.collect();
    }
    points
}

impl Point {
    /// Without a reference, the outputs must be those of the `first` point, which had none either.
    fn of(
        parameters: BTreeMap<String, String>,
        report: &RunReport,
        first: Option<&(String, RunReport)>,
        options: &RunOptions,
    ) -> Self {
        let device = &report.first;
        let mut diagnostics = report.diagnostics.clone();
        let mut compared = device
            .args
            .iter()
            .chain(&device.fifos)
            .flat_map(|it| &it.comparisons);
        let mut remark = compared.next().map(|_| "matches its reference".to_owned());
        let sizes = |report: &RunReport| {
            Vec::from_iter(
                report
                    .first
                    .args
                    .iter()
                    .map(|it| (it.shown_as, it.elements)),
            )
        };
        if let Some((label, first)) =
            first.filter(|it| remark.is_none() && sizes(&it.1) == sizes(report))
        {
            for ((output, ours), (_, theirs)) in report.outputs.iter().zip(&first.outputs) {
                let against = format!("the result of {label}");
                let mut comparer = Comparer::new(against, ours, output.element, options.tolerance);
                comparer.add(theirs, output.element);
                diagnostics.extend(comparer.finish(&output.shape).findings(&output.name));
                remark = Some(format!("the same as {label}"));
            }
        }
        let (outcome, remark) = match (diagnostics.iter().find(|it| it.is_error()), remark) {
            (Some(error), _) => (Outcome::Wrong, format!("wrong: {}", error.message())),
            (None, Some(remark)) => (Outcome::Passed, remark),
            (None, None) => (Outcome::Unchecked, "has no reference".into()),
        };
        let profile = device.profile.as_ref();
        Self {
            parameters,
            outcome,
            remark,
            seconds: Some(profile.map_or(device.time.typical_seconds(), |it| it.seconds)),
            cycles: profile.map(|it| it.cycles),
            bottleneck: profile.map(|it| it.array_bottleneck.clone()),
            diagnostics,
        }
    }

    /// Fails if the error is not the point's own, as one of usage is unless another point `has_run`.
    fn refused(parameters: BTreeMap<String, String>, error: Error, has_run: bool) -> Result<Self> {
        let (outcome, verdict) = match error.kind() {
            ErrorKind::Interrupted => return Err(error),
            ErrorKind::Usage | ErrorKind::Io | ErrorKind::Unavailable if !has_run => {
                return Err(error);
            }
            ErrorKind::Build => (Outcome::DoesNotFit, "does not build"),
            ErrorKind::Design | ErrorKind::Unavailable => (Outcome::DoesNotFit, "does not fit"),
            _ => (Outcome::Failed, "failed"),
        };
        Ok(Self {
            parameters,
            outcome,
            remark: format!("{verdict}: {}", error.message()),
            seconds: None,
            cycles: None,
            bottleneck: None,
            diagnostics: error.diagnostics().into(),
        })
    }
}

impl SweepReport {
    /// Why the first point did not run, if none did.
    pub fn cause(&self) -> &[Diagnostic] {
        let point = self.points.first().filter(|_| self.backend.is_none());
        point.map_or(&[], |it| &it.diagnostics)
    }
}

impl fmt::Display for SweepReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_measured = self.backend == Some("npu");
        let figures: &[&str] = match is_measured {
            true => &[">measured", "result"],
            false => &[">at least", ">cycles", "busiest in the array", "result"],
        };
        let names = self.names.iter().map(String::as_str);
        let heads = [&[">rank"], &Vec::from_iter(names)[..], figures].concat();
        let rows = self
            .points
            .iter()
            .zip(1..)
            .map(|(point, rank): (_, usize)| {
                let is_ranked = matches!(point.outcome, Outcome::Passed | Outcome::Unchecked);
                let mut row = vec![is_ranked.then(|| rank.to_string())];
                row.extend(
                    self.names
                        .iter()
                        .map(|it| point.parameters.get(it).cloned()),
                );
                row.push(point.seconds.map(duration));
                if !is_measured {
                    row.push(point.cycles.map(grouped));
                    row.push(point.bottleneck.as_ref().map(|it| it.name.clone()));
                }
                row.push(point.remark.lines().next().map(str::to_owned));
                row.into_iter()
                    .map(|it| it.unwrap_or_else(|| "-".into()))
                    .collect()
            });
        write_table(f, &heads, rows.collect())
    }
}
