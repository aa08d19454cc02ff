//! Where the wrong elements are: in words, and as a map.

use std::fmt::Write;

use super::evidence::{Clue, Evidence, divisors};

/// Fewer are simply listed.
const MIN_WRONG: u64 = 4;
/// A range is worth naming if it leaves this much out, and if this much of it is wrong.
const MAX_COVERED: f64 = 0.95;
const MIN_DENSITY: f64 = 0.25;
const MAP_ROWS: u64 = 16;
const MAP_COLUMNS: u64 = 32;

#[derive(Clone, Copy)]
struct Axis {
    noun: &'static str,
    stride: u64,
    length: u64,
}

/// Places `first..=last` of every `period` along an axis.
#[derive(Clone, Copy)]
struct Band {
    axis: Axis,
    period: u64,
    first: u64,
    last: u64,
}

impl Band {
    fn around(axis: Axis, period: u64, indices: impl Iterator<Item = u64>) -> Self {
        let places = indices.map(|index| index / axis.stride % period);
        let (first, last) =
            places.fold((u64::MAX, 0), |(low, high), it| (low.min(it), high.max(it)));
        Self {
            axis,
            period,
            first,
            last,
        }
    }

    fn covered(&self) -> f64 {
        (self.last - self.first + 1) as f64 / self.period as f64
    }

    fn describe(&self) -> String {
        let Self {
            first,
            last,
            period,
            ..
        } = *self;
        let range = match (self.axis.noun, first == last) {
            (noun, true) => format!("{noun} {first}"),
            (noun, false) => format!("{noun}s {first} to {last}"),
        };
        match period == self.axis.length {
            true => range,
            false => format!("{range} of every {period}"),
        }
    }
}

impl Evidence<'_> {
    /// Such as "rows 16 to 31 of every 32".
    pub(super) fn region(&self) -> Option<Clue> {
        let axis = |noun, stride, length| Axis {
            noun,
            stride,
            length,
        };
        let axes = match self.columns {
            Some(columns) => vec![
                axis("row", columns, self.elements / columns),
                axis("column", 1, columns),
            ],
            None => vec![axis("element", 1, self.elements)],
        };
        let bands: Vec<_> = axes
            .into_iter()
            .filter_map(|it| self.narrowest_band(it))
            .collect();
        let size = self.elements as f64 * bands.iter().map(Band::covered).product::<f64>();
        let is_dense =
            self.wrong.count >= MIN_WRONG && self.wrong.count as f64 >= size * MIN_DENSITY;
        let described: Vec<_> = bands.iter().map(Band::describe).collect();
        let repeats = bands.iter().any(|it| it.period < it.axis.length);
        let help = "if that period is an object's, compare the kernel's sizes and -D flags with the FIFO's type";
        (is_dense && !bands.is_empty()).then(|| {
            let note = format!(
                "the wrong elements all lie in {}",
                described.join(", and in ")
            );
            Clue::new(note, repeats.then_some(help))
        })
    }

    /// The sample chooses the period, and all the wrong elements set the range.
    fn narrowest_band(&self, axis: Axis) -> Option<Band> {
        let sampled =
            |period| Band::around(axis, period, self.wrong.sample.iter().map(|it| it.index));
        let bands = divisors(axis.length).into_iter().rev().map(sampled);
        let best = bands.min_by(|a, b| a.covered().total_cmp(&b.covered()))?;
        let is_narrow = |band: &Band| band.covered() <= MAX_COVERED;
        let best = Some(best).filter(is_narrow)?;
        Some(Band::around(axis, best.period, self.wrong.indices())).filter(is_narrow)
    }

    /// A character for each part of the output, unless they would all be alike.
    pub(super) fn map(&self) -> Option<String> {
        let columns = self.columns.unwrap_or(self.elements);
        let rows = self.elements / columns;
        let across = if rows == 1 {
            2 * MAP_COLUMNS
        } else {
            MAP_COLUMNS
        };
        let (height, width) = (rows.div_ceil(MAP_ROWS), columns.div_ceil(across));
        let across = columns.div_ceil(width);
        let mut counts = vec![0_u64; (rows.div_ceil(height) * across) as usize];
        for index in self.wrong.indices() {
            counts[(index / columns / height * across + index % columns / width) as usize] += 1;
        }
        let symbol = |(cell, &count): (u64, &u64)| {
            let (top, left) = (cell / across * height, cell % across * width);
            let size = height.min(rows - top) * width.min(columns - left);
            match count {
                0 => '.',
                _ if 4 * count < 3 * size => '+',
                _ => '#',
            }
        };
        let symbols: Vec<_> = (0..).zip(&counts).map(symbol).collect();
        if self.wrong.count < MIN_WRONG || symbols.iter().all(|&it| it == symbols[0]) {
            return None;
        }
        let cell = if rows == 1 {
            width.to_string()
        } else {
            format!("{height} by {width}")
        };
        let mut map = format!(
            "where they are, in parts of {cell} (`#` mostly wrong, `+` partly, `.` right):"
        );
        let digits = if rows == 1 { 0 } else { rows.to_string().len() };
        for (row, line) in (0..).zip(symbols.chunks(across as usize)) {
            let label = if rows == 1 {
                String::new()
            } else {
                format!("{:digits$} ", row * height)
            };
            let _ = write!(map, "\n{label}{}", String::from_iter(line));
        }
        Some(map)
    }
}
