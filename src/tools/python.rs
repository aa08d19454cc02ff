//! Designs that are Python scripts.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Deserialize;

use super::Tools;
use super::launcher::Access;
use super::messages::{Location, quoting};
use crate::arch::Device;
use crate::diagnostic::{Code, Diagnostic, Error, ErrorKind, Result, Source};
use crate::os::{Outcome, WorkFolder};

const DRIVER: &str = include_str!("../../toolchain/run_design.py");
const MAX_FRAMES: usize = 3;

/// The output of a design's script.
#[derive(Debug)]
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
    /// Holds the kernels that the script gave as text, and must outlive their compilation.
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

/// The `ExternalFunction`s of a script that share an object.
#[derive(Clone, Debug)]
pub(crate) struct ScriptKernel {
    pub source: PathBuf,
    /// The `link_with` name that it serves.
    pub object: String,
    /// Words for the compiler, `-I` and `-D` among them.
    pub flags: Vec<String>,
    /// Put before every symbol that the object defines.
    pub prefix: Option<String>,
    /// From a symbol's name in the source to its name in the design.
    pub renames: BTreeMap<String, String>,
}

/// What run_design.py writes.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Report {
    /// Set only if the script did not print its MLIR.
    mlir: Option<String>,
    aiecc_flags: Vec<String>,
    functions: Vec<Function>,
    files: Vec<PathBuf>,
    accesses: Accesses,
    assumed_device: Option<String>,
    failure: Option<Failure>,
}

#[derive(Debug, Deserialize)]
struct Function {
    symbol: String,
    source_symbol: String,
    prefix: Option<String>,
    object: String,
    file: Option<PathBuf>,
    text: Option<String>,
    flags: Vec<String>,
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
        let python = self.installation()?.python.as_ref().ok_or_else(|| {
            let message = format!("found no python3{} to run `{name}`", self.location());
            Error::new(ErrorKind::Unavailable, message)
                .help("`npu-build setup` needs one too; install Python 3.11 or newer")
        })?;
        let absolute =
            std::path::absolute(script).map_err(|cause| Error::io("read", script, cause))?;
        let folder = self.work_folder()?;
        let device = device.map(|it| {
            if it.is_retired() {
                it.generation().device()
            } else {
                it
            }
        });
        let mut command = (self.in_mlir_aie(python, true)?)
            .args(["-B", "-X", "utf8"])
            .arg(folder.write("run_design.py", DRIVER)?)
            .arg(folder.path())
            .arg(device.map_or("", Device::name))
            .arg(&absolute)
            .args(arguments);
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
            kernels: kernels(report.functions, mlir, &folder, self.is_launched())?,
            mlir: Arc::new(Source::decode(format!("{name}'s MLIR"), mlir.as_bytes())?),
            aiecc_flags: report.aiecc_flags,
            files_read: std::iter::once(absolute)
                .chain(report.files)
                .filter(|it| it.exists())
                .collect(),
            accesses: report.accesses,
            foreign_folders: (self.installation()?.mlir_aie.iter())
                .map(|it| it.root.clone())
                .chain([folder.path().to_owned()])
                .collect(),
            warnings: assumed.into_iter().collect(),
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

/// One kernel for each object that the design links. Of repeated declarations, the last wins.
fn kernels(
    functions: Vec<Function>,
    mlir: &str,
    folder: &WorkFolder,
    is_launched: bool,
) -> Result<Vec<ScriptKernel>> {
    let mut kernels = BTreeMap::<String, ScriptKernel>::new();
    for (index, function) in functions.into_iter().enumerate() {
        if !mlir.contains(&format!("\"{}\"", function.object)) {
            continue;
        }
        let name = function
            .source_symbol
            .replace(|c: char| !c.is_alphanumeric(), "_");
        let written = |text| folder.write(format!("{index}/{name}.cc"), text);
        let source = match function.file {
            // IRON compiles any file as C++, and its own kernels may exist only behind the launcher.
            Some(file)
                if file.extension().is_some_and(|it| it == "c")
                    || is_launched && !file.exists() =>
            {
                written(format!("#include \"{}\"\n", file.display()))?
            }
            Some(file) => file,
            None => written(function.text.unwrap_or_default())?,
        };
        let mut renames = kernels
            .remove(&function.object)
            .map(|it| it.renames)
            .unwrap_or_default();
        if function.symbol != function.source_symbol {
            renames.insert(function.source_symbol, function.symbol);
        }
        let kernel = ScriptKernel {
            source,
            object: function.object.clone(),
            flags: function.flags,
            prefix: function.prefix.map(|it| it + "_"),
            renames,
        };
        kernels.insert(function.object, kernel);
    }
    Ok(kernels.into_values().collect())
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
