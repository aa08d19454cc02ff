//! Artifacts that other tools built.

use std::path::Path;

use super::filed::FiledDesign;
use super::{Artifact, NpuImage};
use crate::diagnostic::Result;
use crate::format::{Kind, Xclbin};

impl Artifact {
    /// Reads an xclbin and its instructions, with all that a build record beside them says of them.
    pub fn open_xclbin(xclbin: impl AsRef<Path>, instructions: impl AsRef<Path>) -> Result<Self> {
        let paths = [xclbin.as_ref(), instructions.as_ref()];
        Self::for_files(paths[0], paths[1])?
            .identified(|index| format!("`{}`", paths[index].display()))
    }

    /// The contents of an xclbin and of its instructions.
    pub fn from_xclbin_bytes(xclbin: &[u8], instructions: &[u8]) -> Result<Self> {
        let image = NpuImage {
            xclbin: xclbin.into(),
            insts: instructions.into(),
        };
        let artifact = Self {
            name: "design".into(),
            npu: Some(image),
            ..Self::empty()
        };
        artifact.identified(|index| ["the first file", "the second file"][index].into())
    }

    /// Refuses files of the wrong kind while they can still be named.
    fn identified(self, name: impl Fn(usize) -> String) -> Result<Self> {
        let files = self
            .npu
            .iter()
            .flat_map(|image| [&image.xclbin, &image.insts]);
        for (index, (bytes, wanted)) in files.zip([Kind::Xclbin, Kind::ControlCode]).enumerate() {
            let kind = Kind::of(bytes);
            if kind != wanted {
                return Err(kind.refusal(&name(index), wanted.description()));
            }
        }
        self.with_embedded_design()
    }

    #[cfg(feature = "cli")]
    pub(crate) fn is_simulator_only(&self) -> bool {
        let xclbin = self.xclbin().and_then(|it| Xclbin::parse("", it).ok());
        xclbin.is_some_and(|it| it.is_simulator_only())
    }

    /// Simulator-only control code does not say what it touches, so the design has to.
    fn with_embedded_design(mut self) -> Result<Self> {
        let (Some(file), Some(code)) = (self.xclbin(), self.instructions()) else {
            return Ok(self);
        };
        if crate::format::simulator_only::is_code(code)
            && let [pdi] = Xclbin::parse("the xclbin", file)?.pdis(file)[..]
            && let Some(filed) = FiledDesign::from_pdi(pdi)?
        {
            let reading = crate::design::read(filed.source(), &filed.selection)?;
            (self.device, self.parameters) = (reading.device().ok(), reading.parameters);
        }
        Ok(self)
    }
}
