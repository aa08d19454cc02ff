//! The DMA program of a tile: `aie.mem`, `aie.memtile_dma` and `aie.shim_dma`.

use super::Compiler;
use super::host::HostDialect;
use super::template::{block_named, ignore_next_id};
use crate::arch::{Channel, TileId};
use crate::design::Model;
use crate::design::ir::{Template, Value};
use crate::design::scope::Scope;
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
    pub channel: Channel,
    /// An index into the program's descriptors.
    pub first: usize,
    pub executions: u64,
    pub pad_value: u32,
    pub span: Span,
}

pub(in crate::design) fn dma_program<'t>(
    model: &mut Model,
    scope: &Scope<'t>,
    tile: TileId,
    owner: &Operation<'t>,
) -> Result<Program> {
    let mut compiler = Compiler::new(model, scope, HostDialect::default(), owner.span);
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
        let channel = scope.channel_of(tile, &mut inside)?;
        let first = if name == "aie.dma" {
            compiler.dma_regions(operation, &mut descriptors)?
        } else {
            inside.expect(",")?;
            let first = firsts[block_named(&blocks, &mut inside)?];
            // aiecc starts every channel, whether or not this leads to it.
            inside.expect(",")?;
            block_named(&blocks, &mut inside)?;
            first
        };
        let attributes = operation.attributes();
        let repeats: u16 = match inside.skip_past("repeat_count") && inside.eat("=") {
            true => inside.number()?,
            false => attributes.number("repeat_count")?.unwrap_or(0),
        };
        let pad_value = attributes.read("pad_value", Cursor::integer)?.unwrap_or(0) as u32;
        let executions = u64::from(repeats) + 1;
        chains.extend(first.map(|first| Chain {
            channel,
            first,
            executions,
            pad_value,
            span: operation.span,
        }));
    }
    if let Some(&span) = compiler.code.spans.first() {
        return Err(compiler
            .model
            .unsupported(span, "this operation in a DMA program"));
    }
    Ok(Program {
        descriptors,
        chains,
        constants: compiler.code.registers,
    })
}

impl<'t> Compiler<'_, 't, HostDialect> {
    /// `aie.dma(S2MM, 0) [{ ... }, { ... }]`, with a descriptor in each region.
    fn dma_regions(
        &mut self,
        operation: &Operation<'t>,
        descriptors: &mut Vec<Template>,
    ) -> Result<Option<usize>> {
        let first = descriptors.len();
        let is_closed = operation.attributes().boolean("loop").unwrap_or(true);
        let regions = operation.regions();
        for (index, region) in regions.iter().enumerate() {
            let blocks = region.inside().blocks()?;
            self.templates(&blocks, descriptors, |_| false)?;
            if is_closed || index + 1 < regions.len() {
                blocks.iter().for_each(|it| ignore_next_id(&it.operations));
            }
        }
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
