//! Runs the programs of a design's cores for the machine: their use of FIFOs, locks and kernels.

use super::executor::{Call, Executor, KernelStep};
use super::ir::{CoreEffect, Fault, Influence, Stop, Thread, Value};
use super::lower::Layout;
use super::model::{FifoPort, Model};
use super::watch::{FifoUse, Watch};
use crate::arch::{CASCADE_WORD_BYTES, LockAction, LockUse, Memory};
use crate::diagnostic::{Code, Diagnostic, Error, ErrorKind, Result, Span, counted};
use crate::machine::{Access, Cores, Count, Memories, Request, Snapshot, Step, Work, Worked};

/// A kernel counts as this many instructions, so that a core that only calls yields soon.
const CALL_FUEL: u64 = 256;

#[derive(Debug)]
pub(crate) struct Interpreter<'a> {
    model: &'a Model,
    layout: &'a Layout,
    cores: Vec<Core<'a>>,
    pub watch: Watch,
    /// By core, if their work is counted: that of its own program since the last step.
    pub work: Option<Vec<Work>>,
    /// Whether a kernel has run that was not built to count its work.
    pub has_uncounted_kernels: bool,
    /// Kept only to save allocating.
    arguments: Vec<Value>,
}

#[derive(Debug)]
struct Core<'a> {
    thread: Thread<'a, CoreEffect>,
    fifos: Vec<FifoUse<'a>>,
    /// The effect whose request the machine has.
    pending: Option<&'a CoreEffect>,
    /// The kernel that has run since its work was last taken.
    ran: Option<usize>,
    /// Worked out for the first snapshot.
    influence: Option<Vec<Influence>>,
}

impl<'a> Core<'a> {
    #[inline]
    fn after_kernel(
        &mut self,
        call: &'a CoreEffect,
        step: Result<KernelStep, Box<Diagnostic>>,
    ) -> Result<Step> {
        let &CoreEffect::Call {
            function,
            result,
            ty,
            ..
        } = call
        else {
            unreachable!("only a call runs a kernel");
        };
        self.ran = Some(function);
        self.thread.registers[result] =
            match step.map_err(|it| Error::from_diagnostic(ErrorKind::Run, *it))? {
                KernelStep::Returned(Value::Bits(bits)) => Value::Bits(ty.wrap(bits)),
                KernelStep::Returned(other) => other,
                KernelStep::Wants(request) => {
                    self.pending = Some(call);
                    return Ok(Step::Request(request, self.thread.span()));
                }
            };
        self.thread.advance();
        Ok(Step::Returned(function))
    }
}

/// The executor, as a core's loads and stores see it.
struct View<'v, S> {
    executor: &'v mut S,
    watch: &'v mut Watch,
    core: usize,
    fifos: &'v [FifoUse<'v>],
}

impl<S: Executor> Memories for View<'_, S> {
    const HAS_DATA: bool = S::HAS_DATA;

    #[inline]
    fn bytes(&mut self, memory: Memory) -> Option<&mut [u8]> {
        self.executor.bytes(memory)
    }

    #[inline]
    fn accessing(&mut self, memory: Memory, bytes: std::ops::Range<usize>, access: Access) {
        self.executor.accessing(memory, bytes, access);
    }

    fn forget(&mut self, memory: Memory) {
        self.executor.forget(memory);
    }

    #[inline]
    fn loading(&mut self, memory: Memory, byte: u32, at: &Span) {
        self.watch.load(memory, *at);
        if !S::HAS_DATA {
            self.watch.load_for_next_pass(self.core, memory, byte, *at);
        }
    }

    #[inline]
    fn using(&mut self, memory: Memory, at: &Span) {
        self.watch.use_buffer(self.core, self.fifos, memory, *at);
    }
}

