//! Flows that no setting of the switches can carry.

use std::collections::HashMap;

use super::Rules;
use crate::arch::{Bundle, DmaDirection, Flow, Port, ROWS, TileKind, Wire};
use crate::diagnostic::{Diagnostic, counted};
use crate::machine::{Action, PdiId, Tile};

/// How many streams go from a core's switch to its neighbour on one side.
fn streams_to(side: Wire) -> usize {
    let exits = TileKind::Core.switch_ports(DmaDirection::S2mm);
    exits.filter(|it| it.wire == side).count()
}

impl Rules<'_> {
    pub(super) fn ports_exist(&self) -> Option<Diagnostic> {
        let model = self.model;
        let routed =
            (model.flows.iter()).flat_map(|it| [(it.source, it.span), (it.destination, it.span)]);
        let started = model.starts.iter().map(|it| (it.channel.port(), it.span));
        let pinned = model.fifos.iter().flat_map(|fifo| {
            (fifo.ends())
                .filter_map(|end| Some((end.channel(end.pinned_channel?).port(), fifo.span)))
        });
        let reset = self.actions.list.iter().filter_map(|it| match *it {
            (Action::ResetChannel(channel), span) => Some((channel.port(), span)),
            _ => None,
        });
        let mut ports = routed.chain(started).chain(pinned).chain(reset);
        ports.find_map(
            |(
                Port {
                    tile,
                    bundle,
                    index,
                },
                span,
            )| {
                let kind = model.tiles[tile].kind;
                let (noun, count) = match bundle {
                    Bundle::Dma => ("DMA channel", kind.limits().channels),
                    Bundle::Core => ("core port", usize::from(kind == TileKind::Core)),
                    _ => return None,
                };
                (usize::from(index) >= count).then(|| {
                    self.invalid(
                        span,
                        format!("{} has no {noun} {index}", model.tile_name(tile)),
                    )
                    .note(format!(
                        "it has {} each way, counted from 0",
                        counted(count, noun)
                    ))
                })
            },
        )
    }

    /// Only packets can merge, and a port carries either them or a circuit.
    pub(super) fn circuits_own_their_ports(&self) -> Option<Diagnostic> {
        let (mut leaving, mut arriving) = (HashMap::new(), HashMap::new());
        self.model.flows.iter().find_map(|flow| {
            let is_circuit = |it: &Flow| it.packet_id.is_none();
            let from = *leaving.entry(flow.source).or_insert(flow);
            let to = *arriving.entry(flow.destination).or_insert(flow);
            let (other, message) = if is_circuit(from) != is_circuit(flow) {
                let tile = self.model.tile_name(flow.source.tile);
                (
                    from,
                    format!("a circuit and a packet flow leave one port of {tile}"),
                )
            } else if to.source != flow.source && (is_circuit(to) || is_circuit(flow)) {
                let tile = self.model.tile_name(flow.destination.tile);
                (to, format!("two flows end at one port of {tile}"))
            } else {
                return None;
            };
            let finding = self
                .invalid(flow.span, message)
                .label(self.model.place(other.span), "the other");
            Some(finding.help("use another channel, or make both of them packet flows"))
        })
    }

    /// Each circuit needs a stream of its own across every line that it crosses.
    pub(super) fn circuits_fit(&self) -> Option<Diagnostic> {
        if self.model.aiecc.has_packet_fifos {
            return None;
        }
        self.model.pdis.iter().zip(0..).find_map(|(pdi, id)| {
            let (id, columns) = (PdiId(id), pdi.device.columns());
            let rows = (0..ROWS - 1).find_map(|row| {
                let is_above = |tile: &Tile| match (tile.position, tile.kind) {
                    (Some(position), _) => Some(position.row > row),
                    (None, TileKind::Shim) => Some(false),
                    (None, TileKind::Memory) => Some(row == 0),
                    (None, TileKind::Core) => (row < 2).then_some(true),
                };
                let streams = [Wire::North, Wire::South].map(|it| streams_to(it) * columns);
                self.crossings(id, is_above, "row", row, streams)
            });
            rows.or_else(|| {
                // The row of memory tiles has none.
                let streams =
                    [Wire::East, Wire::West].map(|it| streams_to(it) * usize::from(ROWS - 1));
                (0..columns as u8 - 1).find_map(|column| {
                    let is_east = |tile: &Tile| Some(tile.position?.column > column);
                    self.crossings(id, is_east, "column", column, streams)
                })
            })
        })
    }

    /// Of the line after a row or a column, which has so many `streams` outwards and back.
    fn crossings(
        &self,
        pdi: PdiId,
        is_beyond: impl Fn(&Tile) -> Option<bool>,
        noun: &str,
        number: u8,
        streams: [usize; 2],
    ) -> Option<Diagnostic> {
        let mut crossing: [Vec<&Flow>; 2] = Default::default();
        for flow in self.layout.flows.iter().filter(|it| it.packet_id.is_none()) {
            let ends = [flow.source, flow.destination].map(|it| &self.layout.tiles[it.tile]);
            // The branches of a broadcast share a stream.
            if let [Some(from), Some(to)] = ends.map(&is_beyond)
                && from != to
                && ends[0].pdi == pdi
                && let flows = &mut crossing[usize::from(from)]
                && flows.iter().all(|it| it.source != flow.source)
            {
                flows.push(flow);
            }
        }
        let way = (0..2).find(|&it| crossing[it].len() > streams[it])?;
        let [from, to] = [way, 1 - way].map(|it| usize::from(number) + it);
        let message = format!(
            "{} flows must pass from {noun} {from} to {noun} {to}, and the array has {} streams for that",
            crossing[way].len(),
            streams[way]
        );
        let finding = self.invalid(crossing[way][streams[way]].span, message);
        Some(finding.help("use more columns, merge FIFOs, or make some of them packet flows"))
    }
}
