//! Strict doubles of aiecc and Peano, laid out as the wheels are.
//!
//! They refuse the flags and spellings that the real releases refuse, link by name, and record
//! every start. What they make is well formed and depends on every input, but computes nothing.
//! Kernels go through the host's g++, with an empty `<aie_api/aie.hpp>`.
//!
//! This is the tests' side. The tools themselves are in tests/doubles.

mod engine;
mod executable;

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{Outcome, Sandbox, repository};
#[allow(unused_imports, reason = "each test program uses its own part")]
pub use engine::Engine;
pub use executable::{build_example, executable};

/// One release for each of aiecc's command lines, and the first without `subview.access`.
pub const RELEASES: [&str; 5] = ["1.2.0", "1.3.4", "1.4.0", "1.4.2", "1.4.4"];

/// A design with one core, which calls `scale` in `scale.o`. Every release takes or respells it.
pub const SCALE_DESIGN: &str = include_str!("scale.mlir");
pub const SCALE_KERNEL: &str = "extern \"C\" void scale(int *in, int *out) {\n  \
                                for (int i = 0; i < 64; i++) out[i] = 3 * in[i];\n}\n";

pub struct Doubles {
    home: PathBuf,
}

/// One start of a tool.
#[derive(Clone, Debug)]
pub struct Start {
    /// Such as `aiecc`, `clang++`, `llvm-ar` or `llvm-objcopy`.
    pub tool: String,
    pub arguments: Vec<String>,
    pub folder: PathBuf,
}

impl Start {
    pub fn has(&self, argument: &str) -> bool {
        self.arguments.iter().any(|given| given == argument)
    }
}

impl Doubles {
    /// The release that takes the samples and `SCALE_DESIGN` as they are spelled.
    pub fn new(sandbox: &Sandbox) -> Self {
        Self::of_release(sandbox, "1.4.2")
    }

    pub fn of_release(sandbox: &Sandbox, release: &str) -> Self {
        Self::at(&sandbox.outside(&format!("tools-{release}")), release)
    }

    pub fn at(home: &Path, release: &str) -> Self {
        let mut install = Command::new(executable());
        Outcome::of(install.arg("install").arg(home).arg(release)).succeeds();
        Self { home: home.into() }
    }

    pub fn venv(&self) -> PathBuf {
        self.home.join("venv")
    }

    pub fn mlir_aie(&self) -> PathBuf {
        self.venv().join("lib/python3.12/site-packages/mlir_aie")
    }

    pub fn peano(&self) -> PathBuf {
        self.mlir_aie().with_file_name("llvm-aie")
    }

    /// A tool's file. Bytes appended to it change what it makes.
    pub fn tool(&self, name: &str) -> PathBuf {
        let bins = [self.mlir_aie(), self.peano()].map(|root| root.join("bin"));
        let folders = bins.into_iter().chain([self.home.join("xrt")]);
        let mut files = folders.flat_map(|bin| [bin.join(name), bin.join(format!("{name}.py"))]);
        files.find(|file| file.exists()).expect("no such double")
    }

    /// Packs them as wheels into `folder`. It takes Python.
    pub fn pack_wheels(&self, folder: &Path) {
        let mut packing = Command::new("python3");
        packing.arg(repository("tests/common/doubles/wheels.py"));
        Outcome::of(packing.arg(self.mlir_aie().parent().unwrap()).arg(folder)).succeeds();
    }

    /// A `PATH` with `aiebu-asm` on it.
    pub fn search_path(&self) -> String {
        format!("{}/xrt:/usr/local/bin:/usr/bin:/bin", self.home.display())
    }

    /// The `npu-build` program, with these tools in its active virtual environment.
    pub fn command(
        &self,
        sandbox: &Sandbox,
        arguments: impl IntoIterator<Item: AsRef<OsStr>>,
    ) -> Command {
        let mut command = sandbox.command(arguments);
        let temporary = sandbox.outside("tmp");
        fs::create_dir_all(&temporary).unwrap();
        command.env("VIRTUAL_ENV", self.venv());
        command.env("PATH", self.search_path());
        command.env("TMPDIR", temporary);
        command
    }

    pub fn run(
        &self,
        sandbox: &Sandbox,
        arguments: impl IntoIterator<Item: AsRef<OsStr>>,
    ) -> Outcome {
        Outcome::of(&mut self.command(sandbox, arguments))
    }

    /// Runs a shell script, with the tool's arguments, before each start. Its failure is the tool's.
    pub fn before(&self, tool: &str, script: &str) {
        fs::write(self.home.join(format!("before-{tool}")), script).unwrap();
    }

    /// The same, once the tool has written its outputs.
    pub fn after(&self, tool: &str, script: &str) {
        fs::write(self.home.join(format!("after-{tool}")), script).unwrap();
    }

    /// The starts since this was last asked, `aiecc --help` included.
    pub fn take_starts(&self) -> Vec<Start> {
        let file = self.home.join("starts");
        let lines = fs::read_to_string(&file).unwrap_or_default();
        fs::write(file, "").unwrap();
        let start = |line| {
            let (tool, arguments, folder) = serde_json::from_str(line).unwrap();
            Start {
                tool,
                arguments,
                folder,
            }
        };
        lines.lines().map(start).collect()
    }

    /// The names of the tools that have done work since this was last asked, sorted.
    pub fn take_tools(&self) -> Vec<String> {
        let working = self.take_starts().into_iter().filter(|s| !s.has("--help"));
        let mut tools: Vec<_> = working.map(|start| start.tool).collect();
        tools.sort();
        tools
    }
}
