//! The sources behind a PDI. A driver sees nothing else of an xclbin, so the virtual NPU needs them.
//!
//! For a real PDI they are filed in the cache. A simulator-only PDI holds them itself.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::arch::{Register, TileKind};
use crate::design::Selection;
use crate::diagnostic::{Error, ErrorKind, Result, Source};
use crate::format::elf::{Elf, Instance};
use crate::format::simulator_only::PDI_TAG;
use crate::format::{ControlCode, Instruction};
use crate::os::Digest;

/// The files that kernels have included, by their absolute paths.
pub(crate) type Headers = BTreeSet<(String, Digest)>;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct FiledDesign {
    pub name: String,
    /// The MLIR as aiecc placed it, if there was an aiecc, and its name in messages.
    pub text: String,
    pub file: String,
    pub selection: Selection,
    pub aiecc_flags: Vec<String>,
    pub kernels: Vec<FiledKernel>,
    pub headers: Headers,
}

/// Every path is absolute.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct FiledKernel {
    pub path: String,
    /// The source, since builds often compile a temporary file. `None` for a ready object.
    pub text: Option<String>,
    pub flags: Vec<String>,
    pub object: Option<String>,
    pub prefix: Option<String>,
    pub renames: BTreeMap<String, String>,
}

impl FiledDesign {
    pub fn to_pdi(&self) -> Vec<u8> {
        let json = serde_json::to_vec(self).expect("it has only string keys");
        [PDI_TAG, &json].concat()
    }

    /// `None` for a real PDI.
    pub fn from_pdi(pdi: &[u8]) -> Result<Option<Self>> {
        let parsed = pdi.strip_prefix(PDI_TAG).map(serde_json::from_slice);
        parsed.transpose().map_err(|cause| {
            let message = format!("a simulator-only xclbin cannot be read: {cause}");
            Error::new(ErrorKind::Invalid, message).help("delete it, and build it again")
        })
    }

    pub fn source(&self) -> Arc<Source> {
        Arc::new(Source::new(&self.file, &self.text))
    }

    /// By which simulator-only control code names its sequence.
    #[cfg(feature = "cli")]
    pub fn sequence_digest(&self) -> Digest {
        let symbols = [&self.selection.device_symbol, &self.selection.sequence];
        Digest::of_parts(symbols.into_iter().flatten().chain([&self.text]))
    }
}

/// What a design is filed under if its control code configures the array itself, with these PDIs or
/// these control packets. It leaves out what XRT patches, and the zeros that fill a buffer up.
pub(crate) fn loader_digest(code: &ControlCode, pdis: &[Digest], packets: &[u8]) -> Digest {
    let mut words = Vec::new();
    for instruction in code.instructions() {
        words.push(match instruction {
            Instruction::Patch { buffer, .. } => buffer,
            _ => u32::MAX,
        });
        let fixed = instruction
            .writes()
            .filter(|it| Register::at(it.0).0.kind() != TileKind::Shim);
        words.extend(fixed.flat_map(<[u32; 3]>::from));
    }
    let length = packets
        .iter()
        .rposition(|&it| it != 0)
        .map_or(0, |it| it + 1);
    let parts = [bytemuck::cast_slice(&words), &packets[..length]];
    Digest::of_parts(parts.into_iter().chain(pdis.iter().map(AsRef::as_ref)))
}

/// The [`loader_digest`]s of an ELF's instance: with each PDI once, and as XRT uploads it. There are
/// none if it does not configure the array.
pub(crate) fn instance_digests(elf: &Elf, instance: &Instance) -> Vec<Digest> {
    let digests = || {
        let (code, packets) = (elf.control_code(instance).ok()?, elf.packets(instance));
        let (mut known, mut pdis) = (BTreeMap::new(), [Vec::new(), Vec::new()]);
        for instruction in code.instructions() {
            if let Instruction::LoadPdi { id, .. } = instruction {
                let (pdi, copies) = (elf.pdi(id)?, elf.pdis[&id].copies);
                let both = || [1, copies].map(|it| Digest::of(pdi.repeat(it)));
                let [once, joined] = *known.entry(id).or_insert_with(both);
                pdis[0].push(once);
                pdis[1].push(joined);
            }
        }
        let configures = elf.columns.is_none() || !known.is_empty();
        configures.then(|| pdis.map(|it| loader_digest(&code, &it, packets)).into())
    };
    digests().unwrap_or_default()
}
