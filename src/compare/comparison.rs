//! Measuring how an output differs from its reference.

use bytemuck::cast_slice;
use serde::{Serialize, Serializer};

use super::evidence::{Clue, Evidence};
use super::tolerance::Tolerance;
use super::wrong::WrongElements;
use crate::arch::ElementType;
use crate::format::Number;
use crate::runtime::Element;

const WORST_PLACES: usize = 5;

impl Tolerance {
    /// Compares two slices, element by element. Panics if their lengths differ.
    #[track_caller]
    pub fn compare<T: Element>(self, actual: &[T], expected: &[T]) -> Comparison {
        self.compare_as(actual, expected, &[])
    }

    /// As [`compare`](Self::compare), for tensors of this shape. Its findings then speak of rows
    /// and columns.
    #[track_caller]
    pub fn compare_as<T: Element>(self, actual: &[T], expected: &[T], shape: &[u64]) -> Comparison {
        assert_eq!(actual.len(), expected.len(), "the lengths differ");
        compare_bytes(
            self,
            (cast_slice(actual), T::TYPE),
            (cast_slice(expected), T::TYPE),
            shape,
        )
    }
}

/// As [`Tolerance::compare_as`], for bytes with their types.
pub fn compare_bytes(
    tolerance: Tolerance,
    (actual, element): (&[u8], ElementType),
    (expected, stored): (&[u8], ElementType),
    shape: &[u64],
) -> Comparison {
    let mut comparer = Comparer::new("the reference".into(), actual, element, tolerance);
    comparer.add(expected, stored);
    comparer.finish(shape)
}

/// How an output differs from its reference. It displays as one line.
#[derive(Clone, Debug, Serialize)]
#[must_use]
pub struct Comparison {
    /// A file, or the simulator.
    pub(crate) against: String,
    /// The floats of that file, if they had to be rounded to the output's type.
    pub(crate) rounded_from: Option<ElementType>,
    #[serde(skip)]
    pub(super) element: ElementType,
    #[serde(skip)]
    pub(super) tolerance: Tolerance,
    #[serde(skip)]
    pub(super) shape: Vec<u64>,
    pub(super) compared: u64,
    /// Beyond the tolerance.
    pub(super) mismatches: u64,
    pub(crate) first_mismatch: Option<u64>,
    /// Unequal at all.
    pub(super) different: u64,
    /// Of those, where either value is infinite or NaN.
    pub(super) not_finite: u64,
    /// Expected values that the output's type cannot hold.
    pub(super) out_of_range: u64,
    /// These five are `None` if any of the different values is not finite.
    pub(super) max_ulps: Option<u64>,
    pub(super) max_error: Option<f64>,
    pub(super) mean_error: Option<f64>,
    pub(super) relative_l2: Option<f64>,
    pub(super) cosine: Option<f64>,
    /// The worst comes first.
    pub(super) worst: Vec<Mismatch>,
    #[serde(serialize_with = "notes")]
    pub(super) clues: Vec<Clue>,
    #[serde(skip)]
    pub(super) map: Option<String>,
    #[serde(skip)]
    pub(super) is_rounding: bool,
    #[serde(skip)]
    pub(super) errors: Errors,
}

fn notes<S: Serializer>(clues: &[Clue], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(clues.iter().map(|it| &it.note))
}

#[derive(Clone, Copy, Debug, Serialize)]
pub(super) struct Mismatch {
    pub index: u64,
    pub actual: Number,
    pub expected: Number,
    #[serde(skip)]
    distance: f64,
    /// `None` if either is not finite.
    pub ulps: Option<u64>,
}

/// Of the finite elements that differ.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Errors {
    pub count: u64,
    pub low: u64,
    pub nearer_zero: u64,
    pub sum_of_magnitudes: f64,
    pub sum_of_expected_magnitudes: f64,
    sum: f64,
    sum_of_squares: f64,
    sum_times_expected: f64,
}

impl Comparison {
    /// Whether the output is within the tolerance.
    pub fn passed(&self) -> bool {
        let tolerance = self.tolerance;
        let elements_count = tolerance.limits_elements() || !tolerance.limits_whole();
        (self.mismatches == 0 || !elements_count)
            && (tolerance.relative_l2)
                .is_none_or(|most| self.relative_l2.is_some_and(|it| it <= most))
            && (tolerance.cosine).is_none_or(|least| self.cosine.is_some_and(|it| it >= least))
            && self.out_of_range == 0
    }

    /// The norm of the errors over the reference's. `None` if an error is not finite.
    pub fn relative_l2(&self) -> Option<f64> {
        self.relative_l2
    }

    /// The cosine between the output and the reference. `None` if an error is not finite.
    pub fn cosine(&self) -> Option<f64> {
        self.cosine
    }
}

/// A comparison that takes its reference a piece at a time.
pub(crate) struct Comparer<'a> {
    actual: &'a [u8],
    result: Comparison,
    wrong: WrongElements,
    /// These two are of the finite expected values.
    sum_of_magnitudes: f64,
    sum_of_squares: f64,
}

impl<'a> Comparer<'a> {
    pub fn new(
        against: String,
        actual: &'a [u8],
        element: ElementType,
        tolerance: Tolerance,
    ) -> Self {
        let result = Comparison {
            against,
            rounded_from: None,
            element,
            tolerance,
            shape: Vec::new(),
            compared: 0,
            mismatches: 0,
            first_mismatch: None,
            different: 0,
            not_finite: 0,
            out_of_range: 0,
            max_ulps: Some(0),
            max_error: Some(0.0),
            mean_error: None,
            relative_l2: None,
            cosine: None,
            worst: Vec::new(),
            clues: Vec::new(),
            map: None,
            is_rounding: false,
            errors: Errors::default(),
        };
        Self {
            actual,
            result,
            wrong: WrongElements::default(),
            sum_of_magnitudes: 0.0,
            sum_of_squares: 0.0,
        }
    }

