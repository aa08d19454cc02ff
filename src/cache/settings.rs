//! The cache's environment variables.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;

use super::Size;

pub(super) const FOLDER: &str = "NPU_BUILD_CACHE";
pub(super) const SIZE: &str = "NPU_BUILD_CACHE_SIZE";
pub(super) const REMOTE: &str = "NPU_BUILD_REMOTE_CACHE";
pub(super) const REMOTE_WRITE: &str = "NPU_BUILD_REMOTE_CACHE_WRITE";
pub(super) const REMOTE_TIMEOUT: &str = "NPU_BUILD_REMOTE_CACHE_TIMEOUT";

pub(super) const DEFAULT_SIZE: Size = Size(5 << 30);

fn set(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}

/// A variable's value, unless it is unset or empty.
pub(super) fn text(name: &str) -> Option<String> {
    set(name).map(|value| value.display().to_string())
}

pub(super) fn folder() -> Option<PathBuf> {
    set(FOLDER).map(PathBuf::from).or_else(|| {
        let base = set("XDG_CACHE_HOME").map(PathBuf::from);
        let base = base.filter(|base| base.is_absolute());
        let base = base.or_else(|| Some(env::home_dir()?.join(".cache")))?;
        Some(base.join("npu-build"))
    })
}

pub(super) fn size() -> Result<Size, String> {
    text(SIZE).map_or(Ok(DEFAULT_SIZE), |text| text.parse())
}
