//! Records what an artifact was made from, in a form that can be verified without AMD's tools.

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};

use super::design::Origin;
use super::{Design, Inputs, tidied};
use crate::artifact::{KernelRecord, Provenance, sha256};
use crate::cache::{Cache, Dependencies, Key, Observation, absolute, is_system_path};
use crate::diagnostic::{Result, Source};
use crate::os::Digest;

/// Recorded in place of a digest. It matches no file, so the artifact is always stale.
const CHANGED: &str = "changed during the build";

/// The dependencies of loading the design: files of flags, and all that its script used.
pub(super) fn of_inputs(inputs: &Inputs, cache: &Cache) -> Dependencies {
    let read = (inputs.files_read()).map(|path| Observation::content(&absolute(path), cache));
    let mut dependencies = Dependencies::new(read);
    if let Some(script) = inputs.printed.as_ref().map(|it| &it.accesses) {
        let (all, missing) = (&mut dependencies.observations, &script.missing_folders);
        all.extend(missing.iter().cloned().map(Observation::NoFolder));
        all.extend((script.looked_for.iter()).map(|it| Observation::existence(it)));
        all.extend(script.listed.iter().map(|it| Observation::listing(it)));
        all.extend(script.variables.iter().map(|it| Observation::variable(it)));
        dependencies.changed.clone_from(&script.changed);
    }
    dependencies
}

/// Fills in the recipe, the kernels, and those of `dependencies` that are the project's.
pub(super) fn record(
    provenance: &mut Provenance,
    design: &Design,
    inputs: &Inputs,
    key: &Key,
    dependencies: &Dependencies,
    cache: &Cache,
) -> Result<()> {
    provenance.recipe = match inputs.printed.is_none() && design.values.is_empty() {
        true => design.recipe_with(&inputs.source, cache)?,
        // The text that was built is not the file's.
        false => design.recipe(cache)?,
    };
    for kernel in &inputs.kernels {
        provenance.kernels.push(KernelRecord {
            name: kernel.name(),
            defines: kernel.options.defines.iter().cloned().collect(),
        });
    }
    let home = absolute(design.folder());
    let script_folders = inputs.printed.iter().flat_map(|it| &it.foreign_folders);
    // A compiler names its own headers with links resolved.
    let spellings = |it: &PathBuf| it.canonicalize().into_iter().chain([it.clone()]);
    let foreign = key.installations().chain(script_folders);
    let foreign: Vec<_> = foreign.flat_map(spellings).collect();
    // A project may lie within a tool's folder, and the other way round.
    let is_foreign = |folder: &Path| {
        let is_in_tool = |it: &PathBuf| {
            folder.starts_with(it) && !(home.starts_with(it) && folder.starts_with(&home))
        };
        let installed = folder.strip_prefix(&home).unwrap_or(folder).join("_");
        is_system_path(&Path::new(".").join(installed)) || foreign.iter().any(is_in_tool)
    };
    // Hundreds of headers share a few folders, so resolve each folder once.
    let mut prefixes = HashMap::new();
    let mut name_of = |path: &Path| {
        let folder = path.parent()?;
        let prefix = prefixes.entry(folder.as_os_str().to_owned());
        let prefix =
            prefix.or_insert_with(|| (!is_foreign(folder)).then(|| relative(&home, folder)));
        let relative = prefix.as_ref()?.join(path.file_name()?);
        Some(relative.display().to_string())
    };
    for observation in &dependencies.observations {
        let name = observation.path().and_then(|path| name_of(path));
        match (observation, name) {
            (Observation::File(path, digest), Some(name)) => {
                let digest = match dependencies.changed.contains(path) {
                    true => CHANGED.to_owned(),
                    false => digest.to_string(),
                };
                provenance.files.insert(name, digest);
            }
            (Observation::Listing(folder, digest), _) if !is_foreign(folder) => {
                let name = format!("./{}", relative(&home, folder).display());
                provenance.listed.insert(name, digest.to_string());
            }
            (Observation::Present(_), Some(name)) => _ = provenance.present.insert(name),
            (Observation::NoFile(_), Some(name)) => _ = provenance.absent.insert(name),
            // Behind a launcher, the tools' folders are missing here.
            (Observation::NoFolder(path), Some(name))
                if !foreign.iter().any(|it| it.starts_with(path)) =>
            {
                provenance.absent.insert(name + "/");
            }
            _ => {}
        }
    }
    for name in inputs.printed.iter().flat_map(|it| &it.accesses.variables) {
        if let Observation::Variable(name, value) = Observation::variable(name) {
            (provenance.variables).insert(name, value.map(|it| it.to_string()));
        }
    }
    Ok(())
}

impl Design {
    /// The observations that must hold for an artifact with this record to be up to date.
    pub(crate) fn recorded_dependencies(&self, provenance: &Provenance) -> Vec<Observation> {
        let path = |name: &String| absolute(&self.folder().join(name));
        let digest = |text: &String| Digest::parse(text).unwrap_or_else(|| Digest::of(text));
        let mut all = Vec::new();
        for (name, it) in &provenance.files {
            all.push(Observation::File(path(name), digest(it)));
        }
        for (name, it) in &provenance.listed {
            all.push(Observation::Listing(path(name), digest(it)));
        }
        for (name, it) in &provenance.variables {
            all.push(Observation::Variable(name.clone(), it.as_ref().map(digest)));
        }
        all.extend((provenance.present.iter().map(path)).map(Observation::Present));
        all.extend(provenance.absent.iter().map(|it| match it.ends_with('/') {
            true => Observation::NoFolder(path(it)),
            false => Observation::NoFile(path(it)),
        }));
        all
    }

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

/// The path from the folder `from` to `to`, without resolving links.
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
        let path = |from: &str, to: &str| relative(from.as_ref(), to.as_ref());
        assert_eq!(path("/a/b", "/a/b/c.h"), Path::new("c.h"));
        assert_eq!(path("/a/x/../b", "/a/b/../i/c.h"), Path::new("../i/c.h"));
    }
}
