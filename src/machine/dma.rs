//! A DMA channel: its queue of tasks, and the descriptor that it is executing.

use std::collections::VecDeque;
use std::rc::Rc;

use super::scheduler::{SinkId, SourceId};
use super::snapshot::Snapshot;
use super::table::{Entry, Prepared, Table};
use crate::arch::{Channel, Descriptor, Slot};
use crate::diagnostic::Span;

#[derive(Debug)]
pub(crate) struct Dma {
    pub channel: Channel,
    pub source: Option<SourceId>,
    pub sink: Option<SinkId>,
    /// It receives a trace, which is written only as the launch ends. So its tasks end at once.
    pub is_traced: bool,
    pub pad_value: u32,
    /// The first is running.
    pub tasks: VecDeque<Task>,
    pub transfer: Option<Transfer>,
    /// Its own copy of a descriptor that was rewritten before the transfer could begin.
    pub(super) fetched: Option<Entry>,
    pub tokens: u64,
    /// In this launch.
    pub moved_words: u64,
    /// The last descriptor that it finished, and where the last task was queued.
    pub last: Option<Rc<Prepared>>,
    pub last_push: Option<Span>,
    /// How many tasks and transfers have ended, or been dropped by a reset.
    ended: [u64; 2],
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Task {
    pub first: u16,
    /// The descriptor that is in progress, or else next.
    pub current: u16,
    /// Those that have yet to end.
    pub executions: u64,
    pub issue_token: bool,
    pub span: Span,
}

/// One execution of a descriptor, after it has acquired its lock.
#[derive(Debug)]
pub(crate) struct Transfer {
    pub prepared: Rc<Prepared>,
    /// In bytes.
    pub start: usize,
    pub done_words: u64,
    pub needs_header: bool,
}

impl Transfer {
    #[inline]
    pub fn remaining_words(&self) -> u64 {
        self.prepared.pattern.words - self.done_words
    }
}

impl Dma {
    pub(super) fn new(channel: Channel) -> Self {
        Self {
            channel,
            source: None,
            sink: None,
            is_traced: false,
            pad_value: 0,
            tasks: VecDeque::new(),
            transfer: None,
            fetched: None,
            tokens: 0,
            moved_words: 0,
            last: None,
            last_push: None,
            ended: [0; 2],
        }
    }

    pub fn slot(&self, number: u16) -> Slot {
        let tile = self.channel.tile;
        Slot { tile, number }
    }

    pub(super) fn enqueue(&mut self, first: u16, executions: u64, issue_token: bool, span: Span) {
        self.last_push = Some(span);
        self.tasks.push_back(Task {
            first,
            current: first,
            executions,
            issue_token,
            span,
        });
    }

    pub(super) fn reset(&mut self) {
        self.tasks.clear();
        (self.transfer, self.fetched) = (None, None);
        self.ended = self.ended.map(|it| it + 1);
    }

    /// The transfer, which must have begun.
    #[inline]
    pub(super) fn current(&self) -> &Transfer {
        self.transfer.as_ref().expect("it has begun one")
    }

    /// Returns whether that was the last of the transfer.
    #[inline]
    pub(super) fn advance(&mut self, words: u64) -> bool {
        self.moved_words = self.moved_words.saturating_add(words);
        let transfer = self.transfer.as_mut().expect("it has begun one");
        transfer.done_words += words;
        transfer.needs_header = false;
        transfer.remaining_words() == 0
    }

    /// Goes on to the next descriptor. Returns the task, if that was its end.
    #[inline]
    pub(super) fn finish_transfer(&mut self) -> Option<Task> {
        self.last = self.transfer.take().map(|it| it.prepared);
        self.ended[1] += 1;
        let (next, task) = (self.last.as_ref()?.descriptor.next, self.tasks.front_mut()?);
        task.current = next.unwrap_or(task.first);
        task.executions = task.executions.saturating_sub(next.is_none().into());
        if next.is_some() || task.executions > 0 {
            return None;
        }
        self.tokens += u64::from(task.issue_token);
        self.ended[0] += 1;
        self.tasks.pop_front()
    }

    /// The descriptor that it is at. A channel reads that once, so later writes do not change it.
    pub fn running<'a>(&'a self, table: &'a Table) -> Option<&'a Descriptor> {
        let begun = self.transfer.as_ref().map(|it| &it.prepared);
        match begun.or(self.fetched.as_ref().map(|it| &it.prepared)) {
            Some(prepared) => Some(&prepared.descriptor),
            None => table.get(self.slot(self.tasks.front()?.current)),
        }
    }

