//! One element of a tensor, whatever its type.

use std::fmt;

use half::f16;
use serde::{Serialize, Serializer};

use crate::arch::ElementType;
use crate::format::rounding::nearest_float;

/// The bits of an element, with their type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Number {
    element: ElementType,
    /// Zero-extended.
    bits: u64,
}

impl Number {
    /// The elements of little-endian `bytes`.
    #[inline]
    pub fn all(element: ElementType, bytes: &[u8]) -> impl Iterator<Item = Self> {
        bytes.chunks_exact(element.size()).map(move |bytes| {
            let bits = match *bytes {
                [a] => a.into(),
                [a, b] => u16::from_le_bytes([a, b]).into(),
                [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
                _ => u64::from_le_bytes(bytes.try_into().unwrap_or_default()),
            };
            Self { element, bits }
        })
    }

    /// `None` if `element` cannot hold it.
    #[inline]
    pub fn from_integer(element: ElementType, value: i128) -> Option<Self> {
        if element.is_float() {
            return Self::from_float(element, value as f64);
        }
        let bits = (value & ((1 << (element.size() * 8)) - 1)) as u64;
        Some(Self { element, bits }).filter(|number| number.rank() == value)
    }

    /// Rounds to nearest. `None` if `element` is an integer type, or `value` overflows it.
    #[inline]
    pub fn from_float(element: ElementType, value: f64) -> Option<Self> {
        let bits = nearest_float(element, value)?;
        Some(Self { element, bits }).filter(|it| it.value().is_finite() || !value.is_finite())
    }

    /// Reads `12`, `-0x1f` or, for a float, `1.5e3`. Hexadecimal may set the sign bit.
    pub fn parse(element: ElementType, text: &str) -> Option<Self> {
        if element.is_float() {
            return Self::from_float(element, parse_float(text)?);
        }
        let value = parse_integer(&text.replace('_', ""))?;
        let is_pattern =
            text.to_lowercase().starts_with("0x") && value >> (element.size() * 8) == 0;
        let bits = value as u64;
        Self::from_integer(element, value).or(is_pattern.then_some(Self { element, bits }))
    }

    /// The same value in another type, if that has it or a float near it.
    #[inline]
    pub fn to(self, element: ElementType) -> Option<Self> {
        match self.element.is_float() {
            true => Self::from_float(element, self.value()),
            false => Self::from_integer(element, self.rank()),
        }
    }

    pub fn from_bits(element: ElementType, bits: u64) -> Self {
        Self { element, bits }
    }

    pub fn element(self) -> ElementType {
        self.element
    }

    pub fn bits(self) -> u64 {
        self.bits
    }

    /// Writes it to `bytes`, which has its size.
    #[inline]
    #[cfg(feature = "cli")]
    pub fn store(self, bytes: &mut [u8]) {
        for (byte, value) in bytes.iter_mut().zip(self.bits.to_le_bytes()) {
            *byte = value;
        }
    }

    #[inline]
    pub fn value(self) -> f64 {
        match self.element {
            ElementType::Bf16 => f32::from_bits((self.bits as u32) << 16).into(),
            ElementType::F16 => f16::from_bits(self.bits as u16).into(),
            ElementType::F32 => f32::from_bits(self.bits as u32).into(),
            ElementType::F64 => f64::from_bits(self.bits),
            ElementType::U64 => self.bits as f64,
            _ => self.rank() as i64 as f64,
        }
    }

    /// Its place among the values of its type: an integer itself, or a float's ULPs from zero.
    #[inline]
    pub fn rank(self) -> i128 {
        use ElementType::{U8, U16, U32, U64};
        let (bits, sign) = (i128::from(self.bits), 1 << (self.element.size() * 8 - 1));
        match self.element {
            U8 | U16 | U32 | U64 => bits,
            _ if bits < sign => bits,
            float if float.is_float() => sign - bits,
            _ => bits - 2 * sign,
        }
    }
}

/// Reads decimal or hexadecimal.
pub(crate) fn parse_integer(text: &str) -> Option<i128> {
    match text.split_once("0x").or_else(|| text.split_once("0X")) {
        Some((sign @ ("" | "-"), digits)) => {
            i128::from_str_radix(&[sign, digits].concat(), 16).ok()
        }
        _ => text.parse().ok(),
    }
}

/// Takes `inf` and `nan`, but no digits that overflow.
pub(super) fn parse_float(text: &str) -> Option<f64> {
    let has_digit = || text.contains(|c: char| c.is_ascii_digit());
    (text.parse().ok()).filter(|value: &f64| value.is_finite() || !has_digit())
}

/// With three significant digits, and more if fewer would round away a tenth.
pub(crate) fn rounded(value: f64) -> String {
    match value.abs() {
        10.0..1e15 => format!("{value:.1}"),
        _ => format!("{:?}", format!("{value:.2e}").parse().unwrap_or(value)),
    }
}

/// With no more digits than tell it from its neighbours.
impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.element.is_float() {
            return self.rank().fmt(f);
        }
        let value = self.value();
        let rounded = |digits: usize| format!("{value:.digits$e}").parse::<f64>().ok();
        let is_same = |short: &f64| Self::from_float(self.element, *short) == Some(*self);
        let shortest = (0..17).filter_map(rounded).find(is_same);
        f.pad(&format!("{:?}", shortest.unwrap_or(value)))
    }
}

/// A JSON number, or a string for what JSON lacks.
impl Serialize for Number {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.value() {
            _ if !self.element.is_float() => serializer.serialize_i128(self.rank()),
            value if value.is_finite() => serializer.serialize_f64(value),
            _ => serializer.collect_str(self),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use ElementType::{Bf16, F32, I8, I64, U8};

    fn shown(element: ElementType, text: &str) -> Option<String> {
        Number::parse(element, text).map(|it| it.to_string())
    }

    #[test]
    fn a_value_must_fit_its_type() {
        assert_eq!(shown(I8, "0xff").unwrap(), "-1");
        assert_eq!(shown(I8, "-0x80").unwrap(), "-128");
        assert_eq!([shown(U8, "-1"), shown(F32, "1e39")], [None, None]);
        assert_eq!(
            shown(I64, "9_223_372_036_854_775_807").unwrap(),
            i64::MAX.to_string()
        );
        for text in ["128", "0x100", "-129", "1.0", ""] {
            assert_eq!(shown(I8, text), None, "{text}");
        }
    }

    #[test]
    fn floats_print_shortly() {
        assert_eq!(shown(Bf16, "0.1").unwrap(), "0.1");
        assert_eq!(shown(Bf16, "3.14159").unwrap(), "3.14");
        assert_eq!(shown(F32, "-1e30").unwrap(), "-1e30");
    }

    #[test]
    fn neighbouring_floats_are_one_rank_apart_even_at_zero() {
        let bytes = [0x01, 0x80, 0x00, 0x80, 0x00, 0x00, 0x01, 0x00];
        let ranks: Vec<_> = Number::all(Bf16, &bytes).map(Number::rank).collect();
        assert_eq!(ranks, [-1, 0, 0, 1]);
    }
}
