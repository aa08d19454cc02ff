//! Cores: their programs, and their use of FIFOs, locks and kernels.

use super::layout::Pool;
use super::ports::Ports;
use super::scheduler::{Actor, Attempt, Wait};
use super::{Call, KernelStep, Machine, Memory, Request, Substrate, Value};
use crate::arch::CASCADE_WORD_BYTES;
use crate::design::ir::{CoreEffect, Fault, Memories, Stop, Thread};
use crate::design::{FifoId, LockAction, LockUse};
use crate::diagnostic::{Code, Diagnostic, Error, ErrorKind, Result, Span, counted};

/// A kernel counts as this many instructions, so that a core that only calls gives way soon.
const CALL_FUEL: u64 = 256;

#[derive(Debug)]
pub(super) struct Core<'a> {
    pub thread: Thread<'a, CoreEffect>,
    pub fifos: Vec<FifoUse<'a>>,
    pub ports: Ports,
    /// What its kernel is waiting for.
    pub request: Option<Request>,
}

/// A core's place in a FIFO.
#[derive(Debug)]
pub(super) struct FifoUse<'a> {
    pub fifo: FifoId,
    pub pool: &'a Pool,
    pub fills: bool,
    pub held: u32,
    /// The index of the oldest object that it holds, or else of the next.
    head: usize,
    /// In this launch.
    pub released: u64,
}

impl<'a> FifoUse<'a> {
    pub fn new(fifo: FifoId, pool: &'a Pool, fills: bool) -> Self {
        Self {
            fifo,
            pool,
            fills,
            held: 0,
            head: 0,
            released: 0,
        }
    }

    /// What it takes to acquire so many more objects, or to release them.
    #[inline]
    pub fn lock_use(&self, action: LockAction, objects: u32) -> Option<LockUse> {
        let (taken, given) = self.pool.locks.first()?.in_order(self.fills);
        Some(LockUse {
            lock: if action == LockAction::Release {
                given
            } else {
                taken
            },
            action,
            value: i64::from(objects) * if self.fills { self.pool.weight } else { 1 },
        })
    }
}

/// The substrate, as a core's loads and stores see it.
struct View<'v, S> {
    substrate: &'v mut S,
    /// Collects the first load from each buffer, until the first sequence starts.
    early_loads: Option<&'v mut Vec<(Memory, Span)>>,
}

impl<'v, S> View<'v, S> {
    fn of(substrate: &'v mut S) -> Self {
        Self {
            substrate,
            early_loads: None,
        }
    }
}

impl<S: Substrate> Memories for View<'_, S> {
    const HAS_DATA: bool = S::HAS_DATA;

    #[inline]
    fn bytes(&mut self, memory: Memory) -> Option<&mut [u8]> {
        self.substrate.bytes(memory)
    }

    fn forget(&mut self, memory: Memory) {
        self.substrate.forget(memory);
    }

    #[inline]
    fn loading(&mut self, memory: Memory, at: &Span) {
        if let Some(loads) = &mut self.early_loads
            && loads.iter().all(|it| it.0 != memory)
        {
            loads.push((memory, *at));
        }
    }
}

