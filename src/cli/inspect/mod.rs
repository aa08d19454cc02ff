//! `npu-build inspect`.

mod artifact;
mod binary;

use std::path::PathBuf;
use std::process::ExitCode;

use super::output::Output;
use crate::artifact::{is_record, read_file};
use crate::format::Kind;
use crate::{Artifact, Result};
use artifact::ArtifactReport;
use binary::{ControlCodeReport, XclbinReport};

#[derive(Debug, clap::Args)]
pub(super) struct Inspect {
    /// A design, xclbin, control code, build record, or the folder of a build
    file: PathBuf,

    /// List every instruction of control code, with the words that can be patched
    #[arg(long)]
    instructions: bool,
}

impl Inspect {
    pub fn run(self, output: &Output) -> Result<ExitCode> {
        let subject = format!("`{}`", self.file.display());
        let bytes = (!self.file.is_dir())
            .then(|| read_file(&self.file))
            .transpose()?;
        match bytes
            .filter(|bytes| !is_record(bytes))
            .map(|bytes| (Kind::of(&bytes), bytes))
        {
            None => output.result(&ArtifactReport::new(&Artifact::open(&self.file)?)?),
            Some((Kind::Xclbin, bytes)) => output.result(&XclbinReport::new(&subject, &bytes)?),
            Some((Kind::ControlCode, bytes)) => {
                output.result(&ControlCodeReport::new(
                    &subject,
                    &bytes,
                    self.instructions,
                )?);
            }
            Some((other, _)) => {
                return Err(
                    other.refusal(&subject, "a design, xclbin, control code or build record")
                );
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}
