//! The host's compilers, with the flags that the simulator gives them.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use crate::common::{Outcome, Sandbox, repository};

pub const AIE2: &str = "-D__AIEARCH__=20";
pub const AIE2P: &str = "-D__AIEARCH__=21";

#[derive(Clone, Copy, Debug)]
pub enum Compiler {
    Gcc,
    Clang,
}

impl Compiler {
    /// For C++. The caller names the architecture and includes the [`prelude`].
    pub fn cxx(self) -> Command {
        self.with_flags("cxxflags.txt")
    }

    pub fn c(self) -> Command {
        let mut command = self.with_flags("cflags.txt");
        command.arg("-xc");
        command
    }

    /// Makes `command` compile with the checks on memory, and link their run-time half.
    pub fn add_checks_on_memory(self, command: &mut Command, sandbox: &Sandbox) {
        let object = sandbox.path("sanitizer.o");
        let mut compile = self.c();
        compile
            .args(["-fno-builtin", "-fno-sanitize=all", "-c", "-o"])
            .arg(&object);
        Outcome::of(compile.arg(repository("toolchain/sim/sanitizer.c"))).succeeds();
        command.args(flags_in(match self {
            Self::Gcc => "gcc-sanitize-flags.txt",
            Self::Clang => "clang-sanitize-flags.txt",
        }));
        command
            .arg(object)
            .arg("-Wl,--wrap=memcpy,--wrap=memmove,--wrap=memset");
    }

    /// What follows a header's name in that of its precompiled form.
    pub fn precompiled_extension(self) -> &'static str {
        match self {
            Self::Gcc => "gch",
            Self::Clang => "pch",
        }
    }

    pub fn program(self) -> PathBuf {
        match self {
            Self::Gcc => "g++".into(),
            Self::Clang => clang(),
        }
    }

    fn with_flags(self, file: &str) -> Command {
        let own_file = match self {
            Self::Gcc => "gcc-flags.txt",
            Self::Clang => "clang-flags.txt",
        };
        let mut command = Command::new(self.program());
        command.args(flags_in(file)).args(flags_in(own_file));
        let include = repository("toolchain/sim/include");
        command.arg("-I").arg(&include);
        command.arg("-idirafter").arg(include.join("aie_kernels"));
        command.env("LC_ALL", "C");
        command
    }
}

fn flags_in(file: &str) -> Vec<String> {
    let text = fs::read_to_string(repository("toolchain/sim").join(file)).unwrap();
    let flags = text.lines().filter(|line| line.starts_with('-'));
    flags.map(String::from).collect()
}

pub fn prelude() -> PathBuf {
    repository("toolchain/sim/include/npu_sim/prelude.h")
}

/// Debian's packages put the version in the name.
fn clang() -> PathBuf {
    let versioned = (16..30).rev().map(|version| format!("clang++-{version}"));
    let mut names = std::iter::once("clang++".to_owned()).chain(versioned);
    names
        .find_map(|name| which::which(name).ok())
        .expect("install clang 16 or later")
}
