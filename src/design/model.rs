//! A design whose every operation is understood.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use super::ir::{Code, CoreEffect, HostEffect, Reg};
use super::{Descriptor, Function, Slot};
use crate::arch::{Device, Dimension, DmaDirection, Position, ROWS, TileKind};
use crate::diagnostic::{Error, Place, Source, Span};
use crate::mlir::{Scalar, Shaped};

/// Declares an index that cannot be taken for one of another kind.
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
index_type!(FifoId);

#[derive(Debug)]
pub(crate) struct Model {
    pub source: Arc<Source>,
    pub device: Device,
    /// Whether its module has no other `aie.device`.
    pub is_only_device: bool,
    /// Every tile of the device, column by column, and then the unplaced ones.
    pub tiles: Vec<Tile>,
    pub buffers: Vec<Buffer>,
    pub locks: Vec<Lock>,
    pub fifos: Vec<Fifo>,
    pub links: Vec<FifoLink>,
    pub flows: Vec<Flow>,
    /// From the tile that puts to the one that gets.
    pub cascades: Vec<(TileId, TileId)>,
    /// The descriptors that are written by hand, outside the sequence.
    pub descriptors: Vec<(Slot, Descriptor)>,
    pub starts: Vec<Start>,
    pub allocations: Vec<Allocation>,
    /// In the order of the outline's cores.
    pub cores: Vec<Core>,
    /// As in the outline.
    pub functions: Vec<Function>,
    pub sequence: Option<Sequence>,
    /// A buffer for all the memory of a tile that has none of its own, where the sequence may need one.
    pub loose_memory: HashMap<Position, BufferId>,
    /// The first operation that sets up tracing, which is ignored.
    pub trace: Option<Span>,
}

impl Model {
    pub fn place(&self, span: Span) -> Place {
        self.source.place(span)
    }

    /// Says that `what` cannot be checked or simulated.
    pub fn unsupported(&self, span: Span, what: impl fmt::Display) -> Error {
        super::spelling::unsupported_at(self.place(span), what)
    }

    /// The lock that the design gives this number.
    pub fn lock_numbered(&self, tile: TileId, id: u8) -> Option<LockId> {
        let index = self
            .locks
            .iter()
            .position(|lock| (lock.tile, lock.id) == (tile, Some(id)))?;
        Some(LockId(index as u32))
    }

    pub fn tile_at(&self, position: Position) -> Option<TileId> {
        let exists = usize::from(position.column) < self.device.columns() && position.row < ROWS;
        exists
            .then(|| TileId(u32::from(position.column) * u32::from(ROWS) + u32::from(position.row)))
    }

    pub fn tile_ids(&self) -> impl Iterator<Item = TileId> + use<> {
        (0..self.tiles.len() as u32).map(TileId)
    }

    pub fn fifo_ids(&self) -> impl Iterator<Item = FifoId> + use<> {
        (0..self.fifos.len() as u32).map(FifoId)
    }

    /// Whether aiecc has no tile left to place.
    pub fn is_placed(&self) -> bool {
        self.tiles.last().is_none_or(|tile| tile.position.is_some())
    }

    /// Such as `core (0, 2)`, or `core %worker` while it is unplaced.
    pub fn core_name(&self, core: usize) -> String {
        format!("core {}", self.tiles[self.cores[core].tile])
    }

    /// Such as `memory tile (0, 1)`.
    pub fn tile_name(&self, tile: TileId) -> String {
        format!("{} {}", self.tiles[tile].kind, self.tiles[tile])
    }

    /// The index of the core on a tile.
    pub fn core_on(&self, tile: TileId) -> Option<usize> {
        self.cores.iter().position(|core| core.tile == tile)
    }
}

