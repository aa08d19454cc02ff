//! What a machine is configured with, and what messages call its parts.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use crate::arch::{
    BufferId, Channel, Descriptor, Device, DmaDirection, Flow, Lock, LockId, Memory, Position,
    ROWS, Slot, TileId, TileKind, descriptor_chain, index_type,
};
use crate::diagnostic::{Error, Place, Source, Span};

index_type!(FifoId);
index_type!(PdiId);

#[derive(Clone, Debug)]
pub(crate) struct Config {
    /// The text that spans point into.
    pub source: Arc<Source>,
    pub device: Device,
    /// The first is what the array holds unless the sequence starts by loading another.
    pub pdis: Vec<Pdi>,
    /// For each PDI, every tile of its device, column by column, and then the unplaced ones.
    pub tiles: Vec<Tile>,
    pub buffers: Vec<Buffer>,
    /// A buffer for all the memory of a tile that has none of its own, where the sequence may need one.
    pub loose_memory: HashMap<(PdiId, Position), BufferId>,
    pub locks: Vec<Lock>,
    pub flows: Vec<Flow>,
    /// From the tile that puts to the one that gets.
    pub cascades: Vec<(TileId, TileId)>,
    pub descriptors: Vec<(Slot, Arc<Descriptor>)>,
    pub starts: Vec<Start>,

    // Lowering fills in the rest.
    /// The tile of each core.
    pub core_tiles: Vec<TileId>,
    /// The channels and locks that each FIFO became, since a sequence may name them by it.
    pub fifo_parts: Vec<(Vec<Channel>, Vec<LockId>)>,
    /// Such as `@in`.
    pub channel_names: HashMap<Channel, String>,
    /// Of the host buffers, such as `%x`.
    pub argument_names: Vec<String>,
}

impl Config {
    /// It has no PDI yet.
    pub fn new(source: Arc<Source>, device: Device) -> Self {
        Self {
            source,
            device,
            pdis: Vec::new(),
            tiles: Vec::new(),
            buffers: Vec::new(),
            loose_memory: HashMap::new(),
            locks: Vec::new(),
            flows: Vec::new(),
            cascades: Vec::new(),
            descriptors: Vec::new(),
            starts: Vec::new(),
            core_tiles: Vec::new(),
            fifo_parts: Vec::new(),
            channel_names: HashMap::new(),
            argument_names: Vec::new(),
        }
    }

    /// Adds a PDI with nothing on its tiles.
    pub fn add_pdi(&mut self, id: u16, symbol: String, device: Device) -> PdiId {
        let (first_tile, is_placed) = (self.tiles.len() as u32, true);
        let pdi = PdiId::push(
            &mut self.pdis,
            Pdi {
                id,
                symbol,
                device,
                is_placed,
                first_tile,
            },
        );
        let positions = (0..device.columns() as u8)
            .flat_map(|column| (0..ROWS).map(move |row| Position { column, row }));
        let tile = |position: Position| Tile {
            pdi,
            kind: position.kind(),
            position: Some(position),
            declaration: None,
        };
        self.tiles.extend(positions.map(tile));
        pdi
    }

    pub fn place(&self, span: Span) -> Place {
        self.source.place(span)
    }

    /// Says that `what` cannot be checked or simulated.
    pub fn unsupported(&self, span: Span, what: impl fmt::Display) -> Error {
        Error::unsupported(self.place(span), what)
    }

    /// The lock that the design gives this number.
    pub fn lock_numbered(&self, tile: TileId, id: u8) -> Option<LockId> {
        let index = self
            .locks
            .iter()
            .position(|lock| (lock.tile, lock.id) == (tile, Some(id)))?;
        Some(LockId(index as u32))
    }

    pub fn tile_at(&self, pdi: PdiId, Position { column, row }: Position) -> Option<TileId> {
        let pdi = &self.pdis[pdi];
        let index = pdi.first_tile + u32::from(column) * u32::from(ROWS) + u32::from(row);
        (usize::from(column) < pdi.device.columns() && row < ROWS).then_some(TileId(index))
    }

    /// The tile that is so many columns and rows from another.
    pub fn tile_beside(&self, tile: TileId, columns: i8, rows: i8) -> Option<TileId> {
        let Tile { pdi, position, .. } = self.tiles[tile];
        let (column, row) = (
            position?.column.checked_add_signed(columns)?,
            position?.row.checked_add_signed(rows)?,
        );
        self.tile_at(pdi, Position { column, row })
    }

    pub fn tile_ids(&self) -> impl Iterator<Item = TileId> + use<> {
        (0..self.tiles.len() as u32).map(TileId)
    }

    /// Each tile's position. Those that aiecc has yet to place are given the first that are free,
    /// column by column.
    pub fn assumed_positions(&self) -> Vec<Position> {
        let undeclared = self.tiles.iter().filter(|it| it.declaration.is_none());
        let mut free: Vec<_> = undeclared
            .filter_map(|it| Some((it.pdi, it.position?)))
            .collect();
        let mut assume = |tile: &Tile| {
            let index = (free.iter()).position(|it| (it.0, it.1.kind()) == (tile.pdi, tile.kind));
            let row = tile.kind as u8;
            index.map_or(Position { column: 0, row }, |it| free.remove(it).1)
        };
        let tiles = self.tiles.iter();
        tiles
            .map(|it| it.position.unwrap_or_else(|| assume(it)))
            .collect()
    }

