//! The checks, and what `inspect` says of a design.

mod cases;
mod causes;
mod certainty;
mod corpus;
mod estimates;
mod findings;
mod inspect;
mod kernels;
mod mutation;
mod options;
mod races;
mod reading;
mod rules;
mod steady_state;
mod support;

const FIFOS: &str = include_str!("../../data/check/fifos.mlir");
const LOCKS: &str = include_str!("../../data/check/locks.mlir");

/// Replaces the first occurrence of each text.
#[track_caller]
fn edited(design: &str, edits: &[(&str, &str)]) -> String {
    edits.iter().fold(design.to_owned(), |text, (from, to)| {
        assert!(text.contains(from), "no `{from}` in the design");
        text.replacen(from, to, 1)
    })
}
