//! Programs from the tree that .ci/xrt unpacks, and a host program on its XRT.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use crate::mock::compile;

pub const LIBRARIES: &str = "usr/lib/x86_64-linux-gnu";
pub const LOADER: &str = "usr/lib/x86_64-linux-gnu/ld-linux-x86-64.so.2";

pub fn root() -> Option<PathBuf> {
    std::env::var_os("NPU_BUILD_XRT").map(Into::into)
}

/// host.cc, which runs on the tree's own C library.
pub fn command(root: &Path) -> Command {
    static PROGRAM: OnceLock<PathBuf> = OnceLock::new();
    Command::new(PROGRAM.get_or_init(|| build(root, "host.cc", "xrt-host")))
}

pub fn build(root: &Path, source: &str, name: &str) -> PathBuf {
    let mut compiler = Command::new("c++");
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/runtime/xrt");
    compiler.arg(Path::new(folder).join(source));
    compiler.args([
        "-std=c++17",
        "-O2",
        "-Wl,--allow-shlib-undefined,--disable-new-dtags",
    ]);
    compiler.arg("-idirafter").arg(root.join("usr/include"));
    compiler.arg(root.join(LIBRARIES).join("libxrt_coreutil.so"));
    for (option, path) in [("-rpath", LIBRARIES), ("-dynamic-linker", LOADER)] {
        compiler
            .args(["-Xlinker", option, "-Xlinker"])
            .arg(root.join(path));
    }
    compile(&mut compiler, name)
}
