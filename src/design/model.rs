//! A design whose every operation is understood.

use std::collections::{BTreeSet, HashSet};
use std::ops::{Deref, DerefMut, Range};
use std::sync::Arc;

use super::aiecc::AieccOptions;
use super::ir::{self, CoreEffect, HostEffect, Reg};
use super::outline::Function;
use super::trace::DeclaredTrace;
use crate::arch::{
    BufferId, Bundle, Channel, Dimension, DmaDirection, Flow, LockId, Packet, TileId,
};
use crate::diagnostic::{Error, ErrorKind, Result, Span};
use crate::machine::{Config, FifoId};
use crate::mlir::{Scalar, Shaped};

#[derive(Debug)]
pub(crate) struct Model {
    /// What needs no lowering.
    pub config: Config,
    /// Whether its module has no other `aie.device`.
    pub is_only_device: bool,
    pub aiecc: AieccOptions,
    pub fifos: Vec<Fifo>,
    pub links: Vec<FifoLink>,
    pub allocations: Vec<Allocation>,
    /// The channels of routes that the design does not number. aiecc may choose others.
    pub chosen_channels: Vec<Channel>,
    /// In the order of the outline's cores.
    pub cores: Vec<Core>,
    /// As in the outline.
    pub functions: Vec<Function>,
    pub sequence: Option<Sequence>,
    pub scratchpad: Scratchpad,
    /// The first transfer that relies on routes to control ports, which aiecc adds only if asked to.
    pub assumed_overlay: Option<Span>,
    pub trace: DeclaredTrace,
}

/// IRON puts a hash of a kernel's options before its name, as in `35ea8e55_negate`.
pub(crate) fn without_hash(symbol: &str) -> &str {
    let is_hash = |it: &str| it.len() >= 8 && it.bytes().all(|it| it.is_ascii_hexdigit());
    let parts = symbol.split_once('_').filter(|it| is_hash(it.0));
    parts.map_or(symbol, |it| it.1)
}

impl Model {
    pub fn fifo_ids(&self) -> impl Iterator<Item = FifoId> + use<> {
        (0..self.fifos.len() as u32).map(FifoId)
    }

    /// Such as `core (0, 2)`, or `core %worker` while it is unplaced.
    pub fn core_name(&self, core: usize) -> String {
        format!("core {}", self.tile_label(self.cores[core].tile))
    }

    /// Its [name](Self::core_name), with its kernels while it is unplaced, as in
    /// `core %logical_core_0 (relu)`. IRON makes such names up, so they say nothing alone.
    pub fn core_title(&self, core: usize) -> String {
        let name = self.core_name(core);
        let kernels = Vec::from_iter(self.kernels_of(core).into_iter().map(without_hash));
        match self.tiles[self.cores[core].tile].position {
            None if !kernels.is_empty() => format!("{name} ({})", kernels.join(", ")),
            _ => name,
        }
    }

    /// The symbols of the kernels that a core calls.
    pub fn kernels_of(&self, core: usize) -> BTreeSet<&str> {
        let effects = self.cores[core].code.effects();
        let symbols = effects.filter_map(|(effect, _)| match *effect {
            CoreEffect::Call { function, .. } => Some(&*self.functions[function].symbol),
            _ => None,
        });
        symbols.collect()
    }

    /// The tiles to the west and the east of a placed one. A memory tile can keep objects in those.
    pub fn tiles_beside(&self, tile: TileId) -> impl Iterator<Item = TileId> {
        ([-1, 1].into_iter()).filter_map(move |columns| self.tile_beside(tile, columns, 0))
    }

    /// Why the sequence cannot be followed without the values of its scalars, if they are the cause:
    /// it does not fail in the same way with 1 for each.
    pub fn scalar_dependence(&self) -> Option<Error> {
        let ones = vec![1; self.scalar_count()];
        let without = (!ones.is_empty()).then(|| self.actions(None).err())??;
        let with = self.actions(Some(&ones)).err();
        (with.is_none_or(|it| it.message() != without.message())).then_some(without)
    }

    /// How many scalars a launch takes: the sequence's own, and then the scratchpad's.
    pub fn scalar_count(&self) -> usize {
        let arguments = self.sequence.iter().flat_map(|it| &it.arguments);
        arguments.filter(|it| it.scalar.is_some()).count() + self.scratchpad.used().count()
    }

    /// The channels that are not free for a FIFO or a route to be given.
    pub fn numbered_channels(&self) -> HashSet<Channel> {
        let started = self.starts.iter().map(|it| it.channel);
        let named = self.allocations.iter().map(|it| it.channel);
        let routed = self.flows.iter().flat_map(Flow::channels);
        let ends = self.fifos.iter().flat_map(Fifo::ends);
        let pinned = ends.filter_map(|end| Some(end.channel(end.pinned_channel?)));
        started.chain(named).chain(routed).chain(pinned).collect()
    }

