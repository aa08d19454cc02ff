use fastrand::Rng;
use npu_build::{Program, Session, bf16};

use super::{Checked, Result};

const LEN: usize = 65_536;

pub fn run(session: &Session, program: &Program, rng: &mut Rng) -> Result<Checked> {
    let mut random = || bf16::from_f32(8.0 * rng.f32() - 4.0);
    let (a, b): (Vec<_>, Vec<_>) = (0..LEN).map(|_| (random(), random())).unzip();
    let mut c = session.alloc::<bf16>(LEN)?;
    program.run((&session.upload(&a)?, &session.upload(&b)?, &mut c))?;

    let products: Vec<_> = a.iter().zip(&b).map(|(a, b)| a * b).collect();
    Checked::exactly(c.read()?, &products)
}
