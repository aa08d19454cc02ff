//! The routes from shims to control ports that aiecc adds under `--generate-ctrl-pkt-overlay`.

use crate::arch::{Bundle, DmaDirection, Flow, Port, Position, ROWS};
use crate::design::Model;
use crate::design::ir::HostEffect;
use crate::machine::Endpoint;

/// The packet id of each row's control port.
const CONTROLLER_IDS: [u8; ROWS as usize] = [15, 26, 27, 29, 30, 31];

/// Adds those that the sequence relies on: it sends a tile's id on the channel that the overlay
/// would use for it, and no flow leads from there.
pub(super) fn add_control_routes(model: &mut Model) {
    let mut added: Vec<Flow> = Vec::new();
    for (effect, span) in model.sequence.iter().flat_map(|it| it.code.effects()) {
        let HostEffect::Configure { task, .. } = effect else {
            continue;
        };
        let route = || {
            let Endpoint::Channel(channel) = task.endpoint else {
                return None;
            };
            let id = task.descriptors[0].packet?.id;
            let row = CONTROLLER_IDS.iter().position(|&it| it == id)? as u8;
            let (shim, source) = (&model.tiles[channel.tile], channel.port());
            let position = shim.position.filter(|it| it.row == 0)?;
            let tile = model.tile_at(shim.pdi, Position { row, ..position })?;
            let is_overlay = (channel.way, channel.index) == (DmaDirection::Mm2s, row / (ROWS / 2));
            let destination = Port {
                tile,
                bundle: Bundle::Control,
                index: 0,
            };
            let is_routed = model.flows.iter().any(|it| it.source == source)
                || added.iter().any(|it| it.destination == destination);
            (is_overlay && !is_routed).then_some(Flow {
                source,
                destination,
                packet_id: Some(id),
                keeps_header: true,
                span,
            })
        };
        added.extend(route());
    }
    model.assumed_overlay = added.first().map(|it| it.span);
    model.flows.extend(added);
}
