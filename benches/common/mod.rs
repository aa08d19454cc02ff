//! What the benchmarks share: timing, and rows of ratios against their targets.

#![allow(dead_code, reason = "each benchmark uses its own part")]

use std::time::{Duration, Instant};

/// What a ratio of our figure to a peer's should be.
#[derive(Clone, Copy, Debug)]
pub enum Target {
    AtMost(f64),
    AtLeast(f64),
    /// The row only informs.
    None,
}

pub fn time(work: impl FnOnce()) -> Duration {
    let start = Instant::now();
    work();
    start.elapsed()
}

pub fn median(samples: impl IntoIterator<Item = Duration>) -> Duration {
    let mut samples: Vec<_> = samples.into_iter().collect();
    samples.sort();
    samples[samples.len() / 2]
}

/// The median time of each side. They take turns, so that a busy machine slows both alike.
pub fn race(rounds: usize, mut ours: impl FnMut(), mut peer: impl FnMut()) -> (Duration, Duration) {
    let (ours, peer): (Vec<_>, Vec<_>) = (0..rounds)
        .map(|_| (time(&mut ours), time(&mut peer)))
        .unzip();
    (median(ours), median(peer))
}

/// Prints a row that compares two times. `what` names the work and the peer.
pub fn compare(what: &str, ours: Duration, peer: Duration, target: Target) {
    let figures = format!("{ours:.2?} / {peer:.2?}");
    row(what, &figures, ours.div_duration_f64(peer), target);
}

/// Prints a row for any ratio or count, with the figures that it came from.
pub fn row(what: &str, figures: &str, ratio: f64, target: Target) {
    let verdict = |met| if met { "met" } else { "MISSED" };
    let target = match target {
        Target::AtMost(limit) => format!("at most {limit}: {}", verdict(ratio <= limit)),
        Target::AtLeast(limit) => format!("at least {limit}: {}", verdict(ratio >= limit)),
        Target::None => String::new(),
    };
    println!("{what:<48} {figures:>24} {ratio:>8.3}  {target}");
}

/// Prints a row for a comparison that cannot be made here.
pub fn skip(what: &str, why: &str) {
    println!("{what:<48} skipped: {why}");
}
