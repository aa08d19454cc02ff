//! Loops and branches with regions: the `scf` dialect.

use super::{Compiler, Dialect, Local};
use crate::design::Type;
use crate::design::ir::{Binary, Comparison, Instruction, Label, Quiet, Reg, Value};
use crate::design::spelling::{name_of, unknown};
use crate::diagnostic::Result;
use crate::mlir::{Bracket, Cursor, Kind, Node, Operation, Scalar};

/// A loop of this many trips is meant to be endless. IRON's endless loops count to 2^63 - 1 or
/// 2^32 - 1, and those of hand-written designs to about 2^24 - 1.
const ENDLESS_TRIPS: i64 = (1 << 24) - 1;

/// The state of the compiler where a loop or branch starts.
struct Checkpoint {
    placeholder: Label,
    side_effects: usize,
    written: usize,
    buffer_uses: usize,
    registers: usize,
}

impl<'t, D: Dialect> Compiler<'_, 't, D> {
    pub(super) fn structured(&mut self, name: &str, operation: &Operation<'t>) -> Result<()> {
        let mut operands = operation.operands.clone();
        let results = match name {
            "for" => {
                let counter = operands.require(Kind::Value)?;
                let mut bound = |keyword| {
                    operands
                        .expect(keyword)
                        .and_then(|()| self.value(&mut operands))
                };
                let bounds = [bound("=")?, bound("to")?, bound("step")?];
                self.counted_loop(operation, counter, bounds, operands)?
            }
            "while" => self.while_loop(operation)?,
            "if" => self.branches(operation)?,
            "index_switch" => self.cases(operation)?,
            "execute_region" => {
                let results = self.result_locals(&mut operands)?;
                operands.eat("no_inline");
                self.blocks(operation.body()?, &results)?;
                results
            }
            _ => return Err(unknown(operation)),
        };
        self.bind(operation, results);
        Ok(())
    }

    /// `rest` is what follows the bounds: any `iter_args(%a = %first)`, and the body.
    pub(super) fn counted_loop(
        &mut self,
        operation: &Operation<'t>,
        name: Node<'t>,
        [first, end, step]: [Local; 3],
        mut rest: Cursor<'t>,
    ) -> Result<Vec<Local>> {
        let carried = if rest.eat("iter_args") {
            self.carried_values(rest.parentheses()?)?
        } else {
            Vec::new()
        };
        let start = self.checkpoint();
        let trips = [&first, &end, &step].map(|it| self.known(it.register));
        let (end, step) = (end.register, step.register);
        let condition = self.binary(
            Binary::Compare(Comparison::LESS),
            Scalar::Index,
            [first.register, end],
        );
        let never = self.jump_unless(condition);
        let counter = self.copy_of(first.register);
        self.bind_name(name, Local::new(counter, first.ty));

        let body = self.here();
        self.yielding_region(operation, operation.body()?, &carried)?;
        self.emit(Instruction::Repeat {
            counter,
            step,
            end,
            body,
        });
        self.set_target(never, self.here());

        let endless = matches!(trips, [Some(first), Some(end), Some(step)] if end.saturating_sub(first) / step.max(1) >= ENDLESS_TRIPS);
        self.allow_skipping(start, None, endless, &carried);
        self.side_effects += usize::from(endless);
        Ok(carried)
    }

    /// Reads `%a = %first, ...`, and initialises each loop-carried value.
    fn carried_values(&mut self, list: Cursor<'t>) -> Result<Vec<Local>> {
        list.list(|item| {
            let name = item.require(Kind::Value)?;
            item.expect("=")?;
            let first = self.value(item)?;
            let carried = Local::new(self.copy_of(first.register), first.ty);
            self.bind_name(name, carried.clone());
            Ok(carried)
        })
    }

    /// `scf.while (%a = %first) : (T) -> (U) { scf.condition(%c) %x } do { ^bb0(%y: U): scf.yield %b }`
    fn while_loop(&mut self, operation: &Operation<'t>) -> Result<Vec<Local>> {
        let carried = match operation.operands.clone().optional_group(Bracket::Round) {
            Some(list) => self.carried_values(list)?,
            None => Vec::new(),
        };
        let [before, after] = operation.regions()[..] else {
            return Err(operation.error("`scf.while` has two regions"));
        };
        operation.operands.clone().skip_past("do");
        // The loop may be polling a buffer that a DMA or another core writes, so it is never skipped.
        self.side_effects += 1;
        let top = self.here();
        let mut test = self
            .straight_region(before)?
            .ok_or_else(|| operation.error("`scf.condition` is missing"))?;
        let condition = self.value(&mut test.parentheses()?)?.register;
        let passed = self.values(&mut test)?;
        let done = self.jump_unless(condition);

        if let Some(block) = after.inside().blocks()?.first() {
            for ((name, _), value) in self.block_arguments(block)?.into_iter().zip(&passed) {
                self.bind_name(name, value.clone());
            }
        }
        self.yielding_region(operation, after, &carried)?;
        self.emit(Instruction::Jump(top));
        self.set_target(done, self.here());
        Ok(passed)
    }

    /// `scf.if %c -> (T) { ... } else { ... }`
    fn branches(&mut self, operation: &Operation<'t>) -> Result<Vec<Local>> {
        let mut operands = operation.operands.clone();
        let condition = self.value(&mut operands)?.register;
        let results = self.result_locals(&mut operands)?;
        let start = self.checkpoint();
        let otherwise = self.jump_unless(condition);
        self.yielding_region(operation, operation.body()?, &results)?;
        let done = self.emit(Instruction::Jump(0));
        self.set_target(otherwise, self.here());
        if operands.skip_past("else") {
            let region = operands.require(Kind::Group(Bracket::Curly))?;
            self.yielding_region(operation, region, &results)?;
        }
        self.set_target(done, self.here());
        self.allow_skipping(start, Some(condition), false, &results);
        Ok(results)
    }

    /// `scf.index_switch %i -> T case 0 { ... } default { ... }`
    fn cases(&mut self, operation: &Operation<'t>) -> Result<Vec<Local>> {
        let mut operands = operation.operands.clone();
        let index = self.value(&mut operands)?.register;
        operands.skip_attributes();
        let results = self.result_locals(&mut operands)?;
        let start = self.checkpoint();
        let mut exits = Vec::new();
        while operands.eat("case") {
            let case = self.operand(&mut operands)?;
            let condition = self.binary(
                Binary::Compare(Comparison::EQUAL),
                Scalar::Index,
                [index, case],
            );
            let otherwise = self.jump_unless(condition);
            self.yielding_region(
                operation,
                operands.require(Kind::Group(Bracket::Curly))?,
                &results,
            )?;
            exits.push(self.emit(Instruction::Jump(0)));
            self.set_target(otherwise, self.here());
        }
        operands.expect("default")?;
        self.yielding_region(
            operation,
            operands.require(Kind::Group(Bracket::Curly))?,
            &results,
        )?;
        exits
            .into_iter()
            .for_each(|exit| self.set_target(exit, self.here()));
        self.allow_skipping(start, Some(index), false, &results);
        Ok(results)
    }

    /// Reads `-> (T, U)` or `-> T, U`, if it is there.
    fn result_locals(&mut self, cursor: &mut Cursor<'t>) -> Result<Vec<Local>> {
        let mut types: Vec<Type> = Vec::new();
        while cursor.eat(if types.is_empty() { "->" } else { "," }) {
            match cursor.optional_group(Bracket::Round) {
                Some(list) => types.extend(list.list(Cursor::ty)?),
                None => types.push(cursor.ty()?),
            }
        }
        Ok(types.into_iter().map(|ty| self.fresh_local(ty)).collect())
    }

    fn yielding_region(
        &mut self,
        owner: &Operation<'t>,
        region: Node<'t>,
        targets: &[Local],
    ) -> Result<()> {
        let values = match self.straight_region(region)? {
            Some(mut operands) => self.values(&mut operands)?,
            None => Vec::new(),
        };
        self.assign(owner, targets, &values)
    }

    /// Compiles a region of one block, and gives the operands of its terminator.
    fn straight_region(&mut self, region: Node<'t>) -> Result<Option<Cursor<'t>>> {
        for operation in region
            .inside()
            .blocks()?
            .iter()
            .flat_map(|block| &block.operations)
        {
            match &*name_of(operation) {
                "scf.yield" | "scf.condition" | "affine.yield" => {
                    return Ok(Some(operation.operands.clone()));
                }
                _ => self.operation(operation)?,
            }
        }
        Ok(None)
    }

    fn checkpoint(&mut self) -> Checkpoint {
        Checkpoint {
            placeholder: self.emit(Instruction::Jump(self.here() + 1)),
            side_effects: self.side_effects,
            written: self.written.len(),
            buffer_uses: self.code.buffer_uses.len(),
            registers: self.code.registers.len(),
        }
    }

    /// Lets the checks, which have no data, skip the code since `start` if it has no side effects.
    fn allow_skipping(
        &mut self,
        start: Checkpoint,
        condition: Option<Reg>,
        endless: bool,
        results: &[Local],
    ) {
        if self.side_effects != start.side_effects {
            return;
        }
        let mut written = self.written.split_off(start.written);
        written.sort_unstable();
        written.dedup();
        self.written.extend(&written);
        let is_set_before = |&it: &Reg| {
            (it.0 as usize) < start.registers || self.code.registers[it] != Value::Unknown
        };
        if written.iter().all(is_set_before) {
            let results = results.iter().map(|it| it.register).collect();
            let mut used = self.code.buffer_uses[start.buffer_uses..].to_vec();
            used.retain(|it| (it.0.0 as usize) < start.registers);
            used.sort_by_key(|it| it.0);
            used.dedup_by_key(|it| it.0);
            let quiet = Quiet {
                exit: self.here(),
                condition,
                endless,
                written,
                used,
                results,
            };
            self.code.instructions[start.placeholder] = Instruction::Skip(Box::new(quiet));
        }
    }
}
