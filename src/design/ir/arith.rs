//! Scalar arithmetic, on the bits that registers hold.

use std::cmp::Ordering;

use half::{bf16, f16};

use crate::mlir::Scalar;

/// The orderings for which a comparison holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Comparison {
    pub less: bool,
    pub equal: bool,
    pub greater: bool,
    /// For floats, whether it holds of a NaN. For integers, whether they count as unsigned.
    pub u: bool,
}

impl Comparison {
    pub const EQUAL: Self = Self::of([false, true, false], false);
    pub const LESS: Self = Self::of([true, false, false], false);

    const fn of([less, equal, greater]: [bool; 3], u: bool) -> Self {
        Self {
            less,
            equal,
            greater,
            u,
        }
    }

    /// From a predicate of `arith.cmpi` or `arith.cmpf`, such as `slt` or `une`.
    pub fn named(name: &str) -> Option<Self> {
        let orderings = match name {
            "true" | "ord" => [true; 3],
            "false" | "uno" => [false; 3],
            _ => match name.strip_prefix(['s', 'u', 'o']).unwrap_or(name) {
                "eq" => [false, true, false],
                "ne" => [true, false, true],
                "lt" => [true, false, false],
                "le" => [true, true, false],
                "gt" => [false, false, true],
                "ge" => [false, true, true],
                _ => return None,
            },
        };
        Some(Self::of(orderings, name == "true" || name.starts_with('u')))
    }

    fn holds(self, ordering: Option<Ordering>) -> u64 {
        let holds = match ordering {
            Some(Ordering::Less) => self.less,
            Some(Ordering::Equal) => self.equal,
            Some(Ordering::Greater) => self.greater,
            None => self.u,
        };
        // An `i1`, sign-extended like any integer.
        u64::from(holds).wrapping_neg()
    }
}

/// Each works on integers or on floats, as the type of its operands says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Binary {
    Add,
    Subtract,
    Multiply,
    Divide,
    DivideUnsigned,
    DivideUp,
    DivideUpUnsigned,
    DivideDown,
    Remainder,
    RemainderUnsigned,
    /// The remainder that is never negative.
    Modulo,
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
    ShiftRightUnsigned,
    /// Of floats, this passes a NaN on.
    Minimum,
    Maximum,
    /// Of floats, this prefers the operand that is a number.
    MinimumUnsigned,
    MaximumUnsigned,
    Compare(Comparison),
}

impl Binary {
    /// `None` for an integer division by zero.
    #[inline]
    pub fn apply(self, ty: Scalar, left: u64, right: u64) -> Option<u64> {
        if ty.is_float() {
            return Some(self.on_floats(ty, left, right));
        }
        let (a, b) = (left as i64, right as i64);
        let (ua, ub) = (zero_extend(ty, left), zero_extend(ty, right));
        let divide_down = |a: i64| {
            Some(i128::from(a * b.signum()).checked_div_euclid(b.unsigned_abs().into())? as i64)
        };
        let result = match self {
            Self::Add => left.wrapping_add(right),
            Self::Subtract => left.wrapping_sub(right),
            Self::Multiply => left.wrapping_mul(right),
            Self::Divide => i128::from(a).checked_div(b.into())? as u64,
            Self::DivideUnsigned => ua.checked_div(ub)?,
            Self::DivideUp => divide_down(-a.max(-i64::MAX))?.wrapping_neg() as u64,
            Self::DivideUpUnsigned => (ub != 0).then(|| ua.div_ceil(ub))?,
            Self::DivideDown => divide_down(a.max(-i64::MAX))? as u64,
            Self::Remainder => i128::from(a).checked_rem(b.into())? as u64,
            Self::RemainderUnsigned => ua.checked_rem(ub)?,
            Self::Modulo => i128::from(a).checked_rem_euclid(b.into())? as u64,
            Self::And => left & right,
            Self::Or => left | right,
            Self::Xor => left ^ right,
            Self::ShiftLeft => left.wrapping_shl(right as u32),
            Self::ShiftRight => a.wrapping_shr(right as u32) as u64,
            Self::ShiftRightUnsigned => ua.wrapping_shr(right as u32),
            Self::Minimum => a.min(b) as u64,
            Self::Maximum => a.max(b) as u64,
            Self::MinimumUnsigned => ua.min(ub),
            Self::MaximumUnsigned => ua.max(ub),
            Self::Compare(it) if it.u => return Some(it.holds(Some(ua.cmp(&ub)))),
            Self::Compare(it) => return Some(it.holds(Some(a.cmp(&b)))),
        };
        Some(ty.wrap(result))
    }

