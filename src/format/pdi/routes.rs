//! Follows the switches from each source, to find where its stream arrives.

use std::collections::{BTreeMap, HashSet};

use super::switch::Switch;
use crate::arch::{DmaDirection, Packet, Position, SwitchPort, Wire};

/// In the register of an entry or of an exit.
const PACKET_SWITCHED: u32 = 1 << 30;
const DROPS_HEADER: u32 = 1 << 7;
/// Where the words of the entries' rules begin, and how many rules each has.
const RULES: usize = 0x80;
const RULES_PER_ENTRY: usize = 4;
const RULE_ENABLED: u32 = 1 << 8;

/// A shim's channel is given as a port of a DMA.
pub(crate) type RouteEnd = (Position, SwitchPort);

#[derive(Debug)]
pub(crate) struct Route {
    pub from: RouteEnd,
    pub to: RouteEnd,
    /// None for a circuit.
    pub packet_ids: Vec<u8>,
    pub keeps_header: bool,
}

pub(super) fn find(switches: &BTreeMap<Position, Switch>) -> Vec<Route> {
    let mut routes = Vec::new();
    for (&tile, switch) in switches {
        for (port, _, register) in switch.enabled(DmaDirection::Mm2s) {
            if across(tile, port).is_some() {
                continue;
            }
            // A circuit that leads into a packet-switched entry carries only some ids from there on.
            let is_circuit = register & PACKET_SWITCHED == 0;
            let ids = is_circuit.then_some(None).into_iter();
            let mut arrivals = BTreeMap::<_, Vec<_>>::new();
            for id in ids.chain((0..Packet::IDS).map(Some)) {
                for arrival in follow(switches, (tile, port), id) {
                    arrivals.entry(arrival).or_default().push(id);
                }
            }
            routes.extend(arrivals.into_iter().map(|((to, keeps_header), ids)| Route {
                from: (tile, port.as_channel(tile.kind())),
                to: (to.0, to.1.as_channel(to.0.kind())),
                packet_ids: ids.into_iter().collect::<Option<_>>().unwrap_or_default(),
                keeps_header,
            }));
        }
    }
    routes
}

/// Where a circuit, or the packets of one id, leave the switches, and whether with their headers.
fn follow(
    switches: &BTreeMap<Position, Switch>,
    source: RouteEnd,
    id: Option<u8>,
) -> Vec<(RouteEnd, bool)> {
    let (mut ahead, mut seen, mut arrivals) = (vec![source], HashSet::new(), Vec::new());
    while let Some((tile, entry)) = ahead.pop() {
        for (exit, keeps_header) in switches
            .get(&tile)
            .map_or(Vec::new(), |it| exits(it, entry, id))
        {
            match across(tile, exit) {
                _ if !seen.insert((tile, exit)) => {}
                Some(next) => ahead.push(next),
                None => arrivals.push(((tile, exit), keeps_header)),
            }
        }
    }
    arrivals
}

/// The exits that an entry feeds, and whether each passes the header on.
fn exits(switch: &Switch, entry: SwitchPort, id: Option<u8>) -> Vec<(SwitchPort, bool)> {
    let mut entries = switch.enabled(DmaDirection::Mm2s);
    let Some((_, number, register)) = entries.find(|it| it.0 == entry) else {
        return Vec::new();
    };
    // The first rule that matches the id names an arbiter, and one of that arbiter's four outputs.
    let rules = &switch.words[RULES + RULES_PER_ENTRY * number..][..RULES_PER_ENTRY];
    let rule = rules.iter().find(|&&rule| {
        let [_, _, mask, value] = rule.to_le_bytes();
        rule & RULE_ENABLED != 0 && id.is_some_and(|id| (id ^ value) & mask & 0x1f == 0)
    });
    let is_fed = |exit: u32| match (register & PACKET_SWITCHED, exit & PACKET_SWITCHED) {
        (0, 0) => exit & 0x7f == number as u32,
        (0, _) | (_, 0) => false,
        _ => rule
            .is_some_and(|rule| exit & 7 == rule & 7 && (exit >> (3 + (rule >> 4 & 3))) & 1 == 1),
    };
    let fed = switch.enabled(DmaDirection::S2mm).filter(|it| is_fed(it.2));
    fed.map(|it| (it.0, it.2 & DROPS_HEADER == 0)).collect()
}

/// The port of the next switch that a port is wired to, if it leads to one.
fn across(tile: Position, port: SwitchPort) -> Option<RouteEnd> {
    let (wire, columns, rows) = match port.wire {
        Wire::North => (Wire::South, 0, 1),
        Wire::South => (Wire::North, 0, -1),
        Wire::East => (Wire::West, 1, 0),
        Wire::West => (Wire::East, -1, 0),
        _ => return None,
    };
    let tile = Position {
        column: tile.column.checked_add_signed(columns)?,
        row: tile.row.checked_add_signed(rows)?,
    };
    let way = DmaDirection::of(port.way == DmaDirection::S2mm);
    Some((tile, SwitchPort { wire, way, ..port }))
}
