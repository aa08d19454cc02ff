//! The NPU as a back end, through the ioctls of Linux's amdxdna driver.

mod clflush;
mod code;
mod command;
mod context;
mod elf;
mod errors;
mod failure;
mod fd_thread;
mod heap;
mod image;
mod kernel;
mod memory;
mod node;
mod patched;
mod status;
pub(crate) mod uapi;
mod version;

use std::os::fd::BorrowedFd;
use std::sync::Arc;

use elf::Elves;
use heap::Heap;
use image::{FullElfImage, Site, XclbinImage};
use kernel::Interface;
use memory::Allocator;
use node::Node;
pub use status::{ContextStatus, NpuStatus, PowerMode};

use super::backend::{Backend, Image};
use super::elf::{ElfKernel, Versions};
use super::memory::Memory;
use super::{LoadOptions, Npu};
use crate::arch::{Device, Generation, Target};
use crate::artifact::Artifact;
use crate::diagnostic::{Error, ErrorKind, Result};
use crate::format::{ControlCode, Xclbin, simulator_only};

#[derive(Debug)]
pub(super) struct Xdna {
    npu: Npu,
    generation: Generation,
    array: uapi::Array,
    heap: Arc<Heap>,
    allocator: Arc<Allocator>,
    elves: Elves,
}

impl Xdna {
    pub fn open(npu: Npu) -> Result<Self> {
        let _span = tracing::debug_span!("open", path = %npu.path().display()).entered();
        let generation = npu.supported_generation()?;
        let node = Arc::new(Node::open_for_contexts(npu.path())?);
        let heap = Heap::new(&node, generation)?;
        let array = status::array(&node)?;
        tracing::debug!(%generation, driver = %node.version, "opened");
        Ok(Self {
            npu,
            generation,
            array,
            heap,
            allocator: Allocator::new(&node),
            elves: Elves::default(),
        })
    }

    fn versions(&self) -> Versions {
        let node = &self.heap.node;
        let firmware: Option<uapi::Firmware> = node.query(uapi::INFO_FIRMWARE).ok();
        Versions {
            driver: (node.version.0, node.version.1),
            firmware: firmware.map(|it| [it.major, it.minor, it.patch, it.build]),
        }
    }

    fn check_columns(&self, subject: &str, columns: usize) -> Result<()> {
        let available = self.array.cols;
        if columns <= available.into() {
            return Ok(());
        }
        let message = format!("{subject} needs {columns} columns, but this NPU has {available}");
        Err(errors::misfit(message, self.generation))
    }
}

impl Backend for Xdna {
    fn target(&self) -> Target {
        Target::Npu
    }

    fn npu(&self) -> Option<&Npu> {
        Some(&self.npu)
    }

    fn check_fits(&self, device: Device) -> Result<()> {
        let generation = self.generation;
        if device.generation() != generation {
            return Err(errors::wrong_generation(
                "the design",
                device.name(),
                generation,
            ));
        }
        self.check_columns("the design", device.columns())
    }

    fn allocate(&self, bytes: usize) -> Result<Arc<dyn Memory>> {
        Ok(self.allocator.allocate(bytes)?)
    }

    fn import(&self, dma_buf: BorrowedFd<'_>) -> Result<(Arc<dyn Memory>, usize)> {
        self.allocator.import(dma_buf)
    }

    fn open_image(
        &self,
        artifact: &Artifact,
        code: Option<&ControlCode>,
        options: &LoadOptions,
    ) -> Result<Box<dyn Image>> {
        let code = code.expect("the session gives an NPU control code");
        let site = Site {
            hints: options.hints,
            heap: Arc::clone(&self.heap),
            generation: self.generation,
            core_rows: self.array.core.row_count.into(),
        };
        let check = || (self.versions()).check_full_elf(self.generation, artifact.name());
        let elf = ElfKernel::choose(artifact, code, options, check)?;
        let elf = elf
            .map(|it| self.elves.load(it, &self.allocator))
            .transpose()?;
        if let Some(elf) = &elf
            && let Some(columns) = elf.kernel.elf.columns
        {
            site.check_generation(code)?;
            self.check_columns("the ELF", columns)?;
            return Ok(Box::new(FullElfImage::new(site, Arc::clone(elf), columns)));
        }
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
            self.check_columns("the xclbin", partition.columns)?;
        } else if !super::npu::is_virtual() {
            return Err(simulator_only::refusal(&subject));
        }
        let interface = Arc::new(Interface::of(&xclbin, options.kernel.as_deref())?);
        site.check_generation(code)?;
        Ok(Box::new(XclbinImage {
            site,
            file: Arc::clone(&files.xclbin),
            xclbin,
            interface,
            elf,
        }))
    }
}
