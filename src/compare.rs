//! Compares an output with what was expected of it.

use std::fmt;

use bytemuck::cast_slice;
use serde::Serialize;

use crate::diagnostic::{Code, counted};
use crate::format::Number;
use crate::{Diagnostic, Element, ElementType};

const WORST_PLACES: usize = 5;
/// Fewer errors than this can be on one side by chance.
const MIN_BIASED_ERRORS: u64 = 16;
const BIASED_SHARE: f64 = 0.9;
/// Errors above this share of the values are not those of rounding.
const MAX_ROUNDING_ERROR: f64 = 0.25;

/// How far a float may be from what is expected. Integers must be equal, and a NaN matches any NaN.
///
/// The default allows one step of the float's type. With a limit in steps and a margin, either
/// is enough.
///
/// ```
/// use npu_build::Tolerance;
///
/// let comparison = Tolerance::default().rtol(0.01).compare(&[1.0_f32, 2.01], &[1.0, 2.0]);
/// assert!(comparison.passed(), "{comparison}");
/// ```
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct Tolerance {
    pub(crate) ulps: Option<u64>,
    pub(crate) atol: Option<f64>,
    pub(crate) rtol: Option<f64>,
}

impl Tolerance {
    /// Accepts a float that is at most this many steps of its type away.
    pub fn ulps(mut self, ulps: u64) -> Self {
        self.ulps = Some(ulps);
        self
    }

    /// Accepts a float within the margin `atol + rtol * |expected|`.
    pub fn atol(mut self, atol: f64) -> Self {
        self.atol = Some(atol);
        self
    }

    /// Sets the relative part of that margin.
    pub fn rtol(mut self, rtol: f64) -> Self {
        self.rtol = Some(rtol);
        self
    }

    /// Compares two slices, element by element. Panics if their lengths differ.
    #[track_caller]
    pub fn compare<T: Element>(self, actual: &[T], expected: &[T]) -> Comparison {
        assert_eq!(actual.len(), expected.len(), "the lengths differ");
        compare_bytes(
            self,
            (cast_slice(actual), T::TYPE),
            (cast_slice(expected), T::TYPE),
        )
    }

    fn is_given(self) -> bool {
        self.ulps.is_some() || self.has_margin()
    }

    fn has_margin(self) -> bool {
        self.atol.or(self.rtol).is_some()
    }

    fn accepts(self, ulps: u64, error: f64, expected: f64) -> bool {
        let by_default = !self.has_margin();
        let margin = self.atol.unwrap_or(0.0) + self.rtol.unwrap_or(0.0) * expected.abs();
        ulps <= self.ulps.unwrap_or(by_default.into()) || error.abs() <= margin
    }
}

/// As [`Tolerance::compare`], for bytes with their types. What is expected is rounded to the other's.
pub fn compare_bytes(
    tolerance: Tolerance,
    (actual, element): (&[u8], ElementType),
    (expected, stored): (&[u8], ElementType),
) -> Comparison {
    let mut comparison = Comparison::new("the reference".into(), element, tolerance);
    comparison.add(actual, expected, stored);
    comparison
}

/// How an output differs from its reference. It displays as one line.
#[derive(Clone, Debug, Serialize)]
#[must_use]
pub struct Comparison {
    /// A file, or the simulator.
    against: String,
    /// The floats of that file, if they had to be rounded to the output's type.
    pub(crate) rounded_from: Option<ElementType>,
    #[serde(skip)]
    element: ElementType,
    #[serde(skip)]
    tolerance: Tolerance,
    compared: u64,
    /// Beyond the tolerance.
    mismatches: u64,
    /// Unequal at all.
    different: u64,
    /// Of those, where either value is infinite or NaN.
    not_finite: u64,
    /// Expected values that the output's type cannot hold.
    out_of_range: u64,
    /// These three are `None` if any value is not finite.
    max_ulps: Option<u64>,
    max_error: Option<f64>,
    mean_error: Option<f64>,
    /// The worst comes first.
    worst: Vec<Mismatch>,
    #[serde(skip)]
    errors: Errors,
}

#[derive(Clone, Copy, Debug, Serialize)]
struct Mismatch {
    index: u64,
    actual: Number,
    expected: Number,
    #[serde(skip)]
    distance: f64,
    /// `None` if either is not finite.
    ulps: Option<u64>,
}

/// Of the finite elements that differ.
#[derive(Clone, Copy, Debug, Default)]
struct Errors {
    count: u64,
    low: u64,
    nearer_zero: u64,
    sum: f64,
    sum_of_magnitudes: f64,
    sum_of_expected_magnitudes: f64,
}

