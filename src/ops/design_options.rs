//! Which designs a command is about, and what is added to them.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::project::Project;
use crate::build::CompileOptions;
use crate::design::Selection;
use crate::{Design, Device, Kernel, Result};

#[derive(Debug, Default)]
pub struct DesignOptions {
    /// A file, a folder, or a name in npu.toml. `None` means every design of the nearest npu.toml.
    pub design: Option<PathBuf>,
    pub manifest: Option<PathBuf>,
    pub kernels: Vec<Kernel>,
    pub script_arguments: Vec<OsString>,
    pub aiecc_flags: Vec<String>,
    pub parameter_names: Vec<String>,
    /// The scalars to build for, each by name or position.
    pub values: Vec<(String, String)>,
    pub no_check: bool,
    pub allow: Vec<String>,
    pub count_work: bool,
    pub(crate) compile: CompileOptions,
    pub(crate) selection: Selection,
}

impl DesignOptions {
    /// Adds the words of a compiler's command line, for every kernel.
    pub fn add_kernel_flags(&mut self, words: Vec<String>) {
        self.compile.extend(words, Path::new(""));
    }

    /// Chooses the device to build for, and an `aie.device` and a sequence by their symbols.
    pub fn select(
        &mut self,
        device: Option<Device>,
        symbol: Option<String>,
        sequence: Option<String>,
    ) {
        let selection = &mut self.selection;
        (
            selection.device,
            selection.device_symbol,
            selection.sequence,
        ) = (device, symbol, sequence);
    }

    /// Every design that is meant, once for each of its devices.
    pub fn designs(&self) -> Result<Vec<Design>> {
        Ok(self.project()?.designs())
    }

    /// The project, with these options applied.
    pub(super) fn project(&self) -> Result<Project> {
        let mut project = Project::find(self.design.as_deref(), self.manifest.as_deref())?;
        for entry in &mut project.entries {
            self.apply(&mut entry.design);
            if let Some(device) = self.selection.device {
                entry.devices = vec![device];
            }
        }
        Ok(project)
    }

    pub(super) fn apply(&self, design: &mut Design) {
        let options = &self.compile;
        design.shared = options.over(&design.shared);
        // The command line wins over npu.toml, also where that speaks of a single kernel.
        for kernel in &mut design.kernels {
            kernel.options.defines.retain(|it| !options.replaces(it));
        }
        let declared = design.kernels.len();
        for kernel in &self.kernels {
            let mut same = design.kernels[..declared]
                .iter_mut()
                .filter(|it| kernel.amends(it))
                .peekable();
            match same.peek() {
                Some(_) => same.for_each(|it| it.amend(kernel)),
                None => design.kernels.push(kernel.clone()),
            }
        }

        let (own, given) = (&mut design.selection, self.selection.clone());
        own.device_symbol = given.device_symbol.or(own.device_symbol.take());
        own.sequence = given.sequence.or(own.sequence.take());
        (design.script_arguments).extend_from_slice(&self.script_arguments);
        design.aiecc_flags.extend_from_slice(&self.aiecc_flags);
        if !self.parameter_names.is_empty() {
            design.parameter_names.clone_from(&self.parameter_names);
        }
        design.values.extend_from_slice(&self.values);
        design.check &= !self.no_check;
        design.allowed.extend(self.allow.iter().cloned());
    }
}
