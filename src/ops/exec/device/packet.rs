//! Command packets, as the driver reads them.

use super::buffers::{Buffer, Buffers};
use crate::runtime::protocol::{
    LIST_BYTES, START_FULL_ELF, START_PATCHED, START_UNIT, State, opcode_of,
};

pub(super) struct Packet<'a> {
    pub buffer: &'a Buffer,
    header: u32,
    /// The words that the header counts, unless the buffer is too short for them.
    words: Option<Vec<u32>>,
}

/// A packet that starts a unit.
pub(super) struct Start<'a> {
    pub opcode: u32,
    pub unit: usize,
    pub payload: &'a [u32],
}

impl<'a> Packet<'a> {
    pub fn read(buffer: &'a Buffer) -> Self {
        let bytes = buffer.read(0, LIST_BYTES);
        let mut words = bytes.as_chunks().0.iter().map(|&it| u32::from_le_bytes(it));
        let header = words.next().unwrap_or(0);
        let count = (header >> 12 & 0x7ff) as usize;
        let words = (count <= words.len()).then(|| words.take(count).collect());
        Self {
            buffer,
            header,
            words,
        }
    }

    pub fn opcode(&self) -> u32 {
        opcode_of(self.header)
    }

    pub fn members(&self, buffers: &'a Buffers<'_>) -> Result<Vec<Self>, &'static str> {
        let Some([count, _, _, _, _, _, handles @ ..]) = self.words.as_deref() else {
            return Err("its size is impossible");
        };
        let handles = handles
            .as_chunks()
            .0
            .get(..*count as usize)
            .filter(|it| !it.is_empty());
        let member = |&[low, high]: &[u32; 2]| buffers.command(address(low, high)).map(Self::read);
        let members: Option<_> = handles
            .ok_or("its count of commands is wrong")?
            .iter()
            .map(member)
            .collect();
        members.ok_or("one of its commands is no buffer")
    }

    pub fn start(&self) -> Result<Start<'_>, &'static str> {
        let (opcode, masks) = (self.opcode(), 1 + (self.header >> 10 & 3) as usize);
        let words = self
            .words
            .as_ref()
            .and_then(|it| it.split_at_checked(masks));
        let (masks, payload) = words.ok_or("its size is impossible")?;
        let unit = masks[0].trailing_zeros() as usize;
        match opcode {
            START_UNIT | START_PATCHED if masks[0] == 0 => Err("it names no compute unit"),
            START_UNIT | START_PATCHED..=START_FULL_ELF => Ok(Start {
                opcode,
                unit,
                payload,
            }),
            _ => Err("its opcode is unknown"),
        }
    }

    pub fn set_state(&self, state: State) {
        let header = self.header & !State::of(self.header).0 | state.0;
        self.buffer.write(0, &header.to_le_bytes());
    }
}

pub(super) fn address(low: u32, high: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}
