//! Tiles, buffers and locks.

use std::collections::HashSet;

use super::{Reader, display_name, syntax};
use crate::arch::{BufferId, Lock, LockId, Position, ROWS, TileId, TileKind};
use crate::design::Model;
use crate::design::ir::HostEffect;
use crate::design::scope::Item;
use crate::design::spelling::{invalid, name_of};
use crate::diagnostic::{Code, Diagnostic, Error, Result, counted};
use crate::machine::{Buffer, PdiId, Tile};
use crate::mlir::{Bracket, Cursor, Kind, Operation};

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
        // Each coordinate that is given must fit by itself.
        let given = Position {
            column: column.unwrap_or(0),
            row: row.unwrap_or(0),
        };
        self.placed_tile(operation, given)?;
        if column.and(row).is_some() && given.kind() != kind {
            return Err(invalid(
                operation,
                format!("row {} has no {kind}", given.row),
            ));
        }
        let row = match kind {
            TileKind::Shim => Some(0),
            TileKind::Memory => Some(1),
            TileKind::Core => row,
        };
        let tile = match column.zip(row) {
            Some((column, row)) => self.placed_tile(operation, Position { column, row })?,
            None => {
                let pdi = self.scope.pdi;
                self.model.pdis[pdi].is_placed = false;
                TileId::push(
                    &mut self.model.tiles,
                    Tile {
                        pdi,
                        kind,
                        position: None,
                        declaration: None,
                    },
                )
            }
        };
        self.declare_tile(operation, tile);
        Ok(())
    }

    pub(super) fn placed_tile(
        &self,
        operation: &Operation<'t>,
        position: Position,
    ) -> Result<TileId> {
        self.model.tile_at(self.scope.pdi, position).ok_or_else(|| {
            let device = self.model.pdis[self.scope.pdi].device;
            let fault = Diagnostic::error(format!("{device} has no tile {position}"))
                .label(self.model.place(operation.span), "")
                .note(format!(
                    "it has {} and {ROWS} rows, counted from 0",
                    counted(device.columns(), "column")
                ))
                .help("move the tile, or choose a wider device with `--device`");
            Error::fault(Code::NoSuchTile, fault)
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
        if self.model.tiles[tile].kind == TileKind::Shim {
            return Err(invalid(operation, "a shim tile has no memory for a buffer"));
        }
        let (shaped, initial) = syntax::typed_contents(operation)?;
        let buffer = Buffer {
            name: format!("buffer {}", display_name(operation)),
            tile: Some(tile),
            bytes: shaped.bytes().unwrap_or_default(),
            initial,
            address: operation.attributes().number("address")?,
            span: operation.span,
        };
        if buffer.address.is_some() {
            // This only guides aiecc's choice of an address.
            operation.attributes().boolean("aligned");
        }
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

    /// The buffers and locks that are declared inside a core or a DMA program.
    pub(super) fn inner_storage(&mut self, owner: &Operation<'t>) -> Result<()> {
        let mut outcome = Ok(());
        owner.walk(&mut |operation| match &*name_of(operation) {
            _ if outcome.is_err() => {}
            "aie.buffer" => outcome = self.buffer(operation),
            "aie.lock" => outcome = self.lock(operation),
            _ => {}
        });
        outcome
    }
}

/// A descriptor that the sequence writes may use a shim's lock that nothing declares, and which
/// therefore starts at 0. That is known only if aiecc has no lock to number on that shim.
pub(super) fn add_undeclared_locks(model: &mut Model) {
    let (mut wanted, mut pdi) = (Vec::new(), PdiId(0));
    for (effect, span) in model.sequence.iter().flat_map(|it| it.code.effects()) {
        if let HostEffect::LoadPdi(Some(loaded)) = *effect {
            pdi = loaded;
        }
        if let HostEffect::WriteDescriptor {
            tile, descriptor, ..
        } = effect
            && tile.kind() == TileKind::Shim
            && let Some(tile) = model.tile_at(pdi, *tile)
        {
            let locks = descriptor.acquire.iter().chain(&descriptor.release);
            wanted.extend(locks.map(|&(id, _)| (tile, id, span)));
        }
    }
    for (tile, id, span) in wanted {
        let has_fifo = model
            .fifos
            .iter()
            .flat_map(|it| it.ends())
            .any(|it| it.tile == tile);
        let may_be_it = |lock: &Lock| lock.tile == tile && lock.id.is_none_or(|it| it == id);
        if !has_fifo && !model.locks.iter().any(may_be_it) {
            let name = format!("{id} of {}", model.tile_name(tile));
            model.locks.push(Lock {
                name,
                tile,
                id: Some(id),
                initial: 0,
                span,
            });
        }
    }
}

/// A sequence that writes its own descriptors may point them at memory that holds no buffer.
pub(super) fn add_loose_memory(model: &mut Model) {
    let is_raw = |it: &HostEffect| {
        matches!(
            it,
            HostEffect::WriteDescriptor { .. } | HostEffect::BlockWrite { .. }
        )
    };
    let sequence = model.sequence.as_ref();
    let Some((_, span)) = sequence.and_then(|it| it.code.effects().find(|it| is_raw(it.0))) else {
        return;
    };
    let ends = model
        .fifos
        .iter()
        .flat_map(|it| it.ends())
        .map(|it| it.tile);
    let occupied: HashSet<_> = ends
        .chain(model.buffers.iter().filter_map(|it| it.tile))
        .collect();
    let empty = model.tile_ids().filter(|it| !occupied.contains(it));
    let declared = empty.filter_map(|it| {
        model.tiles[it]
            .declaration
            .as_ref()
            .and(model.tiles[it].position)
            .map(|position| (model.tiles[it].pdi, position))
    });
    // The first memory tile reaches a western neighbour that no design can name.
    let beyond = Position {
        column: u8::MAX,
        row: 1,
    };
    let beyond = (0..model.pdis.len() as u32).map(|it| (PdiId(it), beyond));
    for (pdi, position) in declared.chain(beyond).collect::<Vec<_>>() {
        let buffer = Buffer {
            name: format!("the memory of a {}", position.kind()),
            tile: None,
            bytes: position.kind().limits().memory_bytes,
            initial: None,
            address: None,
            span,
        };
        if buffer.bytes > 0 {
            let buffer = BufferId::push(&mut model.buffers, buffer);
            model.loose_memory.insert((pdi, position), buffer);
        }
    }
}

/// The inside of the parentheses that follow an optional `@symbol`.
pub(super) fn after_symbol<'t>(operation: &Operation<'t>) -> Result<Cursor<'t>> {
    let mut operands = operation.operands.clone();
    operands.accept(Kind::Symbol);
    operands.parentheses()
}
