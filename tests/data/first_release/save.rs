//! Builds the project for the simulator and saves it in a folder. make.sh runs this with release 0.1.0.

use npu_build::{Design, Kernel, Result, Target, Toolchain};

fn main() -> Result<()> {
    let kernel = Kernel::new("scale.cc")
        .include("include")
        .define("OFFSET", 1);
    let design = Design::open("design.mlir")?.kernel(kernel);
    let artifact = Toolchain::from_env().build(&design, Target::Simulator)?;
    artifact.save(std::env::args().nth(1).expect("a folder"))?;
    Ok(())
}
