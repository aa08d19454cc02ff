//! An xclbin or a full ELF that has been checked, for the driver to load.

use std::sync::Arc;

use super::code::Code;
use super::configuration::{Configuration, check_buffers};
use super::context::HardwareContext;
use super::elf::LoadedElf;
use super::hardware::Hardware;
use super::heap::Heap;
use super::kernel::compute_units;
use crate::arch::Footprint;
use crate::diagnostic::Result;
use crate::format::ControlCode;
use crate::runtime::backend::{Context, ContextKey, Image, LoadedCode, Slot};
use crate::runtime::options::Hints;

#[derive(Debug)]
pub(super) struct XdnaImage {
    pub configuration: Configuration,
    /// The full ELF, or the one that an xclbin's instructions are wrapped in.
    pub elf: Option<Arc<LoadedElf>>,
    pub hints: Hints,
    pub heap: Arc<Heap>,
    pub hardware: Arc<Hardware>,
}

impl Image for XdnaImage {
    fn context_key(&self) -> Option<ContextKey> {
        Some((Arc::clone(&self.configuration.file), self.hints))
    }

    fn create_context(&self) -> Result<Box<dyn Context>> {
        let Configuration {
            file,
            columns,
            xclbin,
            ..
        } = &self.configuration;
        let xclbin = (xclbin.as_ref()).and_then(|(it, _)| Some((it, it.partition.as_ref()?)));
        let operations = xclbin.map_or(0, |(_, partition)| partition.operations_per_cycle);
        let mut context =
            HardwareContext::create(&self.hardware, &self.heap, *columns, operations, self.hints)?;
        if let Some((xclbin, partition)) = xclbin {
            let pdi = |index: usize| &file[partition.pdis[index].image.clone()];
            let units = compute_units(xclbin).map(|(it, index)| (it.function, pdi(index)));
            context.configure(&self.heap, units)?;
        } else if let Some(elf) = &self.elf {
            context.keep(&elf.pdis);
        }
        let uuid = xclbin.map(|it| tracing::field::display(it.0.uuid));
        let kernel = self.elf.as_ref().map(|it| &*it.kernel.name);
        tracing::debug!(
            xclbin = uuid,
            kernel,
            columns = *columns,
            "created a context"
        );
        Ok(Box::new(context))
    }

    fn load_code(&self, code: Option<(&ControlCode, &Footprint)>) -> Result<LoadedCode> {
        let (code, footprint) = code.expect("the session gives an NPU control code");
        self.configuration.check_code(&self.hardware, code)?;
        let interface = self.configuration.xclbin.as_ref().map(|it| &it.1);
        if let Some(elf) = &self.elf {
            return Ok(Arc::new(Code::Patched {
                compute_unit: interface.map(|it| it.compute_unit),
                template: elf.template(&self.heap, code, footprint)?,
                elf: Arc::clone(elf),
            }));
        }
        let interface = interface.expect("an image with no ELF is an xclbin");
        check_buffers(interface, footprint)?;
        Ok(Arc::new(Code::Plain {
            interface: Arc::clone(interface),
            block: self.heap.upload(bytemuck::cast_slice(code.words()))?,
        }))
    }

    fn slots(&self) -> Option<&[Slot]> {
        Some(&self.configuration.slots)
    }

    fn packet_buffer(&self) -> Option<usize> {
        Some(self.elf.as_ref()?.kernel.packets()?.0)
    }
}
