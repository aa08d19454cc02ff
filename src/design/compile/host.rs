//! The operations of a runtime sequence: transfers, tasks and waits.

use super::memory::layout_of;
use super::{Compiler, Dialect, Local};
use crate::arch::{DmaDirection, Memory, Packet, TileKind};
use crate::design::harmless::expect_all_read;
use crate::design::ir::{Binary, Comparison, HostEffect, Instruction, Reg, Task, Template, Value};
use crate::design::reader::syntax;
use crate::design::scope::{Item, Scope};
use crate::design::spelling::{is_trace, name_of, unsupported};
use crate::design::{Argument, Model, ScratchpadKind, Sequence, Type};
use crate::diagnostic::{Result, Span};
use crate::machine::Endpoint;
use crate::mlir::{Bracket, Cursor, Kind, Node, Operation, Scalar};

#[derive(Default)]
pub(super) struct HostDialect {
    /// The index of this sequence's first argument, among those of all that run in turn.
    pub first_argument: usize,
    /// The load of a PDI after which the cores are given the scratchpad.
    pub sync_after: Option<Span>,
}

/// A channel, and the header that its transfers get unless they name their own.
type Destination = (Endpoint, Option<Packet>);

/// Joins sequences of the first device, all but the last of which are the set-up.
pub(in crate::design) fn sequence<'t>(
    model: &mut Model,
    devices: &[Scope<'t>],
    operations: &[Operation<'t>],
) -> Result<Sequence> {
    let mut compiler = Compiler::new(model, &devices[0], HostDialect::default(), Span::default());
    compiler.devices = devices;
    let mut arguments = Vec::new();
    for (turn, operation) in operations.iter().enumerate() {
        (compiler.span, compiler.dialect.first_argument) = (operation.span, arguments.len());
        if turn > 0 {
            compiler.effect(HostEffect::EndSetUp);
        }
        for (name, ty) in syntax::parameters(operation)? {
            let memory = Memory::Host(arguments.len() as u32);
            let (register, scalar) = match ty {
                Type::MemRef(_) => (compiler.constant(Value::Address(memory, 0)), None),
                Type::Scalar(scalar) => (compiler.fresh(), Some(scalar)),
                _ => {
                    return Err(unsupported(
                        operation,
                        format_args!("an argument of type `{ty}`"),
                    ));
                }
            };
            compiler.bind_name(name, Local::new(register, ty));
            arguments.push(Argument {
                name: name.text().into(),
                register,
                scalar,
            });
        }
        compiler.sequence_body(operation)?;
        expect_all_read(operation)?;
        compiler.span = operation.span;
    }
    compiler.emit(Instruction::End);
    Ok(Sequence {
        code: compiler.code,
        arguments,
        span: compiler.span,
    })
}

impl Dialect for HostDialect {
    type Effect = HostEffect;

    fn compile<'t>(
        compiler: &mut Compiler<'_, 't, Self>,
        name: &str,
        operation: &Operation<'t>,
    ) -> Result<()> {
        let mut operands = operation.operands.clone();
        let mut task =
            |compiler: &mut Compiler<'_, 't, Self>| compiler.operand(&mut operands.parentheses()?);
        let effect = match name {
            "aiex.npu.dma_memcpy_nd" => HostEffect::start(compiler.memcpy(operation)?),
            "aiex.npu.dma_wait" => HostEffect::Wait(
                compiler
                    .named_channel(&mut operation.attributes().required("symbol")?)?
                    .0,
            ),
            "aiex.dma_configure_task" | "aiex.dma_configure_task_for" => {
                return compiler.configure_task(operation);
            }
            "aiex.dma_start_bd_chain" | "aiex.dma_start_bd_chain_for" => {
                HostEffect::start(compiler.chain(operation)?)
            }
            "aiex.dma_start_task" => compiler.start(operation)?,
            "aiex.dma_await_task" => HostEffect::Await(task(compiler)?),
            "aiex.dma_free_task" => HostEffect::Free(task(compiler)?),
            "aiex.set_lock" => {
                let mut inside = operands.parentheses()?;
                let lock = compiler.lock(&mut inside)?;
                inside.expect(",")?;
                HostEffect::SetLock {
                    lock,
                    value: compiler.operand(&mut inside)?,
                }
            }
            "aiex.dma_channel_reset" => {
                HostEffect::ResetChannel(compiler.scope.channel(&mut operands.parentheses()?)?)
            }
            "aiex.dma_channel_reset_for" => {
                HostEffect::ResetFifo(compiler.scope.fifo(&mut operands.parentheses()?)?)
            }
            "aiex.core_reset" => {
                HostEffect::ResetCore(compiler.scope.tile(&mut operands.parentheses()?)?)
            }
            "aiex.npu.blockwrite_values" => return compiler.write_values(operation),
            "cf.assert"
            | "aiex.npu.require"
            | "aiex.npu.assert_bd_field"
            | "aiex.npu.assert_bd_divisible" => compiler.guard(name, operation)?,
            "aiex.npu.preempt" => return Ok(()),
            "aiex.configure" => return compiler.configure_device(operation),
            "aiex.npu.load_pdi" => return compiler.load_pdi(operation),
            "aiex.npu.update_from_scratchpad" => compiler.update_from_scratchpad(operation)?,
            "aiex.sync_scratchpad_parameters_from_host" => {
                compiler.sync_scratchpad();
                return Ok(());
            }
            "aiex.npu.create_scratchpad" => {
                return operation.attributes().number::<u32>("size").map(drop);
            }
            "aiex.control_packet" => return compiler.control_packet(operation),
            _ if is_trace(name) => {
                compiler.model.trace.span.get_or_insert(operation.span);
                return Ok(());
            }
            _ => compiler.register_operation(name, operation)?,
        };
        compiler.effect(effect);
        Ok(())
    }
}

