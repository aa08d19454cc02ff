//! A core's stream and cascade ports, and the locks that its kernels name by number.

use std::collections::VecDeque;

use super::network::{SinkId, SourceId};
use super::scheduler::{Actor, Attempt, Wait};
use super::{Machine, Request};
use crate::arch::{CASCADE_WORD_BYTES, Position, TileKind};
use crate::design::{LockAction, LockUse};
use crate::diagnostic::{Result, Span};

const CASCADE_DEPTH: usize = 4;

type CascadeWord = [u8; CASCADE_WORD_BYTES];

#[derive(Debug, Default)]
pub(super) struct Ports {
    pub source: Option<SourceId>,
    pub sink: Option<SinkId>,
    /// The cores at the other ends of its cascades.
    pub upstream: Option<usize>,
    pub downstream: Option<usize>,
    /// What the one upstream has put.
    pub cascade: VecDeque<CascadeWord>,
}

impl Ports {
    pub fn is_connected(&self) -> bool {
        self.source.is_some() || self.sink.is_some() || self.upstream.or(self.downstream).is_some()
    }
}

impl Machine<'_> {
    /// Does what a kernel asks. What it is to receive is left in `self.scratch`.
    pub(super) fn serve(&mut self, core: usize, request: &Request, span: Span) -> Result<Attempt> {
        self.scratch.clear();
        Ok(match *request {
            Request::PutCascade(word) => self.put_cascade(core, word),
            Request::GetCascade => self.get_cascade(core).map(|it| self.scratch.extend(it)),
            Request::PutStream { word, last } => self.put_stream(core, Some(word), last)?,
            Request::GetStream => {
                (self.get_stream(core)).map(|it| self.scratch.extend(it.to_le_bytes()))
            }
            Request::Acquire {
                lock,
                value: value @ ..0,
            } => self.use_numbered_lock(core, lock, LockAction::Take, -i64::from(value), span)?,
            Request::Acquire { lock, value } => {
                self.use_numbered_lock(core, lock, LockAction::Match, value.into(), span)?
            }
            Request::Release { lock, value } => {
                self.use_numbered_lock(core, lock, LockAction::Release, value.into(), span)?
            }
        })
    }

    pub(super) fn put_cascade(&mut self, core: usize, word: CascadeWord) -> Attempt {
        let reader = self.cores[core].ports.downstream.ok_or(Wait::CascadeRoom)?;
        let words = &mut self.cores[reader].ports.cascade;
        if words.len() == CASCADE_DEPTH {
            return Err(Wait::CascadeRoom);
        }
        words.push_back(word);
        self.scheduler.wake(Actor::Core(reader));
        if let Some(timeline) = &mut self.timeline {
            timeline.moved(Actor::Core(core), [Actor::Core(reader)].into_iter(), 1);
        }
        Ok(())
    }

    pub(super) fn get_cascade(&mut self, core: usize) -> Attempt<CascadeWord> {
        let ports = &mut self.cores[core].ports;
        let word = ports.cascade.pop_front().ok_or(Wait::CascadeData)?;
        ports
            .upstream
            .into_iter()
            .for_each(|it| self.scheduler.wake(Actor::Core(it)));
        Ok(word)
    }

    /// `None` stands for an unknown word.
    pub(super) fn put_stream(
        &mut self,
        core: usize,
        word: Option<u32>,
        last: bool,
    ) -> Result<Attempt> {
        let Some(source) = self.cores[core].ports.source else {
            return Ok(Err(Wait::Route(None)));
        };
        let sent = if self.network.expects_header(source) {
            let span = self.cores[core].thread.span();
            let header = word.map_or_else(|| self.unknown_header(source, span), Ok)?;
            self.network
                .send_header(source, header, &mut self.scheduler)
        } else {
            self.broadcast(core, source, word.unwrap_or(0))
        };
        if last && sent.is_ok() {
            self.network.end_packet(source, &mut self.scheduler);
        }
        Ok(sent)
    }

    fn broadcast(&mut self, core: usize, source: SourceId, word: u32) -> Attempt {
        let sinks = self.network.receivers(source).to_vec();
        if let Some(&full) = sinks.iter().find(|&&it| self.room(it) == 0) {
            return Err(Wait::Room(full));
        }
        for &sink in &sinks {
            self.network.post(sink, [word], &mut self.scheduler);
        }
        if let Some(timeline) = &mut self.timeline {
            let readers = sinks.iter().filter_map(|&it| self.network.sinks[it].reader);
            timeline.moved(Actor::Core(core), readers, 1);
        }
        Ok(())
    }

    pub(super) fn get_stream(&mut self, core: usize) -> Attempt<u32> {
        let sink = self.cores[core].ports.sink.ok_or(Wait::Data(None))?;
        let word = self.network.sinks[sink].inbox.pop_front();
        let word = word.ok_or(Wait::Data(Some(sink)))?;
        self.network.wake_writers(sink, &mut self.scheduler);
        Ok(word)
    }

    /// A core numbers the locks of its southern, western and northern neighbours, then its own.
    fn use_numbered_lock(
        &mut self,
        core: usize,
        number: u32,
        action: LockAction,
        value: i64,
        span: Span,
    ) -> Result<Attempt> {
        let own = self.model.cores[core].tile;
        let neighbour = |columns, rows| {
            let Position { column, row } = self.model.tiles[own].position?;
            self.model.tile_at(Position {
                column: column.checked_add_signed(columns)?,
                row: row.checked_add_signed(rows)?,
            })
        };
        let per_tile = TileKind::Core.limits().locks as u32;
        let tiles = [
            neighbour(0, -1),
            neighbour(-1, 0),
            neighbour(0, 1),
            Some(own),
        ];
        let tile = tiles.get((number / per_tile) as usize).copied().flatten();
        let lock = tile.and_then(|it| self.model.lock_numbered(it, (number % per_tile) as u8));
        let lock = lock.ok_or_else(|| {
            let what = format!(
                "a kernel's use of lock {number}, a number that the design gives to no lock,"
            );
            self.model.unsupported(span, what)
        })?;
        Ok(self.use_lock(
            Actor::Core(core),
            LockUse {
                lock,
                action,
                value,
            },
            span,
        ))
    }
}
