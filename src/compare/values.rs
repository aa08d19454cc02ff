//! What the wrong values have in common, wherever they are.

use super::evidence::{Clue, Evidence, NEARLY_ALL};
use super::wrong::Pair;
use crate::format::{Number, rounded};

/// What an output holds before a run: a NaN in every float type, though not one that arithmetic
/// makes, and far from 0 as integers. Transfers write whole words.
pub(crate) const SENTINEL: [u8; 4] = [0xa5, 0x7f, 0xfa, 0x7f];

/// Fewer values have something in common by chance.
const MIN_SAMPLE: usize = 8;
/// A share of the wrong elements that is worth a mention.
const MANY: f64 = 0.3;

const FLOOR: &str = "a core's shifts round down, unless the kernel calls `aie::set_rounding`";
const SATURATE: &str = "call `aie::set_saturation(aie::saturation_mode::saturate)` in the kernel";
const LAYOUT: &str = "check each FIFO's `dimensionsToStream` against the kernel's tiles, the order of the arguments and of joined FIFOs, and the kernel's sizes";

impl Evidence<'_> {
    /// Whether the errors are floats' and small, beside the value or beside a typical one.
    pub(super) fn looks_like_rounding(&self) -> bool {
        let is_small = |it: &Pair| {
            let error = (it.actual - it.expected).abs();
            error.is_finite() && error <= 0.06 * it.expected.abs().max(self.typical)
        };
        let zeros = self.wrong.share(|it| it.actual == 0.0);
        self.element.is_float() && self.wrong.share(is_small) >= NEARLY_ALL && zeros < NEARLY_ALL
    }

    pub(super) fn common_value(&self) -> Option<Clue> {
        let is_unwritten = |it: &Pair| {
            let word = it.index as usize * self.element.size() / SENTINEL.len();
            self.actual.as_chunks().0.get(word) == Some(&SENTINEL)
        };
        let never_stored =
            "what a kernel never stores is zero: compare its sizes and loops with the FIFO's type";
        (self.many(is_unwritten, "were never written", None))
            .or_else(|| self.many(|it| it.actual.is_nan(), "are NaN", None))
            .or_else(|| self.many(|it| it.actual.is_infinite(), "are infinite", None))
            .or_else(|| self.many(|it| it.actual == 0.0, "are zero", Some(never_stored)))
            .or_else(|| self.saturation())
            .or_else(|| self.constant())
            .or_else(|| self.offset())
            .or_else(|| self.factor())
    }

    fn many(
        &self,
        test: impl Fn(&Pair) -> bool,
        what: &str,
        help: Option<&'static str>,
    ) -> Option<Clue> {
        let which = match self.wrong.share(test) {
            1.0.. => "the wrong elements".into(),
            share @ MANY.. => format!("{:.0}% of the wrong elements", (100.0 * share).floor()),
            _ => return None,
        };
        Some(Clue::new(format!("{which} {what}"), help))
    }

    fn nearly_all(
        &self,
        test: impl Fn(&Pair) -> bool,
        what: &str,
        help: Option<&'static str>,
    ) -> Option<Clue> {
        let holds = self.wrong.sample.len() >= MIN_SAMPLE && self.wrong.share(&test) >= NEARLY_ALL;
        self.many(test, what, help).filter(|_| holds)
    }

    fn saturation(&self) -> Option<Clue> {
        let span = 2_f64.powi(8 * self.element.size() as i32);
        let [low, high] = match Number::from_integer(self.element, -1) {
            _ if self.element.is_float() => return None,
            Some(_) => [-span / 2.0, span / 2.0 - 1.0],
            None => [0.0, span - 1.0],
        };
        let is_limit = |value: f64| value == low || value == high;
        let wraps = format!(
            "should have been {high} or {low}: the reference saturates, and the kernel does not"
        );
        let clips =
            format!("are {high} or {low}: the kernel saturates where the reference does not");
        let shift = "check the kernel's shift and its saturation mode";
        // For an unsigned type, 0 is a common value as well as a limit.
        let wrapped = |it: &Pair| is_limit(it.expected) && (it.actual - it.expected).abs() > 1.0;
        (self
            .many(wrapped, &wraps, Some(SATURATE))
            .filter(|_| self.wrong.share(wrapped) >= NEARLY_ALL))
        .or_else(|| self.nearly_all(|it| is_limit(it.actual), &clips, Some(shift)))
    }

    fn constant(&self) -> Option<Clue> {
        let (actual, expected) = (self.median(|it| it.actual), self.median(|it| it.expected));
        let unclamped = "the reference seems to clamp or mask values that the kernel does not";
        let wanted = format!("should have been {}", self.shown(expected));
        (self.nearly_all(
            |it| it.actual == actual,
            &format!("are {}", self.shown(actual)),
            None,
        ))
        .or_else(|| self.nearly_all(|it| it.expected == expected, &wanted, Some(unclamped)))
    }

    fn offset(&self) -> Option<Clue> {
        let offset = self.median(|it| it.actual - it.expected);
        let (size, side) = (
            self.shown(offset.abs()),
            if offset > 0.0 { "high" } else { "low" },
        );
        let is_float = self.element.is_float();
        let slack = if is_float { 0.1 * offset.abs() } else { 0.0 };
        let has_it = |it: &Pair| (it.actual - it.expected - offset).abs() <= slack;
        let is_off_by_one = |it: &Pair| !is_float && (it.actual - it.expected).abs() == 1.0;
        let help = (!is_float && offset == -1.0).then_some(FLOOR);
        (self.nearly_all(has_it, &format!("are {size} too {side}"), help))
            .or_else(|| self.nearly_all(is_off_by_one, "are off by one, either way", Some(FLOOR)))
    }

    fn factor(&self) -> Option<Clue> {
        let factor = self.median(|it| it.actual / it.expected);
        let has_it = |it: &Pair| match (self.element.is_float(), factor * it.expected) {
            (true, scaled) => (it.actual - scaled).abs() <= 0.03 * scaled.abs(),
            (false, scaled) => (it.actual - scaled).abs() <= 1.0 + 0.01 * scaled.abs(),
        };
        // Small integers are within 1 of anything.
        let is_telling = self.element.is_float() || self.median(|it| it.actual.abs()) > 4.0;
        let what = format!("are {} times the expected values", rounded(factor));
        let help = "check the kernel's scale or shift, and how many terms it adds";
        (self.nearly_all(has_it, &what, Some(help)))
            .filter(|_| is_telling && (factor - 1.0).abs() > 0.03)
    }

    /// How far the values follow the reference at all. It is for when nothing better is known.
    pub(super) fn correlation(&self) -> Option<Clue> {
        let sample = &self.wrong.sample;
        let mean =
            |of: &dyn Fn(&Pair) -> f64| sample.iter().map(of).sum::<f64>() / sample.len() as f64;
        let (actual, expected) = (mean(&|it| it.actual), mean(&|it| it.expected));
        let covariance = mean(&|it| (it.actual - actual) * (it.expected - expected));
        let variances =
            mean(&|it| (it.actual - actual).powi(2)) * mean(&|it| (it.expected - expected).powi(2));
        let correlation = covariance / variances.sqrt();
        let (what, help) = match correlation.abs() {
            _ if sample.len() < 8 * MIN_SAMPLE => return None,
            ..0.3 => (
                "have nothing to do with the reference, as when a kernel gets its input in another layout",
                LAYOUT,
            ),
            0.3..0.9 => (
                "follow the reference only in part, as when a sum lacks terms or has wrong ones",
                "compare the kernel's sizes and -D flags with the FIFOs' types",
            ),
            0.9.. if correlation < 0.0 => (
                "fall where the reference rises",
                "look for a wrong sign, or for operands in the wrong order",
            ),
            0.9.. => (
                "follow the reference closely, but differ by more than rounding",
                "look for a missing step, such as a scale, a bias or an activation",
            ),
            _ => return None,
        };
        Some(Clue::new(
            format!("the wrong values {what} (correlation {correlation:.2})"),
            help,
        ))
    }

    fn median(&self, of: impl Fn(&Pair) -> f64) -> f64 {
        let values = self.wrong.sample.iter().map(of);
        let mut values: Vec<_> = values.filter(|it| it.is_finite()).collect();
        values.sort_by(f64::total_cmp);
        values.get(values.len() / 2).copied().unwrap_or(f64::NAN)
    }

    fn shown(&self, value: f64) -> String {
        if self.element.is_float() {
            rounded(value)
        } else {
            value.to_string()
        }
    }
}
