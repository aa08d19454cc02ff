//! Which DMA channels FIFOs get, and the flows between them.

use std::collections::HashSet;

use super::{EndId, Lowering};
use crate::arch::{Bundle, Channel, Flow, Port, TileKind};
use crate::diagnostic::Result;
use crate::machine::FifoId;

impl Lowering<'_> {
    pub(super) fn connect(&mut self, fifos: &[FifoId]) -> Result<()> {
        let model = self.model;
        let mut ends: Vec<_> = fifos.iter().flat_map(|&it| self.ends_of(it)).collect();
        ends.retain(|&(fifo, end)| model.fifos[fifo].end(end).stream_port.is_none());
        // Only the low channels of a memory tile reach its neighbours, so those ends choose early.
        ends.sort_by_key(|&(fifo, index)| {
            let is_pinned = model.fifos[fifo].end(index).pinned_channel.is_some();
            (!is_pinned, !self.has_spilled((fifo, index)))
        });

        let (mut taken, mut given) = (model.numbered_channels(), HashSet::new());
        for (fifo, index) in ends {
            let end = model.fifos[fifo].end(index);
            let numbered = |index| end.channel(index);
            let first_free = || (0..=u8::MAX).map(numbered).find(|it| !taken.contains(it));
            let channel = (end.pinned_channel.map(numbered).or_else(first_free))
                .ok_or_else(|| model.unsupported(model.fifos[fifo].span, "this many channels"))?;
            taken.insert(channel);
            // Only a shim can send for several FIFOs without the help of a core.
            let can_share = model.fifos[fifo].packet.is_some()
                && index == 0
                && model.tiles[end.tile].kind == TileKind::Shim;
            if !given.insert(channel) && !can_share {
                let what = "a channel that several FIFOs share";
                return Err(model.unsupported(model.fifos[fifo].span, what));
            }
            self.ends[fifo][index].channel = Some(channel);
        }

        for &fifo in fifos {
            let packet = model.fifos[fifo].packet;
            for consumer in self.ends_of(fifo).skip(1) {
                self.config.flows.push(Flow {
                    source: self.port((fifo, 0)),
                    destination: self.port(consumer),
                    packet_id: packet.map(|it| it.id),
                    keeps_header: packet.is_none(),
                    span: model.fifos[fifo].span,
                });
            }
        }
        Ok(())
    }

    fn has_spilled(&self, (fifo, end): EndId) -> bool {
        let tile = self.model.fifos[fifo].end(end).tile;
        self.ends[fifo][end].pool.is_some_and(|pool| {
            let mut objects = self.pools[pool].objects.iter();
            objects.any(|&it| self.config.buffers[it].tile != Some(tile))
        })
    }

    fn port(&self, (fifo, index): EndId) -> Port {
        let end = self.model.fifos[fifo].end(index);
        let core_port = Port {
            tile: end.tile,
            bundle: Bundle::Core,
            index: end.stream_port.unwrap_or(0),
        };
        self.ends[fifo][index]
            .channel
            .map_or(core_port, Channel::port)
    }
}