    /// Takes the reference's next piece, which has the type `stored` and is rounded to the output's.
    /// A value that the output's type cannot hold matches nothing.
    pub fn add(&mut self, expected: &[u8], stored: ElementType) {
        let (element, first) = (self.result.element, self.result.compared);
        let count = expected.len() / stored.size();
        let actual = &self.actual[first as usize * element.size()..][..count * element.size()];
        let values = Number::all(stored, expected).map(Number::value);
        for value in values.filter(|it| it.is_finite()) {
            self.sum_of_magnitudes += value.abs();
            self.sum_of_squares += value * value;
        }
        if stored != element || actual != expected {
            let pairs = Number::all(element, actual).zip(Number::all(stored, expected));
            for (index, (actual, expected)) in (first..).zip(pairs) {
                let both_nan = actual.value().is_nan() && expected.value().is_nan();
                match expected.to(element) {
                    Some(expected) if actual.rank() == expected.rank() || both_nan => {}
                    Some(expected) => self.add_difference(index, actual, expected, true),
                    None => self.add_difference(index, actual, expected, false),
                }
            }
        }
        self.result.compared += count as u64;
    }

    fn add_difference(&mut self, index: u64, actual: Number, expected: Number, fits: bool) {
        let result = &mut self.result;
        let (is_float, wanted) = (result.element.is_float(), expected.value());
        let steps = actual.rank() - expected.rank();
        let error = if is_float {
            actual.value() - wanted
        } else {
            steps as f64
        };
        let ulps = u64::try_from(steps.unsigned_abs()).unwrap_or(u64::MAX);
        let ulps = (error.is_finite() && (fits || !is_float)).then_some(ulps);
        result.out_of_range += u64::from(!fits);
        result.different += 1;
        result.not_finite += u64::from(ulps.is_none());
        result.max_ulps = result.max_ulps.zip(ulps).map(|(most, it)| most.max(it));
        result.max_error = (result.max_error.zip(ulps)).map(|(most, _)| most.max(error.abs()));
        if let Some(ulps) = ulps {
            result.errors.add(error, wanted);
            if is_float && result.tolerance.accepts(ulps, error, wanted) {
                return;
            }
        }
        self.wrong.add(index, actual, expected);
        let distance = match ulps {
            None => f64::INFINITY,
            Some(_) if result.tolerance.has_margin() => error.abs(),
            Some(ulps) => ulps as f64,
        };
        let place = result.worst.partition_point(|it| it.distance >= distance);
        if place < WORST_PLACES {
            result.worst.insert(
                place,
                Mismatch {
                    index,
                    actual,
                    expected,
                    distance,
                    ulps,
                },
            );
            result.worst.truncate(WORST_PLACES);
        }
    }

    /// Places are given by `shape`, if that has as many elements as were compared.
    pub fn finish(self, shape: &[u64]) -> Comparison {
        let Self {
            mut result, wrong, ..
        } = self;
        let (elements, errors) = (result.compared, result.errors);
        let has_shape = !shape.is_empty() && shape.iter().product::<u64>() == elements;
        result.shape = if has_shape {
            shape.into()
        } else {
            vec![elements]
        };
        (result.mismatches, result.first_mismatch) = (wrong.count, wrong.indices().next());
        if result.not_finite == 0 {
            let (relative_l2, cosine) = errors.measures(self.sum_of_squares);
            result.mean_error = Some(errors.sum / elements.max(1) as f64);
            (result.relative_l2, result.cosine) = (Some(relative_l2), Some(cosine));
        }
        if result.passed() || wrong.count == 0 {
            return result;
        }

        let evidence = Evidence {
            wrong: &wrong,
            actual: self.actual,
            element: result.element,
            tolerance: result.tolerance,
            elements,
            columns: result
                .shape
                .iter()
                .copied()
                .rfind(|&it| it > 1)
                .filter(|&it| it < elements),
            typical: self.sum_of_magnitudes / elements as f64,
        };
        result.is_rounding = evidence.looks_like_rounding();
        result.clues.extend(evidence.region());
        if !result.is_rounding {
            let causes = [evidence.rearrangement(), evidence.common_value()];
            let is_unexplained = causes.iter().all(Option::is_none);
            result.clues.extend(causes.into_iter().flatten());
            result
                .clues
                .extend(is_unexplained.then(|| evidence.correlation()).flatten());
            result.map = evidence.map();
        }
        result
    }
}

impl Errors {
    fn add(&mut self, error: f64, expected: f64) {
        self.count += 1;
        self.low += u64::from(error < 0.0);
        self.nearer_zero += u64::from((expected + error).abs() < expected.abs());
        self.sum += error;
        self.sum_of_magnitudes += error.abs();
        self.sum_of_expected_magnitudes += expected.abs();
        self.sum_of_squares += error * error;
        self.sum_times_expected += error * expected;
    }

    /// The relative L2 error and the cosine, given the square of the reference's norm.
    fn measures(&self, expected: f64) -> (f64, f64) {
        if self.count == 0 {
            return (0.0, 1.0);
        }
        let product = expected + self.sum_times_expected;
        let actual = product + self.sum_times_expected + self.sum_of_squares;
        let cosine = product / (actual * expected).sqrt();
        // A vector of zeros has no direction.
        let cosine = if cosine.is_finite() {
            cosine.clamp(-1.0, 1.0)
        } else {
            0.0
        };
        ((self.sum_of_squares / expected).sqrt(), cosine)
    }
}
