//! An xclbin or a full ELF that suits this NPU, and the kernel that was chosen from it.

use std::sync::Arc;

use super::code::Code;
use super::context::HardwareContext;
use super::elf::LoadedElf;
use super::errors::wrong_generation;
use super::heap::Heap;
use super::kernel::Interface;
use crate::arch::{Footprint, Generation};
use crate::diagnostic::{Error, ErrorKind, Result, counted};
use crate::format::{ControlCode, Partition, Xclbin, check_routes};
use crate::runtime::backend::{Context, ContextKey, Image, LoadedCode, Slot};
use crate::runtime::options::Hints;

/// Where an image is loaded, and how.
#[derive(Debug)]
pub(super) struct Site {
    pub hints: Hints,
    pub heap: Arc<Heap>,
    pub generation: Generation,
    pub core_rows: usize,
}

#[derive(Debug)]
pub(super) struct XclbinImage {
    pub site: Site,
    pub file: Arc<[u8]>,
    pub xclbin: Xclbin,
    pub interface: Arc<Interface>,
    /// The ELF that its instructions are wrapped in, if they are.
    pub elf: Option<Arc<LoadedElf>>,
}

#[derive(Debug)]
pub(super) struct FullElfImage {
    site: Site,
    elf: Arc<LoadedElf>,
    columns: usize,
    slots: Vec<Slot>,
}

impl Site {
    pub fn check_generation(&self, code: &ControlCode) -> Result<()> {
        let built_for = match code.true_generation() {
            Some(generation) if generation == self.generation => return Ok(()),
            Some(generation) => generation.to_string(),
            None => "an unknown NPU".into(),
        };
        Err(wrong_generation(
            "the control code",
            &built_for,
            self.generation,
        ))
    }

    fn create_context(&self, columns: usize, operations_per_cycle: u32) -> Result<HardwareContext> {
        let tiles = (columns * self.core_rows) as u32;
        HardwareContext::create(&self.heap, tiles, operations_per_cycle, self.hints)
    }
}

impl XclbinImage {
    fn partition(&self) -> &Partition {
        (self.xclbin.partition.as_ref()).expect("an xclbin without one was refused")
    }
}

impl Image for XclbinImage {
    fn context_key(&self) -> Option<ContextKey> {
        Some((Arc::clone(&self.file), self.site.hints))
    }

    fn create_context(&self) -> Result<Box<dyn Context>> {
        let (site, partition) = (&self.site, self.partition());
        let mut context = site.create_context(partition.columns, partition.operations_per_cycle)?;
        let units = super::kernel::compute_units(&self.xclbin);
        let pdi = |index: usize| &self.file[partition.pdis[index].image.clone()];
        context.configure(
            &site.heap,
            units.map(|(it, index)| (it.function, pdi(index))),
        )?;
        tracing::debug!(xclbin = %self.xclbin.uuid, columns = partition.columns, "created a context");
        Ok(Box::new(context))
    }

    fn load_code(&self, code: Option<(&ControlCode, &Footprint)>) -> Result<LoadedCode> {
        let (code, footprint) = code.expect("the session gives an NPU control code");
        let (heap, interface) = (&self.site.heap, &self.interface);
        self.site.check_generation(code)?;
        if code.needs_full_elf() {
            let message = "the control code loads PDIs itself or has a scratchpad, which needs the full-ELF flow";
            return Err(Error::new(ErrorKind::Unsupported, message)
                .help("build the design again with `npu-build`, which then makes a full ELF"));
        }
        check_count(
            "column",
            code.columns_used(),
            "xclbin",
            self.partition().columns,
        )?;
        check_routes(&self.xclbin, &self.file, &interface.name, code)?;
        Ok(Arc::new(match &self.elf {
            Some(elf) => Code::Patched {
                compute_unit: Some(interface.compute_unit),
                template: elf.template(heap, code, footprint)?,
                elf: Arc::clone(elf),
            },
            None => {
                check_count(
                    "buffer",
                    footprint.buffers.len(),
                    "xclbin",
                    interface.buffers(),
                )?;
                Code::Plain {
                    interface: Arc::clone(interface),
                    block: heap.upload(bytemuck::cast_slice(code.words()))?,
                }
            }
        }))
    }

    fn slots(&self) -> Option<&[Slot]> {
        Some(&self.interface.slots)
    }

    fn packet_buffer(&self) -> Option<usize> {
        Some(self.elf.as_ref()?.kernel.packets()?.0)
    }
}

impl FullElfImage {
    pub fn new(site: Site, elf: Arc<LoadedElf>, columns: usize) -> Self {
        let slot = |index: usize| Slot {
            is_buffer: true,
            bytes: 8 * index..8 * index + 8,
        };
        Self {
            slots: (0..elf.kernel.buffers).map(slot).collect(),
            site,
            elf,
            columns,
        }
    }
}

impl Image for FullElfImage {
    fn context_key(&self) -> Option<ContextKey> {
        Some((Arc::clone(&self.elf.kernel.elf.file), self.site.hints))
    }

    fn create_context(&self) -> Result<Box<dyn Context>> {
        let mut context = self.site.create_context(self.columns, 0)?;
        context.keep(&self.elf.pdis);
        tracing::debug!(
            kernel = self.elf.kernel.name,
            columns = self.columns,
            "created a context"
        );
        Ok(Box::new(context))
    }

    fn load_code(&self, code: Option<(&ControlCode, &Footprint)>) -> Result<LoadedCode> {
        let (code, footprint) = code.expect("the session gives an NPU control code");
        self.site.check_generation(code)?;
        check_count("column", code.columns_used(), "ELF", self.columns)?;
        Ok(Arc::new(Code::Patched {
            compute_unit: None,
            template: self.elf.template(&self.site.heap, code, footprint)?,
            elf: Arc::clone(&self.elf),
        }))
    }

    fn slots(&self) -> Option<&[Slot]> {
        Some(&self.slots)
    }

    fn packet_buffer(&self) -> Option<usize> {
        Some(self.elf.kernel.packets()?.0)
    }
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
