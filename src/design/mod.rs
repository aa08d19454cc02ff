//! From a syntax tree to a typed design: tiles, FIFOs, cores, the sequence and its parameters.
//!
//! A design is read at three depths, and each does without the next. The [`Outline`] is enough to
//! build, the parameters are enough to run on an NPU, and the [`Model`] is for checking and simulating.

mod aiecc;
mod compile;
mod constants;
mod descriptor;
mod executor;
mod harmless;
mod interpreter;
pub(crate) mod ir;
mod lower;
mod model;
#[cfg(feature = "cli")]
mod origin;
mod outline;
mod parameters;
mod reader;
mod scope;
mod sequence;
mod spelling;
mod trace;
mod watch;

pub(crate) mod respell;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub(crate) use crate::mlir::Type;
pub(crate) use aiecc::{AieccOptions, flag_value};
pub(crate) use constants::with_constants;
pub(crate) use executor::{Call, Executor, KernelStep};
pub(crate) use interpreter::Interpreter;
pub(crate) use lower::{Layout, Placement};
pub(crate) use model::*;
pub(crate) use outline::*;
#[cfg(feature = "sim")]
pub(crate) use parameters::element_type;
pub(crate) use watch::{FifoUse, LateUse, StaleLoad};

use crate::arch::{Device, Generation, Parameter};
use crate::diagnostic::{Code, Error, ErrorKind, Result, Source};
use crate::mlir::{Operation, Tree};

/// Which part of a module is meant, and what it is to run on.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Selection {
    /// Replaces the device that the design names.
    pub device: Option<Device>,
    /// The symbol of an `aie.device`, in a module with several.
    pub device_symbol: Option<String>,
    /// The symbol of a runtime sequence, in a device with several. In a list such as `load,infer`,
    /// all but the last run only once, before its first launch.
    pub sequence: Option<String>,
    #[serde(default, skip_serializing_if = "AieccOptions::is_default")]
    pub aiecc: AieccOptions,
}

/// All that could be learnt from a design's text.
#[derive(Debug)]
pub(crate) struct Reading {
    pub source: Arc<Source>,
    pub outline: Outline,
    /// `None` if there is no sequence, or its arguments were not understood.
    pub parameters: Option<Vec<Parameter>>,
    /// The first thing that was not understood, if the design cannot be checked or simulated.
    /// That stops no build, unless it is a certain fault.
    pub model: Result<Model>,
    selection: Selection,
}

/// Reads a design. Fails only if it is certainly not MLIR, or the selection names nothing in it.
pub(crate) fn read(source: Arc<Source>, selection: &Selection) -> Result<Reading> {
    let tree = Tree::parse(source.clone())?;
    let (mut outline, selected) = Outline::of(top_level(&tree)?, selection)?;
    for core in &mut outline.cores {
        core.stack_size = core.stack_size.or(selection.aiecc.stack_size);
    }

    let mut reading = Reading {
        model: Err(no_device(&source)),
        source,
        outline,
        parameters: None,
        selection: selection.clone(),
    };
    if let Some(selected) = selected {
        // The parameters are the same on any device, so a placeholder need not hide them.
        let device = reading.device();
        let widest = *device.as_ref().unwrap_or(&Generation::Npu2.device());
        let mut read = reader::read(&tree, widest, selection, &reading.outline, &selected);
        reading.parameters = parameters::of(&selected.sequences, &mut read.model);
        reading.model = device.and(read.failure.map_or(Ok(read.model), Err));
    }
    Ok(reading)
}

/// Every `aie.device` of a design, with none selected.
#[cfg(feature = "cli")]
pub(crate) fn devices(source: &Arc<Source>) -> Result<Vec<DeviceOutline>> {
    let tree = Tree::parse(Arc::clone(source))?;
    Ok(Outline::devices_among(top_level(&tree)?))
}

fn top_level(tree: &Tree) -> Result<Vec<Operation<'_>>> {
    let blocks = tree.root().blocks().map_err(|error| {
        error
            .certain(Code::Syntax)
            .help("a design is MLIR text with an `aie.device` in it")
    })?;
    Ok(blocks.into_iter().flat_map(|it| it.operations).collect())
}

impl Reading {
    /// The device to build for. For a placeholder, the error points to `--device`.
    pub fn device(&self) -> Result<Device> {
        let selected = self
            .outline
            .selected
            .ok_or_else(|| no_device(&self.source))?;
        let DeviceOutline {
            name, name_span, ..
        } = &self.outline.devices[selected];
        self.selection
            .device
            .or_else(|| name.parse().ok())
            .ok_or_else(|| {
                let what = if is_placeholder(name) {
                    "a placeholder, not a device"
                } else {
                    "not a device that npu-build knows"
                };
                Error::new(ErrorKind::Design, format!("`{name}` is {what}"))
                .label(self.source.place(*name_span), "")
                .help("choose one with `--device`, such as `--device npu2` or `--device npu1_1col`")
            })
    }

    /// The same design, with other sequences of its device, given by their indices.
    pub fn with_sequences(&self, indices: &[usize]) -> Option<Self> {
        let device = &self.outline.devices[self.outline.selected?];
        let symbols: Vec<_> = indices
            .iter()
            .map(|&it| &*device.sequences[it].symbol)
            .collect();
        let selection = Selection {
            device_symbol: Some(device.symbol.clone()),
            sequence: Some(symbols.join(",")),
            ..self.selection.clone()
        };
        read(Arc::clone(&self.source), &selection).ok()
    }

    /// The text to give aiecc: the design, with the selected device in place of its own.
    pub fn text_for_device(&self) -> String {
        // All the devices of a module configure one array.
        let devices = self.outline.devices.iter();
        let edits =
            devices.filter_map(|it| Some((it.name_span, self.selection.device?.to_string())));
        self.source.replaced(edits)
    }
}

/// Whether a device's name is one for a Makefile to replace, such as `NPUDEVICE`.
pub(crate) fn is_placeholder(name: &str) -> bool {
    name.contains(|c: char| !matches!(c, 'a'..='z' | '0'..='9' | '_'))
}

fn no_device(source: &Source) -> Error {
    Error::new(
        ErrorKind::Design,
        format!("`{}` has no `aie.device`", source.name()),
    )
    .help("give the MLIR that an IRON program prints, or the Python file itself")
}
