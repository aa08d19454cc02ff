//! Under `npu-build exec`, some variables lead to its drop-ins. The search looks past those.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

/// Names the folder that holds them.
pub(crate) const FOLDER: &str = "NPU_BUILD_DROP_INS";
/// The variables that `exec` replaces, each with the one that keeps what it was.
pub(crate) const SAVED: [(&str, &str); 2] = [
    ("AIECC_PATH", "NPU_BUILD_REAL_AIECC"),
    ("PEANO_INSTALL_DIR", "NPU_BUILD_REAL_PEANO"),
];

pub(crate) fn folder() -> Option<PathBuf> {
    std::env::var_os(FOLDER).map(Into::into)
}

/// The value that a variable would have without the drop-ins.
pub(super) fn look_past(name: &str, value: OsString) -> Option<OsString> {
    let Some(folder) = folder() else {
        return Some(value);
    };
    if name == "PATH" {
        let others = std::env::split_paths(&value).filter(|it| !it.starts_with(&folder));
        return std::env::join_paths(others).ok();
    }
    if !Path::new(&value).starts_with(folder) {
        return Some(value);
    }
    let (_, saved) = SAVED.iter().find(|it| it.0 == name)?;
    std::env::var_os(saved).filter(|it| !it.is_empty())
}
