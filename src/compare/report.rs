//! A comparison in words.

use std::fmt;

use super::comparison::{Comparison, Mismatch};
use crate::arch::ElementType;
use crate::diagnostic::{Code, Diagnostic, counted};
use crate::format::rounded;

/// Fewer errors than this can be on one side by chance.
const MIN_BIASED_ERRORS: u64 = 16;
const BIASED_SHARE: f64 = 0.9;
/// Errors above this share of the values are not those of rounding.
const MAX_ROUNDING_ERROR: f64 = 0.25;

impl Comparison {
    /// An error if it failed, with what the wrong elements have in common; and a warning if the
    /// errors lean one way. They call the output `name`.
    pub fn findings(&self, name: &str) -> Vec<Diagnostic> {
        let failure = (!self.passed()).then(|| self.failure(name));
        failure.into_iter().chain(self.bias(name)).collect()
    }

    /// Such as `y[3, 17]`.
    pub(crate) fn place(&self, name: &str, mut index: u64) -> String {
        let mut coordinates = vec![0; self.shape.len()];
        for (coordinate, &length) in coordinates.iter_mut().zip(&self.shape).rev() {
            (*coordinate, index) = (index % length, index / length);
        }
        format!("{name}{coordinates:?}")
    }

    fn failure(&self, name: &str) -> Diagnostic {
        let (against, all) = (&self.against, counted(self.compared, "element"));
        let message = match self.mismatches {
            0 => format!("`{name}` differs from {against} as a whole"),
            mismatches => format!("`{name}` differs from {against} in {mismatches} of {all}"),
        };
        let describe = |it: &Mismatch| {
            let ulps = it.ulps.filter(|_| self.element.is_float());
            let ulps = ulps.map_or(String::new(), |ulps| format!(" ({})", counted(ulps, "ULP")));
            let (place, actual, expected) = (self.place(name, it.index), it.actual, it.expected);
            format!("\n{place} is {actual}, expected {expected}{ulps}")
        };
        let worst: String = self.worst.iter().map(describe).collect();

        let mut report = Diagnostic::error(message).coded(Code::Mismatch);
        report
            .notes
            .extend(self.clues.iter().map(|it| it.note.clone()));
        report.notes.extend(self.map.clone());
        report
            .notes
            .extend((!worst.is_empty()).then(|| format!("the worst places:{worst}")));
        report
            .notes
            .extend(self.measures().map(|it| format!("as a whole: {it}")));
        report
            .help
            .extend(self.clues.iter().filter_map(|it| Some(it.help?.to_owned())));
        self.with_advice(report, name)
    }

    fn with_advice(&self, report: Diagnostic, name: &str) -> Diagnostic {
        let tolerance =
            "the errors look like rounding: --ulps, --atol and --rtol set the tolerance";
        match self.element {
            element if self.out_of_range > 0 => report.note(format!(
                "{element} cannot hold {} of the expected values, so the kernel may have overflowed",
                self.out_of_range
            )),
            ElementType::F32 if self.is_rounding && !self.tolerance.has_margin() => report
                .note("a core's vector unit rounds the terms of a float sum first, so sums that cancel are many ULPs from a CPU's")
                .help(tolerance),
            _ if self.is_rounding => report.help(tolerance),
            element if !element.is_float() && self.tolerance.limits_elements() => report.note(format!(
                "`{name}` holds integers, which must be equal: --ulps, --atol and --rtol are for floats"
            )),
            _ => report,
        }
    }

    fn measures(&self) -> Option<String> {
        let (l2, cosine) = self.relative_l2.zip(self.cosine)?;
        Some(format!("relative L2 {}, cosine {cosine:.6}", rounded(l2)))
    }

    pub(super) fn bias(&self, name: &str) -> Option<Diagnostic> {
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
        match (different, self.passed()) {
            (0, _) => return write!(f, " exactly"),
            (_, true) => write!(f, " within tolerance: {different} of {all} inexact")?,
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
        write!(f, ", mean error {sign}{}", rounded(mean))?;
        self.measures().map_or(Ok(()), |it| write!(f, ", {it}"))
    }
}