impl<E: Executor> Cores<E> for Interpreter<'_> {
    #[inline]
    fn next_step(
        &mut self,
        executor: &mut E,
        index: usize,
        received: &[u8],
        fuel: &mut u64,
    ) -> Result<Step> {
        if let Some(effect) = self.cores[index].pending.take()
            && let Some(step) = self.complete(executor, index, effect, received)?
        {
            return Ok(step);
        }
        loop {
            let Core { thread, fifos, .. } = &mut self.cores[index];
            let mut view = View {
                executor,
                watch: &mut self.watch,
                core: index,
                fifos,
            };
            let stop = match &mut self.work {
                None => thread.run(&mut view, fuel),
                Some(work) => thread.run_counting(&mut view, fuel, &mut work[index]),
            };
            let effect = match stop.map_err(|fault| self.core_fault(index, fault))? {
                Stop::Effect(effect) => effect,
                Stop::OutOfFuel => return Ok(Step::OutOfFuel),
                Stop::Ended => return Ok(Step::Ended),
                Stop::Spinning => return Ok(Step::Spinning),
            };
            if E::HAS_DATA && matches!(effect, CoreEffect::Call { .. }) {
                *fuel = fuel.saturating_sub(CALL_FUEL);
            }
            if let Some(step) = self.begin(executor, index, effect)? {
                return Ok(step);
            }
        }
    }

    fn take_work(&mut self, executor: &mut E, index: usize) -> Worked {
        let own = self.work.as_mut().map(|it| std::mem::take(&mut it[index]));
        let core = &mut self.cores[index];
        let kernel = core.ran.take().map(|it| (it, executor.take_work(index)));
        self.has_uncounted_kernels |= matches!(kernel, Some((_, None)));
        Worked {
            own: own.unwrap_or_default(),
            kernel: kernel.map(|(function, work)| (function, work.unwrap_or_default())),
            has_returned: core.pending.is_none(),
        }
    }

    fn restart(&mut self, executor: &mut E, index: usize, reloaded: bool) {
        let core = &mut self.cores[index];
        executor.restart(
            index,
            matches!(core.pending, Some(CoreEffect::Call { .. })),
            reloaded,
        );
        core.thread.restart();
        core.pending = None;
        self.watch.end_pass(index);
        (core.fifos.iter_mut()).for_each(|it| (it.held, it.head) = (0, 0));
    }

    fn set_loading(&mut self, is_loading: bool) {
        self.watch.is_loading = is_loading;
    }

    fn parameter_changed(&mut self, memory: Memory, byte: u32, span: Span) {
        // One that is not waiting may be polling the word.
        let waiting = (0..self.cores.len()).filter(|&it| self.cores[it].pending.is_some());
        waiting.for_each(|core| self.watch.change(core, memory, byte, span));
    }

    fn can_signal(&self, core: usize, kernels_can: bool) -> bool {
        let mut effects = self.model.cores[core].code.effects();
        effects.any(|(effect, _)| match effect {
            CoreEffect::Acquire { .. } | CoreEffect::Object { .. } | CoreEffect::Mark(_) => false,
            CoreEffect::Call { .. } => kernels_can,
            _ => true,
        })
    }

    fn snapshot(&mut self, snapshot: &mut Snapshot) {
        for (core, source) in self.cores.iter_mut().zip(&self.model.cores) {
            let influence = core
                .influence
                .get_or_insert_with(|| source.code.influence());
            core.thread.snapshot(snapshot, influence);
            snapshot.exact(core.pending.is_some());
            for fifo in &mut core.fifos {
                snapshot.exact((fifo.held, fifo.head));
                snapshot.tally(&mut fifo.released);
            }
        }
    }
}

