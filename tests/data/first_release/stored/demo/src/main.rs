use npu_build::{Result, Session};

// A module with a typed field for each argument of design.mlir's runtime sequence.
npu_build::include_design!(demo);
use self::demo::{Args, X_LEN, Y_LEN, load};

fn transform(session: &Session, values: &[i32]) -> Result<Vec<i32>> {
    let program = load(session)?;
    let x = session.upload(values)?;
    let mut y = session.alloc(Y_LEN)?;
    program.run(Args { x: &x, y: &mut y })?;
    Ok(y.read()?.to_vec())
}

fn main() -> Result<()> {
    // An NPU if there is one, and otherwise the simulator.
    let session = Session::auto()?;
    let x: Vec<i32> = (0..).take(X_LEN).collect();
    let y = transform(&session, &x)?;
    println!("{:?} -> {:?} ({})", &x[..4], &y[..4], session.target());
    Ok(())
}

#[test]
fn the_kernel_agrees_with_the_cpu() -> Result<()> {
    let x: Vec<i32> = (-100..).take(X_LEN).collect();
    let y = transform(&Session::auto()?, &x)?;
    for (x, y) in x.into_iter().zip(y) {
        // Change this along with kernel.cc.
        assert_eq!(y, x + 1, "for x = {x}");
    }
    Ok(())
}
