//! Comparing and describing 100 million elements, against a tenth as many and against their size.

mod common;

use std::time::Duration;

use common::{Target, compare, median, row, time};
use nix::sys::resource::{UsageWho, getrusage};
use npu_build::Tolerance;

const COLUMNS: usize = 10_000;

/// Bytes are the worst case for memory. No guess fits unrelated ones, so all guesses are tried.
fn unrelated(rows: usize) -> [Vec<i8>; 2] {
    let mut random = fastrand::Rng::with_seed(0);
    [(); 2].map(|()| (0..rows * COLUMNS).map(|_| random.i8(..)).collect())
}

fn describe([actual, expected]: &[Vec<i8>; 2]) -> Duration {
    let shape = [actual.len() / COLUMNS, COLUMNS].map(|it| it as u64);
    median((0..3).map(|_| {
        time(|| {
            let findings = Tolerance::default()
                .compare_as(actual, expected, &shape)
                .findings("y");
            assert!(findings[0].to_string().contains("nothing to do with"));
        })
    }))
}

fn peak_bytes() -> f64 {
    getrusage(UsageWho::RUSAGE_SELF).unwrap().max_rss() as f64 * 1024.0
}

fn main() {
    let large = unrelated(10_000);
    let before = peak_bytes();
    let time = describe(&large);
    let (more, data) = (peak_bytes() - before, 2.0 * large[0].len() as f64);
    compare(
        "100 million wrong elements / 10 million",
        time,
        describe(&unrelated(1_000)),
        Target::AtMost(11.0),
    );
    let figures = format!("{:.1} MB / {:.0} MB", more / 1e6, data / 1e6);
    row(
        "memory for that / the data's",
        &figures,
        more / data,
        Target::AtMost(0.1),
    );
}
