//! Makes XRT's runs for one program's code, in one context.
//!
//! XRT would give each run of a full ELF its own copy of each PDI. But the firmware skips a load from
//! the address that it loaded from last, so the array would be reset between some runs and not
//! others, or not be loaded at all. So XRT gets an ELF with one empty kernel, and the packet of each
//! of its runs is pointed at control code whose PDIs stay put for the life of the context.

#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::api::{self, Device, EXECBUF, HOST_ONLY, HwContext, Kernel, Run};
use super::code::Code;
use super::errors::refused;
use super::memory::{HOST_BANK, XrtMemory};
use crate::diagnostic::{Error, ErrorKind, Result};
use crate::format::elf::{Stream, Target};
use crate::runtime::backend::Value;
use crate::runtime::elf::ElfKernel;
use crate::runtime::storage::Region;
use crate::runtime::xdna::kernel::Interface;
use crate::runtime::xdna::protocol::{RUN_TRANSACTIONS, START_FULL_ELF, opcode_of};

pub(super) const EMPTY_KERNEL: &str = "empty";

/// The arguments that aiecc's kernels begin with, and the first of the design's own.
const OPCODE: usize = 0;
const CODE: usize = 1;
const CODE_BYTES: usize = 2;
const FIRST_VALUE: usize = 3;

/// The words that `ert.h` gives the code's address and length, in the command for a full ELF.
const CODE_WORDS: [usize; 3] = [2, 3, 8];

/// The most launches to keep for later, and the most bytes of the heap for their own control code.
const MAX_SPARE: usize = 64;
const MAX_SPARE_BYTES: usize = 8 << 20;

/// A context, and what all its programs share.
#[derive(Debug)]
pub(super) struct Place {
    pub context: HwContext,
    pub device: Arc<Device>,
    pub pdis: BTreeMap<u16, XrtMemory>,
}

#[derive(Debug)]
pub(super) struct Launcher {
    /// A run keeps the arguments that are not set again, so only the same code may reuse it.
    spare: Vec<Launch>,
    kernel: Kernel,
    /// The control code, unless each launch has a copy.
    plain: Option<XrtMemory>,
    /// An ELF's control packets, and the index of the buffer that they stand for.
    packets: Option<(usize, XrtMemory)>,
}

/// A run, and the memory that only it uses.
#[derive(Debug)]
pub(super) struct Launch {
    pub run: Run,
    code: Option<XrtMemory>,
    scratchpad: Option<XrtMemory>,
}

impl Place {
    fn upload(&self, bytes: &[u8], group: u32) -> Result<XrtMemory> {
        let mut memory = XrtMemory::allocate_in_heap(&self.device, bytes.len(), group)?;
        memory.write(bytes);
        Ok(memory)
    }

    fn upload_pdis(&mut self, stream: &Stream, elf: &ElfKernel) -> Result<()> {
        for relocation in &stream.relocations {
            if let Target::Pdi(id) = relocation.target
                && !self.pdis.contains_key(&id)
            {
                let pdi = self.upload(elf.pdi(id)?, 0)?;
                self.pdis.insert(id, pdi);
            }
        }
        Ok(())
    }
}

impl Launcher {
    pub fn new(code: &Code, place: &mut Place) -> Result<Self> {
        let not_found = refused("find the kernel");
        let (kernel, plain) = match code {
            Code::Plain {
                interface, bytes, ..
            } => {
                let kernel = place
                    .context
                    .xclbin_kernel(&interface.name)
                    .map_err(not_found)?;
                let plain = place.upload(bytes, code_group(&kernel, interface)?)?;
                (kernel, Some(plain))
            }
            Code::Patched { stream, elf, .. } => {
                place.upload_pdis(stream, elf)?;
                (
                    place.context.elf_kernel(EMPTY_KERNEL).map_err(not_found)?,
                    None,
                )
            }
        };
        let mut packets = None;
        if let Some((index, bytes)) = code.elf().and_then(ElfKernel::packets) {
            // Beside an xclbin they are an argument like any other.
            let flags = if code.is_full_elf() {
                EXECBUF
            } else {
                HOST_ONLY
            };
            let mut memory = XrtMemory::allocate(&place.device, bytes.len().max(1), flags)?;
            memory.write(bytes);
            packets = Some((index, memory));
        }
        Ok(Self {
            spare: Vec::new(),
            kernel,
            plain,
            packets,
        })
    }

    /// A launch of `code`, which must be this launcher's, that is ready to start.
    pub fn prepare(&mut self, code: &Code, values: &[Value], place: &Place) -> Result<Launch> {
        let mut launch = self
            .spare
            .pop()
            .map_or_else(|| self.new_launch(code, place), Ok)?;
        match code {
            Code::Plain { interface, .. } => self.set_arguments(&mut launch.run, interface, values),
            Code::Patched { stream, .. } => self.patch(&mut launch, stream, values, place),
        }
        .map_err(refused("prepare a run"))?;
        Ok(launch)
    }

    /// Takes back a launch that has completed. A failure overwrites packets, which XRT does not mend.
    pub fn reuse(&mut self, launch: Launch) {
        let bytes = launch.code.as_ref().map_or(0, XrtMemory::len);
        if self.spare.len() < MAX_SPARE && self.spare.len() * bytes < MAX_SPARE_BYTES {
            self.spare.push(launch);
        }
    }

