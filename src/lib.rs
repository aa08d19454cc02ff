//! Builds IRON designs for AMD XDNA NPUs, and runs them on an NPU or on the CPU.

// Much of the crate serves only the simulator or the command line.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

mod artifact;
mod build;
mod cache;
mod cargo;
mod check;
mod design;
mod diagnostic;
mod format;
mod machine;
mod manifest;
mod mlir;
mod runtime;
mod signature;
#[cfg(feature = "sim")]
mod sim;
mod target;
mod toolchain;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;

#[cfg(fuzzing)]
#[allow(missing_docs)]
pub mod fuzz;

#[cfg(doctest)]
#[doc = include_str!("../docs/library.md")]
struct Manual;

pub use artifact::{Artifact, Extra};
pub use build::{Design, Kernel, Toolchain};
pub use cargo::Build;
#[doc(hidden)]
pub use cargo::Embedded as __Embedded;
pub use diagnostic::{Diagnostic, Error, ErrorKind, Result, Severity};
pub use format::{ControlCode, Instruction};
pub use half::{bf16, f16};
pub use runtime::{
    Argument, Arguments, Buffer, Chain, ContextStatus, Element, LoadOptions, Npu, NpuStatus,
    PowerMode, Priority, Program, Report, Run, Session, Slice, SliceMut, Timings,
};
pub use signature::{Direction, ElementType, Parameter};
pub use target::{Device, Generation, Target};
