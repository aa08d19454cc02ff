//! The control processor, which goes through a script.

use std::rc::Rc;
use std::sync::Arc;

use super::dma::DmaId;
use super::scheduler::{Attempt, Wait};
use super::{Machine, Memory, Substrate};
use crate::arch::{QUEUE_DEPTH, TileKind, WORD_BYTES};
use crate::design::sequence::{Action, Script};
use crate::design::{Descriptor, Endpoint, FifoId, LockId, Slot};
use crate::diagnostic::{Code, Diagnostic, Result, Span};

#[derive(Debug, Default)]
pub(super) struct Sequencer {
    pub script: Rc<Script>,
    pub next: usize,
    /// What held up the next action, although the device would not have waited for it.
    pub raced: Option<Wait>,
}

impl Sequencer {
    pub fn rest(&self) -> &[(Action, Span)] {
        &self.script.actions[self.next..]
    }
}

impl Machine<'_> {
    pub(super) fn run_sequence(&mut self, substrate: &mut impl Substrate) -> Result<Wait> {
        let script = Rc::clone(&self.sequencer.script);
        while let Some((action, span)) = script.actions.get(self.sequencer.next) {
            self.work += 1;
            if let Err(wait) = self.act(substrate, action, *span)? {
                // Whether the array could have made way in time shows when it has run on.
                self.sequencer.raced = Some(wait).filter(|it| !matches!(it, Wait::Token(_)));
                return Ok(wait);
            }
            if let Some(wait) = self.sequencer.raced.take() {
                self.warn_of_race(wait, *span);
            }
            self.sequencer.next += 1;
        }
        Ok(Wait::Idle)
    }

    fn act(
        &mut self,
        substrate: &mut impl Substrate,
        action: &Action,
        span: Span,
    ) -> Result<Attempt> {
        match *action {
            Action::Describe(slot, ref descriptor) => return Ok(self.describe(slot, descriptor)),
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
            }
            Action::Await(endpoint) => {
                let id = self.dma_at(endpoint, span)?;
                let Some(left) = self.dmas[id].tokens.checked_sub(1) else {
                    return Ok(Err(Wait::Token(id)));
                };
                self.dmas[id].tokens = left;
                if let Some(timeline) = &mut self.timeline {
                    timeline.token_taken(id);
                }
            }
            Action::Store {
                buffer,
                byte,
                value,
                mask,
            } => {
                self.store(substrate, buffer, byte as usize, value, mask, span)?;
            }
            Action::SetLock(lock, value) => self.set_lock(lock, value),
            Action::ResetChannel(channel) => self.reset_channel(channel),
            Action::ResetCore(tile) => {
                (self.model.core_on(tile).into_iter()).for_each(|it| self.reset_core(it))
            }
            Action::ResetFifo(fifo) => self.rearm(fifo),
            Action::Reload => self.reload(substrate, span)?,
        }
        Ok(Ok(()))
    }

    fn dma_at(&mut self, endpoint: Endpoint, span: Span) -> Result<DmaId> {
        let channel = self.layout.channel(endpoint);
        let what = "a transfer on a FIFO that has no channel there";
        Ok(self.dma(channel.ok_or_else(|| self.model.unsupported(span, what))?))
    }

    fn describe(&mut self, slot: Slot, descriptor: &Arc<Descriptor>) -> Attempt {
        let user = self.dmas.iter().position(|dma| {
            let mut tasks = dma.tasks.iter();
            dma.channel.tile == slot.tile
                && !dma.is_traced
                && tasks.any(|task| {
                    self.table
                        .chain(dma.slot(task.first))
                        .iter()
                        .any(|it| it.0 == slot)
                })
        });
        match user {
            None => self.table.write(slot, Arc::clone(descriptor)),
            Some(_)
                if self
                    .table
                    .get(slot)
                    .is_some_and(|it| it.does_as(descriptor)) => {}
            Some(user) => return Err(Wait::Descriptor(DmaId(user as u32), slot)),
        }
        Ok(())
    }

    fn store(
        &mut self,
        substrate: &mut impl Substrate,
        buffer: u32,
        byte: usize,
        value: Option<u32>,
        mask: u32,
        span: Span,
    ) -> Result<()> {
        let (memory, target) = (Memory::Tile(buffer), &self.layout.buffers[buffer as usize]);
        if byte as u64 >= target.bytes {
            let fault = Diagnostic::error(format!(
                "the sequence writes past the end of {}",
                target.name
            ))
            .label(
                self.model.place(span),
                format!("at byte {byte} of {}", target.bytes),
            )
            .note("the index counts 4-byte words, whatever the buffer's elements are");
            return Err(self.fault(Code::OutOfBounds, fault));
        }
        let mut has_changed = true;
        match (substrate.bytes(memory), value) {
            (Some(bytes), Some(value)) => {
                has_changed = false;
                let changes = value.to_le_bytes().into_iter().zip(mask.to_le_bytes());
                for (old, (new, mask)) in bytes[byte..].iter_mut().take(WORD_BYTES).zip(changes) {
                    has_changed |= (*old ^ new) & mask != 0;
                    *old = *old & !mask | new & mask;
                }
            }
            _ => substrate.forget(memory),
        }
        if has_changed && self.launches == 1 {
            self.warn_if_loaded_early(memory, span);
        }
        Ok(())
    }

    /// Puts the whole array back as it was when the design was loaded, but for memory that has no
    /// initial values.
    fn reload<S: Substrate>(&mut self, substrate: &mut S, span: Span) -> Result<()> {
        if self.launches == 1 && self.sequencer.next == 0 {
            return Ok(());
        }
        if S::HAS_DATA && !self.model.functions.is_empty() {
            return Err(self
                .model
                .unsupported(span, "loading kernels a second time"));
        }
        let layout = self.layout;
        self.initialise_buffers(substrate);
        (0..self.cores.len()).for_each(|core| self.reset_core(core));
        for id in self.dma_ids() {
            self.reset_channel(self.dmas[id].channel);
            self.dmas[id].tokens = 0;
        }
        self.network
            .sinks
            .iter_mut()
            .for_each(|it| it.inbox.clear());
        for (lock, id) in layout.locks.iter().zip(0..) {
            self.set_lock(LockId(id), lock.initial);
            self.locks[LockId(id)].given = 0;
        }
        self.configure_channels();
        Ok(())
    }

    /// Puts a FIFO's channels and locks back as they were when the design was loaded.
    fn rearm(&mut self, fifo: FifoId) {
        let layout = self.layout;
        for end in &layout.ends[fifo] {
            for pair in end.pool.iter().flat_map(|&it| &layout.pools[it].locks) {
                for lock in [pair.free, pair.full] {
                    self.set_lock(lock, layout.locks[lock].initial);
                }
            }
            if let Some(channel) = end.channel
                && self.model.tiles[channel.tile].kind != TileKind::Shim
            {
                self.reset_channel(channel);
                let starts = layout.starts.iter().filter(|it| it.channel == channel);
                starts.for_each(|it| self.start(it));
            }
        }
    }
}
