//! aiecc, which turns a design and its kernel objects into an xclbin and instructions.

use std::collections::BTreeMap;

use super::{Identity, Tools, WorkFolder};
use crate::diagnostic::{Diagnostic, Result, Source};
use crate::target::Generation;

/// A file that aiecc can make.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Product {
    Xclbin,
    Instructions,
    Pdi,
    InstructionsElf,
    /// Asked for alone: it replaces all the others.
    FullElf,
    /// The design with tiles and addresses chosen. Left out if this aiecc does not give it.
    PlacedDesign,
}

/// One run of aiecc.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Assembly<'a> {
    /// The user's design, which messages point into.
    pub source: &'a Source,
    /// What aiecc is to read, with the same lines. It is respelled if aiecc refuses its spelling.
    pub text: &'a str,
    /// `None` if the device is not known to us.
    pub generation: Option<Generation>,
    /// Whether there may be cores, which need Peano.
    pub has_cores: bool,
    pub products: &'a [Product],
    /// To choose among several. Leave them out when there is only one.
    pub device_symbol: Option<&'a str>,
    pub sequence: Option<&'a str>,
    pub flags: &'a [String],
}

#[derive(Debug, Default)]
pub(crate) struct Assembled {
    /// Empty in a dry run.
    pub products: BTreeMap<Product, Vec<u8>>,
    /// Also says what was respelled.
    pub warnings: Vec<Diagnostic>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Aiecc<'a> {
    tools: &'a Tools,
}

impl Aiecc<'_> {
    /// Covers aiecc and all that it starts for `assembly`. Fails if one of those is missing.
    pub fn identity(&self, assembly: &Assembly<'_>) -> Result<Identity> {
        todo!("{:?} {assembly:?}", self.tools)
    }

    /// The release, if it is known.
    pub fn version(&self) -> Option<&str> {
        todo!()
    }

    /// Warns of a release that is known to be faulty, or a Peano that does not go with it.
    pub fn warnings(&self) -> Vec<Diagnostic> {
        todo!()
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
        todo!("{assembly:?} {folder:?} {jobs}")
    }
}
