//! The control processor, which goes through the actions of a sequence.

use std::rc::Rc;
use std::sync::Arc;

use super::actions::Action;
use super::array::Machine;
use super::config::{Endpoint, FifoId};
use super::cores::Cores;
use super::events::{Event, Hazard, Observer};
use super::memory::{Access, Memories};
use super::scheduler::{Actor, Attempt, DmaId, Wait};
use crate::arch::{
    Descriptor, MAX_LOCK_VALUE, Memory, QUEUE_DEPTH, Slot, TileKind, WORD_BYTES, firmware_sum,
};
use crate::diagnostic::{Code, Diagnostic, Error, Result, Span};

impl<O: Observer> Machine<O> {
    pub(super) fn run_sequence<M: Memories>(
        &mut self,
        cores: &mut impl Cores<M>,
        memories: &mut M,
    ) -> Result<Wait> {
        let actions = Rc::clone(&self.sequencer.actions);
        while let Some((action, span)) = actions.list.get(self.sequencer.next) {
            self.steps += 1;
            if let Err(wait) = self.act(cores, memories, action, *span)? {
                // This is a race if the array goes on to end the wait, and otherwise a hang.
                let is_meant = matches!(action, Action::Await(_) | Action::Poll(..));
                self.sequencer.raced = (!is_meant).then_some(wait);
                return Ok(wait);
            }
            if let Some(wait) = self.sequencer.raced.take() {
                self.hazard(Hazard::Race(wait), *span);
            }
            self.observer.observe(Event::Acted(action));
            self.sequencer.next += 1;
        }
        if let Some(span) = self.sequencer.stalled.take() {
            self.hazard(Hazard::Slack, span);
        }
        Ok(Wait::Idle)
    }

    pub(super) fn act<M: Memories>(
        &mut self,
        cores: &mut impl Cores<M>,
        memories: &mut M,
        action: &Action,
        span: Span,
    ) -> Result<Attempt> {
        match *action {
            Action::WriteDescriptor(slot, ref descriptor) => {
                return Ok(self.write_descriptor(slot, descriptor));
            }
            Action::Push {
                endpoint,
                first,
                executions,
                issue_token,
            } => {
                let id = self.dma_at(endpoint, span)?;
                if self.dmas[id].tasks.len() > QUEUE_DEPTH {
                    return Ok(Err(Wait::Queue(id)));
                }
                self.enqueue(id, first, executions, issue_token, span);
                // An idle channel reads its descriptor at once.
                if self.dmas[id].running(&self.table).is_none() {
                    return Err(self.never_written(id));
                }
            }
            Action::Await(endpoint) => {
                let id = self.dma_at(endpoint, span)?;
                let Some(left) = self.dmas[id].tokens.checked_sub(1) else {
                    return Ok(Err(Wait::Token(id)));
                };
                self.dmas[id].tokens = left;
                self.observer.observe(Event::TokenTaken(id));
            }
            Action::Poll(channel, tasks) => {
                let id = self.dma_at(Endpoint::Channel(channel), span)?;
                if self.dmas[id].tasks.len() > tasks {
                    return Ok(Err(Wait::Queue(id)));
                }
            }
            Action::Store {
                buffer,
                byte,
                value,
                mask,
            } => {
                if self.store(memories, buffer, byte as usize, value, mask, span)? {
                    cores.parameter_changed(Memory::Tile(buffer), byte, span);
                }
            }
            Action::Add {
                buffer,
                byte,
                amount,
            } => {
                let held = memories.bytes(Memory::Tile(buffer)).map(|bytes| {
                    let bytes = bytes.iter().skip(byte as usize).take(6);
                    bytes.rfold(0_u64, |sum, &byte| sum << 8 | u64::from(byte))
                });
                let sum = held
                    .zip(amount)
                    .map(|(held, amount)| firmware_sum(held, amount));
                let fits = u64::from(byte) + 4 < self.config.buffers[buffer as usize].bytes;
                for (word, mask) in [(0, u32::MAX)]
                    .into_iter()
                    .chain(fits.then_some((1, 0xffff)))
                {
                    let value = sum.map(|it| (it >> (32 * word)) as u32);
                    self.store(
                        memories,
                        buffer,
                        byte as usize + WORD_BYTES * word,
                        value,
                        mask,
                        span,
                    )?;
                }
            }
            Action::SetLock(lock, value) => self.set_lock(lock, value.clamp(0, MAX_LOCK_VALUE)),
            Action::ResetChannel(channel) => {
                let id = self.dma(channel);
                self.reset_channel(id);
            }
            Action::ControlCore {
                tile,
                reset,
                enable,
            } => {
                if let Some(core) = self.config.core_at(tile) {
                    let ports = &mut self.ports[core];
                    ports.is_in_reset = reset.unwrap_or(ports.is_in_reset);
                    ports.is_enabled = enable.unwrap_or(ports.is_enabled);
                    if reset == Some(true) {
                        ports.request = None;
                        cores.restart(memories, core, false);
                    }
                    if !self.ports[core].runs() {
                        self.locks.withdraw(Actor::Core(core), &mut self.scheduler);
                    }
                    self.scheduler.wake(Actor::Core(core));
                }
            }
            Action::ResetFifo(fifo) => self.reset_fifo(fifo),
            Action::Configure(pdi) => self.configure(cores, memories, pdi)?,
        }
        Ok(Ok(()))
    }

