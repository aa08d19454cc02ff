//! The header of a safetensors file: a length, then JSON.

use safetensors::tensor::{Dtype, Metadata, TensorInfo};

use super::{Described, Tensor};
use crate::signature::ElementType;

const LENGTH_BYTES: usize = 8;
const TYPES: [(Dtype, ElementType); 12] = [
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
];

pub(super) fn header_bytes(start: &[u8]) -> Option<u64> {
    let (length, [b'{', ..]) = start.split_first_chunk()? else {
        return None;
    };
    u64::from_le_bytes(*length).checked_add(LENGTH_BYTES as u64)
}

pub(super) fn parse(header: &[u8]) -> Result<Vec<Tensor>, String> {
    let json = header.get(LENGTH_BYTES..).unwrap_or_default();
    let metadata: Metadata = serde_json::from_slice(json).map_err(|cause| cause.to_string())?;
    let in_file = |offset: usize| (offset as u64).saturating_add(header.len() as u64);
    let tensor = |name: String| {
        let info = metadata.info(&name)?;
        let known = TYPES.iter().find(|&&(dtype, _)| dtype == info.dtype);
        Some(Tensor {
            name,
            element: known.map(|&(_, element)| element),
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

pub(super) fn header(tensors: &[Described<'_>]) -> Vec<u8> {
    let mut end = 0;
    let entry = |tensor: &Described<'_>| {
        let found = TYPES.iter().find(|&&(_, it)| it == tensor.element);
        let shape: Vec<_> = tensor.shape.iter().map(|&it| it as usize).collect();
        let start = end;
        end += shape.iter().product::<usize>() * tensor.element.size();
        let info = TensorInfo {
            dtype: found.expect("every type is in the table").0,
            shape,
            data_offsets: (start, end),
        };
        (tensor.name.to_owned(), info)
    };
    let metadata = Metadata::new(None, tensors.iter().map(entry).collect());
    let metadata = metadata.expect("the tensors lie one after another");
    let mut json = serde_json::to_vec(&metadata).expect("the keys are strings");
    json.resize(json.len().next_multiple_of(LENGTH_BYTES), b' ');
    [&(json.len() as u64).to_le_bytes()[..], &json].concat()
}
