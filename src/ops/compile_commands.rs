//! compile_commands.json, from which clangd learns how the kernels are compiled.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use serde_json::{Value, json};

use super::design_options::DesignOptions;
use super::output_files::FileGuard;
use super::subject::named_device;
use crate::build::CompileCommand;
use crate::tools::host::INSTALLED_HEADERS;
use crate::{Device, Generation, Toolchain};

/// Describes the kernels below the working directory, or the project's, as the simulator reads them.
/// It is a courtesy, so it never fails.
pub(crate) fn describe_for_editors(options: &DesignOptions, toolchain: &Toolchain) {
    let Ok(project) = options.project() else {
        return;
    };
    let root = project.root.join(".").canonicalize().unwrap_or_default();
    let is_within = |path: &Path| path.canonicalize().is_ok_and(|it| it.starts_with(&root));
    let mut commands = Vec::new();
    for mut design in project.entries.iter().filter_map(|it| it.designs().pop()) {
        design.kernels.retain(|it| is_within(&it.path));
        if !design.kernels.is_empty() {
            let generation = named_device(&design).map_or(Generation::Npu2, Device::generation);
            commands.extend(toolchain.editor_commands(&design, generation));
        }
    }
    if let Some((path, text)) = updated(&project.root.join("build"), commands.iter()) {
        let destination = FileGuard::default().claim(&path);
        let _ = destination.and_then(|it| it.write(|file| file.write_all(text.as_bytes())));
    }
}

/// The path and the new text of the folder's database, if `commands` change it. Its entries for
/// other files, such as CMake's, stay, and the simulator's entry for a file replaces no other kind.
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
    let mut ours: Vec<_> = commands.map(entry).collect();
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
    let is_simulated = |entry: &Value| entry["arguments"].to_string().contains(INSTALLED_HEADERS);
    let has_better = |new: &Value| {
        entries
            .iter()
            .any(|it| it["file"] == new["file"] && !is_simulated(it))
    };
    ours.retain(|it| !(is_simulated(it) && has_better(it)));
    let is_ours = |entry: &Value| ours.iter().any(|it| it["file"] == entry["file"]);
    if entries.iter().filter(|it| is_ours(it)).eq(&ours) {
        return None;
    }
    entries.retain(|entry| !is_ours(entry));
    entries.extend(ours);
    Some((path, format!("{:#}\n", Value::from(entries))))
}
