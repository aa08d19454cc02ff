//! What an ELF's control code needs on the device, besides a run's buffers.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::{Arc, Mutex, Weak};

use super::heap::{Block, Heap};
use super::memory::{Allocator, HostMemory};
use super::patched::Template;
use crate::arch::Footprint;
use crate::diagnostic::Result;
use crate::format::ControlCode;
use crate::format::elf::{Elf, Target};
use crate::os::locked;
use crate::runtime::elf::ElfKernel;

/// The PDIs of an ELF that control code has named so far.
///
/// The firmware skips a load from the address that it loaded from last. So all the programs of an
/// ELF share these, and its contexts keep them, lest another PDI take such an address.
#[derive(Debug)]
pub(super) struct Pdis {
    elf: Arc<Elf>,
    uploaded: Mutex<BTreeMap<u16, Block>>,
}

/// The ELFs that a session has loaded.
#[derive(Debug, Default)]
pub(super) struct Elves(Mutex<Vec<Weak<Pdis>>>);

/// An instance of an ELF on the device.
#[derive(Debug)]
pub(super) struct LoadedElf {
    pub kernel: ElfKernel,
    pub pdis: Arc<Pdis>,
    packets: Option<(usize, Arc<HostMemory>)>,
}

impl Elves {
    pub fn load(&self, kernel: ElfKernel, allocator: &Arc<Allocator>) -> Result<Arc<LoadedElf>> {
        let upload = |(index, bytes)| allocator.upload_packets(bytes).map(|it| (index, it));
        Ok(Arc::new(LoadedElf {
            packets: kernel.packets().map(upload).transpose()?,
            pdis: self.pdis_of(&kernel.elf),
            kernel,
        }))
    }

    fn pdis_of(&self, elf: &Arc<Elf>) -> Arc<Pdis> {
        let mut all = locked(&self.0);
        all.retain(|it| it.strong_count() > 0);
        let known = all
            .iter()
            .flat_map(Weak::upgrade)
            .find(|it| it.elf.file == elf.file);
        known.unwrap_or_else(|| {
            let (elf, uploaded) = (Arc::clone(elf), Mutex::default());
            let pdis = Arc::new(Pdis { elf, uploaded });
            all.push(Arc::downgrade(&pdis));
            pdis
        })
    }
}

impl LoadedElf {
    /// Prepares the instance's control code, or a variant of it.
    pub fn template(
        &self,
        heap: &Arc<Heap>,
        code: &ControlCode,
        footprint: &Footprint,
    ) -> Result<Arc<Template>> {
        let stream = self.kernel.stream(code, footprint)?;
        let fixed = |target| match (target, &self.packets) {
            (Target::Pdi(id), _) => self.pdis.address(heap, id, self.kernel.pdi(id)?).map(Some),
            (Target::Buffer(index), Some((own, packets))) if index == *own => {
                Ok(Some(packets.address))
            }
            _ => Ok(None),
        };
        Template::new(heap, stream, code.scratchpad_words(), fixed)
    }
}

impl Pdis {
    fn address(&self, heap: &Arc<Heap>, id: u16, pdi: &[u8]) -> Result<u64> {
        Ok(match locked(&self.uploaded).entry(id) {
            Entry::Occupied(it) => it.get().address,
            Entry::Vacant(it) => it.insert(heap.upload(pdi)?).address,
        })
    }
}
