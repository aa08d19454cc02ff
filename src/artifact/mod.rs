//! Artifacts: what a build produces and a session loads.

mod elf;
mod filed;
mod files;
mod foreign;
mod fuse;
mod record;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::arch::{Device, Parameter, Target};
use crate::design::{self, Reading, Selection};
use crate::diagnostic::{Diagnostic, Error, ErrorKind, Source};
use crate::os::Digest;

#[cfg(feature = "cli")]
pub(crate) use filed::loader_digest;
pub(crate) use filed::{FiledDesign, FiledKernel, Headers, instance_digests};
#[cfg(feature = "cli")]
pub(crate) use files::read as read_file;
pub(crate) use fuse::Fusion;
#[cfg(feature = "cli")]
pub(crate) use record::is_record;
pub(crate) use record::{is_file_name, sha256};

/// A built design, ready for a session to load.
///
/// On disk it is a build record, `NAME.json`, beside the files that the record names: see
/// [`save`](Self::save) and [`open`](Self::open).
#[derive(Clone)]
pub struct Artifact {
    pub(crate) name: String,
    pub(crate) device: Option<Device>,
    /// `None` if the design was not understood.
    pub(crate) parameters: Option<Vec<Parameter>>,
    /// The design's MLIR. The simulator runs it, and it explains a timeout on an NPU.
    pub(crate) design: Option<Arc<Source>>,
    /// The design as aiecc placed it, whose channels and addresses its control code refers to.
    pub(crate) placed_design: Option<Arc<Source>>,
    pub(crate) selection: Selection,
    pub(crate) npu: Option<NpuImage>,
    pub(crate) simulator: Option<SimulatorImage>,
    pub(crate) extras: BTreeMap<Extra, Arc<[u8]>>,
    pub(crate) fused: Option<Fusion>,
    pub(crate) warnings: Vec<Diagnostic>,
    pub(crate) provenance: Provenance,
}

impl Artifact {
    /// Its design, if it has one that can be read.
    pub(crate) fn read_design(&self) -> Option<Reading> {
        design::read(self.design.clone()?, &self.selection).ok()
    }

    /// The same, as aiecc placed it.
    pub(crate) fn read_placed_design(&self) -> Option<Reading> {
        design::read(self.placed_design.clone()?, &self.selection).ok()
    }

    /// An artifact with nothing in it.
    pub(crate) fn empty() -> Self {
        Self {
            name: String::new(),
            device: None,
            parameters: None,
            design: None,
            placed_design: None,
            selection: Selection::default(),
            npu: None,
            simulator: None,
            extras: BTreeMap::new(),
            fused: None,
            warnings: Vec::new(),
            provenance: Provenance::default(),
        }
    }

    /// The design's name, which its files bear too.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The device that it was built for, if that is known.
    pub fn device(&self) -> Option<Device> {
        self.device
    }

    /// The arguments of a run, in order; `None` if they could not be read from the design.
    pub fn parameters(&self) -> Option<&[Parameter]> {
        self.parameters.as_deref()
    }

    /// Whether it holds what `target` needs to run it.
    pub fn runs_on(&self, target: Target) -> bool {
        match target {
            Target::Npu => self.npu.is_some() || self.extras.contains_key(&Extra::FullElf),
            Target::Simulator => self.simulator.is_some(),
        }
    }

    /// What tells it from any other design on the simulator, whatever its name.
    pub(crate) fn identity(&self) -> Digest {
        let text = self.design.iter().map(|it| it.text().as_bytes());
        let libraries = self.simulator.iter().flat_map(|it| &it.libraries);
        let parts = text.chain(libraries.map(|it| &*it.image));
        Digest::of_parts(parts.chain([self.provenance.recipe.as_bytes()]))
    }

    /// The xclbin, if it was built for an NPU and is not a full ELF alone.
    pub fn xclbin(&self) -> Option<&[u8]> {
        self.npu.as_ref().map(|image| &*image.xclbin)
    }

    /// The control code of the runtime sequence, if there is one and it was built for an xclbin.
    pub fn instructions(&self) -> Option<&[u8]> {
        let instructions = self.npu.as_ref().map(|image| &*image.insts);
        instructions.filter(|bytes| !bytes.is_empty())
    }

