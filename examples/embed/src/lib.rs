//! Sentence embeddings with all-MiniLM-L6-v2, on an NPU or on the simulator.
//!
//! A [`Model`] is the files on the host, and an [`Encoder`] is that model on the array.

mod download;
mod encoder;
mod model;
mod operators;
mod parameters;

pub use encoder::Encoder;
pub use model::Model;

/// The cosine of the angle between two embeddings, which have unit length.
pub fn similarity(one: &[f32], other: &[f32]) -> f32 {
    one.iter().zip(other).map(|(a, b)| a * b).sum()
}
