//! `npu-build inspect`.

mod artifact;
mod binary;
mod design;
mod graph;

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use serde::Serialize;

use self::design::DesignReport;
use super::design_options::DesignOptions;
use super::project::Project;
use crate::artifact::{is_record, read_file};
use crate::build::Inputs;
use crate::design::Selection;
use crate::format::Kind;
use crate::{Artifact, Design, Diagnostic, Generation, Result, Toolchain};
use artifact::ArtifactReport;
use binary::{ControlCodeReport, XclbinReport};
use graph::GraphReport;
pub(crate) use graph::Notation;

#[derive(Debug)]
pub(crate) struct InspectOptions {
    /// `None` for the design of the nearest npu.toml.
    pub file: Option<PathBuf>,
    /// For a design: its kernels, its script's arguments, and its device and sequence.
    pub design: DesignOptions,
    /// For control code: list every instruction, in place of a summary of each transfer.
    pub instructions: bool,
    pub graph: Option<Notation>,
}

#[derive(Serialize)]
#[serde(untagged)]
pub(crate) enum InspectReport {
    Design(Box<DesignReport>),
    Graph(GraphReport),
    Artifact(Box<ArtifactReport>),
    Xclbin(XclbinReport),
    ControlCode(ControlCodeReport),
}

/// Describes a file by its content, or else the design that a folder or a name stands for.
pub(crate) fn inspect(options: &InspectOptions) -> Result<InspectReport> {
    let is_manifest = |path: &&PathBuf| path.extension().is_some_and(|it| it == "toml");
    let Some(path) = options.file.as_ref().filter(|it| !is_manifest(it)) else {
        let project = Project::find(options.file.as_deref(), None)?;
        return describe_design(project.only_entry()?.designs().remove(0), options);
    };
    let artifact = |it| ArtifactReport::new(&it).map(|it| InspectReport::Artifact(it.into()));
    let named_design = || {
        let project = Project::find(Some(path), None).ok()?;
        project.only_entry().ok()?.designs().into_iter().next()
    };
    if path.is_dir() || !path.exists() {
        return match Artifact::open(path) {
            Ok(found) => artifact(found),
            Err(error) => describe_design(named_design().ok_or(error)?, options),
        };
    }
    let (name, bytes) = (format!("`{}`", path.display()), read_file(path)?);
    match Kind::of(&bytes) {
        _ if is_record(&bytes) => artifact(Artifact::open(path)?),
        Kind::Xclbin => XclbinReport::new(&name, &bytes).map(InspectReport::Xclbin),
        Kind::ControlCode => ControlCodeReport::new(&name, &bytes, options.instructions)
            .map(InspectReport::ControlCode),
        Kind::Text | Kind::Unknown => describe_design(Design::open(path)?, options),
        other => Err(other.refusal(&name, "a design, xclbin, control code or build record")),
    }
}

fn describe_design(mut design: Design, options: &InspectOptions) -> Result<InspectReport> {
    options.design.apply(&mut design);
    design.selection.device = options.design.selection.device.or(design.selection.device);
    let toolchain = Toolchain::from_env();
    let inputs = Inputs::load(&design, &toolchain.tools(&design))?;
    let read = |selection: &Selection| crate::design::read(Arc::clone(&inputs.source), selection);
    let mut reading = read(&design.selection)?;
    design.apply_names(&mut reading.parameters)?;
    if reading.outline.selected.is_none() {
        reading.device()?;
    }
    // Tiles are alike on every device, so the widest can stand in for a placeholder.
    design.selection.device = Some(Generation::Npu2.device());
    let stand_in = reading.device().is_err().then(|| read(&design.selection));
    let stand_in = stand_in.transpose()?;
    let modelled = stand_in.as_ref().unwrap_or(&reading);
    let model = &modelled.model;
    let Some(notation) = options.graph else {
        let mut report = DesignReport::new(&reading, model);
        if let Ok(model) = model
            && !inputs.kernels.is_empty()
        {
            report.count_kernels(model, toolchain.estimate(&design, &inputs, modelled, model))?;
        }
        return Ok(InspectReport::Design(report.into()));
    };
    let model = model.as_ref().map_err(crate::Error::duplicate)?;
    Ok(InspectReport::Graph(GraphReport::new(model, notation)))
}

impl InspectReport {
    /// Why a design is described only in part.
    pub fn warning(&self) -> Option<&Diagnostic> {
        match self {
            Self::Design(design) => {
                (design.not_understood.as_ref()).or(design.not_counted.as_ref())
            }
            _ => None,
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
            Self::ControlCode(report) => report.fmt(f),
        }
    }
}
