//! Which wheels are installed, and from where.

use std::fmt;
use std::path::{Path, PathBuf};

use super::SetupOptions;
use crate::diagnostic::{Error, ErrorKind, Result};
use crate::tools::find::names_in;
use crate::tools::releases::Pins;

/// The projects' names, as the files of their wheels begin.
const MLIR_AIE: &str = "mlir_aie";
const PEANO: &str = "llvm_aie";

#[derive(Debug)]
pub(super) struct WheelPair {
    pub mlir_aie: Wheel,
    pub peano: Wheel,
}

#[derive(Debug)]
pub(super) struct Wheel {
    pub project: &'static str,
    pub version: String,
    pub source: Source,
    /// Whether another build may be taken if this one is gone.
    pub is_replaceable: bool,
}

#[derive(Clone, Debug)]
pub(super) enum Source {
    Page(String),
    Folder(PathBuf),
}

impl WheelPair {
    pub fn choose(options: &SetupOptions, pins: &Pins) -> Result<Self> {
        let folder = options.wheels.as_deref().map(readable).transpose()?;
        let only = |project| only_version(folder.as_deref()?, project);
        let source = |page| folder.clone().map_or(Source::Page(page), Source::Folder);

        let release = options.release.as_deref().map(checked).transpose()?;
        let release = (release.or_else(|| only(MLIR_AIE))).unwrap_or_else(|| pins.default.clone());
        let peano = options.peano.as_deref().map(checked).transpose()?;
        let peano = peano
            .or_else(|| pins.peano.get(&release).cloned())
            .or_else(|| only(PEANO))
            .ok_or_else(|| unpinned(&release, pins))?;
        Ok(Self {
            peano: Wheel {
                project: PEANO,
                version: peano,
                source: source(pins.peano_page.clone()),
                is_replaceable: options.peano.is_none(),
            },
            mlir_aie: Wheel {
                project: MLIR_AIE,
                source: source(format!("{}{release}", pins.mlir_aie_page)),
                version: release,
                is_replaceable: false,
            },
        })
    }
}

impl Wheel {
    pub fn requirement(&self) -> String {
        format!("{}=={}", self.project, self.version)
    }

    /// The next nightly of the same major version among `offered`, or else the last before it.
    pub fn substitute(&self, offered: &[&str]) -> Option<Self> {
        let major = self.version.split('.').next();
        let mut related = offered.iter().filter(|it| it.split('.').next() == major);
        let next = related.clone().find(|&&it| it > self.version.as_str());
        Some(Self {
            project: self.project,
            version: next
                .or(related.next_back())
                .filter(|_| self.is_replaceable)?
                .to_string(),
            source: self.source.clone(),
            is_replaceable: false,
        })
    }

    /// A requirement with no `+COMMIT` is met by a version with one.
    pub fn is_met_by(&self, version: &str) -> bool {
        version == self.version || version.split('+').next() == Some(&self.version)
    }

    pub fn is_peano(&self) -> bool {
        self.project == PEANO
    }
}

impl fmt::Display for Wheel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = if self.is_peano() { "Peano" } else { "mlir-aie" };
        write!(f, "{name} {}", self.version)
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Page(address) => f.write_str(address),
            Self::Folder(path) => write!(f, "`{}`", path.display()),
        }
    }
}

fn readable(folder: &Path) -> Result<PathBuf> {
    let path = folder.read_dir().and_then(|_| folder.canonicalize());
    path.map_err(|cause| {
        Error::io("read", folder, cause).help("--wheels takes the folder that holds the wheels")
    })
}

/// The version of a project's wheels in a folder, if they are all of one.
fn only_version(folder: &Path, project: &str) -> Option<String> {
    let names = names_in(folder);
    let mut versions = names.iter().filter_map(|name| {
        let mut fields = name.strip_suffix(".whl")?.split('-');
        (fields.next()? == project).then(|| fields.next())?
    });
    let first = versions.next()?;
    versions.all(|it| it == first).then(|| first.to_owned())
}

/// Drops a tag's `v`, and refuses what is not safe in a requirement or a URL.
fn checked(given: &str) -> Result<String> {
    let version = given.trim().trim_start_matches('v');
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || ".+".contains(c);
    if version.starts_with(|c: char| c.is_ascii_digit()) && version.chars().all(is_allowed) {
        return Ok(version.to_owned());
    }
    let message = format!("`{given}` is not a version, such as 1.4.4 or 22.0.0.2026092101");
    Err(Error::new(ErrorKind::Usage, message))
}

fn unpinned(release: &str, pins: &Pins) -> Error {
    let known: Vec<_> = pins.peano.keys().map(String::as_str).collect();
    let message = format!("the Peano that goes with mlir-aie {release} is not known");
    Error::new(ErrorKind::Usage, message)
        .note(format!("it is known for {}", known.join(", ")))
        .help("give --peano-version, from utils/peano-requirements.txt at that release's tag")
}
