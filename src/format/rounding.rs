//! Doubles to narrower floats. `half`'s own conversions drop low bits first, and so can round wrongly.

use half::{bf16, f16};

use crate::arch::ElementType;

/// The bits of the nearest element. `None` for an integer type.
#[inline]
pub(crate) fn nearest_float(element: ElementType, value: f64) -> Option<u64> {
    Some(match element {
        ElementType::Bf16 => nearest_bf16(value).into(),
        ElementType::F16 => nearest_f16(value).into(),
        ElementType::F32 => (value as f32).to_bits().into(),
        ElementType::F64 => value.to_bits(),
        _ => return None,
    })
}

#[inline]
pub(crate) fn nearest_bf16(value: f64) -> u16 {
    bf16::from_f32(odd_f32(value)).to_bits()
}

#[inline]
pub(crate) fn nearest_f16(value: f64) -> u16 {
    f16::from_f32(odd_f32(value)).to_bits()
}

/// The odd one of the two neighbours, if it is inexact. That is never a tie for a narrower type.
#[inline]
fn odd_f32(value: f64) -> f32 {
    let near = value as f32;
    match value.partial_cmp(&near.into()) {
        _ if near.to_bits() % 2 == 1 => near,
        Some(std::cmp::Ordering::Greater) => near.next_up(),
        Some(std::cmp::Ordering::Less) => near.next_down(),
        _ => near,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Tries the tie above each finite number, and the doubles on either side of it.
    fn rounds_to_nearest(round: fn(f64) -> u16, value: fn(u16) -> f64) {
        for low in (0..).take_while(|low| value(low + 1).is_finite()) {
            let tie = value(low).midpoint(value(low + 1));
            let rounded = [tie.next_down(), tie, tie.next_up()].map(round);
            assert_eq!(rounded, [low, low.next_multiple_of(2), low + 1]);
            assert_eq!(round(-tie.next_up()), 0x8000 | (low + 1));
        }
        assert_eq!(value(round(f64::MAX)), f64::INFINITY);
        assert!(value(round(f64::NAN)).is_nan());
    }

    #[test]
    fn every_tie_and_near_tie_goes_the_right_way() {
        rounds_to_nearest(nearest_bf16, |bits| bf16::from_bits(bits).to_f64());
        rounds_to_nearest(nearest_f16, |bits| f16::from_bits(bits).to_f64());
    }
}
