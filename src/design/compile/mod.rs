//! From operations to a [`ir::Function`].

mod affine;
mod arith;
mod blocks;
mod core;
mod devices;
mod host;
mod memory;
mod program;
mod registers;
mod scratchpad;
mod structured;
mod template;
mod vector;

use std::collections::HashMap;

pub(super) use self::core::core;
pub(super) use host::sequence;
pub(super) use program::dma_program;

use super::harmless::expect_all_read;
use super::ir::{self, Binary, Instruction, Label, Reg, Value};
use super::scope::{Item, Scope, results, undefined};
use super::spelling::{name_of, unknown, unsupported};
use super::{Model, Type};
use crate::arch::{LockId, Memory};
use crate::diagnostic::{Result, Span};
use crate::mlir::{Cursor, Kind, Node, Operation, Scalar};

/// Limits nested regions and inlined calls together, since the compiler recurses into both.
const MAX_NESTING: usize = 48;
/// Limits the size of the code, which inlining and vectors can make far larger than its text.
const MAX_WORK: usize = 2 << 20;

/// Compiles the operations that are specific to a core, or to the sequence.
trait Dialect: Sized {
    type Effect;

    fn compile<'t>(
        compiler: &mut Compiler<'_, 't, Self>,
        name: &str,
        operation: &Operation<'t>,
    ) -> Result<()>;
}

/// An SSA value. A vector is kept in a buffer of its own, so its register holds an address.
#[derive(Clone, Debug)]
struct Local {
    register: Reg,
    ty: Type,
    /// For a view, the address of the whole buffer.
    root: Reg,
}

impl Local {
    fn new(register: Reg, ty: Type) -> Self {
        Self {
            register,
            ty,
            root: register,
        }
    }
}

struct Compiler<'a, 't, D: Dialect> {
    model: &'a mut Model,
    scope: &'a Scope<'t>,
    /// For a sequence: the scope of each PDI.
    devices: &'a [Scope<'t>],
    dialect: D,
    code: ir::Function<D::Effect>,
    constants: HashMap<Value, Reg>,
    /// By name, and by position in a group of results. MLIR has no shadowing, so one map will do.
    locals: HashMap<(&'t str, usize), Local>,
    /// The results of `aie.get_lock`.
    locks: HashMap<&'t str, LockId>,
    globals: HashMap<String, Local>,
    /// The base addresses of the buffers that have been written so far.
    written: Vec<Reg>,
    /// How many operations so far have an effect that another core or a channel can see.
    side_effects: usize,
    nesting: usize,
    operations: usize,
    /// The span of the operation being compiled.
    span: Span,
}

impl<'a, 't, D: Dialect> Compiler<'a, 't, D> {
    fn new(model: &'a mut Model, scope: &'a Scope<'t>, dialect: D, span: Span) -> Self {
        Self {
            model,
            scope,
            devices: &[],
            dialect,
            code: ir::Function {
                instructions: Vec::new(),
                spans: Vec::new(),
                registers: Vec::new(),
                buffer_uses: Vec::new(),
                has_vectors: false,
            },
            constants: HashMap::new(),
            locals: HashMap::new(),
            locks: HashMap::new(),
            globals: HashMap::new(),
            written: Vec::new(),
            side_effects: 0,
            nesting: 0,
            operations: 0,
            span,
        }
    }

    /// Compiles the body of a core or of a sequence.
    fn finish(mut self, owner: &Operation<'t>) -> Result<(ir::Function<D::Effect>, D)> {
        self.blocks(owner.body()?, &[])?;
        expect_all_read(owner)?;
        self.span = owner.span;
        self.emit(Instruction::End);
        Ok((self.code, self.dialect))
    }

