//! Files the sources of a PDI in the cache, for the virtual NPU.

use std::path::Path;

use super::npu::AieccFlags;
use super::{CompileOptions, Design, Inputs, Kernel, Language, Toolchain};
use crate::artifact::{FiledDesign, FiledKernel, Headers};
use crate::cache::{Dependencies, Observation, absolute, is_system_path};
use crate::diagnostic::Source;
use crate::os::Digest;

impl Toolchain {
    pub(super) fn file_design(&self, pdi: &[u8], design: &FiledDesign) {
        self.cache.remember(&pdi_question(pdi), &design.to_pdi());
    }
}

impl FiledDesign {
    /// Without its kernels. `source` is the design as aiecc placed it, if it did.
    pub(super) fn new(design: &Design, inputs: &Inputs, source: &Source) -> Self {
        let flags = AieccFlags::new(&inputs.aiecc_flags);
        Self {
            name: design.name.clone(),
            text: source.text().to_owned(),
            file: source.name().to_owned(),
            selection: design.selection.clone(),
            aiecc_flags: flags.without_paths().map(str::to_owned).collect(),
            kernels: Vec::new(),
            headers: Headers::new(),
        }
    }
}

impl FiledKernel {
    pub(super) fn new(kernel: &Kernel) -> Self {
        let (given, mut rebased) = (&kernel.options, CompileOptions::default());
        rebased.extend(&given.flags, &absolute(Path::new(".")));
        let defines = given.defines.iter().map(|it| format!("-D{it}"));
        let includes = (given.includes.iter()).map(|it| format!("-I{}", absolute(it).display()));
        let source = Language::of(&kernel.path).and_then(|_| Source::read(&kernel.path).ok());
        Self {
            path: absolute(&kernel.path).display().to_string(),
            text: source.map(|it| it.text().to_owned()),
            flags: rebased
                .flags
                .into_iter()
                .chain(defines)
                .chain(includes)
                .collect(),
            object: kernel.object.clone(),
            prefix: kernel.prefix.clone(),
            renames: kernel.renames.clone(),
        }
    }
}

/// The user's files that were read, apart from `sources`.
pub(super) fn headers_among(dependencies: &Dependencies, sources: &[&Path]) -> Headers {
    let header = |observation: &Observation| match observation {
        Observation::File(path, digest) if !is_system_path(path) && !sources.contains(&&**path) => {
            Some((path.display().to_string(), *digest))
        }
        _ => None,
    };
    dependencies
        .observations
        .iter()
        .filter_map(header)
        .collect()
}

pub(super) fn pdi_question(pdi: &[u8]) -> String {
    format!("the design of the PDI {}", Digest::of(pdi))
}
