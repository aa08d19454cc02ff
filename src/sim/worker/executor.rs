//! Real memory and real kernels, for the machine to run on.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use super::abi::{Convention, Frame};
use super::checks::{Callbacks, Checker, with_checker};
use super::core::{Core, Pause};
use super::deferring::Deferring;
use super::host::HostMemory;
use super::probes::{Search, Tap};
use super::processor::Processor;
use super::{printing, shadow, statics, traps};
use crate::arch::{BufferId, Channel, Memory};
use crate::design::ir::Value;
use crate::design::{Call, Executor, KernelStep, Layout, Model, Outline};
use crate::diagnostic::{Diagnostic, Error, ErrorKind, Result};
use crate::machine::{Access, FifoId, Memories, Work};
use crate::os::locked;
use crate::sim::arena::Arena;
use crate::sim::protocol::{CallSite, Fault, Setup, SharedProgress};
use crate::sim::system::os_error;

pub(super) struct NativeExecutor<'a> {
    model: &'a Model,
    outline: &'a Outline,
    progress: Arc<SharedProgress>,
    arena: Arena,
    /// By buffer: whether the checks need hear no more of its accesses.
    is_written: Vec<bool>,
    deferring: Option<Deferring>,
    /// Whether to look for leaked modes and unset locals.
    watches: bool,
    /// Whether its cores may have to start again, with fresh static variables.
    may_reload: bool,
    /// By function. The stack is watched during the first call of each, which that slows.
    was_called: Vec<bool>,
    pub host: HostMemory,
    pub taps: Vec<Tap>,
    pub search: Option<Search<'a>>,
    /// By the outline's cores; `None` for one that calls no kernel.
    cores: Vec<Option<LoadedCore>>,
}

struct LoadedCore {
    processor: Arc<Mutex<Processor>>,
    /// By the outline's functions.
    kernels: Vec<Option<Kernel>>,
    /// The call in progress, or the last one.
    site: CallSite,
    frame: Frame,
    /// The tile buffers that it was given.
    buffers: Vec<u32>,
}

struct Kernel {
    entry: usize,
    convention: Convention,
    /// Whether its calls may be deferred. It returns nothing, and its first call here is over.
    is_routine: bool,
}

impl<'a> NativeExecutor<'a> {
    pub fn new(
        model: &'a Model,
        outline: &'a Outline,
        layout: &'a Layout,
        setup: &Setup<'_>,
        progress: SharedProgress,
        host: HostMemory,
    ) -> Result<Self> {
        let (mut arena, progress) = (Arena::map(&layout.buffers, setup.abi)?, Arc::new(progress));
        progress.arena.store(arena.slots.base, Relaxed);
        traps::ARENA.get_or_init(|| arena.addresses());
        Checker::install(setup, &layout.buffers, &mut arena, Arc::clone(&progress))
            .map_err(|cause| os_error("prepare its checks", cause))?;
        let names = (0..model.cores.len()).map(|it| model.core_name(it));
        printing::tag_lines(Arc::clone(&progress), names.collect());
        let counts = [
            outline.cores.len(),
            layout.buffers.len(),
            outline.functions.len(),
        ];
        Ok(Self {
            model,
            outline,
            // A trace takes each call's work as it returns.
            deferring: (model.trace_span().is_none())
                .then(|| Deferring::new(setup, counts, &progress))
                .flatten(),
            progress,
            arena,
            is_written: vec![false; layout.buffers.len()],
            watches: setup.checks.sanitize && !setup.debugged,
            may_reload: outline.reconfigures || setup.is_fused,
            was_called: vec![false; outline.functions.len()],
            host,
            taps: Vec::new(),
            search: setup.sought.map(|it| Search::new(model, layout, it)),
            cores: outline.cores.iter().map(|_| None).collect(),
        })
    }

    /// Gives each of `cores` a copy of a library.
    pub fn load(&mut self, cores: &[usize], image: &[u8]) -> Result<()> {
        let gaps = statics::gaps(image);
        let arena = Arc::new(self.arena.clone());
        if let Some(deferring) = &mut self.deferring {
            deferring.add_library(cores, image);
        }
        for &index in cores {
            let position = self.model.tiles[self.model.cores[index].tile].position;
            let callbacks = Callbacks::new(self.arena.addresses());
            let core = Core::load(image, position, callbacks, self.may_reload)?;
            for gap in &gaps {
                shadow::forbid(core.base + gap.start..core.base + gap.end);
            }
            let mut kernels: Vec<_> = self.outline.functions.iter().map(|_| None).collect();
            for &function in &self.outline.cores[index].calls {
                kernels[function] = Some(self.find(function, &core)?);
            }
            let processor = Processor {
                // A debugger would stop at the faults that watching them takes.
                modes: if self.watches {
                    core.mode_registers()
                } else {
                    Vec::new()
                },
                core,
                arena: Arc::clone(&arena),
            };
            self.cores[index] = Some(LoadedCore {
                processor: Arc::new(Mutex::new(processor)),
                kernels,
                site: CallSite::default(),
                frame: Frame::EMPTY,
                buffers: Vec::new(),
            });
        }
        traps::catch_exit();
        Ok(())
    }

