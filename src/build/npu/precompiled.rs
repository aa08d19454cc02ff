//! Spares Peano the parsing of the headers that a kernel starts with, from its second compile on.

use std::fs;
use std::path::{Path, PathBuf};

use crate::build::context::{Context, add_peano};
use crate::build::{Language, headers};
use crate::cache::{Key, Observation, Work, absolute};
use crate::diagnostic::{Diagnostic, Result};
use crate::os;
use crate::tools::{Compile, Peano};

/// Headers smaller than this together are parsed in less time than a precompiled one is loaded.
const MIN_HEADER_BYTES: u64 = 1 << 20;

pub(super) struct Preamble<'a> {
    peano: Peano<'a>,
    compile: &'a Compile<'a>,
    text: String,
    file: PathBuf,
    key: Key,
}

/// What a run of the compiler has read and said.
pub(super) struct Report {
    /// `None` if it did not list them.
    pub headers: Option<Vec<PathBuf>>,
    pub warnings: Vec<Diagnostic>,
}

impl<'a> Preamble<'a> {
    /// `None` unless this is C++ for an object, and Peano sees the same files as we do.
    pub fn of(context: &Context<'_>, peano: Peano<'a>, compile: &'a Compile<'a>) -> Option<Self> {
        let is_usual = Language::of(compile.source) == Some(Language::Cxx) && !compile.merge;
        if !is_usual || context.tools.is_launched() || context.tools.runner().is_recording() {
            return None;
        }
        let (source, cache) = (absolute(compile.source), context.cache().for_shortcuts());
        let text = headers::preamble(&fs::read(&source).ok()?, source.parent()?);
        let file = cache.store()?.preamble(&text);
        let command = peano.reading_header(compile, &file);
        let mut key = cache.key("kernel's headers", &command.to_string());
        // A flag may hold a relative path.
        let here = (!compile.flags.is_empty()).then(|| absolute(Path::new(".")));
        key.list("the command", command.words())
            .list("the working directory", here)
            .local();
        add_peano(&mut key, peano);
        Some(Self {
            peano,
            compile,
            text,
            file,
            key,
        })
    }

    /// Compiles the kernel after its precompiled preamble. `None` if it must be compiled plainly,
    /// which is also how its errors are told.
    pub fn compile(&self, output: &Path) -> Option<Report> {
        let precompiled = output.with_extension("pch");
        let found =
            (self.key).shortcut(&precompiled, |work| self.precompile(work, &precompiled))?;
        self.write().ok()?;
        let compiled = self.peano.compile_after(&precompiled, self.compile, output);
        let compiled = compiled.ok()?;

        let mut read = headers::listed(&compiled.depfile)?;
        read.extend(
            found
                .dependencies
                .observations
                .into_iter()
                .filter_map(|it| match it {
                    Observation::File(path, _) => Some(path),
                    _ => None,
                }),
        );
        let stored = precompiled.canonicalize().ok()?;
        read.retain(|it| ![&self.file, &precompiled, &stored].contains(&it));
        let warnings = [found.product.warnings, compiled.warnings].concat();
        let mut places = warnings.iter().flat_map(|it| &it.labels);
        let is_misplaced = places.any(|it| self.file.ends_with(&it.place.file));
        (!is_misplaced).then_some(Report {
            headers: Some(read),
            warnings,
        })
    }

    /// Asks for it to be precompiled next time, if a plain compile has read enough for that to pay.
    pub fn note(&self, plain: &Report) {
        let sizes = (plain.headers.iter().flatten()).filter_map(|it| it.metadata().ok());
        if sizes.map(|it| it.len()).sum::<u64>() >= MIN_HEADER_BYTES {
            self.key.demand();
        }
    }

    fn precompile(&self, work: &Work<'_>, output: &Path) -> Result<Vec<Diagnostic>> {
        self.write()?;
        work.ignore(&self.file);
        let compiled = self.peano.precompile(self.compile, &self.file, output)?;
        let command = self.peano.reading_header(self.compile, &self.file);
        let read = headers::listed(&compiled.depfile);
        headers::observe(work, read, &command.arguments, false);
        Ok(compiled.warnings)
    }

    fn write(&self) -> Result<()> {
        os::update_file(&self.file, self.text.as_bytes())
    }
}
