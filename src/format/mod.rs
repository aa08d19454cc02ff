//! xclbins, PDIs, ELFs, control code, traces and tensor files: bytes in, values out, no I/O.

mod control;
pub(crate) mod elf;
mod identify;
mod number;
mod pdi;
pub(crate) mod rounding;
pub(crate) mod simulator_only;
#[cfg(feature = "cli")]
pub(crate) mod tensor;
pub(crate) mod timeline;
mod trace;
mod xclbin;

#[cfg(feature = "cli")]
pub(crate) use control::Transfer;
pub(crate) use control::host_offset;
pub use control::{ControlCode, Instruction};
#[cfg(feature = "cli")]
pub(crate) use control::{HOST_APERTURE, patch_offset};
pub(crate) use identify::{Kind, without_bom};
pub(crate) use number::{Number, parse_integer, rounded};
pub(crate) use pdi::check_routes;
#[cfg(feature = "cli")]
pub(crate) use pdi::{Configuration, RouteEnd, TileConfiguration};
pub(crate) use trace::trace_payloads;
#[cfg(feature = "cli")]
pub(crate) use trace::{Capture, UnitTrace, saved_words, words_from_trace_on};
#[cfg(feature = "cli")]
pub(crate) use xclbin::KernelArgument;
pub(crate) use xclbin::{MAX_KERNELS, NewKernel, Packer, Xclbin, XclbinKernel};
