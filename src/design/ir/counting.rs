//! Runs a core's own program while counting its work.

use super::thread::{Fault, Stop, Thread};
use super::{Binary, Instruction};
use crate::machine::{Count, Memories, Work};
use crate::mlir::Scalar;

impl<'c, E> Thread<'c, E> {
    /// As [`Self::run`]. A program with vectors counts as nothing, since we run those lane by lane.
    #[inline(never)]
    pub fn run_counting<M: Memories>(
        &mut self,
        memories: &mut M,
        fuel: &mut u64,
        work: &mut Work,
    ) -> Result<Stop<'c, E>, Fault> {
        while *fuel > 0 && !self.code.has_vectors {
            *fuel -= 1;
            if let Some(count) = count_of(&self.code.instructions[self.next]) {
                work[count] += 1;
            }
            match self.run(memories, &mut 1)? {
                Stop::OutOfFuel => {}
                stop => return Ok(stop),
            }
        }
        self.run(memories, fuel)
    }
}

/// Arithmetic on indices is left out, since a core's address units do most of it.
fn count_of<E>(instruction: &Instruction<E>) -> Option<Count> {
    match *instruction {
        Instruction::Load { .. } => Some(Count::ScalarLoads),
        Instruction::Store { .. } => Some(Count::ScalarStores),
        Instruction::Binary { operator, ty, .. } => match ty {
            Scalar::Index => None,
            _ if !ty.is_float() => Some(Count::ScalarOperations),
            _ if operator == Binary::Divide || ty.bits() == 64 => Some(Count::SlowOperations),
            _ => Some(Count::ScalarFloats),
        },
        _ => None,
    }
}
