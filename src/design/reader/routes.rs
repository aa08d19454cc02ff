//! Flows, packet flows, cascades, and the routes that switches are set to by hand.

use std::collections::HashSet;

use super::Reader;
use crate::arch::{
    self, Bundle, Channel, DmaDirection, Flow, Packet, Port, TileId, TileKind, Wire,
};
use crate::design::spelling::{invalid, name_of, unknown};
use crate::diagnostic::{Error, Result, Span};
use crate::mlir::{Bracket, Cursor, Kind, Operation};

/// A side of a switch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Side {
    /// The neighbour at this distance in columns and rows.
    Towards(i8, i8),
    Local(Bundle),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct SwitchPort {
    tile: TileId,
    side: Side,
    index: u8,
}

#[derive(Clone, Copy, Debug)]
struct Connection {
    from: SwitchPort,
    to: SwitchPort,
    /// A mask and the value that a packet's id has under it; `None` for a circuit.
    rule: Option<(u8, u8)>,
    keeps_header: Option<bool>,
    span: Span,
}

#[derive(Debug, Default)]
pub(super) struct Switches {
    connections: Vec<Connection>,
    /// The DMA channels that a shim's multiplexer joins to its switch.
    muxed: HashSet<Channel>,
    /// Each tile's cascade input and output.
    cascades: Vec<(TileId, [Side; 2])>,
}

/// In columns and rows: east and south.
const CASCADE_WAYS: [(i8, i8); 2] = [(1, 0), (0, -1)];

impl<'t> Reader<'t> {
    /// `aie.flow(%from, DMA : 0, %to, DMA : 1)`
    pub(super) fn flow(&mut self, operation: &Operation<'t>) -> Result<()> {
        ignore_vias(operation);
        let mut operands = operation.operands.clone();
        let [source, destination] = operands.parentheses()?.list(|it| self.port(it))?[..] else {
            return Err(operation.error("a flow has a source and a destination"));
        };
        self.model.flows.push(Flow {
            source,
            destination,
            packet_id: None,
            keeps_header: true,
            span: operation.span,
        });
        Ok(())
    }

    /// `aie.packet_flow(4, mask = 28) { aie.packet_source<%from, DMA : 0> aie.packet_dest<%to, DMA : 1> }`
    pub(super) fn packet_flow(&mut self, operation: &Operation<'t>) -> Result<()> {
        ignore_vias(operation);
        let mut inside = operation.operands.clone().parentheses()?;
        let id: u8 = inside.number()?;
        let mask: Option<u8> = match inside.eat(",") && inside.eat("mask") && inside.eat("=") {
            true => Some(inside.number()?),
            false => operation.attributes().number("mask")?,
        };
        let ids: Vec<_> = match mask {
            Some(mask) => (0..Packet::IDS).filter(|it| it & mask == id).collect(),
            None => vec![id],
        };
        if ids.is_empty() {
            return Err(invalid(
                operation,
                "no packet can match this flow: its id has a bit outside its mask",
            ));
        }
        let (mut sources, mut destinations) = (Vec::new(), Vec::new());
        for child in operation.children() {
            let ports = match &*name_of(&child) {
                "aie.packet_source" => &mut sources,
                "aie.packet_dest" => &mut destinations,
                "aie.end" => continue,
                _ => return Err(unknown(&child)),
            };
            ports.push(self.port(&mut child.operands.clone().group(Bracket::Angle)?)?);
        }
        let keeps_header = keeps_header(operation);
        for (&source, &destination) in sources
            .iter()
            .flat_map(|from| destinations.iter().map(move |to| (from, to)))
        {
            for &id in &ids {
                self.add_flow(source, destination, Some(id), keeps_header, operation.span);
            }
        }
        Ok(())
    }

    /// Unless the design says otherwise, only a DMA is not given a packet's header.
    pub(super) fn add_flow(
        &mut self,
        source: Port,
        destination: Port,
        packet_id: Option<u8>,
        keeps_header: Option<bool>,
        span: Span,
    ) {
        let keeps_header =
            packet_id.is_none() || keeps_header.unwrap_or(destination.bundle != Bundle::Dma);
        self.model.flows.push(Flow {
            source,
            destination,
            packet_id,
            keeps_header,
            span,
        });
    }

