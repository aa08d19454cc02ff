//! Whether control code can belong to an xclbin. A pair from two builds hangs the device.

use std::collections::{BTreeMap, BTreeSet};

use super::image;
use super::switch::Switch;
use crate::arch::{DmaDirection, Position, Register, SWITCH_BYTES, TileKind, Wire};
use crate::diagnostic::{Error, ErrorKind, Result};
use crate::format::control::{ControlCode, Instruction};
use crate::format::xclbin::Xclbin;

type ShimChannel = (Position, DmaDirection, u8);

/// Refuses code that queues a transfer on a channel of a shim which the PDI of `kernel` does not
/// route. `file` is what `xclbin` was parsed from. Whatever is in doubt passes.
pub(crate) fn check_routes(
    xclbin: &Xclbin,
    file: &[u8],
    kernel: &str,
    code: &ControlCode,
) -> Result<()> {
    let kernel = xclbin.kernels.iter().find(|it| it.name == kernel);
    let pdi = kernel.and_then(|it| xclbin.pdi_of(it));
    let pdi = pdi.filter(|_| !xclbin.is_from_vitis());
    let Some(routed) = pdi.and_then(|it| routed_channels(xclbin.pdis(file)[it])) else {
        return Ok(());
    };
    let mut needed = needed_channels(code).into_iter().flatten();
    let Some(unrouted) = needed.find(|it| !routed.contains(it)) else {
        return Ok(());
    };
    let name = |&(tile, way, index): &ShimChannel| format!("{way} {index} of {tile}");
    let routed: Vec<_> = routed.iter().map(name).collect();
    let message = format!(
        "the control code queues a transfer on {}, which the xclbin does not route",
        name(&unrouted)
    );
    Err(Error::new(ErrorKind::Invalid, message)
        .note(format!("the xclbin routes {}", routed.join(", ")))
        .note("the transfer would never end")
        .help("use the xclbin and instructions of one build"))
}

/// `None` if the PDI cannot be read, or if something else is meant to set the routes: it has none
/// of its own, or it lets control packets in.
fn routed_channels(pdi: &[u8]) -> Option<BTreeSet<ShimChannel>> {
    let mut switches = BTreeMap::new();
    let outcome = image::replay(pdi, |block| {
        // A longer block is a program or data, and most of the PDI.
        let writes = block.writes().take_while(|_| block.bytes() <= SWITCH_BYTES);
        writes.for_each(|it| Switch::write(&mut switches, it));
        Ok(())
    });
    outcome.ok()?;
    let mut routed = BTreeSet::new();
    for (&tile, switch) in &switches {
        let ways = [DmaDirection::S2mm, DmaDirection::Mm2s].into_iter();
        for (port, ..) in ways.flat_map(|way| switch.enabled(way)) {
            if (port.wire, port.way) == (Wire::Control, DmaDirection::S2mm) {
                return None;
            }
            if tile.kind() == TileKind::Shim {
                routed.extend(port.channel(TileKind::Shim).map(|it| (tile, port.way, it)));
            }
        }
    }
    Some(routed).filter(|it| !it.is_empty())
}

/// `None` if the code may set routes itself.
fn needed_channels(code: &ControlCode) -> Option<BTreeSet<ShimChannel>> {
    let (mut queued, mut awaited, mut traces) = (BTreeSet::new(), Vec::new(), false);
    for instruction in code.instructions() {
        match instruction {
            Instruction::LoadPdi { .. } | Instruction::Other { .. } => return None,
            Instruction::Wait {
                column,
                columns,
                sends: false,
                channel,
                ..
            } => awaited.push((column..column.saturating_add(columns), channel)),
            _ => {}
        }
        for (address, ..) in instruction.writes() {
            match Register::at(address) {
                (tile, Register::Queue { way, channel }) if tile.kind() == TileKind::Shim => {
                    queued.insert((tile, way, channel));
                }
                (_, Register::Observation) => traces = true,
                (_, Register::Other) if Switch::at(address).is_some() => return None,
                _ => {}
            }
        }
    }
    // Nothing waits for a trace, so one that has no route only leaves its buffer empty.
    queued.retain(|&(tile, way, index)| {
        let is_awaited = (awaited.iter()).any(|it| it.0.contains(&tile.column) && it.1 == index);
        !traces || way == DmaDirection::Mm2s || is_awaited
    });
    Some(queued)
}
