//! `npu-build new`.

mod source;

use std::path::{Path, PathBuf};
use std::{fmt, fs};

use serde::Serialize;

use crate::cargo::identifier;
use crate::os::process::quoted;
use crate::{Diagnostic, Error, ErrorKind, Result};
use source::Dependency;

const PROJECT: [(&str, &str); 4] = [
    ("npu.toml", include_str!("template/npu.toml.in")),
    ("design.mlir", include_str!("template/design.mlir")),
    ("kernel.cc", include_str!("template/kernel.cc")),
    (".gitignore", "/build\n/target\n"),
];
const CRATE: [(&str, &str); 3] = [
    ("Cargo.toml", include_str!("template/Cargo.toml.in")),
    ("build.rs", include_str!("template/build.rs.in")),
    ("src/main.rs", include_str!("template/main.rs.in")),
];
/// Names that Cargo refuses for a program, or whose module would hide a crate that it uses.
const RESERVED: &str = "build deps examples incremental test core std npu_build";

/// Makes a project in `folder`. With `rust` it is a crate too, which takes npu-build from
/// `library` or else from where this program came.
pub(crate) fn new(folder: &Path, rust: bool, library: Option<&str>) -> Result<NewReport> {
    let name = name_of(folder)?;
    let mut values = vec![("{{module}}", identifier::of(&name, "design"))];
    let (x, y) = (counting_from(0), counting_from(1));
    let (mut templates, mut warning, mut source) = (PROJECT.to_vec(), None, None);
    templates.extend([("tests/x.csv", &*x), ("tests/y.csv", &*y)]);
    if rust {
        check_crate_name(&name)?;
        let named = library.map(Dependency::named).transpose()?;
        let dependency = named.or_else(Dependency::of_this_program);
        warning = dependency.is_none().then(|| {
            Diagnostic::warning("the source that this program was built from is gone")
                .note("Cargo.toml asks the registry for npu-build instead")
                .help("give it a `path` or `git` there, or use `--library DIR|URL`")
        });
        let dependency = dependency.unwrap_or(Dependency::Registry);
        templates.extend(CRATE);
        values.extend([("{{name}}", name), ("{{source}}", dependency.to_string())]);
        source = Some(dependency);
    }
    let fill = |text: String, (key, value): &(&str, String)| text.replace(key, value);
    let files = (templates.into_iter())
        .map(|(file, text)| (folder.join(file), values.iter().fold(text.into(), fill)));
    Ok(NewReport {
        folder: folder.display().to_string(),
        files: create(files.collect())?,
        source,
        warning,
    })
}

/// As many numbers as the template's buffers hold, in rows of 16.
fn counting_from(first: usize) -> String {
    let separators = [","; 15].into_iter().chain(["\n"]).cycle();
    (first..first + 4096)
        .zip(separators)
        .map(|(number, end)| format!("{number}{end}"))
        .collect()
}

fn name_of(folder: &Path) -> Result<String> {
    // `.` and `..` have a name only once they are resolved.
    let resolved = folder.canonicalize().unwrap_or_else(|_| folder.to_owned());
    let name = resolved.file_name().ok_or_else(|| {
        let message = format!("`{}` cannot name a project", folder.display());
        Error::new(ErrorKind::Usage, message).help("name a new folder, as in `npu-build new demo`")
    })?;
    Ok(name.to_string_lossy().into_owned())
}

fn check_crate_name(name: &str) -> Result<()> {
    let is_reserved = RESERVED.split(' ').any(|it| it == identifier::of(name, ""));
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
    let help =
        if !name.starts_with(|c: char| c.is_ascii_alphabetic()) || !name.chars().all(is_allowed) {
            "begin with a letter, and use only ASCII letters, digits, `-` and `_`"
        } else if identifier::is_keyword(name) || is_reserved {
            "that name is taken; choose another"
        } else {
            return Ok(());
        };
    Err(Error::new(ErrorKind::Usage, format!("`{name}` cannot name a crate")).help(help))
}

/// Writes all the files, or none if any is in the way. A .gitignore that is there is left alone.
fn create(mut files: Vec<(PathBuf, String)>) -> Result<Vec<String>> {
    let exists = |path: &Path| path.symlink_metadata().is_ok();
    files.retain(|(path, _)| !(path.ends_with(".gitignore") && exists(path)));
    if let Some((path, _)) = files.iter().find(|(path, _)| exists(path)) {
        let message = format!("`{}` already exists", path.display());
        return Err(Error::new(ErrorKind::Io, message).help("choose another folder"));
    }
    for folder in files.iter().filter_map(|(path, _)| path.parent()) {
        fs::create_dir_all(folder).map_err(|cause| Error::io("create", folder, cause))?;
    }
    let write = |(path, text): &(PathBuf, String)| {
        fs::write(path, text).map_err(|cause| Error::io("write", path, cause))?;
        Ok(path.display().to_string())
    };
    files.iter().map(write).collect()
}

#[derive(Serialize)]
pub(crate) struct NewReport {
    pub folder: String,
    files: Vec<String>,
    /// Where a crate takes npu-build from.
    #[serde(skip)]
    source: Option<Dependency>,
    #[serde(skip)]
    pub warning: Option<Diagnostic>,
}

impl fmt::Display for NewReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(Dependency::Folder(path)) = &self.source {
            writeln!(
                f,
                "Cargo.toml takes npu-build from `{}`, so keep that folder.",
                path.display()
            )?;
        }
        let command = self.source.as_ref().map_or("npu-build", |_| "cargo");
        writeln!(f, "Run it, then make kernel.cc your own:")?;
        writeln!(f, "    cd {} && {command} run", quoted(&self.folder))
    }
}