    /// `%tile, DMA : 0`
    fn port(&self, cursor: &mut Cursor<'t>) -> Result<Port> {
        let tile = self.scope.tile(cursor)?;
        cursor.expect(",")?;
        let (side, index) = side_and_index(cursor)?;
        let bundle = if let Side::Local(bundle) = side {
            bundle
        } else {
            Bundle::Other
        };
        Ok(Port {
            tile,
            bundle,
            index,
        })
    }

    /// `aie.cascade_flow(%from, %to)`
    pub(super) fn cascade_flow(&mut self, operation: &Operation<'t>) -> Result<()> {
        let [from, to] = operation
            .operands
            .clone()
            .parentheses()?
            .list(|it| self.scope.tile(it))?[..]
        else {
            return Err(operation.error("a cascade has a source and a destination"));
        };
        let tiles = [from, to].map(|it| &self.model.tiles[it]);
        let is_placed = tiles.iter().all(|it| it.position.is_some());
        let is_beside = |(columns, rows)| self.model.tile_beside(from, columns, rows) == Some(to);
        if tiles.iter().any(|it| it.kind != TileKind::Core)
            || is_placed && !CASCADE_WAYS.into_iter().any(is_beside)
        {
            let [from, to] = [from, to].map(|it| self.model.tile_name(it));
            return Err(impossible_cascade(
                operation,
                format!("no cascade can lead from {from} to {to}"),
            ));
        }
        let mut others = self.model.cascades.iter();
        if others.any(|&it| (it.0 == from) != (it.1 == to)) {
            return Err(impossible_cascade(
                operation,
                "a core has one cascade input and one output, and this is its second",
            ));
        }
        self.model.cascades.push((from, to));
        Ok(())
    }

    /// `aie.configure_cascade(%tile, West, South)`
    pub(super) fn configure_cascade(&mut self, operation: &Operation<'t>) -> Result<()> {
        let mut inside = operation.operands.clone().parentheses()?;
        let tile = self.scope.tile(&mut inside)?;
        let mut next_side = || inside.expect(",").map(|()| read_side(&mut inside));
        let sides = [next_side()?, next_side()?];
        let leads = |side, sign: i8| {
            CASCADE_WAYS
                .iter()
                .any(|it| side == Side::Towards(sign * it.0, sign * it.1))
        };
        if self.model.tiles[tile].kind != TileKind::Core
            || !leads(sides[0], -1)
            || !leads(sides[1], 1)
        {
            return Err(impossible_cascade(
                operation,
                "no cascade can be set up like this",
            ));
        }
        self.switches.cascades.push((tile, sides));
        Ok(())
    }

    /// Joins each tile's cascade output to its neighbour, unless that one listens to another side.
    pub(super) fn connect_cascades(&mut self) {
        let configured = std::mem::take(&mut self.switches.cascades);
        for &(from, [_, output]) in &configured {
            let listens = |&to: &TileId| {
                let mut inputs = configured.iter().filter(|it| it.0 == to);
                inputs.all(|&(_, [input, _])| self.neighbour(to, input) == Some(from))
            };
            let to = self.neighbour(from, output).filter(listens);
            self.model.cascades.extend(to.map(|to| (from, to)));
        }
    }

    /// `aie.shim_mux(%shim) { aie.connect<DMA : 0, North : 3> ... }`
    pub(super) fn shim_mux(&mut self, operation: &Operation<'t>) -> Result<()> {
        let tile = (self.scope).tile(&mut operation.operands.clone().parentheses()?)?;
        for child in operation.children().filter(|it| name_of(it) != "aie.end") {
            if name_of(&child) != "aie.connect" {
                return Err(unknown(&child));
            }
            let inside = child.operands.clone().group(Bracket::Angle)?;
            let (way, index) = match inside.list(side_and_index)?[..] {
                [(Side::Local(Bundle::Dma), index), _] => (DmaDirection::Mm2s, index),
                [_, (Side::Local(Bundle::Dma), index)] => (DmaDirection::S2mm, index),
                _ => continue,
            };
            self.switches.muxed.insert(Channel { tile, way, index });
        }
        Ok(())
    }

