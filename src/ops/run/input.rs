//! Reads the files of `--in` and `--expect`, a piece at a time.

use std::io::{Cursor, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::data_file::{self, DataFile, Stream, fits, is_undeclared};
use super::location::Location;
use crate::diagnostic::{Code, counted};
use crate::format::{Number, tensor::Tensor};
use crate::os::process::check_interrupt;
use crate::{Diagnostic, ElementType, Error, ErrorKind, Parameter, Result};

const PIECE_ELEMENTS: usize = 1 << 16;

/// A file that is known to fit an argument.
pub(super) struct Input {
    pub path: PathBuf,
    /// The type of its data after conversion: the argument's, or the file's if its bytes are kept.
    pub element: ElementType,
    /// The size of its data after conversion.
    pub bytes: usize,
    pub shape: Vec<u64>,
    pub findings: Vec<Diagnostic>,
    /// The type in the file, if that has to be converted.
    pub stored: ElementType,
    stream: Box<dyn Stream>,
    start: u64,
}

impl Input {
    pub fn open(location: &Location, parameter: &Parameter) -> Result<Self> {
        Self::open_as(location, &location.path, parameter)
    }

    /// Messages call the file `path`.
    pub fn open_as(location: &Location, path: &Path, parameter: &Parameter) -> Result<Self> {
        let DataFile {
            stream,
            tensor,
            skipped,
        } = data_file::open(location, parameter)?;
        let (stored, element) =
            conversion(&tensor, parameter).ok_or_else(|| size_error(&tensor, path, parameter))?;

        let note = conversion_note(&tensor, path, parameter, (stored, element));
        let mut input = Self {
            path: path.to_owned(),
            element,
            bytes: tensor.bytes() as usize / stored.size() * element.size(),
            shape: tensor.shape.clone(),
            findings: skipped.into_iter().chain(note).collect(),
            stored,
            stream,
            start: tensor.data.start,
        };
        if !tensor.is_plain() {
            let mut data = vec![0; tensor.bytes() as usize];
            input.read_at(0, &mut data)?;
            input.stream = Box::new(Cursor::new(tensor.made_plain(data)));
            input.start = 0;
        }
        Ok(input)
    }

    /// The type in the file, if that is a float which the argument's cannot always hold.
    pub fn rounded_from(&self) -> Option<ElementType> {
        let is_lossy = self.stored != self.element && self.stored.size() >= self.element.size();
        (self.stored.is_float() && is_lossy).then_some(self.stored)
    }

    /// Gives `take` each piece of the data in turn, as it is stored, with the range of bytes that
    /// it stands for in the argument.
    pub fn read(&mut self, mut take: impl FnMut(Range<usize>, &[u8]) -> Result<()>) -> Result<()> {
        let (from, to) = (self.stored.size(), self.element.size());
        let elements = self.bytes / to;
        let mut piece = Vec::new();
        for first in (0..elements).step_by(PIECE_ELEMENTS) {
            check_interrupt()?;
            let count = PIECE_ELEMENTS.min(elements - first);
            piece.resize(count * from, 0);
            self.read_at(first * from, &mut piece)?;
            take(first * to..(first + count) * to, &piece)?;
        }
        Ok(())
    }

    /// Converts the data into an argument's buffer.
    pub fn fill(&mut self, buffer: &mut [u8]) -> Result<()> {
        let (from, to, path) = (self.stored, self.element, self.path.clone());
        self.read(|range, piece| {
            if from == to {
                buffer[range].copy_from_slice(piece);
                return Ok(());
            }
            let first = range.start / to.size();
            let places = buffer[range].chunks_exact_mut(to.size());
            for (index, (number, place)) in (first..).zip(Number::all(from, piece).zip(places)) {
                let refuse = || {
                    let file = path.display();
                    let message =
                        format!("element {index} of `{file}`, {number}, does not fit {to}");
                    Error::new(ErrorKind::Argument, message).help(
                        "scale or clip the data, or save it in the type that the kernel takes",
                    )
                };
                number.to(to).ok_or_else(refuse)?.store(place);
            }
            Ok(())
        })
    }

    fn read_at(&mut self, offset: usize, bytes: &mut [u8]) -> Result<()> {
        (self
            .stream
            .seek(SeekFrom::Start(self.start + offset as u64)))
        .and_then(|_| self.stream.read_exact(bytes))
        .map_err(|cause| Error::io("read", &self.path, cause))
    }
}

/// Whether its integers are MLIR's plain ones, such as `i8`, to which a file may give either sign.
fn is_signless(parameter: &Parameter) -> bool {
    !parameter.declared_type.contains("ui") && !parameter.declared_type.contains("si")
}

/// The types to convert a tensor from and to. `None` if it does not suit the argument.
fn conversion(tensor: &Tensor, parameter: &Parameter) -> Option<(ElementType, ElementType)> {
    let (wanted, bytes) = (parameter.element, tensor.bytes());
    let Some(stored) = tensor.element else {
        // Designs declare bytes or words for the types that they lack, never floats.
        let is_opaque = tensor.type_name.is_empty() || !wanted.is_float();
        return (is_opaque && fits(bytes, parameter)).then_some((wanted, wanted));
    };
    let converted_bytes = (bytes / stored.size() as u64).saturating_mul(wanted.size() as u64);
    let same_count = fits(converted_bytes, parameter);
    match (stored.is_float(), wanted.is_float()) {
        _ if is_undeclared(parameter) => fits(bytes, parameter).then_some((stored, stored)),
        // NumPy has no bf16, so people keep its bits in integers.
        (false, true) if same_count && stored.size() == 2 && wanted == ElementType::Bf16 => {
            Some((wanted, wanted))
        }
        (false, false)
            if same_count && stored.size() == wanted.size() && is_signless(parameter) =>
        {
            Some((stored, stored))
        }
        (true, false) if same_count => None,
        _ if same_count => Some((stored, wanted)),
        _ if !fits(bytes, parameter) => None,
        (false, true) if stored.size() == 1 => Some((wanted, wanted)),
        // Designs often declare words or bytes, whatever their kernels make of them.
        (_, false) => Some((stored, stored)),
        (_, true) => None,
    }
}

fn conversion_note(
    tensor: &Tensor,
    path: &Path,
    parameter: &Parameter,
    (read_as, element): (ElementType, ElementType),
) -> Option<Diagnostic> {
    let (path, name, declared) = (path.display(), &parameter.name, &parameter.declared_type);
    let [given, wanted] = [&tensor.shape, &parameter.shape]
        .map(|shape| shape.iter().filter(|&&it| it != 1).collect::<Vec<_>>());
    let stored = tensor.element.unwrap_or(element);
    let is_resized = element.size() != parameter.element.size() && !is_undeclared(parameter);
    if is_resized || read_as != stored {
        let message = format!("`{path}` holds {stored}, whose bytes are taken for `{name}`");
        Some(
            Diagnostic::new_note(message)
                .coded(Code::ReinterpretedInput)
                .note(format!("`{name}` is declared as {declared}")),
        )
    } else if given.len() > 1 && given != wanted && given.iter().rev().eq(&wanted) {
        let message = format!("`{path}` has the shape {given:?}, but `{name}` is {declared}");
        Some(
            Diagnostic::warning(message)
                .coded(Code::TransposedInput)
                .note("its elements are taken in order, not transposed"),
        )
    } else {
        None
    }
}

fn size_error(tensor: &Tensor, path: &Path, parameter: &Parameter) -> Error {
    let amount = |bytes: u64, element: Option<ElementType>| match element {
        Some(element) => format!(
            "{} {element} ({})",
            bytes / element.size() as u64,
            counted(bytes, "byte")
        ),
        None => counted(bytes, "byte"),
    };
    let message = format!(
        "`{}` holds {}, but `{}` takes {}",
        path.display(),
        amount(tensor.bytes(), tensor.element),
        parameter.name,
        amount(parameter.bytes, Some(parameter.element)),
    );
    let mut error = Error::new(ErrorKind::Argument, message);
    if !is_undeclared(parameter) {
        error = error.note(format!("it is declared as {}", parameter.declared_type));
    }
    if let Some(extent) = parameter.extent {
        error = error.note(format!(
            "the design's transfers reach {}",
            counted(extent, "byte")
        ));
    }
    match tensor.element {
        None if tensor.type_name.is_empty() => error
            .note("the file is not .npy, .npz, safetensors or text, so it was read as raw bytes"),
        None => error
            .note(format!(
                "its type is `{}`, such as an 8-bit float, which is not converted",
                tensor.type_name
            ))
            .help(format!("convert it to {}", parameter.element)),
        Some(_) if fits(tensor.bytes(), parameter) => {
            error.help("convert it, or save it as raw bytes to pass its bits as they are")
        }
        Some(stored) if stored.is_float() && !parameter.element.is_float() => error.help(format!(
            "floats are never turned into integers: convert it to {}",
            parameter.element
        )),
        Some(_) => error,
    }
}
