//! Designs that are Python scripts.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::WorkFolder;
use crate::diagnostic::{Diagnostic, Source};

impl super::Tools {
    /// Runs a design's Python script, also in a dry run, and never lets it launch anything.
    pub fn run_script(
        &self,
        script: &std::path::Path,
        arguments: &[std::ffi::OsString],
        device: Option<crate::target::Device>,
    ) -> crate::diagnostic::Result<Printed> {
        todo!("{script:?} {arguments:?} {device:?}")
    }
}

/// What a design's script gave.
#[derive(Debug)]
pub(crate) struct Printed {
    pub mlir: std::sync::Arc<Source>,
    pub kernels: Vec<ScriptKernel>,
    /// The script and the user's modules that it imported.
    pub files_read: Vec<PathBuf>,
    pub warnings: Vec<Diagnostic>,
    /// Holds the kernels that the script gave as text, so keep this until they are compiled.
    _folder: WorkFolder,
}

/// An `ExternalFunction` of a script.
#[derive(Clone, Debug)]
pub(crate) struct ScriptKernel {
    pub source: PathBuf,
    /// The `link_with` name that it serves.
    pub object: String,
    /// Words for the compiler, `-I` and `-D` among them.
    pub flags: Vec<String>,
    /// The design's name for a symbol, by the source's.
    pub renames: BTreeMap<String, String>,
}
