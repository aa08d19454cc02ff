//! A safetensors file: the length of its header, the header in JSON, and the data.

use std::cmp::Reverse;
use std::io::{self, Read, Seek, SeekFrom, Write};

use safetensors::tensor::{Dtype, Metadata, TensorInfo};

use super::{Array, Container, Tensor, read_start};
use crate::arch::ElementType;

const LENGTH_BYTES: usize = 8;
const TYPES: [(Dtype, ElementType); 13] = [
    (Dtype::I8, ElementType::I8),
    (Dtype::U8, ElementType::U8),
    (Dtype::I16, ElementType::I16),
    (Dtype::U16, ElementType::U16),
    (Dtype::I32, ElementType::I32),
    (Dtype::U32, ElementType::U32),
    (Dtype::I64, ElementType::I64),
    (Dtype::U64, ElementType::U64),
    (Dtype::BF16, ElementType::Bf16),
    (Dtype::F16, ElementType::F16),
    (Dtype::F32, ElementType::F32),
    (Dtype::F64, ElementType::F64),
    (Dtype::BOOL, ElementType::U8),
];

pub(super) fn header_bytes(start: &[u8]) -> Option<u64> {
    let (length, [b'{', ..]) = start.split_first_chunk()? else {
        return None;
    };
    u64::from_le_bytes(*length).checked_add(LENGTH_BYTES as u64)
}

fn metadata(header: &[u8]) -> serde_json::Result<Metadata> {
    let json = header.get(LENGTH_BYTES..).unwrap_or_default();
    serde_json::from_slice(json)
}

pub(super) fn parse(header: &[u8]) -> Result<Vec<Tensor>, String> {
    let metadata = metadata(header).map_err(|cause| cause.to_string())?;
    let in_file = |offset: usize| (offset as u64).saturating_add(header.len() as u64);
    let tensor = |name: String| {
        let info = metadata.info(&name)?;
        let known = TYPES.iter().find(|&&(dtype, _)| dtype == info.dtype);
        Some(Tensor {
            name,
            element: known.map(|&(_, element)| element),
            type_name: info.dtype.to_string(),
            shape: info.shape.iter().map(|&it| it as u64).collect(),
            data: in_file(info.data_offsets.0)..in_file(info.data_offsets.1),
            ..Tensor::default()
        })
    };
    Ok(metadata
        .offset_keys()
        .into_iter()
        .filter_map(tensor)
        .collect())
}

/// The header of a whole file, and where its data starts.
pub(super) fn read_header(file: &mut (impl Read + Seek)) -> io::Result<(Metadata, u64)> {
    let Some((Container::Safetensors, start)) = Container::of(file)? else {
        return Err(io::Error::other("it is not a safetensors file"));
    };
    let metadata = metadata(&read_start(file, start)?)?;
    if file.seek(SeekFrom::End(0))? < start.saturating_add(metadata.data_len() as u64) {
        return Err(io::Error::other("it is shorter than its header says"));
    }
    Ok((metadata, start))
}

/// Where the data of a tensor that is being written comes from.
enum Data<'a> {
    New(&'a [u8]),
    /// This offset in the earlier file.
    Kept(u64),
}

/// Writes `arrays`, with the notes of `earlier` and the tensors that they do not replace.
pub(super) fn write(
    out: &mut dyn Write,
    arrays: &[Array<'_>],
    mut earlier: Option<impl Read + Seek>,
) -> io::Result<()> {
    let (mut tensors, mut notes) = (Vec::new(), None);
    if let Some((metadata, start)) = earlier.as_mut().map(read_header).transpose()? {
        for (name, info) in metadata.tensors() {
            if arrays.iter().all(|array| array.name != name) {
                let data = Data::Kept(start + info.data_offsets.0 as u64);
                tensors.push((name, info.clone(), data));
            }
        }
        notes.clone_from(metadata.metadata());
    }
    for array in arrays {
        let found = TYPES.iter().find(|&&(_, it)| it == array.element);
        let info = TensorInfo {
            dtype: found.expect("every type is in the table").0,
            shape: array.shape.iter().map(|&it| it as usize).collect(),
            data_offsets: (0, array.data.len()),
        };
        tensors.push((array.name.to_owned(), info, Data::New(array.data)));
    }
    // With the widest types first, every tensor is aligned.
    tensors.sort_by_cached_key(|(name, info, _)| (Reverse(info.dtype.bitsize()), name.clone()));
    let mut end = 0;
    for (_, TensorInfo { data_offsets, .. }, _) in &mut tensors {
        *data_offsets = (end, end + data_offsets.1 - data_offsets.0);
        end = data_offsets.1;
    }

    let entries = (tensors.iter()).map(|(name, info, _)| (name.clone(), info.clone()));
    let metadata = Metadata::new(notes, entries.collect()).map_err(io::Error::other)?;
    let mut json = serde_json::to_vec(&metadata)?;
    json.resize(json.len().next_multiple_of(LENGTH_BYTES), b' ');
    out.write_all(&(json.len() as u64).to_le_bytes())?;
    out.write_all(&json)?;
    for (_, TensorInfo { data_offsets, .. }, data) in tensors {
        match data {
            Data::New(bytes) => out.write_all(bytes)?,
            Data::Kept(offset) => {
                let file = earlier.as_mut().expect("it was kept from there");
                file.seek(SeekFrom::Start(offset))?;
                io::copy(
                    &mut file.take((data_offsets.1 - data_offsets.0) as u64),
                    out,
                )?;
            }
        }
    }
    Ok(())
}
