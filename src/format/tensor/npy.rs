//! The header of an `.npy` file: a magic string, a version, a length and a Python dictionary.

use std::io::{self, Write};
use std::ops::Range;

use super::{Array, Number, Tensor};
use crate::arch::ElementType;

const MAGIC: &[u8] = b"\x93NUMPY";
const DATA_ALIGNMENT: usize = 64;
const TYPES: [(&str, ElementType); 13] = [
    ("i1", ElementType::I8),
    ("u1", ElementType::U8),
    ("i2", ElementType::I16),
    ("u2", ElementType::U16),
    ("i4", ElementType::I32),
    ("u4", ElementType::U32),
    ("i8", ElementType::I64),
    ("u8", ElementType::U64),
    ("f2", ElementType::F16),
    ("f4", ElementType::F32),
    ("f8", ElementType::F64),
    ("b1", ElementType::U8),
    // How NumPy saves the bfloat16 of ml_dtypes.
    ("V2", ElementType::Bf16),
];

/// Where the dictionary is.
pub(super) fn header_text(start: &[u8]) -> Option<Range<u64>> {
    let (at, length) = match *start.strip_prefix(MAGIC)? {
        [1, _, a, b, ..] => (10, u16::from_le_bytes([a, b]).into()),
        [2 | 3, _, a, b, c, d, ..] => (12, u32::from_le_bytes([a, b, c, d])),
        _ => return None,
    };
    Some(at..at + u64::from(length))
}

pub(super) fn parse(header: &[u8]) -> Result<Tensor, String> {
    let text = header_text(header).and_then(|it| header.get(it.start as usize..it.end as usize));
    let text = String::from_utf8_lossy(text.ok_or("its header is cut short")?).replace('"', "'");
    let value = |key: &str| {
        let after = text.split_once(&format!("'{key}'"));
        let value = after.and_then(|(_, rest)| rest.trim_start().strip_prefix(':'));
        (value.map(str::trim_start)).ok_or_else(|| format!("its header has no `{key}`"))
    };

    let spelling = between(value("descr")?, '\'', '\'').ok_or("it holds records, not numbers")?;
    let code = spelling.trim_start_matches(['<', '>', '|', '=']);
    let known = TYPES.iter().find(|&&(name, _)| name == code);
    let (element, size) = match (known, code.strip_prefix('V').map(str::parse::<u64>)) {
        (Some(&(_, element)), _) => (Some(element), element.size() as u64),
        (None, Some(Ok(size))) => (None, size),
        // The float8_e5m2 of ml_dtypes.
        _ if code == "f1" => (None, 1),
        _ => return Err(format!("its type, {spelling:?}, is not one of a design's")),
    };
    let shape = shape(value("shape")?).ok_or("its shape is not a tuple of sizes")?;
    let start = header.len() as u64;
    let end = (shape.iter())
        .try_fold(size, |bytes, &length| bytes.checked_mul(length))
        .filter(|&bytes| bytes > 0)
        .and_then(|bytes| bytes.checked_add(start))
        .ok_or("its shape is empty, or impossibly large")?;
    Ok(Tensor {
        name: String::new(),
        element,
        type_name: spelling.to_owned(),
        shape,
        data: start..end,
        big_endian: spelling.starts_with('>'),
        column_major: value("fortran_order")?.starts_with("True"),
    })
}

fn shape(value: &str) -> Option<Vec<u64>> {
    let sizes = between(value, '(', ')')?.split(',').map(str::trim);
    let sizes = sizes.filter(|size| !size.is_empty());
    // Python 2 marked long integers.
    sizes
        .map(|it| it.trim_end_matches('L').parse().ok())
        .collect()
}

fn between(text: &str, open: char, close: char) -> Option<&str> {
    Some(text.strip_prefix(open)?.split_once(close)?.0)
}

/// NumPy has no bf16, so that is widened to `float32`.
pub(super) fn write(out: &mut dyn Write, array: &Array<'_>) -> io::Result<()> {
    if array.element != ElementType::Bf16 {
        out.write_all(&header(array.element, &array.shape))?;
        return out.write_all(array.data);
    }
    out.write_all(&header(ElementType::F32, &array.shape))?;
    array.data.chunks(1 << 16).try_for_each(|piece| {
        let widen = |number: Number| ((number.bits() as u32) << 16).to_le_bytes();
        out.write_all(&Vec::from_iter(
            Number::all(array.element, piece).flat_map(widen),
        ))
    })
}

fn header(element: ElementType, shape: &[u64]) -> Vec<u8> {
    let found = TYPES.iter().find(|&&(_, it)| it == element);
    let (code, _) = found.expect("every type is in the table");
    let order = if element.size() == 1 { '|' } else { '<' };
    let shape: String = shape.iter().map(|it| format!("{it}, ")).collect();
    let shape = shape.trim_end();
    let text =
        format!("{{'descr': '{order}{code}', 'fortran_order': False, 'shape': ({shape}), }}");

    let before = MAGIC.len() + 4;
    let length = (before + text.len() + 1).next_multiple_of(DATA_ALIGNMENT) - before;
    let padded = format!("{text:width$}\n", width = length - 1);
    [
        MAGIC,
        &[1, 0],
        &(length as u16).to_le_bytes(),
        padded.as_bytes(),
    ]
    .concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(text: &str) -> Result<Tensor, String> {
        let length = (text.len() as u32).to_le_bytes();
        parse(&[MAGIC, &[2, 0], &length, text.as_bytes()].concat())
    }

    #[test]
    fn keys_may_come_in_any_order_and_spelling() {
        let tensor = parsed(r#"{"shape":(2L,3L),"fortran_order" : True,"descr":">f4"}"#).unwrap();
        assert_eq!(
            (tensor.element, tensor.bytes()),
            (Some(ElementType::F32), 24)
        );
        assert!(tensor.big_endian && tensor.column_major);
    }

    #[test]
    fn objects_and_records_are_refused() {
        for descr in ["'|O'", "'<c8'", "[('a', '<i4')]"] {
            let text = format!("{{'descr': {descr}, 'fortran_order': False, 'shape': (2,)}}");
            assert!(parsed(&text).is_err(), "{descr}");
        }
    }
}
