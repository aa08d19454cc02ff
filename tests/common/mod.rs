//! What the integration tests share.

#![allow(
    dead_code,
    unused_imports,
    reason = "each test program uses its own part"
)]

pub mod corpus;
pub mod doubles;
pub mod project;

use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use tempfile::TempDir;

const SHARED_HEADERS: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/headers");

/// A path within the repository.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// A path within tests/data.
pub fn data(path: &str) -> PathBuf {
    repository("tests/data").join(path)
}

/// The words that start a program so that it can load the XRT of .ci/xrt, which needs a C library
/// of its own.
pub fn xrt_loader() -> [PathBuf; 3] {
    let root = std::env::var_os("NPU_BUILD_XRT").expect("set NPU_BUILD_XRT with .ci/xrt");
    let libraries = Path::new(&root).join("usr/lib/x86_64-linux-gnu");
    [
        libraries.join("ld-linux-x86-64.so.2"),
        "--library-path".into(),
        libraries,
    ]
}

pub fn is_under_exec() -> bool {
    std::env::var_os("NPU_BUILD_EXEC_SOCKET").is_some()
}

#[track_caller]
pub fn wait_until(condition: impl Fn() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(
            start.elapsed() < Duration::from_secs(60),
            "it never happened"
        );
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Copies the contents of one folder into another, with all that is below them.
pub fn copy_folder(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap() {
        let entry = entry.unwrap();
        let (from, to) = (entry.path(), to.join(entry.file_name()));
        if from.is_dir() {
            copy_folder(&from, &to);
        } else {
            fs::copy(from, to).unwrap();
        }
    }
}

/// Writes a shell script that can be started as a program.
pub fn script(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, format!("#!/bin/sh\n{text}\n")).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

/// A folder to work in, with a cache and a home of its own, that sees none of the user's AMD tools.
pub struct Sandbox(TempDir);

impl Sandbox {
    pub fn new() -> Self {
        let sandbox = Self(TempDir::new().unwrap());
        fs::create_dir(sandbox.path("")).unwrap();
        sandbox
    }

    /// A path within the working directory.
    pub fn path(&self, name: &str) -> PathBuf {
        self.outside("project").join(name)
    }

    /// A path beside the working directory, for tools and the like.
    pub fn outside(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    /// Copies the contents of a folder into the working directory.
    pub fn copy(&self, folder: &Path) {
        copy_folder(folder, &self.path(""));
    }

    /// Copies a folder itself into the working directory.
    pub fn copy_folder(&self, folder: &Path) {
        copy_folder(folder, &self.path("").join(folder.file_name().unwrap()));
    }

    /// The `npu-build` program, to be started here.
    pub fn command(&self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_npu-build"));
        command
            .args(arguments)
            .current_dir(self.path(""))
            .env_clear()
            .envs(std::env::var_os("CXX").map(|compiler| ("CXX", compiler)))
            .env("PATH", "/usr/local/bin:/usr/bin:/bin")
            .env("HOME", self.outside("home"))
            .env("NPU_BUILD_CACHE", self.outside("cache"))
            // Parsing the simulator's headers anew would be most of the tests' time.
            .env("NPU_BUILD_HEADER_CACHE", SHARED_HEADERS);
        command
    }

    /// As [`Self::command`], with the real tools that our own environment names.
    pub fn with_real_tools(&self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Command {
        let mut command = self.command(arguments);
        for name in ["MLIR_AIE_INSTALL_DIR", "PEANO_INSTALL_DIR", "PATH"] {
            let value = std::env::var_os(name).unwrap_or_else(|| panic!("set {name}"));
            command.env(name, value);
        }
        command
    }

    /// Runs `test` here under `npu-build exec`, by starting the calling test again.
    pub fn under_exec(&self, test: impl FnOnce()) {
        self.under_exec_through(&[], test);
    }

    /// As [`Self::under_exec`], with some words before the test's program.
    pub fn under_exec_through(&self, prefix: &[PathBuf], test: impl FnOnce()) {
        if is_under_exec() {
            return test();
        }
        let mut again = self.command(["exec", "--backend", "sim", "--"]);
        again.envs(std::env::var_os("NPU_BUILD_XRT").map(|it| ("NPU_BUILD_XRT", it)));
        again.args(prefix).arg(std::env::current_exe().unwrap());
        again.args([
            std::thread::current().name().unwrap(),
            "--exact",
            "--include-ignored",
            "--nocapture",
        ]);
        Outcome::of(&mut again).succeeds().mentions(&[" 1 passed"]);
    }

    pub fn run(&self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Outcome {
        Outcome::of(&mut self.command(arguments))
    }
}

/// How a program ended.
#[derive(Debug)]
pub struct Outcome {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    pub fn of(command: &mut Command) -> Self {
        let output = command
            .output()
            .unwrap_or_else(|error| panic!("{command:?}: {error}"));
        Self {
            status: output.status.code(),
            stdout: String::from_utf8_lossy(&output.stdout).into(),
            stderr: String::from_utf8_lossy(&output.stderr).into(),
        }
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn succeeds(self) -> Self {
        self.exits(0)
    }

    /// Asserts that each text is on stdout or stderr.
    #[track_caller]
    pub fn mentions(self, texts: &[&str]) -> Self {
        let all = format!("{}{}", self.stdout, self.stderr);
        for text in texts {
            assert!(all.contains(text), "no `{text}` in:\n{all}");
        }
        self
    }

    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }
}
