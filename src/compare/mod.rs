//! Compares an output with what was expected of it, and says what the wrong elements have in common.

mod comparison;
mod evidence;
mod order;
mod places;
mod report;
mod tolerance;
mod values;
mod wrong;

#[cfg(feature = "cli")]
pub(crate) use comparison::Comparer;
pub use comparison::Comparison;
#[cfg(feature = "cli")]
pub use comparison::compare_bytes;
pub use tolerance::Tolerance;
#[cfg(feature = "cli")]
pub(crate) use values::SENTINEL;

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
