//! What cores and the sequence ask of the array.

use super::{Address, Reg};
use crate::arch::{
    Channel, DmaDirection, Iteration, LockAction, LockId, Packet, Position, RawDescriptor, TileId,
    UpdateFunction,
};
use crate::diagnostic::Span;
use crate::machine::{Endpoint, FifoId, PdiId};
use crate::mlir::Scalar;

#[derive(Debug)]
pub(crate) enum CoreEffect {
    /// Waits until `count` objects are held in all. A port is an index into the core's ports.
    Acquire {
        port: usize,
        count: u32,
    },
    Release {
        port: usize,
        count: u32,
    },
    /// Finds a held object, the oldest being 0.
    Object {
        to: Reg,
        port: usize,
        index: u32,
    },
    Lock(LockOperand),
    /// `function` is an index into the outline's functions.
    Call {
        function: usize,
        arguments: Box<[Reg]>,
        result: Reg,
        ty: Scalar,
    },
    PutCascade {
        from: Address,
    },
    GetCascade {
        to: Address,
    },
    PutStream {
        from: Reg,
    },
    GetStream {
        to: Reg,
        ty: Scalar,
    },
    /// An event for the trace: `event1` if true, and else `event0`.
    Mark(bool),
}

/// A use of a lock, whose value may be computed.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LockOperand {
    pub lock: LockId,
    pub action: LockAction,
    pub value: Reg,
}

#[derive(Debug)]
pub(crate) enum HostEffect {
    /// Writes a task's descriptors. The register then stands for the task.
    Configure {
        to: Reg,
        task: Box<Task>,
    },
    Start {
        task: Reg,
        /// Replaces the task's own count, for this start.
        repeats: Option<Reg>,
        /// A scratchpad parameter that does so, and may be at most that count.
        repeat_parameter: Option<usize>,
        withholds_token: bool,
    },
    /// The host refuses to launch unless the condition holds.
    Require {
        condition: Reg,
        message: String,
    },
    /// Takes a token from the task's channel, and frees the task.
    Await(Reg),
    Free(Reg),
    /// Takes a token.
    Wait(Endpoint),
    /// Takes a token from each of a rectangle of tiles.
    Sync {
        column: Reg,
        row: Reg,
        direction: Reg,
        channel: Reg,
        columns: Reg,
        rows: Reg,
    },
    SetLock {
        lock: LockId,
        value: Reg,
    },
    Write {
        base: Base,
        address: Reg,
        value: Reg,
        mask: Reg,
    },
    /// Waits until the bits of `mask` in a register have a value.
    Poll {
        base: Base,
        address: Reg,
        value: Reg,
        mask: Reg,
    },
    BlockWrite {
        base: Base,
        address: Reg,
        data: Address,
        bytes: usize,
    },
    /// Points the descriptor at `address` into a host buffer; `buffer` counts scalars too.
    Patch {
        address: Reg,
        buffer: usize,
        offset: Reg,
    },
    WriteDescriptor {
        tile: Position,
        id: u8,
        descriptor: Box<RawDescriptor>,
    },
    Push {
        tile: Position,
        way: DmaDirection,
        channel: u8,
        id: Reg,
        repeats: Reg,
        issue_token: bool,
    },
    ResetChannel(Channel),
    ResetCore(TileId),
    ResetFifo(FifoId),
    /// With `None`, it only resets the array.
    LoadPdi(Option<PdiId>),
    /// Adds a function of a scratchpad parameter to what is at an address.
    Update {
        base: Base,
        address: u32,
        parameter: usize,
        function: UpdateFunction,
        operand: u32,
    },
    /// What comes before belongs to the first launch alone.
    EndSetUp,
}

impl HostEffect {
    /// Starts a task as it was configured.
    pub fn start(task: Reg) -> Self {
        Self::Start {
            task,
            repeats: None,
            repeat_parameter: None,
            withholds_token: false,
        }
    }
}

/// What an address of a register write counts from.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Base {
    Array,
    Tile(Position),
    /// The address then counts words.
    Buffer(Reg),
}

/// A chain of descriptors for a channel.
#[derive(Debug)]
pub(crate) struct Task {
    pub endpoint: Endpoint,
    pub descriptors: Vec<Template>,
    /// `None` for `dma_memcpy_nd`, whose outermost size says how often it runs.
    pub repeats: Option<Reg>,
    pub issue_token: bool,
}

/// A descriptor as it is written: in elements, and perhaps with computed values.
#[derive(Debug)]
pub(crate) struct Template {
    pub buffer: Reg,
    pub element_bits: u32,
    /// The length if none is given, and no dimension either.
    pub buffer_elements: Option<u64>,
    pub offset: Reg,
    pub length: Option<Reg>,
    /// A scratchpad parameter that is added to the offset.
    pub offset_parameter: Option<usize>,
    /// One that is added to the length, and the elements that each of its units stands for.
    pub length_parameter: Option<(usize, u64)>,
    /// Sizes and strides, outermost first.
    pub dimensions: Vec<[Reg; 2]>,
    /// Before and after, for each dimension.
    pub padding: Vec<[u64; 2]>,
    pub iteration: Iteration,
    pub packet: Option<Packet>,
    pub id: Option<u8>,
    pub acquire: Option<LockOperand>,
    pub release: Option<LockOperand>,
    /// An index among the templates of its region.
    pub next: Option<usize>,
    pub span: Span,
}