    fn dma_at(&mut self, endpoint: Endpoint, span: Span) -> Result<DmaId> {
        let pdi = self.config.tiles[endpoint.tile()].pdi;
        if Some(pdi) != self.loaded {
            let what = format!(
                "a transfer of @{} while another device is loaded",
                self.config.pdis[pdi].symbol
            );
            return Err(self.config.unsupported(span, what));
        }
        let channel = self.config.channel(endpoint);
        let what = "a transfer on a FIFO that has no channel there";
        Ok(self.dma(channel.ok_or_else(|| self.config.unsupported(span, what))?))
    }

    fn write_descriptor(&mut self, slot: Slot, descriptor: &Arc<Descriptor>) -> Attempt {
        let is_same = (self.table.get(slot)).is_some_and(|it| it.is_equivalent(descriptor));
        let mut ids = self.dma_ids();
        if let Some(reader) = ids.find(|&it| self.dmas[it].will_read(slot, &self.table)) {
            return is_same.then_some(()).ok_or(Wait::Descriptor(reader, slot));
        }
        for id in self.dma_ids() {
            // Devices have been seen both to pass and to hang when part of a running chain changes.
            if self.dmas[id].keep(slot, &mut self.table) && !is_same {
                self.sequencer.raced = Some(Wait::Descriptor(id, slot));
            }
        }
        self.table.write(slot, Arc::clone(descriptor));
        Ok(())
    }

    /// Returns whether the word is known to change, or gets a value that is unknown.
    fn store(
        &mut self,
        memories: &mut impl Memories,
        buffer: u32,
        byte: usize,
        value: Option<u32>,
        mask: u32,
        span: Span,
    ) -> Result<bool> {
        let (memory, target) = (Memory::Tile(buffer), &self.config.buffers[buffer as usize]);
        if byte as u64 >= target.bytes {
            let fault = Diagnostic::error(format!(
                "the sequence writes past the end of {}",
                target.name
            ))
            .label(
                self.config.place(span),
                format!("at byte {byte} of {}", target.bytes),
            )
            .note("the index counts 4-byte words, whatever the buffer's elements are");
            return Err(Error::fault(Code::OutOfBounds, fault));
        }
        let end = (byte + WORD_BYTES).min(target.bytes as usize);
        memories.accessing(memory, byte..end, Access::Write);
        // `None` if it may have.
        let mut has_changed = None;
        match (memories.bytes(memory), value) {
            (Some(bytes), Some(value)) => {
                let changes = value.to_le_bytes().into_iter().zip(mask.to_le_bytes());
                for (old, (new, mask)) in bytes[byte..].iter_mut().take(WORD_BYTES).zip(changes) {
                    *has_changed.get_or_insert(false) |= (*old ^ new) & mask != 0;
                    *old = *old & !mask | new & mask;
                }
            }
            _ => memories.forget(memory),
        }
        if has_changed != Some(false) {
            self.hazard(Hazard::Store(memory), span);
        }
        Ok(has_changed.unwrap_or(value.is_none()))
    }

    /// Puts a FIFO's channels and locks back as they were when the array was configured.
    fn reset_fifo(&mut self, fifo: FifoId) {
        let config = Arc::clone(&self.config);
        let (channels, locks) = &config.fifo_parts[fifo];
        for &lock in locks {
            self.set_lock(lock, config.locks[lock].initial);
        }
        for &channel in channels
            .iter()
            .filter(|it| config.tiles[it.tile].kind != TileKind::Shim)
        {
            let id = self.dma(channel);
            self.reset_channel(id);
            let starts = config.starts.iter().filter(|it| it.channel == channel);
            starts.for_each(|it| self.start_channel(it));
        }
    }
}
