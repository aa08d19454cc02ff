//! One kernel of an xclbin, with its control code in the heap.

use std::ops::Range;
use std::sync::Arc;

use super::heap::{Block, Heap};
use crate::arch::{Footprint, Generation};
use crate::diagnostic::{Error, ErrorKind, Result, counted, nearest};
use crate::format::{ControlCode, Instruction, Xclbin, XclbinKernel};
use crate::runtime::backend::{Code, Slot};

/// The driver's limit for a context.
const MAX_UNITS: usize = 32;
/// A command and its slot's header must fit the firmware's list.
const MAX_PAYLOAD_BYTES: usize = 2048;
/// Whether each is a buffer, and its bytes: the opcode, the control code and its length.
const PREAMBLE: [(bool, Range<usize>); 3] = [(false, 0..8), (true, 8..16), (false, 16..20)];

/// What a command needs to know of a kernel.
#[derive(Debug)]
pub(super) struct Interface {
    /// The kernel's place among the context's compute units.
    pub unit: usize,
    pub payload_bytes: usize,
    pub slots: Vec<Slot>,
    columns: usize,
    generation: Generation,
}

#[derive(Debug)]
pub(super) struct Kernel {
    pub interface: Arc<Interface>,
    pub control_code: Block,
}

/// The compute units of a context: one for each instance of a kernel that has a PDI, with its index.
pub(super) fn units(xclbin: &Xclbin) -> impl Iterator<Item = (&XclbinKernel, usize)> {
    let configured = xclbin
        .kernels
        .iter()
        .filter_map(|it| Some((it, xclbin.pdi_of(it)?)));
    configured.flat_map(|unit| std::iter::repeat_n(unit, unit.0.instances))
}

impl Interface {
    pub fn of(
        xclbin: &Xclbin,
        name: Option<&str>,
        columns: usize,
        generation: Generation,
    ) -> Result<Self> {
        let kernels: Vec<_> = units(xclbin).map(|(kernel, _)| kernel).collect();
        if kernels.is_empty() || kernels.len() > MAX_UNITS {
            let message = format!(
                "the xclbin has {} for the array",
                counted(kernels.len(), "kernel")
            );
            return Err(Error::new(ErrorKind::Invalid, message)
                .note(format!("a context takes from 1 to {MAX_UNITS}")));
        }
        let unit = choose(&kernels, name)?;
        let kernel = kernels[unit];
        let slots = kernel.arguments.iter().map(|it| Slot {
            is_buffer: it.is_buffer,
            bytes: it.offset..it.offset + it.bytes,
        });
        let mut slots: Vec<_> = slots.collect();
        let payload_bytes = slots
            .last()
            .map_or(0, |it| it.bytes.end)
            .next_multiple_of(4);
        if !is_iron_kernel(&slots) || payload_bytes > MAX_PAYLOAD_BYTES {
            let names: Vec<_> = kernel.arguments.iter().map(|it| &*it.name).collect();
            let message = format!(
                "the kernel `{}` does not take control code as aiecc's do",
                kernel.name
            );
            return Err(Error::new(ErrorKind::Unsupported, message)
                .note(format!("its arguments are ({})", names.join(", ")))
                .help("it must begin with (opcode, instr, ninstr): build the design with a current aiecc"));
        }
        slots.drain(..PREAMBLE.len());
        Ok(Self {
            unit,
            payload_bytes,
            slots,
            columns,
            generation,
        })
    }

    /// Refuses control code that was built for another generation.
    pub fn admit_header(&self, code: &ControlCode) -> Result<()> {
        let built_for = code.true_generation();
        if built_for == Some(self.generation) {
            return Ok(());
        }
        let built_for = built_for.map_or("an unknown NPU".into(), |it| it.to_string());
        Err(super::wrong_generation(
            "the control code",
            &built_for,
            self.generation,
        ))
    }
}

fn choose(kernels: &[&XclbinKernel], name: Option<&str>) -> Result<usize> {
    let names = || kernels.iter().map(|it| &*it.name);
    let chosen = match name {
        Some(name) => names().position(|it| it == name),
        None => names().all(|it| it == kernels[0].name).then_some(0),
    };
    chosen.ok_or_else(|| {
        let message = match name {
            Some(name) => format!("the xclbin has no kernel `{name}`"),
            None => "the xclbin has several kernels".into(),
        };
        let help = match name.and_then(|name| nearest(name, names())) {
            Some(near) => format!("did you mean `{near}`?"),
            None => "choose one with `LoadOptions::kernel`".into(),
        };
        let all: Vec<_> = names().collect();
        Error::new(ErrorKind::Usage, message)
            .note(format!("it has {}", all.join(", ")))
            .help(help)
    })
}

fn is_iron_kernel(slots: &[Slot]) -> bool {
    let preamble = slots
        .iter()
        .take(PREAMBLE.len())
        .map(|it| (it.is_buffer, it.bytes.clone()));
    let has_fit_size =
        |it: &Slot| matches!((it.is_buffer, it.bytes.len()), (_, 8) | (false, 1 | 2 | 4));
    preamble.eq(PREAMBLE)
        && slots.iter().all(has_fit_size)
        && slots.is_sorted_by(|a, b| a.bytes.end <= b.bytes.start)
}

impl Kernel {
    pub fn boxed(
        heap: &Arc<Heap>,
        interface: Arc<Interface>,
        code: &ControlCode,
    ) -> Result<Box<dyn Code>> {
        let control_code = heap.upload(bytemuck::cast_slice(code.words()))?;
        Ok(Box::new(Self {
            interface,
            control_code,
        }))
    }
}

impl Code for Kernel {
    fn variant(&self, control_code: &ControlCode) -> Result<Box<dyn Code>> {
        self.interface.admit_header(control_code)?;
        Self::boxed(
            &self.control_code.heap,
            Arc::clone(&self.interface),
            control_code,
        )
    }

    fn admit(&self, code: &ControlCode, footprint: &Footprint) -> Result<()> {
        if (code.instructions()).any(|it| matches!(it, Instruction::LoadPdi { .. })) {
            let message = "the control code loads PDIs itself, which needs the full-ELF flow";
            return Err(Error::new(ErrorKind::Unsupported, message)
                .help("that flow is not supported yet: run the design with XRT, or build each device on its own"));
        }
        let Interface {
            columns, ref slots, ..
        } = *self.interface;
        // The firmware finds a buffer by its index, as if all arguments were addresses.
        let place = |index: usize| PREAMBLE[2].1.end + 8 * index;
        let in_place =
            |(index, slot): &(usize, &Slot)| slot.is_buffer && slot.bytes.start == place(*index);
        let buffers = slots.iter().enumerate().take_while(in_place).count();
        let (noun, used, available) = match code.columns_used() {
            used if used > columns => ("column", used, columns),
            _ => ("buffer", footprint.buffers.len(), buffers),
        };
        if used <= available {
            return Ok(());
        }
        let message = format!(
            "the control code uses {}, but the xclbin has {available}",
            counted(used, noun)
        );
        Err(Error::new(ErrorKind::Invalid, message)
            .help("use the xclbin and instructions of one build"))
    }

    fn slots(&self) -> Option<&[Slot]> {
        Some(&self.interface.slots)
    }
}