    /// The first descriptor of each chain that it has yet to read.
    pub fn upcoming(&self, table: &Table) -> impl Iterator<Item = u16> {
        let tasks = self.tasks.iter().enumerate();
        let unread = tasks.filter(|&(index, task)| index > 0 || task.executions > 1);
        let next = self.running(table).and_then(|it| it.next);
        next.into_iter().chain(unread.map(|it| it.1.first))
    }

    pub(super) fn will_read(&self, slot: Slot, table: &Table) -> bool {
        self.channel.tile == slot.tile
            && !self.is_traced
            && (self.upcoming(table)).any(|it| table.leads_to(self.slot(it), slot))
    }

    /// Takes its own copy if it is at this descriptor, which is about to be rewritten. Returns whether
    /// the descriptor is one of several in the running task.
    pub(super) fn keep(&mut self, slot: Slot, table: &mut Table) -> bool {
        let Some(&task) = self
            .tasks
            .front()
            .filter(|_| self.channel.tile == slot.tile && !self.is_traced)
        else {
            return false;
        };
        if task.current == slot.number && self.transfer.is_none() && self.fetched.is_none() {
            self.fetched = table.entry(slot).cloned();
        }
        let is_chained =
            task.current != task.first || self.running(table).is_some_and(|it| it.next.is_some());
        is_chained && table.leads_to(self.slot(task.first), slot)
    }

    /// The words that it has yet to move before its next token.
    pub fn words_to_token(&self, table: &Table) -> u64 {
        let words_from = |number| {
            let chain = table.chain(self.slot(number)).into_iter();
            chain.fold(0, |sum, it| it.1.pattern.words.saturating_add(sum))
        };
        let running = self.running(table);
        let mut words = running.map_or(0, |it| {
            it.pattern
                .words
                .saturating_add(it.next.map_or(0, words_from))
        });
        for (index, task) in self.tasks.iter().enumerate() {
            let unread = task.executions.saturating_sub((index == 0).into());
            words = words.saturating_add(words_from(task.first).saturating_mul(unread));
            if task.issue_token {
                break;
            }
        }
        words.saturating_sub(self.transfer.as_ref().map_or(0, |it| it.done_words))
    }

    pub(super) fn snapshot(&mut self, snapshot: &mut Snapshot) {
        snapshot.exact((self.tasks.len(), self.transfer.is_some(), self.tokens));
        snapshot.exact(
            self.fetched
                .as_ref()
                .map(|it| it.prepared.descriptor.shape()),
        );
        snapshot.tally(&mut self.moved_words);
        for task in &mut self.tasks {
            snapshot.exact((task.first, task.current, task.issue_token));
            task.executions -= snapshot.counter(task.executions.saturating_sub(1), self.ended[0]);
        }
        if let Some(transfer) = &mut self.transfer {
            let remaining = transfer.remaining_words();
            snapshot.exact((
                transfer.prepared.descriptor.shape(),
                transfer.needs_header,
                remaining == 0,
            ));
            transfer.done_words += snapshot.counter(remaining.saturating_sub(1), self.ended[1]);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::arch::{DmaDirection, Memory, Pattern, TileId};

    #[test]
    fn a_task_runs_its_chain_as_often_as_it_says_and_issues_one_token() {
        let mut dma = Dma::new(Channel {
            tile: TileId(0),
            way: DmaDirection::Mm2s,
            index: 0,
        });
        let mut table = Table::new(1);
        for (number, words, next) in [(3, 10, Some(5)), (5, 1, None)] {
            let pattern = Pattern {
                words,
                ..Pattern::default()
            };
            let descriptor = Descriptor::new(Memory::Host(0), 0, pattern, Span::default());
            table.write(dma.slot(number), Descriptor { next, ..descriptor }.into());
        }
        dma.enqueue(3, 2, true, Span::default());
        assert!(dma.will_read(dma.slot(5), &table) && !dma.will_read(dma.slot(4), &table));
        for (number, left, ends) in [(3, 22, false), (5, 12, false), (3, 11, false), (5, 1, true)] {
            assert_eq!(
                (dma.tasks[0].current, dma.words_to_token(&table)),
                (number, left)
            );
            let prepared = Rc::clone(&table.entry(dma.slot(number)).unwrap().prepared);
            dma.transfer = Some(Transfer {
                prepared,
                start: 0,
                done_words: 0,
                needs_header: false,
            });
            assert!(dma.advance(dma.current().remaining_words()));
            assert_eq!(dma.finish_transfer().is_some(), ends);
        }
        assert_eq!((dma.tokens, dma.moved_words), (1, 22));
    }
}
