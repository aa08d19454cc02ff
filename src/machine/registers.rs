//! Turns register writes into actions, following what the descriptors hold as it goes.

use std::collections::HashMap;
use std::ops::{Deref, Range};
use std::sync::Arc;

use super::actions::{Action, Actions};
use super::config::{Config, Endpoint};
use crate::arch::{
    Channel, Descriptor, DescriptorFile, DmaDirection, LockAction, LockId, LockUse, Memory,
    Position, Push, RawDescriptor, Register, Slot, TileId, TileKind,
};
use crate::diagnostic::{Error, ErrorKind, Result, Span};

/// Some 40 times the longest public sequence.
const MAX_ACTIONS: usize = 2 << 20;
/// In the control register of a core tile's or memory tile's channel.
const CHANNEL_RESET: u32 = 1 << 1;
/// Far more than a command has room for.
const MAX_PARAMETERS: usize = 256;

#[derive(Debug)]
enum Change {
    /// See the descriptor file.
    Words,
    Fields(RawDescriptor),
}

/// `C` is a reference to the configuration, or a shared pointer.
#[derive(Debug)]
pub(crate) struct Recorder<C> {
    pub config: C,
    pub actions: Actions,
    /// Each descriptor that has been written.
    table: HashMap<Slot, Descriptor>,
    file: DescriptorFile,
    /// Descriptors whose registers have changed since they were last queued.
    changed: HashMap<Slot, Change>,
    /// Where each host buffer lies, for descriptors that hold an address and get no patch.
    pub host_addresses: Vec<Range<u64>>,
    /// The operation being recorded.
    pub span: Span,
}

impl<C: Deref<Target = Config>> Recorder<C> {
    pub fn new(config: C, span: Span) -> Self {
        Self {
            config,
            actions: Actions::default(),
            host_addresses: Vec::new(),
            table: HashMap::new(),
            file: DescriptorFile::default(),
            changed: HashMap::new(),
            span,
        }
    }

    pub fn record(&mut self, action: Action) -> Result<()> {
        if self.actions.list.len() == MAX_ACTIONS {
            return Err(self.unsupported(format!("a sequence of more than {MAX_ACTIONS} steps")));
        }
        self.actions.list.push((action, self.span));
        Ok(())
    }

    pub fn write_descriptor(&mut self, slot: Slot, descriptor: Descriptor) -> Result<()> {
        self.changed.remove(&slot);
        self.table.insert(slot, descriptor.clone());
        self.record(Action::WriteDescriptor(slot, Arc::new(descriptor)))
    }

    pub fn push(
        &mut self,
        endpoint: Endpoint,
        first: u16,
        executions: u64,
        issue_token: bool,
    ) -> Result<()> {
        let mut chain = Vec::new();
        let mut next = Some(first);
        while let Some(number) = next.filter(|number| !chain.contains(number)) {
            chain.push(number);
            let slot = Slot {
                tile: endpoint.tile(),
                number,
            };
            self.apply_change(slot)?;
            next = self.table.get(&slot).and_then(|it| it.next);
        }
        self.record(Action::Push {
            endpoint,
            first,
            executions,
            issue_token,
        })
    }

    pub fn unsupported(&self, what: impl std::fmt::Display) -> Error {
        self.config.unsupported(self.span, what)
    }

    pub fn error(&self, message: impl Into<String>) -> Error {
        Error::new(ErrorKind::Design, message).label(self.config.place(self.span), "")
    }

