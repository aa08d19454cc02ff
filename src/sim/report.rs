//! Explains why a worker died, in the terms of the user's design and kernels.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::Duration;

use nix::sys::signal::Signal;

use super::protocol::{CallSite, Fault, STACK_BYTES};
use super::system::PAGE_BYTES;
use super::{arena, lines};
use crate::artifact::SimulatorImage;
use crate::design::{self, Layout, Model, Placement, Selection};
use crate::diagnostic::{Code, Diagnostic, Error, ErrorKind, Place, Source, counted};
use crate::machine::Buffer;

/// How many of the kernel's own callers are shown.
const MAX_CALLERS: usize = 3;
const TRY_SANITIZE: &str = "`npu-build run --sanitize` checks every access as it happens";

/// What a worker was loaded with.
#[derive(Debug)]
pub(super) struct Sources {
    pub design: Arc<Source>,
    pub selection: Selection,
    pub image: SimulatorImage,
}

/// All that is known of a worker's end.
#[derive(Debug, Default)]
pub(super) struct Crash<'a> {
    pub fault: Option<Fault<'a>>,
    pub frames: Vec<usize>,
    pub site: Option<CallSite>,
    pub status: Option<ExitStatus>,
    /// Why the parent stopped it, if it did.
    pub limit: Option<Limit>,
    /// If so, the status is the debugger's.
    pub debugged: bool,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Limit {
    Kernel(Duration),
    Run(Duration),
}

/// The parts of a fault's report. `what` follows the kernel's name.
struct Description {
    kind: ErrorKind,
    code: Code,
    what: String,
    /// For the kernel's line.
    here: String,
    /// The buffer concerned.
    buffer: Option<(Place, String)>,
    note: Option<String>,
    help: Option<String>,
}

impl Description {
    fn new(code: Code, what: impl Into<String>) -> Self {
        Self {
            kind: ErrorKind::Run,
            code,
            what: what.into(),
            here: "here".into(),
            buffer: None,
            note: None,
            help: None,
        }
    }

    fn crash(what: impl Into<String>) -> Self {
        Self::new(Code::KernelCrash, what)
    }

    fn note(mut self, note: impl Into<String>) -> Self {
        self.note = Some(note.into());
        self
    }

    fn help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self
    }
}

/// The design again, as the worker had it.
struct Context<'a> {
    model: &'a Model,
    layout: Layout,
}