impl<'t> Compiler<'_, 't, HostDialect> {
    /// Reads the `@symbol` of a FIFO with an end on a shim, of a shim's allocation or of a route's endpoint.
    fn named_channel(&mut self, cursor: &mut Cursor<'t>) -> Result<Destination> {
        let model = &*self.model;
        self.scope.find(
            cursor,
            "a FIFO with an end on a shim tile",
            |item| match *item {
                Item::Allocation(channel, packet) => Some((Endpoint::Channel(channel), packet)),
                Item::Fifo(fifo) => {
                    let mut ends = model.fifos[fifo].ends();
                    let end = ends.find(|end| model.tiles[end.tile].kind == TileKind::Shim)?;
                    let packet = model.fifos[fifo]
                        .packet
                        .filter(|_| end.way == DmaDirection::Mm2s);
                    Some((Endpoint::Fifo(fifo, end.tile, end.way), packet))
                }
                _ => None,
            },
        )
    }

    /// Reads `@symbol` or `(%tile, MM2S, 0, <packet>)`.
    fn destination(&mut self, cursor: &mut Cursor<'t>) -> Result<Destination> {
        let Some(mut inside) = cursor.optional_group(Bracket::Round) else {
            return self.named_channel(cursor);
        };
        let channel = self.scope.channel(&mut inside)?;
        Ok((
            Endpoint::Channel(channel),
            inside
                .eat(",")
                .then(|| syntax::packet(&mut inside))
                .transpose()?,
        ))
    }

    /// `aiex.dma_configure_task_for @fifo { ... } {issue_token = true, repeat_count = 3}`
    fn configure_task(&mut self, operation: &Operation<'t>) -> Result<()> {
        let mut operands = operation.operands.clone();
        let destination = self.destination(&mut operands)?;
        let repeats = self.repeats(operation, operands)?;
        let descriptors = self.task_body(operation)?;
        self.task(operation, destination, descriptors, repeats);
        Ok(())
    }

    /// `aiex.dma_start_task(%task) {repeat_count = 3, no_token}`
    fn start(&mut self, operation: &Operation<'t>) -> Result<HostEffect> {
        let (mut operands, attributes) = (operation.operands.clone(), operation.attributes());
        Ok(HostEffect::Start {
            task: self.operand(&mut operands.parentheses()?)?,
            repeats: self.repeats(operation, operands)?,
            repeat_parameter: self.parameter_for(&attributes, "repeat", ScratchpadKind::Repeat)?,
            withholds_token: attributes.flag("no_token"),
        })
    }

    /// The `repeat %n` at the start of `operands`, or else the operation's `repeat_count`.
    fn repeats(
        &mut self,
        operation: &Operation<'t>,
        mut operands: Cursor<'t>,
    ) -> Result<Option<Reg>> {
        let constant = operation.attributes().number::<u32>("repeat_count")?;
        if operands.eat("repeat") {
            return self.operand(&mut operands).map(Some);
        }
        Ok(constant.map(|it| self.number(it.into())))
    }

    /// A condition on the scalar arguments, without which the host refuses to launch.
    fn guard(&mut self, name: &str, operation: &Operation<'t>) -> Result<HostEffect> {
        let (mut operands, attributes) = (operation.operands.clone(), operation.attributes());
        let value = match operands.optional_group(Bracket::Round) {
            Some(mut inside) => self.operand(&mut inside)?,
            None => self.operand(&mut operands)?,
        };
        let (zero, one) = (self.number(0), self.number(1));
        let is_equal = Binary::Compare(Comparison::EQUAL);
        let (condition, message) = match name {
            "cf.assert" => (
                value,
                operands.expect(",").and_then(|()| operands.string())?,
            ),
            "aiex.npu.require" => (value, attributes.required("message")?.string()?),
            "aiex.npu.assert_bd_field" => {
                let max: i64 = attributes.required("max")?.number()?;
                let limit = self.number(max);
                let clamped = self.binary(Binary::MinimumUnsigned, Scalar::Index, [value, limit]);
                let fits = self.binary(is_equal, Scalar::Index, [value, clamped]);
                (fits, format!("a descriptor's field holds at most {max}"))
            }
            _ => {
                let divisor: i64 = attributes.required("divisor")?.number()?;
                let operands = [value, self.number(divisor)];
                let rest = self.binary(Binary::RemainderUnsigned, Scalar::Index, operands);
                let mut fits = self.binary(is_equal, Scalar::Index, [rest, zero]);
                if attributes.flag("allow_unit") {
                    let is_unit = self.binary(is_equal, Scalar::Index, [value, one]);
                    fits = self.binary(Binary::Or, Scalar::Index, [fits, is_unit]);
                }
                (
                    fits,
                    format!("a size or a stride must be a multiple of {divisor}"),
                )
            }
        };
        Ok(HostEffect::Require { condition, message })
    }

    /// `aiex.dma_start_bd_chain @chain(%a) : (T) on (%tile, MM2S, 0)`, or `... for @fifo`
    fn chain(&mut self, operation: &Operation<'t>) -> Result<Reg> {
        let mut operands = operation.operands.clone();
        let chain = self
            .scope
            .deferred(&mut operands, "a chain of descriptors")?;
        let arguments = self.values(&mut operands.parentheses()?)?;
        operands.skip_past(if name_of(operation).ends_with("_for") {
            "for"
        } else {
            "on"
        });
        let destination = self.destination(&mut operands)?;
        let descriptors =
            self.within(operation, &chain, arguments, |this| this.task_body(&chain))?;
        let repeats = self.repeats(operation, operands)?;
        Ok(self.task(operation, destination, descriptors, repeats))
    }

    fn task_body(&mut self, owner: &Operation<'t>) -> Result<Vec<Template>> {
        let mut descriptors = Vec::new();
        self.templates(&owner.body()?.inside().blocks()?, &mut descriptors, |_| {
            false
        })?;
        if descriptors.is_empty() {
            return Err(owner.error("a task needs an `aie.dma_bd`"));
        }
        Ok(descriptors)
    }

    fn task(
        &mut self,
        operation: &Operation<'t>,
        destination: Destination,
        descriptors: Vec<Template>,
        repeats: Option<Reg>,
    ) -> Reg {
        let repeats = repeats.unwrap_or_else(|| self.number(0));
        let issue_token = operation.attributes().flag("issue_token");
        let task = self.configure(destination, descriptors, Some(repeats), issue_token);
        self.bind(operation, [Local::new(task, Type::Scalar(Scalar::Index))]);
        task
    }

    fn configure(
        &mut self,
        (endpoint, packet): Destination,
        mut descriptors: Vec<Template>,
        repeats: Option<Reg>,
        issue_token: bool,
    ) -> Reg {
        for descriptor in &mut descriptors {
            descriptor.packet = descriptor.packet.or(packet);
        }
        let to = self.fresh();
        self.effect(HostEffect::Configure {
            to,
            task: Box::new(Task {
                endpoint,
                descriptors,
                repeats,
                issue_token,
            }),
        });
        to
    }

    /// `aiex.npu.dma_memcpy_nd(%a[offsets][sizes][strides]) {id = 0, metadata = @fifo}`
    fn memcpy(&mut self, operation: &Operation<'t>) -> Result<Reg> {
        let mut inside = operation.operands.clone().parentheses()?;
        // Older releases start with a column and a row, which they never used.
        if !inside
            .clone()
            .nth(1)
            .is_some_and(|it| it.kind() == Kind::Group(Bracket::Square))
        {
            inside.by_ref().take(4).for_each(Node::ignore);
        }
        let (mut template, buffer) = self.whole_buffer(operation, &mut inside)?;
        let mut list = || self.operands(inside.group(Bracket::Square)?);
        let (offsets, sizes, mut strides) = (list()?, list()?, list()?);
        let offset_strides = match (offsets.len(), sizes.len(), strides.len()) {
            (4, 4, 4) => strides.clone(),
            (4, 4, 3) => {
                self.complete_strides(&sizes, &mut strides);
                self.strides_of_shape(operation, &buffer)?
            }
            _ => return Err(operation.error("expected four offsets, four sizes and four strides")),
        };

        let attributes = operation.attributes();
        template.offset = self.dot(offsets.into_iter().zip(offset_strides).map(Into::into));
        template.dimensions = sizes.into_iter().zip(strides).map(Into::into).collect();
        template.id = Some(attributes.required("id")?.number()?);
        template.packet = inside
            .eat(",")
            .then(|| syntax::packet(&mut inside))
            .transpose()?;
        let destination = self.named_channel(&mut attributes.required("metadata")?)?;
        let issue_token =
            attributes.flag("issue_token") || destination.0.way() == DmaDirection::S2mm;
        Ok(self.configure(destination, vec![template], None, issue_token))
    }

    /// Older releases gave three strides. The innermost was always 1, and an inner 0 meant contiguous.
    fn complete_strides(&mut self, sizes: &[Reg], strides: &mut Vec<Reg>) {
        strides.push(self.number(1));
        for level in [2, 1] {
            if self.known(strides[level]) == Some(0) {
                strides[level] = self.binary(
                    Binary::Multiply,
                    Scalar::Index,
                    [sizes[level + 1], strides[level + 1]],
                );
            }
        }
    }

    /// In those releases, offsets were indices into the buffer's own shape.
    fn strides_of_shape(&mut self, operation: &Operation<'t>, buffer: &Local) -> Result<Vec<Reg>> {
        let strides = layout_of(operation, &buffer.ty)?
            .strides
            .iter()
            .rev()
            .map(|it| it.unwrap_or(0));
        let mut strides: Vec<_> = strides
            .chain(std::iter::repeat(0))
            .take(4)
            .map(|it| self.number(it))
            .collect();
        strides.reverse();
        Ok(strides)
    }
}