    /// Sets the bits of `mask` in the word at an address of the array. `None` is an unknown value.
    pub fn write(&mut self, address: u32, value: Option<u32>, mask: u32) -> Result<()> {
        let (position, register) = Register::at(address);
        if register == Register::Observation {
            return Ok(());
        }
        let tile = self.tile(position)?;
        let known = || {
            value.ok_or_else(|| {
                self.unsupported("a register value that depends on a scalar argument")
            })
        };
        match register {
            Register::Memory(byte) => {
                let (buffer, byte) = self.buffer_at(position, byte.into())?;
                self.record(Action::Store {
                    buffer,
                    byte,
                    value,
                    mask,
                })
            }
            Register::Descriptor { id, word } => {
                let value = known()?;
                self.file.write(position, id, word, value, mask);
                self.changed.insert(
                    Slot {
                        tile,
                        number: id.into(),
                    },
                    Change::Words,
                );
                Ok(())
            }
            Register::Queue { way, channel } => {
                let Push {
                    descriptor,
                    executions,
                    issue_token,
                } = Push::decode(position.kind(), known()?);
                self.push(
                    Endpoint::Channel(Channel {
                        tile,
                        way,
                        index: channel,
                    }),
                    descriptor.into(),
                    executions,
                    issue_token,
                )
            }
            Register::ChannelControl { way, channel }
                if position.kind() != TileKind::Shim && known()? & mask & CHANNEL_RESET != 0 =>
            {
                self.record(Action::ResetChannel(Channel {
                    tile,
                    way,
                    index: channel,
                }))
            }
            // The rest of that register says where tokens go.
            Register::ChannelControl { .. } | Register::Observation => Ok(()),
            Register::Lock(id) => self.record(Action::SetLock(
                self.lock_numbered(tile, id)?,
                known()?.into(),
            )),
            Register::ChannelStatus | Register::Other => {
                let offset = address - position.address(0);
                Err(self.unsupported(format!(
                    "a write to register {offset:#x} of {}",
                    self.config.tile_name(tile)
                )))
            }
        }
    }

    /// Writes all the fields of a descriptor.
    pub fn write_fields(
        &mut self,
        position: Position,
        id: u8,
        fields: RawDescriptor,
    ) -> Result<()> {
        let (tile, number) = (self.tile(position)?, id.into());
        self.changed
            .insert(Slot { tile, number }, Change::Fields(fields));
        Ok(())
    }

    /// Points the descriptor at `address` into a host buffer. `buffer` counts scalars too, and one
    /// past those that the sequence declares becomes a further parameter.
    pub fn patch(&mut self, address: u32, buffer: usize, offset: u64) -> Result<()> {
        if buffer >= MAX_PARAMETERS {
            return Err(self.error(format!("there is no argument {buffer}")));
        }
        let (position, Register::Descriptor { id, .. }) = Register::at(address) else {
            return Err(self.unsupported("a host address anywhere but in a descriptor"));
        };
        let slot = Slot {
            tile: self.tile(position)?,
            number: id.into(),
        };
        match (self.changed.get_mut(&slot), self.table.get(&slot)) {
            (Some(Change::Fields(raw)), _) => (raw.argument, raw.address) = (Some(buffer), offset),
            (None, Some(descriptor)) => {
                let memory = Memory::Host(buffer as u32);
                return self.write_descriptor(
                    slot,
                    Descriptor {
                        memory,
                        offset,
                        ..descriptor.clone()
                    },
                );
            }
            _ => self.file.patch(position, id, buffer, offset),
        }
        Ok(())
    }

    /// Takes a token from the same channel of each of `columns` by `rows` tiles.
    pub fn sync(
        &mut self,
        corner: Position,
        [columns, rows]: [u8; 2],
        way: DmaDirection,
        index: u8,
    ) -> Result<()> {
        for column in corner.column..corner.column.saturating_add(columns) {
            for row in corner.row..corner.row.saturating_add(rows) {
                let tile = self.tile(Position { column, row })?;
                self.record(Action::Await(Endpoint::Channel(Channel {
                    tile,
                    way,
                    index,
                })))?;
            }
        }
        Ok(())
    }

    pub fn tile(&self, position: Position) -> Result<TileId> {
        if !self.config.is_placed() {
            return Err(
                self.unsupported("naming a tile by its position, while others are unplaced,")
                .help("build the design, and run its artifact: that holds the design as aiecc placed it")
            );
        }
        let tile = self.config.tile_at(position);
        tile.ok_or_else(|| self.error(format!("{} has no tile {position}", self.config.device)))
    }

    /// Decodes what has been written to the slot's registers, if anything.
    fn apply_change(&mut self, slot: Slot) -> Result<()> {
        let (Some(change), Some(position)) = (
            self.changed.remove(&slot),
            self.config.tiles[slot.tile].position,
        ) else {
            return Ok(());
        };
        let raw = match change {
            Change::Fields(raw) => Some(raw),
            Change::Words => self.file.get(position, slot.number as u8),
        };
        let raw = raw
            .filter(|raw| raw.valid)
            .ok_or_else(|| self.unsupported("changing part of a descriptor"))?;
        let descriptor = self.interpret(position, raw)?;
        self.write_descriptor(slot, descriptor)
    }