    fn on_floats(self, ty: Scalar, left: u64, right: u64) -> u64 {
        let (a, b) = (decode(ty, left), decode(ty, right));
        let result = match self {
            Self::Add => a + b,
            Self::Subtract => a - b,
            Self::Multiply => a * b,
            Self::Divide => a / b,
            Self::Remainder => a % b,
            Self::Minimum | Self::Maximum if a.is_nan() || b.is_nan() => f64::NAN,
            Self::Minimum | Self::MinimumUnsigned => a.min(b),
            Self::Maximum | Self::MaximumUnsigned => a.max(b),
            Self::Compare(it) => return it.holds(a.partial_cmp(&b)),
            _ => f64::NAN,
        };
        encode(ty, result)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Conversion {
    /// Keeps the value, with integers on either side taken as signed.
    Signed,
    Unsigned,
    /// Keeps the bits.
    Reinterpret,
}

impl Conversion {
    pub fn apply(self, [from, to]: [Scalar; 2], bits: u64) -> u64 {
        let unsigned = zero_extend(from, bits);
        let result = match (self, from.is_float(), to.is_float()) {
            (Self::Reinterpret, ..) | (Self::Unsigned, false, false) => unsigned,
            (Self::Signed, false, false) => bits,
            (_, true, true) => encode(to, decode(from, bits)),
            (Self::Signed, false, true) => encode(to, bits as i64 as f64),
            (Self::Unsigned, false, true) => encode(to, unsigned as f64),
            (Self::Signed, true, false) => decode(from, bits) as i64 as u64,
            (Self::Unsigned, true, false) => decode(from, bits) as u64,
        };
        to.wrap(result)
    }
}

#[inline]
fn zero_extend(ty: Scalar, bits: u64) -> u64 {
    bits & u64::MAX >> 64_u32.saturating_sub(ty.bits())
}

fn decode(ty: Scalar, bits: u64) -> f64 {
    match ty {
        Scalar::Bf16 => bf16::from_bits(bits as u16).to_f64(),
        Scalar::F16 => f16::from_bits(bits as u16).to_f64(),
        Scalar::F32 => f32::from_bits(bits as u32).into(),
        _ => f64::from_bits(bits),
    }
}

fn encode(ty: Scalar, value: f64) -> u64 {
    match ty {
        Scalar::Bf16 => floor_to_bf16(value as f32).into(),
        _ => ty.nearest_float(value),
    }
}

/// A core narrows floats under its rounding mode, which starts as floor.
fn floor_to_bf16(value: f32) -> u16 {
    if value.is_nan() {
        return bf16::NAN.to_bits();
    }
    let is_inexact = value.to_bits() & 0xffff != 0;
    (value.to_bits() >> 16) as u16 + u16::from(is_inexact && value.is_sign_negative())
}

#[cfg(test)]
mod tests {
    use super::*;

    const I8: Scalar = Scalar::Int {
        bits: 8,
        unsigned: false,
    };

    #[test]
    fn integers_agree_with_rust_for_every_pair_of_bytes() {
        let ult = Binary::Compare(Comparison::named("ult").unwrap());
        for (a, b) in (i8::MIN..=i8::MAX).flat_map(|a| (i8::MIN..=i8::MAX).map(move |b| (a, b))) {
            let result = |it: Binary| it.apply(I8, a as u64, b as u64).map(|it| it as i64);
            let quotient = |round: fn(f64) -> f64| {
                (b != 0).then(|| round(f64::from(a) / f64::from(b)) as i64 as i8 as i64)
            };
            assert_eq!(result(Binary::Multiply), Some(a.wrapping_mul(b).into()));
            assert_eq!(result(Binary::Divide), quotient(f64::trunc));
            assert_eq!(result(Binary::DivideUp), quotient(f64::ceil));
            assert_eq!(result(Binary::DivideDown), quotient(f64::floor));
            let remainder = (a as u8).checked_rem(b as u8).map(|it| i64::from(it as i8));
            assert_eq!(result(Binary::RemainderUnsigned), remainder);
            assert_eq!(result(ult), Some(-i64::from((a as u8) < b as u8)));
        }
    }

    #[test]
    fn bf16_rounds_towards_minus_infinity() {
        let narrow = |value: f32| {
            let types = [Scalar::F32, Scalar::Bf16];
            bf16::from_bits(Conversion::Signed.apply(types, value.to_bits().into()) as u16).to_f32()
        };
        assert_eq!((narrow(257.9), narrow(-256.1)), (256.0, -258.0));
    }
}
