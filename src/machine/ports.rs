//! Running a core, and serving its requests for locks, streams and cascades.

use super::array::{Machine, Ports};
use super::cores::{CascadeWord, Cores, Request, Step};
use super::events::{Event, Observer};
use super::scheduler::{Actor, Attempt, SourceId, Wait};
use crate::arch::{LockAction, LockId, LockUse, TileKind};
use crate::diagnostic::{Result, Span};

const CASCADE_DEPTH: usize = 4;

impl Ports {
    pub fn runs(&self) -> bool {
        self.is_enabled && !self.is_in_reset
    }

    pub(super) fn is_connected(&self) -> bool {
        self.source.is_some() || self.sink.is_some() || self.upstream.or(self.downstream).is_some()
    }
}

impl<O: Observer> Machine<O> {
    #[inline]
    pub(super) fn run_core<M>(
        &mut self,
        cores: &mut impl Cores<M>,
        memories: &mut M,
        core: usize,
    ) -> Result<Wait> {
        if !self.ports[core].runs() {
            return Ok(Wait::Idle);
        }
        let quantum = self.scheduler.quantum();
        let mut fuel = quantum;
        let wait = loop {
            let step = match self.ports[core].request.take() {
                Some((request, span)) => Step::Request(request, span),
                None => {
                    let step =
                        cores.next_step(memories, core, &self.ports[core].received, &mut fuel)?;
                    if self.observer.counts_work() {
                        let worked = cores.take_work(memories, core);
                        self.observer.observe(Event::Worked(core, &worked));
                    }
                    step
                }
            };
            match step {
                Step::Request(request, span) => {
                    if let Err(wait) = self.serve(core, &request, span)? {
                        self.ports[core].request = Some((request, span));
                        break wait;
                    }
                }
                Step::Returned(function) => self
                    .observer
                    .observe(Event::KernelReturned { core, function }),
                Step::OutOfFuel => break Wait::Turn,
                Step::Spinning => break Wait::Idle,
                Step::Ended => {
                    self.ports[core].is_enabled = false;
                    break Wait::Idle;
                }
            }
            if self.scheduler.preempts() {
                break Wait::Turn;
            }
        };
        self.steps += quantum - fuel;
        Ok(wait)
    }

    #[inline(always)]
    fn serve(&mut self, core: usize, request: &Request, span: Span) -> Result<Attempt> {
        let (number, (action, value)) = match *request {
            Request::Lock(wanted) => return Ok(self.use_lock(Actor::Core(core), wanted, span)),
            Request::PutCascade(ref word) => return Ok(self.put_cascade(core, **word)),
            Request::GetCascade => return Ok(self.get_cascade(core)),
            Request::PutStream { word, last } => return self.put_stream(core, word, last, span),
            Request::GetStream => return Ok(self.get_stream(core)),
            Request::Acquire { lock, value } => (lock, LockAction::of_acquire(value.into())),
            Request::Release { lock, value } => (lock, (LockAction::Release, value.into())),
        };
        let lock = self.numbered_lock(core, number, span)?;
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

    fn put_cascade(&mut self, core: usize, word: CascadeWord) -> Attempt {
        let reader = self.ports[core].downstream.ok_or(Wait::CascadeRoom)?;
        let words = &mut self.ports[reader].cascade;
        if words.len() == CASCADE_DEPTH {
            return Err(Wait::CascadeRoom);
        }
        words.push_back(word);
        self.scheduler.wake(Actor::Core(reader));
        let (from, to) = (core, reader);
        self.observer.observe(Event::CascadePut { from, to });
        Ok(())
    }

    fn get_cascade(&mut self, core: usize) -> Attempt {
        let ports = &mut self.ports[core];
        let word = ports.cascade.pop_front().ok_or(Wait::CascadeData)?;
        word[..].clone_into(&mut ports.received);
        ports
            .upstream
            .into_iter()
            .for_each(|it| self.scheduler.wake(Actor::Core(it)));
        self.observer.observe(Event::CascadeGot(core));
        Ok(())
    }

    /// `None` stands for an unknown word.
    fn put_stream(
        &mut self,
        core: usize,
        word: Option<u32>,
        last: bool,
        span: Span,
    ) -> Result<Attempt> {
        let Some(source) = self.ports[core].source else {
            return Ok(Err(Wait::Route(None)));
        };
        let sent = if self.streams.expects_header(source) {
            let header = word.map_or_else(|| self.unknown_header(source, span), Ok)?;
            self.streams
                .send_header(source, header, &mut self.scheduler)
        } else {
            self.broadcast(core, source, word.unwrap_or(0))
        };
        if last && sent.is_ok() {
            self.streams.end_packet(source, &mut self.scheduler);
        }
        Ok(sent)
    }

    fn broadcast(&mut self, core: usize, source: SourceId, word: u32) -> Attempt {
        let sinks = self.streams.receivers(source).to_vec();
        if let Some(&full) = sinks.iter().find(|&&it| self.room(it) == 0) {
            return Err(Wait::Room(full));
        }
        for &sink in &sinks {
            self.streams.post(sink, [word], &mut self.scheduler);
        }
        self.observer.observe(Event::Moved(
            Actor::Core(core),
            self.streams.readers(source),
            1,
        ));
        Ok(())
    }

    fn get_stream(&mut self, core: usize) -> Attempt {
        let sink = self.ports[core].sink.ok_or(Wait::Data(None))?;
        let word = self.streams.sinks[sink].inbox.pop_front();
        let word = word.ok_or(Wait::Data(Some(sink)))?;
        word.to_le_bytes()[..].clone_into(&mut self.ports[core].received);
        self.streams.wake_writers(sink, &mut self.scheduler);
        self.observer.observe(Event::Received(core));
        Ok(())
    }

    /// A core numbers the locks of its southern, western and northern neighbours, then its own.
    fn numbered_lock(&self, core: usize, number: u32, span: Span) -> Result<LockId> {
        let own = self.config.core_tiles[core];
        let neighbour = |columns, rows| self.config.tile_beside(own, columns, rows);
        let per_tile = TileKind::Core.limits().locks as u32;
        let tiles = [
            neighbour(0, -1),
            neighbour(-1, 0),
            neighbour(0, 1),
            Some(own),
        ];
        let tile = tiles.get((number / per_tile) as usize).copied().flatten();
        let lock = tile.and_then(|it| self.config.lock_numbered(it, (number % per_tile) as u8));
        lock.ok_or_else(|| {
            let what = format!(
                "a kernel's use of lock {number}, a number that the design gives to no lock,"
            );
            self.config.unsupported(span, what)
        })
    }
}
