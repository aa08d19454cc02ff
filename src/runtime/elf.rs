//! The part of an ELF that a program runs, whatever drives the NPU.

use std::ops::Range;
use std::sync::Arc;

use super::options::LoadOptions;
use crate::arch::{Footprint, Generation};
use crate::artifact::{Artifact, Extra};
use crate::diagnostic::{Error, ErrorKind, Result};
use crate::format::elf::{Elf, Stream};
use crate::format::{ControlCode, Instruction};

/// One instance of an ELF.
#[derive(Debug)]
pub(super) struct ElfKernel {
    pub elf: Arc<Elf>,
    /// `KERNEL:INSTANCE`, as XRT takes it.
    pub name: String,
    /// How many buffers it declares.
    pub buffers: usize,
    /// The buffer that its control packets stand for, and where they are in the file.
    packets: Option<(usize, Range<usize>)>,
    /// The PDI to load first, if the program's control code was built for an xclbin.
    pub first_load: Option<u16>,
}

/// The versions of a driver and of its firmware, as far as they are known.
#[derive(Clone, Copy, Debug)]
pub(super) struct Versions {
    pub driver: (i32, i32),
    pub firmware: Option<[u32; 4]>,
}

impl ElfKernel {
    /// `None` if the artifact is to run on its xclbin and plain instructions, as a fused one does if
    /// it must. `check` says whether the device can run a full ELF.
    pub fn choose(
        artifact: &Artifact,
        code: &ControlCode,
        options: &LoadOptions,
        check: impl Fn() -> Result<()>,
    ) -> Result<Option<Self>> {
        let has_full_elf = artifact.extra(Extra::FullElf).is_some();
        let is_member =
            artifact.kernel().is_some() && artifact.kernel() == options.kernel.as_deref();
        let kind = match artifact.elf_with_code() {
            Some(Extra::Elf) => Extra::Elf,
            None if !has_full_elf => return Ok(None),
            None if is_member && check().is_ok() => Extra::FullElf,
            None if !code.needs_full_elf() => return Ok(None),
            _ => check().map(|()| Extra::FullElf)?,
        };
        (artifact.elf(kind)?.map(|elf| Self::new(artifact, elf))).transpose()
    }

    fn new(artifact: &Artifact, elf: Elf) -> Result<Self> {
        if elf.columns.is_some() && !elf.loads_pdis() {
            let message = format!("the full ELF of `{}` never loads a PDI", artifact.name());
            return Err(Error::new(ErrorKind::Invalid, message)
                .note("nothing would configure the array, and the run would hang")
                .help("begin the sequence with `aiex.npu.load_pdi`, or use the xclbin and its instructions"));
        }
        let instance = artifact.instance_in(&elf)?;
        let contents = elf.contents(instance)?;
        let first_load = match contents.code.instructions().next() {
            Some(Instruction::LoadPdi { id, .. }) => artifact.instructions().map(|_| id),
            _ => None,
        };
        Ok(Self {
            name: instance.to_string(),
            buffers: instance.buffers,
            packets: contents.packets,
            first_load,
            elf: Arc::new(elf),
        })
    }

    /// The index of the buffer that holds its control packets, and their bytes.
    pub fn packets(&self) -> Option<(usize, &[u8])> {
        let (index, range) = self.packets.clone()?;
        Some((index, &self.elf.file[range]))
    }

    pub fn pdi(&self, id: u16) -> Result<&[u8]> {
        self.elf.pdi(id).ok_or_else(|| {
            let message = format!("the control code loads PDI {id}, which the ELF does not have");
            Error::new(ErrorKind::Invalid, message).help("use the files of one build")
        })
    }

    /// Its control code, or a variant of that, in the form that the host writes addresses into.
    pub fn stream(&self, code: &ControlCode, footprint: &Footprint) -> Result<Stream> {
        self.check_packets(footprint)?;
        match self.first_load.zip(self.elf.columns) {
            Some((id, columns)) => Stream::new(&code.after_loading(id).with_columns(columns)),
            None => Stream::new(code),
        }
    }

    /// Fails if control code would do more with the control packets than read them.
    pub fn check_packets(&self, footprint: &Footprint) -> Result<()> {
        let misused = self.packets().is_some_and(|(index, packets)| {
            let used = footprint.buffers.get(index).cloned().unwrap_or_default();
            used.direction().is_written()
                || used.extent > packets.len() as u64
                || footprint.varying.iter().any(|it| it.buffer == index)
        });
        if !misused {
            return Ok(());
        }
        let message =
            "the control code writes to the ELF's control packets, or reads past their end";
        Err(Error::new(ErrorKind::Invalid, message).help("use the files of one build"))
    }
}

impl Versions {
    /// Fails with what is lacking, unless an NPU with these can run the full ELF of `name`.
    pub fn check_full_elf(self, generation: Generation, name: &str) -> Result<()> {
        // The virtual NPU's firmware has no version.
        let is_old = |it: &[u32; 4]| *it != [0; 4] && it[..2] < [1, 1][..];
        let (needs, has, help) = match (self.driver, self.firmware.filter(is_old)) {
            _ if generation == Generation::Npu1 => (
                "an npu2",
                "an npu1".into(),
                "build each of its devices as a design of its own, with no scratchpad",
            ),
            ((major, minor), _) if self.driver < (0, 6) => (
                "version 0.6 of the amdxdna driver",
                format!("version {major}.{minor}"),
                "use Linux 7.0 or later, or AMD's own driver from release 1.6 on",
            ),
            (_, Some(version)) => (
                "firmware 1.1 or later",
                format!("firmware {}", version.map(|it| it.to_string()).join(".")),
                "update the linux-firmware package, so that it has amdnpu's npu_7.sbin, and reboot",
            ),
            _ => return Ok(()),
        };
        let message =
            format!("`{name}` is a full ELF, which needs {needs}, but this machine has {has}");
        Err(Error::new(ErrorKind::Unavailable, message).help(help))
    }
}