    /// `aie.switchbox(%tile) { aie.connect<South : 3, North : 1> ... }`
    pub(super) fn switchbox(&mut self, operation: &Operation<'t>) -> Result<()> {
        let tile = self
            .scope
            .tile(&mut operation.operands.clone().parentheses()?)?;
        let port = |cursor: &mut Cursor<'_>| {
            side_and_index(cursor).map(|(side, index)| SwitchPort { tile, side, index })
        };
        // A rule leads to the outputs that name the same `aie.amsel` value.
        let (mut rules, mut outputs) = (Vec::new(), Vec::new());
        for child in operation.children() {
            let mut operands = child.operands.clone();
            match &*name_of(&child) {
                "aie.connect" => {
                    let [from, to] = operands.group(Bracket::Angle)?.list(port)?[..] else {
                        return Err(child.error("a connection has two ports"));
                    };
                    self.switches.connections.push(Connection {
                        from,
                        to,
                        rule: None,
                        keeps_header: None,
                        span: child.span,
                    });
                }
                "aie.masterset" => {
                    let mut inside = operands.parentheses()?;
                    let to = port(&mut inside)?;
                    while inside.eat(",") {
                        let arbiter = inside.require(Kind::Value)?.text();
                        outputs.push((arbiter, to, keeps_header(&child)));
                    }
                }
                "aie.packet_rules" => {
                    let from = port(&mut operands.parentheses()?)?;
                    for rule in child.children().filter(|it| name_of(it) != "aie.end") {
                        if name_of(&rule) != "aie.rule" {
                            return Err(unknown(&rule));
                        }
                        let mut inside = rule.operands.clone().parentheses()?;
                        let mask = inside.number()?;
                        inside.expect(",")?;
                        let value = inside.number()?;
                        inside.expect(",")?;
                        rules.push((
                            inside.require(Kind::Value)?.text(),
                            from,
                            (mask, value),
                            rule.span,
                        ));
                    }
                }
                "aie.amsel" | "aie.end" => {}
                _ => return Err(unknown(&child)),
            }
        }
        for (arbiter, from, rule, span) in rules {
            for &(_, to, keeps_header) in outputs.iter().filter(|output| output.0 == arbiter) {
                self.switches.connections.push(Connection {
                    from,
                    to,
                    rule: Some(rule),
                    keeps_header,
                    span,
                });
            }
        }
        Ok(())
    }

    /// Follows the switches' connections from each source, and adds the flows that they form.
    pub(super) fn trace_switches(&mut self) {
        let connections = std::mem::take(&mut self.switches.connections);
        let declared: HashSet<_> = self
            .model
            .flows
            .iter()
            .map(|it| (it.source, it.destination, it.packet_id))
            .collect();
        let mut entries = HashSet::new();
        for first in &connections {
            let Some(source) = self
                .attached_port(first.from, DmaDirection::Mm2s)
                .filter(|_| entries.insert(first.from))
            else {
                continue;
            };
            let circuits = self.follow(&connections, first.from, None);
            let packets =
                (0..Packet::IDS).flat_map(|id| self.follow(&connections, first.from, Some(id)));
            let packets: Vec<_> = packets
                .filter(|it| circuits.iter().all(|circuit| circuit.0 != it.0))
                .collect();
            for (destination, packet_id, keeps_header) in circuits.into_iter().chain(packets) {
                if !declared.contains(&(source, destination, packet_id)) {
                    self.add_flow(source, destination, packet_id, keeps_header, first.span);
                }
            }
        }
    }

    /// The ports that a circuit, or the packets of one id, reach from `entry`.
    fn follow(
        &self,
        connections: &[Connection],
        entry: SwitchPort,
        id: Option<u8>,
    ) -> Vec<(Port, Option<u8>, Option<bool>)> {
        let (mut ahead, mut seen, mut exits) = (vec![entry], HashSet::new(), Vec::new());
        while let Some(port) = ahead.pop() {
            let admits = |it: &&Connection| {
                it.rule
                    .is_none_or(|(mask, value)| id.is_some_and(|id| id & mask == value & mask))
            };
            let mut onward = connections
                .iter()
                .filter(|it| it.from == port)
                .filter(admits)
                .peekable();
            // Only the first of a port's rules that matches applies.
            let rule = onward.peek().and_then(|it| it.rule);
            for &Connection {
                to, keeps_header, ..
            } in onward.filter(|it| it.rule == rule && seen.insert(it.to))
            {
                if let Some(exit) = self.attached_port(to, DmaDirection::S2mm) {
                    exits.push((exit, id, keeps_header));
                } else if let (Some(tile), Side::Towards(column, row)) =
                    (self.neighbour(to.tile, to.side), to.side)
                {
                    ahead.push(SwitchPort {
                        tile,
                        side: Side::Towards(-column, -row),
                        index: to.index,
                    });
                }
            }
        }
        exits
    }

    /// What is attached to a port, unless it is another switch. A shim's DMA channels share
    /// some of its southern ports, through the multiplexer.
    fn attached_port(&self, port: SwitchPort, way: DmaDirection) -> Option<Port> {
        let SwitchPort { tile, side, index } = port;
        match side {
            Side::Local(bundle) => Some(Port {
                tile,
                bundle,
                index,
            }),
            Side::Towards(0, -1) if self.model.tiles[tile].kind == TileKind::Shim => {
                let (wire, kind) = (Wire::South, TileKind::Shim);
                let channel = arch::SwitchPort { wire, index, way }.channel(kind);
                let channel = channel.map(|index| Channel { tile, way, index });
                Some(
                    match channel.filter(|it| self.switches.muxed.contains(it)) {
                        Some(channel) => channel.port(),
                        None => Port {
                            tile,
                            bundle: Bundle::Other,
                            index,
                        },
                    },
                )
            }
            Side::Towards(..) => None,
        }
    }

    fn neighbour(&self, tile: TileId, side: Side) -> Option<TileId> {
        let Side::Towards(columns, rows) = side else {
            return None;
        };
        self.model.tile_beside(tile, columns, rows)
    }
}

