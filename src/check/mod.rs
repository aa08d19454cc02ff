//! Faults that can be found before a run.
//!
//! Only what is certain is an error. What depends on timing or on the release of aiecc is a warning,
//! and what cannot be told is a note with the code `undecided`.

pub(crate) mod c_library;
pub(crate) mod compile_errors;
mod debug_info;
pub(crate) mod estimates;
mod executor;
mod findings;
mod limits;
mod liveness;
pub(crate) mod prototypes;
mod rules;
mod run;
mod sections;
pub(crate) mod stack;
mod transfers;
mod usage;

pub use findings::{Findings, Verdict};
#[cfg(feature = "sim")]
pub(crate) use run::{Launch, Options, Runner};
pub(crate) use usage::{Gauge, TileUsage, usage};

use self::liveness::Relaunch;
use crate::design::{Layout, Model, Placement, Reading};
use crate::diagnostic::{Code, Diagnostic, Error, Result, Severity};

/// All that can be found without a kernel.
pub(crate) fn design(reading: &Reading) -> Vec<Diagnostic> {
    let model = match &reading.model {
        Ok(model) => model,
        Err(error) => return stopped_by(error).into_iter().map(unread).collect(),
    };
    // Whatever keeps the sequence from being evaluated is reported by running it.
    let actions = model.actions(None).unwrap_or_default();
    let mut findings = under_any_placement(model, |layout| {
        let mut findings = rules::findings(&reading.outline, model, layout, &actions);
        // What a design that aiecc refuses would do is beside the point.
        if findings.is_empty() {
            let hangs = liveness::findings(model, layout, Relaunch::IfSurprising);
            findings.extend(hangs.into_iter().map(|it| unless_set_up(reading, it)));
        }
        let limits = limits::findings(reading, model, layout);
        [limits, findings, transfers::fixed(model, layout)].concat()
    });
    findings.extend(transfers::findings(reading, model, &actions));
    findings
}

/// A sequence that hangs by itself may be meant to follow others of its device.
fn unless_set_up(reading: &Reading, finding: Diagnostic) -> Diagnostic {
    let outline = &reading.outline;
    let chosen = outline.selected.zip(outline.sequence);
    let Some((device, last)) = chosen.filter(|_| finding.is_error() && outline.set_up.is_empty())
    else {
        return finding;
    };
    /// Each costs a check of its own.
    const MAX_TRIED: usize = 8;
    let sequences = &outline.devices[device].sequences;
    let others: Vec<_> = (0..sequences.len()).filter(|&it| it != last).collect();
    let lists = others
        .chunks(1)
        .take(MAX_TRIED)
        .chain((others.len() > 1).then_some(&others[..]));
    let finishes = |list: &Vec<usize>| {
        let model = reading.with_sequences(list).and_then(|it| it.model.ok());
        model.is_some_and(|it| !hangs(&it).iter().any(Diagnostic::is_error))
    };
    let Some(list) = lists.map(|it| [it, &[last]].concat()).find(finishes) else {
        return finding;
    };
    let symbols: Vec<_> = list.iter().map(|&it| &*sequences[it].symbol).collect();
    let mut finding = undecided(finding)
        .note("this holds only if no other sequence of the device has run before");
    finding.help = vec![format!(
        "check them in turn, with `--sequence {}`",
        symbols.join(",")
    )];
    finding
}

/// Says why a design that could not be read does not simply fail.
fn unread(finding: Diagnostic) -> Diagnostic {
    match finding.is(Code::Undecided) {
        true => finding.note("nothing was checked; aiecc may still take the design"),
        false => finding,
    }
}

/// Only whether a run can end.
pub(crate) fn hangs(model: &Model) -> Vec<Diagnostic> {
    under_any_placement(model, |layout| {
        liveness::findings(model, layout, Relaunch::Always)
    })
}

/// An error must hold wherever aiecc puts the cores. One that does not is undecided.
fn under_any_placement(
    model: &Model,
    check: impl Fn(&Layout) -> Vec<Diagnostic>,
) -> Vec<Diagnostic> {
    let findings =
        |layout: Result<Layout>| layout.map_or_else(|it| stopped_by(&it), |it| check(&it));
    let adjacent = Layout::lower(model, Placement::Adjacent);
    if !adjacent.as_ref().is_ok_and(|it| it.depends_on_placement) {
        return findings(adjacent);
    }
    let mut adjacent = findings(adjacent);
    let mut apart = findings(Layout::lower(model, Placement::Apart));
    let doubt = |findings: &mut Vec<Diagnostic>, how: &str| {
        for finding in findings.iter_mut().filter(|it| it.is_error()) {
            *finding = undecided(finding.clone())
                .note(format!("this holds only if aiecc places the cores {how}"));
        }
    };
    match [&adjacent, &apart].map(|it| it.iter().any(Diagnostic::is_error)) {
        [true, false] => doubt(&mut adjacent, "side by side"),
        [false, true] => {
            apart.retain(Diagnostic::is_error);
            doubt(&mut apart, "apart");
            adjacent.extend(apart);
        }
        _ => {}
    }
    adjacent
}

/// An error that is not certain means that checking cannot go on. If it is a fault that a device may
/// get past, it is a warning too.
pub(crate) fn stopped_by(error: &Error) -> Vec<Diagnostic> {
    let mut findings = Vec::new();
    for finding in error.diagnostics() {
        let mut finding = finding.clone();
        if std::mem::take(&mut finding.is_certain) || !finding.is_error() {
            findings.push(finding);
        } else if error.is_fault() {
            let rest = Diagnostic::new_note(format!(
                "the run was not followed past this: {}",
                finding.message
            ));
            findings.extend([as_warning(&finding), undecided(rest)]);
        } else {
            findings.push(undecided(finding));
        }
    }
    findings
}

fn as_warning(fault: &Diagnostic) -> Diagnostic {
    Diagnostic {
        severity: Severity::Warning,
        is_certain: false,
        ..fault.clone()
    }
}

pub(crate) fn undecided(mut reason: Diagnostic) -> Diagnostic {
    reason.severity = Severity::Note;
    reason.coded(Code::Undecided)
}
