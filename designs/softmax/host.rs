use fastrand::Rng;
use npu_build::{Program, Session, bf16};

use super::{Checked, Result};

const ROWS: usize = 64;
const WIDTH: usize = 256;
/// A value is rounded to bf16 twice, by up to 0.4% each time.
const TOLERANCE: f64 = 0.01;

pub fn run(session: &Session, program: &Program, rng: &mut Rng) -> Result<Checked> {
    let random = |_| bf16::from_f32(16.0 * rng.f32() - 8.0);
    let x: Vec<_> = (0..ROWS * WIDTH).map(random).collect();
    let mut y = session.alloc::<bf16>(ROWS * WIDTH)?;
    program.run((&session.upload(&x)?, &mut y))?;

    let mut expected = Vec::new();
    for row in x.chunks(WIDTH) {
        let powers = row.iter().map(|x| x.to_f64().exp());
        let sum: f64 = powers.clone().sum();
        expected.extend(powers.map(|power| power / sum));
    }
    Checked::within(TOLERANCE, y.read()?, &expected)
}
