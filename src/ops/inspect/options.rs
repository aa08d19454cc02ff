//! What `inspect` is asked about.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::graph::Notation;
use crate::artifact::{is_record, read_file};
use crate::build::Inputs;
use crate::design::Reading;
use crate::ops::design_options::DesignOptions;
use crate::ops::project::Project;
use crate::os::has_extension;
use crate::{Artifact, Design, Generation, Result, Target, Toolchain};

#[derive(Debug)]
pub(crate) struct InspectOptions {
    /// `None` for the design of the nearest npu.toml.
    pub file: Option<PathBuf>,
    /// For a design: its kernels, its script's arguments, and its device and sequence.
    pub design: DesignOptions,
    /// For control code: list every instruction, in place of a summary of each transfer.
    pub instructions: bool,
    pub graph: Option<Notation>,
    /// For a trace: the design, control code or artifact that made it.
    pub traced_design: Option<PathBuf>,
    /// For a trace: where to write its timeline.
    pub timeline: Option<PathBuf>,
}

/// What a path stands for.
pub(super) enum Found {
    Design(Box<Design>),
    Artifact(Box<Artifact>),
    /// Its name for messages, and its contents, which may be a design too.
    File(String, Arc<[u8]>),
}

impl Found {
    /// `None` for the design of the nearest npu.toml.
    pub fn at(path: Option<&Path>) -> Result<Self> {
        let only_design = || {
            let project = Project::find(path, None)?;
            Ok(Self::Design(
                project.only_entry()?.designs().remove(0).into(),
            ))
        };
        let Some(path) = path.filter(|it| !has_extension(it, "toml")) else {
            return only_design();
        };
        let artifact = || Artifact::open(path).map(|it| Self::Artifact(it.into()));
        if path.is_dir() || !path.exists() {
            return artifact().or_else(|error| only_design().map_err(|_| error));
        }
        match read_file(path)? {
            bytes if is_record(&bytes) => artifact(),
            bytes => Ok(Self::File(format!("`{}`", path.display()), bytes)),
        }
    }
}

/// A design with the options applied.
pub(super) struct ReadDesign {
    pub design: Design,
    pub inputs: Inputs,
    pub reading: Reading,
    stand_in: Option<Reading>,
}

impl ReadDesign {
    pub fn new(mut design: Design, options: &DesignOptions, toolchain: &Toolchain) -> Result<Self> {
        options.apply(&mut design);
        design.selection.device = options.selection.device.or(design.selection.device);
        let tools = &toolchain.tools(&design);
        let inputs = Inputs::load(&design, tools)?;
        let read = |design: &Design| inputs.read(design, tools, Target::Simulator);
        let mut reading = read(&design)?;
        design.apply_names(&mut reading.parameters)?;
        if reading.outline.selected.is_none() {
            reading.device()?;
        }
        // Tiles are alike on every device, so the widest can stand in for a placeholder.
        design.selection.device = Some(Generation::Npu2.device());
        let stand_in = reading.device().is_err().then(|| read(&design));
        Ok(Self {
            stand_in: stand_in.transpose()?,
            design,
            inputs,
            reading,
        })
    }

    /// The reading that has a model, if any has.
    pub fn modelled(&self) -> &Reading {
        self.stand_in.as_ref().unwrap_or(&self.reading)
    }
}
