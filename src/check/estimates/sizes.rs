//! The sizes that types have on a core.

use std::path::Path;

use gimli::constants as dw;

use crate::check::debug_info::{Entry, MAX_DEPTH, Unit, number};

const POINTER_BYTES: u64 = 4;
/// The simulator's types of this size and more are vectors, accumulators, or made of them.
const SMALLEST_VECTOR_BYTES: u64 = 16;

/// Without padding.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Size {
    pub bytes: u64,
    /// How many of them are in vectors and accumulators.
    pub in_vectors: u64,
    pub is_constant: bool,
}

impl Size {
    fn plain(bytes: u64) -> Self {
        Self {
            bytes,
            ..Self::default()
        }
    }

    fn times(self, count: u64) -> Self {
        Self {
            bytes: self.bytes.saturating_mul(count),
            in_vectors: self.in_vectors.saturating_mul(count),
            ..self
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Types<'u, 'a> {
    pub unit: Unit<'u, 'a>,
    pub is_foreign: fn(&Path) -> bool,
}

impl<'a> Types<'_, 'a> {
    /// Of the type that an entry has, or is made from. `None` for an array of variable length.
    pub fn size_of(&self, entry: &Entry<'a>, depth: usize) -> Option<Size> {
        let ty = &self.unit.follow(entry, dw::DW_AT_type)?;
        let inner =
            |entry: &Entry<'a>| (depth < MAX_DEPTH).then(|| self.size_of(entry, depth + 1))?;
        let on_the_host = number(ty, dw::DW_AT_byte_size);
        match ty.tag() {
            dw::DW_TAG_pointer_type | dw::DW_TAG_reference_type => Some(Size::plain(POINTER_BYTES)),
            dw::DW_TAG_const_type => inner(ty).map(|size| Size {
                is_constant: true,
                ..size
            }),
            dw::DW_TAG_array_type => {
                let count = |dimension| {
                    let last = number(dimension, dw::DW_AT_upper_bound);
                    number(dimension, dw::DW_AT_count).or_else(|| last?.checked_add(1))
                };
                let dimensions = self.unit.children(ty)?;
                (dimensions.iter()).try_fold(inner(ty)?, |size, it| Some(size.times(count(it)?)))
            }
            dw::DW_TAG_structure_type | dw::DW_TAG_class_type | dw::DW_TAG_union_type => {
                let bytes = on_the_host?;
                let parts = self.unit.children(ty)?;
                let members = parts.iter().filter(|it| is_member(it));
                let mut sum = Size::default();
                for member in members.filter_map(inner) {
                    sum.bytes = sum.bytes.saturating_add(member.bytes).min(bytes);
                    sum.in_vectors = sum.in_vectors.saturating_add(member.in_vectors).min(bytes);
                }
                if bytes >= SMALLEST_VECTOR_BYTES && self.is_the_simulators(ty) {
                    sum.in_vectors = sum.bytes;
                }
                Some(sum)
            }
            _ => on_the_host.map(Size::plain).or_else(|| inner(ty)),
        }
    }

    fn is_the_simulators(&self, ty: &Entry<'a>) -> bool {
        let is_foreign = (self.unit.origin(ty)).is_some_and(|it| (self.is_foreign)(&it.0));
        is_foreign && !(self.unit.name(ty)).is_some_and(|it| it.starts_with("array<"))
    }
}

/// Whether a part of a class takes room in each of its objects.
fn is_member(part: &Entry<'_>) -> bool {
    matches!(part.tag(), dw::DW_TAG_member | dw::DW_TAG_inheritance)
        && part.attr_value(dw::DW_AT_declaration).is_none()
}
