//! The cache's environment variables.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;

pub(super) const FOLDER: &str = "NPU_BUILD_CACHE";
const HEADERS_FOLDER: &str = "NPU_BUILD_HEADER_CACHE";
pub(super) const SIZE: &str = "NPU_BUILD_CACHE_SIZE";
pub(super) const REMOTE: &str = "NPU_BUILD_REMOTE_CACHE";
pub(super) const REMOTE_WRITE: &str = "NPU_BUILD_REMOTE_CACHE_WRITE";
pub(super) const REMOTE_TIMEOUT: &str = "NPU_BUILD_REMOTE_CACHE_TIMEOUT";

pub(super) const DEFAULT_SIZE: u64 = 5 << 30;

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

pub(super) fn headers_folder() -> Option<PathBuf> {
    set(HEADERS_FOLDER).map(PathBuf::from)
}

pub(super) fn size() -> Result<u64, String> {
    text(SIZE).map_or(Ok(DEFAULT_SIZE), |text| parse_size(&text))
}

/// A number of bytes. Every unit is binary, `G` and `GB` too, which `bytesize` reads as decimal.
pub(crate) fn parse_size(text: &str) -> Result<u64, String> {
    let upper = text.trim().to_ascii_uppercase();
    let (number, unit) = upper.split_at(upper.trim_end_matches(char::is_alphabetic).len());
    let prefix = (unit.strip_suffix("IB").or(unit.strip_suffix('B'))).unwrap_or(unit);
    let power = ["", "K", "M", "G", "T"].iter().position(|it| *it == prefix);
    match (number.trim().parse::<f64>(), power) {
        (Ok(it), Some(power)) if it >= 0.0 => Ok((it * (1_u64 << (10 * power)) as f64) as u64),
        _ => Err(format!("`{text}` is not a size, such as `500M` or `5G`")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn units_are_binary_in_any_spelling() {
        for text in ["1536", "1536B", "1.5k", "1.5 KB", " 1.5KiB"] {
            assert_eq!(parse_size(text), Ok(1536), "{text}");
        }
        for text in ["", "G", "-1M", "5X", "nan", "1,5G", "5é"] {
            assert!(parse_size(text).is_err(), "{text}");
        }
    }
}
