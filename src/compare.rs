//! Compares an output with what was expected of it.

use std::fmt;

use clap::Args;
use serde::Serialize;

use super::contents::briefly;
use crate::diagnostic::{Code, counted};
use crate::format::tensor::Number;
use crate::{Diagnostic, ElementType, Parameter};

const WORST_PLACES: usize = 5;
/// Fewer errors than this can lean one way by chance.
const LEAST_TO_LEAN: u64 = 16;
const LEANING_SHARE: f64 = 0.9;
/// Errors above this share of the values are not those of rounding.
const MOST_FROM_ROUNDING: f64 = 0.25;

/// How far a float may be from what is expected. Integers must be equal.
#[derive(Clone, Copy, Debug, Default, Args)]
#[command(next_help_heading = "Comparing")]
pub(super) struct Tolerance {
    /// Accept a float this many steps of its type away [default: 1, unless --atol or --rtol is given]
    #[arg(long, value_name = "N")]
    ulps: Option<u64>,

    /// Accept a float within X + RTOL * |expected|
    #[arg(long, value_name = "X", value_parser = margin)]
    atol: Option<f64>,

    /// Accept a float within ATOL + X * |expected|
    #[arg(long, value_name = "X", value_parser = margin)]
    rtol: Option<f64>,
}

fn margin(text: &str) -> Result<f64, &'static str> {
    let number = text
        .parse()
        .ok()
        .filter(|it: &f64| it.is_finite() && *it >= 0.0);
    number.ok_or("it must be a number, and not negative")
}

impl Tolerance {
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

/// The outcome so far of comparing one output.
#[derive(Clone, Debug, Serialize)]
pub(super) struct Comparison {
    /// A file, or the simulator.
    against: String,
    /// The floats of that file, if they had to be rounded to the output's type.
    pub rounded_from: Option<ElementType>,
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
    pub fn new(against: String, element: ElementType, tolerance: Tolerance) -> Self {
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
    pub fn add(&mut self, actual: &[u8], expected: &[u8], stored: ElementType) {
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

    pub fn passed(&self) -> bool {
        self.mismatches == 0
    }

    /// An error if it failed, and a warning if the errors lean one way.
    pub fn findings(&self, parameter: &Parameter) -> impl Iterator<Item = Diagnostic> {
        let failure = (!self.passed()).then(|| self.failure(parameter));
        failure.into_iter().chain(self.bias(&parameter.name))
    }

    pub fn failure(&self, parameter: &Parameter) -> Diagnostic {
        let Self {
            mismatches,
            against,
            ..
        } = self;
        let (name, all) = (&parameter.name, counted(self.compared, "element"));
        let message = format!("`{name}` differs from {against} in {mismatches} of {all}");
        let shape = match self.element.size() == parameter.element.size() {
            true => super::save::shape(parameter),
            false => vec![self.compared],
        };
        let place = |it: &Mismatch| {
            let ulps = it.ulps.filter(|_| self.element.is_float());
            let ulps = ulps.map_or(String::new(), |ulps| format!(" ({})", counted(ulps, "ULP")));
            let at = coordinates(it.index, &shape);
            format!(
                "{name}{at:?} is {}, expected {}{ulps}",
                it.actual, it.expected
            )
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
        let Errors {
            count,
            low,
            nearer_zero,
            ..
        } = self.errors;
        let share = self.errors.sum_of_magnitudes / self.errors.sum_of_expected_magnitudes;
        if !self.element.is_float() || count < LEAST_TO_LEAN || share > MOST_FROM_ROUNDING {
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
        let leaning = |&(some, ..): &(u64, _, _)| some as f64 >= count as f64 * LEANING_SHARE;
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
        let Self {
            different,
            mismatches,
            compared,
            ..
        } = self;
        let against = match self.rounded_from {
            Some(_) => format!("{} (rounded to {})", self.against, self.element),
            None => self.against.clone(),
        };
        match (different, mismatches) {
            (0, _) => return write!(f, "matches {against} exactly"),
            (_, 0) => write!(
                f,
                "matches {against} within tolerance: {different} of {compared} inexact"
            )?,
            _ => write!(
                f,
                "differs from {against}: {mismatches} of {compared} wrong"
            )?,
        }
        let (Some(ulps), Some(largest), Some(mean)) =
            (self.max_ulps, self.max_error, self.mean_error)
        else {
            return write!(f, ", {} infinite or NaN", self.not_finite);
        };
        write!(f, ", largest error {}", briefly(largest))?;
        if self.element.is_float() {
            write!(f, ", at most {}", counted(ulps, "ULP"))?;
        }
        let sign = if mean > 0.0 { "+" } else { "" };
        write!(f, ", mean error {sign}{}", briefly(mean))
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

    fn compared(actual: &[f32], expected: &[f32], tolerance: Tolerance) -> Comparison {
        let mut comparison = Comparison::new(String::new(), ElementType::F32, tolerance);
        comparison.add(
            bytemuck::cast_slice(actual),
            bytemuck::cast_slice(expected),
            ElementType::F32,
        );
        comparison
    }

    #[test]
    fn nans_match_each_other_and_nothing_else() {
        let loose = Tolerance {
            ulps: Some(u64::MAX),
            ..Tolerance::default()
        };
        assert!(compared(&[f32::NAN, -0.0], &[-f32::NAN, 0.0], loose).passed());
        assert!(!compared(&[f32::NAN], &[1.0], loose).passed());
        assert!(!compared(&[f32::INFINITY], &[f32::MAX], loose).passed());
    }

    #[test]
    fn a_margin_replaces_the_default_step() {
        let (one, next) = ([1.0], [1_f32.next_up()]);
        let within = |rtol| Tolerance {
            rtol,
            ..Tolerance::default()
        };
        assert!(compared(&next, &one, within(None)).passed());
        assert!(!compared(&next, &one, within(Some(0.0))).passed());
        assert!(compared(&[1.25], &one, within(Some(0.25))).passed());
    }

    #[test]
    fn only_small_errors_on_one_side_suggest_rounding() {
        let expected: Vec<_> = (1..=64).map(|it| (it * (it % 2 * 2 - 1)) as f32).collect();
        let bias = |change: fn(f32) -> f32| {
            let actual: Vec<_> = expected.iter().copied().map(change).collect();
            let found = compared(&actual, &expected, Tolerance::default()).bias("c");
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
