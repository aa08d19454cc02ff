//! aiecc, which turns a design and its kernel objects into a PDI and instructions.

mod command_line;
mod explain;
mod log;
mod run;

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::find::{Installation, Part};
use super::messages::quoting;
use super::{Identity, Tools, releases};
use crate::diagnostic::{Diagnostic, Error, ErrorKind, Result, Source};
use crate::os::{Invocation, WorkFolder};

pub(super) use command_line::CommandLine;
#[cfg(feature = "cli")]
pub(crate) use command_line::PLACED_DESIGN;
pub(crate) use log::is_allocator_retry;

pub(crate) const GETTING_AIEBU: &str = "only ELF outputs need it, and only if aiecc was built \
    without it; Debian and Ubuntu have it in the package `libxrt-utils-npu`";

/// The name of the design in the work folder.
const STAGED: &str = "aie.mlir";

/// A file that aiecc can make.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Product {
    Instructions,
    Pdi,
    InstructionsElf,
    /// Asked for alone: it replaces all the others.
    FullElf,
    /// The design with tiles and addresses chosen. Left out if this aiecc does not give it.
    PlacedDesign,
    /// The same, before its buffers have addresses. Only newer releases give it.
    LoweredDesign,
}

/// What aiecc is to build.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Assembly<'a> {
    /// The user's design, which messages point into.
    pub source: &'a Source,
    /// What aiecc is to read, with the same lines. It is respelled if aiecc refuses its spelling.
    pub text: &'a str,
    /// Whether there may be cores, which need Peano.
    pub has_cores: bool,
    pub products: &'a [Product],
    /// These two choose among several devices or sequences. Leave each out if there is only one.
    pub device_symbol: Option<&'a str>,
    pub sequence: Option<&'a str>,
    pub flags: &'a [String],
}

#[derive(Debug)]
pub(crate) struct Assembled {
    pub products: BTreeMap<Product, Vec<u8>>,
    /// Also says what was respelled.
    pub warnings: Vec<Diagnostic>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Aiecc<'a> {
    tools: &'a Tools,
    installation: &'a Installation,
    pub program: &'a Path,
}

/// One run of aiecc, which may start it several times.
struct Run<'a> {
    aiecc: Aiecc<'a>,
    command_line: &'a CommandLine,
    assembly: &'a Assembly<'a>,
    folder: &'a WorkFolder,
    jobs: usize,
}

impl Tools {
    /// Fails with `Unavailable`, and says how to get it.
    pub fn aiecc(&self) -> Result<Aiecc<'_>> {
        let installation = self.installation()?;
        let missing = || self.missing("aiecc", "MLIR_AIE_INSTALL_DIR");
        Ok(Aiecc {
            tools: self,
            installation,
            program: installation.aiecc.as_deref().ok_or_else(missing)?,
        })
    }
}

impl<'a> Aiecc<'a> {
    /// Covers aiecc and the programs that it starts. Fails if there are cores and no Peano.
    pub fn identity(&self, has_cores: bool, products: &[Product]) -> Result<Identity> {
        let mut parts = vec![Part::Aiecc];
        if has_cores {
            self.tools.peano()?;
            parts.push(Part::Linker);
        }
        if products.contains(&Product::InstructionsElf) || products.contains(&Product::FullElf) {
            parts.push(Part::Aiebu);
        }
        Ok(self.tools.identity(&parts))
    }

    /// The files of this machine's `xclbinutil`, which the keys of release 0.1.0 include.
    pub fn xclbinutil(&self) -> Option<impl Iterator<Item = (String, PathBuf)>> {
        let mut folders = self.installation.search_path.iter();
        let folder = folders.find(|it| it.join("xclbinutil").is_file())?;
        let files =
            ["xclbinutil", "unwrapped/xclbinutil"].map(|it| (it.to_owned(), folder.join(it)));
        Some(files.into_iter().filter(|it| it.1.is_file()))
    }

    /// The release, if it is known.
    pub fn version(&self) -> Option<&'a str> {
        self.installation.mlir_aie.as_ref()?.version.as_deref()
    }

    /// Whether it gives buffers their addresses only once Peano has compiled the cores.
    #[cfg(feature = "cli")]
    pub fn places_after_compiling(&self) -> Result<bool> {
        Ok(self
            .command_line()?
            .selector(Product::LoweredDesign)
            .is_some())
    }

    /// Warns of a release that is known to be faulty, or a Peano that does not go with it.
    pub fn warnings(&self) -> Vec<Diagnostic> {
        releases::warnings(self.installation)
    }

    /// Runs aiecc in `folder`, which holds each linked file under the design's name for it.
    ///
    /// A failure is explained at the user's own lines, and keeps the folder with the log in it.
    pub fn assemble(
        &self,
        assembly: &Assembly<'_>,
        folder: &WorkFolder,
        jobs: usize,
    ) -> Result<Assembled> {
        let run = Run {
            aiecc: *self,
            command_line: self.command_line()?,
            assembly,
            folder,
            jobs,
        };
        run.finish()
    }

    pub fn command(&self) -> Result<Invocation> {
        let is_python = self.installation.aiecc_is_python();
        self.tools.in_mlir_aie(self.program, is_python)
    }

    /// Asks aiecc for its flags, unless the cache has this aiecc's answer.
    pub(crate) fn command_line(&self) -> Result<&'a CommandLine> {
        let command_line = self.tools.command_line.get_or_init(|| {
            let Identity { files, facts, .. } = self.tools.identity(&[Part::Aiecc]);
            let stamps = files.values().map(|file| {
                let stamp =
                    |it: std::fs::Metadata| (it.ino(), it.len(), it.ctime(), it.ctime_nsec());
                (file, file.metadata().ok().map(stamp))
            });
            let question = ("aiecc --help", stamps.collect::<Vec<_>>(), facts);
            let settings = &self.tools.settings;
            let ask = || {
                self.ask_for_help()
                    .inspect(|it| settings.remember(&question, it))
            };
            settings.recall(&question).map_or_else(ask, Ok)
        });
        command_line.as_ref().map_err(Error::duplicate)
    }

    fn ask_for_help(&self) -> Result<CommandLine> {
        let outcome = self.tools.ask(self.command()?.arg("--help"))?;
        if outcome.succeeded() {
            return Ok(CommandLine::from_help(&outcome.log()));
        }
        let (program, ending) = (self.program.display(), outcome.ending());
        let message = format!("aiecc does not start: `{program} --help` {ending}");
        Err(
            quoting(Error::new(ErrorKind::Unavailable, message), &outcome.log()).help(
                "mlir-aie needs glibc 2.35 or newer; `--container` runs it on an older system",
            ),
        )
    }
}
