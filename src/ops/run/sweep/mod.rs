//! `npu-build profile --sweep`: one design at each point of a grid of parameters, ranked.

mod axis;
mod point;

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

use super::options::RunOptions;
use super::report::RunEvent;
use super::run_subject;
use crate::build::is_script;
use crate::ops::output_files::FileGuard;
use crate::ops::subject::Subject;
use crate::profile::{duration, grouped, write_table};
use crate::{Device, Diagnostic, Error, ErrorKind, ProfileOptions, Result, Target, Toolchain};
pub(crate) use axis::Axis;
use axis::grid;
use point::{Outcome, Peers, Point};

const MAX_POINTS: usize = 4096;
/// On an NPU, unless the user asks for a number. The first is left out of the median.
const LAUNCHES: u32 = 21;

#[derive(Debug, Serialize)]
pub(crate) struct SweepReport {
    /// With `npu` the times are measured, and with `sim` they are bounds.
    backend: Option<&'static str>,
    /// That of all the points that ran, if they have the same.
    device: Option<Device>,
    /// The fastest first, and last those that are wrong or did not run.
    points: Vec<Point>,
    /// Whether some point ran, and none failed or gave a wrong result.
    pub passed: bool,
    /// Those about the sweep as a whole.
    pub diagnostics: Vec<Diagnostic>,
    #[serde(skip)]
    names: Vec<String>,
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
    check_reach(&subject, axes)?;
    options.design.allow.clone_from(&design_options.allow);
    options.keeps_outputs = true;
    options.one_device = true;

    if options.launches == 1 {
        options.launches_on_npu = Some(LAUNCHES);
    }

    let (mut points, mut backend, mut peers) = (Vec::new(), None, Vec::new());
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
        let report = match run_subject(&options, subject, &guard, toolchain, &|_| {}) {
            Ok(report) => report,
            Err(error) => {
                points.push(Point::refused(parameters, error, backend.is_some())?);
                continue;
            }
        };
        // Bounds and measurements must not share a table.
        options.backend = Some(match *backend.insert(report.backend) {
            "npu" => Target::Npu,
            _ => Target::Simulator,
        });
        let point = Point::of(parameters, &report);
        let is_unchecked = point.outcome == Outcome::Unchecked;
        points.push(point);
        if is_unchecked {
            Peers::compare(&mut peers, &mut points, label, report, options.tolerance);
        }
    }

    let rank = |it: &Point| (it.seconds.is_none(), !it.is_ranked(), it.seconds);
    points.sort_by(|a, b| {
        rank(a)
            .partial_cmp(&rank(b))
            .unwrap_or(std::cmp::Ordering::Equal)
    });
    let has = |outcome| points.iter().any(|it| it.outcome == outcome);
    let devices = || points.iter().filter_map(|it| it.device);
    let device = devices()
        .next()
        .filter(|&first| devices().all(|it| it == first));

    let assumed = options.profile.unwrap_or_default();
    let mut diagnostics = on_assumptions(&assumed, axes, backend == Some("npu"));
    diagnostics.extend(axes.iter().filter_map(|it| on_idle_axis(it, &points)));
    if backend == Some("sim") && subject.devices().len() > 1 {
        let note = Diagnostic::new_note("the project has several devices, and the first was swept");
        diagnostics.push(note.help("choose another with --device"));
    }
    if has(Outcome::Differs) {
        let error =
            Diagnostic::error("the points' results differ, and nothing says which is right");
        diagnostics.push(error.help("give --reference or --expect"));
    }
    let has_fault = [Outcome::Differs, Outcome::Wrong, Outcome::Failed]
        .into_iter()
        .any(has);
    Ok(SweepReport {
        backend,
        device,
        points,
        passed: backend.is_some() && !has_fault,
        diagnostics,
        names: axes.iter().map(|it| it.name.clone()).collect(),
    })
}

/// Warns of what the user has given, but which is ignored or hides what an axis does.
fn on_assumptions(assumed: &ProfileOptions, axes: &[Axis], is_measured: bool) -> Vec<Diagnostic> {
    let has_cycles = !assumed.kernel_cycles.is_empty();
    if is_measured {
        let flags = [
            ("--kernel-cycles", has_cycles),
            ("--clock", assumed.clock_hertz.is_some()),
        ];
        let ignored = flags.into_iter().filter(|it| it.1).map(|(flag, _)| {
            Diagnostic::warning(format!(
                "{flag} is ignored, since the times are measured on an NPU"
            ))
            .help("pass `--backend sim` for bounds that use it")
        });
        return ignored.collect();
    }
    let hidden =
        (axes.iter()).filter(|it| has_cycles && !it.macros.is_empty() && it.values.len() > 1);
    let warnings = hidden.map(|Axis { name, .. }| {
        let message = format!(
            "--kernel-cycles is the same at every point, though `{name}` may change the kernels"
        );
        Diagnostic::warning(message).help(format!("if only the script uses it, write `{name}:=`"))
    });
    warnings.collect()
}

/// Warns if the points that differ only in this axis all have the same cycles.
fn on_idle_axis(axis: &Axis, points: &[Point]) -> Option<Diagnostic> {
    let mut lines = BTreeMap::<_, Vec<&Point>>::new();
    for point in points {
        let others = point.parameters.iter().filter(|it| *it.0 != axis.name);
        lines.entry(Vec::from_iter(others)).or_default().push(point);
    }
    let pairs = || lines.values().flat_map(|it| it.windows(2));
    let is_idle = pairs().any(|it| it[0].cycles.is_some())
        && pairs().all(|it| it[0].cycles == it[1].cycles && it[0].is_ranked() == it[1].is_ranked());
    let help = match &axis.macros[..] {
        [] => "see that the script uses it".into(),
        macros => format!(
            "see that a script uses it, or a kernel uses {}",
            macros.join(" or ")
        ),
    };
    is_idle.then(|| {
        Diagnostic::warning(format!("`{}` changes no point's cycles", axis.name)).help(help)
    })
}

/// Refuses an axis that only a script would get, if there is none.
fn check_reach(subject: &Subject<'_>, axes: &[Axis]) -> Result<()> {
    if let Subject::Designs(designs) = subject
        && !designs.iter().any(|it| it.path().is_some_and(is_script))
        && let Some(Axis { name, .. }) = axes.iter().find(|it| it.macros.is_empty())
    {
        let message = format!("`{name}:=` goes only to a script, and this design is not one");
        let help =
            format!("sweep the script that prints it, or a kernel's macro with `{name}:MACRO=`");
        return Err(Error::new(ErrorKind::Usage, message).help(help));
    }
    Ok(())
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
        (self.device.iter()).try_for_each(|it| writeln!(f, "device  {it}\n"))?;
        let has_devices = self.device.is_none() && self.points.iter().any(|it| it.device.is_some());
        let names = self
            .names
            .iter()
            .map(String::as_str)
            .chain(has_devices.then_some("device"));
        let heads = [&[">rank"], &Vec::from_iter(names)[..], figures].concat();
        let rows = self
            .points
            .iter()
            .zip(1..)
            .map(|(point, rank): (_, usize)| {
                let mut row = vec![point.is_ranked().then(|| rank.to_string())];
                row.extend(
                    self.names
                        .iter()
                        .map(|it| point.parameters.get(it).cloned()),
                );
                row.extend(has_devices.then(|| point.device.map(|it| it.to_string())));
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
