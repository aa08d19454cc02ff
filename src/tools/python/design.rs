//! A design as a script describes it, and its text and kernels as a build wants them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::names::with_parameter_names;
use crate::diagnostic::{Result, Source};
use crate::os::{Digest, update_file};

/// What `describe` of toolchain/python/npu_build_iron/hook.py gives.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct ScriptDesign {
    /// That of its `@iron.jit` function.
    pub name: Option<String>,
    /// `None` if the script has printed it.
    pub(super) mlir: Option<String>,
    pub(super) aiecc_flags: Vec<String>,
    functions: Vec<Function>,
    parameter_names: Vec<String>,
    lines: Option<Lines>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Function {
    symbol: String,
    source_symbol: String,
    prefix: Option<String>,
    object: String,
    file: Option<PathBuf>,
    text: Option<String>,
    flags: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Lines {
    /// The MLIR that they are of, if the script has printed its own, which may be another.
    mlir: Option<String>,
    /// For each Python file, the lines of the MLIR that it has made, each with its own line.
    origins: BTreeMap<PathBuf, Vec<(usize, usize)>>,
}

/// The `ExternalFunction`s of a script that share an object.
#[derive(Clone, Debug)]
pub(crate) struct ScriptKernel {
    pub source: PathBuf,
    /// The `link_with` name that it serves.
    pub object: String,
    /// Words for the compiler, `-I` and `-D` among them.
    pub flags: Vec<String>,
    /// Put before every symbol that the object defines.
    pub prefix: Option<String>,
    /// From a symbol's name in the source to its name in the design.
    pub renames: BTreeMap<String, String>,
}

impl ScriptDesign {
    /// `mlir`, with the script's names for its arguments, and the lines that it comes from.
    pub(super) fn source(&self, script: &str, mlir: &str) -> Result<Source> {
        let is_of_mlir = |it: &&Lines| it.mlir.as_ref().is_none_or(|it| it.trim() == mlir.trim());
        let origins = self
            .lines
            .iter()
            .filter(is_of_mlir)
            .flat_map(|it| &it.origins);
        let text = with_parameter_names(mlir, &self.parameter_names);
        Source::generated(
            script,
            &text,
            origins.map(|(file, lines)| (&**file, &**lines)),
        )
    }

    /// One kernel for each object that `mlir` links. Of repeated declarations, the last wins.
    ///
    /// Those that the script gave as text are written into `folder`.
    pub(super) fn kernels(
        &self,
        mlir: &str,
        folder: &Path,
        is_launched: bool,
    ) -> Result<Vec<ScriptKernel>> {
        let mut kernels = BTreeMap::<&str, ScriptKernel>::new();
        for function in &self.functions {
            if !mlir.contains(&format!("\"{}\"", function.object)) {
                continue;
            }
            let name = (function.source_symbol).replace(|c: char| !c.is_alphanumeric(), "_");
            let written = |text: &str| write_source(folder, &name, text);
            let source = match &function.file {
                // IRON compiles any file as C++, and its own kernels may exist only behind the launcher.
                Some(file)
                    if file.extension().is_some_and(|it| it == "c")
                        || is_launched && !file.exists() =>
                {
                    written(&format!("#include \"{}\"\n", file.display()))?
                }
                Some(file) => file.clone(),
                None => written(function.text.as_deref().unwrap_or_default())?,
            };
            let earlier = kernels.remove(&*function.object);
            let mut renames = earlier.map(|it| it.renames).unwrap_or_default();
            if function.symbol != function.source_symbol {
                renames.insert(function.source_symbol.clone(), function.symbol.clone());
            }
            let kernel = ScriptKernel {
                source,
                object: function.object.clone(),
                flags: function.flags.clone(),
                prefix: function.prefix.as_ref().map(|it| format!("{it}_")),
                renames,
            };
            kernels.insert(&function.object, kernel);
        }
        Ok(kernels.into_values().collect())
    }
}

/// The same text always gets the same path, since an object is reused only for the path that its
/// debugging information names.
fn write_source(folder: &Path, name: &str, text: &str) -> Result<PathBuf> {
    let folder = folder.join(&Digest::of(text).to_string()[..16]);
    let path = folder.join(format!("{name}.cc"));
    update_file(&path, text.as_bytes())?;
    Ok(path)
}
