//! `npu-build inspect`.

mod artifact;
mod binary;
mod design;
mod elf;
mod graph;
mod options;
mod pdi;
mod trace;

use std::fmt;

use serde::Serialize;

use self::design::DesignReport;
use super::trace::TraceReport;
use crate::format::elf::Elf;
use crate::format::{Kind, saved_words};
use crate::{Design, Diagnostic, Error, ErrorKind, Result, Toolchain};
use artifact::ArtifactReport;
use binary::{ControlCodeReport, XclbinReport};
use elf::ElfReport;
use graph::GraphReport;
pub(crate) use graph::Notation;
pub(crate) use options::InspectOptions;
use options::{Found, ReadDesign};
use pdi::PdiReport;

#[derive(Serialize)]
#[serde(untagged)]
pub(crate) enum InspectReport {
    Design(Box<DesignReport>),
    Graph(GraphReport),
    Artifact(Box<ArtifactReport>),
    Xclbin(XclbinReport),
    Pdi(PdiReport),
    ControlCode(ControlCodeReport),
    Trace(TraceReport),
    Elf(ElfReport),
}

/// Describes a file by its content, or else the design that a folder or a name stands for.
pub(crate) fn inspect(options: &InspectOptions) -> Result<InspectReport> {
    let found = Found::at(options.file.as_deref())?;
    if let Found::File(name, bytes) = &found
        && let Some(words) = saved_words(name, bytes)?
    {
        return trace::describe(name, &words, options).map(InspectReport::Trace);
    }
    if options.traced_design.is_some() || options.timeline.is_some() {
        let message = "--design and --trace are for a saved trace, and this is none";
        return Err(Error::new(ErrorKind::Usage, message).help(
            "name the trace first, as in `npu-build inspect trace.txt --design design.mlir`",
        ));
    }
    let (name, bytes) = match found {
        Found::Design(design) => return describe_design(*design, options),
        Found::Artifact(it) => {
            return Ok(InspectReport::Artifact(ArtifactReport::new(&it)?.into()));
        }
        Found::File(name, bytes) => (name, bytes),
    };
    match (Kind::of(&bytes), &options.file) {
        (Kind::Xclbin, Some(xclbin)) if let Some(second) = options.design.kernels.first() => {
            let pair = ArtifactReport::of_pair(xclbin, &second.path)?;
            Ok(InspectReport::Artifact(pair.into()))
        }
        (Kind::Xclbin, _) => XclbinReport::new(&name, &bytes).map(InspectReport::Xclbin),
        (Kind::Pdi, _) => PdiReport::of_file(&name, &bytes).map(InspectReport::Pdi),
        (Kind::ControlCode, _) => ControlCodeReport::new(&name, &bytes, options.instructions)
            .map(InspectReport::ControlCode),
        (Kind::Elf, _) => ElfReport::new(&Elf::parse(&name, &bytes)?, options.instructions)
            .map(InspectReport::Elf),
        (Kind::Text | Kind::Unknown, Some(path)) => describe_design(Design::open(path)?, options),
        (other, _) => Err(other.refusal(
            &name,
            "a design, xclbin, ELF, control code, trace or build record",
        )),
    }
}

fn describe_design(design: Design, options: &InspectOptions) -> Result<InspectReport> {
    let toolchain = Toolchain::from_env();
    let read = ReadDesign::new(design, &options.design, &toolchain)?;
    let (modelled, inputs) = (read.modelled(), &read.inputs);
    let model = &modelled.model;
    let Some(notation) = options.graph else {
        let mut report = DesignReport::new(&read.reading, model);
        if let Ok(model) = model
            && !inputs.kernels.is_empty()
        {
            report.count_kernels(
                model,
                toolchain.estimate(&read.design, inputs, modelled, model),
            )?;
        }
        return Ok(InspectReport::Design(report.into()));
    };
    let model = model.as_ref().map_err(Error::duplicate)?;
    Ok(InspectReport::Graph(GraphReport::new(model, notation)))
}

impl InspectReport {
    /// Why a design or a trace is described only in part.
    pub fn warnings(&self) -> &[Diagnostic] {
        match self {
            Self::Design(design) if design.not_understood.is_some() => {
                design.not_understood.as_slice()
            }
            Self::Design(design) => design.not_counted.as_slice(),
            Self::Trace(trace) => &trace.diagnostics,
            _ => &[],
        }
    }
}

impl fmt::Display for InspectReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Design(report) => report.fmt(f),
            Self::Graph(report) => f.write_str(&report.graph),
            Self::Artifact(report) => report.fmt(f),
            Self::Xclbin(report) => report.fmt(f),
            Self::Pdi(report) => write!(f, "PDI that configures {report}"),
            Self::ControlCode(report) => report.fmt(f),
            Self::Trace(report) => report.fmt(f),
            Self::Elf(report) => report.fmt(f),
        }
    }
}