    /// Such as `memory tile (0, 1)`.
    pub fn tile_name(&self, tile: TileId) -> String {
        format!("{} {}", self.tiles[tile].kind, self.tile_label(tile))
    }

    /// Such as `(0, 2)`, or `(0, 2) of @gemm` in a PDI that the sequence loads.
    pub fn tile_label(&self, tile: TileId) -> String {
        match &self.tiles[tile] {
            tile if tile.pdi == PdiId(0) => tile.to_string(),
            tile => format!("{tile} of @{}", self.pdis[tile.pdi].symbol),
        }
    }

    /// The index of the core on a tile.
    pub fn core_at(&self, tile: TileId) -> Option<usize> {
        self.core_tiles.iter().position(|&it| it == tile)
    }

    /// Each start, with the descriptors that it runs.
    pub fn chains(&self) -> Vec<(&Start, Vec<(Slot, &Descriptor)>)> {
        let table: HashMap<_, _> = self.descriptors.iter().map(|it| (it.0, &*it.1)).collect();
        let chain = |start: &Start| {
            let tile = start.channel.tile;
            let find = |number| {
                let slot = Slot { tile, number };
                Some((slot, *table.get(&slot)?))
            };
            let (numbers, _) = descriptor_chain(start.first, |it| find(it)?.1.next);
            numbers.into_iter().map_while(find).collect()
        };
        self.starts.iter().map(|it| (it, chain(it))).collect()
    }

    /// The channel that the sequence means.
    pub fn channel(&self, endpoint: Endpoint) -> Option<Channel> {
        match endpoint {
            Endpoint::Channel(channel) => Some(channel),
            Endpoint::Fifo(fifo, tile, way) => {
                let mut channels = self.fifo_parts[fifo].0.iter().copied();
                channels.find(|it| (it.tile, it.way) == (tile, way))
            }
        }
    }

    /// Such as `@in`, or else its [physical name](Self::physical_name).
    pub fn channel_name(&self, channel: Channel) -> String {
        let name = self.channel_names.get(&channel).cloned();
        name.unwrap_or_else(|| self.physical_name(channel))
    }

    /// Such as `MM2S 0 of shim tile (0, 0)`.
    pub fn physical_name(&self, Channel { tile, way, index }: Channel) -> String {
        format!("{way} {index} of {}", self.tile_name(tile))
    }

    pub fn memory_name(&self, memory: Memory) -> String {
        match memory {
            Memory::Tile(buffer) => self.buffers[buffer as usize].name.clone(),
            Memory::Host(index) => match self.argument_names.get(index as usize) {
                Some(name) => format!("argument {name}"),
                None => format!("argument {index}"),
            },
        }
    }
}

/// One configuration of the array, as a device of a design gives it. Each has tiles of its own, and
/// so buffers, locks and channels of its own.
#[derive(Clone, Debug)]
pub(crate) struct Pdi {
    /// Its number in control code.
    pub id: u16,
    pub symbol: String,
    pub device: Device,
    /// Whether aiecc has no tile of it left to place.
    pub is_placed: bool,
    first_tile: u32,
}

#[derive(Clone, Debug)]
pub(crate) struct Tile {
    pub pdi: PdiId,
    pub kind: TileKind,
    /// `None` until aiecc has placed it.
    pub position: Option<Position>,
    /// Its value's name, with the `%`, and its operation. `None` if the design does not declare it.
    pub declaration: Option<(String, Span)>,
}

impl fmt::Display for Tile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.position, &self.declaration) {
            (Some(position), _) => position.fmt(f),
            (None, declaration) => f.write_str(declaration.as_ref().map_or("", |it| &it.0)),
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Buffer {
    /// For messages, such as `buffer @weights` or `object 1 of FIFO @in`.
    pub name: String,
    /// `None` for what the compiler of a core keeps to itself: globals, the stack, vector values.
    pub tile: Option<TileId>,
    pub bytes: u64,
    /// Repeated until the buffer is full.
    pub initial: Option<Arc<[u8]>>,
    /// Within its tile, once that has been chosen.
    pub address: Option<u32>,
    pub span: Span,
}

impl Buffer {
    /// What it holds when the design has been loaded.
    pub fn contents(&self) -> Vec<u8> {
        let mut contents = vec![0; self.bytes as usize];
        self.initialise(&mut contents);
        contents
    }

    /// Writes the initial values, if it has any, over its memory.
    pub fn initialise(&self, memory: &mut [u8]) {
        if let Some(initial) = self.initial.as_ref().filter(|it| !it.is_empty()) {
            memory
                .iter_mut()
                .zip(initial.iter().cycle())
                .for_each(|(to, &from)| *to = from);
        }
    }
}

/// A channel as the sequence names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Endpoint {
    Channel(Channel),
    /// Whichever channel of this shim the FIFO is given.
    Fifo(FifoId, TileId, DmaDirection),
}

impl Endpoint {
    pub fn tile(self) -> TileId {
        match self {
            Self::Channel(Channel { tile, .. }) | Self::Fifo(_, tile, _) => tile,
        }
    }

    pub fn way(self) -> DmaDirection {
        match self {
            Self::Channel(Channel { way, .. }) | Self::Fifo(_, _, way) => way,
        }
    }
}

/// A chain of descriptors that is queued when the design is loaded.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Start {
    pub channel: Channel,
    pub first: u16,
    pub executions: u64,
    pub pad_value: u32,
    pub span: Span,
}
