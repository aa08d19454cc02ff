//! The boot image's partitions, each a list of commands: a *configuration data object*.

use crate::format::identify::Kind;

/// The array's memories hold 6 MiB.
const MAX_BYTES: usize = 64 << 20;
const MAX_PARTITIONS: u32 = 32;
/// Indices of words: in the image, in a partition's header, and in a list's header.
const PARTITION_COUNT: usize = 7;
const FIRST_PARTITION: usize = 8;
const NEXT_PARTITION: usize = 3;
const PARTITION_DATA: usize = 8;
const LIST_LENGTH: usize = 3;
const LIST_HEADER_WORDS: usize = 5;
const LIST_MAGIC: &Word = b"CDO\0";

const MASK_POLL: u16 = 0x101;
const MASK_WRITE: u16 = 0x102;
const WRITE: u16 = 0x103;
const DELAY: u16 = 0x104;
const BLOCK_WRITE: u16 = 0x105;
const WIDE_MASK_POLL: u16 = 0x106;
const WIDE_MASK_WRITE: u16 = 0x107;
const WIDE_WRITE: u16 = 0x108;
const PADDING: u16 = 0x111;
const MARKER: u16 = 0x119;
/// In place of a command's length, it says that the next word is the length.
const LONG: u8 = 0xff;

type Word = [u8; 4];

/// Sets the bits of `mask` in consecutive words of the array.
#[derive(Clone, Copy)]
pub(super) struct Block<'a> {
    pub address: u32,
    values: &'a [Word],
    mask: u32,
}

impl Block<'_> {
    pub fn bytes(self) -> u32 {
        size_of_val(self.values) as u32
    }

    /// The address, value and mask of each write.
    pub fn writes(self) -> impl Iterator<Item = (u32, u32, u32)> {
        (0..)
            .zip(self.values)
            .map(move |(index, &value): (u32, _)| {
                let address = self.address.wrapping_add(4 * index);
                (address, u32::from_le_bytes(value), self.mask)
            })
    }
}

/// Gives `visit` all that the PDI writes, in order, or says why it cannot be read.
pub(super) fn replay<'a>(
    pdi: &'a [u8],
    mut visit: impl FnMut(Block<'a>) -> Result<(), String>,
) -> Result<(), String> {
    if Kind::of(pdi) != Kind::Pdi {
        return Err("it is no boot image".into());
    }
    if pdi.len() > MAX_BYTES {
        return Err(format!("it is over the limit of {} MiB", MAX_BYTES >> 20));
    }
    let words: &[Word] = pdi.as_chunks().0;
    let word = |index: usize| words.get(index).map(|&it| u32::from_le_bytes(it));
    let word = |index| word(index).ok_or("it is truncated");
    let count = word(PARTITION_COUNT)?;
    if !(1..=MAX_PARTITIONS).contains(&count) {
        return Err(format!("it claims to have {count} partitions"));
    }
    let (mut header, mut total) = (word(FIRST_PARTITION)? as usize, 0);
    for _ in 0..count {
        let list = word(header + PARTITION_DATA)? as usize;
        if word(list + 1)?.to_le_bytes() != *LIST_MAGIC {
            return Err("a partition of it is encrypted, or holds no commands".into());
        }
        let (start, length) = (list + LIST_HEADER_WORDS, word(list + LIST_LENGTH)? as usize);
        let commands = words.get(start..start + length).ok_or("it is truncated")?;
        total += length;
        if total > words.len() {
            return Err("its partitions overlap".into());
        }
        run(commands, &mut visit)?;
        header = word(header + NEXT_PARTITION)? as usize;
    }
    Ok(())
}

fn run<'a>(
    mut commands: &'a [Word],
    visit: &mut impl FnMut(Block<'a>) -> Result<(), String>,
) -> Result<(), String> {
    const ALL: Word = [0xff; 4];
    const ZERO: Word = [0; 4];
    while let [[low, high, length, _], rest @ ..] = commands {
        let (length, rest) = match (*length, rest) {
            (LONG, [length, rest @ ..]) => (u32::from_le_bytes(*length) as usize, rest),
            (length, _) => (length.into(), rest),
        };
        let (payload, rest) =
            (rest.split_at_checked(length)).ok_or("a command runs past the end of its list")?;
        commands = rest;
        let (address, mask, values) = match (u16::from_le_bytes([*low, *high]), payload) {
            (WRITE, [address, values @ ..])
            | (BLOCK_WRITE | WIDE_WRITE, [ZERO, address, values @ ..]) => (*address, ALL, values),
            (MASK_WRITE, [address, mask, values @ ..])
            | (WIDE_MASK_WRITE, [ZERO, address, mask, values @ ..]) => (*address, *mask, values),
            (PADDING | MARKER | DELAY | MASK_POLL | WIDE_MASK_POLL, _) => continue,
            (opcode, _) => return Err(format!("its command {opcode:#x} is not understood")),
        };
        let [address, mask] = [address, mask].map(u32::from_le_bytes);
        visit(Block {
            address,
            values,
            mask,
        })?;
    }
    Ok(())
}
