//! Describes a kernel's fault in the terms of the user's design and source.

use std::sync::Arc;

use nix::sys::signal::Signal;

use super::arena::Slots;
use super::lines;
use super::protocol::{CallSite, Fault, Incident, Limit, Mode, STACK_BYTES};
use super::system::PAGE_BYTES;
use crate::artifact::SimulatorImage;
use crate::design::{self, Layout, Outline, Placement, Selection};
use crate::diagnostic::{Code, Diagnostic, Severity, Source, counted};
use crate::machine::Buffer;

/// How many of the kernel's own callers are shown.
const MAX_CALLERS: usize = 3;

/// What a worker was loaded with.
#[derive(Debug)]
pub(super) struct Sources {
    pub design: Arc<Source>,
    pub selection: Selection,
    pub image: SimulatorImage,
}

/// What is known of a fault's effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    /// It has ended the run.
    Certain,
    ChangesOutput,
    Harmless,
    Possible,
}

#[derive(Clone, Copy)]
pub(super) struct Reporter<'a> {
    pub sources: &'a Sources,
    /// Where the worker has mapped tile memory.
    pub arena: usize,
}

/// The parts of a report. `what` follows the kernel's name.
#[derive(Default)]
struct Description<'a> {
    what: String,
    /// For the kernel's line.
    here: Option<String>,
    buffer: Option<&'a Buffer>,
    note: Option<String>,
    help: Option<String>,
}

impl<'a> Description<'a> {
    fn new(what: impl Into<String>) -> Self {
        Self {
            what: what.into(),
            ..Self::default()
        }
    }

    fn here(mut self, here: impl Into<String>) -> Self {
        self.here = Some(here.into());
        self
    }

    fn buffer(mut self, buffer: &'a Buffer) -> Self {
        self.buffer = Some(buffer);
        self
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

impl Reporter<'_> {
    pub fn report(&self, incident: &Incident<'_>, verdict: Verdict) -> Diagnostic {
        let report = self.describe(incident);
        let mut report =
            report.unwrap_or_else(|| Diagnostic::error("a kernel corrupted the simulator"));
        let mut code = incident.fault.code();
        let is_stray = code == Code::OutOfBounds;
        let note = match verdict {
            Verdict::Certain => return report.coded(code),
            Verdict::ChangesOutput if is_stray => {
                return report
                    .coded(code)
                    .note("what it reads there reaches an output");
            }
            Verdict::ChangesOutput => Some("the outputs depend on this"),
            Verdict::Harmless => Some(
                "in trials with finite junk there, what it reads reaches no output, so the run goes on",
            ),
            Verdict::Possible if code == Code::MisalignedAccess => None,
            Verdict::Possible => {
                Some("the run could not be repeated, to learn whether this matters")
            }
        };
        if is_stray {
            code = Code::StrayRead;
        }
        report.severity = Severity::Warning;
        report.notes.extend(note.map(String::from));
        report.coded(code)
    }

    /// `None` if the kernel has overwritten what the worker knew of it.
    fn describe(&self, incident: &Incident<'_>) -> Option<Diagnostic> {
        let Sources {
            design,
            selection,
            image,
        } = self.sources;
        let reading = design::read(Arc::clone(design), selection).ok()?;
        let model = reading.model.as_ref().ok()?;
        let context = Context {
            outline: &reading.outline,
            buffers: &Layout::lower(model, Placement::default()).ok()?.buffers,
            arena: self.arena,
        };
        let description = context.describe(&incident.fault)?;
        let what = &description.what;

        let mut report = match (incident.site, &incident.fault) {
            (Some(site), _) => {
                let symbol = &reading.outline.functions.get(site.function)?.symbol;
                reading.outline.cores.get(site.core)?;
                design.text().get(site.span.range())?;
                let core = model.core_name(site.core);
                let report = Diagnostic::error(format!("kernel `{symbol}` on {core} {what}"));
                let here = description.here.as_deref().unwrap_or("here");
                self.point_into_kernel(report, here, site, &incident.frames)
                    .label(design.place(site.span), "in this call")
            }
            (None, Fault::Overwritten { .. }) => Diagnostic::error(format!("a kernel {what}")),
            (None, _) => Diagnostic::error(format!("the design {what}")),
        };
        if let Some(buffer) = description.buffer {
            let size = format!("the buffer has {}", counted(buffer.bytes, "byte"));
            report = report.label(design.place(buffer.span), size);
        }
        report.notes.extend(description.note);
        report.help.extend(description.help);
        if matches!(incident.fault, Fault::Overwritten { .. }) && !image.checks.sanitize {
            report = report.help("build it with the checks on memory, which name the line");
        }
        Some(report)
    }

    fn point_into_kernel(
        &self,
        report: Diagnostic,
        here: &str,
        site: CallSite,
        frames: &[usize],
    ) -> Diagnostic {
        let mut libraries = self.sources.image.libraries.iter();
        let Some(library) = libraries.find(|it| it.cores.contains(&site.core)) else {
            return report;
        };
        let remarks = std::iter::once(here).chain(["called from here"; MAX_CALLERS]);
        let places = lines::resolve(&library.image, frames).into_iter();
        places.zip(remarks).fold(report, |report, (place, remark)| {
            report.label(place, remark)
        })
    }
}

/// The design again, as the worker had it.
struct Context<'a> {
    outline: &'a Outline,
    buffers: &'a [Buffer],
    arena: usize,
}

