//! The files that a script asks for by name, as with `--xclbin-path`, for another program to load.
//!
//! A build for the simulator has no xclbin. Its stand-in holds the design's description, from which
//! a later `exec` builds it again.

use std::fs;
use std::path::Path;

use super::protocol::Outputs;
use crate::artifact::read_file;
use crate::os::{Digest, write_atomically};
use crate::tools::ScriptDesign;
use crate::{Artifact, Error, ErrorKind, Extra, Result};

/// How a stand-in begins.
const TAG: &[u8] = b"Not for an NPU: `npu-build exec` wrote this for its simulator.\n";

impl Outputs {
    pub fn extras(&self) -> Vec<Extra> {
        self.extra_paths().map(|(extra, _)| extra).collect()
    }

    fn extra_paths(&self) -> impl Iterator<Item = (Extra, &Path)> {
        let all = [
            (Extra::Pdi, &self.pdi),
            (Extra::Elf, &self.elf),
            (Extra::FullElf, &self.full_elf),
        ];
        (all.into_iter()).filter_map(|(extra, path)| Some((extra, path.as_deref()?)))
    }
}

pub(super) fn write(artifact: &Artifact, description: &[u8], outputs: &Outputs) -> Result<()> {
    let (whole, companion) = ([TAG, description].concat(), companion_of(description));
    let files = [
        (
            outputs.xclbin.as_deref(),
            artifact.xclbin().unwrap_or(&whole),
        ),
        (
            outputs.insts.as_deref(),
            artifact.instructions().unwrap_or(&companion),
        ),
    ];
    let extras = (outputs.extra_paths())
        .map(|(extra, path)| (Some(path), artifact.extra(extra).unwrap_or(&whole)));
    for (path, bytes) in files.into_iter().chain(extras) {
        let Some(path) = path else { continue };
        let folder = path.with_file_name("");
        fs::create_dir_all(&folder).map_err(|cause| Error::io("create", &folder, cause))?;
        write_atomically(path, bytes)?;
    }
    Ok(())
}

/// `None` if `xclbin` is no stand-in.
pub(super) fn read_stand_in(xclbin: &Path, insts: &Path) -> Result<Option<ScriptDesign>> {
    let bytes = read_file(xclbin)?;
    let Some(description) = bytes.strip_prefix(TAG) else {
        return Ok(None);
    };
    let refuse = |message| Error::new(ErrorKind::Invalid, message).help("build the design again");
    let (name, other) = (xclbin.display(), insts.display());
    if insts != xclbin && *read_file(insts)? != *companion_of(description) {
        return Err(refuse(format!(
            "`{name}` and `{other}` come from different builds"
        )));
    }
    let described = serde_json::from_slice(description);
    described.map_err(|cause| refuse(format!("`{name}` is damaged: {cause}")))
}

pub(super) fn needs_an_npu(xclbin: &Path) -> Error {
    let message = format!("the simulator cannot run `{}`", xclbin.display());
    Error::new(ErrorKind::Unavailable, message)
        .note("an xclbin holds machine code for the NPU")
        .help("build it again under `npu-build exec`")
}

/// What stands in for the instructions.
fn companion_of(description: &[u8]) -> Vec<u8> {
    [TAG, Digest::of(description).to_string().as_bytes()].concat()
}
