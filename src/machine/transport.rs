//! Running a DMA channel. Words go straight from descriptor to descriptor where both are ready.

use super::array::Machine;
use super::copy::{gather, scatter};
use super::dma::Transfer;
use super::events::{Event, Observer};
use super::memory::{Access, Memories};
use super::scheduler::{Actor, Attempt, DmaId, SinkId, SourceId, Wait};
use super::table::Prepared;
use crate::arch::{Descriptor, DmaDirection, Memory, Slot, WORD_BYTES};
use crate::diagnostic::{Code, Diagnostic, Error, ErrorKind, Result, Span};

/// A ring without locks would otherwise never yield.
const DESCRIPTORS_PER_TURN: usize = 16;
/// The most that is gathered at once, so that it stays in the processor's cache.
const CHUNK_WORDS: u64 = 1 << 14;

impl<O: Observer> Machine<O> {
    #[inline]
    pub(super) fn run_dma(&mut self, memories: &mut impl Memories, id: DmaId) -> Result<Wait> {
        for _ in 0..DESCRIPTORS_PER_TURN {
            if self.dmas[id].transfer.is_none()
                && let Err(wait) = self.begin(memories, id)?
            {
                return Ok(wait);
            }
            let moved = match self.dmas[id].channel.way {
                DmaDirection::Mm2s => self.send(memories, id)?,
                DmaDirection::S2mm => self.receive(memories, id),
            };
            if let Err(wait) = moved {
                return Ok(wait);
            }
            self.finish(id);
        }
        Ok(Wait::Turn)
    }

    #[inline]
    fn begin<M: Memories>(&mut self, memories: &mut M, id: DmaId) -> Result<Attempt> {
        let dma = &self.dmas[id];
        let Some(task) = dma.tasks.front() else {
            return Ok(Err(Wait::Idle));
        };
        let slot = dma.slot(task.current);
        let Some(entry) = dma
            .fetched
            .as_ref()
            .or(self.table.entry(slot).as_deref())
            .cloned()
        else {
            return Err(self.never_written(id));
        };
        let (prepared, execution) = (entry.prepared, entry.executions);
        let descriptor = &*prepared.descriptor;
        if let Some(acquire) = descriptor.acquire
            && let Err(wait) = self.use_lock(Actor::Dma(id), acquire, descriptor.span)
        {
            return Ok(Err(wait));
        }

        let is_rewritten = self.dmas[id].fetched.take().is_some();
        let mut start = descriptor.offset;
        if prepared.pattern.iteration.size > 1 {
            let stepped = prepared.pattern.iteration.offset(execution);
            start = start.saturating_add(stepped.saturating_mul(WORD_BYTES as u64));
            if !is_rewritten && let Some(entry) = self.table.entry(slot) {
                entry.executions += 1;
            }
        }
        self.check_access(memories, id, &prepared, start)?;

        let dma = &mut self.dmas[id];
        let bytes = start as usize..start.saturating_add(prepared.reach_bytes) as usize;
        let access = dma.sink.map_or(Access::Send, |_| Access::Write);
        memories.accessing(descriptor.memory, bytes, access);
        if let Some(sink) = dma.sink {
            memories.forget(descriptor.memory);
            self.streams.wake_writers(sink, &mut self.scheduler);
        }
        self.observer.observe(Event::TransferBegan(id, descriptor));
        dma.transfer = Some(Transfer {
            start: start as usize,
            done_words: 0,
            needs_header: descriptor.packet.is_some(),
            prepared,
        });
        if memories.tap(dma.channel).is_some() {
            self.copy_to_tap(memories, id);
        }
        Ok(Ok(()))
    }

    /// The transfer holds its lock, so its data is what it will send.
    #[cold]
    fn copy_to_tap(&mut self, memories: &mut impl Memories, id: DmaId) {
        self.gather_into_scratch(memories, id, self.dmas[id].current().remaining_words());
        if let Some(tap) = memories.tap(self.dmas[id].channel) {
            tap.extend_from_slice(&self.scratch);
        }
    }

