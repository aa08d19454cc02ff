//! The DMA program of a tile: `aie.mem`, `aie.memtile_dma` and `aie.shim_dma`.

use super::Compiler;
use super::host::HostDialect;
use super::template::block_named;
use crate::arch::DmaDirection;
use crate::design::Model;
use crate::design::ir::{Template, Value};
use crate::design::scope::{Scope, way_and_index};
use crate::design::spelling::name_of;
use crate::diagnostic::{Result, Span};
use crate::mlir::{Cursor, Operation};

#[derive(Debug)]
pub(in crate::design) struct Program {
    pub descriptors: Vec<Template>,
    pub chains: Vec<Chain>,
    /// The registers that the templates refer to.
    pub constants: Vec<Value>,
}

#[derive(Debug)]
pub(in crate::design) struct Chain {
    pub way: DmaDirection,
    pub channel: u8,
    /// An index into the program's descriptors.
    pub first: usize,
    pub executions: u64,
    pub pad_value: u32,
    pub span: Span,
}

pub(in crate::design) fn dma_program<'t>(
    model: &mut Model,
    scope: &Scope<'t>,
    owner: &Operation<'t>,
) -> Result<Program> {
    let mut compiler = Compiler::new(model, scope, HostDialect, owner.span);
    let blocks = owner.body()?.inside().blocks()?;
    let (mut descriptors, mut chains) = (Vec::new(), Vec::new());
    let is_chain = |name: &str| matches!(name, "aie.dma_start" | "aie.dma");
    let firsts = compiler.templates(&blocks, &mut descriptors, is_chain)?;

    for operation in blocks.iter().flat_map(|block| &block.operations) {
        let name = name_of(operation);
        if !is_chain(&name) {
            continue;
        }
        let mut inside = operation.operands.clone().parentheses()?;
        let (way, channel) = way_and_index(&mut inside)?;
        let first = if name == "aie.dma" {
            compiler.ring(operation, &mut descriptors)?
        } else {
            inside.expect(",")?;
            firsts[block_named(&blocks, &mut inside)?]
        };
        let attributes = operation.attributes();
        let repeats: u16 = match inside.position(|it| it.text() == "=") {
            Some(_) => inside.number()?,
            None => attributes.number("repeat_count")?.unwrap_or(0),
        };
        let pad_value = attributes.read("pad_value", Cursor::integer)?.unwrap_or(0) as u32;
        let executions = u64::from(repeats) + 1;
        chains.extend(first.map(|first| Chain {
            way,
            channel,
            first,
            executions,
            pad_value,
            span: operation.span,
        }));
    }
    Ok(Program {
        descriptors,
        chains,
        constants: compiler.code.registers,
    })
}

impl<'t> Compiler<'_, 't, HostDialect> {
    /// `aie.dma(S2MM, 0) [{ ... }, { ... }]`, with a descriptor in each region.
    fn ring(
        &mut self,
        operation: &Operation<'t>,
        descriptors: &mut Vec<Template>,
    ) -> Result<Option<usize>> {
        let first = descriptors.len();
        for region in operation.regions() {
            self.templates(&region.inside().blocks()?, descriptors, |_| false)?;
        }
        let attributes = operation.attributes();
        let is_closed = attributes.get("loop").is_none() || attributes.flag("loop");
        let end = descriptors.len();
        for (descriptor, next) in descriptors[first..].iter_mut().zip(first + 1..) {
            descriptor.next = if next < end {
                Some(next)
            } else {
                is_closed.then_some(first)
            };
        }
        Ok((first < end).then_some(first))
    }
}
