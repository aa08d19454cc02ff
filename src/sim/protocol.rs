//! What a worker and its parent tell each other.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use memmap2::MmapRaw;
use nix::sys::signal::Signal;
use serde::{Deserialize, Serialize};

use super::system::Window;
use crate::artifact::SimulatorChecks;
use crate::design::Selection;
use crate::diagnostic::{Code, Diagnostic, Error, ErrorKind, Result, Span};
use crate::profile::{Profile, ProfileOptions};

/// The stack of each core. Host code needs far more than the device's, above all unoptimised.
pub(super) const STACK_BYTES: usize = 8 << 20;

/// Asks a worker to say where it is, and to end.
pub(super) const STOP: Signal = Signal::SIGUSR1;

/// A worker's first message, which must be its parent's too. Raise the number with any change here.
pub(super) const GREETING: &str = concat!("npu-build ", env!("CARGO_PKG_VERSION"), ", protocol 5");

/// The parent's first message. Its files are the [`Progress`], the pool of host buffers, each
/// library's image, and then each tap's.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Setup<'a> {
    pub file: Cow<'a, str>,
    pub text: Cow<'a, str>,
    pub selection: Selection,
    /// Those that use each library.
    pub cores: Vec<Vec<usize>>,
    pub schedule_seed: Option<u64>,
    pub record: Option<ProfileOptions>,
    pub debugged: bool,
    /// Whether other designs may have the array between its runs.
    pub is_fused: bool,
    /// The most that may run kernels at once.
    pub threads: usize,
    /// The oldest of the libraries'.
    pub abi: u32,
    pub checks: SimulatorChecks,
    pub trial: Option<Trial>,
    /// The FIFOs whose data is kept.
    pub taps: Vec<u32>,
    pub sought: Option<NonFinite>,
}

/// A kind of value whose first appearance can be traced to a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum NonFinite {
    Nan,
    Infinity,
}

impl NonFinite {
    pub(super) fn is(self, value: f64) -> bool {
        match self {
            Self::Nan => value.is_nan(),
            Self::Infinity => value.is_infinite(),
        }
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Nan => "NaN",
            Self::Infinity => "infinity",
        }
    }
}

/// What a worker may suspect, and a trial may vary. An `offset` is that of code in its library.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(super) enum Subject {
    StrayRead {
        function: usize,
        offset: usize,
    },
    Unwritten {
        buffer: u32,
    },
    UnsetLocal {
        function: usize,
        offset: usize,
    },
    InheritedMode {
        function: usize,
        mode: Mode,
        left: ModeContents,
    },
    UnalignedVariable {
        function: usize,
        offset: usize,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(super) enum Mode {
    Rounding,
    Saturation,
}

/// A mode register, and what npu_sim/modes.h derives from it.
pub(super) type ModeContents = [u32; 4];

/// Makes a worker one whose outputs nobody sees. See trials.rs.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Trial {
    pub varied: Vec<Subject>,
    pub junk: u8,
}

impl Trial {
    pub fn varies(&self, subject: Subject) -> bool {
        self.varied.contains(&subject)
    }

