//! compile_commands.json, from which clangd learns how the kernels are compiled.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use serde_json::{Value, json};

use crate::build::CompileCommand;

/// The path and the new text of the folder's database, if `commands` change it. Its entries for
/// other files, such as CMake's, stay.
pub(super) fn updated<'a>(
    folder: &Path,
    commands: impl Iterator<Item = &'a CompileCommand>,
) -> Option<(PathBuf, String)> {
    let here = env::current_dir().unwrap_or_default();
    let entry = |CompileCommand { source, command }: &CompileCommand| {
        json!({
            "directory": command.folder.as_ref().unwrap_or(&here).to_string_lossy(),
            "file": source.to_string_lossy(),
            "arguments": command.words().map(|it| it.to_string_lossy()).collect::<Vec<_>>(),
        })
    };
    let ours: Vec<_> = commands.map(entry).collect();
    if ours.is_empty() {
        return None;
    }
    let path = folder.join("compile_commands.json");
    let present = match fs::read(&path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => b"[]".into(),
        present => present.unwrap_or_default(),
    };
    let Ok(mut entries) = serde_json::from_slice::<Vec<Value>>(&present) else {
        tracing::warn!(?path, "not a compilation database, and so left alone");
        return None;
    };
    let is_ours = |entry: &Value| ours.iter().any(|it| it["file"] == entry["file"]);
    if entries.iter().filter(|it| is_ours(it)).eq(&ours) {
        return None;
    }
    entries.retain(|entry| !is_ours(entry));
    entries.extend(ours);
    Some((path, format!("{:#}\n", Value::from(entries))))
}
