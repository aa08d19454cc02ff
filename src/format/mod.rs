//! xclbins, control code and tensor files: bytes in, values out, no I/O.

mod control;
mod identify;
mod number;
pub(crate) mod rounding;
#[cfg(feature = "cli")]
pub(crate) mod tensor;
mod xclbin;

pub use control::{ControlCode, Instruction};
pub(crate) use control::{Transfer, host_offset};
pub(crate) use identify::Kind;
pub(crate) use number::{Number, rounded};
pub(crate) use xclbin::{KernelArgument, NewKernel, Packer, Partition, Xclbin, XclbinKernel};
