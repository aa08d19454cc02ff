//! The host's compilers, with the flags that the simulator gives them.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use crate::common::repository;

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
        for file in [file, own_file] {
            let flags = fs::read_to_string(repository("toolchain/sim").join(file)).unwrap();
            command.args(flags.lines().filter(|line| line.starts_with('-')));
        }
        let include = repository("toolchain/sim/include");
        command.arg("-I").arg(&include);
        command.arg("-idirafter").arg(include.join("aie_kernels"));
        command.env("LC_ALL", "C");
        command
    }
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
