//! Tensor files: NumPy's `.npy` and `.npz`, safetensors, text, and raw little-endian bytes.
//!
//! Headers are read apart from data, so that a large tensor can go straight into its buffer.

mod npy;
pub(crate) mod npz;
mod safetensors;
pub(crate) mod text;

use std::io::{self, Read, Seek, Write};
use std::ops::Range;
use std::path::Path;

use super::Number;
use crate::arch::ElementType;

/// How many bytes [`Container::sniff`] needs.
const SNIFF_BYTES: u64 = 12;
/// The limit that the safetensors format sets.
pub(crate) const MAX_HEADER_BYTES: u64 = 100_000_000;

/// A kind of file that begins with a header which describes its tensors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Container {
    Npy,
    Safetensors,
}

/// What a header says of one tensor.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Tensor {
    pub name: String,
    /// `None` for raw bytes, and for a type that no design has.
    pub element: Option<ElementType>,
    /// As the file spells it. Empty for raw bytes.
    pub type_name: String,
    pub shape: Vec<u64>,
    /// Where in the file it is.
    pub data: Range<u64>,
    pub big_endian: bool,
    pub column_major: bool,
}

/// A tensor that is to be written.
#[derive(Clone, Debug)]
pub(crate) struct Array<'a> {
    pub name: &'a str,
    pub element: ElementType,
    pub shape: Vec<u64>,
    pub data: &'a [u8],
}

/// What a file's extension asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FileFormat {
    Npy,
    Npz,
    Safetensors,
    Text { delimiter: u8 },
    Raw,
}

impl FileFormat {
    pub fn of(path: &Path) -> Self {
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        match extension.as_encoded_bytes() {
            b"npy" => Self::Npy,
            b"npz" => Self::Npz,
            b"safetensors" => Self::Safetensors,
            b"csv" => Self::Text { delimiter: b',' },
            b"tsv" => Self::Text { delimiter: b'\t' },
            b"txt" => Self::Text { delimiter: b' ' },
            _ => Self::Raw,
        }
    }

    /// Whether such a file holds several tensors, by name.
    pub fn holds_several(self) -> bool {
        matches!(self, Self::Npz | Self::Safetensors)
    }

    /// Fails if [`Self::write`] could not keep the tensors of `earlier`.
    pub fn check_earlier(self, mut earlier: impl Read + Seek) -> io::Result<()> {
        match self {
            Self::Npz => npz::Archive::open(earlier).map(drop),
            Self::Safetensors => safetensors::read_header(&mut earlier).map(drop),
            _ => Ok(()),
        }
    }

    /// Writes one array or, if the format holds several, any number and the others of `earlier`.
    pub fn write(
        self,
        out: &mut dyn Write,
        arrays: &[Array<'_>],
        earlier: Option<impl Read + Seek>,
    ) -> io::Result<()> {
        match self {
            Self::Npy => npy::write(out, &arrays[0]),
            Self::Npz => npz::write(out, arrays, earlier),
            Self::Safetensors => safetensors::write(out, arrays, earlier),
            Self::Text { delimiter } => text::write(out, &arrays[0], delimiter),
            Self::Raw => out.write_all(arrays[0].data),
        }
    }
}

/// The first `bytes` of a file, or all of a shorter one.
pub(crate) fn read_start(file: &mut (impl Read + Seek), bytes: u64) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    file.rewind()?;
    file.take(bytes).read_to_end(&mut start)?;
    Ok(start)
}

impl Container {
    /// As [`Self::sniff`], for a file.
    pub fn of(file: &mut (impl Read + Seek)) -> io::Result<Option<(Self, u64)>> {
        Ok(Self::sniff(&read_start(file, SNIFF_BYTES)?))
    }

