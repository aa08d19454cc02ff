//! Designs that are Python scripts.

mod design;
mod names;
mod package;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Deserialize;

use super::Tools;
use super::launcher::Access;
use super::messages::{Location, quoting};
use crate::arch::Device;
use crate::cache::Cache;
use crate::diagnostic::{Code, Diagnostic, Error, ErrorKind, Result, Source};
use crate::os::{Invocation, Outcome, WorkFolder};
pub(crate) use design::{ScriptDesign, ScriptKernel};
pub(crate) use package::HookPackage;

/// Within the cache's folder: the kernels that scripts have given as text.
const SCRIPT_KERNELS: &str = "script-kernels";
const MAX_FRAMES: usize = 3;

/// The output of a design's script.
#[derive(Debug)]
#[cfg_attr(not(feature = "cli"), expect(dead_code))]
pub(crate) struct Printed {
    pub mlir: Arc<Source>,
    pub kernels: Vec<ScriptKernel>,
    /// What `@iron.jit` was told to give aiecc.
    pub aiecc_flags: Vec<String>,
    /// The script, and the user's modules and files that it read.
    pub files_read: Vec<PathBuf>,
    pub accesses: Accesses,
    /// Folders that its kernels may come from, and that are no part of the project.
    pub foreign_folders: Vec<PathBuf>,
    pub warnings: Vec<Diagnostic>,
    /// Whether the script was stopped on its way to launching the design.
    pub launches: bool,
    /// Holds the kernels that the script gave as text if the cache cannot, until they are compiled.
    _folder: WorkFolder,
}

/// What else a script's result depends on.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Accesses {
    /// Files, whether or not they were found.
    pub looked_for: Vec<PathBuf>,
    pub missing_folders: Vec<PathBuf>,
    /// Folders whose entries it listed.
    pub listed: Vec<PathBuf>,
    pub variables: Vec<String>,
    /// Files that changed after it had opened them.
    pub changed: Vec<PathBuf>,
}

/// What run_script.py writes.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Report {
    design: ScriptDesign,
    launches: bool,
    files: Vec<PathBuf>,
    accesses: Accesses,
    assumed_device: Option<String>,
    failure: Option<Failure>,
}

#[derive(Debug, Deserialize)]
struct Failure {
    message: String,
    /// The user's own files and lines, innermost first.
    frames: Vec<(String, usize)>,
}

impl Tools {
    /// Runs a design's Python script, also in a dry run, and never lets it launch anything.
    pub fn run_script(
        &self,
        script: &Path,
        arguments: &[OsString],
        device: Option<Device>,
    ) -> Result<Printed> {
        let name = script.display();
        let absolute =
            std::path::absolute(script).map_err(|cause| Error::io("read", script, cause))?;
        let folder = self.work_folder()?;
        let package = HookPackage::unpack(&folder)?;
        let command = self.script_command(&package, Some(folder.path()), script, device)?;
        let mut command = command.args(arguments);
        let mut access = Access::writing(folder.path());
        if self.is_launched() {
            command.folder = std::env::current_dir().ok();
            access.read = self.project_folders(script);
        }
        let outcome = self
            .runner()
            .run_even_if_dry(&self.launched(command, access)?)?;
        let report = std::fs::read(folder.path().join("report.json")).unwrap_or_default();
        let report: Report = serde_json::from_slice(&report).unwrap_or_default();
        if !outcome.succeeded() {
            return Err(failure(script, &outcome, report.failure));
        }

        let mlir = report
            .design
            .mlir
            .as_deref()
            .or_else(|| design_within(&outcome.stdout));
        let mlir = mlir.ok_or_else(|| {
            let error = Error::new(ErrorKind::Design, format!("`{name}` printed no design"));
            quoting(error, &outcome.log()).help(
                "it must print its MLIR or call an `@iron.jit` design; its arguments go after `--`",
            )
        })?;
        let assumed = report.assumed_device.map(|device| {
            Diagnostic::new_note(format!(
                "`{name}` asks which NPU there is, and was told {device}"
            ))
            .coded(Code::AssumedDevice)
            .help("choose with --device")
        });
        Ok(Printed {
            files_read: std::iter::once(absolute)
                .chain(report.files)
                .filter(|it| it.exists())
                .collect(),
            accesses: report.accesses,
            warnings: assumed.into_iter().collect(),
            launches: report.launches,
            ..self.printed(&name.to_string(), &report.design, mlir, folder)?
        })
    }

    /// A design of a script that is running.
    #[cfg(feature = "cli")]
    pub fn described(&self, name: &str, design: &ScriptDesign) -> Result<Printed> {
        let mlir = design.mlir.as_deref().unwrap_or_default();
        self.printed(name, design, mlir, self.work_folder()?)
    }

