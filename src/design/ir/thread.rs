//! The interpreter.

use std::ops::Range;

use super::influence::Influence;
use super::{Address, Function, Instruction, Label, Quiet, Reg, Value};
use crate::arch::Memory;
use crate::diagnostic::Span;
use crate::machine::{Access, Memories, Snapshot};
use crate::mlir::Scalar;

/// Why a thread has handed back control.
#[derive(Debug)]
pub(crate) enum Stop<'c, E> {
    /// The thread stays at the effect until it is told to [advance](Thread::advance).
    Effect(&'c E),
    OutOfFuel,
    Ended,
    /// It has entered an endless loop that has no effect.
    Spinning,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Fault {
    /// What to do next depends on an unknown value.
    Unknown,
    OutOfBounds {
        memory: Memory,
        byte: i32,
        access: Access,
    },
    DivisionByZero,
}

/// One execution of some code.
#[derive(Debug)]
pub(crate) struct Thread<'c, E> {
    pub(super) code: &'c Function<E>,
    pub(super) next: Label,
    pub registers: Vec<Value>,
    /// By the register of a loop's counter: how often the loop has ended.
    loop_exits: Vec<u64>,
}

impl<'c, E> Thread<'c, E> {
    pub fn new(code: &'c Function<E>) -> Self {
        Self {
            code,
            next: 0,
            registers: code.registers.clone(),
            loop_exits: vec![0; code.registers.len()],
        }
    }

    pub fn restart(&mut self) {
        self.next = 0;
        self.registers.clone_from(&self.code.registers);
        self.loop_exits.iter_mut().for_each(|it| *it += 1);
    }

    /// `influence` must be that of its code.
    pub fn snapshot(&mut self, snapshot: &mut Snapshot, influence: &[Influence]) {
        snapshot.exact(self.next);
        for (index, influence) in influence.iter().enumerate() {
            match (*influence, self.registers[index]) {
                (Influence::Any, value) => snapshot.exact(value),
                (Influence::Counts { end }, Value::Bits(count)) => {
                    let end = self.integer(end).unwrap_or(i64::MIN);
                    let room = end.saturating_sub(count as i64).max(1) as u64 - 1;
                    let skipped = snapshot.counter(room, self.loop_exits[index]);
                    self.registers[index] = Value::Bits(count.wrapping_add(skipped));
                }
                (_, Value::Address(memory, _)) => snapshot.exact(memory),
                (_, value) => snapshot.exact(value == Value::Unknown),
            }
        }
    }

    /// The operation at which it stands.
    pub fn span(&self) -> Span {
        self.code.spans[self.next]
    }

    pub fn has_ended(&self) -> bool {
        matches!(self.code.instructions[self.next], Instruction::End)
    }

    /// Steps past the effect at which it stopped.
    pub fn advance(&mut self) {
        self.next += 1;
    }