    fn operation(&mut self, operation: &Operation<'t>) -> Result<()> {
        self.operations += 1;
        if self.nesting == MAX_NESTING {
            return Err(unsupported(
                operation,
                format_args!("recursion, or nesting deeper than {MAX_NESTING},"),
            ));
        }
        if self.operations + self.code.instructions.len() > MAX_WORK {
            return Err(unsupported(
                operation,
                format_args!("code of more than {MAX_WORK} operations"),
            ));
        }
        let outer = std::mem::replace(&mut self.span, operation.span);
        self.nesting += 1;
        let name = name_of(operation);
        match name.split_once('.').unwrap_or_default() {
            _ if operation.is_generic() => Err(unknown(operation)),
            ("arith" | "index", rest) => self.arith(rest, operation),
            ("emitc", "cast") => self.c_cast(operation),
            ("scf", rest) => self.structured(rest, operation),
            ("affine", rest) => self.affine(rest, operation),
            ("memref", rest) => self.memory(rest, operation),
            ("vector", rest) => self.vector(rest, operation),
            ("aie", "get_buffer") => self
                .value(&mut operation.operands.clone())
                .map(|it| self.bind(operation, [it])),
            // The reader has declared these.
            ("aie", "buffer" | "lock") => Ok(()),
            ("aie", "get_lock") => self.name_lock(operation),
            _ => D::compile(self, &name, operation),
        }?;
        self.nesting -= 1;
        self.span = outer;
        Ok(())
    }

    fn emit(&mut self, instruction: Instruction<D::Effect>) -> Label {
        self.code.instructions.push(instruction);
        self.code.spans.push(self.span);
        self.code.instructions.len() - 1
    }

    fn effect(&mut self, effect: D::Effect) {
        self.side_effects += 1;
        self.emit(Instruction::Effect(effect));
    }

    fn here(&self) -> Label {
        self.code.instructions.len()
    }

    /// Emits a jump whose target is [set](Self::set_target) later.
    fn jump_unless(&mut self, condition: Reg) -> Label {
        self.emit(Instruction::JumpUnless {
            condition,
            target: 0,
        })
    }

    /// Sets the target of a jump that was emitted earlier.
    fn set_target(&mut self, jump: Label, label: Label) {
        if let Instruction::Jump(target) | Instruction::JumpUnless { target, .. } =
            &mut self.code.instructions[jump]
        {
            *target = label;
        }
    }

    fn fresh(&mut self) -> Reg {
        Reg::push(&mut self.code.registers, Value::Unknown)
    }

    fn fresh_local(&mut self, ty: Type) -> Local {
        Local::new(self.fresh(), ty)
    }

    fn constant(&mut self, value: Value) -> Reg {
        let registers = &mut self.code.registers;
        *self
            .constants
            .entry(value)
            .or_insert_with(|| Reg::push(registers, value))
    }

    fn number(&mut self, value: i64) -> Reg {
        self.constant(Value::Bits(value as u64))
    }

    /// The register's value, if it is a constant number.
    fn known(&self, register: Reg) -> Option<i64> {
        self.code.registers[register].bits().map(u64::cast_signed)
    }

    fn binary(&mut self, operator: Binary, ty: Scalar, operands: [Reg; 2]) -> Reg {
        if let [Some(left), Some(right)] = operands.map(|it| self.known(it))
            && let Some(bits) = operator.apply(ty, left as u64, right as u64)
        {
            return self.constant(Value::Bits(bits));
        }
        let to = self.fresh();
        self.emit(Instruction::Binary {
            operator,
            ty,
            to,
            operands,
        });
        to
    }

    /// A parallel copy, as for the arguments of a block or a loop.
    fn assign(
        &mut self,
        operation: &Operation<'t>,
        targets: &[Local],
        values: &[Local],
    ) -> Result<()> {
        if targets.len() != values.len() {
            return Err(operation.error(format!(
                "expected {} values, found {}",
                targets.len(),
                values.len()
            )));
        }
        if values.iter().any(|it| matches!(it.ty, Type::Vector(_))) {
            return Err(unsupported(operation, "passing a vector between blocks"));
        }
        let mut last_moves = Vec::new();
        for (target, value) in targets.iter().zip(values) {
            let is_overwritten = targets.iter().any(|it| it.register == value.register);
            let from = if is_overwritten {
                self.copy_of(value.register)
            } else {
                value.register
            };
            last_moves.push(Instruction::Move {
                to: target.register,
                from,
            });
        }
        last_moves.into_iter().for_each(|it| _ = self.emit(it));
        Ok(())
    }