fn impossible_cascade(operation: &Operation<'_>, message: impl Into<String>) -> Error {
    invalid(operation, message)
        .note("a cascade leads from a core tile to its neighbour in the east or in the south")
}

/// `via (%tile : South : 0 -> North : 0)` pins a flow's path, which does not change what arrives.
fn ignore_vias(flow: &Operation<'_>) {
    let mut rest = flow.operands.clone();
    if rest.skip_past("via")
        && let Some(vias) = rest.optional_group(Bracket::Round)
    {
        vias.ignore();
    }
}

fn keeps_header(operation: &Operation<'_>) -> Option<bool> {
    operation.attributes().boolean("keep_pkt_header")
}

/// `DMA : 0`
fn side_and_index(cursor: &mut Cursor<'_>) -> Result<(Side, u8)> {
    let side = read_side(cursor);
    cursor.expect(":")?;
    Ok((side, cursor.number()?))
}

fn read_side(cursor: &mut Cursor<'_>) -> Side {
    let name = cursor.read_next().map_or("", |it| it.text());
    match name.trim_matches('"') {
        "North" => Side::Towards(0, 1),
        "South" => Side::Towards(0, -1),
        "East" => Side::Towards(1, 0),
        "West" => Side::Towards(-1, 0),
        "DMA" => Side::Local(Bundle::Dma),
        "Core" => Side::Local(Bundle::Core),
        "TileControl" | "Ctrl" => Side::Local(Bundle::Control),
        "Trace" => Side::Local(Bundle::Trace),
        _ => Side::Local(Bundle::Other),
    }
}
