//! A profile, for a person to read.

use std::fmt;
use std::time::Duration;

use super::{BottleneckKind, Profile, Utilization};

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let array = self.array_seconds();
        let busiest = &self.array_bottleneck;
        let (name, busy) = (&busiest.name, percent(ratio(busiest.seconds, array)));
        if self.is_mostly_launch() {
            let share = percent(self.launch_seconds / self.seconds);
            writeln!(
                f,
                "bottleneck  {}, with {share} of the time",
                self.bottleneck.name
            )?;
            writeln!(
                f,
                "            and then {name}, busy for {busy} of the array's time"
            )?;
        } else {
            writeln!(f, "bottleneck  {name}, busy for {busy} of the array's time")?;
        }
        writeln!(
            f,
            "bound       at least {} on an NPU: {} cycles at {} GHz, and {} for the launch",
            duration(self.seconds),
            grouped(self.cycles),
            self.clock_hertz / 1e9,
            duration(self.launch_seconds),
        )?;
        self.write_kernels(f)?;
        write_shares(f, "core", &self.cores)?;
        write_shares(f, "channel", &self.channels)?;
        self.write_roofline(f, array)?;
        (self.advice.iter()).try_for_each(|it| writeln!(f, "advice      {it}"))
    }
}

impl fmt::Display for BottleneckKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Core => "core",
            Self::Stream => "stream",
            Self::Memory => "memory",
            Self::Launch => "launch",
        })
    }
}

impl Profile {
    fn write_kernels(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let heads = [
            "kernel",
            ">calls",
            ">cycles a call",
            ">vector ops",
            ">accesses",
            ">scalar ops",
            ">scalar floats",
            "limit",
        ];
        let rows = self.kernels.iter().map(|it| {
            let counts = [
                it.calls,
                it.cycles_per_call,
                it.vector_operations,
                it.memory_accesses,
                it.scalar_operations,
                it.scalar_floats,
            ];
            [
                &[it.name.clone()][..],
                &counts.map(grouped),
                std::slice::from_ref(&it.limit),
            ]
            .concat()
        });
        write_section(f, &heads, rows.collect())
    }

    fn write_roofline(&self, f: &mut fmt::Formatter<'_>, seconds: f64) -> fmt::Result {
        let roof = &self.roofline;
        let (bytes, operations) = (roof.limiting_bytes as f64, roof.operations as f64);
        let (peak_bytes, peak) = (roof.peak_bytes_per_second, roof.peak_operations_per_second);
        writeln!(
            f,
            "\nmemory      {} bytes read and {} written: at most {:.2} of {:.0} GB/s each way",
            grouped(roof.bytes_read),
            grouped(roof.bytes_written),
            ratio(bytes, seconds) / 1e9,
            peak_bytes / 1e9,
        )?;
        if roof.operations == 0 {
            return Ok(());
        }
        let (rate, all_cores) = (ratio(operations, seconds) / 1e9, peak / 1e9);
        let count = grouped(roof.operations);
        writeln!(
            f,
            "operations  {count}: at most {rate:.1} of {all_cores:.1} GOP/s on all cores"
        )?;
        if bytes == 0.0 {
            return Ok(());
        }
        let (intensity, ridge) = (ratio(operations, bytes), peak / peak_bytes);
        let side = if intensity < ridge {
            "memory"
        } else {
            "the cores"
        };
        writeln!(
            f,
            "roofline    {intensity:.1} operations a byte, and the ridge is at {ridge:.1}: \
             on the whole device, {side} would be the limit"
        )
    }
}

fn write_shares(f: &mut fmt::Formatter<'_>, title: &str, parts: &[Utilization]) -> fmt::Result {
    let rows = parts.iter().map(|it| {
        let waits = it.waits.iter().filter(|it| it.share >= 0.005).take(2);
        let waits = Vec::from_iter(waits.map(|it| format!("{} ({})", it.name, percent(it.share))));
        vec![
            it.name.clone(),
            percent(it.busy),
            percent(it.stalled),
            waits.join(", "),
        ]
    });
    write_section(
        f,
        &[title, ">busy", ">stalled", "waits for"],
        rows.collect(),
    )
}

fn write_section(
    f: &mut fmt::Formatter<'_>,
    heads: &[&str],
    rows: Vec<Vec<String>>,
) -> fmt::Result {
    if rows.is_empty() {
        return Ok(());
    }
    writeln!(f)?;
    write_table(f, heads, rows)
}

/// A head that starts with `>` aligns its column to the right.
pub(crate) fn write_table(
    f: &mut fmt::Formatter<'_>,
    heads: &[&str],
    mut rows: Vec<Vec<String>>,
) -> fmt::Result {
    rows.insert(
        0,
        Vec::from_iter(heads.iter().map(|it| it.trim_start_matches('>').to_owned())),
    );
    let widest = |column: usize| {
        rows.iter()
            .map(|it| it[column].chars().count())
            .fold(0, usize::max)
    };
    let widths: Vec<_> = (0..heads.len()).map(widest).collect();
    rows.iter().try_for_each(|row| {
        let cells = row.iter().zip(heads).zip(&widths);
        let cells = cells.map(|((cell, head), &width)| match head.starts_with('>') {
            true => format!("{cell:>width$}  "),
            false => format!("{cell:width$}  "),
        });
        writeln!(f, "{}", cells.collect::<String>().trim_end())
    })
}

fn ratio(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { part / whole } else { 0.0 }
}

pub(crate) fn duration(seconds: f64) -> String {
    let digits = if seconds < 1e-3 { 1 } else { 2 };
    format!("{:.digits$?}", Duration::from_secs_f64(seconds))
}

pub(crate) fn percent(share: f64) -> String {
    format!("{:.0}%", share.min(1.0) * 100.0)
}

/// Such as `65,536`.
pub(crate) fn grouped(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}