    /// The kind that a file seems to be from its first bytes, and the length of its header.
    pub fn sniff(start: &[u8]) -> Option<(Self, u64)> {
        let npy = npy::header_text(start).map(|text| (Self::Npy, text.end));
        let found = npy.or_else(|| Some((Self::Safetensors, safetensors::header_bytes(start)?)));
        found.filter(|&(_, bytes)| bytes <= MAX_HEADER_BYTES)
    }

    /// Reads a whole header, or says what is wrong with it.
    pub fn parse(self, header: &[u8]) -> Result<Vec<Tensor>, String> {
        match self {
            Self::Npy => npy::parse(header).map(|tensor| vec![tensor]),
            Self::Safetensors => safetensors::parse(header),
        }
    }
}

impl Tensor {
    pub fn bytes(&self) -> u64 {
        self.data.end - self.data.start
    }

    /// Whether its data is little-endian and row-major.
    pub fn is_plain(&self) -> bool {
        !self.big_endian && !self.column_major
    }

    /// Its data, made little-endian and row-major.
    pub fn made_plain(&self, mut data: Vec<u8>) -> Vec<u8> {
        let elements = self.shape.iter().product::<u64>() as usize;
        let Some(size @ 1..) = data.len().checked_div(elements) else {
            return data;
        };
        if self.big_endian {
            data.chunks_exact_mut(size).for_each(<[u8]>::reverse);
        }
        if !self.column_major {
            return data;
        }
        let stored_at = |mut index: usize| {
            let innermost_first = self.shape.iter().rev().map(|&it| it as usize);
            innermost_first.fold(0, |stored, length| {
                let coordinate = index % length;
                index /= length;
                stored * length + coordinate
            })
        };
        let element = |index| &data[stored_at(index) * size..][..size];
        (0..elements).flat_map(element).copied().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The header of a file with one array.
    fn written(container: Container, element: ElementType, shape: &[u64]) -> Vec<u8> {
        let array = Array {
            name: "c",
            element,
            shape: shape.into(),
            data: &vec![0; shape.iter().product::<u64>() as usize * element.size()],
        };
        let format = match container {
            Container::Npy => FileFormat::Npy,
            Container::Safetensors => FileFormat::Safetensors,
        };
        let (mut file, size) = (Vec::new(), array.data.len());
        format
            .write(&mut file, &[array], None::<io::Empty>)
            .unwrap();
        file.truncate(file.len() - size);
        file
    }

    #[test]
    fn what_is_written_is_read_back() {
        for container in [Container::Npy, Container::Safetensors] {
            for shape in [&[6][..], &[2, 3], &[1, 3, 2]] {
                let element = ElementType::I16;
                let header = written(container, element, shape);
                let start = header.len() as u64;
                assert_eq!(Container::sniff(&header), Some((container, start)));
                let tensor = container.parse(&header).unwrap().remove(0);
                assert_eq!((tensor.element, &*tensor.shape), (Some(element), shape));
                assert_eq!(tensor.data, start..start + 12);
            }
        }
    }

    #[test]
    fn a_damaged_header_never_panics() {
        let mut random = fastrand::Rng::with_seed(1);
        for container in [Container::Npy, Container::Safetensors] {
            let intact = written(container, ElementType::F32, &[20, 30]);
            let refused = (0..2000).filter(|_| {
                let mut header = intact.clone();
                header[random.usize(..intact.len())] = random.u8(..);
                header.truncate(random.usize(..intact.len() * 4));
                container.parse(&header).is_err()
            });
            assert!(refused.count() > 500);
        }
    }

    #[test]
    fn columns_become_rows_and_bytes_are_swapped() {
        let tensor = Tensor {
            shape: vec![2, 3],
            big_endian: true,
            column_major: true,
            ..Tensor::default()
        };
        let plain = tensor.made_plain(vec![0, 1, 0, 4, 0, 2, 0, 5, 0, 3, 0, 6]);
        assert_eq!(plain, [1, 0, 2, 0, 3, 0, 4, 0, 5, 0, 6, 0]);
    }
}
