//! Artifacts that other tools built.

use std::path::Path;
use std::sync::Arc;

use super::filed::FiledDesign;
use super::files::read;
use super::{Artifact, Extra, NpuImage};
use crate::diagnostic::{Error, ErrorKind, Result};
use crate::format::elf::Elf;
use crate::format::{Kind, Xclbin};

impl Artifact {
    /// Reads an xclbin and its instructions, with all that a build record beside them says of them.
    ///
    /// The instructions may be binary, hexadecimal text, or wrapped in an ELF.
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

    /// Reads a full ELF, with all that a build record beside it says of it.
    ///
    /// [`LoadOptions::kernel`](crate::LoadOptions::kernel) chooses among its sequences.
    pub fn open_elf(path: impl AsRef<Path>) -> Result<Self> {
        let (path, file) = (path.as_ref(), read(path.as_ref())?);
        match Self::recorded_with(path, &file)? {
            Some(recorded) => Ok(recorded),
            None => Ok(Self {
                name: path
                    .file_stem()
                    .unwrap_or_default()
                    .to_string_lossy()
                    .into(),
                ..Self::of_full_elf(&format!("`{}`", path.display()), file)?
            }),
        }
    }

    /// The contents of a full ELF.
    pub fn from_elf_bytes(elf: &[u8]) -> Result<Self> {
        Self::of_full_elf("the file", elf.into())
    }

    fn of_full_elf(subject: &str, file: Arc<[u8]>) -> Result<Self> {
        if Elf::parse(subject, &file)?.columns.is_none() {
            let message = format!("{subject} is not a full ELF: it has only instructions");
            return Err(Error::new(ErrorKind::Invalid, message)
                .help("give it after the xclbin of the same build"));
        }
        Ok(Self {
            name: "design".into(),
            extras: [(Extra::FullElf, file)].into(),
            ..Self::empty()
        })
    }

    /// Refuses files of the wrong kind while they can still be named.
    fn identified(mut self, name: impl Fn(usize) -> String) -> Result<Self> {
        let Some(NpuImage { xclbin, insts }) = &mut self.npu else {
            return Ok(self);
        };
        match (Kind::of(xclbin), Kind::of(insts)) {
            (Kind::Xclbin, Kind::ControlCode) => {}
            (Kind::Xclbin, Kind::Elf) if Elf::parse(&name(1), insts)?.columns.is_none() => {
                self.extras.insert(Extra::Elf, std::mem::take(insts));
            }
            (Kind::Xclbin, other) => return Err(other.refusal(&name(1), "control code")),
            (other, _) => return Err(other.refusal(&name(0), "an xclbin")),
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
