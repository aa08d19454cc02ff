//! The summary of a trace: how long each event held, and how long each call took.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;

use serde::Serialize;

use super::legend::Legend;
use crate::Diagnostic;
use crate::arch::{Generation, Position, TRACE_SLOTS, UnitKind};
use crate::diagnostic::counted;
use crate::format::{Capture, UnitTrace};
use crate::machine::Costs;

#[derive(Debug, Serialize)]
#[serde(tag = "kind", rename = "trace")]
pub(crate) struct TraceReport {
    /// What the timeline converts cycles by.
    pub clock_hertz: f64,
    pub(super) units: Vec<UnitEntry>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub diagnostics: Vec<Diagnostic>,
}

#[derive(Debug, Serialize)]
pub(super) struct UnitEntry {
    pub name: String,
    /// As the design counts columns, if it is known.
    #[serde(flatten)]
    position: Position,
    unit: UnitKind,
    cycles: u64,
    pub events: Vec<EventEntry>,
    pub calls: Option<Calls>,
}

#[derive(Debug, Serialize)]
pub(super) struct EventEntry {
    slot: usize,
    name: String,
    /// The channel or port that it is about.
    port: Option<String>,
    count: u64,
    cycles: u64,
    /// How often it happened at each address, if the unit recorded those in place of times.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    addresses: BTreeMap<u16, u64>,
    #[serde(skip)]
    pub spans: Vec<Range<u64>>,
}

/// Each runs from an `event0()` to the next `event1()`.
#[derive(Debug, Serialize)]
pub(super) struct Calls {
    /// Those that the core calls. The trace does not say which of them a call was to.
    kernels: Vec<String>,
    count: usize,
    min: u64,
    median: u64,
    max: u64,
    total: u64,
    cycles: Vec<u64>,
    #[serde(skip)]
    pub spans: Vec<Range<u64>>,
}

impl TraceReport {
    pub fn new(capture: Capture, legend: &Legend) -> Self {
        let shift = legend.shift(&capture);
        let mut diagnostics = Vec::new();
        if capture.stray_words > 0 {
            let words = counted(capture.stray_words, "word");
            let message = format!("the trace has {words} outside any packet, which are left out");
            diagnostics.push(Diagnostic::warning(message));
        }
        if legend.is_assumed {
            let message = "the design leaves its tiles to aiecc, so their positions are assumed";
            diagnostics.push(Diagnostic::new_note(message).help(
                "for a trace from an NPU, name the build's record, or its input_with_addresses.mlir",
            ));
        }
        let units = capture.units.into_iter();
        let units = units.map(|it| UnitEntry::new(it, legend, shift, &mut diagnostics));
        Self {
            clock_hertz: Costs::of(legend.generation.unwrap_or(Generation::Npu2)).clock_hertz,
            units: units.collect(),
            diagnostics,
        }
    }
}

