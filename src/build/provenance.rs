//! What an artifact was made from, in a form that can be verified with no tool at hand.

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};

use super::design::Origin;
use super::{Design, Inputs, tidied};
use crate::artifact::{KernelRecord, Provenance, sha256};
use crate::cache::{Cache, Digest, Outcome};
use crate::diagnostic::{Result, Source};

/// Fills in the recipe, the kernels and the project's files.
pub(super) fn record(
    provenance: &mut Provenance,
    design: &Design,
    inputs: &Inputs,
    outcome: &Outcome,
    cache: &Cache,
) -> Result<()> {
    provenance.recipe = match inputs.printed {
        Some(_) => design.recipe(cache)?,
        None => design.recipe_with(&inputs.source, cache)?,
    };
    for kernel in &inputs.kernels {
        provenance.kernels.push(KernelRecord {
            name: kernel.name(),
            defines: kernel.options.defines.iter().cloned().collect(),
        });
    }
    let home = absolute(design.folder());
    let mut folders = vec![home.clone()];
    for kernel in &design.kernels {
        let kernel = design.effective(kernel)?;
        let own = kernel.options.includes.iter().map(|it| &**it);
        folders.extend(own.chain(kernel.path.parent()).map(absolute));
    }
    let loaded = inputs.files_read();
    let loaded = loaded.filter_map(|path| Some((absolute(path), cache.digest(path).ok()?)));
    // Headers come in hundreds, from a few folders.
    let mut ways = HashMap::new();
    let way_to = |folder: &Path| {
        // A project's folder often holds its virtual environment.
        let is_installed = folder.iter().any(|part| part == "site-packages");
        let is_ours = !is_installed && folders.iter().any(|it| folder.starts_with(it));
        is_ours.then(|| relative(&home, folder))
    };
    for (path, digest) in outcome.files_read().chain(loaded) {
        let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else {
            continue;
        };
        let way = ways.entry(folder.as_os_str().to_owned());
        if let Some(way) = way.or_insert_with(|| way_to(folder)) {
            let path = way.join(name).to_string_lossy().into_owned();
            provenance.files.insert(path, digest.to_string());
        }
    }
    Ok(())
}

impl Design {
    /// A digest of the design's file, its kernels and their options, the same in every checkout.
    pub(crate) fn recipe(&self, cache: &Cache) -> Result<String> {
        match &self.origin {
            Origin::File(path) => self.recipe_with(&tidied(Source::read(path)?), cache),
            Origin::Text(source) => self.recipe_with(source, cache),
        }
    }

    fn recipe_with(&self, source: &Source, cache: &Cache) -> Result<String> {
        let home = absolute(self.folder());
        let kernels = self.kernels.iter().map(|kernel| {
            let kernel = self.effective(kernel)?;
            let includes = kernel.options.includes.iter();
            let includes = includes.map(|it| relative(&home, &absolute(it)).display().to_string());
            Ok(serde_json::json!([
                cache.digest(&kernel.path)?.to_string(),
                kernel.options.defines,
                includes.collect::<Vec<_>>(),
                kernel.options.flags_as_written,
                kernel.object,
                kernel.prefix,
                kernel.renames,
            ]))
        });
        let arguments = self.script_arguments.iter().map(|it| it.to_string_lossy());
        let recipe = serde_json::json!([
            Digest::of(source.text()).to_string(),
            arguments.collect::<Vec<_>>(),
            self.options_as_text(),
            kernels.collect::<Result<Vec<_>>>()?,
        ]);
        Ok(sha256(recipe.to_string().as_bytes()))
    }
}

fn absolute(path: &Path) -> PathBuf {
    std::path::absolute(Path::new(".").join(path)).unwrap_or_else(|_| path.to_owned())
}

/// The way from the folder `from` to `to`, going by their names alone.
fn relative(from: &Path, to: &Path) -> PathBuf {
    let [from, to] = [from, to].map(|path| {
        let mut parts = Vec::new();
        for part in path.components() {
            match part {
                Component::ParentDir => drop(parts.pop()),
                _ => parts.push(part),
            }
        }
        parts
    });
    let shared = from.iter().zip(&to).take_while(|(a, b)| a == b).count();
    let up = from[shared..].iter().map(|_| Component::ParentDir);
    up.chain(to[shared..].iter().copied()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_relative_path_climbs_only_as_far_as_it_must() {
        let way = |from: &str, to: &str| relative(from.as_ref(), to.as_ref());
        assert_eq!(way("/a/b", "/a/b/c.h"), Path::new("c.h"));
        assert_eq!(way("/a/x/../b", "/a/b/../i/c.h"), Path::new("../i/c.h"));
    }
}