    fn interpret(&self, position: Position, raw: RawDescriptor) -> Result<Descriptor> {
        let limits = position.kind().limits();
        // A memory tile counts its western neighbour's memory and locks first, then its own.
        let locate = |number: u64, per_tile: u64| match position.kind() {
            TileKind::Memory => {
                let column = (u64::from(position.column) + number / per_tile).wrapping_sub(1) as u8;
                (Position { column, ..position }, number % per_tile)
            }
            _ => (position, number),
        };
        let (memory, offset) = match raw.argument {
            Some(buffer) => (Memory::Host(buffer as u32), raw.address),
            None if position.kind() == TileKind::Shim => {
                let buffer = self
                    .host_addresses
                    .iter()
                    .position(|it| it.contains(&raw.address));
                let buffer =
                    buffer.ok_or_else(|| self.unsupported("a transfer at a fixed host address"))?;
                (
                    Memory::Host(buffer as u32),
                    raw.address - self.host_addresses[buffer].start,
                )
            }
            None => {
                let (tile, byte) = locate(raw.address, limits.memory_bytes);
                self.buffer_at(tile, byte)
                    .map(|(buffer, byte)| (Memory::Tile(buffer), byte.into()))?
            }
        };
        let lock_use = |(id, value): (u8, i8), action| {
            let (tile, id) = locate(id.into(), limits.locks as u64);
            Ok::<_, crate::Error>(LockUse {
                lock: self.lock_numbered(self.tile(tile)?, id as u8)?,
                action,
                value: i64::from(value).abs(),
            })
        };
        let acquire_action = |value: i8| {
            if value < 0 {
                LockAction::Take
            } else {
                LockAction::Match
            }
        };
        Ok(Descriptor {
            acquire: raw
                .acquire
                .map(|it| lock_use(it, acquire_action(it.1)))
                .transpose()?,
            release: raw
                .release
                .map(|it| lock_use(it, LockAction::Release))
                .transpose()?,
            packet: raw.packet,
            next: raw.next.map(u16::from),
            ..Descriptor::new(memory, offset, raw.pattern, self.span)
        })
    }

    /// The buffer that holds a byte of a tile's memory, and the byte within it.
    fn buffer_at(&self, position: Position, byte: u64) -> Result<(u32, u32)> {
        if let Some(loose) = self.config.loose_memory.get(&position) {
            return Ok((loose.0, byte as u32));
        }
        let tile = self.tile(position)?;
        let found = self
            .config
            .buffers
            .iter()
            .zip(0..)
            .find_map(|(buffer, index)| {
                let within = byte.checked_sub(buffer.address?.into())?;
                (buffer.tile == Some(tile) && within < buffer.bytes)
                    .then_some((index, within as u32))
            });
        let what = || {
            format!(
                "address {byte:#x} of {}, which no buffer is known to have,",
                self.config.tile_name(tile)
            )
        };
        found.ok_or_else(|| self.unsupported(what()))
    }

    fn lock_numbered(&self, tile: TileId, id: u8) -> Result<LockId> {
        let what = || {
            format!(
                "lock {id} of {}, a number that no lock is known to have,",
                self.config.tile_name(tile)
            )
        };
        self.config
            .lock_numbered(tile, id)
            .ok_or_else(|| self.unsupported(what()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::arch::Generation;
    use crate::diagnostic::Source;

    #[test]
    fn a_descriptor_finds_its_host_buffer_by_address() {
        let config = Config::new(Source::new("", "").into(), Generation::Npu2.device());
        let mut recorder = Recorder::new(&config, Span::default());
        recorder.host_addresses = vec![0x1000..0x2000, 0x1_0000_0000..0x1_0000_0100];
        let mut run = |address: u64| {
            let words = [
                4,
                address as u32,
                (address >> 32) as u32,
                0,
                0,
                0,
                0,
                1 << 25,
            ];
            for (word, address) in words.into_iter().zip((0x1d000..).step_by(4)) {
                recorder.write(address, Some(word), u32::MAX).unwrap();
            }
            recorder.write(0x1d214, Some(0), u32::MAX).ok()?;
            recorder
                .table
                .values()
                .map(|it| (it.memory, it.offset))
                .next()
        };
        assert_eq!(run(0x1_0000_0040), Some((Memory::Host(1), 0x40)));
        assert_eq!(run(0x2000), None);
    }
}
