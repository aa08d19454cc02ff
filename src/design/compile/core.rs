//! The operations of a core: FIFOs, locks, kernels, cascades and streams.

use std::collections::HashMap;

use super::memory::result_type;
use super::{Compiler, Dialect, Local};
use crate::arch::{CASCADE_WORD_BYTES, DmaDirection, TileId, TileKind};
use crate::design::ir::{CoreEffect, Instruction};
use crate::design::outline::Callee;
use crate::design::scope::{Scope, undefined};
use crate::design::spelling::{invalid, unknown, unsupported};
use crate::design::{Core, FifoPort, Function, Model, Type};
use crate::diagnostic::Result;
use crate::mlir::{Bracket, Kind, Node, Operation, Scalar};

struct CoreDialect {
    tile: TileId,
    ports: Vec<FifoPort>,
    /// For each subview from an `acquire`, its port and its number of objects.
    subviews: HashMap<String, (usize, u32)>,
}

pub(in crate::design) fn core<'t>(
    model: &mut Model,
    scope: &Scope<'t>,
    operation: &Operation<'t>,
) -> Result<Core> {
    let tile = scope.tile(&mut operation.operands.clone().parentheses()?)?;
    let refuse = |what: &str| invalid(operation, format!("{} {what}", model.tile_name(tile)));
    if model.tiles[tile].kind != TileKind::Core {
        return Err(refuse("cannot have a core").help("core tiles are in rows 2 to 5"));
    }
    if model.core_on(tile).is_some() {
        return Err(refuse("has a core already"));
    }
    let dialect = CoreDialect {
        tile,
        ports: Vec::new(),
        subviews: HashMap::new(),
    };
    let mut compiler = Compiler::new(model, scope, dialect, operation.span);
    if let Some(lock) = compiler.add_scratchpad_lock(operation, tile) {
        compiler.effect(CoreEffect::Lock(lock));
    }
    let (code, dialect) = compiler.finish(operation)?;
    if operation.attributes().get("elf_file").is_some() && code.effects().next().is_none() {
        return Err(unsupported(
            operation,
            "a core that is given as an ELF file",
        ));
    }
    Ok(Core {
        tile,
        code,
        ports: dialect.ports,
        span: operation.span,
    })
}

impl Dialect for CoreDialect {
    type Effect = CoreEffect;

    fn compile<'t>(
        compiler: &mut Compiler<'_, 't, Self>,
        name: &str,
        operation: &Operation<'t>,
    ) -> Result<()> {
        let mut operands = operation.operands.clone();
        let effect = match name {
            "aie.objectfifo.acquire" => return compiler.acquire(operation),
            "aie.objectfifo.subview.access" => return compiler.access(operation),
            "aie.objectfifo.release" => {
                let (port, count) = compiler.port_and_count(operation)?;
                CoreEffect::Release { port, count }
            }
            "aie.use_lock" => CoreEffect::Lock(compiler.lock_operand(operation)?),
            "func.call" => return compiler.call(operation),
            "aie.put_cascade" => {
                let word = compiler.value(&mut operands.parentheses()?)?;
                expect_cascade_word(operation, &word.ty)?;
                CoreEffect::PutCascade {
                    from: compiler.start_of(&word),
                }
            }
            "aie.get_cascade" => {
                let word = compiler.new_vector(operation, result_type(operation)?)?;
                expect_cascade_word(operation, &word.ty)?;
                let to = compiler.start_of(&word);
                compiler.bind(operation, [word]);
                CoreEffect::GetCascade { to }
            }
            "aie.put_stream" => {
                let mut inside = operands.parentheses()?;
                // A core has one stream in each direction, whatever number is given.
                inside.until_comma().ignore();
                inside.expect(",")?;
                let word = compiler.value(&mut inside)?;
                stream_word(operation, &word.ty)?;
                CoreEffect::PutStream {
                    from: word.register,
                }
            }
            "aie.get_stream" => {
                operands.parentheses()?.until_comma().ignore();
                let ty = stream_word(operation, &result_type(operation)?)?;
                let to = compiler.fresh();
                compiler.bind(operation, [Local::new(to, Type::Scalar(ty))]);
                CoreEffect::GetStream { to, ty }
            }
            "aiex.read_scratchpad_parameter" => {
                return compiler.read_scratchpad(operation, compiler.dialect.tile);
            }
            "aiex.wait_scratchpad_parameters" => {
                CoreEffect::Lock(compiler.wait_for_scratchpad(operation, compiler.dialect.tile)?)
            }
            "aie.event" if compiler.model.trace_span().is_some() => {
                CoreEffect::Mark(operands.parentheses()?.integer()? != 0)
            }
            "aie.event" | "aie.debug" => return Ok(()),
            // A core has nowhere to report a failure.
            "cf.assert" => {
                operands
                    .take_while(|it| it.kind() != Kind::Group(Bracket::Curly))
                    .for_each(Node::ignore);
                return Ok(());
            }
            _ => return Err(unknown(operation)),
        };
        compiler.effect(effect);
        Ok(())
    }
}