impl<'a> Context<'a> {
    fn describe(&self, fault: &Fault<'_>) -> Option<Description<'a>> {
        const LEFTOVERS: &str =
            "memory is zero only after loading; later it holds what came before";
        Some(match *fault {
            Fault::OutOfBounds {
                write,
                address,
                bytes,
            } => self.out_of_bounds(write, address, bytes),
            Fault::BadAddress { write, address } => {
                let verb = if write { "writes" } else { "reads" };
                Description::new(match address {
                    ..PAGE_BYTES => format!("crashed: it {verb} through a null pointer"),
                    _ => format!("crashed: it {verb} the bad address {address:#x}"),
                })
            }
            Fault::Overwritten { address } => self.out_of_bounds(true, address, None),
            Fault::Misaligned {
                write,
                address,
                bytes,
                alignment,
            } => self.misaligned(write, address, bytes, alignment),
            Fault::UnalignedVariable { alignment } => Description::new(
                "makes a vector access to a variable that is not aligned for it",
            )
            .note("on an NPU it is aligned only by chance, and the address's low bits are dropped")
            .help(format!("declare the variable with `alignas({alignment})`")),
            Fault::UnsetLocal => Description::new("reads a part of a local that it has not set")
                .note("it holds junk here, as on a core"),
            Fault::ReadUnwritten { buffer, offset } => {
                let buffer = self.buffers.get(buffer as usize)?;
                Description::new(format!(
                    "reads {} before anything has written it",
                    buffer.name
                ))
                .here(format!("at byte {offset}"))
                .buffer(buffer)
                .note(LEFTOVERS)
                .help("clear the buffer first, or give it an initial value")
            }
            Fault::SentUnwritten {
                buffer,
                offset,
                count,
                of,
            } => {
                let buffer = self.buffers.get(buffer as usize)?;
                let name = &buffer.name;
                Description::new(format!("leaves {count} of the {of} bytes that are sent from {name} unwritten, from byte {offset} on"))
                    .buffer(buffer)
                    .note(LEFTOVERS)
                    .help("compare what is written with the size of the object")
            }
            Fault::InheritedMode { mode, setter } => {
                let setter = &self.outline.functions.get(setter)?.symbol;
                let mode = match mode {
                    Mode::Rounding => "rounding",
                    Mode::Saturation => "saturation",
                };
                Description::new(format!(
                    "does not set its {mode} mode, and `{setter}` leaves that changed"
                ))
                .note("a core keeps its modes from call to call, so the order of calls decides")
                .help(format!(
                    "call `aie::set_{mode}` at the start of this kernel"
                ))
            }
            Fault::AssertFailed(ref condition) => {
                Description::new(format!("fails `assert({condition})`"))
                    .note("a build for an NPU leaves `assert` out")
            }
            Fault::PromiseBroken {
                iterations,
                promised,
            } => {
                let bound = if iterations < promised {
                    "least"
                } else {
                    "most"
                };
                let made = counted(iterations as u64, "iteration");
                Description::new(format!(
                    "has a loop that makes {made}, but promises at {bound} {promised}"
                ))
                .here("this loop")
                .note("Peano relies on the promise when it pipelines the loop")
                .help("correct the count in the loop's hint, or remove the hint")
            }
            Fault::Unsupported(ref what) => {
                Description::new(format!("uses something that the simulator lacks: {what}"))
            }
            Fault::StackOverflow => {
                let size = STACK_BYTES >> 20;
                Description::new("overflowed its stack")
                    .note(format!(
                        "the simulator gives it {size} MiB; a core has far less"
                    ))
                    .help("look for endless recursion, or a huge local array")
            }
            Fault::Signal(signal) => killed(signal),
            Fault::Exit => {
                Description::new("called `exit`").help("a kernel must return to its core")
            }
            Fault::Stopped => Description::new("was stopped by a signal"),
            Fault::Unfinished(limit) => unfinished(limit),
            Fault::Vanished => Description::new("ended its process, or was killed"),
        })
    }

    /// The buffer that `address` is near, and the offset from its start.
    fn locate(&self, address: usize) -> Option<(&'a Buffer, i64)> {
        let slots = Slots {
            base: self.arena,
            count: self.buffers.len(),
        };
        let index = slots.slot_of(address)?;
        let start = slots.addresses(index, &self.buffers[index]).start;
        Some((&self.buffers[index], address as i64 - start as i64))
    }

    fn out_of_bounds(&self, write: bool, address: usize, bytes: Option<usize>) -> Description<'a> {
        let verb = if write { "writes" } else { "reads" };
        let Some((buffer, offset)) = self.locate(address) else {
            return Description::new(format!(
                "{verb} out of bounds of a local or static variable"
            ));
        };
        let side = if offset < 0 {
            "before the start"
        } else {
            "past the end"
        };
        let amount = bytes.map_or(String::new(), |it| format!(" {}", counted(it, "byte")));
        Description::new(format!("{verb} out of bounds, {side} of {}", buffer.name))
            .here(format!("{verb}{amount} at byte {offset}"))
            .buffer(buffer)
            .note("an NPU raises no fault for this: it uses whatever lies beside the buffer")
    }

