//! Writes the files of `--out` and `--trace`.

use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::diagnostic::Code;
use crate::format::tensor::{Container, Described, Number};
use crate::{Diagnostic, Error, Parameter, Result};

/// Extensions that promise a format which is not written.
const OTHER_FORMATS: [&str; 10] = [
    "csv", "tsv", "txt", "json", "npz", "pt", "pth", "h5", "mat", "png",
];

/// A file that is known to be writable. What it holds now stays until the new content is whole.
#[derive(Debug)]
pub(super) struct Destination(PathBuf);

impl Destination {
    /// Fails now, so that a long run is not made in vain.
    pub fn new(path: &Path) -> Result<Self> {
        let destination = Self(path.to_owned());
        let staged = destination.stage();
        staged.map_err(|cause| Error::io("write", path, cause))?;
        Ok(destination)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// A warning if the file is to get raw bytes, and its name says otherwise.
    pub fn misnomer(&self) -> Option<Diagnostic> {
        let extension = self.0.extension()?.to_str()?.to_ascii_lowercase();
        OTHER_FORMATS.contains(&&*extension).then(|| {
            let message = format!("`{}` gets raw bytes, whatever its name", self.0.display());
            Diagnostic::warning(message)
                .coded(Code::RawOutput)
                .help("name it .npy or .safetensors, to keep the type and the shape")
        })
    }

    pub fn write(&self, content: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        let fill = |file: &File| {
            let mut writer = BufWriter::new(file);
            content(&mut writer).and_then(|()| writer.flush())
        };
        let written = self.stage().and_then(|staged| match staged {
            None => fill(&File::options().append(true).open(&self.0)?),
            Some((file, target)) => {
                fill(file.as_file())?;
                Ok(file.persist(target).map(drop)?)
            }
        });
        written.map_err(|cause| Error::io("write", &self.0, cause))
    }

    /// Saves arguments in the format that the file's name asks for.
    pub fn write_tensors(&self, arguments: &[(&Parameter, &[u8])]) -> Result<()> {
        let Some(container) = Container::named(&self.0) else {
            return self.write(|file| file.write_all(arguments[0].1));
        };
        let shapes: Vec<_> = arguments.iter().map(|(it, _)| shape(it)).collect();
        let tensors: Vec<_> = (arguments.iter().zip(&shapes))
            .map(|((parameter, _), shape)| Described {
                name: &parameter.name,
                element: container.stores(parameter.element),
                shape,
            })
            .collect();
        self.write(|file| {
            file.write_all(&container.header(&tensors))?;
            for (&(parameter, bytes), Described { element, .. }) in arguments.iter().zip(tensors) {
                if element == parameter.element {
                    file.write_all(bytes)?;
                    continue;
                }
                for number in Number::all(parameter.element, bytes).filter_map(|it| it.to(element))
                {
                    file.write_all(&number.bits().to_le_bytes()[..element.size()])?;
                }
            }
            Ok(())
        })
    }

    /// A new file, and the path that it is to replace. `None` for a pipe or a device.
    fn stage(&self) -> io::Result<Option<(NamedTempFile, PathBuf)>> {
        let present = fs::metadata(&self.0).ok();
        match &present {
            Some(it) if it.is_dir() => return Err(io::ErrorKind::IsADirectory.into()),
            Some(it) if !it.is_file() || self.0.starts_with("/dev/stdout") => return Ok(None),
            _ => {}
        }
        let target = fs::canonicalize(&self.0).or_else(|_| std::path::absolute(&self.0))?;
        let folder = target.parent().unwrap_or(&target);
        fs::create_dir_all(folder)?;
        let permissions = present.map_or(Permissions::from_mode(0o666), |it| it.permissions());
        let staged = (tempfile::Builder::new()
            .permissions(permissions)
            .tempfile_in(folder))
        // Its own message names the temporary file.
        .map_err(|cause| io::Error::from(cause.kind()))?;
        Ok(Some((staged, target)))
    }
}

/// As declared, unless the transfers made the buffer larger.
pub(super) fn shape(parameter: &Parameter) -> Vec<u64> {
    let elements = parameter.elements() as u64;
    match parameter.shape.iter().product::<u64>() == elements {
        true => parameter.shape.clone(),
        false => vec![elements],
    }
}
