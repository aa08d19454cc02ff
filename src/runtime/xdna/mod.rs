//! The NPU as a back end, through the ioctls of Linux's amdxdna driver.

pub(super) mod clflush;
mod code;
pub(super) mod command;
pub(super) mod configuration;
mod context;
mod elf;
pub(super) mod errors;
mod failure;
mod fd_thread;
pub(super) mod hardware;
mod heap;
mod image;
pub(super) mod kernel;
mod memory;
mod node;
mod patched;
pub(crate) mod protocol;
mod status;
pub(crate) mod uapi;
mod version;

use std::os::fd::BorrowedFd;
use std::sync::Arc;

use configuration::Configuration;
use elf::Elves;
use hardware::Hardware;
use heap::Heap;
use image::XdnaImage;
use memory::Allocator;
use node::Node;
pub use status::{ContextStatus, NpuStatus, PowerMode};

use super::backend::{Backend, Image};
use super::memory::Memory;
use super::{LoadOptions, Npu};
use crate::arch::{Device, Target};
use crate::artifact::Artifact;
use crate::diagnostic::Result;
use crate::format::ControlCode;

#[derive(Debug)]
pub(super) struct Xdna {
    hardware: Arc<Hardware>,
    heap: Arc<Heap>,
    allocator: Arc<Allocator>,
    elves: Elves,
}

impl Xdna {
    pub fn open(npu: Npu) -> Result<Self> {
        let _span = tracing::debug_span!("open", path = %npu.path().display()).entered();
        let generation = npu.supported_generation()?;
        let node = Arc::new(Node::open_for_contexts(npu.path())?);
        Ok(Self {
            heap: Heap::new(&node, generation)?,
            allocator: Allocator::new(&node),
            hardware: Hardware::new(npu, generation, node)?,
            elves: Elves::default(),
        })
    }
}

impl Backend for Xdna {
    fn target(&self) -> Target {
        Target::Npu
    }

    fn npu(&self) -> Option<&Npu> {
        Some(&self.hardware.npu)
    }

    fn check_fits(&self, device: Device) -> Result<()> {
        self.hardware.check_fits(device)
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
        let (configuration, elf) = Configuration::choose(&self.hardware, artifact, code, options)?;
        Ok(Box::new(XdnaImage {
            configuration,
            elf: elf
                .map(|it| self.elves.load(it, &self.allocator))
                .transpose()?,
            hints: options.hints,
            heap: Arc::clone(&self.heap),
            hardware: Arc::clone(&self.hardware),
        }))
    }
}
