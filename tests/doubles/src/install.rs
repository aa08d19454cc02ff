//! A virtual environment with the wheels' layout, and XRT's programs beside it.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::failure::Result;
use crate::release::{Driver, Release};

const XRT: &[&str] = &["aiebu-asm"];
const PEANO: &[&str] = &["clang++", "clang", "opt", "llc", "ld.lld", "llvm-ar"];

pub fn install(home: &Path, release: Release) -> Result {
    let site = home.join("venv/lib/python3.12/site-packages");
    for folder in [
        home.join("venv/bin"),
        site.join(format!("mlir_aie-{release}.dist-info")),
        site.join(format!("llvm_aie-{}.dist-info", release.peano())),
    ] {
        fs::create_dir_all(folder)?;
    }
    for empty in [
        home.join("venv/pyvenv.cfg"),
        site.join("mlir_aie/include/aie_api/aie.hpp"),
        site.join("llvm-aie/lib/aie2p-none-unknown-elf/libc.a"),
    ] {
        write(&empty, "")?;
    }

    let aiecc = match release.driver() {
        Driver::Python => "aiecc.py",
        Driver::Native | Driver::Graph => "aiecc",
    };
    let mlir_aie = [aiecc, "aie-translate", "llvm-objcopy"];
    let script = script(home, release)?;
    for (folder, tools) in [
        (home.join("xrt"), XRT),
        (site.join("llvm-aie/bin"), PEANO),
        (site.join("mlir_aie/bin"), &mlir_aie),
    ] {
        for file in tools.iter().map(|tool| folder.join(tool)) {
            write(&file, &script)?;
            fs::set_permissions(file, Permissions::from_mode(0o755))?;
        }
    }
    Ok(())
}

/// Every tool is this script, which is small enough to be hashed, copied and edited freely.
fn script(home: &Path, release: Release) -> Result<String> {
    let (program, home) = (quoted(&std::env::current_exe()?)?, quoted(home)?);
    Ok(format!(
        "#!/bin/sh\nexec {program} start {home} {release} \"$0\" \"$@\"\n"
    ))
}

fn quoted(path: &Path) -> Result<String> {
    Ok(shlex::try_quote(&path.to_string_lossy())?.into())
}

fn write(file: &Path, text: &str) -> Result {
    fs::create_dir_all(file.parent().expect("it is within the home"))?;
    Ok(fs::write(file, text)?)
}
