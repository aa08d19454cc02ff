//! Moving words: straight from descriptor to descriptor where both are ready.

use super::copy::{gather, scatter};
use super::dma::{DmaId, Transfer};
use super::network::{SinkId, SourceId};
use super::scheduler::{Actor, Attempt, Wait};
use super::{Machine, Substrate};
use crate::arch::{Packet, Position, WORD_BYTES};
use crate::diagnostic::{Result, Span};

/// The most that is gathered at once, so that it stays in the processor's cache.
const CHUNK_WORDS: u64 = 1 << 14;

impl Machine<'_> {
    /// Sends what it can of the channel's transfer. Done once all of it has gone.
    #[inline]
    pub(super) fn send<S: Substrate>(&mut self, substrate: &mut S, id: DmaId) -> Result<Attempt> {
        let Some(source) = self.dmas[id].source else {
            return Ok(Err(Wait::Route(None)));
        };
        if (self.transfer(id).owes_header || self.network.expects_header(source))
            && let Err(wait) = self.send_header(substrate, id, source)?
        {
            return Ok(Err(wait));
        }
        loop {
            let mut words = self.transfer(id).remaining_words();
            if words == 0 {
                return Ok(Ok(()));
            }
            for &sink in self.network.receivers(source) {
                words = words.min(self.room(sink));
                if words == 0 {
                    return Ok(Err(Wait::Room(sink)));
                }
            }
            if S::HAS_DATA {
                words = words.min(CHUNK_WORDS);
            }
            self.deliver(substrate, id, source, words);
            self.advance(id, words);
            self.work += 1;
        }
    }

    /// Takes in what has been left for the channel. Done once its transfer is full.
    #[inline]
    pub(super) fn receive<S: Substrate>(&mut self, substrate: &mut S, id: DmaId) -> Attempt {
        let dma = &self.dmas[id];
        let remaining = self.transfer(id).remaining_words();
        if remaining == 0 || dma.is_traced {
            return Ok(());
        }
        let sink = dma.sink.ok_or(Wait::Data(None))?;
        let inbox = &mut self.network.sinks[sink].inbox;
        let words = remaining.min(inbox.len() as u64);
        if words > 0 {
            self.scratch.clear();
            (self.scratch).extend(inbox.drain(..words as usize).flat_map(u32::to_le_bytes));
            let transfer = self.transfer(id);
            if let Some(memory) = substrate.bytes(transfer.prepared.descriptor.memory) {
                scatter(transfer, &self.scratch, memory);
            }
            self.advance(id, words);
            self.network.wake_writers(sink, &mut self.scheduler);
        }
        (words == remaining)
            .then_some(())
            .ok_or(Wait::Data(Some(sink)))
    }

    /// How many words a sink can take now.
    #[inline]
    pub(super) fn room(&self, sink: SinkId) -> u64 {
        match self.ready_reader(sink) {
            Some(reader) => self.transfer(reader).remaining_words(),
            None => self.network.spare_words(sink),
        }
    }

    /// The channel that can take the sink's next word straight into memory.
    #[inline]
    fn ready_reader(&self, sink: SinkId) -> Option<DmaId> {
        let sink = &self.network.sinks[sink];
        let Some(Actor::Dma(reader)) = sink.reader else {
            return None;
        };
        let is_ready = self.dmas[reader].transfer.as_ref()?.remaining_words() > 0;
        (is_ready && sink.inbox.is_empty()).then_some(reader)
    }

    /// Gives the sender's next words to each receiver, all of which have room for them.
    #[inline]
    fn deliver<S: Substrate>(
        &mut self,
        substrate: &mut S,
        id: DmaId,
        source: SourceId,
        words: u64,
    ) {
        let mut is_gathered = false;
        for index in 0..self.network.receivers(source).len() {
            let sink = self.network.receivers(source)[index];
            let reader = self.ready_reader(sink);
            let is_done = reader.is_some_and(|reader| {
                !S::HAS_DATA || self.copy_directly(substrate, id, reader, words)
            });
            if !is_done && !std::mem::replace(&mut is_gathered, true) {
                self.gather_into_scratch(substrate, id, words);
            }
            let Some(reader) = reader else {
                let words = self.scratch.as_chunks().0.iter().copied();
                (self.network).post(sink, words.map(u32::from_le_bytes), &mut self.scheduler);
                continue;
            };
            let transfer = self.transfer(reader);
            if !is_done && let Some(memory) = substrate.bytes(transfer.prepared.descriptor.memory) {
                scatter(transfer, &self.scratch, memory);
            }
            if self.advance(reader, words) {
                self.scheduler.wake(Actor::Dma(reader));
            }
        }
        if let Some(timeline) = &mut self.timeline {
            let sinks = self.network.receivers(source).iter();
            let readers = sinks.filter_map(|&it| self.network.sinks[it].reader);
            timeline.moved(Actor::Dma(id), readers, words);
        }
    }

    /// One copy does, if either side is a single run of words.
    #[inline]
    fn copy_directly(
        &self,
        substrate: &mut impl Substrate,
        from: DmaId,
        to: DmaId,
        words: u64,
    ) -> bool {
        let (sender, receiver) = (self.transfer(from), self.transfer(to));
        let memories = [sender, receiver].map(|it| it.prepared.descriptor.memory);
        let Some((read, written)) = substrate.disjoint(memories[0], memories[1]) else {
            return false;
        };
        let run = |transfer: &Transfer| {
            let start = transfer.start + transfer.done_words as usize * WORD_BYTES;
            let is_linear = transfer.prepared.pattern.dimensions.is_empty();
            is_linear.then_some(start..start + words as usize * WORD_BYTES)
        };
        match (run(sender), run(receiver)) {
            (Some(run), _) => scatter(receiver, &read[run], written),
            (_, Some(run)) => gather(sender, read, &mut written[run], self.dmas[from].pad_value),
            _ => return false,
        }
        true
    }

    fn gather_into_scratch(&mut self, substrate: &mut impl Substrate, id: DmaId, words: u64) {
        let dma = &self.dmas[id];
        let transfer = dma.transfer.as_ref().expect("it is sending");
        self.scratch.resize(words as usize * WORD_BYTES, 0);
        if let Some(memory) = substrate.bytes(transfer.prepared.descriptor.memory) {
            gather(transfer, memory, &mut self.scratch, dma.pad_value);
        }
    }

    /// The header comes from the descriptor, or else is the first word of the data.
    fn send_header<S: Substrate>(
        &mut self,
        substrate: &mut S,
        id: DmaId,
        source: SourceId,
    ) -> Result<Attempt> {
        let transfer = self.transfer(id);
        let (packet, span) = (
            transfer.prepared.descriptor.packet,
            transfer.prepared.descriptor.span,
        );
        let header = match packet {
            Some(packet) => header(
                packet,
                self.model.tiles[self.dmas[id].channel.tile].position,
            ),
            None if transfer.remaining_words() == 0 => return Ok(Ok(())),
            None if S::HAS_DATA => {
                self.gather_into_scratch(substrate, id, 1);
                u32::from_le_bytes(self.scratch.as_chunks().0[0])
            }
            None => self.unknown_header(source, span)?,
        };
        let sent = self
            .network
            .send_header(source, header, &mut self.scheduler);
        if sent.is_ok() {
            self.advance(id, packet.is_none().into());
            self.dmas[id]
                .transfer
                .iter_mut()
                .for_each(|it| it.owes_header = false);
        }
        Ok(sent)
    }

    /// What stands for a header that is not known, if the source has only one route.
    pub(super) fn unknown_header(&self, source: SourceId, span: Span) -> Result<u32> {
        let undecided = || self.undecided(span, "where this packet goes depends on its data");
        self.network.only_header(source).ok_or_else(undecided)
    }

    #[inline]
    fn transfer(&self, id: DmaId) -> &Transfer {
        self.dmas[id].transfer.as_ref().expect("it has begun one")
    }

    /// Returns whether that was the last of the transfer.
    #[inline]
    fn advance(&mut self, id: DmaId, words: u64) -> bool {
        let dma = &mut self.dmas[id];
        dma.moved_words = dma.moved_words.saturating_add(words);
        let transfer = dma.transfer.as_mut().expect("it has begun one");
        transfer.done_words += words;
        transfer.remaining_words() == 0
    }
}

fn header(packet: Packet, sender: Option<Position>) -> u32 {
    let (column, row) = sender.map_or((0, 0), |it| (it.column, it.row));
    let fields = [(packet.id, 0), (packet.kind, 12), (row, 16), (column, 21)];
    let word = fields
        .iter()
        .fold(0, |word, &(field, shift)| word | u32::from(field) << shift);
    // The parity is odd.
    word | (!word.count_ones() & 1) << 31
}
