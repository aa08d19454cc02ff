//! The addresses that aiecc gives buffers under `--alloc-scheme=basic-sequential`.

use std::cmp::Reverse;

use crate::design::{Model, Outline};

const ALIGNMENT: u64 = 32;
/// aiecc's sort keeps the order of equal sizes only up to so many.
const MAX_BUFFERS: usize = 16;

/// The largest first, after the stack. This leaves out a tile that has FIFOs or given addresses.
pub(super) fn assign_sequential_addresses(model: &mut Model, outline: &Outline) {
    for (core, outline) in model.cores.iter().zip(&outline.cores) {
        let has_fifos =
            (model.fifos.iter().flat_map(|it| it.ends())).any(|it| it.tile == core.tile);
        let mut buffers: Vec<_> = model
            .config
            .buffers
            .iter_mut()
            .filter(|it| it.tile == Some(core.tile))
            .collect();
        if has_fifos
            || !model.scratchpad.uses.is_empty()
            || buffers.len() > MAX_BUFFERS
            || buffers.iter().any(|it| it.address.is_some())
        {
            continue;
        }
        buffers.sort_by_key(|it| (Reverse(it.bytes), it.span.start));
        let mut end = outline.stack_bytes();
        for buffer in buffers {
            let address = end.checked_next_multiple_of(ALIGNMENT).unwrap_or(u64::MAX);
            (buffer.address, end) = (
                address.try_into().ok(),
                address.saturating_add(buffer.bytes),
            );
        }
    }
}