impl Machine<'_> {
    #[inline]
    pub(super) fn run_core<S: Substrate>(
        &mut self,
        substrate: &mut S,
        core: usize,
    ) -> Result<Wait> {
        let quantum = self.scheduler.quantum();
        let mut fuel = quantum;
        let wait = loop {
            let mut view = View {
                substrate,
                early_loads: (self.launches == 0).then_some(&mut self.early_loads),
            };
            let stop = self.cores[core].thread.run(&mut view, &mut fuel);
            let effect = match stop.map_err(|fault| self.core_fault(core, fault))? {
                Stop::Effect(effect) => effect,
                Stop::OutOfFuel => break Wait::Turn,
                Stop::Ended | Stop::Spinning => break Wait::Idle,
            };
            if S::HAS_DATA && matches!(effect, CoreEffect::Call { .. }) {
                fuel = fuel.saturating_sub(CALL_FUEL);
            }
            match self.perform(substrate, core, effect)? {
                Ok(()) => self.cores[core].thread.advance(),
                Err(wait) => break wait,
            }
            if self.scheduler.preempts() {
                break Wait::Turn;
            }
        };
        self.work += quantum - fuel;
        Ok(wait)
    }

    /// Whether an actor can end nobody's wait, however long it runs.
    pub(super) fn is_inert(&self, actor: Actor) -> bool {
        let Actor::Core(core) = actor else {
            return false;
        };
        let kernels_can_signal = self.cores[core].ports.is_connected()
            || self.model.locks.iter().any(|it| it.id.is_some());
        self.model.cores[core]
            .code
            .effects()
            .all(|(effect, _)| match effect {
                CoreEffect::Acquire { .. } | CoreEffect::Object { .. } => true,
                CoreEffect::Call { .. } => !kernels_can_signal,
                _ => false,
            })
    }

    pub(super) fn reset_core(&mut self, index: usize) {
        let core = &mut self.cores[index];
        core.thread = Thread::new(&self.model.cores[index].code);
        core.request = None;
        core.fifos
            .iter_mut()
            .for_each(|it| (it.held, it.head) = (0, 0));
        self.scheduler.wake(Actor::Core(index));
    }

    #[inline]
    fn perform<S: Substrate>(
        &mut self,
        substrate: &mut S,
        index: usize,
        effect: &CoreEffect,
    ) -> Result<Attempt> {
        let core = &mut self.cores[index];
        let (actor, span) = (Actor::Core(index), core.thread.span());
        Ok(match *effect {
            CoreEffect::Acquire { port, count } => {
                let more = count.saturating_sub(core.fifos[port].held);
                let wanted = core.fifos[port].lock_use(LockAction::Take, more);
                let taken = wanted.map_or(Ok(()), |it| self.use_lock(actor, it, span));
                taken.map(|()| self.cores[index].fifos[port].held += more)
            }
            CoreEffect::Release { port, count } => {
                let fifo = &mut core.fifos[port];
                let given = fifo.lock_use(LockAction::Release, count);
                if count > fifo.held && given.is_some() {
                    return Err(self.over_release(index, port, count));
                }
                fifo.held = fifo.held.saturating_sub(count);
                fifo.head = wrapped(fifo.head + count as usize, fifo.pool.objects.len());
                fifo.released += u64::from(count);
                given.map_or(Ok(()), |it| self.use_lock(actor, it, span))
            }
            CoreEffect::Object { to, port, index } => {
                let FifoUse { pool, head, .. } = core.fifos[port];
                let object = pool.objects[wrapped(head + index as usize, pool.objects.len())];
                core.thread.registers[to] = Value::Address(Memory::Tile(object.0), 0);
                Ok(())
            }
            CoreEffect::Lock(operand) => {
                let value = core.thread.integer(operand.value);
                let wanted = LockUse {
                    lock: operand.lock,
                    action: operand.action,
                    value: value.map_err(|fault| self.core_fault(index, fault))?,
                };
                self.use_lock(actor, wanted, span)
            }
            CoreEffect::Call {
                function,
                ref arguments,
                result,
                ty,
            } => {
                self.arguments.clear();
                (self.arguments).extend(arguments.iter().map(|&it| core.thread.registers[it]));
                self.call(substrate, index, function, span)?.map(|value| {
                    self.cores[index].thread.registers[result] = match value {
                        Value::Bits(bits) => Value::Bits(ty.wrap(bits)),
                        other => other,
                    };
                })
            }
            CoreEffect::PutCascade { from } => {
                let mut view = View::of(substrate);
                let read = core.thread.read(&mut view, from, CASCADE_WORD_BYTES);
                let word = read.map_err(|fault| self.core_fault(index, fault))?;
                let word = word.and_then(<[u8]>::first_chunk).copied();
                self.put_cascade(index, word.unwrap_or([0; CASCADE_WORD_BYTES]))
            }
            CoreEffect::GetCascade { to } => match self.get_cascade(index) {
                Ok(word) => {
                    let word = S::HAS_DATA.then_some(&word[..]);
                    let written =
                        self.cores[index]
                            .thread
                            .write(&mut View::of(substrate), to, word);
                    Ok(written.map_err(|fault| self.core_fault(index, fault))?)
                }
                Err(wait) => Err(wait),
            },
            CoreEffect::PutStream { from } => {
                let word = core.thread.bits(from).ok().map(|bits| bits as u32);
                self.put_stream(index, word, false)?
            }
            CoreEffect::GetStream { to, ty } => self.get_stream(index).map(|word| {
                let known = S::HAS_DATA.then_some(Value::Bits(ty.wrap(word.into())));
                self.cores[index].thread.registers[to] = known.unwrap_or(Value::Unknown);
            }),
        })
    }

    /// Starts a kernel on `self.arguments`, or goes on with the one that was waiting.
    #[inline]
    fn call(
        &mut self,
        substrate: &mut impl Substrate,
        core: usize,
        function: usize,
        span: Span,
    ) -> Result<Attempt<Value>> {
        let failed = |report: Box<Diagnostic>| Error::from_diagnostic(ErrorKind::Run, *report);
        let call = Call {
            core,
            function,
            arguments: &self.arguments,
            span,
        };
        let mut step = match self.cores[core].request.take() {
            Some(request) => KernelStep::Wants(request),
            None => substrate.call(call).map_err(failed)?,
        };
        loop {
            let request = match step {
                KernelStep::Wants(request) => request,
                KernelStep::Returned(value) => {
                    if let Some(timeline) = &mut self.timeline {
                        timeline.called(core, function);
                    }
                    return Ok(Ok(value));
                }
            };
            match self.serve(core, &request, span)? {
                Ok(()) => step = substrate.resume(core, &self.scratch).map_err(failed)?,
                Err(wait) => {
                    self.cores[core].request = Some(request);
                    return Ok(Err(wait));
                }
            }
        }
    }

    #[cold]
    fn over_release(&self, core: usize, port: usize, count: u32) -> Error {
        let FifoUse { fifo, held, .. } = self.cores[core].fifos[port];
        let (name, fifo) = (self.model.core_name(core), &self.model.fifos[fifo].name);
        let place = self.model.place(self.cores[core].thread.span());
        let fault = Diagnostic::error(format!("{name} releases more of @{fifo} than it holds"))
            .label(
                place,
                format!("releases {}, holding {held}", counted(count, "object")),
            )
            .help("acquire the objects first, or release fewer");
        self.fault(Code::OverRelease, fault)
    }

    #[cold]
    fn core_fault(&self, core: usize, fault: Fault) -> Error {
        let (name, span) = (self.model.core_name(core), self.cores[core].thread.span());
        let place = self.model.place(span);
        match fault {
            Fault::Unknown => {
                self.undecided(span, format!("what {name} does here depends on data"))
            }
            Fault::OutOfBounds { memory, byte } => {
                let message = format!("{name} reaches outside {}", self.memory_name(memory));
                let fault = Diagnostic::error(message).label(place, format!("at byte {byte}"));
                self.fault(
                    Code::OutOfBounds,
                    fault.help("compare the index with the buffer's type"),
                )
            }
            Fault::DivisionByZero => {
                let fault = Diagnostic::error(format!("{name} divides by zero"));
                self.fault(Code::DivisionByZero, fault.label(place, ""))
            }
        }
    }
}

/// `index % count`, without a division in the usual case.
#[inline]
fn wrapped(index: usize, count: usize) -> usize {
    match index {
        _ if index < count => index,
        _ if index == count => 0,
        _ => index % count,
    }
}
