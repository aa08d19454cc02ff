//! npu.toml: a project's designs, with their kernels and options.

#[cfg(feature = "cli")]
mod cases;
mod groups;
#[cfg(feature = "cli")]
mod harness;
mod schema;
mod value;

use std::iter;
use std::path::{Path, PathBuf};

use crate::arch::Device;
use crate::build::{Design, tidied};
use crate::diagnostic::{Error, ErrorKind, Result, Source, suggestion};
#[cfg(feature = "cli")]
pub(crate) use cases::{Case, NamedCase, Reference, ValueRange, parse_cases, read_cases};
pub(crate) use groups::Group;

pub(crate) const FILE_NAME: &str = "npu.toml";

#[derive(Debug)]
pub(crate) struct Manifest {
    pub path: PathBuf,
    /// In the file's order. There is at least one.
    pub entries: Vec<Entry>,
    pub groups: Vec<Group>,
}

/// A design, and the devices to build it for.
#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub design: Design,
    /// Empty for the design's own.
    pub devices: Vec<Device>,
}

impl Manifest {
    /// Reads the file at `path`. The files that it names are not looked at until they are built.
    pub fn open(path: &Path) -> Result<Self> {
        Self::parse(&tidied(Source::read(path)?), path)
    }

    pub fn parse(source: &Source, path: &Path) -> Result<Self> {
        let (entries, groups) = schema::read(source, path.parent().unwrap_or(Path::new("")))?;
        Ok(Self {
            entries,
            groups,
            path: path.to_owned(),
        })
    }

    /// The npu.toml in `folder` or the nearest one above it, by a path that starts as `folder` does.
    #[cfg_attr(not(feature = "cli"), expect(dead_code))]
    pub fn locate(folder: &Path) -> Option<PathBuf> {
        let depth = std::path::absolute(folder.join("."))
            .ok()?
            .components()
            .count();
        let above = |folder: &PathBuf| match folder.file_name() {
            Some(_) => folder.parent().map(Path::to_owned),
            None => Some(folder.join("..")),
        };
        let folders = iter::successors(Some(folder.to_owned()), above).take(depth);
        folders.map(|it| it.join(FILE_NAME)).find(|it| it.is_file())
    }

    #[cfg_attr(not(feature = "cli"), expect(dead_code))]
    pub fn entry(&self, name: &str) -> Result<&Entry> {
        let found = self.entries.iter().find(|entry| entry.design.name == name);
        found.ok_or_else(|| {
            let names = self.entries.iter().map(|entry| &*entry.design.name);
            let help = suggestion(name, names.clone())
                .unwrap_or_else(|| format!("it has {}", names.collect::<Vec<_>>().join(", ")));
            let message = format!("`{}` has no design `{name}`", self.path.display());
            Error::new(ErrorKind::Usage, message).help(help)
        })
    }
}

impl Entry {
    /// The design, once for each device.
    pub fn designs(&self) -> Vec<Design> {
        if self.devices.is_empty() {
            return vec![self.design.clone()];
        }
        let for_device = |&device| self.design.clone().device(device);
        self.devices.iter().map(for_device).collect()
    }
}
