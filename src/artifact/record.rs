//! The build record: an artifact's metadata, with the names and hashes of its binaries.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{
    Artifact, Extra, Fusion, KernelLibrary, NpuImage, Provenance, SimulatorChecks, SimulatorImage,
};
use crate::arch::{Device, Parameter};
use crate::design::Selection;
use crate::diagnostic::{Code, Diagnostic, Error, ErrorKind, Result, Source};
use crate::format::without_bom;

const FORMAT: &str = "npu-build record";
/// Raise this when an older release would misread a record. Adding an optional key does not.
/// Version 2 is that of a record with a library whose ABI is later than 1.
const VERSION: u32 = 2;

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Record {
    format: String,
    version: u32,
    name: String,
    device: Option<Device>,
    args: Option<Vec<Parameter>>,
    pub xclbin: Option<Part>,
    pub insts: Option<Part>,
    pub extras: BTreeMap<Extra, Part>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    fused: Option<Fusion>,
    simulator: Option<Vec<Library>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    simulator_checks: Option<SimulatorChecks>,
    #[serde(flatten)]
    provenance: Provenance,
    warnings: Vec<Diagnostic>,
    selection: Selection,
    design: Option<Text>,
    placed_design: Option<Text>,
}

/// What every version of the record begins with.
#[derive(Deserialize)]
struct Header {
    format: String,
    version: u32,
}

/// A file beside the record.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Part {
    pub file: String,
    pub sha256: String,
}

#[derive(Debug, Serialize, Deserialize)]
struct Library {
    #[serde(flatten)]
    part: Part,
    /// Absent means 1.
    abi: Option<u32>,
    cpu_features: Vec<String>,
    cores: Vec<usize>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Text {
    file: String,
    text: String,
}

/// A file's name and contents.
pub(super) type File = (String, Arc<[u8]>);

impl Artifact {
    /// The files that make up the artifact, the record last.
    pub(crate) fn to_files(&self) -> Vec<File> {
        let mut files = Vec::new();
        let mut part = |suffix: &str, bytes: &Arc<[u8]>| {
            let (file, sha256) = (format!("{}.{suffix}", self.name), sha256(bytes));
            files.push((file.clone(), Arc::clone(bytes)));
            Part { file, sha256 }
        };
        let text = |source: &Arc<Source>| Text {
            file: source.name().to_owned(),
            text: source.text().to_owned(),
        };
        let npu = self.npu.as_ref();
        let extras = self.extras.iter();
        let mut libraries = self.simulator.iter().flat_map(|it| &it.libraries);
        let record = Record {
            format: FORMAT.to_owned(),
            version: if libraries.any(|it| it.abi > 1) { 2 } else { 1 },
            name: self.name.clone(),
            device: self.device,
            args: self.parameters.clone(),
            xclbin: npu.map(|image| part("xclbin", &image.xclbin)),
            insts: (npu.filter(|image| !image.insts.is_empty()))
                .map(|image| part("insts.bin", &image.insts)),
            extras: (extras.map(|(&it, bytes)| (it, part(it.suffix(), bytes)))).collect(),
            fused: self.fused.clone(),
            simulator: self.simulator.as_ref().map(|image| {
                let library = |(index, library): (usize, &KernelLibrary)| Library {
                    part: part(&format!("sim{index}.so"), &library.image),
                    abi: Some(library.abi),
                    cpu_features: library.cpu_features.clone(),
                    cores: library.cores.clone(),
                };
                image.libraries.iter().enumerate().map(library).collect()
            }),
            simulator_checks: self.simulator.as_ref().map(|it| it.checks.clone()),
            provenance: self.provenance.clone(),
            // A warning about one machine's cache says nothing about the artifact.
            warnings: (self.warnings.iter())
                .filter(|it| !it.is(Code::Cache))
                .cloned()
                .collect(),
            selection: self.selection.clone(),
            design: self.design.as_ref().map(text),
            placed_design: self.placed_design.as_ref().map(text),
        };
        let mut json = serde_json::to_vec_pretty(&record).expect("a record has only string keys");
        json.push(b'\n');
        files.push((format!("{}.json", self.name), json.into()));
        files
    }
}

impl Record {
    /// `shown` names the record in messages.
    pub fn parse(shown: &str, bytes: &[u8]) -> Result<Self> {
        let damaged = |why: String| {
            let message = format!("the build record `{shown}` is damaged: {why}");
            Error::new(ErrorKind::Invalid, message).help("build the design again")
        };
        let record: Self = match header(bytes) {
            Ok(Header { format, version }) if format == FORMAT && version > VERSION => {
                let message = format!("`{shown}` was written by a newer npu-build");
                return Err(Error::new(ErrorKind::Unsupported, message)
                    .note(format!(
                        "its version is {version}; this one reads up to {VERSION}"
                    ))
                    .help("update npu-build, or build the design again with this one"));
            }
            Ok(Header { format, .. }) if format == FORMAT => {
                serde_json::from_slice(without_bom(bytes)).map_err(|it| damaged(it.to_string()))?
            }
            Err(cause) if is_record(bytes) => return Err(damaged(cause.to_string())),
            _ => {
                let message = format!("`{shown}` is not a build record");
                return Err(Error::new(ErrorKind::Invalid, message)
                    .help("a build leaves one as NAME.json, beside NAME.xclbin"));
            }
        };
        let mut names = record.parts().map(|part| &part.file).chain([&record.name]);
        if let Some(name) = names.find(|name| !is_file_name(name)) {
            return Err(damaged(format!("{name:?} is not a plain file name")));
        }
        drop(names);
        Ok(record)
    }

