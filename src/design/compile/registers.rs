//! The operations of a sequence that name registers, descriptors and channels by number.
//!
//! Each has two spellings: with attributes, and, since July 2026, with values as operands.

use super::Compiler;
use super::host::HostDialect;
use super::memory::layout_of;
use crate::arch::{
    Memory, Packet, Pattern, Position, RawDescriptor, TileKind, WORD_BYTES, lock_value,
};
use crate::design::ir::{Base, Binary, HostEffect, Reg, Value};
use crate::design::scope::{Item, way_and_index};
use crate::design::spelling::{unknown, unsupported};
use crate::diagnostic::Result;
use crate::mlir::{Attributes, Bracket, Cursor, Kind, Node, Operation, Scalar};

impl<'t> Compiler<'_, 't, HostDialect> {
    pub(super) fn register_operation(
        &mut self,
        name: &str,
        operation: &Operation<'t>,
    ) -> Result<HostEffect> {
        let attributes = operation.attributes();
        let mut operands = operation.operands.clone();
        Ok(match name {
            "aiex.npu.rtp_write" => self.parameter_write(operation)?,
            "aiex.npu.write32" => {
                let [address, value] = self.fields(operation, ["address", "value"])?;
                HostEffect::Write {
                    base: self.base(&attributes)?,
                    address,
                    value,
                    mask: self.number(-1),
                }
            }
            "aiex.npu.maskwrite32" => {
                let [address, value, mask] =
                    self.fields(operation, ["address", "value", "mask"])?;
                HostEffect::Write {
                    base: self.base(&attributes)?,
                    address,
                    value,
                    mask,
                }
            }
            "aiex.npu.maskpoll" => {
                let [address, value, mask] =
                    self.fields(operation, ["address", "value", "mask"])?;
                let base = self.base(&attributes)?;
                HostEffect::Poll {
                    base,
                    address,
                    value,
                    mask,
                }
            }
            "aiex.npu.blockwrite" => {
                let data = self.value(&mut operands.parentheses()?)?;
                HostEffect::BlockWrite {
                    base: self.base(&attributes)?,
                    address: self.operand(&mut attributes.required("address")?)?,
                    data: self.start_of(&data),
                    bytes: layout_of(operation, &data.ty)?.bytes().unwrap_or_default() as usize,
                }
            }
            "aiex.npu.sync" => {
                let names = [
                    "column",
                    "row",
                    "direction",
                    "channel",
                    "column_num",
                    "row_num",
                ];
                let [column, row, direction, channel, columns, rows] =
                    self.fields(operation, names)?;
                HostEffect::Sync {
                    column,
                    row,
                    direction,
                    channel,
                    columns,
                    rows,
                }
            }
            "aiex.npu.address_patch" => self.patch(operation)?,
            "aiex.npu.push_queue" => self.push(operation)?,
            "aiex.npu.writebd" | "aiex.npu.writebd_shimtile" => {
                let tile = Position {
                    column: attributes.required("column")?.number()?,
                    row: attributes.number("row")?.unwrap_or(0),
                };
                let descriptor = Box::new(raw_descriptor(tile.kind(), &attributes)?);
                HostEffect::WriteDescriptor {
                    tile,
                    id: attributes.required("bd_id")?.number()?,
                    descriptor,
                }
            }
            _ => return Err(unknown(operation)),
        })
    }

    /// `address_patch(%offset : i32) addr %a : i32 buffer %b : T`. Each operand may be an attribute
    /// instead: `{arg_plus = 0, addr = 0x1d004, arg_idx = 0}`.
    fn patch(&mut self, operation: &Operation<'t>) -> Result<HostEffect> {
        let (mut operands, attributes) = (operation.operands.clone(), operation.attributes());
        let mut offset = match operands.optional_group(Bracket::Round) {
            Some(mut inside) => self.operand(&mut inside)?,
            None => self.operand(&mut attributes.required("arg_plus")?)?,
        };
        let mut address = self.operand(&mut attributes.required("addr")?)?;
        if operands.eat("addr") {
            address = self.typed_operand(&mut operands)?;
        }
        let buffer = if operands.eat("buffer") {
            let buffer = self.operand(&mut operands)?;
            let Value::Address(Memory::Host(index), start) = self.code.registers[buffer] else {
                return Err(unsupported(
                    operation,
                    "patching with a buffer that is computed",
                ));
            };
            let terms = [offset, self.number(start.into())];
            offset = self.binary(Binary::Add, Scalar::Index, terms);
            index as usize
        } else {
            self.dialect.first_argument
                + usize::from(attributes.required("arg_idx")?.number::<u8>()?)
        };
        Ok(HostEffect::Patch {
            address,
            buffer,
            offset,
        })
    }

    /// `blockwrite_values(%address : i32) values %a, %b : i32, i32`
    pub(super) fn write_values(&mut self, operation: &Operation<'t>) -> Result<()> {
        let mut operands = operation.operands.clone();
        let mut address = self.operand(&mut operands.parentheses()?)?;
        operands.expect("values")?;
        let (step, mask) = (self.number(WORD_BYTES as i64), self.number(-1));
        for value in self.values(&mut operands)? {
            self.effect(HostEffect::Write {
                base: Base::Array,
                address,
                value: value.register,
                mask,
            });
            address = self.binary(Binary::Add, Scalar::Index, [address, step]);
        }
        Ok(())
    }

    /// The operands in parentheses, or else the attributes of these names.
    fn fields<const N: usize>(
        &mut self,
        operation: &Operation<'t>,
        names: [&str; N],
    ) -> Result<[Reg; N]> {
        let attributes = operation.attributes();
        let registers: Vec<Reg> = match operation.operands.clone().optional_group(Bracket::Round) {
            Some(list) => self.operands(list)?,
            None => names
                .iter()
                .map(|name| self.operand(&mut attributes.required(name)?))
                .collect::<Result<_>>()?,
        };
        registers
            .try_into()
            .map_err(|_| operation.error(format!("expected `{}`", names.join("`, `"))))
    }

    /// `aiex.control_packet {address = 0x1f000, opcode = 0, data = array<i32: 2>}`
    pub(super) fn control_packet(&mut self, operation: &Operation<'t>) -> Result<()> {
        let attributes = operation.attributes();
        if attributes.required("opcode")?.integer()? != 0 {
            return Err(unsupported(
                operation,
                "an `aiex.control_packet` that is no write",
            ));
        }
        // These matter only to a read.
        attributes.number::<u8>("stream_id")?;
        attributes.number::<u8>("length")?;
        let mut data = attributes.required("data")?;
        data.expect("array")?;
        let mut data = data.group(Bracket::Angle)?;
        data.expect("i32")?;
        data.expect(":")?;
        let first = attributes.required("address")?.integer()?;
        for (value, address) in self.operands(data)?.into_iter().zip((first..).step_by(4)) {
            let [address, mask] = [address, -1].map(|it| self.number(it));
            self.effect(HostEffect::Write {
                base: Base::Array,
                address,
                value,
                mask,
            });
        }
        Ok(())
    }

    pub(super) fn base(&mut self, attributes: &Attributes<'t>) -> Result<Base> {
        if let Some(mut buffer) = attributes.get("buffer") {
            return Ok(Base::Buffer(self.value(&mut buffer)?.register));
        }
        let position = attributes.number("column")?.zip(attributes.number("row")?);
        Ok(position.map_or(Base::Array, |(column, row)| {
            Base::Tile(Position { column, row })
        }))
    }

    /// `rtp_write(@buffer, 0, %value)`, or the oldest `rtp_write(column, row, 0, 5) {buffer_sym_name = "b"}`
    fn parameter_write(&mut self, operation: &Operation<'t>) -> Result<HostEffect> {
        let mut inside = operation.operands.clone().parentheses()?;
        let buffer = if inside.at(Kind::Number) {
            // The position of the buffer's tile.
            inside.by_ref().take(3).for_each(Node::ignore);
            let name = operation
                .attributes()
                .required("buffer_sym_name")?
                .string()?;
            let Some(Item::Buffer(buffer, _)) = self.scope.symbols.get(&name) else {
                return Err(operation.error(format!("there is no buffer named `{name}`")));
            };
            self.constant(Value::Address(Memory::Tile(buffer.0), 0))
        } else {
            self.value(&mut inside)?.register
        };
        inside.expect(",")?;
        let [address, value] = self.operands(inside)?[..] else {
            return Err(operation.error("expected an index and a value"));
        };
        Ok(HostEffect::Write {
            base: Base::Buffer(buffer),
            address,
            value,
            mask: self.number(-1),
        })
    }

    /// `push_queue(0, 0, S2MM : 0) bd_id %id repeat %n`, or with `{bd_id = 0, repeat_count = 0}`
    fn push(&mut self, operation: &Operation<'t>) -> Result<HostEffect> {
        let (mut operands, attributes) = (operation.operands.clone(), operation.attributes());
        let mut inside = operands.parentheses()?;
        let mut coordinate = || {
            inside
                .number()
                .and_then(|number| inside.expect(",").map(|()| number))
        };
        let tile = Position {
            column: coordinate()?,
            row: coordinate()?,
        };
        let (way, channel) = way_and_index(&mut inside)?;
        let mut clause = |keyword, attribute| match operands.eat(keyword) {
            true => self.operand(&mut operands),
            false => self.operand(&mut attributes.required(attribute)?),
        };
        let (id, repeats) = (clause("bd_id", "bd_id")?, clause("repeat", "repeat_count")?);
        Ok(HostEffect::Push {
            tile,
            way,
            channel,
            id,
            repeats,
            issue_token: attributes.flag("issue_token"),
        })
    }
}