    fn misaligned(
        &self,
        write: bool,
        address: usize,
        bytes: usize,
        alignment: usize,
    ) -> Description<'a> {
        let access = if write { "store to" } else { "load from" };
        let located = self.locate(address);
        let name = located.map_or("a local or static variable", |(buffer, _)| &buffer.name);
        let start = located
            .and_then(|it| it.0.address)
            .filter(|&it| !(it as usize).is_multiple_of(alignment));
        let place = match (located, start) {
            (Some((_, offset)), Some(start)) => format!("address {}", i64::from(start) + offset),
            (Some((_, offset)), None) => format!("byte {offset}"),
            (None, _) => format!("byte {} of a block", address % alignment),
        };
        let description = Description::new(format!("makes a misaligned vector {access} {name}"))
            .here(format!(
                "{bytes} bytes at {place}, which is no multiple of {alignment}"
            ))
            .note("an NPU raises no fault for this: it drops the low bits of the address");
        match (located, start) {
            (Some((buffer, _)), Some(_)) => (description.buffer(buffer)).help(format!(
                "give the buffer an address that is a multiple of {alignment}"
            )),
            _ => description.help(
                "align the pointer, or use `aie::load_unaligned_v` or `aie::store_unaligned_v`",
            ),
        }
    }
}

fn unfinished(limit: Limit) -> Description<'static> {
    let what = match limit {
        Limit::Kernel(limit) => format!("did not return within {limit:?}"),
        Limit::Run(limit) => format!("did not return before the timeout of {limit:?}"),
    };
    Description::new(what)
        .here("it was stopped here")
        .note("nothing else moves while a kernel runs, so one that polls memory waits for ever")
        .help("if it only needs longer, raise the timeout")
}

fn killed(signal: i32) -> Description<'static> {
    match Signal::try_from(signal) {
        Ok(Signal::SIGABRT) => Description::new("called `abort`"),
        Ok(Signal::SIGFPE) => {
            Description::new("crashed on an integer division by zero, or its overflow")
        }
        Ok(Signal::SIGILL | Signal::SIGTRAP) => Description::new("crashed on a trap")
            .note("compilers put one where the code is certain to have undefined behaviour"),
        Ok(Signal::SIGSEGV | Signal::SIGBUS) => {
            Description::new("crashed on a wild or misaligned pointer")
        }
        Ok(other) => Description::new(format!("was ended by {other}")),
        Err(_) => Description::new(format!("was ended by signal {signal}")),
    }
}
