//! The ports of a tile's stream switch, in the order in which its registers number them.

use std::fmt;

use super::{DmaDirection, TileKind};

/// The bytes of registers that configure a switch.
pub(crate) const SWITCH_BYTES: u32 = 0x400;

/// What a port of a switch is wired to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Wire {
    Core,
    Dma,
    Control,
    Fifo,
    South,
    West,
    North,
    East,
    Trace,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct SwitchPort {
    pub wire: Wire,
    pub index: u8,
    /// A stream enters the switch at an MM2S port, and leaves it at an S2MM port.
    pub way: DmaDirection,
}

impl TileKind {
    /// Where the registers of its switch begin.
    pub fn switch_base(self) -> u32 {
        match self {
            Self::Memory => 0xb0000,
            Self::Shim | Self::Core => 0x3f000,
        }
    }

    pub fn switch_ports(self, way: DmaDirection) -> impl Iterator<Item = SwitchPort> {
        use DmaDirection::{Mm2s, S2mm};
        use Wire::{Control, Core, Dma, East, Fifo, North, South, Trace, West};
        const WIRES: [Wire; 9] = [Core, Dma, Control, Fifo, South, West, North, East, Trace];
        let counts: [u8; 9] = match (self, way) {
            (Self::Core, Mm2s) => [1, 2, 1, 1, 6, 4, 4, 4, 2],
            (Self::Core, S2mm) => [1, 2, 1, 1, 4, 4, 6, 4, 0],
            (Self::Memory, Mm2s) => [0, 6, 1, 0, 6, 0, 4, 0, 1],
            (Self::Memory, S2mm) => [0, 6, 1, 0, 4, 0, 6, 0, 0],
            (Self::Shim, Mm2s) => [0, 0, 1, 1, 8, 4, 4, 4, 1],
            (Self::Shim, S2mm) => [0, 0, 1, 1, 6, 4, 6, 4, 0],
        };
        let wires = WIRES.into_iter().zip(counts);
        wires.flat_map(move |(wire, count)| {
            (0..count).map(move |index| SwitchPort { wire, index, way })
        })
    }
}

impl SwitchPort {
    /// The port of a DMA channel. A shim's channels have none of their own, and share southern ones.
    pub fn of_channel(kind: TileKind, way: DmaDirection, channel: u8) -> Self {
        let (wire, index) = match (kind, way) {
            (TileKind::Shim, DmaDirection::Mm2s) => (Wire::South, 3 + 4 * channel),
            (TileKind::Shim, DmaDirection::S2mm) => (Wire::South, 2 + channel),
            _ => (Wire::Dma, channel),
        };
        Self { wire, index, way }
    }

    /// The reverse of [`Self::of_channel`].
    pub fn channel(self, kind: TileKind) -> Option<u8> {
        (0..kind.limits().channels as u8).find(|&it| Self::of_channel(kind, self.way, it) == self)
    }

    /// The same port, or a port of a DMA if a shim's channel shares it.
    #[cfg(feature = "cli")]
    pub fn as_channel(self, kind: TileKind) -> Self {
        let wire = Wire::Dma;
        (self.channel(kind)).map_or(self, |index| Self {
            wire,
            index,
            ..self
        })
    }
}

impl fmt::Display for SwitchPort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { wire, index, way } = *self;
        let name = match wire {
            Wire::Dma => return write!(f, "{way} {index}"),
            Wire::Core => return f.write_str("the core"),
            Wire::Control => return f.write_str("the control port"),
            Wire::Fifo => return f.write_str("the switch's FIFO"),
            Wire::Trace => "trace",
            Wire::South => "south",
            Wire::West => "west",
            Wire::North => "north",
            Wire::East => "east",
        };
        write!(f, "{name} port {index}")
    }
}