    fn new_launch(&self, code: &Code, place: &Place) -> Result<Launch> {
        let run = self.kernel.new_run().map_err(refused("prepare a run"))?;
        let Code::Patched {
            stream,
            scratchpad_words,
            ..
        } = code
        else {
            return Ok(Launch {
                run,
                code: None,
                scratchpad: None,
            });
        };
        if opcode_of(run.packet()[0].load(Relaxed)) != START_FULL_ELF {
            let message = "this XRT has a command for full ELFs that npu-build does not know";
            return Err(Error::new(ErrorKind::Unsupported, message)
                .help("use XRT 2.25, or the back end `npu`"));
        }
        let allocate = |words: usize| XrtMemory::allocate_in_heap(&place.device, 4 * words, 0);
        let copy = allocate(stream.words.len())?;
        let fields = [
            copy.address,
            copy.address >> 32,
            4 * stream.words.len() as u64,
        ];
        for (word, field) in CODE_WORDS.into_iter().zip(fields) {
            run.packet()[word].store(field as u32, Relaxed);
        }
        Ok(Launch {
            run,
            code: Some(copy),
            scratchpad: (*scratchpad_words > 0)
                .then(|| allocate(*scratchpad_words))
                .transpose()?,
        })
    }

    fn set_arguments(
        &self,
        run: &mut Run,
        interface: &Interface,
        values: &[Value],
    ) -> api::Result<()> {
        let code = self
            .plain
            .as_ref()
            .expect("a kernel of an xclbin has its code");
        run.set_scalar(OPCODE, &u64::from(RUN_TRANSACTIONS).to_le_bytes())?;
        run.set_scalar(CODE_BYTES, &(code.len() as u32).to_le_bytes())?;
        // SAFETY: a buffer goes only where the kernel takes one, and `code_group` has checked those.
        unsafe {
            run.set_buffer(CODE, &code.bo)?;
            for ((argument, slot), value) in (FIRST_VALUE..).zip(&interface.slots).zip(values) {
                match value {
                    Value::Scalar(bits) => {
                        run.set_scalar(argument, &bits.to_le_bytes()[..slot.bytes.len()])?
                    }
                    Value::Buffer(region) => {
                        let whole = &region.memory::<XrtMemory>().bo;
                        let part = (region.bytes.start > 0).then(|| whole.part(&region.bytes));
                        run.set_buffer(argument, part.transpose()?.as_ref().unwrap_or(whole))?;
                    }
                }
            }
            (self.packets.iter())
                .try_for_each(|(index, it)| run.set_buffer(FIRST_VALUE + index, &it.bo))
        }
    }

    /// `values` end with the words of the scratchpad.
    fn patch(
        &self,
        launch: &mut Launch,
        stream: &Stream,
        values: &[Value],
        place: &Place,
    ) -> api::Result<()> {
        let mut words = stream.words.clone();
        for relocation in &stream.relocations {
            let address = match (relocation.target, &self.packets) {
                (Target::Pdi(id), _) => place.pdis[&id].address,
                (Target::Buffer(index), Some((own, packets))) if index == *own => packets.address,
                (Target::Buffer(index), _) => values[index].region().map_or(0, address_of),
                (Target::Scratchpad, _) => launch.scratchpad.as_ref().map_or(0, |it| it.address),
            };
            relocation.apply(&mut words, address);
        }
        let copy = launch
            .code
            .as_mut()
            .expect("a launch of a full ELF has a copy");
        copy.write(bytemuck::cast_slice(&words));
        if let Some(scratchpad) = &mut launch.scratchpad {
            let given = &values[values.len() - scratchpad.len() / 4..];
            let words = Vec::from_iter(given.iter().map(|it| it.bits() as u32));
            scratchpad.write(bytemuck::cast_slice(&words));
        }
        // XRT has the driver pin the buffers that are its kernel's arguments.
        for (argument, region) in values.iter().filter_map(Value::region).enumerate() {
            let memory = region.memory::<XrtMemory>();
            // SAFETY: the kernel is not an xclbin's.
            unsafe { launch.run.set_buffer(argument, &memory.bo) }?;
        }
        Ok(())
    }
}

fn address_of(region: &Region) -> u64 {
    region.memory::<XrtMemory>().address + region.bytes.start as u64
}

/// Where a kernel of an xclbin wants its control code. Fails unless it takes its buffers from the
/// host's bank, since XRT would let the NPU write to copies of them.
fn code_group(kernel: &Kernel, interface: &Interface) -> Result<u32> {
    let group = |argument| {
        kernel
            .group(argument)
            .map_err(refused("describe the kernel"))
    };
    let mut is_connected = group(CODE)? as u16 != u16::MAX;
    for (argument, slot) in (FIRST_VALUE..).zip(&interface.slots) {
        is_connected &= !slot.is_buffer || group(argument)? as u16 == HOST_BANK;
    }
    if !is_connected {
        let message = "the xclbin does not connect its kernel to memory as aiecc's do";
        return Err(Error::new(ErrorKind::Unsupported, message)
            .help("build the design with a current aiecc, or use the back end `npu`"));
    }
    group(CODE)
}
