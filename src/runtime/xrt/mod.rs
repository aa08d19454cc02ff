//! The NPU as a back end, through an XRT that is loaded at run time.
//!
//! XRT has the contexts, the memory and the commands. The driver is only asked questions, so that
//! the checks and the messages are those of the back end without XRT.

mod api;
mod code;
mod context;
mod cxx;
mod errors;
mod flight;
mod image;
mod launcher;
mod library;
mod memory;
mod waiter;

use std::os::fd::BorrowedFd;
use std::sync::Arc;

use image::XrtImage;
use memory::XrtMemory;

use super::backend::{Backend, Image};
use super::memory::Memory;
use super::xdna::configuration::Configuration;
use super::xdna::hardware::Hardware;
use super::{LoadOptions, Npu};
use crate::arch::{Device, Target};
use crate::artifact::Artifact;
use crate::diagnostic::Result;
use crate::format::ControlCode;

#[derive(Debug)]
pub(super) struct Xrt {
    device: Arc<api::Device>,
    hardware: Arc<Hardware>,
}

impl Xrt {
    pub fn open(npu: Npu) -> Result<Self> {
        let _span = tracing::debug_span!("open", path = %npu.path().display()).entered();
        let hardware = Hardware::open_for_queries(npu)?;
        // XRT's own numbers count FPGAs too.
        let device = api::Device::open(library::load()?, &hardware.npu.address());
        Ok(Self {
            device: Arc::new(device.map_err(errors::cannot_open)?),
            hardware,
        })
    }
}

impl Backend for Xrt {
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
        Ok(Arc::new(XrtMemory::allocate(
            &self.device,
            bytes,
            api::HOST_ONLY,
        )?))
    }

    fn import(&self, dma_buf: BorrowedFd<'_>) -> Result<(Arc<dyn Memory>, usize)> {
        let memory = XrtMemory::import(&self.device, dma_buf)?;
        let bytes = memory.len();
        Ok((Arc::new(memory), bytes))
    }

    fn open_image(
        &self,
        artifact: &Artifact,
        code: Option<&ControlCode>,
        options: &LoadOptions,
    ) -> Result<Box<dyn Image>> {
        let (configuration, elf) = Configuration::choose(&self.hardware, artifact, code, options)?;
        Ok(Box::new(XrtImage {
            configuration,
            elf: elf.map(Arc::new),
            hints: options.hints,
            device: Arc::clone(&self.device),
            hardware: Arc::clone(&self.hardware),
        }))
    }
}
