//! The flags that `build`, `run` and `check` share.

mod design;
mod project;
mod sources;
mod tools;

pub(super) use design::DesignOptions;
pub(super) use project::Chosen;
pub(super) use tools::{LocationOptions, ToolOptions};

use crate::Error;

/// Parses a flag's value. For one that is refused, clap shows the error's advice.
pub(super) fn parsed<T: std::str::FromStr<Err = Error>>(value: &str) -> Result<T, String> {
    let advice = |error: Error| error.diagnostics()[0].help.concat();
    value.parse().map_err(advice)
}
