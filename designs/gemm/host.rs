use fastrand::Rng;
use npu_build::{Program, Session};

use super::{Checked, Result};

const M: usize = 128;
const K: usize = 256;
const N: usize = 96;

pub fn run(session: &Session, program: &Program, rng: &mut Rng) -> Result<Checked> {
    let a: Vec<_> = (0..M * K).map(|_| rng.i8(..)).collect();
    let b: Vec<_> = (0..K * N).map(|_| rng.i8(..)).collect();
    let mut c = session.alloc::<i32>(M * N)?;
    program.run((&session.upload(&a)?, &session.upload(&b)?, &mut c))?;

    let dot = |row: usize, column: usize| {
        let product = |k: usize| i32::from(a[row * K + k]) * i32::from(b[k * N + column]);
        (0..K).map(product).sum()
    };
    let expected: Vec<i32> = (0..M * N).map(|i| dot(i / N, i % N)).collect();
    Checked::exactly(c.read()?, &expected)
}
