//! Tells a data file's format from its content, and finds the tensor that an argument wants in it.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Cursor, Read, Seek, SeekFrom};
use std::path::Path;

use flate2::read::MultiGzDecoder;

use super::location::Location;
use crate::diagnostic::{Code, counted};
use crate::format::Kind;
use crate::format::tensor::text::{self, Table};
use crate::format::tensor::{Container, FileFormat, MAX_HEADER_BYTES, Tensor, npz, read_start};
use crate::os::has_extension;
use crate::{Diagnostic, Error, ErrorKind, Parameter, Result};

const GZIP_MAGIC: &[u8] = b"\x1f\x8b\x08";
/// How much of a file is looked at to tell its format.
const START_BYTES: u64 = 4096;
/// Room in a text file for each number, and for titles and comments.
const TEXT_BYTES_PER_NUMBER: u64 = 64;
const TEXT_EXTRA_BYTES: u64 = 1 << 20;

pub(super) trait Stream: Read + Seek {}
impl<T: Read + Seek> Stream for T {}

/// A tensor, and the bytes that it lies in.
pub(super) struct DataFile {
    pub stream: Box<dyn Stream>,
    pub tensor: Tensor,
    /// Says which parts of a text file were not taken for data.
    pub skipped: Option<Diagnostic>,
}

pub(super) fn open(location: &Location, parameter: &Parameter) -> Result<DataFile> {
    let reader = Reader {
        path: &location.path,
        name: location.name.as_deref(),
        parameter,
    };
    let file = reader.check(File::open(reader.path))?;
    let mut stream = match reader.check(file.metadata())?.is_file() {
        true => Box::new(file),
        false => reader.buffer(file)?,
    };
    let start = reader.check(read_start(&mut stream, START_BYTES))?;
    if start.starts_with(npz::MAGIC) {
        return reader.npz(stream);
    }
    if start.starts_with(GZIP_MAGIC) {
        reader.check(stream.rewind())?;
        match reader.buffer(MultiGzDecoder::new(&mut stream)) {
            Ok(unpacked) => return reader.read(unpacked),
            // Raw numbers can begin as gzip does.
            Err(_) if fits(reader.length(&mut stream)?, parameter) => {}
            Err(error) => return Err(error),
        }
    }
    reader.read(stream)
}

/// Whether this many bytes are the argument's declared size, or just what the transfers touch.
pub(super) fn fits(bytes: u64, parameter: &Parameter) -> bool {
    let is_enough = is_undeclared(parameter) && bytes >= parameter.bytes;
    is_enough || bytes == parameter.bytes || Some(bytes) == parameter.extent
}

/// Whether it is known from control code alone, and so has neither a type nor a size.
pub(super) fn is_undeclared(parameter: &Parameter) -> bool {
    parameter.declared_type.is_empty()
}

#[derive(Clone, Copy)]
struct Reader<'a> {
    path: &'a Path,
    /// Of the tensor, if the user gave one.
    name: Option<&'a str>,
    parameter: &'a Parameter,
}