/// The attributes of `writebd` are the hardware's fields, one for one.
fn raw_descriptor(kind: TileKind, attributes: &Attributes<'_>) -> Result<RawDescriptor> {
    let signed =
        |name: &str| Ok::<_, crate::Error>(attributes.read(name, Cursor::integer)?.unwrap_or(0));
    let field = |name: &str| signed(name).map(|value| u64::from(value as u32));
    let mut levels = Vec::new();
    for level in 0..3 {
        let has_wrap = level + 1 < kind.limits().dimensions;
        let wrap = if has_wrap {
            field(&format!("d{level}_size"))?
        } else {
            0
        };
        levels.push((wrap, field(&format!("d{level}_stride"))?));
    }
    let iteration = [
        field("iteration_size")?,
        field("iteration_stride")?,
        field("iteration_current")?,
    ];
    let mut pattern = Pattern::from_fields(field("buffer_length")?, &levels, iteration);
    for (level, dimension) in pattern.dimensions.iter_mut().enumerate() {
        dimension.before = field(&format!("d{level}_zero_before"))?;
        dimension.after = field(&format!("d{level}_zero_after"))?;
    }

    if !attributes.flag("enable_packet") {
        // Only a packet's header carries this.
        field("out_of_order_id")?;
    }

    let lock =
        |id, value| Ok::<_, crate::Error>((field(id)? as u8, lock_value(field(value)? as u32, 0)));
    let offset_unit = if kind == TileKind::Memory { 4 } else { 1 };
    Ok(RawDescriptor {
        valid: attributes.flag("valid_bd"),
        argument: attributes.number::<u8>("ddr_id")?.map(usize::from),
        address: field("buffer_offset")? * offset_unit,
        pattern,
        acquire: Some(lock("lock_acq_id", "lock_acq_val")?)
            .filter(|_| attributes.flag("lock_acq_enable")),
        release: Some(lock("lock_rel_id", "lock_rel_val")?).filter(|it| it.1 != 0),
        packet: Some(Packet {
            id: field("packet_id")? as u8,
            kind: field("packet_type")? as u8,
        })
        .filter(|_| attributes.flag("enable_packet")),
        next: Some(field("next_bd")? as u8).filter(|_| attributes.flag("use_next_bd")),
    })
}
