//! Writes the files of `--out`.

use super::location::Location;
use crate::diagnostic::Code;
use crate::format::tensor::{Array, FileFormat};
use crate::ops::output_files::{Destination, FileGuard};
use crate::{Diagnostic, Error, ErrorKind, Parameter, Result};

/// Extensions that promise a format which is not written.
const OTHER_FORMATS: [&str; 8] = ["json", "pt", "pth", "h5", "mat", "png", "gz", "xlsx"];

/// A file, and the arguments that it is to hold.
#[derive(Debug)]
pub(super) struct DataOutput {
    destination: Destination,
    format: FileFormat,
    /// By index, each under the name that it has in the file.
    arguments: Vec<(usize, String)>,
}

impl DataOutput {
    /// Fails before the run if any of the files could not be saved after it.
    pub fn claim_all<'a>(
        wanted: impl Iterator<Item = (usize, &'a str, &'a Location)>,
        guard: &FileGuard,
    ) -> Result<Vec<Self>> {
        let mut outputs: Vec<Self> = Vec::new();
        for (index, own_name, Location { path, name }) in wanted {
            let name = name.as_deref().unwrap_or(own_name).to_owned();
            let format = FileFormat::of(path);
            let has_room = |it: &&mut Self| {
                it.format == format && format.holds_several() && it.destination.is_at(path)
            };
            if let Some(output) = outputs.iter_mut().find(has_room) {
                if output.arguments.iter().any(|(_, other)| *other == name) {
                    let file = path.display();
                    let message =
                        format!("the tensor `{name}` of `{file}` would overwrite another output");
                    return Err(Error::new(ErrorKind::Usage, message)
                        .help(format!("name one otherwise, as in `{file}:NAME`")));
                }
                output.arguments.push((index, name));
                continue;
            }
            let output = Self {
                destination: guard.claim(path)?,
                format,
                arguments: vec![(index, name)],
            };
            if format.holds_several() {
                output.check_earlier()?;
            }
            outputs.push(output);
        }
        Ok(outputs)
    }

    fn check_earlier(&self) -> Result<()> {
        let earlier = self.destination.open_earlier();
        let checked = earlier.and_then(|it| it.map_or(Ok(()), |it| self.format.check_earlier(it)));
        checked.map_err(|cause| {
            let path = self.destination.path().display();
            let message = format!("cannot keep the tensors that `{path}` holds now: {cause}");
            Error::new(ErrorKind::Invalid, message).help("delete it, or save to another file")
        })
    }

    /// A warning if the file is to get raw bytes, and its name says otherwise.
    pub fn format_warning(&self) -> Option<Diagnostic> {
        let path = self.destination.path();
        let extension = path.extension()?.to_str()?.to_ascii_lowercase();
        OTHER_FORMATS.contains(&&*extension).then(|| {
            let message = format!("`{}` gets raw bytes, whatever its name", path.display());
            Diagnostic::warning(message)
                .coded(Code::RawOutput)
                .help("name it .npy, .npz, .safetensors, .csv, .tsv or .txt")
        })
    }

    /// `values` has each argument and then each FIFO, with its contents.
    pub fn save(&self, values: &[(&Parameter, &[u8])]) -> Result<()> {
        let arrays = self.arguments.iter().map(|(index, name)| {
            let (parameter, data) = values[*index];
            Array {
                name,
                element: parameter.element,
                shape: shape(parameter),
                data,
            }
        });
        let arrays: Vec<_> = arrays.collect();
        // Two runs that add to one file at once would each drop the other's tensors.
        let is_update = self.format.holds_several();
        let _lock = is_update.then(|| self.destination.lock_folder());
        self.destination.write(|file| {
            let earlier = is_update.then(|| self.destination.open_earlier());
            self.format
                .write(file, &arrays, earlier.transpose()?.flatten())
        })
    }
}

/// As declared, unless the transfers made the buffer larger.
fn shape(parameter: &Parameter) -> Vec<u64> {
    let elements = parameter.elements() as u64;
    match parameter.shape.iter().product::<u64>() == elements {
        true => parameter.shape.clone(),
        false => vec![elements],
    }
}
