//! DMA channels: their queues of tasks, and one descriptor after another.

use std::collections::VecDeque;
use std::rc::Rc;

use super::network::{SinkId, SourceId};
use super::scheduler::{Actor, Attempt, Wait};
use super::table::Prepared;
use super::{Machine, Memory, Substrate};
use crate::arch::{DmaDirection, WORD_BYTES};
use crate::design::{Channel, Descriptor, Slot, Start, index_type};
use crate::diagnostic::{Code, Diagnostic, Result, Span};

/// A ring without locks would otherwise never give way.
const DESCRIPTORS_PER_TURN: usize = 16;

index_type!(DmaId);

#[derive(Debug)]
pub(super) struct Dma {
    pub channel: Channel,
    pub source: Option<SourceId>,
    pub sink: Option<SinkId>,
    /// It receives a hardware trace. None is made, so its tasks end at once.
    pub is_traced: bool,
    pub pad_value: u32,
    /// The first is running.
    pub tasks: VecDeque<Task>,
    pub transfer: Option<Transfer>,
    pub tokens: u64,
    /// In this launch.
    pub moved_words: u64,
    /// The last descriptor that it began, and where the last task was queued.
    pub last: Option<Rc<Prepared>>,
    pub last_push: Option<Span>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Task {
    pub first: u16,
    /// The descriptor that is in progress, or else next.
    pub current: u16,
    /// Those still to end.
    pub executions: u64,
    pub issue_token: bool,
    pub span: Span,
}

/// One execution of a descriptor, which has its lock.
#[derive(Debug)]
pub(super) struct Transfer {
    pub prepared: Rc<Prepared>,
    /// In bytes.
    pub start: usize,
    pub done_words: u64,
    pub owes_header: bool,
}

impl Transfer {
    #[inline]
    pub fn remaining_words(&self) -> u64 {
        self.prepared.pattern.words - self.done_words
    }
}

impl Dma {
    pub fn slot(&self, number: u16) -> Slot {
        let tile = self.channel.tile;
        Slot { tile, number }
    }
}

impl Machine<'_> {
    /// A channel comes into being when it is first named.
    pub(super) fn dma(&mut self, channel: Channel) -> DmaId {
        *self.dma_ids.entry(channel).or_insert_with(|| {
            let actor = Actor::Dma(DmaId(self.dmas.len() as u32));
            let (source, sink) = match channel.way {
                DmaDirection::Mm2s => (self.network.attach_writer(channel.port(), actor), None),
                DmaDirection::S2mm => (None, self.network.attach_reader(channel.port(), actor)),
            };
            let dma = Dma {
                channel,
                source,
                sink,
                is_traced: sink.is_some_and(|it| self.network.is_traced(it)),
                pad_value: 0,
                tasks: VecDeque::new(),
                transfer: None,
                tokens: 0,
                moved_words: 0,
                last: None,
                last_push: None,
            };
            DmaId::push(&mut self.dmas, dma)
        })
    }

    pub(super) fn start(&mut self, start: &Start) {
        let id = self.dma(start.channel);
        self.dmas[id].pad_value = start.pad_value;
        self.enqueue(id, start.first, start.executions, false, start.span);
    }

    pub(super) fn enqueue(
        &mut self,
        id: DmaId,
        first: u16,
        executions: u64,
        issue_token: bool,
        span: Span,
    ) {
        self.dmas[id].last_push = Some(span);
        self.dmas[id].tasks.push_back(Task {
            first,
            current: first,
            executions,
            issue_token,
            span,
        });
        if let Some(timeline) = &mut self.timeline {
            timeline.queued(id);
        }
        self.scheduler.wake(Actor::Dma(id));
    }

    pub(super) fn reset_channel(&mut self, channel: Channel) {
        let id = self.dma(channel);
        let dma = &mut self.dmas[id];
        dma.tasks.clear();
        dma.transfer = None;
        if let Some(source) = dma.source {
            self.network.end_packet(source, &mut self.scheduler);
        }
        self.scheduler.wake(Actor::Dma(id));
    }

    #[inline]
    pub(super) fn run_dma(&mut self, substrate: &mut impl Substrate, id: DmaId) -> Result<Wait> {
        for _ in 0..DESCRIPTORS_PER_TURN {
            if self.dmas[id].transfer.is_none()
                && let Err(wait) = self.begin(substrate, id)?
            {
                return Ok(wait);
            }
            let moved = match self.dmas[id].channel.way {
                DmaDirection::Mm2s => self.send(substrate, id)?,
                DmaDirection::S2mm => self.receive(substrate, id),
            };
            if let Err(wait) = moved {
                return Ok(wait);
            }
            self.finish(id);
        }
        Ok(Wait::Turn)
    }

