//! What the names in a device stand for.

use std::collections::HashMap;

use super::outline::Callee;
use crate::arch::{BufferId, Channel, DmaDirection, LockId, Packet, TileId};
use crate::diagnostic::{Code, Error, Result, nearest};
use crate::machine::{FifoId, PdiId};
use crate::mlir::{Cursor, Kind, Node, Operation, Scalar, Shaped};

/// Something that the device declares.
#[derive(Clone, Debug)]
pub(super) enum Item<'t> {
    Tile(TileId),
    Buffer(BufferId, Shaped),
    Lock(LockId),
    Constant(u64, Scalar),
    Fifo(FifoId),
    Allocation(Channel, Option<Packet>),
    /// By its index. Once its channel has been chosen, it is an allocation.
    RouteEndpoint(usize),
    /// An index among the scratchpad's parameters.
    Scratchpad(usize),
    /// Read where it is used: a `memref.global` or an `aie.bd_chain`.
    Deferred(Operation<'t>),
    /// Ignored, unless an operation uses it: then that operation is not understood.
    Unmodelled,
}

#[derive(Debug)]
pub(super) struct Scope<'t> {
    /// With their `%`.
    pub values: HashMap<&'t str, Item<'t>>,
    /// Without their `@`.
    pub symbols: HashMap<String, Item<'t>>,
    pub callees: &'t HashMap<String, Callee<'t>>,
    pub sequences: &'t [Operation<'t>],
    pub pdi: PdiId,
}

impl<'t> Scope<'t> {
    /// Looks up `%value` or `@symbol`. If `pick` rejects the item, the error says `what` was expected.
    pub fn find<T>(
        &self,
        cursor: &mut Cursor<'t>,
        what: &str,
        pick: impl FnOnce(&Item<'t>) -> Option<T>,
    ) -> Result<T> {
        let here = cursor.clone();
        let item = if cursor.at(Kind::Symbol) {
            let symbol = cursor.symbol()?;
            let known = self.symbols.keys().map(String::as_str);
            self.symbols
                .get(&symbol)
                .ok_or_else(|| undefined(&here, '@', &symbol, known))?
        } else {
            let name = cursor.require(Kind::Value)?.text();
            let known = self.values.keys().map(|it| &it[1..]);
            self.values
                .get(name)
                .ok_or_else(|| undefined(&here, '%', &name[1..], known))?
        };
        pick(item).ok_or_else(|| match item {
            Item::Fifo(_) => here.expected(what).certain(Code::InvalidDesign),
            _ => here.expected(what),
        })
    }

    pub fn tile(&self, cursor: &mut Cursor<'t>) -> Result<TileId> {
        self.find(cursor, "a tile", |item| match *item {
            Item::Tile(tile) => Some(tile),
            _ => None,
        })
    }

    pub fn lock(&self, cursor: &mut Cursor<'t>) -> Result<LockId> {
        self.find(cursor, "a lock", |item| match *item {
            Item::Lock(lock) => Some(lock),
            _ => None,
        })
    }

    pub fn fifo(&self, cursor: &mut Cursor<'t>) -> Result<FifoId> {
        self.find(cursor, "an object FIFO", |item| match *item {
            Item::Fifo(fifo) => Some(fifo),
            _ => None,
        })
    }

    pub fn deferred(&self, cursor: &mut Cursor<'t>, what: &str) -> Result<Operation<'t>> {
        self.find(cursor, what, |item| match item {
            Item::Deferred(operation) => Some(operation.clone()),
            _ => None,
        })
    }

    /// Reads `MM2S, 0` or `MM2S, @endpoint`, which must be a channel of `tile`.
    pub fn channel_of(&self, tile: TileId, cursor: &mut Cursor<'t>) -> Result<Channel> {
        let way = direction(cursor)?;
        if !cursor.at(Kind::Symbol) {
            let index = cursor.number()?;
            return Ok(Channel { tile, way, index });
        }
        let what = format!("an endpoint of this tile that a route makes {way}");
        self.find(cursor, &what, |item| match *item {
            Item::Allocation(it, _) if (it.tile, it.way) == (tile, way) => Some(it),
            _ => None,
        })
    }

    /// Reads `%tile, MM2S, 0`.
    pub fn channel(&self, cursor: &mut Cursor<'t>) -> Result<Channel> {
        let tile = self.tile(cursor)?;
        cursor.expect(",")?;
        self.channel_of(tile, cursor)
    }
}

/// Reads `MM2S, 0` or `MM2S : 0`.
pub(super) fn way_and_index(cursor: &mut Cursor<'_>) -> Result<(DmaDirection, u8)> {
    Ok((direction(cursor)?, cursor.number()?))
}

/// Reads `MM2S,` or `MM2S :`.
fn direction(cursor: &mut Cursor<'_>) -> Result<DmaDirection> {
    let way = cursor.choice(&[("S2MM", DmaDirection::S2mm), ("MM2S", DmaDirection::Mm2s)])?;
    if !cursor.eat(":") {
        cursor.expect(",")?;
    }
    Ok(way)
}

/// The names of an operation's results, with their positions in a group such as `%x:2`.
pub(super) fn results<'t>(operation: &Operation<'t>) -> Vec<(Node<'t>, usize)> {
    /// More than any operation yields.
    const MAX_GROUP: usize = 1024;
    let (mut names, mut cursor) = (Vec::new(), operation.results.clone());
    while let Some(name) = cursor.accept(Kind::Value) {
        let count = if cursor.eat(":") {
            cursor.number().unwrap_or(1)
        } else {
            1
        };
        names.extend((0..MAX_GROUP.min(count)).map(|position| (name, position)));
        cursor.eat(",");
    }
    names
}

pub(super) fn undefined<'a>(
    at: &Cursor<'_>,
    sigil: char,
    name: &str,
    known: impl Iterator<Item = &'a str>,
) -> Error {
    // Sorted, so that the suggestion is the same in every run.
    let mut known: Vec<_> = known.collect();
    known.sort_unstable();
    let error = at
        .error(format!("`{sigil}{name}` is not defined"))
        .certain(Code::InvalidDesign);
    match nearest(name, known) {
        Some(near) => error.help(format!("did you mean `{sigil}{near}`?")),
        None => error,
    }
}
