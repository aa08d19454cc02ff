//! The compact form of core bodies and runtime sequences, and its interpreter.
//!
//! Arithmetic, memory and control flow are instructions that a [`Thread`] executes by itself.
//! Whatever reaches outside, such as a lock or a transfer, is an *effect* that it hands to its caller.

mod arith;
mod counting;
mod effects;
mod influence;
mod thread;

pub(crate) use arith::{Binary, Comparison, Conversion};
pub(crate) use effects::*;
pub(crate) use influence::Influence;
pub(crate) use thread::{Fault, Stop, Thread};

use crate::arch::{Memory, index_type};
use crate::diagnostic::Span;
use crate::mlir::Scalar;

/// What a register of a core or of the sequence holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Value {
    /// Computed by a kernel that did not run.
    Unknown,
    /// An integer, sign-extended, or the bits of a float in its own format.
    Bits(u64),
    /// A memory and a byte within it.
    Address(Memory, u32),
}

impl Value {
    /// `None` unless it is a known number.
    pub fn bits(self) -> Option<u64> {
        match self {
            Self::Bits(bits) => Some(bits),
            _ => None,
        }
    }
}

index_type! {
    /// A register. Every value of the source has its own.
    Reg
}

#[derive(Debug)]
pub(crate) struct Function<E> {
    pub instructions: Vec<Instruction<E>>,
    /// The operation behind each instruction.
    pub spans: Vec<Span>,
    /// Constants are in their registers from the start.
    pub registers: Vec<Value>,
    /// Each operand that is a buffer or a view of one: the address of the whole buffer, and the
    /// operation.
    pub buffer_uses: Vec<(Reg, Span)>,
    /// Whether it has values of the `vector` dialect.
    pub has_vectors: bool,
}

impl<E> Function<E> {
    pub fn effects(&self) -> impl Iterator<Item = (&E, Span)> {
        let instructions = self.instructions.iter().zip(&self.spans);
        instructions.filter_map(|(instruction, &span)| match instruction {
            Instruction::Effect(effect) => Some((effect, span)),
            _ => None,
        })
    }
}

/// `base + index * scale`, in bytes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Address {
    pub base: Reg,
    pub index: Reg,
    pub scale: i32,
}

/// A position among the instructions.
pub(crate) type Label = usize;

#[derive(Debug)]
pub(crate) enum Instruction<E> {
    Move {
        to: Reg,
        from: Reg,
    },
    Binary {
        operator: Binary,
        /// Of the operands.
        ty: Scalar,
        to: Reg,
        operands: [Reg; 2],
    },
    Convert {
        conversion: Conversion,
        types: [Scalar; 2],
        to: Reg,
        from: Reg,
    },
    Select {
        to: Reg,
        condition: Reg,
        choices: [Reg; 2],
    },
    Point {
        to: Reg,
        at: Address,
    },
    Load {
        to: Reg,
        at: Address,
        ty: Scalar,
    },
    Store {
        from: Reg,
        at: Address,
        ty: Scalar,
    },
    Copy {
        to: Address,
        from: Address,
        bytes: u32,
    },
    Jump(Label),
    JumpUnless {
        condition: Reg,
        target: Label,
    },
    /// Adds `step` to the counter, and jumps back while it is below `end`.
    Repeat {
        counter: Reg,
        step: Reg,
        end: Reg,
        body: Label,
    },
    /// Does nothing where there is data.
    Skip(Box<Quiet>),
    Effect(E),
    End,
}

/// A loop or branch that no other core or channel can notice, so that a run without data may pass
/// over it.
#[derive(Debug)]
pub(crate) struct Quiet {
    pub exit: Label,
    /// A branch is passed over only if its condition is unknown.
    pub condition: Option<Reg>,
    /// It is one of the loops that stand for "for ever".
    pub endless: bool,
    /// Addresses in the buffers that it may write.
    pub written: Vec<Reg>,
    /// The first use of each buffer that is named outside it.
    pub used: Vec<(Reg, Span)>,
    pub results: Vec<Reg>,
}