    fn copy_of(&mut self, from: Reg) -> Reg {
        let to = self.fresh();
        self.emit(Instruction::Move { to, from });
        to
    }

    fn bind(&mut self, operation: &Operation<'t>, values: impl IntoIterator<Item = Local>) {
        for ((name, position), value) in results(operation).into_iter().zip(values) {
            self.locals.insert((name.text(), position), value);
        }
    }

    fn bind_name(&mut self, name: Node<'t>, value: Local) {
        self.locals.insert((name.text(), 0), value);
    }

    /// Reads `%value`, or the `@symbol` of a buffer.
    fn value(&mut self, cursor: &mut Cursor<'t>) -> Result<Local> {
        let local = self.look_up(cursor)?;
        if let Type::MemRef(_) = local.ty {
            self.code.buffer_uses.push((local.root, self.span));
        }
        Ok(local)
    }

    fn look_up(&mut self, cursor: &mut Cursor<'t>) -> Result<Local> {
        if let Some(node) = cursor.peek().filter(|it| it.kind() == Kind::Value) {
            let (name, position) = node.text().split_once('#').unwrap_or((node.text(), "0"));
            if let Some(local) = position
                .parse()
                .ok()
                .and_then(|it| self.locals.get(&(name, it)))
            {
                cursor.read_next();
                return Ok(local.clone());
            }
            if !self.scope.values.contains_key(name) {
                let known = self
                    .locals
                    .keys()
                    .map(|key| key.0)
                    .chain(self.scope.values.keys().copied());
                return Err(undefined(
                    cursor,
                    '%',
                    &node.text()[1..],
                    known.map(|it| &it[1..]),
                ));
            }
        }
        let (value, ty) = self
            .scope
            .find(cursor, "a number or a buffer", |item| match item {
                Item::Buffer(buffer, shaped) => Some((
                    Value::Address(Memory::Tile(buffer.0), 0),
                    Type::MemRef(shaped.clone()),
                )),
                &Item::Constant(bits, scalar) => Some((Value::Bits(bits), Type::Scalar(scalar))),
                _ => None,
            })?;
        Ok(Local::new(self.constant(value), ty))
    }

    /// Reads `%a, %b, ...`, which may be empty.
    fn values(&mut self, cursor: &mut Cursor<'t>) -> Result<Vec<Local>> {
        let mut values = Vec::new();
        while cursor.at(Kind::Value) {
            values.push(self.value(cursor)?);
            cursor.eat(",");
        }
        Ok(values)
    }

    /// Reads an integer literal or a `%value`.
    fn operand(&mut self, cursor: &mut Cursor<'t>) -> Result<Reg> {
        if cursor.at(Kind::Value) {
            Ok(self.value(cursor)?.register)
        } else {
            Ok(self.number(cursor.integer()?))
        }
    }

    /// The same, with any `: type` after it.
    fn typed_operand(&mut self, cursor: &mut Cursor<'t>) -> Result<Reg> {
        let register = self.operand(cursor)?;
        if cursor.eat(":") {
            cursor.ty()?;
        }
        Ok(register)
    }

    fn operands(&mut self, list: Cursor<'t>) -> Result<Vec<Reg>> {
        list.list(|it| self.typed_operand(it))
    }

    fn lock(&mut self, cursor: &mut Cursor<'t>) -> Result<LockId> {
        match cursor.peek().and_then(|name| self.locks.get(name.text())) {
            Some(&lock) => {
                cursor.read_next();
                Ok(lock)
            }
            None => self.scope.lock(cursor),
        }
    }

    fn name_lock(&mut self, operation: &Operation<'t>) -> Result<()> {
        let lock = self.scope.lock(&mut operation.operands.clone())?;
        self.locks
            .extend(operation.results.peek().map(|name| (name.text(), lock)));
        Ok(())
    }
}