impl Crash<'_> {
    pub fn explain(&self, sources: &Sources) -> Error {
        let stops = [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP].map(|it| Some(it as i32));
        if stops.contains(&self.status.and_then(|it| it.signal())) {
            return Error::new(ErrorKind::Interrupted, "interrupted");
        }
        if self.debugged && self.fault.is_none() {
            return debugger_has_ended();
        }
        self.kernel_error(sources)
            .unwrap_or_else(|| self.worker_error())
    }

    fn kernel_error(&self, sources: &Sources) -> Option<Error> {
        let overwritten = matches!(self.fault, Some(Fault::Overwritten { .. }));
        if self.site.is_none() && !overwritten {
            return None;
        }
        let reading = design::read(sources.design.clone(), &sources.selection).ok()?;
        let model = reading.model.as_ref().ok()?;
        let layout = Layout::lower(model, Placement::default()).ok()?;
        let description = self.description(&Context { model, layout });

        let mut report = match self.site {
            None => Diagnostic::error(format!("a kernel {}", description.what)),
            Some(site) => {
                // The kernel could have overwritten these.
                let function = reading.outline.functions.get(site.function)?;
                reading.outline.cores.get(site.core)?;
                sources.design.text().get(site.span.range())?;

                let core = model.core_name(site.core);
                let headline = format!(
                    "kernel `{}` on {core} {}",
                    function.symbol, description.what
                );
                self.point_into_kernel(Diagnostic::error(headline), &description, site, sources)
                    .label(sources.design.place(site.span), "in this call")
            }
        };
        if let Some((place, message)) = description.buffer {
            report = report.label(place, message);
        }
        report.notes.extend(description.note);
        report.help.extend(description.help);
        if overwritten && self.frames.is_empty() {
            report = report.help(TRY_SANITIZE);
        }
        Some(Error::from_diagnostic(
            description.kind,
            report.coded(description.code),
        ))
    }

    fn point_into_kernel(
        &self,
        report: Diagnostic,
        description: &Description,
        site: CallSite,
        sources: &Sources,
    ) -> Diagnostic {
        let mut libraries = sources.image.libraries.iter();
        let Some(library) = libraries.find(|it| it.cores.contains(&site.core)) else {
            return report;
        };
        let remarks =
            std::iter::once(description.here.as_str()).chain(["called from here"; MAX_CALLERS]);
        let places = lines::resolve(&library.image, &self.frames).into_iter();
        places.zip(remarks).fold(report, |report, (place, remark)| {
            report.label(place, remark)
        })
    }

    fn description(&self, context: &Context<'_>) -> Description {
        match (&self.fault, self.limit) {
            (Some(Fault::Stopped) | None, Some(limit)) => unfinished(limit),
            (Some(fault), _) => context.describe(fault),
            (None, None) => match self.status.and_then(|status| status.signal()) {
                Some(signal) => killed(signal),
                None if self.status.is_some() => exited(),
                None => Description::crash("ended its process, or was killed"),
            },
        }
    }

    fn worker_error(&self) -> Error {
        if let Some(Limit::Run(limit) | Limit::Kernel(limit)) = self.limit {
            let message = format!("the simulator did not finish within {limit:?}");
            return Error::new(ErrorKind::Timeout, message);
        }
        let signal = match self.fault {
            Some(Fault::Signal(signal)) => Some(signal),
            Some(Fault::OutOfBounds { .. }) => Some(Signal::SIGSEGV as i32),
            _ => self.status.and_then(|status| status.signal()),
        };
        let how = match signal.and_then(|signal| Signal::try_from(signal).ok()) {
            Some(signal) => format!("was ended by {signal}"),
            None => "ended unexpectedly".into(),
        };
        let error = Error::new(
            ErrorKind::Run,
            format!("the simulator's worker process {how}, outside any call of a kernel"),
        );
        match self.fault {
            Some(_) => error
                .note("a constructor of a kernel's static, or an earlier stray write, can do this")
                .help(TRY_SANITIZE),
            None => error.note("the system may have run out of memory"),
        }
    }
}

pub(super) fn debugger_has_ended() -> Error {
    Error::new(ErrorKind::Interrupted, "the debugger has ended the run")
}

fn unfinished(limit: Limit) -> Description {
    let what = match limit {
        Limit::Kernel(limit) => format!("did not return within {limit:?}"),
        Limit::Run(limit) => format!("did not return before the timeout of {limit:?}"),
    };
    let description = Description::new(Code::KernelTimeout, what)
        .note("nothing else moves while a kernel runs, so one that polls memory waits for ever")
        .help("if it only needs longer, raise the timeout");
    Description {
        kind: ErrorKind::Timeout,
        here: "it was stopped here".into(),
        ..description
    }
}

fn exited() -> Description {
    Description::crash("called `exit`").help("a kernel must return to its core")
}

fn killed(signal: i32) -> Description {
    match Signal::try_from(signal) {
        Ok(Signal::SIGABRT) => Description::crash("called `abort`, or failed an assertion"),
        Ok(Signal::SIGFPE) => {
            Description::crash("crashed on an integer division by zero, or its overflow")
        }
        Ok(Signal::SIGILL | Signal::SIGTRAP) => Description::crash("crashed on a trap")
            .note("compilers put one where the code is certain to have undefined behaviour"),
        Ok(Signal::SIGSEGV | Signal::SIGBUS) => {
            Description::crash("crashed on a wild or misaligned pointer").help(TRY_SANITIZE)
        }
        Ok(other) => Description::crash(format!("was ended by {other}")),
        Err(_) => Description::crash(format!("was ended by signal {signal}")),
    }
}

