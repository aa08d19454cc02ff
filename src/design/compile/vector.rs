//! The `vector` dialect: loads, stores, casts, broadcasts and lane-by-lane arithmetic.

use super::memory::{layout_of, result_type, width_of};
use super::{Compiler, Dialect, Local};
use crate::design::Type;
use crate::design::ir::{Address, Instruction, Reg};
use crate::design::reader::syntax;
use crate::design::spelling::{unknown, unsupported};
use crate::diagnostic::Result;
use crate::mlir::{Cursor, Operation, Scalar, Shaped};

/// Each lane gets its own instructions. The widest accumulator has 64 lanes.
const MAX_LANES: u64 = 4096;

impl<'t, D: Dialect> Compiler<'_, 't, D> {
    pub(super) fn vector(&mut self, name: &str, operation: &Operation<'t>) -> Result<()> {
        let mut operands = operation.operands.clone();
        let result = match name {
            "load" | "transfer_read" => {
                let from = self.view(operation, &mut operands)?;
                if operands.eat(",") {
                    self.value(&mut operands)?;
                }
                let ty = operands
                    .trailing_types()?
                    .pop()
                    .ok_or_else(|| operation.error("the types are missing"))?;
                let vector = self.new_vector(operation, ty)?;
                self.copy(
                    operation,
                    &vector,
                    &from,
                    &layout_of(operation, &vector.ty)?.shape,
                )?;
                vector
            }
            "store" | "transfer_write" => {
                let vector = self.value(&mut operands)?;
                operands.expect(",")?;
                let to = self.view(operation, &mut operands)?;
                operands.trailing_types()?;
                return self.copy(
                    operation,
                    &to,
                    &vector,
                    &layout_of(operation, &vector.ty)?.shape,
                );
            }
            "shape_cast" | "bitcast" => Local {
                ty: result_type(operation)?,
                ..self.value(&mut operands)?
            },
            "broadcast" | "splat" => {
                let value = self.value(&mut operands)?;
                if !matches!(value.ty, Type::Scalar(_)) {
                    return Err(unsupported(operation, "broadcasting a vector"));
                }
                let shaped = syntax::storable(operation, result_type(operation)?)?;
                self.fill(operation, shaped, |_, _| value.register)?
            }
            "extract" => return self.load(operation, Self::operands),
            _ => return Err(unknown(operation)),
        };
        self.bind(operation, [result]);
        Ok(())
    }

    /// Reads `%buffer[%i]`, and returns a view that starts at that element.
    fn view(&mut self, operation: &Operation<'t>, cursor: &mut Cursor<'t>) -> Result<Local> {
        let (buffer, at) = self.indexed(operation, cursor, Self::operands)?;
        Ok(Local {
            register: self.point(at),
            ..buffer
        })
    }

    pub(super) fn new_vector(&mut self, operation: &Operation<'t>, ty: Type) -> Result<Local> {
        let shaped = syntax::storable(operation, ty)?;
        if shaped.elements() > Some(MAX_LANES) {
            return Err(unsupported(
                operation,
                format_args!("a vector of more than {MAX_LANES} lanes"),
            ));
        }
        let vector = self.private_buffer("a vector", Type::Vector(shaped), None);
        self.written.push(vector.root);
        self.code.has_vectors = true;
        Ok(vector)
    }

    /// Applies `compute` to the operands, or to each lane if any of them is a vector.
    pub(super) fn lanewise(
        &mut self,
        operation: &Operation<'t>,
        operands: &[Local],
        element: Scalar,
        compute: impl Fn(&mut Self, &[Reg]) -> Reg,
    ) -> Result<Local> {
        let mut result = |this: &mut Self, lane: i64| {
            let registers: Vec<_> = operands
                .iter()
                .map(|operand| this.lane(operand, lane))
                .collect();
            compute(this, &registers)
        };
        match operands.iter().find(|it| matches!(it.ty, Type::Vector(_))) {
            Some(vector) => {
                let shaped = Shaped {
                    element,
                    ..layout_of(operation, &vector.ty)?.clone()
                };
                self.fill(operation, shaped, &mut result)
            }
            None => Ok(Local::new(result(self, 0), Type::Scalar(element))),
        }
    }

    fn fill(
        &mut self,
        operation: &Operation<'t>,
        shaped: Shaped,
        mut lane_value: impl FnMut(&mut Self, i64) -> Reg,
    ) -> Result<Local> {
        let (lanes, ty) = (shaped.elements().unwrap_or_default(), shaped.element);
        let vector = self.new_vector(operation, Type::Vector(shaped))?;
        for lane in 0..lanes as i64 {
            let (from, at) = (lane_value(self, lane), self.lane_address(&vector, ty, lane));
            self.emit(Instruction::Store { from, at, ty });
        }
        Ok(vector)
    }

    /// Loads one lane of a vector. A scalar is the same in every lane.
    fn lane(&mut self, value: &Local, lane: i64) -> Reg {
        let Type::Vector(Shaped { element: ty, .. }) = value.ty else {
            return value.register;
        };
        let (to, at) = (self.fresh(), self.lane_address(value, ty, lane));
        self.emit(Instruction::Load { to, at, ty });
        to
    }

    fn lane_address(&mut self, vector: &Local, element: Scalar, lane: i64) -> Address {
        Address {
            base: vector.register,
            index: self.number(lane),
            scale: width_of(element) as i32,
        }
    }
}
