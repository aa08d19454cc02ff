//! Whatever a sequence does, a buffer that was passed as `&` never changes.

use std::fs;

use npu_build::{ControlCode, Design, Instruction, Program, Result, Session, Target, Toolchain};

use crate::common::data;

fn load(session: &Session, design: &str) -> Result<Program> {
    let toolchain = Toolchain::from_env().no_cache();
    session.load(&toolchain.build(&Design::open(data(design))?, Target::Simulator)?)
}

#[test]
fn a_descriptor_of_an_input_that_is_queued_to_receive() -> Result<()> {
    let session = Session::simulator();
    let program = load(&session, "sim/writes_input.mlir")?;
    let (x, y) = (session.upload(&[1; 16])?, session.upload(&[2; 16])?);
    let (view, mut z) = (x.read()?, session.alloc::<i32>(16)?);
    let error = program.run((&x, &y, &mut z, 16)).unwrap_err();
    assert!(error.to_string().contains("as an input"), "{error}");
    assert_eq!(std::hint::black_box(view), [1; 16]);
    Ok(())
}

#[test]
fn a_descriptor_that_the_run_before_left() -> Result<()> {
    let session = Session::simulator();
    let program = load(&session, "samples/passthrough_npu2/design.mlir")?;
    let (a, mut b) = (session.upload(&[7; 1024])?, session.alloc::<i32>(1024)?);
    program.run((&a, &mut b))?;

    let whole = ControlCode::parse(&fs::read(data("samples/passthrough_npu2/insts.bin")).unwrap())?;
    let mut short = whole.emptied();
    let is_kept = |it: &Instruction| !matches!(it, Instruction::BlockWrite { .. });
    short.extend(whole.instructions().filter(is_kept));
    let c = session.alloc::<i32>(1024)?;
    let view = c.read()?;
    let outcome = program.variant(short).and_then(|it| it.run((&a, &c)));
    assert!(outcome.is_err());
    assert_eq!(std::hint::black_box(view), [0; 1024]);
    Ok(())
}
