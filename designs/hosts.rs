//! The designs' host programs, and the comparison that they share.

#[path = "blur/host.rs"]
mod blur;
#[path = "clamp/host.rs"]
mod clamp;
#[path = "eltwise_mul/host.rs"]
mod eltwise_mul;
#[path = "gemm/host.rs"]
mod gemm;
#[path = "passthrough/host.rs"]
mod passthrough;
#[path = "reduce_sum/host.rs"]
mod reduce_sum;
#[path = "softmax/host.rs"]
mod softmax;

use std::fmt;
use std::path::Path;

use fastrand::Rng;
use npu_build::{Design, Generation, Program, Session};

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Runs a loaded design on random inputs, and checks its output.
pub type Host = fn(&Session, &Program, &mut Rng) -> Result<Checked>;

pub const ALL: [(&str, Host); 7] = [
    ("passthrough", passthrough::run),
    ("eltwise_mul", eltwise_mul::run),
    ("reduce_sum", reduce_sum::run),
    ("gemm", gemm::run),
    ("softmax", softmax::run),
    ("blur", blur::run),
    ("clamp", clamp::run),
];

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/designs");

/// The design in the folder `name`.
pub fn design(name: &str, generation: Generation) -> Result<Design> {
    let design = Design::open(Path::new(FOLDER).join(name).join("design.mlir"))?;
    with_kernels(design.named(name).device(generation.device()), name)
}

/// Adds the kernels in the folder `name`.
pub fn with_kernels(mut design: Design, name: &str) -> Result<Design> {
    for entry in Path::new(FOLDER).join(name).read_dir()? {
        let path = entry?.path();
        if path.extension().is_some_and(|it| it == "cc") {
            design = design.kernel(path);
        }
    }
    Ok(design)
}

/// An output that has been found right.
pub struct Checked {
    pub values: Vec<f64>,
    /// How far a value may be from the expected one, as a fraction of that.
    pub tolerance: f64,
}

impl Checked {
    fn exactly<T: Copy + Into<f64>>(actual: &[T], expected: &[T]) -> Result<Self> {
        Self::within(0.0, actual, expected)
    }

    pub fn within(
        tolerance: f64,
        actual: &[impl Copy + Into<f64>],
        expected: &[impl Copy + Into<f64>],
    ) -> Result<Self> {
        assert_eq!(actual.len(), expected.len());
        let values: Vec<f64> = actual.iter().map(|&it| it.into()).collect();
        let expected: Vec<f64> = expected.iter().map(|&it| it.into()).collect();
        let is_right = |i: usize| (values[i] - expected[i]).abs() <= tolerance * expected[i].abs();
        let wrong: Vec<_> = (0..values.len()).filter(|&i| !is_right(i)).collect();
        let Some(&first) = wrong.first() else {
            return Ok(Self { values, tolerance });
        };
        let (count, total) = (wrong.len(), values.len());
        let (value, expected) = (values[first], expected[first]);
        Err(format!("{count} of {total} differ; element {first} is {value}, not {expected}").into())
    }
}

impl fmt::Display for Checked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let count = self.values.len();
        match self.tolerance {
            0.0 => write!(f, "{count} of {count} exact"),
            tolerance => write!(f, "{count} of {count} within {}%", 100.0 * tolerance),
        }
    }
}