    fn find(&self, function: usize, core: &Core) -> Result<Kernel> {
        let function = &self.outline.functions[function];
        let symbol = &function.symbol;
        let refuse = |kind, why: &str| {
            let message = format!("the simulator cannot call `{symbol}`, which {why}");
            Error::new(kind, message).label(self.model.source.place(function.span), "")
        };
        let entry = core.entry(symbol);
        Ok(Kernel {
            entry: entry.ok_or_else(|| refuse(ErrorKind::Build, "no kernel defines"))?,
            convention: Convention::of(function)
                .map_err(|why| refuse(ErrorKind::Unsupported, &why))?,
            is_routine: false,
        })
    }

    /// Waits for the calls that were deferred.
    pub fn finish_calls(&mut self) {
        if let Some(deferring) = &mut self.deferring {
            deferring.finish();
        }
    }

    /// Waits for the deferred calls that may use a buffer.
    #[inline]
    fn claim(&mut self, memory: Memory) {
        if let (Some(deferring), Memory::Tile(buffer)) = (&mut self.deferring, memory) {
            deferring.claim(buffer);
        }
    }

    #[cold]
    fn note_access(&mut self, buffer: u32, bytes: Range<usize>, access: Access) {
        // A read may be suspect, and must not be taken for that of a kernel that is running.
        match access {
            Access::Load => self.finish_calls(),
            _ => self.claim(Memory::Tile(buffer)),
        }
        self.is_written[buffer as usize] = with_checker(|checker| {
            match access {
                Access::Write => checker.writing(buffer, bytes),
                _ => checker.reading(buffer, bytes, access == Access::Send),
            }
            checker.is_written(buffer)
        });
    }

    /// Catches the stray writes that were too far from any argument for the check after each call.
    pub fn check_all_canaries(&self) {
        if let Some(address) = self.arena.overwritten_anywhere() {
            traps::report(Fault::Overwritten { address });
            traps::quit();
        }
    }

    #[inline]
    fn settle(&mut self, core: usize, pause: Pause) -> KernelStep {
        let loaded = self.cores[core].as_ref().expect("a kernel has just run");
        let kernel = loaded.kernels[loaded.site.function].as_ref();
        let kernel = kernel.expect("a kernel has just run");
        self.progress.leave();

        let bits = match pause {
            Pause::Wants(request) => return KernelStep::Wants(request),
            Pause::Returned(registers) => kernel.convention.result(registers),
        };
        if let Some(search) = &mut self.search {
            search.after(core, &mut self.arena);
        }
        KernelStep::Returned(if kernel.convention.returns_pointer() {
            let address = |(buffer, offset)| Value::Address(Memory::Tile(buffer), offset);
            let within = self.arena.locate(bits as usize);
            within.map_or(Value::Unknown, address)
        } else {
            Value::Bits(bits)
        })
    }

    #[cold]
    fn cannot_call(&self, call: Call<'_>, why: &str) -> Box<Diagnostic> {
        let symbol = &self.outline.functions[call.function].symbol;
        let report = Diagnostic::error(format!("the simulator cannot call `{symbol}`: {why}"));
        Box::new(report.label(self.model.source.place(call.span), ""))
    }
}

impl Memories for NativeExecutor<'_> {
    const HAS_DATA: bool = true;

    #[inline]
    fn bytes(&mut self, memory: Memory) -> Option<&mut [u8]> {
        self.claim(memory);
        match memory {
            Memory::Tile(index) => Some(self.arena.bytes(index)),
            Memory::Host(parameter) => self.host.bytes(parameter),
        }
    }

    #[inline]
    fn disjoint(&mut self, from: Memory, to: Memory) -> Option<(&[u8], &mut [u8])> {
        self.claim(from);
        self.claim(to);
        match (from, to) {
            (Memory::Tile(from), Memory::Tile(to)) => self.arena.disjoint(from, to),
            (Memory::Tile(from), Memory::Host(to)) => {
                Some((self.arena.bytes(from), self.host.bytes(to)?))
            }
            (Memory::Host(from), Memory::Tile(to)) => {
                Some((self.host.bytes(from)?, self.arena.bytes(to)))
            }
            (Memory::Host(_), Memory::Host(_)) => None,
        }
    }

    #[inline]
    fn accessing(&mut self, memory: Memory, bytes: Range<usize>, access: Access) {
        if let Memory::Tile(buffer) = memory
            && !self.is_written[buffer as usize]
        {
            self.note_access(buffer, bytes, access);
        }
    }

    #[inline]
    fn prefetch(&self, memory: Memory, bytes: Range<usize>) {
        if let Memory::Host(parameter) = memory {
            self.host.prefetch(parameter, bytes);
        }
    }

    #[inline]
    fn tap(&mut self, channel: Channel) -> Option<&mut Vec<u8>> {
        let tap = self
            .taps
            .iter_mut()
            .find(|it| it.channel == Some(channel))?;
        Some(&mut tap.data)
    }

    #[inline]
    fn is_read_only(&self, memory: Memory) -> bool {
        matches!(memory, Memory::Host(parameter) if self.host.is_read_only(parameter))
    }
}