impl Comparison {
    pub(crate) fn new(against: String, element: ElementType, tolerance: Tolerance) -> Self {
        Self {
            against,
            rounded_from: None,
            element,
            tolerance,
            compared: 0,
            mismatches: 0,
            different: 0,
            not_finite: 0,
            out_of_range: 0,
            max_ulps: Some(0),
            max_error: Some(0.0),
            mean_error: Some(0.0),
            worst: Vec::new(),
            errors: Errors::default(),
        }
    }

    /// Takes the next piece of both. What is expected has the type `stored`, and is rounded to the
    /// output's. A value that the output's type cannot hold matches nothing.
    pub(crate) fn add(&mut self, actual: &[u8], expected: &[u8], stored: ElementType) {
        let element = self.element;
        if stored != element || actual != expected {
            let pairs = Number::all(element, actual).zip(Number::all(stored, expected));
            for (index, (actual, expected)) in (self.compared..).zip(pairs) {
                let both_nan = actual.value().is_nan() && expected.value().is_nan();
                match expected.to(element) {
                    Some(expected) if actual.rank() == expected.rank() || both_nan => {}
                    Some(expected) => self.add_difference(index, actual, expected, true),
                    None => self.add_difference(index, actual, expected, false),
                }
            }
        }
        self.compared += (actual.len() / element.size()) as u64;
        self.mean_error =
            (self.not_finite == 0).then(|| self.errors.sum / self.compared.max(1) as f64);
    }

    fn add_difference(&mut self, index: u64, actual: Number, expected: Number, fits: bool) {
        let (is_float, wanted) = (self.element.is_float(), expected.value());
        let steps = actual.rank() - expected.rank();
        let error = if is_float {
            actual.value() - wanted
        } else {
            steps as f64
        };
        let ulps = u64::try_from(steps.unsigned_abs()).unwrap_or(u64::MAX);
        let ulps = (error.is_finite() && (fits || !is_float)).then_some(ulps);
        self.out_of_range += u64::from(!fits);
        self.different += 1;
        self.not_finite += u64::from(ulps.is_none());
        self.max_ulps = self.max_ulps.zip(ulps).map(|(most, it)| most.max(it));
        self.max_error = (self.max_error.zip(ulps)).map(|(most, _)| most.max(error.abs()));
        if let Some(ulps) = ulps {
            self.errors.add(error, wanted);
            if is_float && self.tolerance.accepts(ulps, error, wanted) {
                return;
            }
        }
        self.mismatches += 1;
        let distance = match ulps {
            None => f64::INFINITY,
            Some(_) if self.tolerance.has_margin() => error.abs(),
            Some(ulps) => ulps as f64,
        };
        let place = self.worst.partition_point(|it| it.distance >= distance);
        if place < WORST_PLACES {
            let mismatch = Mismatch {
                index,
                actual,
                expected,
                distance,
                ulps,
            };
            self.worst.insert(place, mismatch);
            self.worst.truncate(WORST_PLACES);
        }
    }

    /// Whether every element is within the tolerance.
    pub fn passed(&self) -> bool {
        self.mismatches == 0
    }

    /// An error with the worst places if it failed, and a warning if the errors lean one way.
    ///
    /// They call the output `name`, and give places by `shape` if that has as many elements.
    pub fn findings(&self, name: &str, shape: &[u64]) -> Vec<Diagnostic> {
        let failure = (!self.passed()).then(|| self.failure(name, shape));
        failure.into_iter().chain(self.bias(name)).collect()
    }

    fn failure(&self, name: &str, shape: &[u64]) -> Diagnostic {
        let (mismatches, against) = (self.mismatches, &self.against);
        let all = counted(self.compared, "element");
        let message = format!("`{name}` differs from {against} in {mismatches} of {all}");
        let has_shape = shape.iter().product::<u64>() == self.compared;
        let shape = if has_shape { shape } else { &[self.compared] };
        let place = |it: &Mismatch| {
            let ulps = it.ulps.filter(|_| self.element.is_float());
            let ulps = ulps.map_or(String::new(), |ulps| format!(" ({})", counted(ulps, "ULP")));
            let at = coordinates(it.index, shape);
            let (actual, expected) = (it.actual, it.expected);
            format!("{name}{at:?} is {actual}, expected {expected}{ulps}")
        };
        let places: Vec<_> = self.worst.iter().map(place).collect();
        let report = Diagnostic::error(message).coded(Code::Mismatch);
        let report = report.note(format!("the worst places:\n{}", places.join("\n")));
        match self.element.is_float() {
            _ if self.out_of_range > 0 => report.note(format!(
                "{} cannot hold {} of the expected values, so the kernel may have overflowed",
                self.element, self.out_of_range
            )),
            true if self.element == ElementType::F32 && !self.tolerance.has_margin() => report
                .note("a core's vector unit rounds the terms of a float sum first, so sums that cancel are many ULPs from a CPU's")
                .help("--ulps, --atol and --rtol set the tolerance"),
            true => report.help("--ulps, --atol and --rtol set the tolerance"),
            false if self.tolerance.is_given() => report.note(format!(
                "`{name}` holds integers, which must be equal: tolerances are for floats"
            )),
            false => report,
        }
    }

