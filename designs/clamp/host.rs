use fastrand::Rng;
use npu_build::{Program, Session};

use super::{Checked, Result};

const LEN: usize = 8192;

pub fn run(session: &Session, program: &Program, rng: &mut Rng) -> Result<Checked> {
    let values: Vec<_> = (0..LEN).map(|_| rng.i32(-1000..1000)).collect();
    let x = session.upload(&values)?;
    let (mut bounds, mut y) = (session.alloc::<i32>(2)?, session.alloc::<i32>(LEN)?);

    let (mut actual, mut expected) = (Vec::new(), Vec::new());
    for (low, high) in [(0, 255), (rng.i32(-900..0), rng.i32(0..900))] {
        bounds.upload(0, &[low, high])?;
        program.run((&bounds, &x, &mut y))?;
        actual.extend_from_slice(y.read()?);
        expected.extend(values.iter().map(|&x| x.clamp(low, high)));
    }
    Checked::exactly(&actual, &expected)
}
