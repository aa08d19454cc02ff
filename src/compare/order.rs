//! Whether the right values are there, in the wrong places.
//!
//! Each guess maps an element's index to where its expected value would be, and is tried on the
//! sample. A wrong guess fails within a few elements, so thousands are cheap.

use super::evidence::{Clue, Evidence, NEARLY_ALL, divisors};
use super::wrong::Pair;
use crate::diagnostic::counted;

const MAX_BLOCKS: u64 = 16;
const MAX_TRANSPOSITIONS: usize = 1 << 19;
/// The sample must be this unlikely to fit a guess by chance, as a natural logarithm.
const MIN_SURPRISE: f64 = 20.0;

const DIMENSIONS: &str =
    "check `dimensionsToStream` on the output's way, and the sizes and strides of its transfer";

/// Runs of `run` elements, taken as a matrix and transposed, in each strip of `width` columns.
#[derive(Clone, Copy)]
struct Transposition {
    width: u64,
    run: u64,
    rows: u64,
    columns: u64,
}

impl Transposition {
    fn apply(self, index: u64, row_length: u64) -> u64 {
        let Self {
            width,
            run,
            rows,
            columns,
        } = self;
        let left = index % row_length / width * width;
        let in_strip = index / row_length * width + index % width;
        let (row, column) = (in_strip / run / columns % rows, in_strip / run % columns);
        let moved = in_strip - (row * columns + column) * run + (column * rows + row) * run;
        moved / width * row_length + left + moved % width
    }
}

