//! Typed constants, as their bits.

use super::{Bracket, Cursor, Kind, Scalar};
use crate::diagnostic::Result;
use crate::format::rounding::{nearest_bf16, nearest_f16};

impl Cursor<'_> {
    /// A number of the given type: a sign-extended integer, or the bits of a float.
    pub fn constant(&mut self, scalar: Scalar) -> Result<u64> {
        let text = self.peek().map_or("", |node| node.text());
        if !scalar.is_float() {
            return Ok(scalar.wrap(self.integer()? as u64));
        }
        if text.starts_with("0x") {
            return Ok(self.integer()? as u64);
        }
        let value: f64 = text.parse().map_err(|_| self.expected("a number"))?;
        self.read_next();
        Ok(scalar.nearest_float(value))
    }
}

impl Scalar {
    /// The bits of the nearest value of this float type.
    pub fn nearest_float(self, value: f64) -> u64 {
        match self {
            Self::Bf16 => nearest_bf16(value).into(),
            Self::F16 => nearest_f16(value).into(),
            Self::F32 => (value as f32).to_bits().into(),
            _ => value.to_bits(),
        }
    }
}

/// Reads `dense<...>` into the little-endian bytes of `count` elements, or of one that stands for all.
pub(crate) fn dense(cursor: &mut Cursor<'_>, element: Scalar, count: usize) -> Result<Vec<u8>> {
    let start = cursor.clone();
    cursor.expect("dense")?;
    let mut inside = cursor.group(Bracket::Angle)?;
    let width = element.bits().div_ceil(8) as usize;
    let mut bytes = Vec::new();
    if inside.at(Kind::String) {
        let text = inside.string()?;
        let pairs = text.trim_start_matches("0x").as_bytes().as_chunks().0;
        let decoded: Option<_> = pairs
            .iter()
            .copied()
            .map(super::literal::hex_byte)
            .collect();
        bytes = decoded.ok_or_else(|| start.error("expected hexadecimal digits"))?;
    } else if width <= 8 {
        flatten(inside, element, &mut |bits| {
            bytes.extend(&bits.to_le_bytes()[..width])
        })?;
    }
    match bytes.len() {
        length if length == width * count || length == width => Ok(bytes),
        length => Err(start.error(format!("expected {count} values, found {}", length / width))),
    }
}

fn flatten(cursor: Cursor<'_>, element: Scalar, emit: &mut dyn FnMut(u64)) -> Result<()> {
    let item = |item: &mut Cursor<'_>| match item.optional_group(Bracket::Square) {
        Some(inner) => flatten(inner, element, emit),
        None => item.constant(element).map(&mut *emit),
    };
    cursor.list(item).map(drop)
}

#[cfg(test)]
mod tests {
    use super::super::tree::tests::tree;
    use super::*;

    #[test]
    fn dense_values_are_lists_splats_or_hex() {
        let i16 = Scalar::Int {
            bits: 16,
            unsigned: false,
        };
        let read = |text, element| dense(&mut tree(text).root(), element, 2).ok();
        assert_eq!(read("dense<[[1], [-2]]>", i16), Some(vec![1, 0, 254, 255]));
        assert_eq!(read("dense<1.0>", Scalar::Bf16), Some(vec![0x80, 0x3f]));
        assert_eq!(read("dense<\"0x01020304\">", i16), Some(vec![1, 2, 3, 4]));
        assert_eq!(read("dense<[1, 2, 3]>", i16), None);
    }

    #[test]
    fn escapes_are_resolved() {
        assert_eq!(
            crate::mlir::literal::unquote(r#""caf\C3\A9 \"x\"\\""#),
            "café \"x\"\\"
        );
    }
}
