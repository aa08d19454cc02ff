//! The xclbin or the full ELF that a context is made from. The back end on XRT shares this.

use std::sync::Arc;

use super::hardware::Hardware;
use super::kernel::Interface;
use crate::arch::Footprint;
use crate::artifact::Artifact;
use crate::diagnostic::{Error, ErrorKind, Result, counted};
use crate::format::{ControlCode, Xclbin, check_routes, simulator_only};
use crate::runtime::LoadOptions;
use crate::runtime::backend::Slot;
use crate::runtime::elf::ElfKernel;
use crate::runtime::npu::is_virtual;

/// It suits the NPU.
#[derive(Debug)]
pub(in crate::runtime) struct Configuration {
    pub file: Arc<[u8]>,
    pub columns: usize,
    /// With the kernel that was chosen from it. `None` if the file is a full ELF.
    pub xclbin: Option<(Xclbin, Arc<Interface>)>,
    /// Where that kernel, or the ELF's, takes its arguments.
    pub slots: Vec<Slot>,
}

impl Configuration {
    /// Also gives the part of an ELF that is to run, if the artifact's control code is in one.
    pub fn choose(
        hardware: &Hardware,
        artifact: &Artifact,
        code: Option<&ControlCode>,
        options: &LoadOptions,
    ) -> Result<(Self, Option<ElfKernel>)> {
        let code = code.expect("the session gives an NPU control code");
        let check = || (hardware.versions()).check_full_elf(hardware.generation, artifact.name());
        let elf = ElfKernel::choose(artifact, code, options, check)?;
        let configuration = match elf.as_ref().and_then(Self::of_full_elf) {
            Some(full) => hardware
                .check_columns("the ELF", full.columns)
                .map(|()| full),
            None => Self::of_xclbin(hardware, artifact, options),
        }?;
        hardware.check_generation(code)?;
        Ok((configuration, elf))
    }

    fn of_full_elf(kernel: &ElfKernel) -> Option<Self> {
        let slot = |index: usize| Slot {
            is_buffer: true,
            bytes: 8 * index..8 * index + 8,
        };
        Some(Self {
            columns: kernel.elf.columns?,
            file: Arc::clone(&kernel.elf.file),
            xclbin: None,
            slots: (0..kernel.buffers).map(slot).collect(),
        })
    }

    fn of_xclbin(hardware: &Hardware, artifact: &Artifact, options: &LoadOptions) -> Result<Self> {
        let files = artifact.npu.as_ref().ok_or_else(|| {
            let message = format!("`{}` has neither an xclbin nor a full ELF", artifact.name());
            Error::new(ErrorKind::Invalid, message).help("build the design again")
        })?;
        let subject = format!("the xclbin of `{}`", artifact.name());
        let xclbin = Xclbin::parse(&subject, &files.xclbin)?;
        let partition = xclbin.partition.as_ref().ok_or_else(|| {
            Error::new(ErrorKind::Invalid, format!("{subject} is not for an NPU"))
                .note("it has no AIE partition, so it may be an FPGA's")
        })?;
        if !xclbin.is_simulator_only() {
            hardware.check_columns("the xclbin", partition.columns)?;
        } else if !is_virtual() {
            return Err(simulator_only::refusal(&subject));
        }
        let interface = Arc::new(Interface::of(&xclbin, options.kernel.as_deref())?);
        Ok(Self {
            file: Arc::clone(&files.xclbin),
            columns: partition.columns,
            slots: interface.slots.clone(),
            xclbin: Some((xclbin, interface)),
        })
    }

    /// Fails unless `code` can run on the array that this configures.
    pub fn check_code(&self, hardware: &Hardware, code: &ControlCode) -> Result<()> {
        hardware.check_generation(code)?;
        let Some((xclbin, interface)) = &self.xclbin else {
            return check_count("column", code.columns_used(), "ELF", self.columns);
        };
        if code.needs_full_elf() {
            let message = "the control code loads PDIs itself or has a scratchpad, which needs the full-ELF flow";
            return Err(Error::new(ErrorKind::Unsupported, message)
                .help("build the design again with `npu-build`, which then makes a full ELF"));
        }
        check_count("column", code.columns_used(), "xclbin", self.columns)?;
        check_routes(xclbin, &self.file, &interface.name, code)
    }
}

/// Fails unless the firmware can find every buffer that control code uses among a kernel's arguments.
pub(in crate::runtime) fn check_buffers(
    interface: &Interface,
    footprint: &Footprint,
) -> Result<()> {
    check_count(
        "buffer",
        footprint.buffers.len(),
        "xclbin",
        interface.buffers(),
    )
}

fn check_count(noun: &str, used: usize, file: &str, available: usize) -> Result<()> {
    if used <= available {
        return Ok(());
    }
    let used = counted(used, noun);
    let message = format!("the control code uses {used}, but the {file} has {available}");
    Err(Error::new(ErrorKind::Invalid, message)
        .help(format!("use the {file} and instructions of one build")))
}
