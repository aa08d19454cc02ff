//! compile_commands.json, from which clangd learns how the kernels are compiled.

use std::path::Path;
use std::{env, fs};

use serde_json::{Value, json};

use crate::Result;
use crate::artifact::write_whole;
use crate::build::CompileCommand;

/// Puts `commands` into the folder's database. Its entries for other files, such as CMake's, stay.
pub(super) fn update<'a>(
    folder: &Path,
    commands: impl Iterator<Item = &'a CompileCommand>,
) -> Result<()> {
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
        return Ok(());
    }
    let path = folder.join("compile_commands.json");
    let present = fs::read(&path).unwrap_or_else(|_| b"[]".into());
    let Ok(mut entries) = serde_json::from_slice::<Vec<Value>>(&present) else {
        tracing::warn!(?path, "not a compilation database, and so left alone");
        return Ok(());
    };
    let is_ours = |entry: &Value| ours.iter().any(|it| it["file"] == entry["file"]);
    if entries.iter().filter(|it| is_ours(it)).eq(&ours) {
        return Ok(());
    }
    entries.retain(|entry| !is_ours(entry));
    entries.extend(ours);
    write_whole(&path, format!("{:#}\n", Value::from(entries)).as_bytes())
}
