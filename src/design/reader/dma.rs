//! DMA programs that are written by hand, and the names of shim channels.

use super::storage::after_symbol;
use super::{Reader, syntax};
use crate::arch::{Channel, Position, Slot, TileId, TileKind};
use crate::design::descriptor::{Unresolved, Writer};
use crate::design::scope::{Item, way_and_index};
use crate::design::spelling::{invalid, name_of, unsupported};
use crate::design::{Allocation, compile};
use crate::diagnostic::Result;
use crate::machine::Start;
use crate::mlir::{Kind, Operation};

impl<'t> Reader<'t> {
    /// `aie.shim_dma_allocation @name(%shim, MM2S, 0)`, or the older `@name(MM2S, 0, column)`
    pub(super) fn shim_allocation(&mut self, operation: &Operation<'t>) -> Result<()> {
        let mut inside = after_symbol(operation)?;
        let channel = if inside.at(Kind::Value) {
            self.scope.channel(&mut inside)?
        } else {
            let (way, index) = way_and_index(&mut inside)?;
            inside.expect(",")?;
            let tile = self.placed_tile(
                operation,
                Position {
                    column: inside.number()?,
                    row: 0,
                },
            )?;
            Channel { tile, way, index }
        };
        self.expect_kind(operation, channel.tile, TileKind::Shim)?;
        let packet = inside
            .eat(",")
            .then(|| syntax::packet(&mut inside))
            .transpose()?;
        let name = operation.operands.clone().symbol()?;
        self.model.allocations.push(Allocation { name, channel });
        self.declare(operation, Item::Allocation(channel, packet));
        Ok(())
    }

    /// `aie.mem(%tile) { ... }`, and the same for memory tiles and shims.
    pub(super) fn dma_program(&mut self, operation: &Operation<'t>) -> Result<()> {
        let tile = self.scope.tile(&mut after_symbol(operation)?)?;
        let kind = match &*name_of(operation) {
            "aie.mem" => TileKind::Core,
            "aie.memtile_dma" => TileKind::Memory,
            _ => TileKind::Shim,
        };
        self.expect_kind(operation, tile, kind)?;
        let program = compile::dma_program(&mut self.model, &self.scope, tile, operation)?;

        let mut numbers = Vec::new();
        for template in &program.descriptors {
            let number = template
                .id
                .map(u16::from)
                .or_else(|| self.unnumbered_slot(tile));
            numbers.push(number.ok_or_else(|| unsupported(operation, "this many descriptors"))?);
        }
        for (template, &number) in program.descriptors.iter().zip(&numbers) {
            let resolved = template.resolve(
                &self.model,
                tile,
                Writer::Configuration,
                &program.constants,
                &[],
            );
            let mut descriptor = resolved.map_err(|unresolved| match unresolved {
                Unresolved::Error(error) => error,
                Unresolved::Fault(_) => unsupported(operation, "a computed value in a DMA program"),
            })?;
            descriptor.next = template.next.map(|next| numbers[next]);
            self.model
                .descriptors
                .push((Slot { tile, number }, descriptor.into()));
        }
        self.model
            .starts
            .extend(program.chains.iter().map(|chain| Start {
                channel: chain.channel,
                first: numbers[chain.first],
                executions: chain.executions,
                pad_value: chain.pad_value,
                span: chain.span,
            }));
        Ok(())
    }

    fn expect_kind(&self, operation: &Operation<'t>, tile: TileId, kind: TileKind) -> Result<()> {
        let (name, given) = (name_of(operation), self.model.tile_name(tile));
        match self.model.tiles[tile].kind == kind {
            true => Ok(()),
            false => Err(invalid(
                operation,
                format!("`{name}` is for a {kind}, not for {given}"),
            )),
        }
    }

    fn unnumbered_slot(&mut self, tile: TileId) -> Option<u16> {
        let count = self.unnumbered.entry(tile).or_default();
        *count += u16::from(*count <= Slot::MAX_UNNUMBERED);
        (*count <= Slot::MAX_UNNUMBERED).then(|| Slot::UNNUMBERED + *count - 1)
    }
}