impl UnitEntry {
    fn new(trace: UnitTrace, legend: &Legend, shift: u8, findings: &mut Vec<Diagnostic>) -> Self {
        let setup = legend.setup(&trace, shift);
        let (unit, recording) = (setup.map_or(trace.unit, |it| it.unit), trace.recording);
        let name = legend.unit_name(unit);
        if setup.is_none() && !legend.units.is_empty() {
            let message = format!("the design does not trace {name}, so its events have no names");
            findings.push(Diagnostic::warning(message).help("name the design that made the trace"));
        }
        if let Some(why) = &recording.unread {
            let message = format!("the rest of the trace of {name} cannot be read: {why}");
            findings.push(Diagnostic::warning(message));
        }
        if recording.starts > 1 {
            let message = format!("the trace of {name} starts {} times", recording.starts);
            findings.push(Diagnostic::warning(message)
                .note("it was launched again, or it lost events; the time between the parts is left out")
                .help("trace one launch, and choose events that happen less often"));
        }
        let event = |(slot, spans): (usize, Vec<Range<u64>>)| {
            let samples = recording.samples.range((slot, 0)..(slot + 1, 0));
            let addresses: BTreeMap<_, _> = samples.map(|(at, &count)| (at.1, count)).collect();
            let count = spans.len() as u64 + addresses.values().sum::<u64>();
            let setup = setup.filter(|it| it.events[slot] != 0);
            (count > 0 || setup.is_some()).then(|| EventEntry {
                slot,
                name: setup.map_or(format!("slot {slot}"), |it| {
                    unit.kind.event_name(it.events[slot])
                }),
                port: setup.and_then(|it| Some(legend.port_name(unit.tile, it.watched(slot).1?))),
                count,
                cycles: spans.iter().map(|it| it.end - it.start).sum(),
                addresses,
                spans,
            })
        };
        let events: Vec<_> = (0..TRACE_SLOTS)
            .zip(recording.spans)
            .filter_map(event)
            .collect();
        Self {
            name,
            position: unit.tile,
            unit: unit.kind,
            cycles: recording.cycles,
            calls: Calls::among(&events, legend.kernels(unit)),
            events,
        }
    }
}

impl EventEntry {
    /// Such as `PORT_RUNNING_0 (@in, S2MM 0)`.
    pub fn title(&self) -> String {
        match &self.port {
            Some(port) => format!("{} ({port})", self.name),
            None => self.name.clone(),
        }
    }
}

impl Calls {
    fn among(events: &[EventEntry], kernels: Vec<String>) -> Option<Self> {
        let times = |name| {
            let event = events.iter().find(|it| it.name == name)?;
            Some(event.spans.iter().map(|it| it.start))
        };
        let (starts, mut ends) = (times("INSTR_EVENT_0")?, times("INSTR_EVENT_1")?);
        let mut spans: Vec<Range<u64>> = Vec::new();
        for start in starts {
            if spans.last().is_none_or(|it| it.end <= start) {
                spans.extend(ends.find(|&end| end >= start).map(|end| start..end));
            }
        }
        let cycles: Vec<_> = spans.iter().map(|it| it.end - it.start).collect();
        let mut sorted = cycles.clone();
        sorted.sort_unstable();
        Some(Self {
            kernels,
            count: cycles.len(),
            min: *sorted.first()?,
            median: sorted[(sorted.len() - 1) / 2],
            max: *sorted.last()?,
            total: cycles.iter().sum(),
            cycles,
            spans,
        })
    }

    /// Such as `scale`.
    pub fn title(&self) -> String {
        match &self.kernels[..] {
            [] => "a kernel".into(),
            kernels => kernels.join(" or "),
        }
    }
}

impl fmt::Display for TraceReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.units.iter().try_for_each(|it| it.fmt(f))
    }
}

impl fmt::Display for UnitEntry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "trace   {}: {}",
            self.name,
            counted(self.cycles, "cycle")
        )?;
        if let Some(calls) = &self.calls {
            let Calls {
                min,
                median,
                max,
                total,
                ..
            } = calls;
            let (count, title) = (counted(calls.count, "call"), calls.title());
            writeln!(
                f,
                "          {count} of {title}: {total} cycles, each {min} to {max}, median {median}"
            )?;
        }
        let width = self.events.iter().map(|it| it.title().len()).max();
        for event in &self.events {
            let (title, width) = (event.title(), width.unwrap_or_default());
            write!(
                f,
                "          {title:width$}  {}",
                counted(event.count, "time")
            )?;
            match event.addresses.iter().max_by_key(|it| it.1) {
                Some((address, _)) => writeln!(f, ", most often at address {address:#x}")?,
                None if event.cycles == event.count => writeln!(f)?,
                None => {
                    let share = 100.0 * event.cycles as f64 / self.cycles as f64;
                    writeln!(f, ", for {} cycles ({share:.1}%)", event.cycles)?;
                }
            }
        }
        Ok(())
    }
}
