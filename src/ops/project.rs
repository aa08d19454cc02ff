//! What the DESIGN argument can mean: a file, a folder, an npu.toml, or a name in one.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use super::kernel_sources::kernels_among;
use crate::build::is_script;
use crate::manifest::{Entry, FILE_NAME, Group, Manifest};
use crate::os::has_extension;
use crate::{Design, Error, ErrorKind, Kernel, Result};

/// The designs that a command is about.
#[derive(Debug)]
pub(super) struct Project {
    pub entries: Vec<Entry>,
    /// A build fuses those whose members are all among the entries.
    pub groups: Vec<Group>,
    /// The npu.toml that declares them, if one does.
    pub manifest: Option<PathBuf>,
    /// Where outputs go by default: the folder of an npu.toml above the working directory, if
    /// that is how the designs were found.
    pub root: PathBuf,
}

impl Project {
    pub fn find(argument: Option<&Path>, manifest: Option<&Path>) -> Result<Self> {
        match (argument, manifest) {
            (name, Some(manifest)) => Self::from_manifest(&Manifest::open(manifest)?, name),
            (None, None) => Self::from_nearest(None).unwrap_or_else(|| {
                let message = format!("no design was given, and there is no {FILE_NAME} here");
                Err(Error::new(ErrorKind::Usage, message)
                    .help("name a design and its kernels, as in `npu-build design.mlir mul.cc`")
                    .help("`npu-build --help` lists the commands"))
            }),
            (Some(path), None) if path.is_dir() => match Self::from_nearest(Some(path)) {
                Some(Ok(project)) => Ok(project),
                _ => Self::folder(path),
            },
            (Some(path), None) if has_extension(path, "toml") => {
                Self::from_manifest(&Manifest::open(path)?, None)
            }
            (Some(path), None) => match Design::open(path) {
                Ok(design) => Ok(Self::single(design)),
                Err(missing) => Self::from_nearest(Some(path)).unwrap_or(Err(missing)),
            },
        }
    }

    /// Each design, once for each of its devices.
    pub fn designs(&self) -> Vec<Design> {
        self.entries.iter().flat_map(Entry::designs).collect()
    }

    /// Fails unless there is just one design.
    pub fn only_entry(&self) -> Result<&Entry> {
        if let [only] = &self.entries[..] {
            return Ok(only);
        }
        let names: Vec<_> = self.entries.iter().map(|it| &*it.design.name).collect();
        let message = match self.groups.iter().find(|it| it.members == names) {
            Some(group) => format!(
                "the project has several designs, which `{}` fuses",
                group.name
            ),
            None => "the project has several designs".to_owned(),
        };
        let error = Error::new(ErrorKind::Usage, message);
        Err(error.help(format!("name one of {}", names.join(", "))))
    }

    /// From the nearest npu.toml. `None` if there is none, or if `name` looks like a file's path.
    fn from_nearest(name: Option<&Path>) -> Option<Result<Self>> {
        if name.is_some_and(|name| name.file_name() != Some(name.as_os_str())) {
            return None;
        }
        let path = Manifest::locate(Path::new(""))?;
        let project =
            Manifest::open(&path).and_then(|manifest| Self::from_manifest(&manifest, name));
        if project.is_err() && name.is_some_and(|name| name.extension().is_some()) {
            return None;
        }
        let root = path.parent()?.to_owned();
        Some(project.map(|project| Self { root, ..project }))
    }

    fn from_manifest(manifest: &Manifest, name: Option<&Path>) -> Result<Self> {
        let entry = |name: &str| manifest.entry(name).cloned();
        let group = |name: &str| manifest.groups.iter().find(|it| it.name == name);
        Ok(Self {
            entries: match name.map(Path::to_string_lossy) {
                Some(name) if let Some(group) = group(&name) => {
                    (group.members.iter().map(|it| entry(it))).collect::<Result<_>>()?
                }
                Some(name) => vec![entry(&name)?],
                None => manifest.entries.clone(),
            },
            groups: manifest.groups.clone(),
            manifest: Some(manifest.path.clone()),
            root: PathBuf::new(),
        })
    }

    /// Tries the folder's npu.toml, then the designs that an npu.toml above it has in this folder,
    /// then the folder's only design with the kernels beside it.
    fn folder(folder: &Path) -> Result<Self> {
        if let Some(path) = Manifest::locate(folder) {
            let mut project = Self::from_manifest(&Manifest::open(&path)?, None)?;
            if path != folder.join(FILE_NAME) {
                let place = folder.canonicalize().ok();
                (project.entries).retain(|it| it.design.folder().canonicalize().ok() == place);
            }
            if !project.entries.is_empty() {
                return Ok(project);
            }
        }
        let entries = fs::read_dir(folder).map_err(|cause| Error::io("read", folder, cause))?;
        let mut files: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
        // Such as the `._design.mlir` that a Mac's archive leaves.
        let is_hidden = |name: &OsStr| name.as_encoded_bytes().starts_with(b".");
        files.retain(|path| path.is_file() && !path.file_name().is_some_and(is_hidden));
        files.sort();
        let mut designs: Vec<_> = files
            .iter()
            .filter(|it| has_extension(it, "mlir"))
            .collect();
        if designs.is_empty() {
            let is_design = |path: &Path| path.file_stem() == Some(OsStr::new("design"));
            designs.extend(files.iter().filter(|it| is_script(it) && is_design(it)));
        }
        let [path] = designs[..] else {
            let (folder, how_many) = (folder.display(), designs.len());
            let message = format!("`{folder}` has no {FILE_NAME}, and {how_many} designs");
            return Err(Error::new(ErrorKind::Usage, message).help("name the design's file"));
        };
        let mut design = Design::open(path)?;
        design
            .kernels
            .extend(kernels_among(&files).map(Kernel::new));
        Ok(Self::single(design))
    }

    fn single(design: Design) -> Self {
        let devices = Vec::new();
        Self {
            entries: vec![Entry { design, devices }],
            groups: Vec::new(),
            manifest: None,
            root: PathBuf::new(),
        }
    }
}

/// The npu.toml that `path` is, or the nearest at or above that folder.
pub(super) fn locate_manifest(path: Option<&Path>) -> Result<PathBuf> {
    let file = match path {
        Some(path) if !path.is_dir() => Some(path.to_owned()),
        folder => Manifest::locate(folder.unwrap_or(Path::new(""))),
    };
    file.ok_or_else(|| {
        let folder = path.unwrap_or(Path::new(".")).display();
        let message = format!("there is no {FILE_NAME} in `{folder}`, or above it");
        Error::new(ErrorKind::Usage, message).help("`npu-build new` makes a project")
    })
}

/// The path of that npu.toml, and the names of its designs.
pub fn design_names(path: Option<&Path>) -> Result<(PathBuf, Vec<String>)> {
    let manifest = Manifest::open(&locate_manifest(path)?)?;
    let names = manifest.entries.into_iter().map(|it| it.design.name);
    Ok((manifest.path, names.collect()))
}
