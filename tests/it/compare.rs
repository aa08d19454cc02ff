//! What a comparison says that the wrong elements have in common.

use npu_build::{Element, Tolerance, bf16};

const ROWS: usize = 48;
const COLUMNS: usize = 64;

fn integers() -> Vec<i16> {
    let mut random = fastrand::Rng::with_seed(1);
    (0..ROWS * COLUMNS)
        .map(|_| random.i16(-5000..5000))
        .collect()
}

fn floats(values: &[i16], scale: f32) -> Vec<bf16> {
    values
        .iter()
        .map(|&it| bf16::from_f32(f32::from(it) * scale))
        .collect()
}

fn report<T: Element>(actual: &[T], expected: &[T], tolerance: Tolerance) -> String {
    let comparison = tolerance.compare_as(actual, expected, &[ROWS as u64, COLUMNS as u64]);
    comparison.findings("y")[0].to_string()
}

/// The output whose element at each row and column `element` makes of the reference.
fn output(element: impl Fn(&dyn Fn(usize, usize) -> i16, usize, usize) -> i16) -> Vec<i16> {
    let expected = integers();
    let at = |row: usize, column: usize| expected[(row * COLUMNS + column) % expected.len()];
    (0..expected.len())
        .map(|it| element(&at, it / COLUMNS, it % COLUMNS))
        .collect()
}

/// It must hold for integers, and for floats that are a little off throughout.
#[track_caller]
fn assert_says(actual: &[i16], texts: &[&str]) {
    let expected = integers();
    let loose = Tolerance::default().rtol(0.02);
    let of_floats = report(&floats(actual, 1.004), &floats(&expected, 1.0), loose);
    for said in [report(actual, &expected, Tolerance::default()), of_floats] {
        assert!(
            texts.iter().all(|it| said.contains(it)),
            "{texts:?} is not in\n{said}"
        );
        assert!(!said.contains("--rtol"), "{said}");
    }
}

#[test]
fn the_region_is_named_and_drawn() {
    let rows = output(|at, r, c| if r % 16 < 8 { at(r, c) } else { 0 });
    assert_says(
        &rows,
        &["rows 8 to 15 of every 16", "are zero", " 3 ....", " 9 ####"],
    );
    let corner = output(|at, r, c| if r >= 40 && c < 16 { 7 } else { at(r, c) });
    assert_says(
        &corner,
        &["rows 40 to 47, and in columns 0 to 15", "elements are 7"],
    );
    let last = output(|at, r, c| if c % 32 == 31 { 0 } else { at(r, c) });
    assert_says(&last, &["column 31 of every 32"]);
}

#[test]
fn a_rearrangement_is_recognised() {
    let transposed = output(|at, r, c| at((r * COLUMNS + c) % ROWS, (r * COLUMNS + c) / ROWS));
    assert_says(&transposed, &["transposed, as a matrix of 48 by 64"]);
    let tiles = output(|at, r, c| at(r / 8 * 8 + c % 8, c / 8 * 8 + r % 8));
    assert_says(&tiles, &["each tile of 8 by 8 transposed"]);
    let tiled = output(|at, r, c| {
        let place = r % 4 * COLUMNS + c;
        at(r / 4 * 4 + place / 8 % 4, place / 32 * 8 + place % 8)
    });
    assert_says(&tiled, &["runs of 8 elements"]);
    let swapped = output(|at, r, c| at(r, [2, 1, 0, 3][c / 16] * 16 + c % 16));
    assert_says(
        &swapped,
        &["blocks of 16 columns are swapped", "2, 1, 0, 3"],
    );
    assert_says(&output(|at, r, c| at(r, c + 3)), &["3 columns too early"]);
    assert_says(&output(|at, r, c| at(r + ROWS - 1, c)), &["1 row too late"]);

    let mut shuffled = integers();
    fastrand::Rng::with_seed(2).shuffle(&mut shuffled);
    let said = report(&shuffled, &integers(), Tolerance::default());
    assert!(
        said.contains("the right values, in another order"),
        "{said}"
    );
}

#[test]
fn wrong_values_are_related_to_the_right_ones() {
    assert_says(
        &output(|at, r, c| 2 * at(r, c)),
        &["times the expected values"],
    );
    assert_says(&output(|at, r, c| at(r, c) + 1000), &["too high"]);
    assert_says(
        &output(|at, r, c| at(r, c) + at(r + 7, c * 3)),
        &["only in part"],
    );
    assert_says(
        &output(|at, r, c| at(r, c).wrapping_mul(12345) % 5000),
        &["nothing to do with"],
    );

    let wrapped: Vec<_> = integers().iter().map(|it| (it / 20) as i8).collect();
    let saturated: Vec<_> = integers()
        .iter()
        .map(|it| (it / 20).clamp(-128, 127) as i8)
        .collect();
    let said = report(&wrapped, &saturated, Tolerance::default());
    assert!(
        said.contains("should have been 127 or -128") && said.contains("set_saturation"),
        "{said}"
    );
}

#[test]
fn only_rounding_gets_advice_about_the_tolerance() {
    let said = report(
        &floats(&integers(), 1.02),
        &floats(&integers(), 1.0),
        Tolerance::default(),
    );
    assert!(
        said.contains("look like rounding") && !said.contains("where they are"),
        "{said}"
    );
}

#[test]
fn a_missing_infinity_is_not_put_down_to_rounding() {
    let said = report(&[1.0, 2.0], &[1.0, f32::INFINITY], Tolerance::default());
    assert!(
        said.contains("y[1] is 2") && !said.contains("rounding"),
        "{said}"
    );
}

#[test]
fn no_guess_fits_data_of_few_values_by_chance() {
    for seed in 0..20 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut bits = || Vec::from_iter((0..64).map(|_| random.i32(1..3)));
        let said = Tolerance::default().compare(&bits(), &bits()).findings("y")[0].to_string();
        assert!(
            !["transposed", "swapped", "shifted"]
                .iter()
                .any(|it| said.contains(it)),
            "{said}"
        );
    }
}

#[test]
fn an_output_can_be_judged_as_a_whole() {
    let (actual, expected) = ([3.0_f32, 4.5], [3.0, 4.0]);
    let comparison = Tolerance::default().compare(&actual, &expected);
    assert_eq!(comparison.relative_l2(), Some(0.1));
    assert!((comparison.cosine().unwrap() - 27.0 / (5.0 * 29.25_f64.sqrt())).abs() < 1e-12);

    let passes = |tolerance: Tolerance| tolerance.compare(&actual, &expected).passed();
    let any = Tolerance::default();
    assert!(passes(any.relative_l2(0.11)) && passes(any.cosine(0.99)));
    assert!(!passes(any.relative_l2(0.09)) && !passes(any.cosine(0.999)));
    assert!(!passes(any.cosine(0.99).atol(0.1)) && !passes(any.cosine(0.999).atol(1.0)));
    assert!(!any.cosine(0.0).compare(&[f32::NAN], &[1.0]).passed());
}

#[test]
fn a_ramp_with_another_constant_is_not_shifted_and_one_that_falls_has_the_wrong_sign() {
    let ramp = |from: i32, step: i32| Vec::from_iter((0..4096).map(|it| from + step * it));
    let said = |actual: Vec<i32>| {
        let comparison = Tolerance::default().compare(&actual, &ramp(1, 1));
        comparison.findings("y")[0].to_string()
    };
    let raised = said(ramp(7, 1));
    assert!(
        raised.contains("6 too high") && !raised.contains("shifted"),
        "{raised}"
    );
    let falling = said(ramp(-9000, -1));
    assert!(falling.contains("wrong sign"), "{falling}");
}
