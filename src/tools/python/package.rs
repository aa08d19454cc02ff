//! The Python that hooks IRON. toolchain/python has it.

use std::path::PathBuf;

use crate::diagnostic::Result;
use crate::os::WorkFolder;

macro_rules! files {
    ($($name:literal),* $(,)?) => {
        [$(($name, include_str!(concat!("../../../toolchain/python/", $name)))),*]
    };
}

const FILES: &[(&str, &str)] = &files![
    "run_script.py",
    "sitecustomize.py",
    "npu_build_iron/__init__.py",
    "npu_build_iron/accesses.py",
    "npu_build_iron/capture.py",
    "npu_build_iron/client.py",
    "npu_build_iron/connection.py",
    "npu_build_iron/files.py",
    "npu_build_iron/hook.py",
    "npu_build_iron/imports.py",
    "npu_build_iron/lines.py",
    "npu_build_iron/memory.py",
    "npu_build_iron/patching.py",
    "npu_build_iron/runtime.py",
    "npu_build_iron/service.py",
];

/// A copy of it on disk.
#[derive(Debug)]
pub(crate) struct HookPackage {
    /// What belongs on `PYTHONPATH`.
    pub folder: PathBuf,
}

impl HookPackage {
    pub fn unpack(work: &WorkFolder) -> Result<Self> {
        for (name, text) in FILES {
            work.write(format!("python/{name}"), text)?;
        }
        let folder = work.path().join("python");
        Ok(Self { folder })
    }

    /// The program that runs a design's script.
    pub(super) fn runner(&self) -> PathBuf {
        self.folder.join("run_script.py")
    }
}
