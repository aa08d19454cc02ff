//! What a buffer holds when the user gives nothing, and a summary of what it holds afterwards.

use std::fmt;

use serde::Serialize;

use crate::compare::SENTINEL;
use crate::diagnostic::{Code, counted};
use crate::format::{Number, rounded};
use crate::sim::NonFinite;
use crate::{Diagnostic, ElementType, Parameter};

const SUMMARY_ELEMENTS: usize = 6;
const READY_VALUES: usize = 1 << 14;

/// Without a `range`: floats from -1 to 1, and integers small enough that a few products and sums
/// do not wrap.
pub(super) fn fill_randomly(
    bytes: &mut [u8],
    element: ElementType,
    seed: u64,
    range: Option<[Number; 2]>,
) {
    let mut random = fastrand::Rng::with_seed(seed);
    if element.size() == 1 && range.is_none() {
        return random.fill(bytes);
    }
    let is_signed = Number::from_integer(element, -1).is_some();
    // Drawing among ready values is several times faster than converting each.
    let values: Vec<_> = match (element.is_float(), range) {
        (true, _) => {
            let [low, high] = range.map_or([-1.0, 1.0], |it| it.map(Number::value));
            (0..READY_VALUES)
                .filter_map(|_| Number::from_float(element, random.f64() * (high - low) + low))
                .collect()
        }
        (false, Some([low, high])) => (0..READY_VALUES)
            .filter_map(|_| Number::from_integer(element, random.i128(low.rank()..=high.rank())))
            .collect(),
        (false, None) => (if is_signed { -128..128 } else { 0..256 })
            .filter_map(|value| Number::from_integer(element, value))
            .collect(),
    };
    for place in bytes.chunks_exact_mut(element.size()) {
        values[random.usize(..values.len())].store(place);
    }
}

pub(super) fn fill_with_sentinel(bytes: &mut [u8]) {
    bytes.as_chunks_mut().0.fill(SENTINEL);
}

/// The part of an output that still holds the sentinel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Unwritten {
    pub bytes: usize,
    first: usize,
    end: usize,
}

impl Unwritten {
    pub fn find(bytes: &[u8]) -> Option<Self> {
        let words = bytes.as_chunks().0;
        let is_sentinel = |word: &[u8; 4]| *word == SENTINEL;
        let count = words.iter().filter(|word| is_sentinel(word)).count();
        (count > 0).then_some(())?;
        Some(Self {
            bytes: count * SENTINEL.len(),
            first: words.iter().position(is_sentinel)? * SENTINEL.len(),
            end: (words.iter().rposition(is_sentinel)? + 1) * SENTINEL.len(),
        })
    }

    pub fn warning(self, parameter: &Parameter) -> Diagnostic {
        let Parameter { name, bytes, .. } = parameter;
        let size = parameter.element.size();
        let (first, last) = (self.first / size, (self.end - 1) / size);
        let place = match self.end - self.first == self.bytes {
            true => format!("they are elements {first} to {last}"),
            false => format!("they lie among elements {first} to {last}"),
        };
        let cause = match parameter.extent {
            Some(extent) if extent <= self.first as u64 => {
                format!(
                    "the design's transfers reach only {}",
                    counted(extent, "byte")
                )
            }
            _ => "the transfers skip them, or the sequence ends without waiting for them".into(),
        };
        let message = format!(
            "{} of the {bytes} bytes of `{name}` were never written",
            self.bytes
        );
        (Diagnostic::warning(message).coded(Code::UnwrittenOutput))
            .note(place)
            .note(cause)
            .help("an output starts as a sentinel, unless --in gives it other contents")
    }
}

/// A buffer's first elements and its range.
#[derive(Clone, Debug, Default, Serialize)]
pub(super) struct Summary {
    first: Vec<Number>,
    #[serde(skip)]
    has_more: bool,
    /// These three leave NaNs out.
    min: Option<Number>,
    max: Option<Number>,
    mean: Option<f64>,
    nans: usize,
}

impl Summary {
    pub fn of(element: ElementType, bytes: &[u8]) -> Self {
        let elements = bytes.len() / element.size();
        let (mut min, mut max) = (None, None);
        let (mut least, mut most, mut sum, mut nans) = (f64::INFINITY, f64::NEG_INFINITY, 0.0, 0);
        for number in Number::all(element, bytes) {
            let value = number.value();
            if value.is_nan() {
                nans += 1;
                continue;
            }
            sum += value;
            if value <= least {
                (least, min) = (value, Some(number));
            }
            if value >= most {
                (most, max) = (value, Some(number));
            }
        }
        Self {
            first: Number::all(element, bytes).take(SUMMARY_ELEMENTS).collect(),
            has_more: elements > SUMMARY_ELEMENTS,
            min,
            max,
            mean: min.map(|_| sum / (elements - nans) as f64),
            nans,
        }
    }

    /// The worse kind that it holds, beyond so many elements that were never written.
    pub fn non_finite(&self, unwritten: usize) -> Option<NonFinite> {
        let is_infinite = self
            .min
            .iter()
            .chain(&self.max)
            .any(|it| it.value().is_infinite());
        (self.nans > unwritten)
            .then_some(NonFinite::Nan)
            .or(is_infinite.then_some(NonFinite::Infinity))
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let first: Vec<_> = self.first.iter().map(Number::to_string).collect();
        if !self.has_more {
            return write!(f, "[{}]", first.join(", "));
        }
        write!(f, "[{}, ...]", first.join(", "))?;
        if let (Some(min), Some(max), Some(mean)) = (self.min, self.max, self.mean) {
            write!(f, "  min {min}, max {max}, mean {}", rounded(mean))?;
        }
        match self.nans {
            0 => Ok(()),
            nans => write!(f, "  ({})", counted(nans, "NaN")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sentinel_is_a_nan_in_every_float_type() {
        let mut bytes = [0; 8];
        fill_with_sentinel(&mut bytes);
        use ElementType::{Bf16, F16, F32, F64};
        for element in [Bf16, F16, F32, F64] {
            assert!(Number::all(element, &bytes).all(|it| it.value().is_nan()));
        }
    }

    #[test]
    fn small_integers_are_not_taken_for_the_sentinel() {
        let mut bytes = vec![0; 1 << 22];
        fill_randomly(&mut bytes, ElementType::I16, 0, None);
        assert_eq!(Unwritten::find(&bytes), None);
    }

    #[test]
    fn only_whole_words_count_as_unwritten() {
        let mut bytes = [0; 16];
        fill_with_sentinel(&mut bytes);
        (bytes[0], bytes[11]) = (0, 0);
        let (found, (first, end)) = (Unwritten::find(&bytes), (4, 16));
        assert_eq!(
            found,
            Some(Unwritten {
                bytes: 8,
                first,
                end
            })
        );
    }
}
