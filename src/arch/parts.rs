//! The parts of an array: locks, DMA channels, buffer descriptors and streams.

use std::collections::BTreeSet;
use std::hash::Hash;

use super::{DmaDirection, Packet, Pattern, WORD_BYTES};
use crate::diagnostic::Span;

/// Declares an index that cannot be mistaken for one of another kind.
macro_rules! index_type {
    ($(#[$meta:meta])* $name:ident) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub(crate) struct $name(pub u32);

        impl $name {
            /// Appends an item, and gives its index.
            #[allow(dead_code, reason = "not every list grows this way")]
            pub fn push<T>(list: &mut Vec<T>, item: T) -> Self {
                list.push(item);
                Self(list.len() as u32 - 1)
            }
        }

        impl<T> std::ops::Index<$name> for Vec<T> {
            type Output = T;

            #[inline]
            fn index(&self, index: $name) -> &T {
                &self[index.0 as usize]
            }
        }

        impl<T> std::ops::IndexMut<$name> for Vec<T> {
            #[inline]
            fn index_mut(&mut self, index: $name) -> &mut T {
                &mut self[index.0 as usize]
            }
        }
    };
}
pub(crate) use index_type;

index_type!(TileId);
index_type!(BufferId);
index_type!(LockId);

/// A buffer that DMAs, cores and kernels can address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Memory {
    /// An index into the buffers of the array.
    Tile(u32),
    /// An index into the host buffers of a run, which are the design's parameters.
    Host(u32),
}

#[derive(Clone, Debug)]
pub(crate) struct Lock {
    /// With its `@` or `%`.
    pub name: String,
    pub tile: TileId,
    pub id: Option<u8>,
    pub initial: i64,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
// As one byte, it makes the machine's copies of a `LockUse` stall the processor.
#[repr(u32)]
pub(crate) enum LockAction {
    /// Waits for at least the value, and takes it.
    Take,
    /// Waits for exactly the value, and leaves it.
    Match,
    Release,
}

impl LockAction {
    /// What an acquire does, and with which value. The hardware takes a negative one for "at least".
    pub fn of_acquire(value: i64) -> (Self, i64) {
        match value {
            ..0 => (Self::Take, -value),
            0.. => (Self::Match, value),
        }
    }
}

/// A DMA channel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Channel {
    pub tile: TileId,
    pub way: DmaDirection,
    pub index: u8,
}

impl Channel {
    pub fn port(self) -> Port {
        Port {
            tile: self.tile,
            bundle: Bundle::Dma,
            index: self.index,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Bundle {
    Dma,
    Core,
    Trace,
    /// A tile's control port.
    Control,
    /// Any that is not modelled.
    Other,
}

/// Where a stream starts or ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Port {
    pub tile: TileId,
    pub bundle: Bundle,
    pub index: u8,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Flow {
    pub source: Port,
    pub destination: Port,
    /// The id of the packets that it carries; `None` for a circuit, which carries everything.
    pub packet_id: Option<u8>,
    pub keeps_header: bool,
    pub span: Span,
}

impl Flow {
    /// The DMA channels at its ends.
    pub fn channels(&self) -> impl Iterator<Item = Channel> + use<> {
        let ends = [
            (self.source, DmaDirection::Mm2s),
            (self.destination, DmaDirection::S2mm),
        ]
        .into_iter();
        ends.filter_map(|(port, way)| {
            let (tile, index) = (port.tile, port.index);
            (port.bundle == Bundle::Dma).then_some(Channel { tile, way, index })
        })
    }
}

/// A place in a tile's table of descriptors.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Slot {
    pub tile: TileId,
    /// From [`Slot::UNNUMBERED`] on, it stands for an id that aiecc has yet to choose.
    pub number: u16,
}

impl Slot {
    pub const UNNUMBERED: u16 = 256;
    /// Far more than any tile has, so that the checks can say by how much a design is over.
    pub const MAX_UNNUMBERED: u16 = 4096;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct LockUse {
    pub lock: LockId,
    pub action: LockAction,
    pub value: i64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Descriptor {
    pub memory: Memory,
    /// In bytes.
    pub offset: u64,
    pub pattern: Pattern,
    pub acquire: Option<LockUse>,
    pub release: Option<LockUse>,
    pub packet: Option<Packet>,
    /// The number of a slot of the same tile.
    pub next: Option<u16>,
    /// For messages, which count as the design does.
    pub element_bits: u32,
    pub span: Span,
}

impl Descriptor {
    /// One that counts in words, with no locks, no packet and no successor.
    pub fn new(memory: Memory, offset: u64, pattern: Pattern, span: Span) -> Self {
        Self {
            memory,
            offset,
            pattern,
            acquire: None,
            release: None,
            packet: None,
            next: None,
            element_bits: 32,
            span,
        }
    }

    /// Whether it differs from another only in its place in the source.
    pub fn is_equivalent(&self, other: &Self) -> bool {
        self.offset == other.offset && self.shape() == other.shape()
    }

    /// All that decides when it waits and how much it moves: not where in a host buffer it starts.
    pub fn shape(&self) -> impl Eq + Hash {
        let offset = matches!(self.memory, Memory::Tile(_)).then_some(self.offset);
        let links = (self.acquire, self.release, self.packet, self.next);
        (self.memory, offset, &self.pattern, links)
    }

    pub fn elements_in(&self, words: u64) -> u64 {
        words.saturating_mul(8 * WORD_BYTES as u64) / u64::from(self.element_bits)
    }
}

/// The descriptors that follow one another from `first`, each once, and whether they form a loop.
pub(crate) fn descriptor_chain<T: Copy + Ord>(
    first: T,
    next: impl Fn(T) -> Option<T>,
) -> (Vec<T>, bool) {
    let (mut chain, mut seen) = (vec![first], BTreeSet::new());
    while let Some(following) = next(chain[chain.len() - 1]) {
        if following == first || !seen.insert(following) {
            return (chain, true);
        }
        chain.push(following);
    }
    (chain, false)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chain_has_each_descriptor_once_however_long_it_is() {
        let line = descriptor_chain(0, |it| (it < 40).then_some(it + 1));
        assert_eq!(line, (Vec::from_iter(0..=40), false));
        assert_eq!(descriptor_chain(7, Some), (vec![7], true));
        let lasso = descriptor_chain(0, |it| Some(it % 2 + 1));
        assert_eq!(lasso, (vec![0, 1, 2], true));
    }
}
