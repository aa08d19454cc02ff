use fastrand::Rng;
use npu_build::{Program, Session};

use super::{Checked, Result};

const LEN: usize = 16_384;

pub fn run(session: &Session, program: &Program, rng: &mut Rng) -> Result<Checked> {
    let values: Vec<_> = (0..LEN).map(|_| rng.i32(..)).collect();
    let mut sum = session.alloc::<i32>(1)?;
    program.run((&session.upload(&values)?, &mut sum))?;

    let expected = values.into_iter().fold(0, i32::wrapping_add);
    Checked::exactly(sum.read()?, &[expected])
}
