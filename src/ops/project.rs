//! What the DESIGN argument can mean: a file, a folder, an npu.toml, or a name in one.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use super::sources::kernels_among;
use crate::build::is_script;
use crate::cli::nearest_command;
use crate::manifest::{Entry, FILE_NAME, Manifest};
use crate::{Design, Error, ErrorKind, Kernel, Result};

/// The designs that a command line names.
#[derive(Debug)]
pub(in crate::cli) struct Chosen {
    pub entries: Vec<Entry>,
    /// The npu.toml that declares them, if one does.
    pub manifest: Option<PathBuf>,
    /// Where outputs go by default: the folder of an npu.toml above the working directory, if
    /// that is how the designs were found.
    pub root: PathBuf,
}

impl Chosen {
    pub fn find(argument: Option<&Path>, manifest: Option<&Path>) -> Result<Self> {
        match (argument, manifest) {
            (name, Some(manifest)) => Self::declared(&Manifest::open(manifest)?, name),
            (None, None) => Self::nearby(None).unwrap_or_else(|| {
                let message = format!("no design was given, and there is no {FILE_NAME} here");
                Err(Error::new(ErrorKind::Usage, message)
                    .help("name a design and its kernels, as in `npu-build design.mlir mul.cc`")
                    .help("`npu-build --help` lists the commands"))
            }),
            (Some(path), None) if path.is_dir() => match Self::nearby(Some(path)) {
                Some(Ok(chosen)) => Ok(chosen),
                _ => Self::folder(path),
            },
            (Some(path), None) if has_extension(path, "toml") => {
                Self::declared(&Manifest::open(path)?, None)
            }
            (Some(path), None) => match Design::open(path) {
                Ok(design) => Ok(Self::single(design)),
                Err(missing) => Self::nearby(Some(path))
                    .unwrap_or(Err(missing))
                    .map_err(|error| match nearest_command(&path.to_string_lossy()) {
                        Some(name) => Error::new(ErrorKind::Usage, error.message())
                            .help(format!("did you mean `npu-build {name}`?")),
                        None => error,
                    }),
            },
        }
    }

    /// From the nearest npu.toml. `None` if there is none, or `name` is rather a path.
    fn nearby(name: Option<&Path>) -> Option<Result<Self>> {
        if name.is_some_and(|name| name.file_name() != Some(name.as_os_str())) {
            return None;
        }
        let path = Manifest::locate(Path::new(""))?;
        let chosen = Manifest::open(&path).and_then(|manifest| Self::declared(&manifest, name));
        if chosen.is_err() && name.is_some_and(|name| name.extension().is_some()) {
            return None;
        }
        let root = path.parent()?.to_owned();
        Some(chosen.map(|chosen| Self { root, ..chosen }))
    }

    fn declared(manifest: &Manifest, name: Option<&Path>) -> Result<Self> {
        Ok(Self {
            entries: match name {
                Some(name) => vec![manifest.entry(&name.to_string_lossy())?.clone()],
                None => manifest.entries.clone(),
            },
            manifest: Some(manifest.path.clone()),
            root: PathBuf::new(),
        })
    }

    /// The folder's npu.toml, or what one above it declares there, or else its one design with the
    /// kernels beside it.
    fn folder(folder: &Path) -> Result<Self> {
        if let Some(path) = Manifest::locate(folder) {
            let mut chosen = Self::declared(&Manifest::open(&path)?, None)?;
            if path != folder.join(FILE_NAME) {
                let place = folder.canonicalize().ok();
                (chosen.entries).retain(|it| it.design.folder().canonicalize().ok() == place);
            }
            if !chosen.entries.is_empty() {
                return Ok(chosen);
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
            manifest: None,
            root: PathBuf::new(),
        }
    }
}

fn has_extension(path: &Path, extension: &str) -> bool {
    let found = path.extension();
    found.is_some_and(|found| found.eq_ignore_ascii_case(extension))
}
