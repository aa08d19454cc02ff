//! Tiles, buffers and locks.

use super::{Reader, display_name, syntax};
use crate::design::scope::Item;
use crate::design::{Buffer, BufferId, Lock, LockId, Tile, TileId};
use crate::diagnostic::{Diagnostic, Error, ErrorKind, Result, counted};
use crate::mlir::{Bracket, Cursor, Kind, Operation};
use crate::target::{Position, ROWS, TileKind};

impl<'t> Reader<'t> {
    /// `aie.tile(0, 2)`
    pub(super) fn tile(&mut self, operation: &Operation<'t>) -> Result<()> {
        let [column, row] = operation
            .operands
            .clone()
            .parentheses()?
            .list(Cursor::number)?[..]
        else {
            return Err(operation.error("a tile has a column and a row"));
        };
        let tile = self.placed_tile(operation, Position { column, row })?;
        self.declare_tile(operation, tile);
        Ok(())
    }

    /// `aie.logical_tile<CoreTile>(?, 2)`
    pub(super) fn logical_tile(&mut self, operation: &Operation<'t>) -> Result<()> {
        let mut operands = operation.operands.clone();
        let kind = operands.group(Bracket::Angle)?.choice(&[
            ("CoreTile", TileKind::Core),
            ("MemTile", TileKind::Memory),
            ("ShimNOCTile", TileKind::Shim),
            ("ShimPLTile", TileKind::Shim),
        ])?;
        let coordinate = |it: &mut Cursor<'_>| (!it.eat("?")).then(|| it.number()).transpose();
        let [column, row] = operands.parentheses()?.list(coordinate)?[..] else {
            return Err(operation.error("a tile has a column and a row, or `?` for either"));
        };
        let row = match kind {
            TileKind::Shim => Some(0),
            TileKind::Memory => Some(1),
            TileKind::Core => row,
        };
        let tile = match column.zip(row) {
            Some((column, row)) => self.placed_tile(operation, Position { column, row })?,
            None => TileId::push(
                &mut self.model.tiles,
                Tile {
                    kind,
                    position: None,
                    declaration: None,
                },
            ),
        };
        self.declare_tile(operation, tile);
        Ok(())
    }

    pub(super) fn placed_tile(
        &self,
        operation: &Operation<'t>,
        position: Position,
    ) -> Result<TileId> {
        self.model.tile_at(position).ok_or_else(|| {
            let device = self.model.device;
            let fault = Diagnostic::error(format!("{device} has no tile {position}"))
                .coded("no-such-tile")
                .label(self.model.place(operation.span), "")
                .note(format!(
                    "it has {} and {ROWS} rows, counted from 0",
                    counted(device.columns(), "column")
                ))
                .help("move the tile, or choose a wider device with `--device`");
            Error::from_diagnostic(ErrorKind::Design, fault)
        })
    }

    fn declare_tile(&mut self, operation: &Operation<'t>, tile: TileId) {
        let declaration = &mut self.model.tiles[tile].declaration;
        declaration.get_or_insert_with(|| (display_name(operation), operation.span));
        self.declare(operation, Item::Tile(tile));
    }

    /// `aie.buffer(%tile) {sym_name = "b"} : memref<4xi32> = dense<0>`, or `aie.buffer @b(%tile) ...`
    pub(super) fn buffer(&mut self, operation: &Operation<'t>) -> Result<()> {
        let tile = self.scope.tile(&mut after_symbol(operation)?)?;
        let (shaped, initial) = syntax::typed_contents(operation)?;
        let buffer = Buffer {
            name: format!("buffer {}", display_name(operation)),
            tile: Some(tile),
            bytes: shaped.bytes().unwrap_or_default(),
            initial,
            address: operation.attributes().number("address")?,
            span: operation.span,
        };
        let buffer = BufferId::push(&mut self.model.buffers, buffer);
        self.declare(operation, Item::Buffer(buffer, shaped));
        Ok(())
    }

    /// `aie.lock(%tile, 0) {init = 1}`, or `aie.lock @l(%tile) ...`
    pub(super) fn lock(&mut self, operation: &Operation<'t>) -> Result<()> {
        let mut inside = after_symbol(operation)?;
        let lock = Lock {
            name: display_name(operation),
            tile: self.scope.tile(&mut inside)?,
            id: inside.eat(",").then(|| inside.number()).transpose()?,
            initial: operation
                .attributes()
                .number::<i32>("init")?
                .unwrap_or(0)
                .into(),
            span: operation.span,
        };
        let lock = LockId::push(&mut self.model.locks, lock);
        self.declare(operation, Item::Lock(lock));
        Ok(())
    }
}

/// The inside of the parentheses that follow an optional `@symbol`.
pub(super) fn after_symbol<'t>(operation: &Operation<'t>) -> Result<Cursor<'t>> {
    let mut operands = operation.operands.clone();
    operands.accept(Kind::Symbol);
    operands.parentheses()
}