    #[inline(always)]
    fn finish(&mut self, id: DmaId) {
        self.steps += 1;
        let dma = &mut self.dmas[id];
        let descriptor = &dma.current().prepared.descriptor;
        let (release, span) = (descriptor.release, descriptor.span);
        self.observer
            .observe(Event::TransferEnded(id, descriptor.pattern.words));
        if let Some(source) = dma.source {
            self.streams.end_packet(source, &mut self.scheduler);
        }
        if let Some(task) = dma.finish_transfer() {
            self.observer
                .observe(Event::TaskEnded(id, task.issue_token));
            self.scheduler.wake(Actor::Sequence);
        } else if let Some(Wait::Descriptor(..)) = self.sequencer.raced {
            self.scheduler.wake(Actor::Sequence);
        }
        if let Some(release) = release {
            // A release never waits.
            let _ = self.use_lock(Actor::Dma(id), release, span);
        }
    }

    #[cold]
    pub(super) fn never_written(&self, id: DmaId) -> Error {
        let (task, tile) = (self.dmas[id].tasks[0], self.dmas[id].channel.tile);
        let mut slots = self.config.descriptors.iter().map(|it| it.0);
        if slots.any(|it| it.tile == tile && it.number >= Slot::UNNUMBERED) {
            let what = "queueing a descriptor by its id, on a tile where aiecc chooses the ids,";
            return self.config.unsupported(task.span, what);
        }
        let (name, number) = (
            self.config.channel_name(self.dmas[id].channel),
            task.current,
        );
        let fault = Diagnostic::error(format!(
            "{name} runs descriptor {number}, which is not set up"
        ));
        let fault = fault.label(self.config.place(task.span), "queued here");
        Error::fault(
            Code::UnsetDescriptor,
            fault.help("write the descriptor before queueing it"),
        )
    }

    #[inline(always)]
    pub(super) fn check_access<M: Memories>(
        &self,
        memories: &mut M,
        id: DmaId,
        prepared: &Prepared,
        start: u64,
    ) -> Result<()> {
        let Descriptor { memory, span, .. } = *prepared.descriptor;
        if self.dmas[id].sink.is_some() && memories.is_read_only(memory) {
            return Err(self.writes_input(memory, span));
        }
        let available = match memory {
            _ if self.dmas[id].is_traced => u64::MAX,
            Memory::Tile(buffer) => self.config.buffers[buffer as usize].bytes,
            Memory::Host(_) if !M::HAS_DATA => u64::MAX,
            host => memories.bytes(host).map_or(0, |it| it.len() as u64),
        };
        match start.saturating_add(prepared.reach_bytes) {
            end if end > available => Err(self.out_of_bounds(id, memory, span, end, available)),
            _ => Ok(()),
        }
    }

    #[cold]
    fn writes_input(&self, memory: Memory, span: Span) -> Error {
        let name = self.config.memory_name(memory);
        let message = format!("a transfer writes to {name}, which the run has only as an input");
        let fault = Diagnostic::error(message)
            .label(self.config.place(span), "this descriptor")
            .help("check the channel that it is queued on, and that this run has set all of it");
        Error::fault(Code::WritesInput, fault)
    }

    #[cold]
    fn out_of_bounds(
        &self,
        id: DmaId,
        memory: Memory,
        span: Span,
        end: u64,
        available: u64,
    ) -> Error {
        let name = self.config.memory_name(memory);
        let reach = format!("reaches byte {end} of {available}");
        let fault = Diagnostic::error(format!("a transfer runs past the end of {name}"))
            .label(self.config.place(span), reach)
            .help("compare its offset, length, sizes and strides with the buffer's type");
        let fault = Error::fault(Code::OutOfBounds, fault);
        match memory {
            Memory::Host(_) => fault,
            _ if self.dmas[id].channel.way == DmaDirection::Mm2s => {
                fault.in_doubt("a device sends whatever lies there")
            }
            Memory::Tile(buffer) if self.config.buffers[buffer as usize].address.is_some() => {
                fault.in_doubt("a device overwrites whatever the design has put at that address")
            }
            Memory::Tile(_) => fault,
        }
    }

