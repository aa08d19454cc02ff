//! The stable names of findings. docs/findings.md explains each.

use std::str::FromStr;

use super::{Error, ErrorKind, Result, suggestion};

macro_rules! codes {
    ($($variant:ident = $name:literal,)*) => {
        /// A code is never removed, since users' files may allow it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub(crate) enum Code {
            $($variant,)*
        }

        impl Code {
            const ALL: &[Self] = &[$(Self::$variant,)*];

            /// Whether an NPU would wait for ever. These come first in the list.
            #[cfg(feature = "cli")]
            pub fn is_hang(self) -> bool {
                (self as usize) < Self::OutOfBounds as usize
            }

            /// Whether the design needs more of something than the device has.
            #[cfg(feature = "cli")]
            pub fn is_limit(self) -> bool {
                (Self::MemoryOverflow as usize..=Self::NoSuchTile as usize).contains(&(self as usize))
                    || matches!(self, Self::StackOverflow | Self::ProgramOverflow)
            }

            /// Whether it is about the kernels' sources, or about reading or building a design.
            #[cfg(feature = "cli")]
            pub fn is_of_building(self) -> bool {
                (Self::SignatureMismatch as usize..Self::StrayRead as usize).contains(&(self as usize))
            }

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

codes! {
    // Hangs.
    UnfilledFifo = "unfilled-fifo",
    UndrainedFifo = "undrained-fifo",
    UnbalancedCounts = "unbalanced-counts",
    EarlyWait = "early-wait",
    MissingToken = "missing-token",
    MissingRelease = "missing-release",
    OverRelease = "over-release",
    AcquireTooLarge = "acquire-too-large",
    TooLittleBuffering = "too-little-buffering",
    CyclicWait = "cyclic-wait",
    CoreEnded = "core-ended",
    ChannelEnded = "channel-ended",
    LockStarved = "lock-starved",
    Unconnected = "unconnected",
    MissingHeader = "missing-header",
    QueueOverrun = "queue-overrun",
    DescriptorInFlight = "descriptor-in-flight",
    UnsetDescriptor = "unset-descriptor",
    OutOfBounds = "out-of-bounds",
    DivisionByZero = "division-by-zero",

    // Hazards.
    SingleLaunch = "single-launch",
    LeftoverData = "leftover-data",
    LeftoverToken = "leftover-token",
    UnawaitedOutput = "unawaited-output",
    QueueMayOverrun = "queue-may-overrun",
    DescriptorRace = "descriptor-race",
    UnsynchronisedParameter = "unsynchronised-parameter",
    OpenBarrier = "open-barrier",
    UseAfterRelease = "use-after-release",
    SharedLock = "shared-lock",
    StreamBuffering = "stream-buffering",
    LockOverflow = "lock-overflow",
    EmptySlice = "empty-slice",
    PastDeclaredType = "past-declared-type",

    // Limits.
    MemoryOverflow = "memory-overflow",
    TooManyChannels = "too-many-channels",
    TooManyDescriptors = "too-many-descriptors",
    TooManyLocks = "too-many-locks",
    TransferLimit = "transfer-limit",
    MisalignedTransfer = "misaligned-transfer",
    OutOfReach = "out-of-reach",
    NoSuchTile = "no-such-tile",

    // Kernels.
    SignatureMismatch = "signature-mismatch",
    SignatureWidth = "signature-width",
    SignatureElement = "signature-element",
    StackOverflow = "stack-overflow",
    ProgramOverflow = "program-overflow",
    UndefinedSymbol = "undefined-symbol",
    RefusedByApi = "refused-by-api",
    MissingCFunction = "missing-c-function",
    NoKernels = "no-kernels",
    UnusedKernel = "unused-kernel",

    // Reading.
    Syntax = "syntax",
    InvalidDesign = "invalid-design",
    Undecided = "undecided",
    NotUnderstood = "not-understood",

    // Building.
    Respelled = "respelled",
    ReadyObject = "ready-object",
    AssumedDevice = "assumed-device",
    FullElf = "full-elf",
    NoSequence = "no-sequence",
    Aiecc = "aiecc",
    Compiler = "compiler",
    FaultyRelease = "faulty-release",
    PeanoMismatch = "peano-mismatch",
    Xclbinutil = "xclbinutil",
    OtherToolchain = "other-toolchain",
    Cache = "cache",

    // Running.
    StrayRead = "stray-read",
    FailedAssert = "failed-assert",
    LoopCount = "loop-count",
    UnwrittenObject = "unwritten-object",
    FreshMemory = "fresh-memory",
    LeakedMode = "leaked-mode",
    UnsetLocal = "unset-local",
    LongWidth = "long-width",
    WritesInput = "writes-input",
    OtherKernel = "other-kernel",
    TraceIgnored = "trace-ignored",
    TraceModelled = "trace-modelled",
    Mismatch = "mismatch",
    NotFinite = "not-finite",
    RoundingBias = "rounding-bias",
    UnwrittenOutput = "unwritten-output",
    Unrepeatable = "unrepeatable",
    ReinterpretedInput = "reinterpreted-input",
    TransposedInput = "transposed-input",
    SkippedText = "skipped-text",
    RandomInput = "random-input",
    UnreadInput = "unread-input",
    RawOutput = "raw-output",
    MisalignedAccess = "misaligned-access",
    KernelCrash = "kernel-crash",
    KernelTimeout = "kernel-timeout",
    UnsupportedIntrinsic = "unsupported-intrinsic",
}

impl FromStr for Code {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let codes = Self::ALL.iter().copied();
        codes.clone().find(|it| it.name() == name).ok_or_else(|| {
            let message = format!("no finding has the code `{name}`");
            Error::new(ErrorKind::Usage, message).help(
                suggestion(name, codes.map(Self::name)).unwrap_or_else(|| {
                    "a finding shows its code in brackets, as in `warning[single-launch]`".into()
                }),
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_code_is_in_the_manual() {
        let manual = include_str!("../../docs/findings.md");
        for code in Code::ALL {
            assert!(manual.contains(&format!("`{}`", code.name())), "{code:?}");
        }
    }
}
