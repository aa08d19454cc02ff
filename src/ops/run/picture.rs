//! A timeline as a picture, for a page that cannot open Perfetto.

use std::collections::BTreeMap;

use quick_xml::escape::escape;
use serde::Deserialize;

use crate::ops::output_files::Destination;
use crate::os::has_extension;
use crate::profile::duration;
use crate::{Error, Result};

// In pixels.
const MARGIN: usize = 12;
const HEADER: usize = 50;
const ROW: usize = 18;
const LETTER: usize = 7;
const PLOT: usize = 640;

/// Each category of the timeline that is drawn, with its legend and its colour.
const KINDS: [(&str, &str, &str); 4] = [
    ("kernel", "in a kernel", "#0072b2"),
    ("code", "own code", "#56b4e9"),
    ("transfer", "in a transfer", "#e69f00"),
    ("wait", "waiting", "#dddddd"),
];

#[derive(Deserialize)]
struct Timeline {
    #[serde(rename = "traceEvents")]
    events: Vec<Event>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Event {
    name: String,
    cat: String,
    pid: u64,
    tid: u64,
    /// In microseconds, as is `dur`.
    ts: f64,
    dur: f64,
    args: Details,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Details {
    name: String,
}

#[derive(Default)]
struct Track<'a> {
    name: &'a str,
    events: Vec<&'a Event>,
}

/// Saves the JSON that Perfetto opens, or draws it if the file is an `.svg`.
pub(super) fn save(mut timeline: String, destination: &Destination) -> Result<()> {
    let path = destination.path();
    if has_extension(path, "svg") {
        timeline = svg(&timeline).map_err(|cause| Error::io("draw", path, cause.into()))?;
    }
    destination.write(|file| file.write_all(timeline.as_bytes()))
}

/// With a row for each track on which something happens.
fn svg(timeline: &str) -> serde_json::Result<String> {
    let Timeline { events } = serde_json::from_str(timeline)?;
    let mut tracks = BTreeMap::<_, Track<'_>>::new();
    for event in &events {
        let track = tracks.entry((event.pid, event.tid)).or_default();
        match &*event.name {
            "thread_name" if event.cat.is_empty() => track.name = &event.args.name,
            _ => track.events.push(event),
        }
    }
    let mut tracks = Vec::from_iter(tracks.into_values().filter(|it| !it.events.is_empty()));
    // A channel's name starts with its FIFO's.
    tracks.sort_by_key(|it| (it.name.starts_with('@'), it.name));

    let end = events.iter().map(|it| it.ts + it.dur).fold(1e-3, f64::max);
    let letters = tracks.iter().map(|it| it.name.chars().count());
    let left = 2 * MARGIN + LETTER * letters.fold(0, usize::max);
    let (width, height) = (left + PLOT + MARGIN, HEADER + ROW * tracks.len() + MARGIN);
    let mut lines = vec![
        format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" font-family="monospace" font-size="11.5">"#
        ),
        r#"<rect width="100%" height="100%" fill="white"/>"#.into(),
    ];
    let used = KINDS
        .iter()
        .filter(|kind| events.iter().any(|it| it.cat == kind.0));
    for (x, (_, legend, colour)) in (left..).step_by(PLOT / KINDS.len()).zip(used) {
        lines.push(format!(
            r#"<rect x="{x}" y="10" width="12" height="12" fill="{colour}"/>"#
        ));
        lines.push(text(x + 18, 20, "start", legend));
    }
    for (half, anchor) in ["start", "middle", "end"].into_iter().enumerate() {
        let time = match half {
            0 => "0".into(),
            _ => duration(end * 0.5e-6 * half as f64),
        };
        lines.push(text(left + PLOT * half / 2, HEADER - 8, anchor, &time));
    }
    for (y, track) in (HEADER..).step_by(ROW).zip(&tracks) {
        lines.push(text(MARGIN, y + 11, "start", track.name));
        for (category, _, colour) in KINDS.iter().rev() {
            let events = track.events.iter().filter(|it| it.cat == *category);
            let pixel = |time: f64| left as f64 + time / end * PLOT as f64;
            let bars = merged(events.map(|it| [pixel(it.ts), pixel(it.ts + it.dur)]));
            let bar = |[from, to]: &[f64; 2]| format!("M{from:.1} {y}H{to:.1}v14H{from:.1}z");
            if !bars.is_empty() {
                let path = Vec::from_iter(bars.iter().map(bar)).concat();
                lines.push(format!(r#"<path fill="{colour}" d="{path}"/>"#));
            }
        }
    }
    Ok(lines.join("\n") + "\n</svg>\n")
}

fn text(x: usize, y: usize, anchor: &str, text: &str) -> String {
    let text = text.replace(char::is_control, " ");
    format!(
        r#"<text x="{x}" y="{y}" text-anchor="{anchor}">{}</text>"#,
        escape(&text)
    )
}

/// Joins bars whose gap is too narrow to see, so that a long run does not make a large file.
fn merged(bars: impl Iterator<Item = [f64; 2]>) -> Vec<[f64; 2]> {
    let mut merged = Vec::<[f64; 2]>::new();
    for [from, to] in bars {
        match merged.last_mut() {
            Some(last) if from - last[1] < 0.1 => last[1] = to,
            _ => merged.push([from, to]),
        }
    }
    merged
}
