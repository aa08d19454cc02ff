use fastrand::Rng;
use npu_build::{Program, Session};

use super::{Checked, Result};

const ROWS: usize = 64;
const WIDTH: usize = 256;
const WEIGHTS: [u32; 3] = [1, 2, 1];

pub fn run(session: &Session, program: &Program, rng: &mut Rng) -> Result<Checked> {
    let image: Vec<_> = (0..(ROWS + 2) * WIDTH).map(|_| rng.u8(..)).collect();
    let mut blurred = session.alloc::<u8>(ROWS * WIDTH)?;
    program.run((&session.upload(&image)?, &mut blurred))?;

    let pixel = |y: usize, x: usize| {
        let mut sum = 0;
        for (dy, down) in WEIGHTS.iter().enumerate() {
            for (dx, across) in WEIGHTS.iter().enumerate() {
                let column = (x + dx).clamp(1, WIDTH) - 1;
                sum += down * across * u32::from(image[(y + dy) * WIDTH + column]);
            }
        }
        ((sum + 8) / 16) as u8
    };
    let expected: Vec<_> = (0..ROWS * WIDTH)
        .map(|i| pixel(i / WIDTH, i % WIDTH))
        .collect();
    Checked::exactly(blurred.read()?, &expected)
}
