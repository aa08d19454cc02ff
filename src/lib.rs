//! Builds IRON designs for AMD XDNA NPUs, and runs them on an NPU or on the CPU.
//!
//! A [`Design`] is an MLIR file or an IRON script, which says how data moves through the NPU,
//! together with the C++ [`Kernel`]s that its cores run. A [`Toolchain`] builds it into an
//! [`Artifact`]. A [`Session`] is an open NPU or simulator. It loads the artifact as a [`Program`],
//! and allocates the [`Buffer`]s that the program runs on.
//!
//! ```no_run
//! use npu_build::{Design, Session, Toolchain, bf16};
//!
//! let design = Design::open("design.mlir")?.kernel("mul.cc");
//! let session = Session::auto()?;
//! let program = session.load(&Toolchain::from_env().build(&design, session.target())?)?;
//!
//! let a = session.upload(&[bf16::from_f32(1.5); 65_536])?;
//! let mut squares = session.alloc::<bf16>(a.len())?;
//! program.run((&a, &a, &mut squares))?;
//! assert_eq!(squares.read()?[0].to_f32(), 2.25);
//! # Ok::<(), npu_build::Error>(())
//! ```
//!
//! To build designs when your crate is compiled, use [`Build`] in its build script.
//! [`include_design!`] then embeds each one, with typed bindings for its arguments.
//!
//! # Features
//!
//! With no features, the library builds designs and runs them on an NPU.
//!
//! - `sim` adds the simulator, which needs a C++ compiler but no NPU and none of AMD's tools.
//! - `xrt` adds a back end for machines where XRT must own the NPU. It loads XRT at run time.
//! - `remote-cache` adds a cache that a team can share.
//! - `cli` adds all of those and the `npu-build` program. It is the default for the sake of
//!   `cargo install`, so in a crate use `cargo add npu-build --no-default-features --features sim`.
//!
//! Types that implement `Serialize` produce the same JSON as the program's `--json`. Its keys are
//! as stable as this API.

mod arch;
mod artifact;
mod build;
mod cache;
mod cargo;
mod check;
#[cfg(feature = "cli")]
mod cli;
mod compare;
mod design;
mod diagnostic;
mod format;
mod machine;
mod manifest;
mod mlir;
#[cfg(feature = "cli")]
mod ops;
mod os;
mod profile;
mod runtime;
#[cfg(feature = "sim")]
mod sim;
mod tools;

/// For this repository's own program and packages. Any release may change it.
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod internal {
    pub use crate::cli::main;
    pub use crate::compare::compare_bytes;
    pub use crate::ops::{
        BuildOptions, DesignOptions, build, check, design_names, devices, load, open_session,
    };
    pub use crate::runtime::NpuChoice;
}

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod fuzz;

#[cfg(doctest)]
#[doc = include_str!("../docs/library.md")]
struct Manual;

#[cfg(doctest)]
#[doc = include_str!("../docs/models.md")]
struct Models;

pub use arch::{Device, Direction, ElementType, Generation, Parameter, Target};
pub use artifact::{Artifact, Extra};
pub use build::{Design, Event as BuildEvent, Kernel, Step as BuildStep, Toolchain};
pub use cargo::Build;
#[doc(hidden)]
pub use cargo::Embedded as __Embedded;
pub use check::{Findings, Verdict};
pub use compare::{Comparison, Tolerance};
pub use diagnostic::{Diagnostic, Error, ErrorKind, Location, Result, Severity};
pub use format::{ControlCode, Instruction};
pub use half::{bf16, f16};
pub use os::CancelToken;
pub use profile::{
    Bottleneck, BottleneckKind, KernelProfile, Profile, ProfileOptions, Roofline, Stall,
    Utilization,
};
#[cfg(feature = "sim")]
pub use runtime::SimulatorOptions;
pub use runtime::{
    Argument, Arguments, Buffer, Chain, ContextStatus, Counts, Element, LoadOptions, Npu,
    NpuStatus, PowerMode, Priority, Program, Report, Run, Session, Slice, SliceMut, Timings,
};