impl Evidence<'_> {
    pub(super) fn rearrangement(&self) -> Option<Clue> {
        let known = || {
            self.transposition()
                .or_else(|| self.swapped_blocks())
                .or_else(|| self.shift())
        };
        let other = || {
            let note = "the wrong elements have the right values, in another order";
            self.wrong
                .are_rearranged()
                .then(|| Clue::new(note, DIMENSIONS))
        };
        self.is_telling().then(known).flatten().or_else(other)
    }

    /// Whether the values vary enough that no guess fits by chance.
    fn is_telling(&self) -> bool {
        const PROBES: usize = 1024;
        let mut random = fastrand::Rng::with_seed(0);
        let probes = self.wrong.sample.iter().cycle().take(PROBES);
        let hits = probes
            .filter(|it| self.is_at(it, random.u64(..self.elements)))
            .count();
        let chance = (hits + 1) as f64 / PROBES as f64;
        -chance.ln() * self.wrong.sample.len() as f64 >= MIN_SURPRISE && chance < 0.7
    }

    fn is_at(&self, pair: &Pair, index: u64) -> bool {
        self.is_near(self.actual_at(index), pair.expected)
    }

    /// Whether nearly all the pairs' expected values are at the places that come with them.
    fn fits<'p>(&self, guesses: impl Iterator<Item = (&'p Pair, u64)>) -> bool {
        let (mut tried, mut missed) = (0_u32, 0_u32);
        for (pair, index) in guesses {
            tried += 1;
            missed += u32::from(!self.is_at(pair, index));
            if missed > 2 + tried / 8 {
                return false;
            }
        }
        tried > 0 && f64::from(tried - missed) >= NEARLY_ALL * f64::from(tried)
    }

    fn transposition(&self) -> Option<Clue> {
        let row_length = self.columns.unwrap_or(self.elements);
        let widths = self.columns.map_or(vec![row_length], divisors);
        let factors = &divisors(self.elements);
        let dividing = |number: u64| {
            factors
                .iter()
                .copied()
                .filter(move |&it| number.is_multiple_of(it))
        };
        let guesses = widths.into_iter().rev().flat_map(|width| {
            let strip = self.elements / row_length * width;
            dividing(strip).flat_map(move |run| {
                dividing(strip / run).skip(1).flat_map(move |rows| {
                    let columns = dividing(strip / run / rows).skip(1);
                    columns.map(move |columns| Transposition {
                        width,
                        run,
                        rows,
                        columns,
                    })
                })
            })
        });
        let Transposition {
            run, rows, columns, ..
        } = guesses.take(MAX_TRANSPOSITIONS).find(|guess| {
            self.fits(
                self.wrong
                    .sample
                    .iter()
                    .map(|it| (it, guess.apply(it.index, row_length))),
            )
        })?;
        let note = match run {
            1 if rows * columns == self.elements => {
                format!(
                    "the output is the reference transposed, as a matrix of {rows} by {columns}"
                )
            }
            1 => format!(
                "the output is the reference with each tile of {rows} by {columns} transposed"
            ),
            _ => format!(
                "the right values are in another order, as when a kernel's tiles are not undone: \
                 runs of {run} elements are transposed in groups of {rows} by {columns}"
            ),
        };
        Some(Clue::new(note, DIMENSIONS))
    }

    fn swapped_blocks(&self) -> Option<Clue> {
        let guesses = divisors(self.elements).into_iter().rev().flat_map(|size| {
            let counts =
                (2..=MAX_BLOCKS).filter(move |&it| (self.elements / size).is_multiple_of(it));
            counts.map(move |count| (size, count))
        });
        let (size, order) = (guesses
            .filter_map(|(size, count)| Some((size, self.order_of_blocks(size, count)?))))
        .next()?;
        let order: Vec<_> = order.iter().map(u64::to_string).collect();
        let (blocks, count) = (self.length(size), order.len());
        let note = format!(
            "blocks of {blocks} are swapped: the output has each {count} of them in the order {}",
            order.join(", ")
        );
        Some(Clue::new(
            note,
            "check the order and the offsets of joined or split FIFOs",
        ))
    }

    /// Which of the reference's blocks each of the output's holds, if all groups of `count` agree.
    fn order_of_blocks(&self, size: u64, count: u64) -> Option<Vec<u64>> {
        let (mut order, mut moved): (Vec<_>, _) = ((0..count).collect(), 0);
        for block in 0..count {
            let pairs = self
                .wrong
                .sample
                .iter()
                .filter(move |it| it.index / size % count == block);
            if pairs.clone().next().is_some() {
                let at = |place: u64| {
                    pairs
                        .clone()
                        .map(move |it| (it, it.index - block * size + place * size))
                };
                let place = (0..count).find(|&place| self.fits(at(place)))?;
                order[place as usize] = block;
                moved += u64::from(place != block);
            }
        }
        // With too short a group, blocks that are right would be said to have moved.
        let claimed = self.elements / count * moved;
        (moved > 0 && 10 * self.wrong.count >= 7 * claimed).then_some(order)
    }

    fn shift(&self) -> Option<Clue> {
        // A ramp with a constant added looks shifted, but a real shift would spoil the ends otherwise.
        let errors = || self.wrong.sample.iter().map(|it| it.actual - it.expected);
        if self.wrong.count == self.elements
            && errors().zip(errors().skip(1)).all(|it| it.0 == it.1)
        {
            return None;
        }
        let rows = self
            .columns
            .into_iter()
            .flat_map(|length| (1..=16).map(move |it| it * length));
        let distances = (1..=64).chain(rows).chain(divisors(self.elements));
        let mut shifts = distances.flat_map(|it| [it.cast_signed(), -it.cast_signed()]);
        let shift = shifts.find(|&shift| {
            let moved = self.wrong.sample.iter().filter_map(|it| {
                let index = it.index.checked_add_signed(shift)?;
                (index < self.elements).then_some((it, index))
            });
            // What is shifted out cannot be looked for.
            self.fits(moved.clone()) && 2 * moved.count() >= self.wrong.sample.len()
        })?;
        let (distance, way) = (
            self.length(shift.unsigned_abs()),
            if shift > 0 { "late" } else { "early" },
        );
        let note =
            format!("the output is the reference shifted: the values come {distance} too {way}");
        Some(Clue::new(
            note,
            "check the transfers' offsets and the kernel's first index",
        ))
    }

    /// So many elements, in rows or columns if they make whole ones.
    fn length(&self, elements: u64) -> String {
        match self.columns {
            Some(columns) if elements.is_multiple_of(columns) => counted(elements / columns, "row"),
            Some(columns) if elements < columns => counted(elements, "column"),
            _ => counted(elements, "element"),
        }
    }
}