    #[inline]
    fn begin<S: Substrate>(&mut self, substrate: &mut S, id: DmaId) -> Result<Attempt> {
        let dma = &self.dmas[id];
        let Some(task) = dma.tasks.front() else {
            return Ok(Err(Wait::Idle));
        };
        let slot = dma.slot(task.current);
        let Some(entry) = self.table.entry(slot) else {
            return Err(self.never_written(id));
        };
        let (prepared, execution) = (Rc::clone(&entry.prepared), entry.executions);
        let descriptor = &*prepared.descriptor;
        if let Some(acquire) = descriptor.acquire
            && let Err(wait) = self.use_lock(Actor::Dma(id), acquire, descriptor.span)
        {
            return Ok(Err(wait));
        }

        let mut start = descriptor.offset;
        if prepared.pattern.iteration.size > 1 {
            let stepped = prepared.pattern.iteration.offset(execution);
            start = start.saturating_add(stepped.saturating_mul(WORD_BYTES as u64));
            self.table
                .entry(slot)
                .into_iter()
                .for_each(|it| it.executions += 1);
        }
        if self.dmas[id].sink.is_some() && substrate.is_read_only(descriptor.memory) {
            return Err(self.writes_input(descriptor));
        }
        let available = match descriptor.memory {
            _ if self.dmas[id].is_traced => u64::MAX,
            Memory::Tile(buffer) => self.layout.buffers[buffer as usize].bytes,
            Memory::Host(_) if !S::HAS_DATA => u64::MAX,
            host => substrate.bytes(host).map_or(0, |it| it.len() as u64),
        };
        let end = start.saturating_add(prepared.reach_bytes);
        if end > available {
            return Err(self.out_of_bounds(descriptor, end, available));
        }

        let dma = &mut self.dmas[id];
        if let Some(sink) = dma.sink {
            substrate.forget(descriptor.memory);
            self.network.wake_writers(sink, &mut self.scheduler);
        }
        if let Some(timeline) = &mut self.timeline {
            timeline.transfer_began(id);
        }
        dma.transfer = Some(Transfer {
            start: start as usize,
            done_words: 0,
            owes_header: descriptor.packet.is_some(),
            prepared,
        });
        Ok(Ok(()))
    }

    #[inline]
    fn finish(&mut self, id: DmaId) {
        self.work += 1;
        let dma = &mut self.dmas[id];
        let prepared = dma.transfer.take().expect("it has just moved").prepared;
        let descriptor = &*prepared.descriptor;
        if let Some(source) = dma.source {
            self.network.end_packet(source, &mut self.scheduler);
        }
        if let Some(timeline) = &mut self.timeline {
            timeline.transfer_ended(id, descriptor.pattern.words);
        }

        let task = dma.tasks.front_mut().expect("a transfer belongs to a task");
        task.current = descriptor.next.unwrap_or(task.first);
        if descriptor.next.is_none() {
            task.executions = task.executions.saturating_sub(1);
            if task.executions == 0 {
                dma.tokens += u64::from(task.issue_token);
                if let Some(timeline) = &mut self.timeline {
                    timeline.task_ended(id, task.issue_token);
                }
                dma.tasks.pop_front();
                self.scheduler.wake(Actor::Sequence);
            }
        }
        if let Some(release) = descriptor.release {
            // A release never waits.
            let _ = self.use_lock(Actor::Dma(id), release, descriptor.span);
        }
        self.dmas[id].last = Some(prepared);
    }

    #[cold]
    fn never_written(&self, id: DmaId) -> crate::Error {
        let task = self.dmas[id].tasks[0];
        let (name, number) = (self.dma_name(id), task.current);
        let fault = Diagnostic::error(format!(
            "{name} runs descriptor {number}, which is not set up"
        ));
        let fault = fault.label(self.model.place(task.span), "queued here");
        self.fault(
            Code::UnsetDescriptor,
            fault.help("write the descriptor before queueing it"),
        )
    }

    #[cold]
    fn writes_input(&self, descriptor: &Descriptor) -> crate::Error {
        let name = self.memory_name(descriptor.memory);
        let message = format!("a transfer writes to {name}, which the run has only as an input");
        let fault = Diagnostic::error(message)
            .label(self.model.place(descriptor.span), "this descriptor")
            .help("check the channel that it is queued on, and that this run has set all of it");
        self.fault(Code::WritesInput, fault)
    }

    fn out_of_bounds(&self, descriptor: &Descriptor, end: u64, available: u64) -> crate::Error {
        let name = self.memory_name(descriptor.memory);
        let fault = Diagnostic::error(format!("a transfer runs past the end of {name}"))
            .label(
                self.model.place(descriptor.span),
                format!("reaches byte {end} of {available}"),
            )
            .help("compare its offset, length, sizes and strides with the buffer's type");
        self.fault(Code::OutOfBounds, fault)
    }
}