impl<'a> Interpreter<'a> {
    pub fn new(model: &'a Model, layout: &'a Layout) -> Result<Self> {
        let fifo_use = |&FifoPort { fifo, end, .. }: &FifoPort| {
            let pool = layout.ends[fifo][end].pool.map(|it| &layout.pools[it]);
            let what = "a core's use of a FIFO that has no objects on its side";
            let pool = pool.filter(|it| !it.objects.is_empty());
            let pool = pool.ok_or_else(|| model.unsupported(model.fifos[fifo].span, what))?;
            Ok(FifoUse {
                fifo,
                pool,
                fills: end == 0,
                held: 0,
                head: 0,
                released: 0,
                last_release: None,
            })
        };
        let cores = model.cores.iter().map(|core| {
            Ok(Core {
                thread: Thread::new(&core.code),
                fifos: core.ports.iter().map(fifo_use).collect::<Result<_>>()?,
                pending: None,
                ran: None,
                influence: None,
            })
        });
        Ok(Self {
            model,
            layout,
            cores: cores.collect::<Result<_>>()?,
            watch: Watch::new(model.cores.len()),
            work: None,
            has_uncounted_kernels: false,
            arguments: Vec::new(),
        })
    }

    pub fn begin_launch(&mut self) {
        (self.cores.iter_mut().flat_map(|it| &mut it.fifos)).for_each(|it| it.released = 0);
    }

    /// The operation at which a core stands.
    pub fn span(&self, core: usize) -> Span {
        self.cores[core].thread.span()
    }

    pub fn has_ended(&self, core: usize) -> bool {
        self.cores[core].thread.has_ended()
    }

    /// By the core's ports.
    pub fn fifos(&self, core: usize) -> &[FifoUse<'a>] {
        &self.cores[core].fifos
    }

    /// Does an effect up to its request. Gives `None` if it is done, with nothing to tell the machine.
    #[inline]
    fn begin<E: Executor>(
        &mut self,
        executor: &mut E,
        index: usize,
        effect: &'a CoreEffect,
    ) -> Result<Option<Step>> {
        let core = &mut self.cores[index];
        let span = core.thread.span();
        let request = match *effect {
            CoreEffect::Acquire { port, count } => {
                let more = count.saturating_sub(core.fifos[port].held);
                core.fifos[port]
                    .lock_use(LockAction::Take, more)
                    .map(Request::Lock)
            }
            CoreEffect::Release { port, count } => {
                let fifo = &mut core.fifos[port];
                let given = fifo.lock_use(LockAction::Release, count);
                if count > fifo.held && given.is_some() {
                    return Err(self.over_release(index, port, count));
                }
                if E::HAS_DATA && fifo.fills {
                    let objects = &fifo.pool.objects;
                    for place in fifo.head..fifo.head + count as usize {
                        executor.produced(fifo.fifo, objects[wrapped(place, objects.len())]);
                    }
                }
                fifo.held = fifo.held.saturating_sub(count);
                fifo.head = wrapped(fifo.head + count as usize, fifo.pool.objects.len());
                fifo.released += u64::from(count);
                if !E::HAS_DATA {
                    fifo.last_release = Some(span);
                    self.watch.end_pass(index);
                }
                given.map(Request::Lock)
            }
            CoreEffect::Object { to, port, index } => {
                let FifoUse { pool, head, .. } = core.fifos[port];
                let object = pool.objects[wrapped(head + index as usize, pool.objects.len())];
                core.thread.registers[to] = Value::Address(Memory::Tile(object.0), 0);
                None
            }
            CoreEffect::Lock(operand) => {
                let (lock, action) = (operand.lock, operand.action);
                if action != LockAction::Take {
                    self.watch.end_pass(index);
                }
                let value = core.thread.integer(operand.value);
                let value = value.map_err(|fault| self.core_fault(index, fault))?;
                Some(Request::Lock(LockUse {
                    lock,
                    action,
                    value,
                }))
            }
            CoreEffect::Call {
                function,
                ref arguments,
                ..
            } => {
                self.arguments.clear();
                (self.arguments).extend(arguments.iter().map(|&it| core.thread.registers[it]));
                for argument in self.arguments.iter().filter(|_| !E::HAS_DATA) {
                    if let Value::Address(memory, _) = *argument {
                        self.watch.use_buffer(index, &core.fifos, memory, span);
                    }
                }
                let step = executor.call(Call {
                    core: index,
                    function,
                    arguments: &self.arguments,
                    span,
                });
                return core.after_kernel(effect, step).map(Some);
            }
            CoreEffect::PutCascade { from } => {
                let read = core.thread.read(executor, from, CASCADE_WORD_BYTES);
                let word = read.map_err(|fault| self.core_fault(index, fault))?;
                let word = word.and_then(<[u8]>::first_chunk).copied();
                Some(Request::PutCascade(Box::new(
                    word.unwrap_or([0; CASCADE_WORD_BYTES]),
                )))
            }
            CoreEffect::GetCascade { .. } => Some(Request::GetCascade),
            CoreEffect::PutStream { from } => {
                let word = core.thread.bits(from).ok().map(|bits| bits as u32);
                Some(Request::PutStream { word, last: false })
            }
            CoreEffect::GetStream { .. } => Some(Request::GetStream),
            CoreEffect::Mark(is_end) => {
                if let Some(work) = &mut self.work {
                    work[index][if is_end { Count::Event1 } else { Count::Event0 }] += 1;
                }
                None
            }
        };
        let Some(request) = request else {
            return self.complete(executor, index, effect, &[]);
        };
        self.cores[index].pending = Some(effect);
        Ok(Some(Step::Request(request, span)))
    }