#[derive(Debug)]
pub(crate) struct Tile {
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

#[derive(Clone, Debug)]
pub(crate) struct Lock {
    /// With its `@` or `%`.
    pub name: String,
    pub tile: TileId,
    pub id: Option<u8>,
    pub initial: i64,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LockAction {
    /// Waits for at least the value, and takes it.
    Take,
    /// Waits for exactly the value, and leaves it.
    Match,
    Release,
}

#[derive(Debug)]
pub(crate) struct Fifo {
    /// Without the `@`.
    pub name: String,
    pub producer: FifoEnd,
    /// At least one.
    pub consumers: Vec<FifoEnd>,
    /// Whether each end was given its own depth, which aiecc then keeps.
    pub depths_are_listed: bool,
    /// Whether an attribute rules out sharing memory.
    pub needs_dma: bool,
    pub synchronised: bool,
    /// How many times running each object is sent.
    pub repeats: u32,
    /// How many times a memory tile goes through its objects before it stops for good.
    pub passes: Option<u32>,
    pub initial: Vec<Arc<[u8]>>,
    pub pad_value: u32,
    /// The tile that `objectfifo.allocate` names.
    pub home: Option<TileId>,
    pub span: Span,
}

impl Fifo {
    /// The producer, then the consumers.
    pub fn ends(&self) -> impl Iterator<Item = &FifoEnd> {
        std::iter::once(&self.producer).chain(&self.consumers)
    }

    pub fn end(&self, index: usize) -> &FifoEnd {
        index
            .checked_sub(1)
            .map_or(&self.producer, |consumer| &self.consumers[consumer])
    }
}

#[derive(Debug)]
pub(crate) struct FifoEnd {
    pub tile: TileId,
    pub way: DmaDirection,
    /// Its shape is constant.
    pub object: Shaped,
    /// As declared.
    pub depth: u32,
    /// In elements, outermost first.
    pub dimensions: Vec<Dimension>,
    pub pinned_channel: Option<u8>,
    /// The end is this stream port of the core, and has no buffers.
    pub stream_port: Option<u8>,
}

impl FifoEnd {
    pub fn elements(&self) -> u64 {
        self.object.elements().unwrap_or_default()
    }

    pub fn bytes(&self) -> u64 {
        self.object.bytes().unwrap_or_default()
    }
}

/// Joins FIFOs on the tile where the inputs end and the outputs start.
#[derive(Debug)]
pub(crate) struct FifoLink {
    pub inputs: Vec<FifoId>,
    pub outputs: Vec<FifoId>,
    pub tile: TileId,
    /// In elements, for each FIFO on the side that has several; otherwise empty.
    pub offsets: Vec<u64>,
    pub span: Span,
}

impl FifoLink {
    /// The FIFOs of the side that has several, in the order of the offsets.
    pub fn sliced(&self) -> &[FifoId] {
        if self.inputs.len() > 1 {
            &self.inputs
        } else {
            &self.outputs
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

/// A name for a shim's channel.
#[derive(Debug)]
pub(crate) struct Allocation {
    pub name: String,
    pub channel: Channel,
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Bundle {
    Dma,
    Core,
    Trace,
    /// Such as a tile's control port, which is not modelled.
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
    /// The packets that take this way; `None` for a circuit, which everything takes.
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
        ends.filter_map(
            |(
                Port {
                    tile,
                    bundle,
                    index,
                },
                way,
            )| { (bundle == Bundle::Dma).then_some(Channel { tile, way, index }) },
        )
    }
}

#[derive(Debug)]
pub(crate) struct Core {
    pub tile: TileId,
    pub code: Code<CoreEffect>,
    pub ports: Vec<FifoPort>,
    pub span: Span,
}

impl Core {
    /// Where it first calls a kernel, if it ever does.
    pub fn first_call(&self) -> Option<Span> {
        let mut effects = self.code.effects();
        Some(
            effects
                .find(|it| matches!(it.0, CoreEffect::Call { .. }))?
                .1,
        )
    }
}

/// A core's use of one end of a FIFO.
#[derive(Debug)]
pub(crate) struct FifoPort {
    pub fifo: FifoId,
    /// An index among the FIFO's [ends](Fifo::ends).
    pub end: usize,
    pub largest_acquire: u32,
}

#[derive(Debug)]
pub(crate) struct Sequence {
    pub code: Code<HostEffect>,
    pub arguments: Vec<Argument>,
    pub span: Span,
}

/// A parameter of the sequence, as its code sees it.
#[derive(Debug)]
pub(crate) struct Argument {
    /// With the `%`.
    pub name: String,
    pub register: Reg,
    /// `None` for a buffer.
    pub scalar: Option<Scalar>,
}
