//! Reads the files of `--in` and `--expect`, a piece at a time.

use std::fs::File;
use std::io::{self, Cursor, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use crate::diagnostic::{Code, counted};
use crate::format::Kind;
use crate::format::tensor::{Container, MAX_HEADER_BYTES, Number, SNIFF_BYTES, Tensor};
use crate::{Diagnostic, ElementType, Error, ErrorKind, Parameter, Result};

const PIECE_ELEMENTS: usize = 1 << 16;

trait Stream: Read + Seek {}
impl<T: Read + Seek> Stream for T {}

/// A file that is known to fit an argument.
pub(super) struct Input {
    pub path: PathBuf,
    /// The type in which its data comes out. It may differ from the argument's, if the bytes do not.
    pub element: ElementType,
    /// How much data comes out.
    pub bytes: usize,
    pub remark: Option<Diagnostic>,
    /// The type in the file, if that has to be converted.
    stored: ElementType,
    stream: Box<dyn Stream>,
    start: u64,
}

impl Input {
    /// `given` may be `FILE:NAME`, to choose among a file's tensors.
    pub fn open(given: &Path, parameter: &Parameter) -> Result<Self> {
        let split = given.to_str().and_then(|text| text.rsplit_once(':'));
        let (path, name) = match split {
            Some((file, name)) if !given.exists() && Path::new(file).exists() => {
                (Path::new(file), Some(name))
            }
            _ => (given, None),
        };
        let unreadable = |cause| Error::io("read", path, cause);
        let mut stream = seekable(path, parameter).map_err(unreadable)?;
        let tensors = tensors(&mut *stream, path, parameter)?;
        let tensor = choose(tensors, path, name, parameter)?;
        let (stored, element) =
            fit(&tensor, parameter).ok_or_else(|| misfit(&tensor, path, parameter))?;

        let mut input = Self {
            path: path.to_owned(),
            element,
            bytes: tensor.bytes() as usize / stored.size() * element.size(),
            remark: remark(&tensor, path, parameter, (stored, element)),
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

    /// Gives `take` each piece of the data in turn, with its offset in bytes.
    pub fn read(&mut self, mut take: impl FnMut(usize, &[u8])) -> Result<()> {
        let (from, to) = (self.stored, self.element);
        let elements = self.bytes / to.size();
        let (mut piece, mut converted) = (Vec::new(), Vec::new());
        for first in (0..elements).step_by(PIECE_ELEMENTS) {
            let count = PIECE_ELEMENTS.min(elements - first);
            piece.resize(count * from.size(), 0);
            self.read_at(first * from.size(), &mut piece)?;
            if from == to {
                take(first * to.size(), &piece);
                continue;
            }
            converted.resize(count * to.size(), 0);
            let places = converted.chunks_exact_mut(to.size());
            for (index, (number, place)) in (first..).zip(Number::all(from, &piece).zip(places)) {
                let refuse = || {
                    let file = self.path.display();
                    let message =
                        format!("element {index} of `{file}`, {number}, does not fit {to}");
                    Error::new(ErrorKind::Argument, message)
                };
                number.to(to).ok_or_else(refuse)?.store(place);
            }
            take(first * to.size(), &converted);
        }
        Ok(())
    }

    fn read_at(&mut self, offset: usize, bytes: &mut [u8]) -> Result<()> {
        (self
            .stream
            .seek(SeekFrom::Start(self.start + offset as u64)))
        .and_then(|_| self.stream.read_exact(bytes))
        .map_err(|cause| Error::io("read", &self.path, cause))
    }
}

/// A pipe is read into memory, as far as a file that fits could go.
fn seekable(path: &Path, parameter: &Parameter) -> io::Result<Box<dyn Stream>> {
    let file = File::open(path)?;
    if file.metadata()?.is_file() {
        return Ok(Box::new(file));
    }
    let limit = (parameter.bytes.saturating_mul(8)).saturating_add(MAX_HEADER_BYTES);
    let mut bytes = Vec::new();
    if file.take(limit).read_to_end(&mut bytes)? as u64 == limit {
        return Err(io::Error::other(
            "it holds far more than the argument takes",
        ));
    }
    Ok(Box::new(Cursor::new(bytes)))
}

/// Goes by a file's content, not its name.
fn tensors(stream: &mut dyn Stream, path: &Path, parameter: &Parameter) -> Result<Vec<Tensor>> {
    let unreadable = |cause| Error::io("read", path, cause);
    let length = stream.seek(SeekFrom::End(0)).map_err(unreadable)?;
    let mut start = |bytes: u64| {
        let mut start = Vec::new();
        stream.rewind()?;
        (&mut *stream)
            .take(bytes)
            .read_to_end(&mut start)
            .map(|_| start)
    };
    let raw = vec![Tensor {
        data: 0..length,
        ..Tensor::default()
    }];
    if Kind::of(&start(length.min(256)).map_err(unreadable)?) == Kind::LfsPointer {
        return Err(Kind::LfsPointer.refusal(&format!("`{}`", path.display()), "data"));
    }
    let sniffed = Container::sniff(&start(SNIFF_BYTES as u64).map_err(unreadable)?);
    let Some((container, header_bytes)) = sniffed else {
        return Ok(raw);
    };
    let why = match container.parse(&start(header_bytes).map_err(unreadable)?) {
        Ok(tensors) if tensors.iter().all(|it| it.data.end <= length) => return Ok(tensors),
        Ok(_) => "it is shorter than its header says".to_owned(),
        // Raw numbers can begin as safetensors does.
        Err(_) if container == Container::Safetensors && fits(length, parameter) => return Ok(raw),
        Err(why) => why,
    };
    let message = format!("cannot use `{}`: {why}", path.display());
    Err(Error::new(ErrorKind::Invalid, message))
}

fn choose(
    mut tensors: Vec<Tensor>,
    path: &Path,
    name: Option<&str>,
    parameter: &Parameter,
) -> Result<Tensor> {
    let wanted = name.unwrap_or(&parameter.name);
    let only = (name.is_none() && tensors.len() == 1).then_some(0);
    if let Some(index) = tensors.iter().position(|it| it.name == wanted).or(only) {
        return Ok(tensors.swap_remove(index));
    }
    let path = path.display();
    let error = Error::new(
        ErrorKind::Argument,
        format!("`{path}` has no tensor named `{wanted}`"),
    );
    let names = tensors
        .iter()
        .map(|it| &*it.name)
        .filter(|it| !it.is_empty());
    Err(match &names.take(8).collect::<Vec<_>>()[..] {
        [] => error,
        names => error
            .note(format!("it has {}", names.join(", ")))
            .help(format!("choose one, as in `{path}:{}`", names[0])),
    })
}

/// As declared, or just as much as the transfers touch.
fn fits(bytes: u64, parameter: &Parameter) -> bool {
    let is_enough = is_undeclared(parameter) && bytes >= parameter.bytes;
    is_enough || bytes == parameter.bytes || Some(bytes) == parameter.extent
}

/// Whether it is known from control code alone, and so has neither a type nor a size.
fn is_undeclared(parameter: &Parameter) -> bool {
    parameter.declared_type.is_empty()
}

/// The type to read a tensor as, and the type to give it.
fn fit(tensor: &Tensor, parameter: &Parameter) -> Option<(ElementType, ElementType)> {
    let (wanted, bytes) = (parameter.element, tensor.bytes());
    let Some(stored) = tensor.element else {
        return fits(bytes, parameter).then_some((wanted, wanted));
    };
    let converted_bytes = (bytes / stored.size() as u64).saturating_mul(wanted.size() as u64);
    let same_count = fits(converted_bytes, parameter);
    match (stored.is_float(), wanted.is_float()) {
        _ if is_undeclared(parameter) => fits(bytes, parameter).then_some((stored, stored)),
        // NumPy has no bf16, so people keep its bits in integers.
        (false, true) if same_count && stored.size() == 2 && wanted == ElementType::Bf16 => {
            Some((wanted, wanted))
        }
        (false, false) if same_count && stored.size() == wanted.size() => Some((stored, stored)),
        (true, false) if same_count => None,
        _ if same_count => Some((stored, wanted)),
        _ if !fits(bytes, parameter) => None,
        (false, true) if stored.size() == 1 => Some((wanted, wanted)),
        // Designs often declare words or bytes, whatever their kernels make of them.
        (_, false) => Some((stored, stored)),
        (_, true) => None,
    }
}

fn remark(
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
            Diagnostic::remark(message)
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

fn misfit(tensor: &Tensor, path: &Path, parameter: &Parameter) -> Error {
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
        None => error.note("the file is neither .npy nor safetensors, so it was read as raw bytes"),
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
