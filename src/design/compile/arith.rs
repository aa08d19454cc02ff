//! The `arith` dialect, and `index`, which repeats it under other names.

use super::{Compiler, Dialect, Local};
use crate::design::Type;
use crate::design::ir::{Binary, Comparison, Conversion, Instruction, Reg, Value};
use crate::design::reader::syntax::{self, BOOLEAN};
use crate::design::spelling::{unknown, unsupported};
use crate::diagnostic::Result;
use crate::mlir::{Bracket, Cursor, Operation, Scalar};

fn binary_named(name: &str) -> Option<Binary> {
    Some(match name {
        "addi" | "addf" | "add" => Binary::Add,
        "subi" | "subf" | "sub" => Binary::Subtract,
        "muli" | "mulf" | "mul" => Binary::Multiply,
        "divsi" | "divf" | "divs" => Binary::Divide,
        "divui" | "divu" => Binary::DivideUnsigned,
        "ceildivsi" | "ceildivs" => Binary::DivideUp,
        "ceildivui" | "ceildivu" => Binary::DivideUpUnsigned,
        "floordivsi" | "floordivs" => Binary::DivideDown,
        "remsi" | "remf" | "rems" => Binary::Remainder,
        "remui" | "remu" => Binary::RemainderUnsigned,
        "andi" | "and" => Binary::And,
        "ori" | "or" => Binary::Or,
        "xori" | "xor" => Binary::Xor,
        "shli" | "shl" => Binary::ShiftLeft,
        "shrsi" | "shrs" => Binary::ShiftRight,
        "shrui" | "shru" => Binary::ShiftRightUnsigned,
        "minsi" | "minimumf" | "minf" | "mins" => Binary::Minimum,
        "maxsi" | "maximumf" | "maxf" | "maxs" => Binary::Maximum,
        "minui" | "minnumf" | "minu" => Binary::MinimumUnsigned,
        "maxui" | "maxnumf" | "maxu" => Binary::MaximumUnsigned,
        _ => return None,
    })
}

fn conversion_named(name: &str) -> Option<Conversion> {
    Some(match name {
        "extsi" | "trunci" | "index_cast" | "casts" | "sitofp" | "fptosi" | "extf" | "truncf" => {
            Conversion::Signed
        }
        "extui" | "index_castui" | "castu" | "uitofp" | "fptoui" => Conversion::Unsigned,
        "bitcast" => Conversion::Reinterpret,
        _ => return None,
    })
}

/// The type of a number, or of a vector's lanes.
fn element_of(operation: &Operation<'_>, ty: &Type) -> Result<Scalar> {
    match ty {
        Type::Scalar(Scalar::Block(_)) | Type::MemRef(_) | Type::Other(_) => {
            Err(unsupported(operation, format_args!("arithmetic on `{ty}`")))
        }
        Type::Scalar(scalar) => Ok(*scalar),
        Type::Vector(shaped) => Ok(shaped.element),
    }
}

/// Skips the optimiser's flags, such as `overflow<nsw>`.
fn skip_flags(cursor: &mut Cursor<'_>) {
    while cursor.eat("exact")
        || cursor.eat("nneg")
        || cursor.eat("overflow")
        || cursor.eat("fastmath")
    {
        if let Some(flags) = cursor.optional_group(Bracket::Angle) {
            flags.ignore();
        }
    }
}

