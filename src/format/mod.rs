//! xclbins, ELFs, control code and tensor files: bytes in, values out, no I/O.

mod control;
pub(crate) mod elf;
mod identify;
mod number;
pub(crate) mod rounding;
pub(crate) mod simulator_only;
#[cfg(feature = "cli")]
pub(crate) mod tensor;
mod xclbin;

#[cfg(feature = "cli")]
pub(crate) use control::Transfer;
pub(crate) use control::host_offset;
pub use control::{ControlCode, Instruction};
#[cfg(feature = "cli")]
pub(crate) use control::{HOST_APERTURE, patch_offset};
pub(crate) use identify::{Kind, without_bom};
pub(crate) use number::{Number, rounded};
#[cfg(feature = "cli")]
pub(crate) use xclbin::KernelArgument;
pub(crate) use xclbin::{NewKernel, Packer, Partition, Xclbin, XclbinKernel};
