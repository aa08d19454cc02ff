//! What the array holds once it has loaded a PDI.

use std::collections::BTreeMap;

use super::image::{self, Block};
use super::routes::{self, Route};
use super::switch::Switch;
use crate::arch::{
    DescriptorFile, DmaDirection, Generation, LOCK_BITS, PROGRAM_MEMORY, Position, Push, ROWS,
    RawDescriptor, Register, TileKind, descriptor_chain,
};

/// A channel's queue holds four tasks.
const MAX_STARTS: usize = 256;

#[derive(Debug)]
pub(crate) struct Configuration {
    /// Those that hold something. A tile that streams only pass through is left out.
    pub tiles: BTreeMap<Position, TileConfiguration>,
    pub routes: Vec<Route>,
}

#[derive(Debug, Default, PartialEq)]
pub(crate) struct TileConfiguration {
    /// Up to the last byte that is written, which may lie past the end of the program memory.
    pub program_bytes: u32,
    /// How much of its data memory is given values.
    pub data_bytes: u32,
    pub is_core_enabled: bool,
    /// Their first values, by number.
    pub locks: BTreeMap<u8, u8>,
    pub descriptors: BTreeMap<u8, RawDescriptor>,
    /// The tasks that its channels start with.
    pub starts: Vec<(DmaDirection, u8, Push)>,
}

#[derive(Default)]
struct Array {
    tiles: BTreeMap<Position, TileConfiguration>,
    switches: BTreeMap<Position, Switch>,
    descriptors: DescriptorFile,
}

impl Configuration {
    /// Fails with the reason why the PDI cannot be read.
    pub fn of_pdi(pdi: &[u8]) -> Result<Self, String> {
        let mut array = Array::default();
        image::replay(pdi, |block| array.write_block(block))?;
        for (&position, tile) in &mut array.tiles {
            let ids = 0..position.kind().limits().descriptors as u8;
            let written = ids.filter_map(|id| Some((id, array.descriptors.get(position, id)?)));
            tile.descriptors = written.filter(|it| it.1.valid).collect();
        }
        (array.tiles).retain(|_, tile| *tile != TileConfiguration::default());
        Ok(Self {
            routes: routes::find(&array.switches),
            tiles: array.tiles,
        })
    }
}

impl TileConfiguration {
    /// The descriptors that follow one another from `first` on, and whether they form a loop.
    pub fn chain(&self, first: u8) -> (Vec<u8>, bool) {
        descriptor_chain(first, |id| self.descriptors.get(&id)?.next)
    }
}

impl Array {
    fn write_block(&mut self, block: Block<'_>) -> Result<(), String> {
        let (position, register) = Register::at(block.address);
        let offset = block.address - position.address(0);
        let in_program = (position.kind() == TileKind::Core && PROGRAM_MEMORY.contains(&offset))
            .then(|| offset - PROGRAM_MEMORY.start);
        let tile = self.tile(position)?;
        match (register, in_program) {
            (Register::Memory(_), _) => tile.data_bytes += block.bytes(),
            (_, Some(start)) => tile.program_bytes = tile.program_bytes.max(start + block.bytes()),
            _ => return block.writes().try_for_each(|it| self.write(it)),
        }
        Ok(())
    }

    fn write(&mut self, (address, value, mask): (u32, u32, u32)) -> Result<(), String> {
        let (position, register) = Register::at(address);
        let (kind, tile) = (position.kind(), self.tile(position)?);
        match register {
            Register::Lock(id) => _ = tile.locks.insert(id, (value & mask & LOCK_BITS) as u8),
            Register::CoreControl if mask & 1 == 1 => tile.is_core_enabled = value & 1 == 1,
            Register::Queue { .. } if tile.starts.len() == MAX_STARTS => {
                return Err(format!("it queues over {MAX_STARTS} tasks on {position}"));
            }
            Register::Queue { way, channel } => {
                tile.starts.push((way, channel, Push::decode(kind, value)));
            }
            Register::Descriptor { id, word } => {
                self.descriptors.write(position, id, word, value, mask);
            }
            _ => Switch::write(&mut self.switches, (address, value, mask)),
        }
        Ok(())
    }

    fn tile(&mut self, position: Position) -> Result<&mut TileConfiguration, String> {
        match position.column < Generation::Npu2.facts().columns && position.row < ROWS {
            true => Ok(self.tiles.entry(position).or_default()),
            false => Err(format!("it writes to tile {position}, which no NPU has")),
        }
    }
}