    fn bias(&self, name: &str) -> Option<Diagnostic> {
        let errors = self.errors;
        let (count, low, nearer_zero) = (errors.count, errors.low, errors.nearer_zero);
        let share = errors.sum_of_magnitudes / errors.sum_of_expected_magnitudes;
        if !self.element.is_float() || count < MIN_BIASED_ERRORS || share > MAX_ROUNDING_ERROR {
            return None;
        }
        let floor =
            "a core's rounding mode is floor, towards minus infinity, until a kernel sets it";
        let other = "the kernel and the reference seem to use different rounding modes";
        let leans = [
            (low, "too low", floor),
            (count - low, "too high", other),
            (nearer_zero, "too near zero", other),
            (count - nearer_zero, "too far from zero", other),
        ];
        let leaning = |&(some, ..): &(u64, _, _)| some as f64 >= count as f64 * BIASED_SHARE;
        let (some, way, cause) = leans.into_iter().find(leaning)?;
        let message = format!("the errors in `{name}` lean one way: {some} of {count} are {way}");
        let report = Diagnostic::warning(message).coded(Code::RoundingBias).note(cause).help(
            "to round to nearest, call `aie::set_rounding(aie::rounding_mode::conv_even)` in the kernel",
        );
        Some(report)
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
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (different, wrong, all) = (self.different, self.mismatches, self.compared);
        let against = match self.rounded_from {
            Some(_) => format!("{} (rounded to {})", self.against, self.element),
            None => self.against.clone(),
        };
        let verb = if self.passed() {
            "matches"
        } else {
            "differs from"
        };
        write!(f, "{verb} {against}")?;
        match (different, wrong) {
            (0, _) => return write!(f, " exactly"),
            (_, 0) => write!(f, " within tolerance: {different} of {all} inexact")?,
            _ => write!(f, ": {wrong} of {all} wrong")?,
        }
        let (Some(ulps), Some(largest), Some(mean)) =
            (self.max_ulps, self.max_error, self.mean_error)
        else {
            return write!(f, ", {} infinite or NaN", self.not_finite);
        };
        write!(f, ", largest error {}", rounded(largest))?;
        if self.element.is_float() {
            write!(f, ", at most {}", counted(ulps, "ULP"))?;
        }
        let sign = if mean > 0.0 { "+" } else { "" };
        write!(f, ", mean error {sign}{}", rounded(mean))
    }
}

/// With three significant digits, and more if fewer would round away a tenth.
pub(crate) fn rounded(value: f64) -> String {
    match value.abs() {
        10.0..1e15 => format!("{value:.1}"),
        _ => format!("{:?}", format!("{value:.2e}").parse().unwrap_or(value)),
    }
}

fn coordinates(mut index: u64, shape: &[u64]) -> Vec<u64> {
    let mut coordinates = vec![0; shape.len()];
    for (coordinate, &length) in coordinates.iter_mut().zip(shape).rev() {
        (*coordinate, index) = (index % length, index / length);
    }
    coordinates
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nans_match_each_other_and_nothing_else() {
        let loose = Tolerance::default().ulps(u64::MAX);
        assert!(loose.compare(&[f32::NAN, -0.0], &[-f32::NAN, 0.0]).passed());
        assert!(!loose.compare(&[f32::NAN], &[1.0]).passed());
        assert!(!loose.compare(&[f32::INFINITY], &[f32::MAX]).passed());
    }

    #[test]
    fn a_margin_replaces_the_default_step() {
        let (one, next) = ([1.0], [1_f32.next_up()]);
        let within = |rtol| Tolerance {
            rtol,
            ..Tolerance::default()
        };
        assert!(within(None).compare(&next, &one).passed());
        assert!(!within(Some(0.0)).compare(&next, &one).passed());
        assert!(within(Some(0.25)).compare(&[1.25], &one).passed());
    }

    #[test]
    fn only_small_errors_on_one_side_suggest_rounding() {
        let expected: Vec<_> = (1..=64).map(|it| (it * (it % 2 * 2 - 1)) as f32).collect();
        let bias = |change: fn(f32) -> f32| {
            let actual: Vec<_> = expected.iter().copied().map(change).collect();
            let found = Tolerance::default().compare(&actual, &expected).bias("c");
            found.map(|it| it.message)
        };
        assert!(
            bias(f32::next_down)
                .unwrap()
                .ends_with("64 of 64 are too low")
        );
        assert!(bias(|it| it * 0.999).unwrap().ends_with("too near zero"));
        assert_eq!(bias(|_| 0.0), None);
        assert_eq!(bias(|it| it + (it.abs() % 4.0 - 1.5) / 100.0), None);
    }
}