fn expect_cascade_word(operation: &Operation<'_>, ty: &Type) -> Result<()> {
    match ty {
        Type::Vector(shaped) if shaped.bytes() == Some(CASCADE_WORD_BYTES as u64) => Ok(()),
        _ => Err(unsupported(operation, format_args!("`{ty}` on a cascade"))),
    }
}

fn stream_word(operation: &Operation<'_>, ty: &Type) -> Result<Scalar> {
    match *ty {
        Type::Scalar(scalar) if scalar.bits() == 32 => Ok(scalar),
        _ => Err(unsupported(operation, format_args!("`{ty}` on a stream"))),
    }
}

impl<'t> Compiler<'_, 't, CoreDialect> {
    /// Reads `@fifo(Consume, 2)`.
    fn port_and_count(&mut self, operation: &Operation<'t>) -> Result<(usize, u32)> {
        let mut operands = operation.operands.clone();
        operands.skip_attributes();
        let fifo = self.scope.fifo(&mut operands)?;
        let mut inside = operands.parentheses()?;
        let way = inside.choice(&[
            ("Produce", DmaDirection::Mm2s),
            ("Consume", DmaDirection::S2mm),
        ])?;
        inside.expect(",")?;
        let count = inside.number::<u16>()?.into();

        let CoreDialect { tile, ports, .. } = &mut self.dialect;
        let end = self.model.fifos[fifo]
            .ends()
            .position(|end| (end.tile, end.way) == (*tile, way));
        let end = end.ok_or_else(|| {
            let role = if way == DmaDirection::Mm2s {
                "the producer"
            } else {
                "a consumer"
            };
            let fifo = &self.model.fifos[fifo];
            invalid(
                operation,
                format!(
                    "{} is not {role} of @{}",
                    self.model.tile_name(*tile),
                    fifo.name
                ),
            )
            .label(
                self.model.place(fifo.span),
                "the FIFO's ends are given here",
            )
        })?;
        let port = ports
            .iter()
            .position(|it| (it.fifo, it.end) == (fifo, end))
            .unwrap_or_else(|| {
                ports.push(FifoPort {
                    fifo,
                    end,
                    largest_acquire: 0,
                });
                ports.len() - 1
            });
        Ok((port, count))
    }

    fn acquire(&mut self, operation: &Operation<'t>) -> Result<()> {
        let (port, count) = self.port_and_count(operation)?;
        let largest = &mut self.dialect.ports[port].largest_acquire;
        *largest = count.max(*largest);
        self.effect(CoreEffect::Acquire { port, count });

        if let Type::MemRef(_) = result_type(operation)? {
            self.expect_object_type(operation, port)?;
            let objects: Vec<_> = (0..count).map(|index| self.object(port, index)).collect();
            self.bind(operation, objects);
        } else if let Some(name) = operation.results.peek() {
            self.dialect
                .subviews
                .insert(name.text().into(), (port, count));
        }
        Ok(())
    }

    /// `aie.objectfifo.subview.access %subview[0]`
    fn access(&mut self, operation: &Operation<'t>) -> Result<()> {
        let mut operands = operation.operands.clone();
        let subview = operands.require(Kind::Value)?;
        let acquired = self.dialect.subviews.get(subview.text());
        let &(port, count) =
            acquired.ok_or_else(|| subview.error("expected the result of an `acquire`"))?;
        let index = operands.group(Bracket::Square)?.number()?;
        if index >= count {
            return Err(invalid(
                operation,
                format!("there is no object {index} among the {count} acquired"),
            ));
        }
        self.expect_object_type(operation, port)?;
        let object = self.object(port, index);
        self.bind(operation, [object]);
        Ok(())
    }

    fn expect_object_type(&self, operation: &Operation<'t>, port: usize) -> Result<()> {
        let FifoPort { fifo, end, .. } = self.dialect.ports[port];
        let fifo = &self.model.fifos[fifo];
        let held = &fifo.end(end).object;
        match result_type(operation) {
            Ok(Type::MemRef(stated)) if stated.bytes() != held.bytes() => {
                let [held, stated] = [held.clone(), stated].map(Type::MemRef);
                let message = format!("@{} holds {held}, not {stated}", fifo.name);
                Err(invalid(operation, message)
                    .label(self.model.place(fifo.span), "its type is given here"))
            }
            _ => Ok(()),
        }
    }

    fn object(&mut self, port: usize, index: u32) -> Local {
        let FifoPort { fifo, end, .. } = self.dialect.ports[port];
        let object = self.fresh_local(Type::MemRef(self.model.fifos[fifo].end(end).object.clone()));
        self.effect(CoreEffect::Object {
            to: object.register,
            port,
            index,
        });
        object
    }

    /// `func.call @f(%a, %b) : (T, U) -> V`
    fn call(&mut self, operation: &Operation<'t>) -> Result<()> {
        let mut operands = operation.operands.clone();
        let symbol = operands.symbol()?;
        let known = self.scope.callees.keys().map(String::as_str);
        let callee = self
            .scope
            .callees
            .get(&symbol)
            .ok_or_else(|| undefined(&operation.operands, '@', &symbol, known))?;
        let arguments = self.values(&mut operands.parentheses()?)?;
        let result_types = operands.trailing_types()?.into_iter().skip(arguments.len());
        let results: Vec<_> = result_types.map(|ty| self.fresh_local(ty)).collect();

        match callee {
            Callee::Inline(function) => self.within(operation, function, arguments, |this| {
                this.blocks(function.body()?, &results)
            })?,
            &Callee::Kernel(function, _) => {
                self.call_kernel(operation, function, &arguments, &results)?
            }
        }
        self.bind(operation, results);
        Ok(())
    }

    fn call_kernel(
        &mut self,
        operation: &Operation<'t>,
        function: usize,
        arguments: &[Local],
        results: &[Local],
    ) -> Result<()> {
        let Function {
            parameters, span, ..
        } = &self.model.functions[function];
        if parameters.len() != arguments.len() {
            let message = format!(
                "expected {} arguments, found {}",
                parameters.len(),
                arguments.len()
            );
            return Err(invalid(operation, message)
                .label(self.model.place(*span), "the function is declared here"));
        }
        if let Some(value) = arguments
            .iter()
            .chain(results)
            .find(|it| matches!(it.ty, Type::Vector(_) | Type::Other(_)))
        {
            return Err(unsupported(
                operation,
                format_args!("passing `{}` to or from a kernel", value.ty),
            ));
        }
        let (result, ty) = match results {
            [] => (self.fresh(), Scalar::Index),
            &[
                Local {
                    register,
                    ty: Type::Scalar(ty),
                    ..
                },
            ] => (register, ty),
            _ => {
                return Err(unsupported(
                    operation,
                    "a kernel that returns anything but one number",
                ));
            }
        };
        let buffers = arguments
            .iter()
            .filter(|it| matches!(it.ty, Type::MemRef(_)));
        self.written.extend(buffers.map(|it| it.root));
        let arguments = arguments.iter().map(|it| it.register).collect();
        // A call counts as no side effect. The checks skip kernels, and are undecided where one may
        // use locks or streams.
        self.emit(Instruction::Effect(CoreEffect::Call {
            function,
            arguments,
            result,
            ty,
        }));
        Ok(())
    }
}
