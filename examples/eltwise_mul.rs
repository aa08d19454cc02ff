//! Multiplies two bf16 vectors with designs/eltwise_mul, and checks the products on the CPU.
//!
//! It runs on an NPU if there is one, and otherwise on the simulator.

use std::path::Path;

use npu_build::{Design, Generation, Result, Session, Toolchain, bf16};

const LEN: usize = 65_536;

fn main() -> Result<()> {
    let session = Session::auto()?;
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("designs/eltwise_mul");
    let mut design = Design::open(folder.join("design.mlir"))?.kernel(folder.join("mul.cc"));
    if !session.fits(Generation::Npu2.device()) {
        design = design.device(Generation::Npu1.device());
    }
    let program = session.load(&Toolchain::from_env().build(&design, session.target())?)?;

    let wave = |step: f32| (0..LEN).map(move |i| bf16::from_f32((i as f32 * step).sin()));
    let (xs, ys): (Vec<_>, Vec<_>) = wave(0.01).zip(wave(0.37)).unzip();
    let (a, b) = (session.upload(&xs)?, session.upload(&ys)?);
    let mut c = session.alloc::<bf16>(LEN)?;
    program.run((&a, &b, &mut c))?;

    for (i, &product) in c.read()?.iter().enumerate() {
        assert_eq!(product, xs[i] * ys[i], "element {i}");
    }
    println!("all {LEN} products are right ({:?})", session.target());
    Ok(())
}
