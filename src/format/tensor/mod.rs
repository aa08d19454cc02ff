//! Tensor files: NumPy's `.npy`, safetensors, and raw little-endian bytes.
//!
//! Only headers are handled here, so that a large tensor can go straight between file and buffer.

mod npy;
mod number;
mod safetensors;

use std::ops::Range;
use std::path::Path;

pub(crate) use number::Number;

use crate::signature::ElementType;

/// How many bytes [`Container::sniff`] needs.
pub(crate) const SNIFF_BYTES: usize = 12;
/// That of safetensors.
pub(crate) const MAX_HEADER_BYTES: u64 = 100_000_000;

/// A kind of file that describes its tensors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Container {
    Npy,
    Safetensors,
}

/// What a header says of one tensor.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Tensor {
    pub name: String,
    /// `None` for plain bytes.
    pub element: Option<ElementType>,
    pub shape: Vec<u64>,
    /// Where in the file it is.
    pub data: Range<u64>,
    pub big_endian: bool,
    pub column_major: bool,
}

/// A tensor that is to be written.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Described<'a> {
    pub name: &'a str,
    pub element: ElementType,
    pub shape: &'a [u64],
}

impl Container {
    /// The kind that a file's name promises.
    pub fn named(path: &Path) -> Option<Self> {
        match &*path.extension()?.to_str()?.to_ascii_lowercase() {
            "npy" => Some(Self::Npy),
            "safetensors" => Some(Self::Safetensors),
            _ => None,
        }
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

    /// The type in which this kind of file holds `element`. NumPy has no bf16.
    pub fn stores(self, element: ElementType) -> ElementType {
        match (self, element) {
            (Self::Npy, ElementType::Bf16) => ElementType::F32,
            _ => element,
        }
    }

    /// What comes before the data of `tensors`. An `.npy` file takes just one.
    pub fn header(self, tensors: &[Described<'_>]) -> Vec<u8> {
        match self {
            Self::Npy => npy::header(tensors[0]),
            Self::Safetensors => safetensors::header(tensors),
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

    #[test]
    fn what_is_written_is_read_back() {
        for container in [Container::Npy, Container::Safetensors] {
            for shape in [&[6][..], &[2, 3], &[1, 3, 2]] {
                let (name, element) = ("c", ElementType::I16);
                let header = container.header(&[Described {
                    name,
                    element,
                    shape,
                }]);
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
        let (name, element, shape) = ("c", ElementType::F32, &[20, 30][..]);
        for container in [Container::Npy, Container::Safetensors] {
            let intact = container.header(&[Described {
                name,
                element,
                shape,
            }]);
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