impl Executor for NativeExecutor<'_> {
    fn call(&mut self, call: Call<'_>) -> Result<KernelStep, Box<Diagnostic>> {
        let is_usable =
            |it: &Value| matches!(it, Value::Bits(_) | Value::Address(Memory::Tile(_), _));
        if !call.arguments.iter().all(is_usable) {
            return Err(self.cannot_call(call, "an argument's value is not known"));
        }
        let Some(loaded) = &mut self.cores[call.core] else {
            return Err(self.cannot_call(call, "no kernel was built for this core"));
        };
        let Some(kernel) = &mut loaded.kernels[call.function] else {
            return Err(self.cannot_call(call, "it was not built for this core"));
        };

        if let Some(search) = &mut self.search {
            search.before(call, &mut self.arena);
        }
        loaded.buffers.clear();
        let arguments = call.arguments.iter().map(|argument| match *argument {
            Value::Address(Memory::Tile(buffer), offset) => {
                loaded.buffers.push(buffer);
                (self.arena.address(buffer) + offset as usize) as u64
            }
            Value::Bits(bits) => bits,
            _ => unreachable!("refused above"),
        });
        kernel.convention.fill(&mut loaded.frame, arguments);
        loaded.site = CallSite {
            core: call.core,
            function: call.function,
            span: call.span,
        };
        let (entry, site) = (kernel.entry, loaded.site);
        let mut pace = None;
        if let Some(deferring) = &mut self.deferring {
            deferring.give(site.core, &loaded.buffers);
            if kernel.is_routine && deferring.wants(site) {
                let processor = Arc::clone(&loaded.processor);
                let (frame, buffers) = (loaded.frame, loaded.buffers.clone());
                deferring.defer(site, move || {
                    let mut processor = locked(&processor);
                    processor.call(entry, &frame, site, false);
                    processor.check(site, &buffers);
                });
                return Ok(KernelStep::Returned(Value::Bits(0)));
            }
            kernel.is_routine = !kernel.convention.has_result();
            pace = deferring.make_way(site.function);
        }

        self.progress.enter(site);
        let watches_stack =
            self.watches && !std::mem::replace(&mut self.was_called[call.function], true);
        let mut processor = locked(&loaded.processor);
        let mut run = || processor.call(entry, &loaded.frame, site, watches_stack);
        let pause = match pace {
            Some(pace) => pace.time(run),
            None => run(),
        };
        processor.check(site, &loaded.buffers);
        drop(processor);
        Ok(self.settle(call.core, pause))
    }

    fn take_work(&mut self, core: usize) -> Option<Work> {
        locked(&self.cores[core].as_ref()?.processor)
            .core
            .take_work()
    }

    #[inline]
    fn produced(&mut self, fifo: FifoId, object: BufferId) {
        let is_its = |it: &Tap| it.fifo == fifo && it.channel.is_none();
        if let Some(tap) = self.taps.iter().position(is_its) {
            self.claim(Memory::Tile(object.0));
            (self.taps[tap].data).extend_from_slice(self.arena.bytes(object.0));
        }
    }

    fn restart(&mut self, core: usize, is_blocked: bool, reloaded: bool) {
        self.finish_calls();
        if let Some(loaded) = &self.cores[core] {
            let core = &mut locked(&loaded.processor).core;
            core.restart(is_blocked, reloaded);
            // The frames that were dropped have left their padding forbidden.
            if is_blocked && with_checker(|it| it.has_shadow) {
                shadow::allow(core.stack());
            }
        }
    }

    fn resume(&mut self, core: usize, received: &[u8]) -> Result<KernelStep, Box<Diagnostic>> {
        self.finish_calls();
        let loaded = self.cores[core].as_ref().expect("its kernel is blocked");
        self.progress.enter(loaded.site);
        let mut processor = locked(&loaded.processor);
        let pause = processor.core.resume(received);
        processor.check(loaded.site, &loaded.buffers);
        drop(processor);
        Ok(self.settle(core, pause))
    }
}