impl Reader<'_> {
    fn npz(self, stream: Box<dyn Stream>) -> Result<DataFile> {
        let mut archive = npz::Archive::open(stream).map_err(|cause| self.unusable(cause))?;
        let names = archive.names();
        if names.is_empty() {
            let error = self.unusable("it is a zip archive, but has no .npy file in it");
            return Err(error.help("save a workbook as CSV, and PyTorch's tensors as safetensors"));
        }
        let name = &names[self.choose(&names)?];
        let array = self.buffer(self.check(archive.array(name))?)?;
        Self { name: None, ..self }.read(array)
    }

    /// Reads a file that is not compressed.
    fn read(self, mut stream: Box<dyn Stream>) -> Result<DataFile> {
        let length = self.length(&mut stream)?;
        let start = self.check(read_start(&mut stream, START_BYTES))?;
        if Kind::of(&start) == Kind::LfsPointer {
            return Err(Kind::LfsPointer.refusal(&format!("`{}`", self.path.display()), "data"));
        }
        let mut tensors = vec![Tensor {
            data: 0..length,
            ..Tensor::default()
        }];
        let fits_raw = fits(length, self.parameter);
        if let Some((container, header_bytes)) = Container::sniff(&start) {
            match container.parse(&self.check(read_start(&mut stream, header_bytes))?) {
                Ok(found) if found.iter().all(|it| it.data.end <= length) => tensors = found,
                Ok(_) => return Err(self.unusable("it is shorter than its header says")),
                // Raw numbers can begin as safetensors does.
                Err(_) if container == Container::Safetensors && fits_raw => {}
                Err(why) => return Err(self.unusable(why)),
            }
        } else if text::is_text(&start) || self.is_named_text() && !start.contains(&0) {
            let is_named_raw = has_extension(self.path, "bin") || has_extension(self.path, "raw");
            match self.table(&mut stream, length) {
                Ok(table) => return self.numbers(table),
                Err(_) if is_named_raw && fits_raw => {}
                Err(error) if fits_raw => {
                    return Err(error.help("to pass the text's own bytes, name the file .bin"));
                }
                Err(error) => return Err(error),
            }
        }
        let names: Vec<_> = tensors.iter().map(|it| it.name.clone()).collect();
        Ok(DataFile {
            stream,
            tensor: tensors.swap_remove(self.choose(&names)?),
            skipped: None,
        })
    }

    fn is_named_text(self) -> bool {
        matches!(FileFormat::of(self.path), FileFormat::Text { .. })
    }

    fn table(self, stream: &mut Box<dyn Stream>, length: u64) -> Result<Table> {
        if length > self.text_limit() {
            return Err(self.too_large());
        }
        let parsed = Table::parse(&self.check(read_start(stream, length))?);
        parsed.map_err(|why| self.bad_text(why))
    }

    fn numbers(self, mut table: Table) -> Result<DataFile> {
        let Parameter { name, element, .. } = self.parameter;
        let path = self.path.display();
        if is_undeclared(self.parameter) {
            let error = self.unusable(format!("it is text, and the type of `{name}` is not known"));
            return Err(error.help("save it as .npy, which records a type"));
        }
        self.choose(&[String::new()])?;
        let is_right = |count: usize| fits((count * element.size()) as u64, self.parameter);
        table.drop_numbering(is_right);
        let (stored, shape, data) = table.to_array(*element).map_err(|why| self.bad_text(why))?;
        let skipped = (!table.skipped.is_empty()).then(|| {
            format!(
                "not taken for data in `{path}`: {}",
                table.skipped.join("; ")
            )
        });
        let count = data.len() / stored.size();
        if !is_right(count) {
            let (has, takes) = (counted(count, "number"), self.parameter.elements());
            let message = format!("`{path}` holds {has}, but `{name}` takes {takes} {element}");
            let mut error = skipped
                .iter()
                .fold(Error::new(ErrorKind::Argument, message), Error::note);
            error = table.irregularities().fold(error, Error::note);
            if let [rows, columns] = shape[..] {
                let (rows, columns) = (counted(rows, "row"), counted(columns, "column"));
                error = error.note(format!("it was read as text, with {rows} and {columns}"));
            }
            return Err(match shape[..] {
                [rows, 2] if is_right(rows as usize) => error.help(
                    "keep one column; if its commas are decimal marks, replace them with points",
                ),
                _ => error,
            });
        }
        Ok(DataFile {
            tensor: Tensor {
                element: Some(stored),
                shape,
                data: 0..data.len() as u64,
                ..Tensor::default()
            },
            stream: Box::new(Cursor::new(data)),
            skipped: skipped.map(|it| Diagnostic::new_note(it).coded(Code::SkippedText)),
        })
    }

    /// The index of the tensor that the user named, or that has the argument's name, or is alone.
    fn choose(self, names: &[String]) -> Result<usize> {
        let wanted = self.name.unwrap_or(&self.parameter.name);
        let only = (self.name.is_none() && names.len() == 1).then_some(0);
        if let Some(index) = names.iter().position(|it| it == wanted).or(only) {
            return Ok(index);
        }
        let path = self.path.display();
        let message = format!("`{path}` has no tensor named `{wanted}`");
        let error = Error::new(ErrorKind::Argument, message);
        Err(match names.first().filter(|it| !it.is_empty()) {
            None => error,
            Some(first) => error
                .note(format!("it has {}", names[..names.len().min(8)].join(", ")))
                .help(format!("choose one, as in `{path}:{first}`")),
        })
    }

    /// Reads a pipe or compressed data into memory, as far as a file that fits could go.
    fn buffer(self, source: impl Read) -> Result<Box<dyn Stream>> {
        let limit = self.text_limit().saturating_add(MAX_HEADER_BYTES);
        let mut bytes = Vec::new();
        if self.check(source.take(limit).read_to_end(&mut bytes))? as u64 == limit {
            return Err(self.too_large());
        }
        Ok(Box::new(Cursor::new(bytes)))
    }

    /// No binary format takes more room than text may.
    fn text_limit(self) -> u64 {
        let numbers = (self.parameter.elements() as u64).saturating_mul(TEXT_BYTES_PER_NUMBER);
        numbers.saturating_add(TEXT_EXTRA_BYTES)
    }

    fn length(self, stream: &mut Box<dyn Stream>) -> Result<u64> {
        self.check(stream.seek(SeekFrom::End(0)))
    }

    fn check<T>(self, result: io::Result<T>) -> Result<T> {
        result.map_err(|cause| Error::io("read", self.path, cause))
    }

    fn too_large(self) -> Error {
        let (name, takes) = (&self.parameter.name, self.parameter.elements());
        self.unusable(format!(
            "it holds far more than the {takes} numbers that `{name}` takes"
        ))
    }

    fn bad_text(self, why: String) -> Error {
        (self.unusable(why)).help("give each cell one plain number, with no thousands separator")
    }

    fn unusable(self, why: impl Display) -> Error {
        let message = format!("cannot use `{}`: {why}", self.path.display());
        Error::new(ErrorKind::Invalid, message)
    }
}
