//! The `memref` dialect. A memref's register holds the address of its first element.

use std::sync::Arc;

use super::{Compiler, Dialect, Local};
use crate::arch::{BufferId, Memory};
use crate::design::Type;
use crate::design::ir::{Address, Binary, Instruction, Reg, Value};
use crate::design::reader::syntax;
use crate::design::spelling::{unknown, unsupported};
use crate::diagnostic::Result;
use crate::machine::Buffer;
use crate::mlir::{Bracket, Cursor, Kind, Node, Operation, Scalar, Shaped};

/// How a dialect writes the indices between square brackets.
type Indices<'t, C> = fn(&mut C, Cursor<'t>) -> Result<Vec<Reg>>;

pub(super) fn layout_of<'l>(operation: &Operation<'_>, ty: &'l Type) -> Result<&'l Shaped> {
    match ty {
        Type::MemRef(shaped) | Type::Vector(shaped) => Ok(shaped),
        _ => Err(operation.error(format!("expected a buffer, found `{ty}`"))),
    }
}

/// The type after the last `:`, `to`, `into` or `->`.
pub(super) fn result_type(operation: &Operation<'_>) -> Result<Type> {
    let mut cursor = operation.operands.clone();
    let mut last = cursor.clone();
    while let Some(node) = cursor.next() {
        if matches!(node.text(), ":" | "to" | "into" | "->") {
            last = cursor.clone();
        }
    }
    last.ty()
}

/// Passes over the sizes, strides and groupings of a view, which its type gives again.
fn ignore_layout(operands: Cursor<'_>) {
    let is_layout = |node: &Node<'_>| {
        node.kind() == Kind::Group(Bracket::Square)
            || matches!(node.text(), "sizes" | "strides" | "output_shape")
    };
    operands.filter(is_layout).for_each(Node::ignore);
}

/// In memory, even an `i1` takes a byte.
pub(super) fn width_of(element: Scalar) -> u32 {
    element.bits().div_ceil(8)
}

