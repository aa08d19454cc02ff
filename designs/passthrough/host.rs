use fastrand::Rng;
use npu_build::{Program, Session};

use super::{Checked, Result};

const LEN: usize = 16_384;

pub fn run(session: &Session, program: &Program, rng: &mut Rng) -> Result<Checked> {
    let words: Vec<_> = (0..LEN).map(|_| rng.i32(..)).collect();
    let mut copy = session.alloc::<i32>(LEN)?;
    program.run((&session.upload(&words)?, &mut copy))?;
    Checked::exactly(copy.read()?, &words)
}
