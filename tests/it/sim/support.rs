//! Small projects, and data to run them on.

use std::ffi::OsStr;
use std::fs;

use bytemuck::Pod;
use npu_build::bf16;

use crate::common::{Outcome, Sandbox, data};

/// A folder with `design.mlir`, a copy of one in tests/data/sim, and `kernel.cc`.
pub fn project(design: &str, kernel: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("design.mlir", design_text(design));
    sandbox.write("kernel.cc", kernel);
    sandbox
}

pub fn design_text(name: &str) -> String {
    fs::read_to_string(data(&format!("sim/{name}.mlir"))).unwrap()
}

/// The source of one_core.mlir's kernel, with `body` from line 5 on.
pub fn kernel_with(body: &str) -> String {
    let includes = "#include <aie_api/aie.hpp>\n#include <stdio.h>\n#include <stdlib.h>";
    format!("{includes}\nextern \"C\" void kernel(int32_t *in, int32_t *out) {{\n{body}\n}}\n")
}

pub fn one_core(body: &str) -> Sandbox {
    project("one_core", &kernel_with(body))
}

/// A folder with a copy of one in tests/data.
pub fn copy_of(folder: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.copy(&data(folder));
    sandbox
}

impl Sandbox {
    /// `npu-build run` on the simulator, with words that are parted by spaces.
    pub fn simulate(&self, words: &str) -> Outcome {
        self.simulate_with(words.split_whitespace())
    }

    pub fn simulate_with(&self, words: impl IntoIterator<Item: AsRef<OsStr>>) -> Outcome {
        Outcome::of(self.command(["run", "--backend", "sim"]).args(words))
    }

    pub fn write_values<T: Pod>(&self, name: &str, values: &[T]) {
        self.write(name, bytemuck::cast_slice(values));
    }

    pub fn read_values<T: Pod>(&self, name: &str) -> Vec<T> {
        let bytes = self.read(name);
        bytes
            .chunks(size_of::<T>())
            .map(bytemuck::pod_read_unaligned)
            .collect()
    }
}

/// `count` integers from `-limit` up to `limit`.
pub fn integers<T: TryFrom<i64>>(seed: u64, count: usize, limit: i64) -> Vec<T> {
    let mut random = fastrand::Rng::with_seed(seed);
    let values = std::iter::repeat_with(|| T::try_from(random.i64(-limit..limit)).ok());
    values.flatten().take(count).collect()
}

/// `count` numbers from -2 to 2.
pub fn floats(seed: u64, count: usize) -> Vec<bf16> {
    let mut random = fastrand::Rng::with_seed(seed);
    let value = |_| bf16::from_f32(random.f32() * 4.0 - 2.0);
    (0..count).map(value).collect()
}

pub fn each<T: Copy, R>(values: &[T], operation: impl Fn(T) -> R) -> Vec<R> {
    values.iter().copied().map(operation).collect()
}

pub fn pairwise<T: Copy>(a: &[T], b: &[T], operation: impl Fn(T, T) -> T) -> Vec<T> {
    a.iter().zip(b).map(|(&a, &b)| operation(a, b)).collect()
}