    pub fn parts(&self) -> impl Iterator<Item = &Part> {
        let libraries = self.simulator.iter().flatten().map(|library| &library.part);
        let binaries = self.xclbin.iter().chain(&self.insts);
        binaries.chain(self.extras.values()).chain(libraries)
    }

    /// Joins the record with its files, each of which `fetch` gets and must match its hash.
    pub fn assemble(
        self,
        shown: &str,
        fetch: impl Fn(&Part) -> Result<Arc<[u8]>>,
    ) -> Result<Artifact> {
        let load = |part: &Part| {
            let bytes = fetch(part)?;
            if sha256(&bytes) == part.sha256 {
                return Ok(bytes);
            }
            let message = format!("`{}` is not the file that `{shown}` records", part.file);
            Err(Error::new(ErrorKind::Invalid, message)
                .note("it was changed since, or comes from another build")
                .help("build the design again, and keep its files together"))
        };
        let source = |text: Text| Arc::new(Source::new(text.file, text.text));
        let library = |library: Library| {
            Ok(KernelLibrary {
                image: load(&library.part)?,
                abi: library.abi.unwrap_or(1),
                cpu_features: library.cpu_features,
                cores: library.cores,
            })
        };
        let insts = self.insts.as_ref().map(load).transpose()?;
        let xclbin = self.xclbin.as_ref().map(load).transpose()?;
        let extras = self.extras.iter().map(|(&it, part)| Ok((it, load(part)?)));
        let libraries = (self.simulator).map(|all| all.into_iter().map(library).collect());
        let libraries: Option<Result<_>> = libraries;
        Ok(Artifact {
            name: self.name,
            device: self.device,
            parameters: self.args,
            design: self.design.map(source),
            placed_design: self.placed_design.map(source),
            selection: self.selection,
            npu: xclbin.map(|xclbin| NpuImage {
                xclbin,
                insts: insts.unwrap_or_default(),
            }),
            simulator: (libraries.transpose()?).map(|libraries| SimulatorImage {
                libraries,
                checks: self.simulator_checks.unwrap_or_default(),
            }),
            extras: extras.collect::<Result<_>>()?,
            fused: self.fused,
            warnings: self.warnings,
            provenance: self.provenance,
        })
    }
}

/// Whether `bytes` begin as a build record does. The rest may still be damaged.
pub(crate) fn is_record(bytes: &[u8]) -> bool {
    let start = String::from_utf8_lossy(&bytes[..bytes.len().min(256)]);
    let is_object = without_bom(bytes).trim_ascii_start().starts_with(b"{");
    is_object && (start.contains(FORMAT) || header(bytes).is_ok_and(|it| it.format == FORMAT))
}

/// In hexadecimal, as `sha256sum` prints it.
pub(crate) fn sha256(bytes: &[u8]) -> String {
    crate::os::Digest::of(bytes).to_string()
}

/// Whether `name`, joined to a folder, stays in it.
pub(crate) fn is_file_name(name: &str) -> bool {
    Path::new(name).file_name() == Some(name.as_ref()) && !name.contains('\0')
}

fn header(bytes: &[u8]) -> serde_json::Result<Header> {
    serde_json::from_slice(without_bom(bytes))
}
