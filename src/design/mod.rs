//! From a syntax tree to a typed design: tiles, FIFOs, cores, the sequence and its parameters.

pub(crate) mod respell;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::diagnostic::{Result, Source, Span};
use crate::signature::Parameter;
use crate::target::Device;

/// Which part of a module is meant, and what it is to run on.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Selection {
    /// Replaces the device that the design names.
    pub device: Option<Device>,
    /// The symbol of an `aie.device`, in a module with several.
    pub device_symbol: Option<String>,
    /// The symbol of a runtime sequence, in a device with several.
    pub sequence: Option<String>,
}

/// All that could be learnt from a design's text.
#[derive(Debug)]
pub(crate) struct Reading {
    pub source: Arc<Source>,
    pub outline: Outline,
    /// `None` if there is no sequence, or its arguments were not understood.
    pub parameters: Option<Vec<Parameter>>,
    /// The first thing that was not understood, if the design cannot be checked or simulated.
    /// That never stops a build.
    pub model: Result<Model>,
}

/// Reads a design. Fails only if it is certainly not MLIR, or the selection names nothing in it.
pub(crate) fn read(source: Arc<Source>, selection: &Selection) -> Result<Reading> {
    todo!("{source:?} {selection:?}")
}

impl Reading {
    /// The device to build for. For a placeholder, the error points to `--device`.
    pub fn device(&self) -> Result<Device> {
        todo!()
    }

    /// The text to give aiecc: the design, with the selected device in place of its own.
    pub fn text_for_device(&self) -> String {
        todo!()
    }
}

/// What a build needs to know. It is found without understanding the operations around it.
#[derive(Debug)]
pub(crate) struct Outline {
    /// Every `aie.device` of the module.
    pub devices: Vec<DeviceOutline>,
    /// The index of the selected one; `None` if the module has none.
    pub selected: Option<usize>,
    /// The index of the selected sequence in that device.
    pub sequence: Option<usize>,
    /// The functions without a body that the selected device, or one it loads, can see.
    pub functions: Vec<Function>,
    /// The files that those devices link, each once.
    pub links: Vec<Link>,
    /// The cores of those devices. For the selected device, they come first, in the model's order.
    pub cores: Vec<CoreOutline>,
    /// Whether the sequence loads devices itself, which only a full ELF can do.
    pub reconfigures: bool,
}

#[derive(Debug)]
pub(crate) struct DeviceOutline {
    /// As spelled, so perhaps a placeholder such as `NPUDEVICE`.
    pub name: String,
    pub name_span: Span,
    /// `main` if it has none.
    pub symbol: String,
    pub sequences: Vec<SequenceOutline>,
}

#[derive(Debug)]
pub(crate) struct SequenceOutline {
    /// `sequence` if it has none.
    pub symbol: String,
    pub span: Span,
    /// Its braces and all between them.
    pub body: Span,
    /// Whether it holds only DMA and register operations, which cannot change the xclbin.
    pub only_transfers: bool,
}

/// A kernel, as the design declares it.
#[derive(Clone, Debug)]
pub(crate) struct Function {
    pub symbol: String,
    pub parameters: Vec<Type>,
    pub result: Option<Type>,
    pub link_with: Option<String>,
    pub span: Span,
}

/// A file that cores are linked with.
#[derive(Debug)]
pub(crate) struct Link {
    /// As the design spells it; not yet known to be a safe file name.
    pub file: String,
    /// The quoted name, at every place that gives it.
    pub spans: Vec<Span>,
    /// `link_with_mode = "merge"`: the file is LLVM IR.
    pub merge: bool,
    /// `elf_file`: the file is a finished core.
    pub finished_core: bool,
    /// The called functions that this file is to define. Empty if no core needs it.
    pub symbols: Vec<String>,
}

#[derive(Debug)]
pub(crate) struct CoreOutline {
    pub span: Span,
    /// Indices into [`Outline::functions`] of what it calls.
    pub calls: Vec<usize>,
    /// Indices into [`Outline::links`].
    pub links: Vec<usize>,
    pub stack_size: Option<u64>,
}

pub(crate) use crate::mlir::Type;

/// A design whose every operation is understood.
#[derive(Debug)]
pub(crate) struct Model {
    pub source: Arc<Source>,
    pub device: Device,
}

impl Model {
    /// For each parameter, one past the last byte that is touched, given the scalar arguments' bits
    /// in order.
    pub fn extents(&self, scalars: &[u64]) -> Result<Vec<u64>> {
        todo!("{scalars:?}")
    }

    /// Such as `core (0, 2)`, or `core %worker` while it is unplaced.
    pub fn core_name(&self, core: usize) -> String {
        todo!("{core}")
    }
}