    /// Sends what it can of the channel's transfer. Done once all of it has gone.
    #[inline]
    fn send<M: Memories>(&mut self, memories: &mut M, id: DmaId) -> Result<Attempt> {
        let Some(source) = self.dmas[id].source else {
            return Ok(Err(Wait::Route(None)));
        };
        if (self.dmas[id].current().needs_header || self.streams.expects_header(source))
            && let Err(wait) = self.send_header(memories, id, source)?
        {
            return Ok(Err(wait));
        }
        loop {
            let mut words = self.dmas[id].current().remaining_words();
            if words == 0 {
                return Ok(Ok(()));
            }
            for &sink in self.streams.receivers(source) {
                words = words.min(self.room(sink));
                if words == 0 {
                    return Ok(Err(Wait::Room(sink)));
                }
            }
            if M::HAS_DATA {
                words = words.min(CHUNK_WORDS);
            }
            self.deliver(memories, id, source, words);
            self.dmas[id].advance(words);
            self.steps += 1;
        }
    }

    /// Takes in what has been left for the channel. Done once its transfer is full.
    #[inline]
    fn receive<M: Memories>(&mut self, memories: &mut M, id: DmaId) -> Attempt {
        let dma = &self.dmas[id];
        let remaining = self.dmas[id].current().remaining_words();
        if remaining == 0 || dma.is_traced {
            return Ok(());
        }
        let sink = dma.sink.ok_or(Wait::Data(None))?;
        let inbox = &mut self.streams.sinks[sink].inbox;
        let words = remaining.min(inbox.len() as u64);
        if words > 0 {
            self.scratch.clear();
            (self.scratch).extend(inbox.drain(..words as usize).flat_map(u32::to_le_bytes));
            let transfer = self.dmas[id].current();
            if let Some(memory) = memories.bytes(transfer.prepared.descriptor.memory) {
                scatter(transfer, &self.scratch, memory);
            }
            self.dmas[id].advance(words);
            self.streams.wake_writers(sink, &mut self.scheduler);
        }
        (words == remaining)
            .then_some(())
            .ok_or(Wait::Data(Some(sink)))
    }

    /// How many words a sink can take now.
    #[inline]
    pub(super) fn room(&self, sink: SinkId) -> u64 {
        match self.ready_reader(sink) {
            Some(reader) => self.dmas[reader].current().remaining_words(),
            None => self.streams.spare_words(sink),
        }
    }

    /// The channel that can take the sink's next word straight into memory.
    #[inline]
    fn ready_reader(&self, sink: SinkId) -> Option<DmaId> {
        let sink = &self.streams.sinks[sink];
        let Some(Actor::Dma(reader)) = sink.reader else {
            return None;
        };
        let is_ready = self.dmas[reader].transfer.as_ref()?.remaining_words() > 0;
        (is_ready && sink.inbox.is_empty()).then_some(reader)
    }

    /// Gives the sender's next words to each receiver, all of which have room for them.
    #[inline]
    fn deliver<M: Memories>(&mut self, memories: &mut M, id: DmaId, source: SourceId, words: u64) {
        let mut is_gathered = false;
        for index in 0..self.streams.receivers(source).len() {
            let sink = self.streams.receivers(source)[index];
            let reader = self.ready_reader(sink);
            let is_done = reader.is_some_and(|reader| {
                !M::HAS_DATA || self.copy_directly(memories, id, reader, words)
            });
            if !is_done && !std::mem::replace(&mut is_gathered, true) {
                self.gather_into_scratch(memories, id, words);
            }
            let Some(reader) = reader else {
                let words = self.scratch.as_chunks().0.iter().copied();
                (self.streams).post(sink, words.map(u32::from_le_bytes), &mut self.scheduler);
                continue;
            };
            let transfer = self.dmas[reader].current();
            if !is_done && let Some(memory) = memories.bytes(transfer.prepared.descriptor.memory) {
                scatter(transfer, &self.scratch, memory);
            }
            if self.dmas[reader].advance(words) {
                self.scheduler.wake(Actor::Dma(reader));
            }
        }
        self.observer.observe(Event::Moved(
            Actor::Dma(id),
            self.streams.readers(source),
            words,
        ));
    }

