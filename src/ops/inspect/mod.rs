//! `npu-build inspect`.

mod artifact;
mod binary;
mod design;
mod graph;

use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use self::design::DesignReport;
use super::options::{Chosen, parsed};
use super::output::Output;
use crate::artifact::{is_record, read_file};
use crate::build::Inputs;
use crate::design::Selection;
use crate::format::Kind;
use crate::{Artifact, Design, Device, Generation, Parameter, Result, Toolchain};
use artifact::ArtifactReport;
use binary::{ControlCodeReport, XclbinReport};
use graph::{GraphReport, Notation};

#[derive(Debug, clap::Args)]
pub(super) struct Inspect {
    /// A design as for `run`, an xclbin, control code, a build record or its folder
    file: PathBuf,

    /// Arguments for a design.py
    #[arg(last = true, value_name = "SCRIPT_ARGS")]
    script_arguments: Vec<OsString>,

    /// List every instruction of control code, with the words that can be patched
    #[arg(long)]
    instructions: bool,

    /// Draw a design's dataflow
    #[arg(long, value_name = "NOTATION", num_args = 0..=1, require_equals = true, default_missing_value = "dot")]
    graph: Option<Notation>,

    /// Use this device in place of the design's
    #[arg(long, value_name = "NAME", value_parser = parsed::<Device>)]
    device: Option<Device>,

    /// Choose an aie.device, in a module with several
    #[arg(long, value_name = "SYMBOL")]
    device_symbol: Option<String>,

    /// Choose a runtime sequence, in a device with several
    #[arg(long, value_name = "SYMBOL")]
    sequence: Option<String>,
}

impl Inspect {
    pub fn run(self, output: &Output) -> Result<ExitCode> {
        if !self.file.exists()
            && let Some(design) = self.only_design()
        {
            return self.design(design, output).map(|()| ExitCode::SUCCESS);
        }
        let subject = format!("`{}`", self.file.display());
        let bytes = (!self.file.is_dir())
            .then(|| read_file(&self.file))
            .transpose()?;
        match bytes
            .filter(|bytes| !is_record(bytes))
            .map(|bytes| (Kind::of(&bytes), bytes))
        {
            None => match Artifact::open(&self.file) {
                Ok(artifact) => output.result(&ArtifactReport::new(&artifact)?)?,
                Err(error) => self.design(self.only_design().ok_or(error)?, output)?,
            },
            Some((Kind::Xclbin, bytes)) => output.result(&XclbinReport::new(&subject, &bytes)?)?,
            Some((Kind::ControlCode, bytes)) => {
                output.result(&ControlCodeReport::new(
                    &subject,
                    &bytes,
                    self.instructions,
                )?)?;
            }
            Some((Kind::Text | Kind::Unknown, _)) => {
                self.design(Design::open(&self.file)?, output)?
            }
            Some((other, _)) => {
                return Err(
                    other.refusal(&subject, "a design, xclbin, control code or build record")
                );
            }
        }
        Ok(ExitCode::SUCCESS)
    }

    /// What `run` would take a folder or a name for.
    fn only_design(&self) -> Option<Design> {
        let chosen = (!self.file.is_file()).then(|| Chosen::find(Some(&self.file), None))?;
        match &chosen.ok()?.entries[..] {
            [only] => only.designs().into_iter().next(),
            _ => None,
        }
    }

    fn design(&self, design: Design, output: &Output) -> Result<()> {
        let mut design = design.script_args(&self.script_arguments);
        design.selection = Selection {
            device: self.device.or(design.selection.device),
            device_symbol: self
                .device_symbol
                .clone()
                .or(design.selection.device_symbol),
            sequence: self.sequence.clone().or(design.selection.sequence),
        };
        let source = Inputs::load(&design, &Toolchain::from_env().tools(&design))?.source;
        let mut reading = crate::design::read(Arc::clone(&source), &design.selection)?;
        design.apply_names(&mut reading.parameters)?;
        if reading.outline.selected.is_none() {
            return reading.device().map(drop);
        }
        // Tiles are alike on every device, so the widest will do for a placeholder.
        design.selection.device = Some(Generation::Npu2.device());
        let stand_in = reading
            .device()
            .err()
            .map(|_| crate::design::read(source, &design.selection));
        let stand_in = stand_in.transpose()?;
        let model = &stand_in.as_ref().unwrap_or(&reading).model;

        if let Some(notation) = self.graph {
            let model = model.as_ref().map_err(crate::Error::duplicate)?;
            output.result(&GraphReport::new(model, notation))?;
        } else {
            let report = DesignReport::new(&reading, model);
            report
                .not_understood()
                .into_iter()
                .for_each(|it| output.diagnostic(it));
            output.result(&report)?;
        }
        Ok(())
    }
}

fn write_arguments(f: &mut fmt::Formatter<'_>, parameters: &[Parameter]) -> fmt::Result {
    for (index, it) in parameters.iter().enumerate() {
        write!(
            f,
            "  argument {index}: {}, {}, {}",
            it.name, it.direction, it.declared_type
        )?;
        match it.extent {
            Some(extent) => writeln!(f, ", {extent} bytes used")?,
            None => writeln!(f)?,
        }
    }
    Ok(())
}