    /// An output that [`Design::emit`](crate::Design::emit) asked for.
    pub fn extra(&self, extra: Extra) -> Option<&[u8]> {
        self.extras.get(&extra).map(|bytes| &**bytes)
    }

    /// The warnings and notes of its build, whether the tools ran or the cache answered.
    pub fn warnings(&self) -> &[Diagnostic] {
        &self.warnings
    }

    /// Points a run's finding to the design's script, if it has one.
    pub(crate) fn relocate(&self, finding: Diagnostic) -> Diagnostic {
        (self.design.iter()).fold(finding, |finding, source| source.relocate(finding))
    }
}

impl fmt::Debug for Artifact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Artifact")
            .field("name", &self.name)
            .field("device", &self.device)
            .field("parameters", &self.parameters)
            .finish_non_exhaustive()
    }
}

/// An output of aiecc that a build leaves only on request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Extra {
    /// `NAME.pdi`: the array's configuration, which the xclbin also holds.
    Pdi,
    /// `NAME.insts.elf`: the instructions as an ELF file, for use with the xclbin.
    Elf,
    /// `NAME.elf`: configuration and instructions in one, which needs no xclbin.
    FullElf,
}

impl Extra {
    /// The extension of the output's file.
    pub(crate) fn suffix(self) -> &'static str {
        match self {
            Self::Pdi => "pdi",
            Self::Elf => "insts.elf",
            Self::FullElf => "elf",
        }
    }
}

/// Takes `pdi`, `elf` and `full-elf`.
impl FromStr for Extra {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        match name {
            "pdi" => Ok(Self::Pdi),
            "elf" => Ok(Self::Elf),
            "full-elf" => Ok(Self::FullElf),
            _ => Err(
                Error::new(ErrorKind::Usage, format!("unknown output `{name}`"))
                    .help("use pdi, elf or full-elf"),
            ),
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct NpuImage {
    pub xclbin: Arc<[u8]>,
    /// Empty if the design has no runtime sequence.
    pub insts: Arc<[u8]>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct SimulatorImage {
    pub libraries: Vec<KernelLibrary>,
    pub checks: SimulatorChecks,
}

/// What the simulator looks for as it runs.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct SimulatorChecks {
    /// Whether the kernels check each access to memory, as libraries do from ABI 2 on.
    pub sanitize: bool,
    /// The codes of the faults to pass over.
    pub allowed: Vec<String>,
}

impl SimulatorChecks {
    #[cfg(feature = "sim")]
    pub fn allows(&self, code: crate::diagnostic::Code) -> bool {
        self.allowed.iter().any(|it| it == code.name())
    }
}

/// The kernels of one or more cores, compiled for this machine.
#[derive(Clone, Debug)]
pub(crate) struct KernelLibrary {
    /// A shared object.
    pub image: Arc<[u8]>,
    /// The version of the interface between it and the simulator.
    pub abi: u32,
    /// The extensions of the instruction set that it may use.
    pub cpu_features: Vec<String>,
    /// Indices into the outline's cores. Each loads a copy of its own.
    pub cores: Vec<usize>,
}

/// What an artifact was made from, and by what.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Provenance {
    /// By their names, such as `aiecc`.
    pub tools: BTreeMap<String, ToolRecord>,
    /// A SHA-256 of the design, the kernels and their options, which needs no tool to compute.
    pub recipe: String,
    /// The SHA-256 of each further file of the project that was read, such as a header, by its
    /// path from the design's folder.
    pub files: BTreeMap<String, String>,
    /// The files that were looked for and found, but not read.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub present: BTreeSet<String>,
    /// Those that were looked for in vain. A folder's name ends with `/`.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub absent: BTreeSet<String>,
    /// A digest of the file names in each folder that the design's script listed.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub listed: BTreeMap<String, String>,
    /// A digest of each environment variable that the script read, or `None` if it was not set.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub variables: BTreeMap<String, Option<String>>,
    pub kernels: Vec<KernelRecord>,
}

/// Together with the files' digests, this shows whether the simulator is given the same kernel.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct KernelRecord {
    /// The file's name, without its folder.
    pub name: String,
    pub defines: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ToolRecord {
    pub version: Option<String>,
    /// A digest of the tool's files.
    pub identity: String,
}
