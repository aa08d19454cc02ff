//! An xclbin or a full ELF that has been checked, for XRT to load.

#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::sync::Arc;

use super::api::Device;
use super::code::Code;
use super::context::XrtContext;
use super::errors::refused;
use super::launcher::{EMPTY_KERNEL, Place};
use crate::arch::Footprint;
use crate::diagnostic::Result;
use crate::format::elf::{self, Target};
use crate::format::{ControlCode, Xclbin};
use crate::runtime::backend::{Context, ContextKey, Image, LoadedCode, Slot};
use crate::runtime::elf::ElfKernel;
use crate::runtime::options::Hints;
use crate::runtime::xdna::configuration::{Configuration, check_buffers};
use crate::runtime::xdna::hardware::{Hardware, qos};

#[derive(Debug)]
pub(super) struct XrtImage {
    pub configuration: Configuration,
    pub elf: Option<Arc<ElfKernel>>,
    pub hints: Hints,
    pub device: Arc<Device>,
    pub hardware: Arc<Hardware>,
}

impl XrtImage {
    /// A full ELF whose kernel takes as many buffers as any of the real one's, and is never run.
    fn empty_elf(&self) -> Result<Vec<u8>> {
        let instances = self.elf.iter().flat_map(|it| &it.elf.instances);
        let kernel = elf::Kernel {
            name: EMPTY_KERNEL,
            pdi: &[0; 16],
            code: &ControlCode::new(self.hardware.generation.device()),
            buffers: instances.map(|it| it.buffers).fold(0, usize::max),
        };
        elf::pack(self.configuration.columns, &[kernel])
    }
}

impl Image for XrtImage {
    fn context_key(&self) -> Option<ContextKey> {
        Some((Arc::clone(&self.configuration.file), self.hints))
    }

    fn create_context(&self) -> Result<Box<dyn Context>> {
        let (device, qos) = (Arc::clone(&self.device), qos(self.hints));
        let hints = [
            ("fps", qos.fps),
            ("gops", qos.gops),
            ("latency", qos.latency),
            ("priority", qos.priority),
        ];
        let context = if self.configuration.xclbin.is_some() {
            // XRT would take two files with one UUID for the same.
            let file = Xclbin::with_own_uuid(&self.configuration.file);
            // SAFETY: it has been parsed.
            unsafe { device.xclbin_context(&file, &hints) }
        } else {
            // SAFETY: it is of our own making.
            unsafe { device.elf_context(&self.empty_elf()?, &hints) }
        };
        let context = context.map_err(|cause| match cause.errno {
            Some(errno) if cause.what.contains("CREATE_HWCTX") => {
                self.hardware.no_context(errno, self.hints)
            }
            _ => refused("create a context")(cause),
        })?;
        let place = Place {
            context,
            device,
            pdis: BTreeMap::new(),
        };
        Ok(Box::new(XrtContext::new(place, &self.hardware)?))
    }

    fn load_code(&self, code: Option<(&ControlCode, &Footprint)>) -> Result<LoadedCode> {
        let (code, footprint) = code.expect("the session gives an NPU control code");
        self.configuration.check_code(&self.hardware, code)?;
        if let Some((_, interface)) = &self.configuration.xclbin {
            check_buffers(interface, footprint)?;
            (self.elf.iter()).try_for_each(|it| it.check_packets(footprint))?;
            return Ok(Arc::new(Code::Plain {
                interface: Arc::clone(interface),
                bytes: code.to_bytes(),
                elf: self.elf.clone(),
            }));
        }
        let elf = self
            .elf
            .clone()
            .expect("an image with no xclbin is a full ELF");
        let stream = elf.stream(code, footprint)?;
        for relocation in &stream.relocations {
            if let Target::Pdi(id) = relocation.target {
                elf.pdi(id)?;
            }
        }
        let scratchpad_words = code.scratchpad_words();
        Ok(Arc::new(Code::Patched {
            stream,
            scratchpad_words,
            elf,
        }))
    }

    fn slots(&self) -> Option<&[Slot]> {
        Some(&self.configuration.slots)
    }

    fn packet_buffer(&self) -> Option<usize> {
        Some(self.elf.as_ref()?.packets()?.0)
    }
}