impl<'t, D: Dialect> Compiler<'_, 't, D> {
    pub(super) fn arith(&mut self, name: &str, operation: &Operation<'t>) -> Result<()> {
        let result = if name == "constant" {
            self.constant_of(operation)?
        } else {
            self.compute(name, operation)?
        };
        self.bind(operation, [result]);
        Ok(())
    }

    /// `emitc.cast %n : ui32 to i64`, with which IRON widens an unsigned argument.
    pub(super) fn c_cast(&mut self, operation: &Operation<'t>) -> Result<()> {
        let mut operands = operation.operands.clone();
        let from = self.value(&mut operands)?.register;
        let (conversion, types) = match operands.trailing_types()?[..] {
            [
                Type::Scalar(from @ Scalar::Int { unsigned, .. }),
                Type::Scalar(to @ (Scalar::Int { bits: 8.., .. } | Scalar::Index)),
            ] => {
                let is_unsigned = unsigned || from == BOOLEAN;
                (
                    if is_unsigned {
                        Conversion::Unsigned
                    } else {
                        Conversion::Signed
                    },
                    [from, to],
                )
            }
            _ => return Err(unsupported(operation, "a cast between these types")),
        };
        let result = self.convert(conversion, types, from);
        self.bind(operation, [Local::new(result, Type::Scalar(types[1]))]);
        Ok(())
    }

    fn constant_of(&mut self, operation: &Operation<'t>) -> Result<Local> {
        let mut operands = operation.operands.clone();
        if operation.name().starts_with("index.") {
            return Ok(Local::new(
                self.operand(&mut operands)?,
                Type::Scalar(Scalar::Index),
            ));
        }
        operands.skip_attributes();
        if operands.clone().eat("dense") {
            let (shaped, _) = syntax::typed_contents(operation)?;
            let initial = syntax::contents(&mut operands, &shaped)?;
            return Ok(self.private_buffer(
                "a vector constant",
                Type::Vector(shaped),
                Some(initial),
            ));
        }
        let (bits, scalar) = syntax::scalar_constant(operation)?;
        Ok(Local::new(
            self.constant(Value::Bits(bits)),
            Type::Scalar(scalar),
        ))
    }

    fn compute(&mut self, name: &str, operation: &Operation<'t>) -> Result<Local> {
        let mut cursor = operation.operands.clone();
        let mut operator = binary_named(name);
        if matches!(name, "cmpi" | "cmpf") {
            let predicate = cursor
                .read_next()
                .and_then(|it| Comparison::named(it.text().trim_matches('"')));
            operator =
                Some(Binary::Compare(predicate.ok_or_else(|| {
                    operation.error("expected a predicate such as `slt`")
                })?));
            cursor.expect(",")?;
        }
        let conversion = conversion_named(name);
        if operator.is_none() && conversion.is_none() && !matches!(name, "select" | "negf") {
            return Err(unknown(operation));
        }
        let operands = self.values(&mut cursor)?;
        skip_flags(&mut cursor);
        let types = cursor.trailing_types()?;

        match (&operands[..], operator, conversion) {
            ([left, _], Some(operator), _) => {
                let ty = element_of(operation, &left.ty)?;
                let result = if matches!(operator, Binary::Compare(_)) {
                    BOOLEAN
                } else {
                    ty
                };
                self.lanewise(operation, &operands, result, |this, it| {
                    this.binary(operator, ty, [it[0], it[1]])
                })
            }
            ([from], _, Some(conversion)) => {
                let to = types.last().unwrap_or(&from.ty);
                let types = [element_of(operation, &from.ty)?, element_of(operation, to)?];
                self.lanewise(operation, &operands, types[1], |this, it| {
                    this.convert(conversion, types, it[0])
                })
            }
            ([_, choice, _], ..) if name == "select" => match choice.ty {
                Type::Vector(ref shaped) => {
                    self.lanewise(operation, &operands, shaped.element, Self::select)
                }
                _ => {
                    let registers: Vec<_> = operands.iter().map(|it| it.register).collect();
                    Ok(Local::new(self.select(&registers), choice.ty.clone()))
                }
            },
            ([value], ..) if name == "negf" => {
                let ty = element_of(operation, &value.ty)?;
                let sign = self.number(1 << (ty.bits().min(64) - 1));
                self.lanewise(operation, &operands, ty, |this, it| {
                    this.binary(Binary::Xor, Scalar::Index, [it[0], sign])
                })
            }
            _ => Err(operation.error("this operation has the wrong number of operands")),
        }
    }

    fn convert(&mut self, conversion: Conversion, types: [Scalar; 2], from: Reg) -> Reg {
        if let Some(bits) = self.known(from) {
            return self.constant(Value::Bits(conversion.apply(types, bits as u64)));
        }
        let to = self.fresh();
        self.emit(Instruction::Convert {
            conversion,
            types,
            to,
            from,
        });
        to
    }

    /// The operands are a condition and two choices.
    fn select(&mut self, operands: &[Reg]) -> Reg {
        let to = self.fresh();
        self.emit(Instruction::Select {
            to,
            condition: operands[0],
            choices: [operands[1], operands[2]],
        });
        to
    }
}
