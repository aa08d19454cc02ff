//! Timelines in the Chrome format that Perfetto opens.

use std::io::{self, BufWriter, Write};

use serde_json::{Value, json};

/// About 100 MB of JSON, which Perfetto still opens.
pub(crate) const MAX_EVENTS: usize = 1 << 20;

/// The event that gives a row of a group its title.
pub(crate) fn row_title(group: usize, row: usize, title: &str) -> Value {
    json!({"ph": "M", "name": "thread_name", "pid": group, "tid": row, "args": {"name": title}})
}

/// The event that gives a group of rows its title.
#[cfg(feature = "cli")]
pub(crate) fn group_title(group: usize, title: &str) -> Value {
    json!({"ph": "M", "name": "process_name", "pid": group, "tid": 0, "args": {"name": title}})
}

pub(crate) fn microseconds(cycles: u64, clock_hertz: f64) -> f64 {
    cycles as f64 * 1e6 / clock_hertz
}

/// Writes the whole file, with an event on each line.
pub(crate) fn write(
    out: impl Write,
    events: impl Iterator<Item = Value>,
    clock_hertz: f64,
    is_truncated: bool,
) -> io::Result<()> {
    let mut out = BufWriter::new(out);
    write!(
        out,
        r#"{{"truncated":{is_truncated},"clock_hertz":{clock_hertz},"traceEvents":["#
    )?;
    for (index, event) in events.enumerate() {
        write!(out, "{}\n{event}", if index == 0 { "" } else { "," })?;
    }
    writeln!(out, "\n]}}")?;
    out.flush()
}
