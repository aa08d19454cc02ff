//! What writes to registers add up to.

use super::{Action, Recorder};
use crate::arch::{DmaDirection, Position, Push, RawDescriptor, Register, TileKind};
use crate::design::ir::Memory;
use crate::design::{Channel, Descriptor, Endpoint, LockAction, LockId, LockUse, Slot, TileId};
use crate::diagnostic::Result;

/// In the control register of a core tile's or memory tile's channel.
const CHANNEL_RESET: u32 = 1 << 1;
/// Far more than a command has room for.
const MAX_PARAMETERS: usize = 256;

#[derive(Debug)]
pub(super) enum Change {
    /// See the descriptor file.
    Words,
    Fields(RawDescriptor),
}

impl Recorder<'_> {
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
                    self.model.tile_name(tile)
                )))
            }
        }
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
                return self.describe(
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

    pub(super) fn tile(&self, position: Position) -> Result<TileId> {
        if !self.model.is_placed() {
            return Err(
                self.unsupported("naming a tile by its position, while others are unplaced,")
                .help("build the design, and run its artifact: that holds the design as aiecc placed it")
            );
        }
        let tile = self.model.tile_at(position);
        tile.ok_or_else(|| self.error(format!("{} has no tile {position}", self.model.device)))
    }

    /// Describes what has been written to the slot's registers, if anything.
    pub(super) fn apply_change(&mut self, slot: Slot) -> Result<()> {
        let (Some(change), Some(position)) = (
            self.changed.remove(&slot),
            self.model.tiles[slot.tile].position,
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
        self.describe(slot, descriptor)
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
                return Err(self.unsupported("a transfer at a fixed host address"));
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
            memory,
            offset,
            pattern: raw.pattern,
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
            element_bits: 32,
            span: self.span,
        })
    }

    /// The buffer that holds a byte of a tile's memory, and the byte within it.
    fn buffer_at(&self, position: Position, byte: u64) -> Result<(u32, u32)> {
        if let Some(loose) = self.model.loose_memory.get(&position) {
            return Ok((loose.0, byte as u32));
        }
        let tile = self.tile(position)?;
        let found = self
            .model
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
                self.model.tile_name(tile)
            )
        };
        found.ok_or_else(|| self.unsupported(what()))
    }

    fn lock_numbered(&self, tile: TileId, id: u8) -> Result<LockId> {
        let what = || {
            format!(
                "lock {id} of {}, a number that no lock is known to have,",
                self.model.tile_name(tile)
            )
        };
        self.model
            .lock_numbered(tile, id)
            .ok_or_else(|| self.unsupported(what()))
    }
}