    /// Where it first declares or routes a trace, if it does.
    pub fn trace_span(&self) -> Option<Span> {
        let mut flows = self.flows.iter();
        (self.trace.span).or_else(|| Some(flows.find(|it| it.source.bundle == Bundle::Trace)?.span))
    }

    /// The index of the core on a tile.
    pub fn core_on(&self, tile: TileId) -> Option<usize> {
        self.cores.iter().position(|core| core.tile == tile)
    }
}

impl Deref for Model {
    type Target = Config;

    fn deref(&self) -> &Config {
        &self.config
    }
}

impl DerefMut for Model {
    fn deref_mut(&mut self) -> &mut Config {
        &mut self.config
    }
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
    /// How many times in a row each object is sent.
    pub repeats: u32,
    /// How many times its sender goes through its objects before it stops for good.
    pub passes: Option<u32>,
    pub initial: Vec<Arc<[u8]>>,
    pub pad_value: u32,
    /// The header of its objects, if it is packet-switched.
    pub packet: Option<Packet>,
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
    pub fn channel(&self, index: u8) -> Channel {
        let (tile, way) = (self.tile, self.way);
        Channel { tile, way, index }
    }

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
    /// The elements of each slice, in an object that has `whole` of them.
    pub fn slices(&self, whole: u64) -> impl Iterator<Item = Range<u64>> {
        let ends = self.offsets.iter().skip(1).copied().chain([whole]);
        self.offsets
            .iter()
            .zip(ends)
            .map(|(&start, end)| start..end)
    }

    /// The FIFOs of the side that has several, in the order of the offsets.
    pub fn sliced(&self) -> &[FifoId] {
        if self.inputs.len() > 1 {
            &self.inputs
        } else {
            &self.outputs
        }
    }
}

/// A name for a channel: a shim's allocation, or an endpoint of a route.
#[derive(Debug)]
pub(crate) struct Allocation {
    pub name: String,
    pub channel: Channel,
}

#[derive(Debug)]
pub(crate) struct Core {
    pub tile: TileId,
    pub code: ir::Function<CoreEffect>,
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
    pub code: ir::Function<HostEffect>,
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

/// The words that the host may set before each run, without changing the control code.
#[derive(Debug, Default)]
pub(crate) struct Scratchpad {
    pub parameters: Vec<ScratchpadParameter>,
    /// What aiecc adds to the tiles whose cores read them.
    pub uses: Vec<(TileId, ScratchpadUse)>,
}

impl Scratchpad {
    /// Those that a launch must be given.
    pub fn used(&self) -> impl Iterator<Item = &ScratchpadParameter> {
        self.parameters.iter().filter(|it| it.is_used)
    }
}

#[derive(Debug)]
pub(crate) struct ScratchpadParameter {
    /// Without the `@`.
    pub name: String,
    pub ty: Scalar,
    /// Its index in the scratchpad, unless aiecc has found that it needs none.
    pub word: Option<u8>,
    pub kind: ScratchpadKind,
    pub is_used: bool,
}

impl ScratchpadParameter {
    /// A word that no parameter of a design stands for.
    pub fn of_word(word: u8) -> Self {
        Self {
            name: format!("scratchpad{word}"),
            ty: Scalar::Int {
                bits: 32,
                unsigned: false,
            },
            word: Some(word),
            kind: ScratchpadKind::Plain,
            is_used: true,
        }
    }

    /// The value that a launch's scalar stands for, if it can be passed.
    pub fn value_of(&self, bits: u64) -> Result<i64> {
        match self.ty.wrap(bits) as i64 {
            value @ (..0 | 0x4000_0000..)
                if self.kind == ScratchpadKind::Core && self.ty.bits() > 30 =>
            {
                let note = "a parameter that a core reads has 30 bits and no sign";
                Err(self.refusal(value).note(note))
            }
            value => Ok(value),
        }
    }

    pub fn refusal(&self, value: i64) -> Error {
        let name = &self.name;
        let message = format!("{value} does not fit the scratchpad parameter `{name}`");
        Error::new(ErrorKind::Argument, message)
    }

    /// The word that the host writes for a value.
    pub fn encode(&self, bits: u64) -> u32 {
        let value = bits as u32 & u32::MAX >> (32 - self.ty.bits().min(32));
        match self.kind {
            ScratchpadKind::Core => value << 2,
            ScratchpadKind::Plain => value,
            ScratchpadKind::Repeat => value << 16,
        }
    }
}

/// What a parameter is for, which decides how the host writes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ScratchpadKind {
    /// A core reads it. It lies above the two bits that the firmware clears.
    Core,
    Plain,
    /// It lies where a task queue has its repeat count.
    Repeat,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum ScratchpadUse {
    /// The copy of a parameter that a core reads.
    Buffer(usize, BufferId),
    /// What a core waits for until its copies are filled.
    Lock(LockId),
}
