//! Turns register writes into actions, following what the descriptors hold as it goes.

use std::collections::HashMap;
use std::ops::{Deref, Range};
use std::sync::Arc;

use super::actions::{Action, Actions};
use super::config::{Config, Endpoint, PdiId, Tile};
use crate::arch::{
    Channel, Descriptor, DescriptorFile, DmaDirection, Generation, LOCK_BITS, LockAction, LockId,
    LockUse, Memory, Position, Push, RawDescriptor, Register, Slot, TileId, TileKind, firmware_sum,
    tasks_when_clear,
};
use crate::diagnostic::{Error, ErrorKind, Result, Span};

/// Some 40 times the longest public sequence.
const MAX_ACTIONS: usize = 2 << 20;
/// In the control register of a core tile's or memory tile's channel.
const CHANNEL_RESET: u32 = 1 << 1;
const CORE_ENABLE: u32 = 1;
const CORE_RESET: u32 = 1 << 1;
/// Far more than a command has room for.
const MAX_PARAMETERS: usize = 256;

#[derive(Debug)]
enum Form {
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
    /// The descriptors that were last written through their registers, each with the latest write
    /// if that has yet to be decoded.
    raw: HashMap<Slot, (Form, Option<Span>)>,
    /// The one whose tiles addresses mean.
    pdi: PdiId,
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
            raw: HashMap::new(),
            pdi: PdiId(0),
            span,
        }
    }

    /// Fails if a running channel would have met a descriptor that was changed and never queued.
    pub fn finish(self) -> Result<Actions> {
        // Which descriptors a FIFO has on a tile is not known before aiecc numbers them.
        let is_set_up = |slot: &Slot| {
            let mut configured = self.config.descriptors.iter();
            self.config.tiles[slot.tile].kind != TileKind::Shim
                || configured.any(|it| it.0.tile == slot.tile)
        };
        let changed = self.raw.iter().filter(|it| is_set_up(it.0));
        match changed.filter_map(|it| it.1.1).min_by_key(|it| it.start) {
            Some(span) => Err(self
                .config
                .unsupported(span, "changing a descriptor that is not queued afterwards")),
            None => Ok(self.actions),
        }
    }

    pub fn configure(&mut self, pdi: Option<PdiId>) -> Result<()> {
        if pdi != Some(self.pdi) {
            self.forget_descriptors(pdi);
        }
        self.record(Action::Configure(pdi))
    }

    /// As the array does when it loads a PDI.
    pub(super) fn forget_descriptors(&mut self, pdi: Option<PdiId>) {
        self.pdi = pdi.unwrap_or(self.pdi);
        (self.table, self.raw, self.file) = Default::default();
    }

    /// A sequence names the tiles of its own device, which need not be the one that is loaded.
    pub fn loaded_tile(&self, tile: TileId) -> Result<TileId> {
        match self.config.tiles[tile] {
            Tile { pdi, .. } if pdi == self.pdi => Ok(tile),
            Tile {
                position: Some(position),
                ..
            } => self.tile(position),
            _ => Err(self.not_loaded(tile)),
        }
    }

    pub fn loaded_endpoint(&self, endpoint: Endpoint) -> Result<Endpoint> {
        match (endpoint, self.loaded_tile(endpoint.tile())?) {
            (Endpoint::Channel(channel), tile) => {
                Ok(Endpoint::Channel(Channel { tile, ..channel }))
            }
            (_, tile) if tile == endpoint.tile() => Ok(endpoint),
            _ => Err(self.not_loaded(endpoint.tile())),
        }
    }

    fn not_loaded(&self, tile: TileId) -> Error {
        let [own, loaded] =
            [self.config.tiles[tile].pdi, self.pdi].map(|it| &self.config.pdis[it].symbol);
        self.unsupported(format!("using a part of @{own} while @{loaded} is loaded"))
    }

    pub fn record(&mut self, action: Action) -> Result<()> {
        let config = &self.config;
        let tile = match action {
            Action::Store { buffer, .. } | Action::Add { buffer, .. } => {
                config.buffers[buffer as usize].tile
            }
            Action::SetLock(lock, _) => Some(config.locks[lock].tile),
            Action::WriteDescriptor(_, ref it) if let Memory::Tile(buffer) = it.memory => {
                config.buffers[buffer as usize].tile
            }
            _ => None,
        };
        if let Some(tile) = tile.filter(|&it| config.tiles[it].pdi != self.pdi) {
            return Err(self.not_loaded(tile));
        }
        if self.actions.list.len() == MAX_ACTIONS {
            return Err(self.unsupported(format!("a sequence of more than {MAX_ACTIONS} steps")));
        }
        self.actions.list.push((action, self.span));
        Ok(())
    }

    pub fn write_descriptor(&mut self, slot: Slot, descriptor: Descriptor) -> Result<()> {
        self.raw.remove(&slot);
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
            (self.actions.trace_registers).write(address, value.unwrap_or(0), mask);
            return Ok(());
        }
        let tile = self.tile(position)?;
        let known = || {
            value.ok_or_else(|| {
                self.unsupported("a register value that depends on a scalar argument")
            })
        };
        let (kind, name) = (position.kind(), || self.config.tile_name(tile));
        if let Some(feature) = register.unmodelled_feature(kind, value.unwrap_or(0) & mask) {
            return Err(self.unsupported(format!("{feature}, which this turns on in {},", name())));
        }
        match register {
            Register::Queue { .. } | Register::Lock(_)
                if mask != u32::MAX
                    && (mask & LOCK_BITS != LOCK_BITS
                        || matches!(register, Register::Queue { .. })) =>
            {
                Err(self.unsupported("writing part of a task queue or of a lock"))
            }
            Register::CoreControl => {
                let value = known()?;
                let bit = |bit: u32| (mask & bit != 0).then_some(value & bit != 0);
                self.record(Action::ControlCore {
                    tile,
                    reset: bit(CORE_RESET),
                    enable: bit(CORE_ENABLE),
                })
            }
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
                let number = id.into();
                self.raw
                    .insert(Slot { tile, number }, (Form::Words, Some(self.span)));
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
            Register::ChannelControl { way, channel } if known()? & mask & CHANNEL_RESET != 0 => {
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
                (known()? & LOCK_BITS).into(),
            )),
            Register::ChannelStatus { .. } | Register::Other => Err(self.unsupported(format!(
                "a write to {} of {}",
                Register::name(address),
                name()
            ))),
        }
    }

    /// Waits until the bits of `mask` in the word at an address have a value.
    pub fn poll(&mut self, address: u32, value: u32, mask: u32) -> Result<()> {
        match (Register::at(address), value, tasks_when_clear(mask)) {
            ((position, Register::ChannelStatus { way, channel }), 0, Some(tasks)) => {
                let (tile, index) = (self.tile(position)?, channel);
                self.record(Action::Poll(Channel { tile, way, index }, tasks))
            }
            _ => Err(self.unsupported(format!(
                "waiting for {value:#x} in bits {mask:#x} of {}",
                Register::name(address)
            ))),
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
        self.raw.insert(
            Slot { tile, number },
            (Form::Fields(fields), Some(self.span)),
        );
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
        match (self.raw.get_mut(&slot), self.table.get(&slot)) {
            (Some((Form::Fields(raw), _)), _) => {
                (raw.argument, raw.address) = (Some(buffer), offset)
            }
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
        self.raw.entry(slot).and_modify(|it| it.1 = Some(self.span));
        Ok(())
    }

    /// Adds to the 48 bits at an address, as the firmware does with a word of the scratchpad.
    pub fn add(&mut self, address: u32, amount: Option<i64>) -> Result<()> {
        let (position, id, word) = match Register::at(address) {
            (position, Register::Memory(byte)) => {
                let (buffer, byte) = self.buffer_at(position, byte.into())?;
                return self.record(Action::Add {
                    buffer,
                    byte,
                    amount,
                });
            }
            // A queue reads as zero.
            (_, Register::Queue { .. }) => {
                return self.write(address, amount.map(|it| it as u32 & !3), u32::MAX);
            }
            (
                position,
                Register::Descriptor {
                    id,
                    word: word @ ..2,
                },
            ) if position.kind() == TileKind::Shim => (position, id, word),
            _ => {
                return Err(self.unsupported(format!(
                    "updating {} from the scratchpad",
                    Register::name(address)
                )));
            }
        };
        let amount = amount.ok_or_else(|| {
            self.unsupported("a register value that depends on a scalar argument")
        })?;
        let add = |length: &mut u64, offset: &mut u64| {
            let field = if word == 0 { length } else { offset };
            *field = firmware_sum(*field, amount);
        };
        let (tile, number) = (self.tile(position)?, id.into());
        let slot = Slot { tile, number };
        match (self.raw.get_mut(&slot), self.table.get(&slot).cloned()) {
            (Some((Form::Fields(raw), _)), _) => add(&mut raw.pattern.words, &mut raw.address),
            (Some((Form::Words, _)), _) => self.file.add(position, id, word, amount),
            (None, Some(mut descriptor)) => {
                add(&mut descriptor.pattern.words, &mut descriptor.offset);
                return self.write_descriptor(slot, descriptor);
            }
            (None, None) => return Err(self.unsupported("changing part of a descriptor")),
        }
        self.raw.entry(slot).and_modify(|it| it.1 = Some(self.span));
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
        let pdi = &self.config.pdis[self.pdi];
        if !pdi.is_placed {
            return Err(
                self.unsupported("naming a tile by its position, while others are unplaced,")
                .help("build the design, and run its artifact: that holds the design as aiecc placed it")
            );
        }
        let tile = self.config.tile_at(self.pdi, position);
        tile.ok_or_else(|| self.error(format!("{} has no tile {position}", pdi.device)))
    }

    /// Decodes what has been written to the slot's registers, if anything.
    fn apply_change(&mut self, slot: Slot) -> Result<()> {
        let (Some((form, changed @ Some(_))), Some(position)) = (
            self.raw.get_mut(&slot),
            self.config.tiles[slot.tile].position,
        ) else {
            return Ok(());
        };
        *changed = None;
        let raw = match form {
            Form::Fields(raw) => Some(raw.clone()),
            Form::Words => self.file.get(position, slot.number as u8),
        };
        let raw = raw
            .filter(|raw| raw.valid)
            .ok_or_else(|| self.unsupported("changing part of a descriptor"))?;
        let descriptor = self.interpret(position, raw)?;
        self.table.insert(slot, descriptor.clone());
        self.record(Action::WriteDescriptor(slot, Arc::new(descriptor)))
    }

    fn interpret(&self, position: Position, raw: RawDescriptor) -> Result<Descriptor> {
        let limits = position.kind().limits();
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
                let (tile, byte) = position.locate(raw.address, limits.memory_bytes);
                let (buffer, byte) = self.dma_buffer_at(position, tile, byte)?;
                (Memory::Tile(buffer), byte.into())
            }
        };
        let lock_use = |id: u8, (action, value)| {
            let (tile, id) = position.locate(id.into(), limits.locks as u64);
            Ok::<_, crate::Error>(LockUse {
                lock: self.lock_numbered(self.tile(tile)?, id as u8)?,
                action,
                value,
            })
        };
        Ok(Descriptor {
            acquire: raw
                .acquire
                .map(|(id, value)| lock_use(id, LockAction::of_acquire(value.into())))
                .transpose()?,
            release: raw
                .release
                .map(|(id, value)| lock_use(id, (LockAction::Release, value.into())))
                .transpose()?,
            packet: raw.packet,
            next: raw.next.map(u16::from),
            ..Descriptor::new(memory, offset, raw.pattern, self.span)
        })
    }

    /// On npu1, aiecc gives a task on a memory tile an address in the western neighbour's range for
    /// the tile's own buffer. AMD's tests show that the data comes back.
    fn dma_buffer_at(&self, dma: Position, tile: Position, byte: u64) -> Result<(u32, u32)> {
        let is_npu1 = self.config.device.generation() == Generation::Npu1;
        let is_declared = |position| !self.config.loose_memory.contains_key(&(self.pdi, position));
        let own = (is_npu1 && tile.column == dma.column.wrapping_sub(1) && is_declared(dma))
            .then(|| self.buffer_at(dma, byte).ok());
        match (own.flatten(), self.buffer_at(tile, byte)) {
            (Some(_), Ok(_)) if is_declared(tile) => Err(self.unsupported(
                "an address that on npu1 may mean a buffer of this memory tile or of its neighbour",
            )),
            (Some(own), _) => Ok(own),
            (None, found) => found,
        }
    }

    /// The buffer that holds a byte of a tile's memory, and the byte within it.
    pub(super) fn buffer_at(&self, position: Position, byte: u64) -> Result<(u32, u32)> {
        if let Some(loose) = self.config.loose_memory.get(&(self.pdi, position)) {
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
        found.ok_or_else(|| {
            self.unsupported(what()).help(
                "build the design, and run its artifact: that holds the addresses that aiecc chose",
            )
        })
    }

    pub(super) fn lock_numbered(&self, tile: TileId, id: u8) -> Result<LockId> {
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
    use crate::diagnostic::Source;

    #[test]
    fn a_descriptor_finds_its_host_buffer_by_address() {
        let mut config = Config::new(Source::new("", "").into(), Generation::Npu2.device());
        config.add_pdi(1, "main".into(), config.device);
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