    /// The byte that `subject` is to find at each address: zero, unless it is varied.
    pub fn junk(&self, subject: Subject) -> impl Fn(usize) -> u8 + use<> {
        let junk = self.varies(subject).then_some(self.junk);
        // Neighbours differ in their low bits, so that they do not cancel.
        move |address| junk.map_or(0, |it| it ^ (address % 7) as u8)
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Order {
    Run(Run),
    Timeline,
    Profile,
}

/// Its file is the control code, if there is any.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Run {
    /// By parameter; `None` for a scalar.
    pub buffers: Vec<Option<HostBuffer>>,
    pub scalars: Vec<u64>,
    /// Whether another design has had the array since the last run.
    pub reloads: bool,
    pub timeout: Option<Duration>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct HostBuffer {
    /// The whole buffer, within the pool.
    pub window: Window,
    pub range: Range<usize>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Reply<'a> {
    Done(Outcome),
    Timeline(Option<String>),
    Profile(Option<Box<Profile>>),
    Failed(Failure),
    /// The worker is dying. Frames may follow.
    Fault(Fault<'a>),
    /// An offset into the running kernel's library. The innermost comes first.
    Frame(usize),
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Outcome {
    pub warnings: Vec<Diagnostic>,
    pub suspicions: Vec<(Subject, Incident<'static>)>,
    /// Of the outputs, in a trial.
    pub digest: u64,
}

/// A fault, and where it happened.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Incident<'a> {
    pub fault: Fault<'a>,
    pub site: Option<CallSite>,
    /// Offsets into the kernel's library, the innermost first.
    pub frames: Vec<usize>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Failure(ErrorKind, Vec<Diagnostic>);

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self(error.kind(), error.diagnostics().to_vec())
    }
}

impl From<Failure> for Error {
    fn from(Failure(kind, diagnostics): Failure) -> Self {
        Self::from_findings(kind, diagnostics)
            .unwrap_or_else(|| Self::new(kind, "the simulator failed"))
    }
}

/// What a kernel did wrong.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Fault<'a> {
    /// Caught before it happened. `bytes` is `None` if the processor caught it.
    OutOfBounds {
        write: bool,
        address: usize,
        bytes: Option<usize>,
    },
    /// The processor caught it, outside tile memory.
    BadAddress {
        write: bool,
        address: usize,
    },
    Misaligned {
        write: bool,
        address: usize,
        bytes: usize,
        alignment: usize,
    },
    /// A canary was found changed, after the kernel returned or at the end of the run.
    Overwritten {
        address: usize,
    },
    /// A vector access to a variable that is not declared with this alignment.
    UnalignedVariable {
        alignment: usize,
    },
    UnsetLocal,
    ReadUnwritten {
        buffer: u32,
        offset: usize,
    },
    /// `count` bytes `of` a transfer's, the first at `offset`.
    SentUnwritten {
        buffer: u32,
        offset: usize,
        count: usize,
        of: usize,
    },
    /// `setter` is the function that left the mode.
    InheritedMode {
        mode: Mode,
        setter: usize,
    },
    AssertFailed(Cow<'a, str>),
    PromiseBroken {
        iterations: i64,
        promised: i64,
    },
    Unsupported(Cow<'a, str>),
    StackOverflow,
    Signal(i32),
    Exit,
    /// The answer to [`STOP`].
    Stopped,
    /// What the parent makes of that, or of no answer.
    Unfinished(Limit),
    /// The process has gone, and the host has taken its status.
    Vanished,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) enum Limit {
    Kernel(Duration),
    Run(Duration),
}

impl Fault<'_> {
    pub fn code(&self) -> Code {
        match self {
            Self::OutOfBounds { .. } | Self::Overwritten { .. } => Code::OutOfBounds,
            Self::Misaligned { .. } | Self::UnalignedVariable { .. } => Code::MisalignedAccess,
            Self::UnsetLocal => Code::UnsetLocal,
            Self::ReadUnwritten { .. } => Code::FreshMemory,
            Self::SentUnwritten { .. } => Code::UnwrittenObject,
            Self::InheritedMode { .. } => Code::LeakedMode,
            Self::AssertFailed(_) => Code::FailedAssert,
            Self::PromiseBroken { .. } => Code::LoopCount,
            Self::Unsupported(_) => Code::UnsupportedIntrinsic,
            Self::Unfinished(_) => Code::KernelTimeout,
            Self::BadAddress { .. }
            | Self::StackOverflow
            | Self::Signal(_)
            | Self::Exit
            | Self::Stopped
            | Self::Vanished => Code::KernelCrash,
        }
    }
}

/// Which kernel a worker is in. It lives in shared memory, so the parent can read it after a crash.
#[derive(Debug)]
#[repr(C)]
pub(super) struct Progress {
    /// Odd while a kernel runs.
    steps: AtomicU64,
    core: AtomicU32,
    function: AtomicU32,
    span: [AtomicU32; 2],
    /// Where the worker has mapped tile memory.
    pub arena: AtomicUsize,
}

/// A call of a kernel, by indices into the design's outline.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct CallSite {
    pub core: usize,
    pub function: usize,
    pub span: Span,
}

/// A mapping of a [`Progress`].
#[derive(Debug)]
pub(super) struct SharedProgress(MmapRaw);

impl SharedProgress {
    pub fn map(file: &impl std::os::fd::AsRawFd) -> Result<Self> {
        let window = Window {
            offset: 0,
            bytes: size_of::<Progress>(),
            writable: true,
        };
        window.map(file, false).map(Self)
    }
}

impl std::ops::Deref for SharedProgress {
    type Target = Progress;

    #[allow(unsafe_code)]
    fn deref(&self) -> &Progress {
        // SAFETY: the mapping is large enough and aligned, and any bits are valid atomics.
        unsafe { &*self.0.as_ptr().cast() }
    }
}

impl Progress {
    pub fn enter(&self, site: CallSite) {
        self.core.store(site.core as u32, Relaxed);
        self.function.store(site.function as u32, Relaxed);
        self.span[0].store(site.span.start, Relaxed);
        self.span[1].store(site.span.end, Relaxed);
        self.step();
    }

    pub fn leave(&self) {
        self.step();
    }

    /// There is one writer at a time, so this needs no locked instruction.
    fn step(&self) {
        self.steps.store(self.steps.load(Relaxed) + 1, Relaxed);
    }

    /// If a kernel is running, a number that stays the same until it returns or blocks.
    pub fn kernel_call_id(&self) -> Option<u64> {
        Some(self.steps.load(Relaxed)).filter(|steps| steps % 2 == 1)
    }

    pub fn running(&self) -> Option<CallSite> {
        self.kernel_call_id().map(|_| CallSite {
            core: self.core.load(Relaxed) as usize,
            function: self.function.load(Relaxed) as usize,
            span: Span {
                start: self.span[0].load(Relaxed),
                end: self.span[1].load(Relaxed),
            },
        })
    }
}