    /// Runs `script` up to its first design and reports on that in `folder`, or else to its end.
    pub fn script_command(
        &self,
        package: &HookPackage,
        folder: Option<&Path>,
        script: &Path,
        device: Option<Device>,
    ) -> Result<Invocation> {
        let python = self.installation()?.python.as_ref().ok_or_else(|| {
            let (location, name) = (self.location(), script.display());
            let message = format!("found no python3{location} to run `{name}`");
            Error::new(ErrorKind::Unavailable, message)
                .help("`npu-build setup` needs one too; install Python 3.11 or newer")
        })?;
        Ok((self.in_mlir_aie(python, true)?)
            .args(["-B", "-X", "utf8"])
            .arg(package.runner())
            .arg(folder.unwrap_or("".as_ref()))
            .arg(device.map_or("", |it| it.current().name()))
            .arg(std::path::absolute(script).map_err(|cause| Error::io("read", script, cause))?))
    }

    fn printed(
        &self,
        name: &str,
        design: &ScriptDesign,
        mlir: &str,
        folder: WorkFolder,
    ) -> Result<Printed> {
        let store = self.settings.cache.as_ref().and_then(Cache::store);
        let kept = store.filter(|_| !self.is_launched());
        let kept = kept.map(|it| it.folder().join(SCRIPT_KERNELS));
        let kernels_in = |folder: &Path| design.kernels(mlir, folder, self.is_launched());
        // The cache may be read-only.
        let kernels = kept.as_deref().and_then(|it| kernels_in(it).ok());
        Ok(Printed {
            mlir: Arc::new(design.source(name, mlir)?),
            kernels: kernels.map_or_else(|| kernels_in(folder.path()), Ok)?,
            aiecc_flags: design.aiecc_flags.clone(),
            files_read: Vec::new(),
            accesses: Accesses::default(),
            foreign_folders: (self.installation()?.mlir_aie.iter())
                .map(|it| it.root.clone())
                .chain([folder.path().to_owned()])
                .chain(kept)
                .collect(),
            warnings: Vec::new(),
            launches: false,
            _folder: folder,
        })
    }
}

/// Finds the MLIR module in a script's output.
fn design_within(output: &str) -> Option<&str> {
    let starts = [
        "module {",
        "module @",
        "module attributes",
        "\"builtin.module\"",
        "aie.device(",
    ];
    let is_alias = |line: &str| {
        let name = line
            .strip_prefix(['#', '!'])
            .and_then(|it| it.split_once(" = "));
        name.is_some_and(|(name, _)| !name.contains(' '))
    };
    let is_start = |line: &str| starts.iter().any(|it| line.trim_start().starts_with(it));
    let lines = output.split_inclusive('\n').scan(0, |end, line| {
        *end += line.len();
        Some((*end - line.len()..*end, line))
    });
    let lines: Vec<_> = lines.collect();
    lines.iter().find(|(_, line)| is_start(line))?;
    let first = lines
        .iter()
        .position(|(_, line)| is_start(line) || is_alias(line))?;
    let is_end =
        |line: &str| is_start(line) || is_alias(line) || line.trim_start().starts_with('}');
    let last = lines.iter().rfind(|(_, line)| is_end(line))?;
    Some(&output[lines[first].0.start..last.0.end])
}

fn failure(script: &Path, outcome: &Outcome, failure: Option<Failure>) -> Error {
    let name = script.display();
    let Some(Failure { message, frames }) = failure else {
        let error = Error::new(ErrorKind::Design, format!("`{name}` {}", outcome.ending()));
        return quoting(error, &outcome.log()).help("the script's own arguments go after `--`");
    };
    let (headline, details) = message.split_once('\n').unwrap_or((&message, ""));
    let lacks_iron = ["aie", "numpy", "ml_dtypes"]
        .iter()
        .any(|it| headline.ends_with(&format!("No module named '{it}'")));
    let kind = if lacks_iron {
        ErrorKind::Unavailable
    } else {
        ErrorKind::Design
    };
    let mut error = quoting(
        Error::new(kind, format!("`{name}` failed: {headline}")),
        details,
    );
    for (index, (file, line)) in frames.iter().take(MAX_FRAMES).enumerate() {
        let location = Location {
            file,
            line: *line,
            column: 0,
        };
        error = error.label(
            location.place(),
            if index == 0 { "" } else { "called from here" },
        );
    }
    if lacks_iron {
        return error.help(
            "IRON and what it needs come with mlir-aie: run `npu-build setup`, or activate its virtual environment",
        );
    }
    error
}