impl Context<'_> {
    fn describe(&self, fault: &Fault<'_>) -> Description {
        match *fault {
            Fault::OutOfBounds {
                write,
                address,
                bytes,
            } => self.out_of_bounds(write, address, bytes),
            Fault::Overwritten { address } => self.out_of_bounds(true, address, None),
            Fault::Misaligned {
                write,
                address,
                bytes,
                alignment,
            } => self.misaligned(write, address, bytes, alignment),
            Fault::Unsupported(ref what) => Description {
                kind: ErrorKind::Unsupported,
                ..Description::new(
                    Code::UnsupportedIntrinsic,
                    format!("uses something that the simulator lacks: {what}"),
                )
            },
            Fault::StackOverflow => {
                let size = STACK_BYTES >> 20;
                Description::crash("overflowed its stack")
                    .note(format!(
                        "the simulator gives it {size} MiB; a core has far less"
                    ))
                    .help("look for endless recursion, or a huge local array")
            }
            Fault::Signal(signal) => killed(signal),
            Fault::Exit => exited(),
            Fault::Stopped => Description::crash("was stopped by a signal"),
        }
    }

    /// The buffer that `address` is near, and the offset from its start.
    fn locate(&self, address: usize) -> Option<(&Buffer, i64)> {
        let index = arena::slot_of(address)?;
        let buffer = self.layout.buffers.get(index)?;
        let start = arena::addresses(index, buffer.bytes).start;
        Some((buffer, address as i64 - start as i64))
    }

    fn label(&self, buffer: &Buffer) -> Option<(Place, String)> {
        let size = format!("the buffer has {}", counted(buffer.bytes, "byte"));
        Some((self.model.source.place(buffer.span), size))
    }

    fn out_of_bounds(&self, write: bool, address: usize, bytes: Option<usize>) -> Description {
        let verb = if write { "writes" } else { "reads" };
        let Some((buffer, offset)) = self.locate(address) else {
            return match (address, bytes) {
                (..PAGE_BYTES, _) => {
                    Description::crash(format!("crashed: it {verb} through a null pointer"))
                }
                (_, None) => {
                    Description::crash(format!("crashed: it {verb} the bad address {address:#x}"))
                        .help(TRY_SANITIZE)
                }
                (_, Some(_)) => Description::new(
                    Code::OutOfBounds,
                    format!("{verb} out of bounds of a local or static variable"),
                ),
            };
        };
        let side = if offset < 0 {
            "before the start"
        } else {
            "past the end"
        };
        let what = format!("{verb} out of bounds, {side} of {}", buffer.name);
        let amount = bytes.map_or(String::new(), |it| format!(" {}", counted(it, "byte")));
        Description {
            here: format!("{verb}{amount} at byte {offset}"),
            buffer: self.label(buffer),
            ..Description::new(Code::OutOfBounds, what)
        }
        .note("an NPU raises no fault for this: it uses whatever lies beside the buffer")
    }

    fn misaligned(
        &self,
        write: bool,
        address: usize,
        bytes: usize,
        alignment: usize,
    ) -> Description {
        let access = if write { "store to" } else { "load from" };
        let located = self.locate(address);
        let name = located.map_or("memory", |(buffer, _)| &buffer.name);
        let offset = located.map_or(address as i64, |(_, offset)| offset);
        let what = format!("makes a misaligned vector {access} {name}");
        Description {
            here: format!("{bytes} bytes at byte {offset}, which is no multiple of {alignment}"),
            ..Description::new(Code::MisalignedAccess, what)
        }
        .note("an NPU raises no fault for this: it drops the low bits of the address")
        .help("align the pointer, or use `aie::load_unaligned_v` or `aie::store_unaligned_v`")
    }
}
