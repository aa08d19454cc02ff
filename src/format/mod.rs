//! xclbins, control code and tensor files: bytes in, values out, no I/O.

mod control;
#[cfg(feature = "cli")]
mod full_elf;
mod identify;
mod number;
pub(crate) mod rounding;
#[cfg(feature = "cli")]
pub(crate) mod tensor;
mod xclbin;

pub use control::{ControlCode, Instruction};
pub(crate) use control::{Transfer, host_offset};
#[cfg(feature = "cli")]
pub(crate) use full_elf::control_code_in;
pub(crate) use identify::Kind;
pub(crate) use number::{Number, rounded};
pub(crate) use xclbin::{KernelArgument, NewKernel, Packer, Partition, Xclbin, XclbinKernel};
