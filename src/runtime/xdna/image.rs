//! An xclbin that suits this NPU, and the kernel that was chosen from it.

use std::sync::Arc;

use super::context::HardwareContext;
use super::errors::wrong_generation;
use super::heap::Heap;
use super::kernel::{Interface, Kernel};
use crate::arch::{Footprint, Generation};
use crate::diagnostic::{Error, ErrorKind, Result, counted};
use crate::format::{ControlCode, Partition, Xclbin, check_routes};
use crate::runtime::backend::{Context, ContextKey, Image, LoadedCode, Slot};
use crate::runtime::options::Hints;

#[derive(Debug)]
pub(super) struct XclbinImage {
    pub file: Arc<[u8]>,
    pub xclbin: Xclbin,
    pub interface: Arc<Interface>,
    pub hints: Hints,
    pub heap: Arc<Heap>,
    pub generation: Generation,
    pub core_rows: usize,
}

impl XclbinImage {
    fn partition(&self) -> &Partition {
        (self.xclbin.partition.as_ref()).expect("an xclbin without one was refused")
    }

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
}

impl Image for XclbinImage {
    fn context_key(&self) -> Option<ContextKey> {
        Some((Arc::clone(&self.file), self.hints))
    }

    fn create_context(&self) -> Result<Box<dyn Context>> {
        let (heap, partition) = (&self.heap, self.partition());
        let mut context = HardwareContext::create(heap, partition, self.core_rows, self.hints)?;
        let units = super::kernel::compute_units(&self.xclbin);
        let pdi = |index: usize| &self.file[partition.pdis[index].image.clone()];
        context.configure(heap, units.map(|(it, index)| (it.function, pdi(index))))?;
        tracing::debug!(xclbin = %self.xclbin.uuid, columns = partition.columns, "created a context");
        Ok(Box::new(context))
    }

    fn load_code(&self, code: Option<(&ControlCode, &Footprint)>) -> Result<LoadedCode> {
        let (code, footprint) = code.expect("the session gives an NPU control code");
        self.check_generation(code)?;
        if code.needs_full_elf() {
            let message = "the control code loads PDIs itself or has a scratchpad, which needs the full-ELF flow";
            return Err(Error::new(ErrorKind::Unsupported, message)
                .help("that flow is not supported yet: run the design with XRT, or build each device on its own"));
        }
        check_count("column", code.columns_used(), self.partition().columns)?;
        check_count("buffer", footprint.buffers.len(), self.interface.buffers())?;
        check_routes(&self.xclbin, &self.file, &self.interface.name, code)?;
        Ok(Arc::new(Kernel {
            interface: Arc::clone(&self.interface),
            control_code: self.heap.upload(bytemuck::cast_slice(code.words()))?,
        }))
    }

    fn slots(&self) -> Option<&[Slot]> {
        Some(&self.interface.slots)
    }
}

fn check_count(noun: &str, used: usize, available: usize) -> Result<()> {
    if used <= available {
        return Ok(());
    }
    let used = counted(used, noun);
    let message = format!("the control code uses {used}, but the xclbin has {available}");
    Err(Error::new(ErrorKind::Invalid, message)
        .help("use the xclbin and instructions of one build"))
}