    /// Does the rest of an effect whose request has been served.
    #[inline(always)]
    fn complete<E: Executor>(
        &mut self,
        executor: &mut E,
        index: usize,
        effect: &'a CoreEffect,
        received: &[u8],
    ) -> Result<Option<Step>> {
        let core = &mut self.cores[index];
        let known = E::HAS_DATA.then_some(received);
        match *effect {
            CoreEffect::Acquire { port, count } => {
                core.fifos[port].held = count.max(core.fifos[port].held)
            }
            CoreEffect::Call { .. } => {
                return core
                    .after_kernel(effect, executor.resume(index, received))
                    .map(Some);
            }
            CoreEffect::GetCascade { to } => {
                let written = core.thread.write(executor, to, known);
                written.map_err(|fault| self.core_fault(index, fault))?;
            }
            CoreEffect::GetStream { to, ty } => {
                let word = known
                    .and_then(<[u8]>::first_chunk)
                    .copied()
                    .map(u32::from_le_bytes);
                core.thread.registers[to] =
                    word.map_or(Value::Unknown, |it| Value::Bits(ty.wrap(it.into())));
            }
            _ => {}
        }
        self.cores[index].thread.advance();
        Ok(None)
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
        Error::fault(Code::OverRelease, fault)
    }

    #[cold]
    fn core_fault(&self, core: usize, fault: Fault) -> Error {
        let (name, span) = (self.model.core_name(core), self.cores[core].thread.span());
        let place = self.model.place(span);
        match fault {
            Fault::Unknown => {
                let message = format!("what {name} does here depends on data");
                Error::new(ErrorKind::Unsupported, message).label(place, "")
            }
            Fault::OutOfBounds {
                memory,
                byte,
                access,
            } => {
                let message = format!("{name} reaches outside {}", self.layout.memory_name(memory));
                let fault = Diagnostic::error(message).label(place, format!("at byte {byte}"));
                let fault = Error::fault(
                    Code::OutOfBounds,
                    fault.help("compare the index with the buffer's type"),
                );
                match access {
                    Access::Write => fault,
                    _ => fault.in_doubt("a device loads whatever lies there"),
                }
            }
            Fault::DivisionByZero => {
                let fault = Diagnostic::error(format!("{name} divides by zero"));
                Error::fault(Code::DivisionByZero, fault.label(place, ""))
                    .in_doubt("a device goes on, with a result that means nothing")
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
