//! One kernel of an xclbin.

use std::ops::Range;

use crate::diagnostic::{Error, ErrorKind, Result, counted, suggestion};
use crate::format::{MAX_KERNELS, Xclbin, XclbinKernel};
use crate::runtime::backend::Slot;

/// A command and its slot's header must fit the firmware's list.
const MAX_PAYLOAD_BYTES: usize = 2048;
/// Whether each is a buffer, and its bytes: the opcode, the control code and its length.
const PREAMBLE: [(bool, Range<usize>); 3] = [(false, 0..8), (true, 8..16), (false, 16..20)];

/// What a command needs to know of a kernel.
#[derive(Debug)]
pub(in crate::runtime) struct Interface {
    pub name: String,
    /// The kernel's place among the context's compute units.
    pub compute_unit: usize,
    pub payload_bytes: usize,
    pub slots: Vec<Slot>,
}

/// The compute units of a context: one for each instance of a kernel that has a PDI, with the
/// PDI's index.
pub(super) fn compute_units(xclbin: &Xclbin) -> impl Iterator<Item = (&XclbinKernel, usize)> {
    let configured = (xclbin.kernels.iter()).filter_map(|it| Some((it, xclbin.pdi_of(it)?)));
    configured.flat_map(|unit| std::iter::repeat_n(unit, unit.0.instances))
}

impl Interface {
    pub fn of(xclbin: &Xclbin, name: Option<&str>) -> Result<Self> {
        let kernels: Vec<_> = compute_units(xclbin).map(|(kernel, _)| kernel).collect();
        if kernels.is_empty() || kernels.len() > MAX_KERNELS {
            let count = counted(kernels.len(), "kernel");
            let message = format!("the xclbin has {count} for the array");
            return Err(Error::new(ErrorKind::Invalid, message)
                .note(format!("a context takes from 1 to {MAX_KERNELS}")));
        }
        let compute_unit = choose(&kernels, name)?;
        let kernel = kernels[compute_unit];
        let slots = kernel.arguments.iter().map(|it| Slot {
            is_buffer: it.is_buffer,
            bytes: it.offset..it.offset + it.bytes,
        });
        let mut slots: Vec<_> = slots.collect();
        let payload_bytes = (slots.last()).map_or(0, |it| it.bytes.end.next_multiple_of(4));
        if !is_iron_kernel(&slots) || payload_bytes > MAX_PAYLOAD_BYTES {
            let names: Vec<_> = kernel.arguments.iter().map(|it| &*it.name).collect();
            let name = &kernel.name;
            let message = format!("the kernel `{name}` does not take control code as aiecc's do");
            return Err(Error::new(ErrorKind::Unsupported, message)
                .note(format!("its arguments are ({})", names.join(", ")))
                .help("it must begin with (opcode, instr, ninstr): build the design with a current aiecc"));
        }
        slots.drain(..PREAMBLE.len());
        Ok(Self {
            name: kernel.name.clone(),
            compute_unit,
            payload_bytes,
            slots,
        })
    }

    /// How many buffers control code can name. The firmware finds one by its index, as if all
    /// arguments were addresses.
    pub fn buffers(&self) -> usize {
        let places = (PREAMBLE[2].1.end..).step_by(8);
        let in_place = |(slot, place): &(&Slot, _)| slot.is_buffer && slot.bytes.start == *place;
        self.slots.iter().zip(places).take_while(in_place).count()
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
        let help = name
            .and_then(|name| suggestion(name, names()))
            .unwrap_or_else(|| "choose one with `LoadOptions::kernel`".into());
        let all: Vec<_> = names().collect();
        Error::new(ErrorKind::Usage, message)
            .note(format!("it has {}", all.join(", ")))
            .help(help)
    })
}

fn is_iron_kernel(slots: &[Slot]) -> bool {
    let preamble = (slots.iter().take(PREAMBLE.len())).map(|it| (it.is_buffer, it.bytes.clone()));
    let has_valid_size =
        |it: &Slot| matches!((it.is_buffer, it.bytes.len()), (_, 8) | (false, 1 | 2 | 4));
    preamble.eq(PREAMBLE)
        && slots.iter().all(has_valid_size)
        && slots.is_sorted_by(|a, b| a.bytes.end <= b.bytes.start)
}