    /// Runs to the next effect. Each instruction takes one unit of fuel.
    #[inline(always)]
    pub fn run<M: Memories>(
        &mut self,
        memories: &mut M,
        fuel: &mut u64,
    ) -> Result<Stop<'c, E>, Fault> {
        let code = self.code;
        while *fuel > 0 {
            *fuel -= 1;
            let mut next = self.next + 1;
            match code.instructions[self.next] {
                Instruction::Effect(ref effect) => return Ok(Stop::Effect(effect)),
                Instruction::End => return Ok(Stop::Ended),
                Instruction::Move { to, from } => self.registers[to] = self.registers[from],
                Instruction::Binary {
                    operator,
                    ty,
                    to,
                    operands,
                } => {
                    self.registers[to] = match operands.map(|it| self.registers[it]) {
                        [Value::Bits(left), Value::Bits(right)] => Value::Bits(
                            operator
                                .apply(ty, left, right)
                                .ok_or(Fault::DivisionByZero)?,
                        ),
                        _ => Value::Unknown,
                    };
                }
                Instruction::Convert {
                    conversion,
                    types,
                    to,
                    from,
                } => {
                    let converted = self.bits(from).map(|bits| conversion.apply(types, bits));
                    self.registers[to] = converted.map_or(Value::Unknown, Value::Bits);
                }
                Instruction::Select {
                    to,
                    condition,
                    choices,
                } => {
                    let chosen = self
                        .bits(condition)
                        .map(|bits| choices[usize::from(bits == 0)]);
                    self.registers[to] = chosen.map_or(Value::Unknown, |it| self.registers[it]);
                }
                Instruction::Point { to, at } => {
                    let place = self.resolve(at);
                    self.registers[to] =
                        place.map_or(Value::Unknown, |it| Value::Address(it.0, it.1));
                }
                Instruction::Load { to, at, ty } => {
                    self.registers[to] = self.load(memories, at, ty)?
                }
                Instruction::Store { from, at, ty } => {
                    let bytes = self.bits(from).ok().map(u64::to_le_bytes);
                    self.write(memories, at, bytes.as_ref().map(|it| &it[..width(ty)]))?;
                }
                Instruction::Copy { to, from, bytes } => {
                    let copied = self
                        .read(memories, from, bytes as usize)?
                        .map(<[u8]>::to_vec);
                    self.write(memories, to, copied.as_deref())?;
                    *fuel = fuel.saturating_sub(u64::from(bytes) / 64);
                }
                Instruction::Jump(target) => next = target,
                Instruction::JumpUnless { condition, target } => {
                    if self.bits(condition)? == 0 {
                        next = target;
                    }
                }
                Instruction::Repeat {
                    counter,
                    step,
                    end,
                    body,
                } => {
                    let count = self.integer(counter)?.saturating_add(self.integer(step)?);
                    self.registers[counter] = Value::Bits(count as u64);
                    if count < self.integer(end)? {
                        next = body;
                    } else if !M::HAS_DATA {
                        self.loop_exits[counter] += 1;
                    }
                }
                Instruction::Skip(ref quiet) => {
                    if !M::HAS_DATA && self.skip(memories, quiet)? {
                        if quiet.endless {
                            return Ok(Stop::Spinning);
                        }
                        next = quiet.exit;
                    }
                }
            }
            self.next = next;
        }
        Ok(Stop::OutOfFuel)
    }

    #[inline]
    pub fn bits(&self, register: Reg) -> Result<u64, Fault> {
        match self.registers[register] {
            Value::Bits(bits) => Ok(bits),
            _ => Err(Fault::Unknown),
        }
    }

    #[inline]
    pub fn integer(&self, register: Reg) -> Result<i64, Fault> {
        self.bits(register).map(|bits| bits as i64)
    }

    /// The bytes at an address, or `None` if they are unknown.
    #[inline]
    pub fn read<'m>(
        &self,
        memories: &'m mut impl Memories,
        at: Address,
        length: usize,
    ) -> Result<Option<&'m [u8]>, Fault> {
        self.report_use(memories, at.base, &self.code.spans[self.next]);
        let Some((memory, byte)) = self.resolve(at) else {
            return Ok(None);
        };
        memories.loading(memory, byte, &self.code.spans[self.next]);
        memories.accessing(memory, byte as usize..byte as usize + length, Access::Load);
        match memories.bytes(memory) {
            Some(bytes) => Ok(Some(
                &bytes[within(bytes, memory, byte, length, Access::Load)?],
            )),
            None => Ok(None),
        }
    }

    /// Writes bytes to an address; `None` stands for unknown ones.
    #[inline]
    pub fn write(
        &self,
        memories: &mut impl Memories,
        at: Address,
        data: Option<&[u8]>,
    ) -> Result<(), Fault> {
        self.report_use(memories, at.base, &self.code.spans[self.next]);
        match (self.resolve(at), data) {
            (Some((memory, byte)), Some(data)) => {
                let range = byte as usize..byte as usize + data.len();
                memories.accessing(memory, range, Access::Write);
                if let Some(bytes) = memories.bytes(memory) {
                    let range = within(bytes, memory, byte, data.len(), Access::Write)?;
                    bytes[range].copy_from_slice(data);
                }
                Ok(())
            }
            _ => self.forget(memories, at.base),
        }
    }

    #[inline]
    fn report_use<M: Memories>(&self, memories: &mut M, address: Reg, at: &Span) {
        if !M::HAS_DATA
            && let Value::Address(memory, _) = self.registers[address]
        {
            memories.using(memory, at);
        }
    }

    #[inline]
    fn resolve(&self, at: Address) -> Option<(Memory, u32)> {
        match (self.registers[at.base], self.registers[at.index]) {
            (Value::Address(memory, base), Value::Bits(index)) => {
                // Addresses wrap at 32 bits, as the device's do.
                let offset = (index as u32).wrapping_mul(at.scale as u32);
                Some((memory, base.wrapping_add(offset)))
            }
            _ => None,
        }
    }

    #[inline]
    fn load(&self, memories: &mut impl Memories, at: Address, ty: Scalar) -> Result<Value, Fault> {
        let bits = match self.read(memories, at, width(ty))? {
            None => return Ok(Value::Unknown),
            Some(&[a, b, c, d]) => u32::from_le_bytes([a, b, c, d]).into(),
            Some(bytes) => bytes
                .iter()
                .rfold(0, |bits, &byte| bits << 8 | u64::from(byte)),
        };
        Ok(Value::Bits(ty.wrap(bits)))
    }

    fn forget(&self, memories: &mut impl Memories, address: Reg) -> Result<(), Fault> {
        let Value::Address(memory, _) = self.registers[address] else {
            return Err(Fault::Unknown);
        };
        memories.forget(memory);
        Ok(())
    }

    /// Makes unknown all that the quiet code would have computed, unless it can be followed.
    fn skip(&mut self, memories: &mut impl Memories, quiet: &Quiet) -> Result<bool, Fault> {
        if quiet.condition.is_some_and(|it| self.bits(it).is_ok()) {
            return Ok(false);
        }
        for (address, span) in &quiet.used {
            self.report_use(memories, *address, span);
        }
        for &address in &quiet.written {
            self.forget(memories, address)?;
        }
        for &result in &quiet.results {
            self.registers[result] = Value::Unknown;
        }
        Ok(true)
    }
}

#[inline]
fn width(ty: Scalar) -> usize {
    ty.bits().div_ceil(8).min(8) as usize
}

#[inline]
fn within(
    bytes: &[u8],
    memory: Memory,
    byte: u32,
    length: usize,
    access: Access,
) -> Result<Range<usize>, Fault> {
    let range = byte as usize..byte as usize + length;
    if range.end > bytes.len() {
        return Err(Fault::OutOfBounds {
            memory,
            byte: byte as i32,
            access,
        });
    }
    Ok(range)
}