impl<'t, D: Dialect> Compiler<'_, 't, D> {
    pub(super) fn memory(&mut self, name: &str, operation: &Operation<'t>) -> Result<()> {
        let mut operands = operation.operands.clone();
        let result = match name {
            "load" => return self.load(operation, Self::operands),
            "store" => return self.store(operation, Self::operands),
            "copy" => {
                let [from, to] = &self.values(&mut operands)?[..] else {
                    return Err(operation.error("a copy has a source and a target"));
                };
                return self.copy(operation, to, from, &layout_of(operation, &from.ty)?.shape);
            }
            "dealloc" | "prefetch" => return Ok(()),
            "alloc" | "alloca" => {
                let shaped = syntax::storable(operation, result_type(operation)?)?;
                self.private_buffer("a local buffer", Type::MemRef(shaped), None)
            }
            "get_global" => self.global(&mut operands)?,
            "assume_alignment" => self.value(&mut operands)?,
            "cast" | "collapse_shape" | "expand_shape" | "memory_space_cast" => {
                let source = self.value(&mut operands)?;
                ignore_layout(operands);
                Local {
                    ty: result_type(operation)?,
                    ..source
                }
            }
            // A view's source is a buffer of bytes, so its byte offset is an index like a subview's.
            "subview" | "view" => {
                let source = self.value(&mut operands)?;
                let offsets = self.operands(operands.group(Bracket::Square)?)?;
                ignore_layout(operands);
                if layout_of(operation, &source.ty)?.bytes() > Some(1 << 32) {
                    return Err(unsupported(
                        operation,
                        "a view of more than 4 GiB of memory",
                    ));
                }
                let at = self.element(operation, &source, &offsets)?;
                Local {
                    register: self.point(at),
                    ty: result_type(operation)?,
                    root: source.root,
                }
            }
            "reinterpret_cast" => {
                let source = self.value(&mut operands)?;
                ["to", "offset", ":"]
                    .iter()
                    .try_for_each(|it| operands.expect(it))?;
                let index = self.operand(&mut operands.group(Bracket::Square)?)?;
                ignore_layout(operands);
                let scale = width_of(layout_of(operation, &source.ty)?.element) as i32;
                let register = match self.code.registers[source.root] {
                    // aiecc looks through a cast of a host buffer, whatever offset it states.
                    Value::Address(Memory::Host(_), _) => source.register,
                    _ => self.point(Address {
                        base: source.root,
                        index,
                        scale,
                    }),
                };
                Local {
                    register,
                    ty: result_type(operation)?,
                    root: source.root,
                }
            }
            "dim" => self.dimension(operation)?,
            _ => return Err(unknown(operation)),
        };
        self.bind(operation, [result]);
        Ok(())
    }

    /// `load %buffer[%i, %j]`
    pub(super) fn load(
        &mut self,
        operation: &Operation<'t>,
        indices: Indices<'t, Self>,
    ) -> Result<()> {
        let (buffer, at) = self.indexed(operation, &mut operation.operands.clone(), indices)?;
        let ty = layout_of(operation, &buffer.ty)?.element;
        let value = self.fresh_local(Type::Scalar(ty));
        self.emit(Instruction::Load {
            to: value.register,
            at,
            ty,
        });
        self.bind(operation, [value]);
        Ok(())
    }

    /// `store %value, %buffer[%i, %j]`
    pub(super) fn store(
        &mut self,
        operation: &Operation<'t>,
        indices: Indices<'t, Self>,
    ) -> Result<()> {
        let mut operands = operation.operands.clone();
        let from = self.value(&mut operands)?.register;
        operands.expect(",")?;
        let (buffer, at) = self.indexed(operation, &mut operands, indices)?;
        self.written.push(buffer.root);
        self.emit(Instruction::Store {
            from,
            at,
            ty: layout_of(operation, &buffer.ty)?.element,
        });
        Ok(())
    }

    /// Reads `%buffer[%i, %j]`.
    pub(super) fn indexed(
        &mut self,
        operation: &Operation<'t>,
        cursor: &mut Cursor<'t>,
        indices: Indices<'t, Self>,
    ) -> Result<(Local, Address)> {
        let buffer = self.value(cursor)?;
        let indices = indices(self, cursor.group(Bracket::Square)?)?;
        let at = self.element(operation, &buffer, &indices)?;
        Ok((buffer, at))
    }

    pub(super) fn element(
        &mut self,
        operation: &Operation<'t>,
        buffer: &Local,
        indices: &[Reg],
    ) -> Result<Address> {
        let shaped = layout_of(operation, &buffer.ty)?;
        if indices.len() != shaped.strides.len() {
            return Err(operation.error(format!(
                "`{}` takes {} indices",
                buffer.ty,
                shaped.strides.len()
            )));
        }
        let mut at = self.start_of(buffer);
        for (&index, stride) in indices.iter().zip(&shaped.strides) {
            let stride =
                stride.ok_or_else(|| unsupported(operation, "a stride that is not constant"))?;
            let scale = (stride as i32).wrapping_mul(width_of(shaped.element) as i32);
            at = Address {
                base: self.point(at),
                index,
                scale,
            };
        }
        Ok(at)
    }

    pub(super) fn start_of(&mut self, buffer: &Local) -> Address {
        Address {
            base: buffer.register,
            index: self.number(0),
            scale: 0,
        }
    }

    /// Computes an address into a register.
    pub(super) fn point(&mut self, at: Address) -> Reg {
        match (self.code.registers[at.base], self.known(at.index)) {
            (_, Some(0)) => at.base,
            (Value::Address(memory, base), Some(index)) => {
                let offset = (index as u32).wrapping_mul(at.scale as u32);
                self.constant(Value::Address(memory, base.wrapping_add(offset)))
            }
            _ => {
                let to = self.fresh();
                self.emit(Instruction::Point { to, at });
                to
            }
        }
    }

    /// Copies a block of the given shape, which spans the innermost dimensions of both sides.
    pub(super) fn copy(
        &mut self,
        operation: &Operation<'t>,
        to: &Local,
        from: &Local,
        shape: &[Option<u64>],
    ) -> Result<()> {
        /// Each contiguous row takes one instruction.
        const MAX_ROWS: u64 = 4096;
        let layouts = [
            layout_of(operation, &to.ty)?,
            layout_of(operation, &from.ty)?,
        ];
        let width = width_of(layouts[0].element);
        let irregular = || unsupported(operation, "a copy of this shape");

        // Innermost first: the size, and the stride on each side.
        let mut levels = Vec::new();
        let mut run = 1_u64;
        for (level, size) in shape.iter().rev().enumerate() {
            let stride = |it: &Shaped| *it.strides.iter().rev().nth(level)?;
            let (Some(size), [Some(a), Some(b)]) = (*size, layouts.map(stride)) else {
                return Err(irregular());
            };
            if levels.is_empty() && [a, b] == [run as i64; 2] {
                run = run.saturating_mul(size);
            } else if size != 1 {
                levels.push((size, [a, b]));
            }
        }
        let rows = levels.iter().map(|it| it.0).fold(1, u64::saturating_mul);
        let bytes = u32::try_from(run)
            .ok()
            .and_then(|run| run.checked_mul(width));
        let bytes = bytes.filter(|_| rows <= MAX_ROWS).ok_or_else(irregular)?;

        self.written.push(to.root);
        for row in 0..rows {
            let [to, from] = [(0, to), (1, from)].map(|(side, buffer)| {
                let step = |(rest, offset): (u64, i64), (size, strides): &(u64, [i64; 2])| {
                    (
                        rest / size,
                        offset.wrapping_add(strides[side].wrapping_mul((rest % size) as i64)),
                    )
                };
                let (_, offset) = levels.iter().fold((row, 0), step);
                Address {
                    base: buffer.register,
                    index: self.number(offset),
                    scale: width as i32,
                }
            });
            self.emit(Instruction::Copy { to, from, bytes });
        }
        Ok(())
    }

    /// Allocates a buffer that belongs to no tile. The type must have a fixed size.
    pub(super) fn private_buffer(
        &mut self,
        name: &str,
        ty: Type,
        initial: Option<Arc<[u8]>>,
    ) -> Local {
        let bytes = match &ty {
            Type::MemRef(it) | Type::Vector(it) => {
                it.elements().unwrap_or_default() * u64::from(width_of(it.element))
            }
            _ => 0,
        };
        let buffer = Buffer {
            name: name.into(),
            tile: None,
            bytes,
            initial,
            address: None,
            span: self.span,
        };
        let buffer = BufferId::push(&mut self.model.buffers, buffer);
        Local::new(self.constant(Value::Address(Memory::Tile(buffer.0), 0)), ty)
    }

    /// `memref.get_global`. Each core is linked with its own copy of the global.
    fn global(&mut self, operands: &mut Cursor<'t>) -> Result<Local> {
        let symbol = operands.clone().symbol()?;
        if let Some(global) = self.globals.get(&symbol) {
            return Ok(global.clone());
        }
        let (shaped, initial) =
            syntax::typed_contents(&self.scope.deferred(operands, "a global")?)?;
        let global =
            self.private_buffer(&format!("global @{symbol}"), Type::MemRef(shaped), initial);
        self.globals.insert(symbol, global.clone());
        Ok(global)
    }

    /// `memref.dim %buffer, %level`
    fn dimension(&mut self, operation: &Operation<'t>) -> Result<Local> {
        let size = match &self.values(&mut operation.operands.clone())?[..] {
            [
                Local {
                    ty: Type::MemRef(shaped),
                    ..
                },
                level,
            ] => self
                .known(level.register)
                .and_then(|it| *shaped.shape.get(it as usize)?),
            _ => None,
        };
        let size = size.ok_or_else(|| unsupported(operation, "a size that is not constant"))?;
        Ok(Local::new(
            self.number(size as i64),
            Type::Scalar(Scalar::Index),
        ))
    }

    /// The sum of the products of each pair.
    pub(super) fn dot(&mut self, pairs: impl IntoIterator<Item = [Reg; 2]>) -> Reg {
        pairs.into_iter().fold(self.number(0), |sum, pair| {
            let product = self.binary(Binary::Multiply, Scalar::Index, pair);
            self.binary(Binary::Add, Scalar::Index, [sum, product])
        })
    }
}
