//! Compiles the shader to SPIR-V.

use std::path::Path;
use std::process::Command;

const SHADER: &str = "src/invert.comp";

fn main() {
    println!("cargo::rerun-if-changed={SHADER}");
    let output = Path::new(&std::env::var_os("OUT_DIR").expect("Cargo sets it")).join("invert.spv");
    let mut compiler = Command::new("glslangValidator");
    match compiler.args(["-V", SHADER, "-o"]).arg(output).status() {
        Ok(status) if status.success() => {}
        Ok(_) => println!("cargo::error={SHADER} does not compile"),
        Err(cause) => {
            println!("cargo::error=cannot start glslangValidator: {cause}; install glslang-tools")
        }
    }
}
