//! A trace in the Chrome format that Perfetto opens, on one clock with the host's stages.

use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;
use std::time::Duration;

use serde_json::{Value, json};

use super::report::TraceReport;
use crate::format::timeline::{self, MAX_EVENTS, group_title, row_title};
use crate::os::has_extension;
use crate::{Error, ErrorKind, Result, Timings};

const HOST: usize = 1;

/// One row of the view, within the group of a unit.
struct Track<'a> {
    group: usize,
    title: String,
    category: &'static str,
    spans: &'a [Range<u64>],
}

impl TraceReport {
    /// `host` has the stages of the launch that was traced. The array has no clock in common with
    /// the host, so its first cycle is put where the host had handed the launch over.
    pub fn write_timeline(&self, out: &mut dyn Write, host: Option<Timings>) -> io::Result<()> {
        let mut events = Vec::new();
        let origin = host.map_or(0.0, |it| add_host(&mut events, it));
        let mut tracks = Vec::new();
        for (group, unit) in (HOST + 1..).zip(&self.units) {
            events.push(group_title(group, &unit.name));
            let calls = unit
                .calls
                .iter()
                .map(|it| (it.title(), "kernel", &it.spans));
            let own = unit
                .events
                .iter()
                .map(|it| (it.title(), "event", &it.spans));
            tracks.extend(calls.chain(own).map(|(title, category, spans)| Track {
                group,
                title,
                category,
                spans,
            }));
        }
        let numbered = || (HOST + 1..).zip(&tracks);
        events.extend(numbered().map(|(row, it)| row_title(it.group, row, &it.title)));

        let microseconds = |cycles| timeline::microseconds(cycles, self.clock_hertz);
        let end = first_left_out(&tracks);
        let spans = numbered().flat_map(|(row, track)| {
            let kept = track.spans.iter().take_while(move |it| end.is_none_or(|end| it.start < end));
            kept.map(move |span| {
                let cycles = span.end - span.start;
                json!({
                    "ph": "X", "cat": track.category, "name": track.title, "pid": track.group, "tid": row,
                    "ts": origin + microseconds(span.start), "dur": microseconds(cycles),
                    "args": {"cycle": span.start, "cycles": cycles},
                })
            })
        });
        timeline::write(
            out,
            events.into_iter().chain(spans),
            self.clock_hertz,
            end.is_some(),
        )
    }
}

/// Only the simulator's timeline can be drawn.
pub(crate) fn refuse_picture(path: &Path) -> Result<()> {
    if has_extension(path, "svg") {
        return Err(Error::new(
            ErrorKind::Usage,
            "a hardware trace cannot be drawn as a picture",
        )
        .help("name a .json file, and open it in Perfetto"));
    }
    Ok(())
}

/// Returns when the array can have begun, in microseconds.
fn add_host(events: &mut Vec<Value>, host: Timings) -> f64 {
    let microseconds = |it: Duration| it.as_secs_f64() * 1e6;
    events.push(group_title(HOST, "the host"));
    events.push(row_title(HOST, HOST, "the first launch"));
    let mut start = Duration::ZERO;
    for (name, length) in [
        ("prepare", host.prepare),
        ("submit", host.submit),
        ("wait", host.wait),
    ] {
        let (ts, dur) = (microseconds(start), microseconds(length));
        events.push(json!({"ph": "X", "cat": "host", "name": name, "pid": HOST, "tid": HOST, "ts": ts, "dur": dur}));
        start += length;
    }
    microseconds(start - host.wait)
}

/// The cycle from which on spans are left out, if there are too many.
fn first_left_out(tracks: &[Track<'_>]) -> Option<u64> {
    let mut starts: Vec<_> = (tracks.iter().flat_map(|it| it.spans))
        .map(|it| it.start)
        .collect();
    (starts.len() > MAX_EVENTS).then(|| *starts.select_nth_unstable(MAX_EVENTS).1)
}
