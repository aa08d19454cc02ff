//! A failed comparison, as those who look for its cause see it.

use super::tolerance::Tolerance;
use super::wrong::WrongElements;
use crate::arch::ElementType;
use crate::format::Number;

/// The share of the wrong elements that a cause must explain. Some may be wrong for another.
pub(super) const NEARLY_ALL: f64 = 0.95;

pub(super) struct Evidence<'a> {
    pub wrong: &'a WrongElements,
    pub actual: &'a [u8],
    pub element: ElementType,
    pub tolerance: Tolerance,
    pub elements: u64,
    /// The length of the last dimension, if there are several.
    pub columns: Option<u64>,
    /// The mean magnitude of the expected values.
    pub typical: f64,
}

/// Something that the wrong elements have in common.
#[derive(Clone, Debug)]
pub(super) struct Clue {
    pub note: String,
    pub help: Option<&'static str>,
}

impl Clue {
    pub fn new(note: impl Into<String>, help: impl Into<Option<&'static str>>) -> Self {
        let (note, help) = (note.into(), help.into());
        Self { note, help }
    }
}

impl Evidence<'_> {
    pub fn actual_at(&self, index: u64) -> f64 {
        let rest = &self.actual[index as usize * self.element.size()..];
        (Number::all(self.element, rest).next()).map_or(f64::NAN, Number::value)
    }

    /// Whether the two differ by no more than the tolerance, or than a few roundings to bf16.
    pub fn is_near(&self, actual: f64, expected: f64) -> bool {
        let rounding = 0.03 * expected.abs() + 0.01 * self.typical;
        let margin = rounding.max(self.tolerance.margin(expected));
        actual == expected || (self.element.is_float() && (actual - expected).abs() <= margin)
    }
}

/// In rising order.
pub(super) fn divisors(number: u64) -> Vec<u64> {
    let mut all: Vec<_> = (1..=number.isqrt())
        .filter(|&it| number.is_multiple_of(it))
        .collect();
    let large: Vec<_> = all.iter().rev().map(|it| number / it).collect();
    all.extend(large);
    all.dedup();
    all
}