    /// One copy is enough if either side is a single run of words.
    #[inline]
    fn copy_directly(
        &self,
        memories: &mut impl Memories,
        from: DmaId,
        to: DmaId,
        words: u64,
    ) -> bool {
        let (sender, receiver) = (self.dmas[from].current(), self.dmas[to].current());
        let [source, target] = [sender, receiver].map(|it| it.prepared.descriptor.memory);
        let Some((read, written)) = memories.disjoint(source, target) else {
            return false;
        };
        let run = |transfer: &Transfer| {
            let start = transfer.start + transfer.done_words as usize * WORD_BYTES;
            let is_linear = transfer.prepared.pattern.dimensions.is_empty();
            is_linear.then_some(start..start + words as usize * WORD_BYTES)
        };
        let runs = (run(sender), run(receiver));
        match runs.clone() {
            (Some(from), Some(to)) => written[to].copy_from_slice(&read[from]),
            (Some(run), _) => scatter(receiver, &read[run], written),
            (_, Some(run)) => gather(sender, read, &mut written[run], self.dmas[from].pad_value),
            _ => return false,
        }
        // The host's memory is slow to answer, and a FIFO's objects usually follow one another there.
        if let (memory @ Memory::Host(_), _, (Some(run), _))
        | (_, memory @ Memory::Host(_), (_, Some(run))) = (source, target, runs)
        {
            memories.prefetch(memory, run.end + run.len()..run.end + 2 * run.len());
        }
        true
    }

    fn gather_into_scratch(&mut self, memories: &mut impl Memories, id: DmaId, words: u64) {
        let dma = &self.dmas[id];
        let transfer = dma.current();
        self.scratch.resize(words as usize * WORD_BYTES, 0);
        if let Some(memory) = memories.bytes(transfer.prepared.descriptor.memory) {
            gather(transfer, memory, &mut self.scratch, dma.pad_value);
        }
    }

    /// The header comes from the descriptor, or else is the first word of the data.
    fn send_header<M: Memories>(
        &mut self,
        memories: &mut M,
        id: DmaId,
        source: SourceId,
    ) -> Result<Attempt> {
        let transfer = self.dmas[id].current();
        let (packet, span) = (
            transfer.prepared.descriptor.packet,
            transfer.prepared.descriptor.span,
        );
        let header = match packet {
            Some(packet) => packet.header(self.config.tiles[self.dmas[id].channel.tile].position),
            None if transfer.remaining_words() == 0 => return Ok(Ok(())),
            None if M::HAS_DATA => {
                self.gather_into_scratch(memories, id, 1);
                u32::from_le_bytes(self.scratch.as_chunks().0[0])
            }
            None => self.unknown_header(source, span)?,
        };
        let sent = self
            .streams
            .send_header(source, header, &mut self.scheduler);
        if sent.is_ok() {
            self.dmas[id].advance(packet.is_none().into());
        }
        Ok(sent)
    }

    /// The header to assume for an unknown one, if the source has only one route.
    pub(super) fn unknown_header(&self, source: SourceId, span: Span) -> Result<u32> {
        let undecided = || {
            Error::new(
                ErrorKind::Unsupported,
                "where this packet goes depends on its data",
            )
            .label(self.config.place(span), "")
        };
        self.streams.only_header(source).ok_or_else(undecided)
    }
}
