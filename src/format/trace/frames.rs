//! The frames of a trace unit.

/// What a packet has after its header.
pub(super) const PAYLOAD_WORDS: usize = 7;
/// The first byte of a start, apart from the bits that give the mode and mark an overrun.
pub(super) const START: u8 = 0xf0;
/// The cycles that the longest delay of a frame cannot hold.
pub(super) const DELAY_LIMIT: u32 = 1 << 18;
pub(super) const MAX_REPEATS: u32 = (1 << 10) - 1;
pub(super) const FILLER: u8 = 0xfe;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Mode {
    Time,
    ProgramCounter,
    Execution,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Frame {
    Start(Mode),
    /// So many cycles pass with no event, and then the events of these slots hold for one.
    Events {
        slots: u8,
        delay: u32,
    },
    /// The events of these slots happened at an address of the core's program.
    Sample {
        slots: u8,
        address: u16,
    },
    /// The last frame, so many more times.
    Repeat(u32),
    Padding,
}

impl Frame {
    /// The frame that `bytes` begin with, and its length, which may be more than there is. `None`
    /// if the first byte begins none.
    pub fn read(bytes: &[u8], mode: Mode) -> Option<(Self, usize)> {
        let mut start = [0; 4];
        (start.iter_mut().zip(bytes)).for_each(|(to, &from)| *to = from);
        // The field of a frame that begins so many bits into it.
        let field = |skip: u32, width: u32| u32::from_be_bytes(start) << skip >> (32 - width);
        let single = |skip, width| Self::Events {
            slots: 1 << field(skip, 3),
            delay: field(skip + 3, width),
        };
        let multiple = |skip, width| Self::Events {
            slots: field(skip, 8) as u8,
            delay: field(skip + 8, width),
        };
        Some(match (start[0], mode) {
            (0xf0 | 0xf4, _) => (Self::Start(Mode::Time), 8),
            (0xf1 | 0xf5, _) => (Self::Start(Mode::ProgramCounter), 8),
            (0xf2 | 0xf6, _) => (Self::Start(Mode::Execution), 8),
            (0xe0..=0xef, _) => (Self::Repeat(field(4, 4)), 1),
            (0xd8..=0xdb, _) => (Self::Repeat(field(6, 10)), 2),
            (0xdc..=0xdf, _) => (Self::Padding, 4),
            (FILLER, _) | (0xff, Mode::ProgramCounter) => (Self::Padding, 1),
            (0xc4..=0xc7, Mode::ProgramCounter) => {
                let (slots, address) = (field(6, 8) as u8, field(18, 14) as u16);
                (Self::Sample { slots, address }, 4)
            }
            (0x00..=0x7f, Mode::Time) => (single(1, 4), 1),
            (0x80..=0x9f, Mode::Time) => (single(3, 10), 2),
            (0xa0..=0xbf, Mode::Time) => (single(3, 18), 3),
            (0xc0..=0xcf, Mode::Time) => (multiple(4, 4), 2),
            (0xd0..=0xd3, Mode::Time) => (multiple(6, 10), 3),
            (0xd4..=0xd7, Mode::Time) => (multiple(6, 18), 4),
            (0xff, Mode::Time) => {
                let (slots, delay) = (0, DELAY_LIMIT - 1);
                (Self::Events { slots, delay }, 1)
            }
            _ => return None,
        })
    }

    /// Appends its shortest form. A start's timer is zero.
    pub fn write(self, bytes: &mut Vec<u8>) {
        // Each form is its fields, with their widths, after the bits that tell it apart.
        let fields = match self {
            Self::Start(mode) => return bytes.extend([START | mode as u8, 0, 0, 0, 0, 0, 0, 0]),
            Self::Padding => return bytes.push(FILLER),
            Self::Sample { slots, address } => {
                [(0b11_0001, 6), (slots.into(), 8), (address.into(), 18)]
            }
            Self::Repeat(count @ ..16) => [(0b1110, 4), (count, 4), (0, 0)],
            Self::Repeat(count) => [(0b11_0110, 6), (count, 10), (0, 0)],
            Self::Events { slots, delay } if slots.is_power_of_two() => match delay {
                ..16 => [(0, 1), (slots.ilog2(), 3), (delay, 4)],
                16..1024 => [(0b100, 3), (slots.ilog2(), 3), (delay, 10)],
                _ => [(0b101, 3), (slots.ilog2(), 3), (delay, 18)],
            },
            Self::Events { slots, delay } => match delay {
                ..16 => [(0b1100, 4), (slots.into(), 8), (delay, 4)],
                16..1024 => [(0b11_0100, 6), (slots.into(), 8), (delay, 10)],
                _ => [(0b11_0101, 6), (slots.into(), 8), (delay, 18)],
            },
        };
        let join = |(bits, length): (u32, usize), (field, width): (u32, usize)| {
            (bits << width | field, length + width)
        };
        let (bits, length) = fields.into_iter().fold((0, 0), join);
        bytes.extend(&bits.to_be_bytes()[4 - length / 8..]);
    }
}
