//! `aie.trace`, which says what one trace unit records.

use super::Reader;
use super::syntax::field;
use crate::arch::{
    DmaDirection, Position, SwitchPort, TRACE_SLOTS, TileKind, TraceUnit, UnitKind, UnitSetup,
};
use crate::design::spelling::name_of;
use crate::design::trace::DeclaredUnit;
use crate::diagnostic::Result;
use crate::mlir::{Bracket, Cursor, Operation};

impl<'t> Reader<'t> {
    /// An event that is not known stays an empty slot.
    pub(super) fn trace(&mut self, trace: &Operation<'t>) -> Result<()> {
        let mut operands = trace.operands.clone();
        operands.symbol()?;
        let tile = self.scope.tile(&mut operands.parentheses()?)?;
        let named = |name| trace.children().filter(move |it| name_of(it) == name);
        let packet = named("aie.trace.packet").next();
        let is_of_memory = packet.as_ref().and_then(|it| word(it, "type")) == Some("mem");
        let tile_kind = self.model.tiles[tile].kind;
        let kind = UnitKind::on(tile_kind, is_of_memory.into());
        let mut setup = UnitSetup::new(TraceUnit {
            tile: Position { column: 0, row: 0 },
            kind,
        });
        setup.records_time = kind != UnitKind::Core
            || named("aie.trace.mode").all(|it| it.operands.clone().eat("\"Event-Time\""));
        for (slot, event) in setup.events.iter_mut().zip(named("aie.trace.event")) {
            let name = bracketed(&event).and_then(Iterator::last);
            *slot =
                (name.and_then(|it| kind.event_named(it.text().trim_matches('"')))).unwrap_or(0);
        }
        for port in named("aie.trace.port") {
            let slot = bracketed(&port).and_then(|mut it| it.number::<usize>().ok());
            if let Some(slot @ ..TRACE_SLOTS) = slot {
                setup.ports[slot] = watched_port(&port, tile_kind);
            }
        }
        self.model.trace.span.get_or_insert(trace.span);
        self.model.trace.units.push(DeclaredUnit {
            tile,
            packet_id: packet.and_then(|it| field(&it, "id")?.number().ok()),
            setup,
        });
        Ok(())
    }
}

fn word<'t>(operation: &Operation<'t>, name: &str) -> Option<&'t str> {
    Some(field(operation, name)?.peek()?.text().trim_matches('"'))
}

/// What lies between the `<` and `>` after the operation's name.
fn bracketed<'t>(operation: &Operation<'t>) -> Option<Cursor<'t>> {
    (operation.operands.clone()).optional_group(Bracket::Angle)
}

/// Which of a switch's other ports a stream takes is aiecc's choice, so only channels are known.
fn watched_port(port: &Operation<'_>, tile: TileKind) -> Option<SwitchPort> {
    let way = DmaDirection::of(word(port, "direction")? == "MM2S");
    let index: u8 = field(port, "channel")?.number().ok()?;
    let mut channels =
        (0..tile.limits().channels as u8).map(|it| SwitchPort::of_channel(tile, way, it));
    match (word(port, "port")?, tile) {
        ("DMA", _) => channels.nth(index.into()),
        ("South", TileKind::Shim) => channels.find(|it| it.index == index),
        _ => None,
    }
}
